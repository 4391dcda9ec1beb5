// The cell tree on a canvas: zoom, pan, hover, search and selection.
import { formatValue, h } from "../dom";
import { type Host, type Painter, same, type Scene } from "../panel";
import type { Table } from "../table";
import { canvasOf, looksAlike, showOn, svgInBrowser } from "./canvas";
import { Content } from "./content";
import type { TreeData } from "./data";
import { Layout, type Window } from "./layout";
import { treePicture } from "./picture";

const FEWEST_ROWS = 12;
const ROWS_AROUND_A_FIND = 30;
const DOUBLE_CLICK_MS = 250;
const RESTING_MS = 400;

const namesOf = (cells: Table) => Array.from({ length: cells.length }, (_, row) => `${cells.cell("name", row)}`);

export class TreePainter implements Painter {
  private readonly screen = h("canvas", { tabIndex: 0, role: "img" });
  private readonly searchResult = h("div", { className: "qfm-notice", ariaLive: "polite", hidden: true });
  private content!: Content;
  private window: Window = { top: 0, bottom: 0 };
  private hoveredNode = -1;
  private press?: { x: number; y: number; place: number; moved: boolean };
  private frame = 0;
  private click?: ReturnType<typeof setTimeout>;
  private report?: ReturnType<typeof setTimeout>;
  private reported?: number[];
  private enteredAt = 0;

  constructor(
    element: HTMLElement,
    private readonly host: Host,
  ) {
    element.append(this.searchResult, this.screen);
    this.screen.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.screen.onpointerdown = (event) => {
      this.screen.setPointerCapture(event.pointerId);
      this.press = { x: event.offsetX, y: event.offsetY, place: this.under(event).place, moved: false };
    };
    this.screen.onpointermove = (event) => this.onMove(event);
    this.screen.onpointerup = (event) => this.onRelease(event);
    this.screen.onpointerenter = (event) => void (this.enteredAt = event.timeStamp);
    this.screen.onpointerleave = () => this.hover(-1);
    this.screen.ondblclick = () => {
      clearTimeout(this.click);
      this.show(0, this.data.extent);
    };
    this.screen.onkeydown = (event) => this.onKey(event);
  }

  paint(scene: Scene): void {
    const old: Content | undefined = this.content;
    if (looksAlike(scene, old?.scene)) return;
    this.content = new Content(scene, old);
    const { data, found, search } = this.content;
    if (data !== old?.data) this.hoveredNode = -1;
    const matches = found[data.leafCount];
    const { zoom } = scene.params;
    const isAsked = !old || (!same(zoom, old.scene.params.zoom) && !same(zoom, this.reported));
    if (isAsked) this.reported = undefined;
    const searched = search !== (old?.search ?? "");
    if (found !== old?.found && matches === 1) {
      this.place(data.place[found.indexOf(1)] - ROWS_AROUND_A_FIND / 2, ROWS_AROUND_A_FIND);
    } else if (isAsked) {
      const { top, bottom } = this.content.zoomed();
      this.place(top, bottom - top);
    } else if (searched || this.rows >= old.data.extent) this.place(0, data.extent);
    else if (data !== old.data || scene.tables.cells !== old.scene.tables.cells) this.followCells(old);
    if (old && !isAsked && (searched || data !== old.data)) this.reportZoom();
    this.searchResult.hidden = !search || matches === 1;
    this.searchResult.textContent = matches ? `${formatValue(matches)} cells match.` : "No cell in the tree has that name.";
    this.screen.ariaLabel = `${scene.spec.title}. ${scene.spec.caption}`;
    this.drawScreen();
  }

  svg(): string {
    return svgInBrowser(treePicture(this.content, this.window));
  }

  canvas(scale: number): HTMLCanvasElement {
    return canvasOf(treePicture(this.content, this.window), scale);
  }

  dispose(): void {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.click);
    clearTimeout(this.report);
  }

  private get data(): TreeData {
    return this.content.data;
  }

  private get rows(): number {
    return this.window.bottom - this.window.top;
  }

  /** Keep the zoom, around the middle one of the cells that were on show. */
  private followCells({ data, scene }: Content): void {
    const { top, bottom } = this.window;
    const shown = new Set(namesOf(scene.tables.cells).slice(data.rowAt(top), data.rowAt(bottom - 0.01) + 1));
    const rows = namesOf(this.content.scene.tables.cells).flatMap((name, row) => (shown.has(name) ? [row] : []));
    if (rows.length) this.place(this.data.place[rows[rows.length >> 1]] - this.rows / 2, this.rows);
    else this.place(0, this.data.extent);
  }

  private layout(): Layout {
    return new Layout(this.content.scene, this.data, this.content.tracks, this.window);
  }

  private under({ offsetX, offsetY }: MouseEvent) {
    return this.layout().at(offsetX, offsetY);
  }

  private drawScreen(): void {
    this.screen.dataset.rows = `${Math.round(this.window.top)}-${Math.round(this.window.bottom)}`;
    showOn(this.screen, treePicture(this.content, this.window, this.hoveredNode));
  }

  private drawSoon(): void {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.drawScreen());
  }

  private place(top: number, rows: number): void {
    const { extent } = this.data;
    const span = Math.min(extent, Math.max(FEWEST_ROWS, rows));
    const start = Math.min(extent - span, Math.max(0, top));
    this.window = { top: start, bottom: start + span };
  }

  private show(top: number, rows: number): void {
    this.place(top, rows);
    this.drawSoon();
    this.reportZoom();
  }

  /** Python is told once the view rests, so that `save_figure` draws the same part. */
  private reportZoom(): void {
    clearTimeout(this.report);
    this.report = setTimeout(() => {
      this.reported = [this.window.top, this.window.bottom].map((place) => +(place / this.data.extent).toFixed(7));
      if (!same(this.reported, this.content.scene.params.zoom)) this.host.set({ zoom: this.reported });
    }, RESTING_MS);
  }

  private zoom(factor: number, around: number): void {
    const allowed = Math.max(factor, FEWEST_ROWS / this.rows);
    this.show(around - (around - this.window.top) * allowed, this.rows * allowed);
  }

  /** The wheel zooms with Ctrl or once the pointer has rested on the tree; a page that scrolls past goes on. */
  private onWheel(event: WheelEvent): void {
    const isPassing = event.timeStamp - this.enteredAt < RESTING_MS;
    const isWhole = this.rows >= this.data.extent;
    if (!event.ctrlKey && !event.metaKey && (isPassing || (isWhole && event.deltaY > 0))) {
      if (isPassing) this.enteredAt = event.timeStamp;
      return;
    }
    event.preventDefault();
    this.zoom(Math.exp(event.deltaY / 300), this.under(event).place);
  }

  private onKey(event: KeyboardEvent): void {
    const { data, rows } = this;
    const { top, bottom } = this.window;
    const commands: Record<string, () => void> = {
      ArrowUp: () => this.show(top - rows / 5, rows),
      ArrowDown: () => this.show(top + rows / 5, rows),
      "+": () => this.zoom(0.6, (top + bottom) / 2),
      "=": () => this.zoom(0.6, (top + bottom) / 2),
      "-": () => this.zoom(1 / 0.6, (top + bottom) / 2),
      Home: () => this.show(0, data.extent),
      Enter: () => this.host.select(this.namesIn(data.rowAt(top + 0.5), data.rowAt(bottom - 0.5) + 1), event.shiftKey),
    };
    if (!Object.hasOwn(commands, event.key)) return;
    event.preventDefault();
    commands[event.key]();
  }

  private onMove(event: PointerEvent): void {
    const { press } = this;
    if (press && (press.moved ||= Math.hypot(event.offsetX - press.x, event.offsetY - press.y) > 4)) {
      this.hover(-1);
      return this.show(this.window.top + press.place - this.under(event).place, this.rows);
    }
    const node = this.nodeAt(event);
    this.hover(node);
    if (node < 0) return;
    this.host.tooltip.show(event, this.data.isLeaf(node) ? this.describeCell(node, event) : this.describeClade(node));
  }

  private onRelease(event: PointerEvent): void {
    const node = this.nodeAt(event);
    if (this.press && !this.press.moved) {
      const names = node > 0 ? this.namesIn(this.data.first[node], this.data.last[node]) : [];
      // It waits, since the clicks of a double-click must not change the selection.
      clearTimeout(this.click);
      this.click = setTimeout(() => this.host.select(names, event.shiftKey && node > 0), DOUBLE_CLICK_MS);
    }
    this.press = undefined;
  }

  private namesIn(first: number, last: number): string[] {
    return namesOf(this.content.scene.tables.cells).slice(first, last);
  }

  private hover(node: number): void {
    if (node < 0) this.host.tooltip.hide();
    if (node !== this.hoveredNode) this.drawSoon();
    this.hoveredNode = node;
  }

  private nodeAt(event: PointerEvent): number {
    const { x, time, place } = this.under(event);
    const { names } = this.layout();
    if (place < this.window.top || place >= this.window.bottom || x > names.x + names.width) return -1;
    return this.data.branchAt(this.data.rowAt(place), time);
  }

  private describeClade(node: number): Record<string, unknown> {
    const { nodes, states } = this.content.scene.tables;
    const { first, last, time } = this.data;
    const layout = this.layout();
    const limits = ["time_low", "time_high"].map((name) => nodes.cell(name, node) as number | null);
    const tracks = this.content.tracks.map((track) => [
      track.spec.range ? `Mean ${track.spec.name}` : track.spec.name,
      track.summary(first[node], last[node]),
    ]);
    return {
      Cells: last[node] - first[node],
      "Divides at": layout.clock(time[node]),
      "90% interval": limits.includes(null) ? null : limits.map((t) => formatValue(layout.clock(t!))).join(" to "),
      Support: nodes.cell("support", node),
      State: states?.cell("state", node),
      ICE: states?.cell("ice", node),
      ...Object.fromEntries(tracks),
    };
  }

  private describeCell(node: number, event: PointerEvent): Record<string, unknown> {
    const { cells, sites, alleles, matrix: codes } = this.content.scene.tables;
    const row = this.data.first[node];
    const tracks = this.content.tracks.map((track) => [track.spec.name, track.value(row)]);
    const about = { Cell: cells.cell("name", row), ...Object.fromEntries(tracks) };
    const { matrix } = this.layout();
    const share = (this.under(event).x - matrix.x) / matrix.width;
    if (!(share >= 0 && share < 1)) return about;
    const site = Math.floor(share * sites.length);
    const key = 256 * site + (codes.cell("code", row * sites.length + site) as number);
    const allele = alleles.cell("name", alleles.columns.get("key")!.values.indexOf(key));
    return { ...about, Site: sites.cell("name", site), Allele: allele };
  }
}
