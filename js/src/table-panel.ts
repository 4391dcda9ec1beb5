import { formatValue, h } from "./dom";
import type { Host, Painter, Scene } from "./panel";
import type { Table } from "./table";

const MOST_ROWS = 500;

export class TablePainter implements Painter {
  private shown?: Table;
  private selectable = true;
  private picks = new Map<HTMLElement, string>();

  constructor(
    private readonly element: HTMLElement,
    private readonly host: Host,
  ) {
    element.classList.add("qfm-table");
    Object.assign(element, { tabIndex: 0, role: "group" });
  }

  paint({ spec, tables, selected, hovered }: Scene): void {
    this.element.style.maxHeight = `${spec.height}px`;
    this.element.ariaLabel = spec.title;
    this.selectable = spec.params.selectable !== false;
    if (tables.rows !== this.shown) this.fill((this.shown = tables.rows));
    const lit = new Set([...selected, hovered]);
    for (const [row, pick] of this.picks) row.classList.toggle("qfm-picked", lit.has(pick));
  }

  private fill(table: Table): void {
    const names = [...table.columns.keys()].filter((name) => name !== "pick");
    const align = (name: string) => (["text", "bool"].includes(table.columns.get(name)!.type) ? "" : "qfm-number");
    this.picks.clear();
    const body = table.rows(MOST_ROWS).map((row) => {
      const line = h("tr", {}, ...names.map((name) => h("td", { className: align(name) }, formatValue(row[name]))));
      if (row.pick) this.makePickable(line, `${row.pick}`);
      return line;
    });
    const head = h("tr", {}, ...names.map((name) => h("th", { scope: "col", className: align(name) }, name)));
    const hidden = table.length - body.length;
    const remark = hidden ? `${formatValue(hidden)} more rows are in the CSV file.` : "";
    this.element.replaceChildren(h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)), remark);
  }

  private makePickable(line: HTMLElement, pick: string): void {
    this.picks.set(line, pick);
    line.onpointerenter = () => this.host.hover(pick);
    line.onpointerleave = () => this.host.hover("");
    if (!this.selectable) return;
    line.tabIndex = 0;
    line.onclick = (event) => this.host.select([pick], event.shiftKey);
    line.onkeydown = (event) => void (event.key === "Enter" && this.host.select([pick], event.shiftKey));
  }
}
