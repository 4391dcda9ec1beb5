// What surrounds the figures: the heading, the tabs, the status line, the notes and the footer.
import { button, download, h } from "./dom";
import { same } from "./panel";
import type { Model, Status, ViewSpec } from "./protocol";

export class Chrome {
  readonly head = h("div", { className: "qfm-head" });
  readonly tabs = h("div", { className: "qfm-tabs", role: "tablist" });
  readonly notes = h("ul", { className: "qfm-notes" });
  readonly error = h("div", { className: "qfm-error", role: "alert", hidden: true });
  readonly working: HTMLElement;
  readonly foot: HTMLElement;
  private readonly label = h("span", { role: "status" });
  private readonly progress = h("progress", { ariaLabel: "Progress" });
  private readonly code = h("pre");
  private readonly credit = h("div");
  private readonly files = h("span", { className: "qfm-files" });
  private readonly id = Math.random();
  private tabNames: string[] = [];
  private askedFor = "";

  constructor(
    private readonly model: Model,
    live: boolean,
  ) {
    const cancel = button("Cancel", () => model.send({ type: "cancel" }));
    this.working = h("div", { className: "qfm-working", hidden: true }, this.label, this.progress, cancel);
    const csv = button("CSV", () => model.send({ type: "tables", id: this.id }), "Save a table of the result");
    const call = h("details", { open: !live }, h("summary", {}, live ? "Python call" : "Settings"), this.code);
    this.foot = h("div", { className: "qfm-foot" }, call, live && h("div", {}, this.files, csv), this.credit);
  }

  update(view: ViewSpec, status: Status): void {
    const badge = view.simulated ? h("span", { className: "qfm-badge" }, "Simulated data") : "";
    this.head.replaceChildren(h("b", {}, view.title), badge, h("span", { className: "qfm-summary" }, view.summary));
    if (!same(view.tabs, this.tabNames)) this.tabs.replaceChildren(...view.tabs.map((name) => this.tab(name)));
    this.tabNames = view.tabs;
    for (const tab of this.tabs.children) tab.ariaSelected = `${tab.textContent === this.model.get("tab")}`;
    this.notes.replaceChildren(...view.notes.map((note) => h("li", {}, note)));
    this.code.textContent = view.code;
    this.credit.textContent = view.credit;
    this.error.hidden = !status.error;
    this.error.textContent = status.error ? `${status.error} The last result is still shown.` : "";
    this.working.hidden = !status.label;
    this.label.textContent = status.label ?? "";
    if (typeof status.fraction === "number") this.progress.value = status.fraction;
    else this.progress.removeAttribute("value");
  }

  /** Python's answer to a request for the names of the tables, or for one of them. */
  receive = (message: { id: number; names?: string[]; csv?: string }): void => {
    if (message.id !== this.id) return; // another view of the same widget asked
    if (message.csv !== undefined) download(`${this.askedFor}.csv`, new Blob([message.csv], { type: "text/csv" }));
    const ask = (name: string) => this.model.send({ type: "csv", id: this.id, name: (this.askedFor = name) });
    this.files.replaceChildren(...(message.names ?? []).map((name) => button(`${name}.csv`, () => ask(name))));
  };

  private tab(name: string): HTMLButtonElement {
    const open = () => {
      this.model.set("tab", name);
      this.model.save_changes();
    };
    return Object.assign(button(name, open), { role: "tab" });
  }
}
