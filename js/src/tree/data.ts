// The cell tree as flat arrays in preorder, from the tables of qfm_widgets/charts/cell_tree.py.
// A row is a cell. A place is a distance down the picture, in which an open row takes 1 and a wedge's rows take less.
import type { Table } from "../table";

const WEDGE_SHARE = 0.07; // of the open rows
const LEAST_WEDGE_PLACES = 3;

export class TreeData {
  readonly parent: ArrayLike<number>;
  /** From 0, when barcoding began, to 1. */
  readonly time: ArrayLike<number>;
  /** The clade of a node is the nodes from it up to `end`, and the rows from `first` up to `last`. */
  readonly end: Int32Array;
  readonly first: Int32Array;
  readonly last: Int32Array;
  /** The places at which a node and its outermost children are drawn. */
  readonly middle: Float64Array;
  readonly topChild: Float64Array;
  readonly bottomChild: Float64Array;
  /** The place at which each row begins, and then `extent`. */
  readonly place: Float64Array;
  readonly extent: number;
  readonly leafCount: number;
  /** The nodes whose clades are collapsed. None lies within another. */
  readonly wedges: Set<number>;

  constructor(nodes: Table, wedges: Table) {
    const count = nodes.length;
    this.parent = nodes.columns.get("parent")!.values;
    this.time = nodes.columns.get("time")!.values;
    this.wedges = new Set(wedges.columns.get("node")!.values);
    this.end = new Int32Array(count);
    this.first = new Int32Array(count);
    this.last = new Int32Array(count);
    this.leafCount = this.findClades();
    this.place = this.placeRows();
    this.extent = this.place[this.leafCount];
    this.middle = new Float64Array(count);
    this.topChild = new Float64Array(count).fill(Infinity);
    this.bottomChild = new Float64Array(count).fill(-Infinity);
    this.placeNodes();
  }

  isLeaf(node: number): boolean {
    return this.end[node] === node + 1;
  }

  top(node: number): number {
    return this.place[this.first[node]];
  }

  bottom(node: number): number {
    return this.place[this.last[node]];
  }

  rowAt(place: number): number {
    let low = 0;
    let high = this.leafCount - 1;
    while (low < high) {
      const half = (low + high + 1) >> 1;
      if (this.place[half] <= place) low = half;
      else high = half - 1;
    }
    return low;
  }

  /** The branch that was alive at `time` and is the ancestor of the cell in `row`, or the wedge that hides it. */
  branchAt(row: number, time: number): number {
    let node = 0;
    while (!this.isLeaf(node) && !this.wedges.has(node) && this.time[node] < time) {
      node++;
      while (this.last[node] <= row) node = this.end[node];
    }
    return node;
  }

  /** Returns the number of leaves. */
  private findClades(): number {
    const { parent, first, last, end } = this;
    let leaves = 0;
    for (let node = 0; node < end.length; node++) {
      first[node] = leaves;
      if (parent[node + 1] !== node) leaves++;
      last[node] = leaves;
      end[node] = node + 1;
    }
    for (let node = end.length - 1; node > 0; node--) {
      end[parent[node]] = Math.max(end[parent[node]], end[node]);
      last[parent[node]] = Math.max(last[parent[node]], last[node]);
    }
    return leaves;
  }

  private placeRows(): Float64Array {
    const size = (node: number) => this.last[node] - this.first[node];
    const open = [...this.wedges].reduce((rows, node) => rows - size(node), this.leafCount);
    const room = Math.max(LEAST_WEDGE_PLACES, WEDGE_SHARE * open);
    const place = new Float64Array(this.leafCount + 1).fill(1, 1);
    for (const node of this.wedges) place.fill(Math.min(1, room / size(node)), this.first[node] + 1, this.last[node] + 1);
    for (let row = 0; row < this.leafCount; row++) place[row + 1] += place[row];
    return place;
  }

  private placeNodes(): void {
    const { middle, topChild, bottomChild } = this;
    for (let node = middle.length - 1; node >= 0; node--) {
      const isTip = this.isLeaf(node) || this.wedges.has(node);
      middle[node] = isTip ? (this.top(node) + this.bottom(node)) / 2 : (topChild[node] + bottomChild[node]) / 2;
      const above = this.parent[node];
      if (above < 0) continue;
      topChild[above] = Math.min(topChild[above], middle[node]);
      bottomChild[above] = Math.max(bottomChild[above], middle[node]);
    }
  }
}

/** Running sums over the rows, so that any clade's sum or count takes one subtraction. */
export function runningSum(rows: number, value: (row: number) => number | boolean): Int32Array {
  const sums = new Int32Array(rows + 1);
  for (let row = 0; row < rows; row++) sums[row + 1] = sums[row] + +value(row);
  return sums;
}
