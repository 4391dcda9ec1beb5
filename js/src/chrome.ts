// What surrounds the figures: the heading, the tabs, the status line, the notes and the footer.
import { button, h } from "./dom";
import { same } from "./panel";
import type { Model, Status, ViewSpec } from "./protocol";

function fill(list: Element, lines: string[]): void {
  list.replaceChildren(...lines.map((line) => h("li", {}, line)));
}

export class Chrome {
  readonly head = h("div", { className: "qfm-head" });
  readonly tabs = h("div", { className: "qfm-tabs", role: "tablist" });
  readonly cautions = h("ul", { className: "qfm-cautions", ariaLabel: "Cautions" });
  readonly notice = h("div", { className: "qfm-notice", ariaLive: "polite" });
  readonly receipt = h("details", { className: "qfm-receipt" }, h("summary", {}, "What was read"), h("ul"));
  readonly notes = h("ul", { className: "qfm-notes" });
  readonly error = h("div", { className: "qfm-error", role: "alert", hidden: true });
  readonly working: HTMLElement;
  readonly foot: HTMLElement;
  private readonly label = h("span", { role: "status" });
  private readonly progress = h("progress", { ariaLabel: "Progress" });
  private readonly code = h("pre");
  private readonly credit = h("div");
  private readonly freshness = h("span", { className: "qfm-badge qfm-freshness" });
  private tabNames: string[] = [];

  constructor(
    private readonly model: Model,
    live: boolean,
    downloads: HTMLElement,
  ) {
    const cancel = button("Cancel", () => model.send({ type: "cancel" }));
    this.working = h("div", { className: "qfm-working", hidden: true }, this.label, this.progress, cancel);
    const call = h("details", { open: !live }, h("summary", {}, live ? "Python call" : "Settings"), this.code);
    this.foot = h("div", { className: "qfm-foot" }, call, downloads, this.credit);
  }

  update(view: ViewSpec): void {
    const badge = view.simulated ? h("span", { className: "qfm-badge" }, "Simulated data") : "";
    const summary = h("span", { className: "qfm-summary" }, view.summary);
    this.head.replaceChildren(h("b", {}, view.title), badge, summary, this.freshness);
    if (!same(view.tabs, this.tabNames)) this.tabs.replaceChildren(...view.tabs.map((name) => this.tab(name)));
    this.tabNames = view.tabs;
    for (const tab of this.tabs.children) tab.ariaSelected = `${tab.textContent === this.model.get("tab")}`;
    const notes = (weight: string) => view.notes.filter((note) => note.weight === weight).map(({ text }) => text);
    fill(this.cautions, notes("caution"));
    fill(this.notes, notes("remark"));
    fill(this.receipt.lastElementChild!, view.receipt);
    this.receipt.hidden = !view.receipt.length;
    this.code.textContent = view.code;
    this.credit.textContent = view.credit;
  }

  showStatus(status: Status, errors: string[]): void {
    this.freshness.textContent = { current: "", outdated: "Out of date", provisional: "Provisional" }[
      status.picture ?? "current"
    ];
    this.error.hidden = !errors.length;
    this.error.textContent = errors.join(" ");
    this.notice.textContent = status.notice ?? "";
    this.working.hidden = !status.label;
    this.label.textContent = status.label ?? "";
    if (typeof status.fraction === "number") this.progress.value = status.fraction;
    else this.progress.removeAttribute("value");
  }

  private tab(name: string): HTMLButtonElement {
    const open = () => {
      this.model.set("tab", name);
      this.model.save_changes();
    };
    return Object.assign(button(name, open), { role: "tab" });
  }
}
