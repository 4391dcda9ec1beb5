// The cell tree on a canvas: zoom, pan, hover, search and selection.
import { formatValue, h } from "../dom";
import type { Host, Painter, Scene } from "../panel";
import type { Table } from "../table";
import { runningCount, TreeData } from "./data";
import { drawPicture, Layout, type Marks, type Window } from "./picture";
import { canvasSurface, type Surface, svgSurface } from "./surface";

const FEWEST_ROWS = 12;
const ROWS_AROUND_A_FIND = 30;
const DOUBLE_CLICK_MS = 250;
const RESTING_MS = 400;

const namesOf = (cells: Table) => Array.from({ length: cells.length }, (_, row) => `${cells.cell("name", row)}`);

function sameNames(one: Table, other: Table): boolean {
  const theirs = namesOf(other);
  return one.length === other.length && namesOf(one).every((name, row) => name === theirs[row]);
}

export class TreePainter implements Painter {
  private readonly screen = h("canvas", { tabIndex: 0, role: "img" });
  private readonly searchResult = h("div", { className: "qfm-notice", ariaLive: "polite", hidden: true });
  private scene!: Scene;
  private data!: TreeData;
  private marks!: Marks;
  private window: Window = { top: 0, bottom: 0 };
  private press?: { y: number; top: number; moved: boolean };
  private frame = 0;
  private click?: ReturnType<typeof setTimeout>;
  private enteredAt = 0;

  constructor(
    element: HTMLElement,
    private readonly host: Host,
  ) {
    element.append(this.searchResult, this.screen);
    this.screen.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.screen.onpointerdown = (event) => {
      this.screen.setPointerCapture(event.pointerId);
      this.press = { y: event.offsetY, top: this.window.top, moved: false };
    };
    this.screen.onpointermove = (event) => this.onMove(event);
    this.screen.onpointerup = (event) => this.onRelease(event);
    this.screen.onpointerenter = (event) => void (this.enteredAt = event.timeStamp);
    this.screen.onpointerleave = () => this.hover(-1);
    this.screen.ondblclick = () => {
      clearTimeout(this.click);
      this.show(0, this.data.leafCount);
    };
    this.screen.onkeydown = (event) => this.onKey(event);
  }

  paint(scene: Scene): void {
    const old: Scene | undefined = this.scene;
    const { nodes, cells, states } = (this.scene = scene).tables;
    const wasWhole = !old || this.window.bottom - this.window.top >= this.data.leafCount;
    const { start_time: start, total_time: span } = scene.params as Record<string, number>;
    if (nodes !== old?.tables.nodes || start !== old.params.start_time || span !== old.params.total_time) {
      this.data = new TreeData(nodes, (relative) => start + span * relative);
    }
    const rows = this.data.leafCount;
    const search = `${scene.params.search ?? ""}`.trim().toLowerCase();
    const searched = search !== `${old?.params.search ?? ""}`.trim().toLowerCase();
    if (searched || scene.selected !== old?.selected || Object.entries(scene.tables).some(([k, t]) => t !== old.tables[k])) {
      const selected = new Set(scene.selected);
      const has = (column: string, row: number) => selected.has(cells.cell(column, row) as string);
      const name = (row: number) => `${cells.cell("name", row)}`.toLowerCase();
      const colours = cells.columns.get("colour")!.values;
      const exact = runningCount(rows, (row) => !!search && name(row) === search);
      this.marks = {
        picked: runningCount(rows, (row) => selected.size > 0 && (has("name", row) || has("group", row))),
        found: exact[rows] ? exact : runningCount(rows, (row) => !!search && name(row).includes(search)),
        recoloured: runningCount(rows, (row) => colours[row] !== colours[row - 1]),
        states: states?.columns.get("state")!.levels.map((state) => selected.has(state)) ?? [],
        hoveredNode: -1,
      };
    }
    const reordered = !!old && cells !== old.tables.cells && !sameNames(cells, old.tables.cells);
    if ((searched || reordered) && this.marks.found[rows] === 1) {
      this.place(this.marks.found.indexOf(1) - ROWS_AROUND_A_FIND / 2, ROWS_AROUND_A_FIND);
    } else if (searched || wasWhole) this.place(0, rows);
    else if (reordered) this.followCells(old.tables.cells, cells);
    else this.place(this.window.top, this.window.bottom - this.window.top);
    const matches = this.marks.found[rows];
    this.searchResult.hidden = !search || matches === 1;
    this.searchResult.textContent = matches ? `${formatValue(matches)} cells match.` : "No cell in the tree has that name.";
    this.screen.ariaLabel = `${scene.spec.title}. ${scene.spec.caption}`;
    this.drawScreen();
  }

  svg(): string {
    const surface = svgSurface(this.scene.width, this.layout().height);
    this.draw(surface);
    return surface.markup();
  }

  canvas(scale: number): HTMLCanvasElement {
    const canvas = h("canvas");
    this.draw(canvasSurface(canvas, this.scene.width, this.layout().height, scale));
    return canvas;
  }

  dispose(): void {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.click);
  }

  /** Keep the zoom, around the middle one of the cells that were on show. */
  private followCells(before: Table, after: Table): void {
    const { top, bottom } = this.window;
    const shown = new Set(namesOf(before).slice(Math.floor(top), Math.ceil(bottom)));
    const rows = namesOf(after).flatMap((name, row) => (shown.has(name) ? [row] : []));
    if (rows.length) this.place(rows[rows.length >> 1] - (bottom - top) / 2, bottom - top);
    else this.place(0, after.length);
  }

  private layout(): Layout {
    return new Layout(this.scene, this.data, this.window);
  }

  private draw(surface: Surface): void {
    drawPicture(surface, this.scene, this.data, this.layout(), this.marks);
  }

  private drawScreen(): void {
    const [{ width }, { height }] = [this.scene, this.layout()];
    Object.assign(this.screen.style, { width: `${width}px`, height: `${height}px` });
    this.screen.dataset.rows = `${Math.round(this.window.top)}-${Math.round(this.window.bottom)}`;
    this.draw(canvasSurface(this.screen, width, height, devicePixelRatio));
  }

  private drawSoon(): void {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.drawScreen());
  }

  private place(top: number, rows: number): void {
    const count = this.data.leafCount;
    const span = Math.min(count, Math.max(FEWEST_ROWS, rows));
    const start = Math.min(count - span, Math.max(0, top));
    this.window = { top: start, bottom: start + span };
  }

  private show(top: number, rows: number): void {
    this.place(top, rows);
    this.drawSoon();
  }

  private zoom(factor: number, around: number): void {
    const { top, bottom } = this.window;
    const allowed = Math.max(factor, FEWEST_ROWS / (bottom - top));
    this.show(around - (around - top) * allowed, (bottom - top) * allowed);
  }

  /** The wheel zooms with Ctrl or once the pointer has rested on the tree; a page that scrolls past goes on. */
  private onWheel(event: WheelEvent): void {
    const isPassing = event.timeStamp - this.enteredAt < RESTING_MS;
    const isWhole = this.window.bottom - this.window.top >= this.data.leafCount;
    if (!event.ctrlKey && !event.metaKey && (isPassing || (isWhole && event.deltaY > 0))) {
      if (isPassing) this.enteredAt = event.timeStamp;
      return;
    }
    event.preventDefault();
    this.zoom(Math.exp(event.deltaY / 300), this.layout().rowAt(event.offsetY));
  }

  private onKey(event: KeyboardEvent): void {
    const [{ top, bottom }, rows] = [this.window, this.window.bottom - this.window.top];
    const commands: Record<string, () => void> = {
      ArrowUp: () => this.show(top - rows / 5, rows),
      ArrowDown: () => this.show(top + rows / 5, rows),
      "+": () => this.zoom(0.6, (top + bottom) / 2),
      "=": () => this.zoom(0.6, (top + bottom) / 2),
      "-": () => this.zoom(1 / 0.6, (top + bottom) / 2),
      Home: () => this.show(0, this.data.leafCount),
      Enter: () => this.host.select(this.namesIn(Math.round(top), Math.round(bottom)), event.shiftKey),
    };
    if (!Object.hasOwn(commands, event.key)) return;
    event.preventDefault();
    commands[event.key]();
  }

  private onMove(event: PointerEvent): void {
    const layout = this.layout();
    if (this.press && (this.press.moved ||= Math.abs(event.offsetY - this.press.y) > 3)) {
      this.hover(-1);
      const shift = (this.press.y - event.offsetY) / layout.rowHeight;
      return this.show(this.press.top + shift, this.window.bottom - this.window.top);
    }
    const node = this.nodeAt(event, layout);
    this.hover(node);
    if (node >= 0) this.host.tooltip.show(event, this.describe(node, event.offsetX, layout));
  }

  private onRelease(event: PointerEvent): void {
    const node = this.nodeAt(event, this.layout());
    if (this.press && !this.press.moved) {
      const names = node > 0 ? this.namesIn(this.data.first[node], this.data.last[node]) : [];
      // It waits, since the clicks of a double-click must not change the selection.
      clearTimeout(this.click);
      this.click = setTimeout(() => this.host.select(names, event.shiftKey && node > 0), DOUBLE_CLICK_MS);
    }
    this.press = undefined;
  }

  private namesIn(first: number, last: number): string[] {
    return namesOf(this.scene.tables.cells).slice(first, last);
  }

  private hover(node: number): void {
    if (node < 0) this.host.tooltip.hide();
    if (node !== this.marks.hoveredNode) this.drawSoon();
    this.marks.hoveredNode = node;
  }

  private nodeAt({ offsetX, offsetY }: PointerEvent, layout: Layout): number {
    const row = layout.rowAt(offsetY);
    if (row < this.window.top || row >= this.window.bottom) return -1;
    return this.data.branchAt(Math.floor(row), layout.timeAt(offsetX));
  }

  private describe(node: number, x: number, { matrix }: Layout): Record<string, unknown> {
    const { nodes, cells, states, sites, alleles, matrix: codes } = this.scene.tables;
    const row = this.data.first[node];
    if (!this.data.isLeaf(node)) {
      const limits = ["time_low", "time_high"].map((name) => nodes.cell(name, node) as number | null);
      return {
        Cells: this.data.last[node] - row,
        "Divides at": this.data.time[node],
        "90% interval": limits.includes(null) ? null : limits.map((t) => formatValue(this.data.clock(t!))).join(" to "),
        Support: nodes.cell("support", node),
        State: states?.cell("state", node),
        ICE: states?.cell("ice", node),
      };
    }
    const about = { Cell: cells.cell("name", row), [`${this.scene.params.group_title}`]: cells.cell("group", row) };
    const site = Math.floor(((x - matrix.x) / matrix.width) * sites.length);
    if (!(site >= 0 && site < sites.length)) return about;
    const key = 256 * site + (codes.cell("code", row * sites.length + site) as number);
    const allele = alleles.cell("name", alleles.columns.get("key")!.values.indexOf(key));
    return { ...about, Site: sites.cell("name", site), Allele: allele };
  }
}
