// The cell tree as flat arrays in preorder, from the tables of qfm_widgets/charts/cell_tree.py.
import type { Table } from "../table";

export class TreeData {
  readonly parent: ArrayLike<number>;
  readonly time: ArrayLike<number>;
  /** The clade of a node is the nodes from it up to `end`, and the rows from `first` up to `last`. */
  readonly end: Int32Array;
  readonly first: Int32Array;
  readonly last: Int32Array;
  /** The rows at which a node and its outermost children are drawn. */
  readonly row: Float64Array;
  readonly topChildRow: Float64Array;
  readonly bottomChildRow: Float64Array;
  readonly leafCount: number;
  readonly latest: number;

  /** `clock` turns the table's times, which run from 0 to 1, into the user's. */
  constructor(
    nodes: Table,
    readonly clock: (relative: number) => number,
  ) {
    const count = nodes.length;
    const parent = (this.parent = nodes.columns.get("parent")!.values);
    this.time = new Float64Array(nodes.columns.get("time")!.values).map(clock);
    [this.end, this.first, this.last] = [0, 0, 0].map(() => new Int32Array(count));
    this.row = new Float64Array(count);
    this.topChildRow = new Float64Array(count).fill(Infinity);
    this.bottomChildRow = new Float64Array(count).fill(-Infinity);
    let [leaves, latest] = [0, 0];
    for (let node = 0; node < count; node++) {
      this.first[node] = leaves;
      if (parent[node + 1] !== node) leaves++;
      this.last[node] = leaves;
      this.end[node] = node + 1;
      latest = Math.max(latest, this.time[node]);
    }
    [this.leafCount, this.latest] = [leaves, latest];
    for (let node = count - 1; node >= 0; node--) {
      const [above, middle] = [parent[node], (this.topChildRow[node] + this.bottomChildRow[node]) / 2];
      this.row[node] = this.isLeaf(node) ? this.first[node] + 0.5 : middle;
      if (above < 0) continue;
      this.end[above] = Math.max(this.end[above], this.end[node]);
      this.last[above] = Math.max(this.last[above], this.last[node]);
      this.topChildRow[above] = Math.min(this.topChildRow[above], this.row[node]);
      this.bottomChildRow[above] = Math.max(this.bottomChildRow[above], this.row[node]);
    }
  }

  isLeaf(node: number): boolean {
    return this.end[node] === node + 1;
  }

  birth(node: number): number {
    return node ? this.time[this.parent[node]] : 0;
  }

  /** The branch that was alive at `time` and is the ancestor of the cell in `row`. */
  branchAt(row: number, time: number): number {
    let node = 0;
    while (!this.isLeaf(node) && this.time[node] < time) {
      node++;
      while (this.last[node] <= row) node = this.end[node];
    }
    return node;
  }
}

/** Running counts of the rows that pass a test, so that any clade's count takes one subtraction. */
export function runningCount(rows: number, test: (row: number) => boolean): Int32Array {
  const counts = new Int32Array(rows + 1);
  for (let row = 0; row < rows; row++) counts[row + 1] = counts[row] + +test(row);
  return counts;
}
