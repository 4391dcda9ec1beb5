// The tree's cells in an embedding, such as a UMAP or their positions in a tissue.
import type { Scene } from "../panel";
import { Legend, MARGIN } from "./legend";
import { blankPixels, channels, corners, type Picture, type Pixels, type Surface } from "./surface";
import { pickedRows, type Track, tracksOf } from "./tracks";

const MOST_VECTOR_DOTS = 3000;
const AXIS_ROOM = 18;
const STRIDE = 1_000_003; // a prime above any number of cells

export class Embedding implements Picture {
  readonly width: number;
  readonly height: number;
  /** Each row's position in the picture; NaN for a cell that has none. */
  readonly x: Float32Array;
  readonly y: Float32Array;
  readonly track?: Track;
  private readonly side: number;
  private readonly legend: Legend;
  private readonly picked: Int32Array;

  constructor(private readonly scene: Scene) {
    const tracks = tracksOf(scene);
    this.track = scene.params.coloured ? tracks[0] : undefined;
    this.picked = pickedRows(scene, tracks);
    this.side = Math.min(scene.width - AXIS_ROOM, scene.spec.height) - 2 * MARGIN;
    // The table's coordinates run from 0 to 1.
    const column = (name: string) => scene.tables.points.columns.get(name)!.values as Float32Array;
    this.x = column("x").map((x) => MARGIN + AXIS_ROOM + this.side * x);
    this.y = column("y").map((y) => MARGIN + this.side * (1 - y));
    this.legend = new Legend(this.track ? [this.track] : [], this.side + 2 * MARGIN + AXIS_ROOM, scene.width, scene.theme.ink);
    this.width = scene.width;
    this.height = this.legend.bottom;
  }

  draw = (surface: Surface): void => {
    const { theme, params } = this.scene;
    const whole = { x: 0, y: 0, width: this.width, height: this.height };
    surface.polygon(corners(whole), theme.paper);
    const colours = [...(this.track?.colours ?? [theme.muted]), theme.faint];
    const { rows, codes } = this.inDrawingOrder(colours.length - 1);
    const radius = Math.min(3.5, Math.max(0.8, (0.2 * this.side) / Math.sqrt(rows.length)));
    if (rows.length > MOST_VECTOR_DOTS) surface.pixels(this.dotted(rows, codes, colours, radius, surface.scale), whole);
    else for (const row of rows) surface.dots([this.x[row], this.y[row]], colours[codes[row]], radius);
    const left = MARGIN + AXIS_ROOM - 5;
    const base = MARGIN + this.side + 5;
    surface.lines([left, MARGIN, left, base, left, base, left + 5 + this.side, base], theme.muted, 1);
    const style = { colour: theme.ink, align: "center", size: 12 } as const;
    surface.text(`${params.embedding} 1`, left + this.side / 2, base + 11, style);
    surface.text(`${params.embedding} 2`, left - 11, base - this.side / 2, { ...style, angle: -Math.PI / 2 });
    this.legend.draw(surface);
  };

  /** Cells outside the selection fade and lie below. The rest are shuffled, so that no clade hides the others. */
  private inDrawingOrder(faded: number): { rows: number[]; codes: Uint8Array } {
    const count = this.x.length;
    const codes = this.track?.codes.slice() ?? new Uint8Array(count);
    const below: number[] = [];
    const above: number[] = [];
    for (let step = 0; step < count; step++) {
      const row = (step * STRIDE) % count;
      if (Number.isNaN(this.x[row] + this.y[row])) continue;
      if (this.picked[count] && this.picked[row + 1] === this.picked[row]) codes[row] = faded;
      (codes[row] === faded ? below : above).push(row);
    }
    return { rows: below.concat(above), codes };
  }

  private dotted(rows: number[], codes: Uint8Array, colours: string[], radius: number, scale: number): Pixels {
    const image = blankPixels(Math.round(this.width * scale), Math.round(this.height * scale));
    const target = new Uint32Array(image.data.buffer);
    const packed = new Uint32Array(Uint8Array.from(colours.flatMap((colour) => [...channels(colour), 255])).buffer);
    const disc: number[] = [];
    const reach = Math.ceil(radius * scale);
    for (let down = -reach; down <= reach; down++) {
      for (let across = -reach; across <= reach; across++) {
        if (Math.hypot(across, down) <= radius * scale + 0.25) disc.push(down * image.width + across);
      }
    }
    for (const row of rows) {
      const centre = Math.floor(this.y[row] * scale) * image.width + Math.floor(this.x[row] * scale);
      for (const offset of disc) target[centre + offset] = packed[codes[row]];
    }
    return image;
  }
}
