// A track is one value for each cell, as a colour. qfm_widgets/charts/tracks.py makes its tables.
import type { Scene } from "../panel";
import type { Table } from "../table";
import { recolour } from "../theme";
import { runningSum } from "./data";

interface TrackSpec {
  name: string;
  unit: string;
  /** The ends of the colour scale of a number; null for a category. */
  range: [string, string] | null;
}

export class Track {
  /** For each row, its place in `colours`. The last colour is for cells without a value. */
  readonly codes: Uint8Array;
  readonly labels: string[];
  readonly colours: string[];
  readonly none: number;
  private sums?: [Int32Array, Int32Array];
  private changes?: Int32Array;
  private inUse?: boolean[];

  constructor(
    readonly spec: TrackSpec,
    private readonly cells: Table,
    levels: Table,
    theme: Scene["theme"],
  ) {
    this.codes = cells.columns.get("code")!.values as Uint8Array;
    this.labels = levels.rows().map(({ label }) => `${label}`);
    this.colours = levels.rows().map(({ colour }) => recolour(`${colour}`, theme));
    this.none = levels.length - 1;
  }

  value(row: number): unknown {
    return this.cells.columns.has("value") ? this.cells.cell("value", row) : this.labels[this.codes[row]];
  }

  /** The code of a run of rows: a number's mean, or the category that all share. -1 if there is none. */
  codeOf(first: number, last: number): number {
    const { codes, none } = this;
    if (!this.spec.range) {
      this.changes ??= runningSum(codes.length, (row) => codes[row] !== codes[row - 1]);
      return this.changes[last] === this.changes[first + 1] ? codes[first] : -1;
    }
    const [totals, counts] = (this.sums ??= [
      runningSum(codes.length, (row) => (codes[row] === none ? 0 : codes[row])),
      runningSum(codes.length, (row) => codes[row] !== none),
    ]);
    const count = counts[last] - counts[first];
    return count ? Math.round((totals[last] - totals[first]) / count) : none;
  }

  /** For each code, whether any cell has it. */
  get used(): boolean[] {
    return (this.inUse ??= this.shares(0, this.codes.length).map((share) => share > 0));
  }

  /** For each code, its share of a run of rows. */
  shares(first: number, last: number): number[] {
    const counts = this.colours.map(() => 0);
    for (let row = first; row < last; row++) counts[this.codes[row]]++;
    return counts.map((count) => count / (last - first));
  }

  /** What a tooltip says of a clade: the mean, or the commonest categories. */
  summary(first: number, last: number): unknown {
    if (this.spec.range) {
      const values = (this.cells.columns.get("value")!.values as Float32Array).slice(first, last).filter(Number.isFinite);
      return values.length ? values.reduce((sum, value) => sum + value, 0) / values.length : null;
    }
    const present = [...this.shares(first, last).entries()].filter(([, share]) => share > 0);
    const commonest = present.sort((one, other) => other[1] - one[1]).slice(0, 4);
    return commonest.map(([code, share]) => `${this.labels[code]} ${Math.round(100 * share)}%`).join(", ");
  }
}

export function tracksOf({ params, tables, theme }: Scene): Track[] {
  return (params.tracks as TrackSpec[]).map((spec, at) => new Track(spec, tables[`track${at}`], tables[`levels${at}`], theme));
}

/** The running count of the selected rows: by their cells' names, or by a category of theirs. */
export function pickedRows({ selected, tables: { cells } }: Scene, tracks: Track[]): Int32Array {
  if (!selected.length) return new Int32Array(cells.length + 1);
  const names = new Set(selected);
  const categories = tracks.filter(({ spec, labels }) => !spec.range && labels.some((label) => names.has(label)));
  const isOfCategory = (row: number) => categories.some(({ labels, codes }) => names.has(labels[codes[row]]));
  return runningSum(cells.length, (row) => names.has(cells.cell("name", row) as string) || isOfCategory(row));
}
