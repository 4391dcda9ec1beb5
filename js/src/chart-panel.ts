// Draws an Altair spec with Vega. New rows are swapped into the live view, so that zoom survives.
import { type Item, parse, View } from "vega";
import { expressionInterpreter } from "vega-interpreter";
import { compile } from "vega-lite";
import { type Host, type Painter, same, type Scene } from "./panel";
import { rowsOf, signalsOf, sized, stretched } from "./sizing";
import type { Row, Table } from "./table";

const MOST_SVG_ROWS = 2500;

let compiles: boolean | undefined;

/** Vega turns its expressions into functions, which a strict content policy forbids. Interpreting them is slower. */
function canCompile(): boolean {
  try {
    return (compiles ??= new Function("return true")());
  } catch {
    return (compiles = false);
  }
}

const datumOf = (item?: Item | null): Row => item?.datum?.datum ?? item?.datum ?? {};

export class ChartPainter implements Painter {
  private view?: View;
  private identity = "";
  private facetColumns = 0;
  private datasets = new Set<string>();
  private shown: Record<string, Table> = {};
  private signals: Record<string, unknown> = {};

  constructor(
    private readonly element: HTMLElement,
    private readonly host: Host,
  ) {
    element.role = "img";
  }

  async paint(scene: Scene): Promise<void> {
    const tables = Object.entries(scene.tables);
    const signals = signalsOf(scene, false);
    const identity = [scene.spec.spec, scene.spec.height, scene.width, scene.theme.ink, Object.keys(signals)].join();
    const isNew = identity !== this.identity;
    if (isNew) this.embed(scene, signals);
    this.identity = identity;
    const view = this.view!;
    const fresh = tables.filter(([name, table]) => this.datasets.has(name) && this.shown[name] !== table);
    for (const [name, table] of fresh) view.data(name, rowsOf(table, scene));
    const moved = Object.keys(signals).filter((name) => !same(signals[name], this.signals[name]));
    for (const name of moved) view.signal(name, signals[name]);
    [this.shown, this.signals] = [scene.tables, signals];
    this.element.ariaLabel = `${scene.spec.title}. ${scene.spec.caption}`;
    if (fresh.length) view.resize();
    if (fresh.length || moved.length) await view.runAsync();
    if (isNew) await this.fitFacets(view, scene.width);
  }

  private async fitFacets(view: View, room: number): Promise<void> {
    if (!this.facetColumns) return;
    const spare = room - this.element.firstElementChild!.clientWidth;
    await view.signal("child_width", stretched(view.signal("child_width"), spare, this.facetColumns)).resize().runAsync();
  }

  svg(): Promise<string> {
    return this.saving((view) => view.toSVG());
  }

  canvas(scale: number): Promise<HTMLCanvasElement> {
    return this.saving((view) => view.toCanvas(scale));
  }

  /** Marks that only help on screen, such as a cursor, hide while the signal `saving` is true, and names are whole. */
  private async saving<Saved>(save: (view: View) => Promise<Saved>): Promise<Saved> {
    const view = this.view!;
    try {
      return await save(await view.signal("saving", true).resize().runAsync());
    } finally {
      await view.signal("saving", false).resize().runAsync();
    }
  }

  dispose(): void {
    this.view?.finalize();
  }

  private embed(scene: Scene, signals: Record<string, unknown>): void {
    this.dispose();
    const spec = sized(scene, signals);
    const compiled = compile(spec).spec;
    this.facetColumns = compiled.signals?.some(({ name }) => name === "child_width") ? spec.columns : 0;
    const rows = Object.values(scene.tables).reduce((sum, table) => sum + table.length, 0);
    const view = new View(parse(compiled, undefined, { ast: !canCompile() }), {
      ...(canCompile() ? {} : { expr: expressionInterpreter }),
      container: this.element,
      renderer: rows > MOST_SVG_ROWS ? "canvas" : "svg",
      hover: true,
      tooltip: (_handler, event, _item, content) => this.host.tooltip.show(event, content),
    });
    this.element.firstElementChild!.ariaHidden = "true"; // the figure's own label stands for its marks
    // Vega's own panning listens on the window, so a press that moved is told from a click here.
    let pressedAt = [0, 0];
    view.addEventListener("pointerdown", (event, item) => {
      const press = event as PointerEvent;
      pressedAt = [press.clientX, press.clientY];
      if (datumOf(item).drag) this.follow(view, press, `${datumOf(item).drag}`);
    });
    view.addEventListener("click", (event, item) => {
      const [{ clientX, clientY, shiftKey }, { pick }] = [event as MouseEvent, datumOf(item)];
      const stayed = Math.hypot(clientX - pressedAt[0], clientY - pressedAt[1]) < 4;
      const traits = Object.entries(datumOf(item)).filter(([column]) => column.startsWith("set_"));
      if (stayed && traits.length) this.host.set(Object.fromEntries(traits.map(([name, v]) => [name.slice(4), v])));
      const selects = this.signals.selectable !== false && (pick || !traits.length);
      if (stayed && selects) this.host.select(pick ? [`${pick}`] : [], shiftKey);
    });
    view.addEventListener("pointerover", (_event, item) => {
      const { pick, drag } = datumOf(item);
      this.element.style.cursor = drag ? "grab" : pick ? "pointer" : "";
      this.host.hover(pick ? `${pick}` : "");
    });
    view.addEventListener("pointerout", () => this.host.hover(""));
    this.datasets = new Set(compiled.data?.map((data) => data.name));
    [this.view, this.shown, this.signals] = [view, {}, {}];
  }

  /** Report a dragged mark's place, on the scales as they were when it was picked up. */
  private follow(view: View, press: PointerEvent, name: string): void {
    press.preventDefault();
    const box = this.element.getBoundingClientRect();
    const padding = view.padding() as number | { left: number; top: number };
    const [left, top] = typeof padding === "number" ? [padding, padding] : [padding.left, padding.top];
    const [originX, originY] = view.origin();
    const [x, y] = ["x", "y"].map((axis) => view.scale(axis).copy());
    const stop = new AbortController();
    let begins = true;
    const onMove = ({ clientX, clientY }: PointerEvent) => {
      if (begins && Math.hypot(clientX - press.clientX, clientY - press.clientY) < 4) return;
      const [atX, atY] = [clientX - box.left - left - originX, clientY - box.top - top - originY];
      this.host.drag(name, x.invert?.(atX) ?? null, y.invert?.(atY) ?? null, begins);
      begins = false;
    };
    window.addEventListener("pointermove", onMove, { signal: stop.signal });
    window.addEventListener("pointerup", () => stop.abort(), { signal: stop.signal });
  }
}
