// The one drawing of the tree: its branches, tracks, barcode matrix, names, axis and legend.
import { ticks } from "d3-array";
import { ACCENT, recolour } from "../theme";
import { drawBranches, drawWedges } from "./branches";
import type { Content } from "./content";
import { Layout, TRACK_WIDTH, type Window } from "./layout";
import { Legend } from "./legend";
import { blankPixels, channels, corners, type Picture, type Pixels, type Surface, withOpacity } from "./surface";
import { shortNumber, sizeToFit } from "./text";

const MOST_BLENDED_BARCODES = 6;
const MOST_BLENDED_CELLS = 64;
const MOST_VECTOR_ROWS = 3000;

export function treePicture(content: Content, window: Window, hoveredNode = -1): Picture {
  const { scene, data } = content;
  const layout = new Layout(scene, data, content.tracks, window);
  const legend = new Legend(content.tracks, layout.bottom, scene.width, scene.theme.ink);
  const size = { width: scene.width, height: legend.bottom };
  const draw = (page: Surface) => {
    page.polygon(corners({ x: 0, y: 0, ...size }), scene.theme.paper);
    const surface = layout.circle?.bend(page) ?? page;
    if (hoveredNode >= 0) {
      const x = layout.xOfNode(data.parent[hoveredNode]);
      const y = layout.y(data.top(hoveredNode));
      const height = Math.max(1, layout.y(data.bottom(hoveredNode)) - y);
      surface.polygon(corners({ x, y, width: layout.x(layout.latest) - x, height }), withOpacity(scene.theme.muted, 0.2));
    }
    if (window.bottom - window.top > MOST_VECTOR_ROWS) surface.dense((image) => drawBranches(image, content, layout));
    else drawBranches(surface, content, layout);
    drawWedges(surface, content, layout);
    const lines = Math.round(layout.tree.height * surface.scale);
    if (layout.tracks.width) surface.pixels(trackPixels(content, layout, lines), layout.tracks);
    if (layout.matrix.width) surface.pixels(matrixPixels(content, layout, lines), layout.matrix);
    if (layout.names.width) drawNames(surface, content, layout);
    (layout.circle ? drawRadialAxis : drawAxis)(page, content, layout);
    legend.draw(page);
  };
  return { ...size, draw };
}

/** One line of pixels is the mean colour of the cells that fall in it, or of `most` evenly spaced ones. */
function blended({ data }: Content, { window }: Layout, lines: number, codes: ArrayLike<number>, colours: string[], most: number) {
  const columns = codes.length / data.leafCount;
  const rgb = Uint8Array.from(colours.flatMap(channels));
  const image = blankPixels(columns, lines);
  const rowAt = (line: number) => data.rowAt(window.top + (line * (window.bottom - window.top)) / lines);
  const sums = new Float32Array(4 * columns);
  for (let line = 0; line < lines; line++) {
    const first = rowAt(line);
    const rows = Math.max(1, rowAt(line + 1) - first);
    const samples = Math.min(most, rows);
    sums.fill(0);
    for (let sample = 0; sample < samples; sample++) {
      const start = columns * (first + Math.floor(((sample + 0.5) * rows) / samples));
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

function matrixPixels(content: Content, layout: Layout, lines: number): Pixels {
  const { tables, theme } = content.scene;
  const colours = tables.palette.rows().map(({ colour }) => recolour(`${colour}`, theme));
  return blended(content, layout, lines, tables.matrix.columns.get("code")!.values, colours, MOST_BLENDED_BARCODES);
}

/** The tracks side by side. Beside a wedge the cells are sorted, so that each track shows the clade's composition. */
function trackPixels(content: Content, layout: Layout, lines: number): Pixels {
  const { data, tracks } = content;
  const image = blankPixels(TRACK_WIDTH * tracks.length, lines);
  const target = new Uint32Array(image.data.buffer);
  for (const [at, track] of tracks.entries()) {
    const codes = track.codes.slice();
    for (const node of data.wedges) codes.subarray(data.first[node], data.last[node]).sort();
    const strip = new Uint32Array(blended(content, layout, lines, codes, track.colours, MOST_BLENDED_CELLS).data.buffer);
    strip.forEach((pixel, line) => {
      const start = line * image.width + at * TRACK_WIDTH;
      target.fill(pixel, start, start + TRACK_WIDTH - 2);
    });
  }
  return image;
}

function drawNames(surface: Surface, { scene, data, found, picked }: Content, layout: Layout): void {
  const { top, bottom } = layout.window;
  for (let row = data.rowAt(top); row < data.leafCount && data.place[row] + 0.5 <= bottom; row++) {
    const isInWedge = data.place[row + 1] - data.place[row] < 0.999;
    if (isInWedge || data.place[row] + 0.5 < top) continue;
    const lit = found[row + 1] > found[row] || picked[row + 1] > picked[row];
    const name = `${scene.tables.cells.cell("name", row)}`;
    const style = { colour: lit ? ACCENT : scene.theme.ink, size: sizeToFit(name, layout.names.width - 4) };
    surface.text(name, layout.names.x + 4, layout.y(data.place[row] + 0.5), style);
  }
}

const timeTicks = (layout: Layout, spacing: number) =>
  ticks(0, layout.latest, Math.max(2, Math.floor(layout.tree.width / spacing)));

const trackMiddle = (layout: Layout, at: number) => layout.tracks.x + (at + 0.5) * TRACK_WIDTH - 1;

function drawAxis(surface: Surface, { scene: { theme, params }, tracks }: Content, layout: Layout): void {
  const { tree, matrix } = layout;
  const base = tree.y + tree.height + 4;
  const times = timeTicks(layout, 80);
  const marks = times.flatMap((time) => [layout.x(time), base, layout.x(time), base + 4]);
  surface.lines([tree.x, base, tree.x + tree.width, base, ...marks], theme.muted, 1);
  const style = { colour: theme.ink, align: "center" } as const;
  for (const time of times) surface.text(shortNumber(time, 6), layout.x(time), base + 12, style);
  surface.text(`${params.time_title}`, tree.x + tree.width / 2, base + 27, { ...style, size: 12 });
  for (const [at, { spec }] of tracks.entries()) {
    surface.text(spec.name, trackMiddle(layout, at), base, { ...style, align: "right", angle: -Math.PI / 2 });
  }
  const title = `${params.matrix_title}`;
  if (matrix.width) surface.text(title, matrix.x + matrix.width / 2, base + 12, { ...style, size: sizeToFit(title, matrix.width) });
}

/** The axis and the tracks' names stand in the circle's opening. */
function drawRadialAxis(surface: Surface, { scene: { theme, params }, tracks }: Content, layout: Layout): void {
  const centre = layout.circle!;
  const x = centre.x - 3;
  const times = timeTicks(layout, 55).filter((time) => time > 0 && layout.x(time) < layout.tree.width - 4);
  const marks = times.flatMap((time) => [x - 3, centre.y - layout.x(time), x, centre.y - layout.x(time)]);
  surface.lines([x, centre.y - layout.tree.width, x, centre.y, ...marks], theme.muted, 1);
  const style = { colour: theme.ink, align: "right" } as const;
  for (const time of times) surface.text(shortNumber(time, 6), x - 5, centre.y - layout.x(time), style);
  for (const [at, { spec }] of tracks.entries()) surface.text(spec.name, x - 2, centre.y - trackMiddle(layout, at), style);
  surface.text(`${params.time_title} runs outwards`, centre.x, layout.bottom - 12, { ...style, align: "center", size: 12 });
}
