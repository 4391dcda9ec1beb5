// Decodes the binary columns of qfm_widgets/widgets/codec.py.
import type { WireTable } from "./protocol";

const ARRAYS = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
  text: Int32Array,
};

export interface Column {
  /** For text, indices into `levels`, with -1 for none. */
  values: Uint8Array | Int32Array | Float32Array | Float64Array;
  levels: string[];
  type: keyof typeof ARRAYS;
}

export type Row = Record<string, string | number | boolean | null>;

export class Table {
  readonly length: number;
  readonly columns = new Map<string, Column>();
  private texts?: Set<string>;

  constructor(wire: WireTable) {
    this.length = wire.length;
    for (const { name, type, data, levels = [] } of wire.columns) {
      // A copy, since a typed array must start at a multiple of its element's size.
      const bytes = data.buffer.slice(data.byteOffset, data.byteOffset + data.byteLength) as ArrayBuffer;
      this.columns.set(name, { values: new ARRAYS[type](bytes), levels, type });
    }
  }

  cell(name: string, row: number): Row[string] {
    const column = this.columns.get(name);
    if (!column) return null;
    const value = column.values[row];
    if (column.type === "text") return column.levels[value] ?? null;
    if (column.type === "bool") return value !== 0;
    return Number.isFinite(value) ? value : null;
  }

  /** New objects each time, since Vega writes into the rows that it is given. */
  rows(most = this.length): Row[] {
    const rows = Array.from({ length: Math.min(most, this.length) }, (): Row => ({}));
    for (const name of this.columns.keys()) rows.forEach((row, index) => (row[name] = this.cell(name, index)));
    return rows;
  }

  mentions(text: string): boolean {
    this.texts ??= new Set([...this.columns.values()].flatMap((column) => column.levels));
    return this.texts.has(text);
  }
}
