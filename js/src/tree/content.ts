// What the tree's picture shows, worked out once for each scene and kept while the view only moves.
import type { Scene } from "../panel";
import { runningSum, TreeData } from "./data";
import type { Window } from "./layout";
import { pickedRows, type Track, tracksOf } from "./tracks";

export class Content {
  readonly data: TreeData;
  readonly tracks: Track[];
  /** The track that colours the branches. */
  readonly colouring?: Track;
  /** Running counts over the rows of the selected cells, and of those that match the search. */
  readonly picked: Int32Array;
  readonly found: Int32Array;
  /** For each level of the column `state`, whether it is selected. */
  readonly states: boolean[];
  readonly search: string;

  constructor(
    readonly scene: Scene,
    old?: Content,
  ) {
    const { nodes, wedges, cells, states } = scene.tables;
    const before = old?.scene.tables;
    this.data = old && nodes === before!.nodes && wedges === before!.wedges ? old.data : new TreeData(nodes, wedges);
    this.tracks = tracksOf(scene);
    this.colouring = scene.params.coloured ? this.tracks[0] : undefined;
    this.picked = pickedRows(scene, this.tracks);
    this.search = `${scene.params.search ?? ""}`.trim().toLowerCase();
    this.found = old?.search === this.search && cells === before!.cells ? old.found : this.matches();
    const selected = new Set(states ? scene.selected : []);
    this.states = states?.columns.get("state")!.levels.map((state) => selected.has(state)) ?? [];
  }

  /** The window that the widget's `zoom` stands for. */
  zoomed(): Window {
    const [top, bottom] = this.scene.params.zoom as number[];
    return { top: top * this.data.extent, bottom: bottom * this.data.extent };
  }

  private matches(): Int32Array {
    const { cells } = this.scene.tables;
    if (!this.search) return new Int32Array(cells.length + 1);
    const name = (row: number) => `${cells.cell("name", row)}`.toLowerCase();
    const exact = runningSum(cells.length, (row) => name(row) === this.search);
    return exact[cells.length] ? exact : runningSum(cells.length, (row) => name(row).includes(this.search));
  }
}
