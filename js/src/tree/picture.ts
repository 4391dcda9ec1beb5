// Draws the tree, the strip of cell colours, the barcode matrix, the axes and the legend.
import { scale as vegaScale } from "vega";
import type { Scene } from "../panel";
import type { Table } from "../table";
import { ACCENT, recolour } from "../theme";
import type { TreeData } from "./data";
import { type Box, channels, shortened, type Surface, textWidth } from "./surface";

const MARGIN = 8;
const AXIS_HEIGHT = 38;
const LEGEND_LINE = 17;
const LEAST_NAMED_ROW = 10;
const MOST_NAME_SHARE = 0.3; // of the width
const MOST_BLENDED = 6;
const LEAST_MATRIX_WIDTH = 120; // room for its title
const STATE_COLOUR = "#0072b2";

/** The part on show: rows from `top` up to `bottom`. */
export interface Window {
  top: number;
  bottom: number;
}

export interface Marks {
  /** Running counts over the rows of the selected cells, and of those that match the search. */
  picked: Int32Array;
  found: Int32Array;
  /** The running count of the rows whose colour differs from that of the row before. */
  recoloured: Int32Array;
  /** For each level of the column `state`, whether it is selected. */
  states: boolean[];
  hoveredNode: number;
}

const nameWidths = new WeakMap<Table, number>();

function widestName(cells: Table): number {
  if (!nameWidths.has(cells)) {
    const longest = cells.columns.get("name")!.levels.reduce((one, other) => (other.length > one.length ? other : one), "");
    nameWidths.set(cells, 1.1 * textWidth(longest)); // a shorter name may have wider letters
  }
  return nameWidths.get(cells)!;
}

export class Layout {
  readonly tree: Box;
  readonly strip: Box;
  readonly matrix: Box;
  readonly legend: { x: number; y: number; label: string; colour: string }[] = [];
  readonly height: number;
  readonly rowHeight: number;
  readonly nameWidth: number;

  constructor(
    scene: Scene,
    private readonly data: TreeData,
    readonly window: Window,
  ) {
    const [{ width, tables }, height, y] = [scene, scene.spec.height, MARGIN];
    this.rowHeight = height / (window.bottom - window.top);
    const isNamed = this.rowHeight >= LEAST_NAMED_ROW;
    const names = isNamed ? Math.min(MOST_NAME_SHARE * width, widestName(tables.cells) + 8) : 0;
    this.nameWidth = names;
    const matrixWidth = Math.min(0.34 * width, Math.max(LEAST_MATRIX_WIDTH, 9 * tables.sites.length));
    this.matrix = { x: width - MARGIN - names - matrixWidth, y, width: matrixWidth, height };
    this.strip = { x: this.matrix.x - 24, y, width: 18, height };
    this.tree = { x: MARGIN, y, width: this.strip.x - 4 - MARGIN, height };
    let [x, line] = [MARGIN, y + height + AXIS_HEIGHT + LEGEND_LINE / 2];
    for (const { label, colour } of tables.legend.rows()) {
      const text = shortened(`${label}`, 150);
      const room = textWidth(text) + 28;
      if (x + room > width) [x, line] = [MARGIN, line + LEGEND_LINE];
      this.legend.push({ x, y: line, label: text, colour: recolour(`${colour}`, scene.theme) });
      x += room;
    }
    this.height = Math.ceil(line + LEGEND_LINE);
  }

  x(time: number): number {
    return this.tree.x + (this.tree.width * time) / (this.data.latest || 1);
  }

  y(row: number): number {
    return this.tree.y + Math.min(this.tree.height, Math.max(0, (row - this.window.top) * this.rowHeight));
  }

  timeAt(x: number): number {
    return ((x - this.tree.x) / this.tree.width) * this.data.latest;
  }

  rowAt(y: number): number {
    return this.window.top + (y - this.tree.y) / this.rowHeight;
  }
}

export function drawPicture(surface: Surface, scene: Scene, data: TreeData, layout: Layout, marks: Marks): void {
  const { theme, tables } = scene;
  surface.rect({ x: 0, y: 0, width: scene.width, height: layout.height }, theme.paper);
  if (marks.hoveredNode >= 0) {
    const node = marks.hoveredNode;
    const [x, y] = [layout.x(data.birth(node)), layout.y(data.first[node])];
    const height = Math.max(1, layout.y(data.last[node]) - y);
    surface.rect({ x, y, width: layout.x(data.latest) - x, height }, `${theme.muted}30`);
  }
  drawBranches(surface, scene, data, layout, marks);
  const cellColours = tables.cells.columns.get("colour")!;
  const alleleColours = Array.from({ length: 256 }, (_, code) => `${tables.palette.cell("colour", code)}`);
  const blend = (box: Box, columns: number, codes: ArrayLike<number>, colours: string[]) =>
    surface.pixels(blended(surface, layout, columns, codes, colours.map((c) => recolour(c, theme))), box);
  blend(layout.strip, 1, cellColours.values, cellColours.levels);
  if (tables.sites.length) {
    blend(layout.matrix, tables.sites.length, tables.matrix.columns.get("code")!.values, alleleColours);
  }
  drawNames(surface, tables.cells, layout, marks, theme.ink);
  drawAxes(surface, scene, data, layout);
  for (const { x, y, label, colour } of layout.legend) {
    surface.rect({ x, y: y - 5, width: 10, height: 10 }, colour);
    surface.text(label, x + 14, y, { colour: theme.ink });
  }
}

/** Skips clades that are off screen, and draws one that is thinner than a pixel as a single line. */
function drawBranches(surface: Surface, scene: Scene, data: TreeData, layout: Layout, marks: Marks): void {
  const { top, bottom } = layout.window;
  const [plain, weak, picked, inState, ices, found]: number[][] = [[], [], [], [], [], []];
  const states = scene.tables.states?.columns;
  const [state, isIce] = [states?.get("state")!.values, states?.get("ice")!.values];
  const support = scene.tables.nodes.columns.get("support")?.values;
  const colours = scene.tables.cells.columns.get("colour")!;
  const byColour = colours.levels.map((): number[] => []);
  const faded = marks.picked[data.leafCount] > 0 || marks.states.includes(true);
  const pixelRows = 1 / (layout.rowHeight * surface.scale);
  const tips = layout.x(data.latest);
  // In a ladder, thousands of branches fall on one pixel row; one that is covered there is not drawn again.
  const leftmost = new Float64Array(Math.ceil(layout.tree.height * surface.scale) + 1).fill(Infinity);
  for (let node = 0; node < data.end.length; ) {
    const [first, last] = [data.first[node], data.last[node]];
    if (last <= top || first >= bottom) {
      node = data.end[node];
      continue;
    }
    const thin = last - first <= Math.max(1, pixelRows);
    const lit = state !== undefined && marks.states[state[node]];
    const count = marks.picked[last] - marks.picked[first];
    const doubtful = support !== undefined && support[node] < 0.5 && !thin;
    const oneColour = !faded && (thin || marks.recoloured[last] === marks.recoloured[first + 1]);
    const usual = doubtful ? weak : oneColour ? byColour[colours.values[(first + last) >> 1]] : plain;
    const bucket = lit ? inState : (thin ? count > 0 : count === last - first) ? picked : usual;
    const [x0, x1, y] = [layout.x(data.birth(node)), thin ? tips : layout.x(data.time[node]), layout.y(data.row[node])];
    if (data.row[node] >= top && data.row[node] <= bottom) {
      const pixel = Math.floor((y - layout.tree.y) * surface.scale);
      if (bucket !== usual || x0 < leftmost[pixel] - 0.5) bucket.push(x0, y, x1, y);
      if (thin) leftmost[pixel] = Math.min(leftmost[pixel], x0);
      if (lit && isIce![node]) ices.push(layout.x(data.time[node]), y, layout.x(data.time[node]), y);
    }
    if (thin && marks.found[last] > marks.found[first]) found.push(tips - 14, y, tips, y);
    if (!thin) {
      const [y0, y1] = [layout.y(data.topChildRow[node]), layout.y(data.bottomChildRow[node])];
      if (y1 > y0) bucket.push(x1, y0, x1, y1);
    }
    node = thin ? data.end[node] : node + 1;
  }
  const width = Math.min(1.2, Math.max(0.55, layout.rowHeight / 2));
  byColour.forEach((points, level) => surface.lines(points, recolour(colours.levels[level], scene.theme), width + 0.25));
  surface.lines(weak, `${scene.theme.muted}${faded ? "50" : "80"}`, width);
  surface.lines(plain, faded ? `${scene.theme.muted}90` : scene.theme.ink, width);
  surface.lines(picked, ACCENT, width + 0.3);
  surface.lines(inState, STATE_COLOUR, width + 0.7);
  surface.lines(ices, scene.theme.paper, 8);
  surface.lines(ices, ACCENT, 6);
  surface.lines(found, ACCENT, 3);
}

/** One pixel row is the mean colour of a few cells, evenly spaced among those that fall in it. */
function blended(surface: Surface, layout: Layout, columns: number, codes: ArrayLike<number>, colours: string[]) {
  const rgb = Uint8Array.from(colours.flatMap(channels));
  const lines = Math.round(layout.tree.height * surface.scale);
  const image = new ImageData(columns, lines);
  const rowsPerLine = (layout.window.bottom - layout.window.top) / lines;
  const samples = Math.min(MOST_BLENDED, Math.ceil(rowsPerLine));
  const sums = new Float32Array(4 * columns);
  for (let line = 0; line < lines; line++) {
    sums.fill(0);
    for (let sample = 0; sample < samples; sample++) {
      const start = columns * Math.floor(layout.window.top + (line + (sample + 0.5) / samples) * rowsPerLine);
      for (let column = 0; column < columns; column++) {
        const colour = 3 * codes[start + column];
        for (let channel = 0; channel < 3; channel++) sums[4 * column + channel] += rgb[colour + channel] / samples;
        sums[4 * column + 3] = 255;
      }
    }
    image.data.set(sums, 4 * columns * line);
  }
  return image;
}

function drawNames(surface: Surface, cells: Table, layout: Layout, marks: Marks, ink: string): void {
  if (layout.rowHeight < LEAST_NAMED_ROW) return;
  for (let row = Math.round(layout.window.top); row + 0.5 <= layout.window.bottom; row++) {
    const lit = marks.found[row + 1] > marks.found[row] || marks.picked[row + 1] > marks.picked[row];
    const name = shortened(`${cells.cell("name", row)}`, layout.nameWidth - 4);
    surface.text(name, layout.matrix.x + layout.matrix.width + 4, layout.y(row + 0.5), { colour: lit ? ACCENT : ink });
  }
}

function drawAxes(surface: Surface, { theme, params }: Scene, data: TreeData, layout: Layout): void {
  const { tree, matrix } = layout;
  const base = tree.y + tree.height + 4;
  const axis = vegaScale("linear")().domain([0, data.latest]);
  const count = Math.max(2, Math.floor(tree.width / 80));
  const ticks: number[] = axis.ticks(count);
  const marks = ticks.flatMap((tick) => [layout.x(tick), base, layout.x(tick), base + 4]);
  surface.lines([tree.x, base, tree.x + tree.width, base, ...marks], theme.muted, 1);
  const style = { colour: theme.ink, align: "center" } as const;
  for (const tick of ticks) surface.text(axis.tickFormat(count)(tick), layout.x(tick), base + 12, style);
  surface.text(`${params.time_title}`, tree.x + tree.width / 2, base + 27, { ...style, size: 12 });
  surface.text(`${params.matrix_title}`, matrix.x + matrix.width / 2, base + 12, { ...style, size: 12 });
}
