// Draws whatever view Python sends. It knows no analysis.
import { Chrome } from "./chrome";
import { Controls } from "./controls";
import { h, Tooltip } from "./dom";
import { Downloads } from "./downloads";
import { Figure } from "./figure";
import { Heartbeat } from "./heartbeat";
import { type Host, same } from "./panel";
import type { Model, Status, ViewSpec } from "./protocol";
import { Still } from "./still";
import styles from "./styles.css";
import { Table } from "./table";
import { applyTheme, LIGHT, themeAround, watchTheme } from "./theme";

const SILENT_KERNEL =
  "The kernel is not answering. It may be busy with a cell; if it was restarted, run this widget's cell again.";

class Widget implements Host {
  readonly tooltip = new Tooltip();
  private readonly root: HTMLElement;
  private readonly grid = h("div", { className: "qfm-grid" });
  private readonly chrome: Chrome;
  private readonly controls: Controls;
  private readonly downloads: Downloads;
  private readonly still?: Still;
  private readonly heartbeat: Heartbeat;
  private readonly stop = new AbortController();
  private readonly watched = new Set<string>();
  private figures = new Map<string, Figure>();
  private tables = new Map<string, Table>();
  private lit: { from: unknown[]; names: string[] } = { from: [], names: [] };
  private lastView?: ViewSpec;
  private pictured: unknown[] = [];
  private theme = LIGHT;
  private hovered = "";
  private painting = false;
  private stale = false;

  constructor(
    private readonly model: Model,
    private readonly place: HTMLElement,
    private readonly live: boolean,
  ) {
    this.downloads = new Downloads(model, live);
    const chrome = (this.chrome = new Chrome(model, live, this.downloads.element));
    this.controls = new Controls(model, live);
    this.heartbeat = new Heartbeat(model, () => this.showStatus());
    const top = [chrome.head, h("div", { className: "qfm-bar" }, chrome.tabs, chrome.working), this.controls.element];
    const rest = [chrome.error, chrome.notice, chrome.cautions, this.grid, chrome.notes, chrome.receipt, chrome.foot];
    // The style sheet sits inside, since some hosts put a widget in a shadow root.
    this.root = h("div", { className: "qfm" }, h("style", {}, styles), ...top, ...rest, this.tooltip.element);
    if (live) this.still = new Still(model, this, place);
    if (this.still) this.root.append(this.still.style);
    this.root.dataset.lmSuppressShortcuts = "true";
    // JupyterLab would take the arrow keys of a slider for moving about its own page.
    this.root.onkeydown = (event) => void (event.key.startsWith("Arrow") && event.stopPropagation());
    this.root.onpointerleave = () => this.tooltip.hide();
    place.append(this.root);
    for (const name of ["_view", "_heavy", "tab", "selection"]) this.watch(name);
    this.listen("change:_status", () => {
      if (live) this.heartbeat.heard();
      this.showStatus();
    });
    this.listen("msg:custom", (message, buffers) => {
      this.heartbeat.heard();
      this.downloads.receive(message, buffers);
    });
    for (const event of live ? ["input", "change", "click"] : []) {
      this.root.addEventListener(event, () => this.heartbeat.check());
    }
    const retheme = () => {
      this.theme = themeAround(this.place);
      this.refresh();
    };
    const sizes = new ResizeObserver(() => requestAnimationFrame(retheme));
    sizes.observe(this.root);
    this.stop.signal.addEventListener("abort", () => sizes.disconnect());
    watchTheme(retheme, this.stop.signal);
    retheme();
  }

  select(names: string[], extend: boolean): void {
    const now: string[] = this.model.get("selection");
    const [had, asked] = [new Set(now), new Set(names)];
    const removes = names.every((name) => had.has(name));
    const extended = removes ? now.filter((name) => !asked.has(name)) : [...new Set([...now, ...names])];
    this.model.set("selection", extend ? extended : same(now, names) ? [] : names);
    this.model.save_changes();
  }

  set(values: Record<string, unknown>): void {
    if (!this.live) return;
    for (const [name, value] of Object.entries(values)) this.model.set(name, value);
    this.model.save_changes();
  }

  hover(name: string): void {
    if (name !== this.hovered) this.refresh();
    this.hovered = name;
  }

  drag(name: string, x: number | null, y: number | null, begins: boolean): void {
    this.model.send({ type: "drag", name, x, y, begins });
  }

  dispose(): void {
    this.stop.abort();
    this.heartbeat.stop();
    this.still?.stop();
    for (const figure of this.figures.values()) figure.dispose();
    this.root.remove();
  }

  private listen(event: string, listener: (...args: any[]) => void): void {
    this.model.on(event, listener);
    this.stop.signal.addEventListener("abort", () => this.model.off(event, listener));
  }

  private watch(trait: string): void {
    if (!this.watched.has(trait)) this.listen(`change:${trait}`, () => this.refresh());
    this.watched.add(trait);
  }

  private showStatus(): void {
    let status: Status = this.model.get("_status") ?? {};
    if (this.heartbeat.silent) status = { picture: "outdated", refused: { "": SILENT_KERNEL } };
    this.root.dataset.picture = status.picture ?? "current";
    this.chrome.showStatus(status, this.controls.showStatus(status));
  }

  /** Changes that arrive during a painting are gathered into the next one. */
  private async refresh(): Promise<void> {
    this.stale = true;
    if (this.painting) return;
    this.painting = true;
    try {
      await null;
      while (this.stale && !this.stop.signal.aborted) {
        this.stale = false;
        await this.paint();
      }
    } finally {
      this.painting = false;
    }
  }

  private async paint(): Promise<void> {
    const view: ViewSpec = this.model.get("_view");
    if (!this.decodeTables(view)) return;
    applyTheme(this.root, this.theme);
    this.chrome.update(view);
    this.controls.update(view.controls);
    this.showStatus();
    for (const control of view.controls) this.watch(control.name);
    const figures = this.arrangeFigures(view);
    const local = view.controls.filter((control) => control.effect === "browser");
    const values = Object.fromEntries(local.map(({ name }) => [name, this.model.get(name)]));
    const shared = { selected: this.selected(view), hovered: this.hovered, theme: this.theme };
    const decoded = this.tables;
    const sceneOf = (index: number) => {
      const spec = view.panels[index];
      const tables = Object.fromEntries(Object.entries(spec.tables).map(([name, key]) => [name, decoded.get(key)!]));
      return { ...shared, spec, tables, params: { ...spec.params, ...values } };
    };
    for (const [index, figure] of figures.entries()) await figure.paint(sceneOf(index));
    this.downloads.update(view, figures);
    // The pointer's moves change nothing that is worth a new picture.
    const pictured = [view, shared.selected, JSON.stringify(values)];
    if (pictured.some((part, index) => part !== this.pictured[index])) this.still?.renew(view, sceneOf);
    this.pictured = pictured;
    // For tests and benchmarks: how many views have been drawn, and of which tab.
    if (view !== this.lastView && this.root.clientWidth) {
      Object.assign(this.root.dataset, { drawn: `${+(this.root.dataset.drawn ?? 0) + 1}`, tab: view.tab });
      this.lastView = view;
    }
  }

  /** False if a table has yet to arrive. */
  private decodeTables(view: ViewSpec): boolean {
    if (!view?.panels) return false;
    const keys = view.panels.flatMap((panel) => Object.values(panel.tables)).concat(view.related ?? []);
    const wire = (key: string) => view.tables[key] ?? this.model.get("_heavy")[key];
    if (!keys.every((key) => this.tables.has(key) || wire(key))) return false;
    this.tables = new Map(keys.map((key) => [key, this.tables.get(key) ?? new Table(wire(key))]));
    return true;
  }

  private arrangeFigures(view: ViewSpec): Figure[] {
    const old = this.figures;
    const keyed = view.panels.map((panel) => [`${panel.kind} ${panel.title}`, panel] as const);
    this.figures = new Map(keyed.map(([key, panel]) => [key, old.get(key) ?? new Figure(panel, this)]));
    for (const [key, figure] of old) if (!this.figures.has(key)) figure.dispose();
    return keyed.map(([key, panel], index) => {
      const [figure, present] = [this.figures.get(key)!, this.grid.children[index]];
      if (present !== figure.element) this.grid.insertBefore(figure.element, present ?? null);
      figure.arrange(panel);
      return figure;
    });
  }

  /** The selection, and all that the view relates to it. */
  private selected(view: ViewSpec): string[] {
    const selection: string[] = this.model.get("selection");
    if (this.lit.from[0] === selection && this.lit.from[1] === view.related) return this.lit.names;
    const [chosen, names, related] = [new Set(selection), new Set(selection), this.tables.get(view.related ?? "")];
    for (let row = 0; related && chosen.size && row < related.length; row++) {
      if (chosen.has(related.cell("name", row) as string)) names.add(related.cell("also", row) as string);
    }
    this.lit = { from: [selection, view.related], names: [...names] };
    return this.lit.names;
  }
}

/** Draw a widget into `place` and return its clean-up. `live` is false where there is no kernel. */
export function render(model: Model, place: HTMLElement, live = true): () => void {
  const widget = new Widget(model, place, live);
  return () => widget.dispose();
}
