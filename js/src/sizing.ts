// A chart's spec, rows and signals at a given width. The screen and the figures that Python saves share them.
import type { Scene } from "./panel";
import type { Row, Table } from "./table";
import { recolour } from "./theme";

const LEAST_FACET_WIDTH = 150;
const FACET_GUTTER = 58;
const LEGEND_COLUMN_WIDTH = 130;
const NARROW_WIDTH = 400;

export function sized(scene: Scene, signals: Record<string, unknown>) {
  const legendColumns = Math.max(1, Math.floor((scene.width - 70) / LEGEND_COLUMN_WIDTH));
  const isNarrow = scene.width < NARROW_WIDTH;
  // A legend that asks for columns of its own has short labels, so more of them fit.
  const narrowed = (key: string, value: any) =>
    isNarrow && key === "legend" && value?.columns ? { ...value, columns: Math.min(value.columns, 3) } : value;
  const spec = JSON.parse(recolour(scene.spec.spec, scene.theme), narrowed);
  spec.params = [...(spec.params ?? []), ...Object.entries(signals).map(([name, value]) => ({ name, value }))];
  spec.config.legend.columns = legendColumns;
  spec.config.legend.layout = isNarrow ? { direction: "vertical" } : { margin: 24 };
  if (!spec.facet) {
    return { ...spec, width: scene.width, height: scene.spec.height, autosize: { type: "fit-x", contains: "padding" } };
  }
  const [wanted, room] = [spec.columns ?? 1, Math.max(1, Math.floor(scene.width / LEAST_FACET_WIDTH))];
  const columns = Math.ceil(wanted / Math.ceil(wanted / room));
  const width = (scene.width - 20) / columns - FACET_GUTTER;
  return { ...spec, columns, spec: { ...spec.spec, width, height: scene.spec.height } };
}

/** Vega-Lite cannot fit facets to a width, so they are drawn once, measured and stretched by what is `spare`. */
export const stretched = (width: number, spare: number, columns: number): number =>
  Math.min(2 * width, Math.max(40, width + Math.floor(spare / columns)));

export function signalsOf(scene: Scene, saving: boolean): Record<string, unknown> {
  // A selection that concerns only other panels must not fade this one.
  const tables = Object.values(scene.tables);
  const selected = scene.selected.filter((name) => tables.some((table) => table.mentions(name)));
  return { ...scene.params, selected, hovered: scene.hovered, saving };
}

export function rowsOf(table: Table, { theme }: Scene): Row[] {
  const rows = table.rows();
  if (table.columns.has("colour")) for (const row of rows) row.colour &&= recolour(`${row.colour}`, theme);
  return rows;
}
