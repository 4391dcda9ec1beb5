// The widgets' own drawing, for the figures that Python saves. qfm_widgets/charts/convert.py runs it with no browser.
import type { Scene } from "./panel";
import type { PanelSpec, WireColumn } from "./protocol";
import { rowsOf, signalsOf, sized } from "./sizing";
import { Table } from "./table";
import { LIGHT } from "./theme";
import { Content } from "./tree/content";
import { Embedding } from "./tree/embedding";
import { treePicture } from "./tree/picture";
import type { Picture } from "./tree/surface";
import { type ImageMaker, svgOf } from "./tree/svg";

export { stretched } from "./sizing";

/** Bytes travel as text, with one letter for each. */
interface Request {
  spec: PanelSpec;
  tables: Record<string, { length: number; columns: (Omit<WireColumn, "data"> & { data: string })[] }>;
  params: Record<string, unknown>;
  selected: string[];
  width: number;
}

const LETTERS_AT_ONCE = 8192;

function asText(bytes: Uint8ClampedArray): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += LETTERS_AT_ONCE) {
    text += String.fromCharCode.apply(null, bytes.subarray(at, at + LETTERS_AT_ONCE) as unknown as number[]);
  }
  return text;
}

function asBytes(text: string): Uint8Array {
  return new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
}

function sceneOf(request: Request): Scene {
  const tables = Object.entries(request.tables).map(([name, { length, columns }]) => [
    name,
    new Table({ length, columns: columns.map((column) => ({ ...column, data: asBytes(column.data) })) }),
  ]);
  return { ...request, tables: Object.fromEntries(tables), hovered: "", theme: LIGHT };
}

/** A Vega-Lite spec that holds its data. */
export function chart(request: Request): unknown {
  const scene = sceneOf(request);
  const datasets = Object.entries(scene.tables).map(([name, table]) => [name, rowsOf(table, scene)]);
  return { ...sized(scene, signalsOf(scene, true)), datasets: Object.fromEntries(datasets) };
}

function pictureOf(scene: Scene): Picture {
  if (scene.spec.kind === "embedding") return new Embedding(scene);
  const content = new Content(scene);
  return treePicture(content, content.zoomed());
}

/** SVG, in which the address "image:n" stands for the nth of `images`. Python turns those into PNG. */
export function drawing(request: Request): { svg: string; images: object[] } {
  const images: object[] = [];
  const maker: ImageMaker = {
    ofPixels: ({ width, height, data }) => `image:${images.push({ width, height, rgba: asText(data) }) - 1}`,
    ofPicture: (part, scale) => `image:${images.push({ svg: svgOf(part, maker), scale }) - 1}`,
  };
  return { svg: svgOf(pictureOf(sceneOf(request)), maker), images };
}
