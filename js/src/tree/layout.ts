// Where the parts of the tree's picture lie. In a circular layout the boxes are those before bending.
import type { Scene } from "../panel";
import type { Table } from "../table";
import { Circle } from "./circle";
import type { TreeData } from "./data";
import { MARGIN } from "./legend";
import type { Box } from "./surface";
import { textWidth } from "./text";
import type { Track } from "./tracks";

export const TRACK_WIDTH = 15;
const AXIS_HEIGHT = 38;
const LEAST_NAMED_ROW = 10;
const MOST_NAME_SHARE = 0.35; // of the width, or of the radius
const LEAST_MATRIX_WIDTH = 120; // room for its title
const LARGEST_CIRCLE = 1.3; // times the panel's height
const LEAST_OPENING = 0.3; // radians, for the axis
const MOST_OPENING = 1.2;

/** The part on show: the places from `top` up to `bottom`. */
export interface Window {
  top: number;
  bottom: number;
}

const nameWidths = new WeakMap<Table, number>();

function widestName(cells: Table): number {
  if (!nameWidths.has(cells)) {
    nameWidths.set(cells, cells.columns.get("name")!.levels.reduce((most, name) => Math.max(most, textWidth(name)), 0));
  }
  return nameWidths.get(cells)!;
}

export class Layout {
  readonly tree: Box;
  readonly tracks: Box;
  readonly matrix: Box;
  /** It has no width while the rows are too thin for names. */
  readonly names: Box;
  readonly circle?: Circle;
  /** Where the legend may begin. */
  readonly bottom: number;
  readonly rowHeight: number;
  readonly latest: number;
  private readonly start: number;
  private readonly span: number;

  constructor(
    scene: Scene,
    private readonly data: TreeData,
    tracks: Track[],
    readonly window: Window,
  ) {
    const { tables, params } = scene;
    this.start = params.start_time as number;
    this.span = params.total_time as number;
    this.latest = this.start + this.span;
    const rows = window.bottom - window.top;
    const tracksWidth = TRACK_WIDTH * tracks.length;
    const titles = Math.max(0, ...tracks.map(({ spec }) => textWidth(spec.name)));
    const namesIn = (length: number, room: number) =>
      length / rows < LEAST_NAMED_ROW ? 0 : Math.min(MOST_NAME_SHARE * room, widestName(tables.cells) + 6);
    let namesWidth: number;
    let matrixWidth = 0;
    if (params.circular) {
      const radius = Math.min(scene.width - 2 * MARGIN, LARGEST_CIRCLE * scene.spec.height) / 2;
      namesWidth = namesIn(1.5 * Math.PI * radius, radius);
      const tips = Math.max(20, radius - namesWidth - tracksWidth - 4);
      const sweep = 2 * Math.PI - Math.min(MOST_OPENING, Math.max(LEAST_OPENING, (titles + 14) / tips));
      this.tree = { x: 0, y: 0, width: tips, height: sweep * tips };
      this.circle = new Circle(scene.width / 2, MARGIN + radius, 1 / tips);
      this.bottom = 2 * (MARGIN + radius) + 16;
    } else {
      namesWidth = namesIn(scene.spec.height, scene.width);
      if (tables.sites?.length) matrixWidth = Math.min(0.3 * scene.width, Math.max(LEAST_MATRIX_WIDTH, 9 * tables.sites.length));
      const width = Math.max(20, scene.width - 2 * MARGIN - namesWidth - matrixWidth - tracksWidth - 8);
      this.tree = { x: MARGIN, y: MARGIN, width, height: scene.spec.height };
      this.bottom = MARGIN + scene.spec.height + Math.max(AXIS_HEIGHT, titles + 10);
    }
    const after = (box: Box, gap: number, width: number) => ({ ...box, x: box.x + box.width + gap, width });
    this.tracks = after(this.tree, 4, tracksWidth);
    this.matrix = after(this.tracks, matrixWidth ? 4 : 0, matrixWidth);
    this.names = after(this.matrix, 0, namesWidth);
    this.rowHeight = this.tree.height / rows;
  }

  /** From the tables' time, which runs from 0 to 1, to the user's. */
  clock(relative: number): number {
    return this.start + this.span * relative;
  }

  x(time: number): number {
    return this.tree.x + (this.tree.width * time) / this.latest;
  }

  xOfNode(node: number): number {
    return this.x(node < 0 ? 0 : this.clock(this.data.time[node]));
  }

  y(place: number): number {
    return this.tree.y + Math.min(this.tree.height, Math.max(0, (place - this.window.top) * this.rowHeight));
  }

  /** What lies under a point of the picture: the flat x, the tables' time and the place. */
  at(pictureX: number, pictureY: number): { x: number; time: number; place: number } {
    const [x, y] = this.circle?.flat(pictureX, pictureY) ?? [pictureX, pictureY];
    const time = (((x - this.tree.x) / this.tree.width) * this.latest - this.start) / this.span;
    return { x, time, place: this.window.top + (y - this.tree.y) / this.rowHeight };
  }
}
