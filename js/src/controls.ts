// The controls that a widget's traits declare. They are drawn here so that every host, and a report, has them.
import { button, h, isBeingTyped, onCommit } from "./dom";
import type { ControlSpec, Model, Status } from "./protocol";
import { type Field, slider } from "./slider";

const MOST_OPEN_OPTIONS = 16;
const MOST_SUGGESTIONS = 40;

type Builder = (spec: ControlSpec, send: (value: unknown) => void, model: Model) => Field<any>;

const caption = (spec: ControlSpec) => h("span", { className: "qfm-label" }, spec.label);

/** The list under a box. It holds only the best matches, since a browser is slow with thousands. */
function suggesting(box: HTMLInputElement, names: string[]): HTMLDataListElement {
  const list = h("datalist", { id: `qfm-${Math.random()}` });
  box.setAttribute("list", list.id);
  const offer = () => {
    const typed = box.value.trim().toLowerCase();
    const matches = names.filter((name) => name.toLowerCase().includes(typed));
    if (typed) matches.sort((one, other) => one.length - other.length);
    list.replaceChildren(...matches.slice(0, MOST_SUGGESTIONS).map((value) => h("option", { value })));
  };
  box.addEventListener("input", offer);
  box.addEventListener("focus", () => {
    box.select();
    offer();
  });
  return list;
}

const BUILDERS: Record<ControlSpec["kind"], Builder> = {
  slider,

  sliders(spec, send, model) {
    const fields = spec.items.map((item) => slider(item, (v) => send({ ...model.get(spec.name), [item.name]: v })));
    return {
      element: h("div", { className: "qfm-group" }, caption(spec), h("div", {}, ...fields.map((f) => f.element))),
      show: (values) => fields.forEach((field, index) => field.show(values[spec.items[index].name] ?? null)),
    };
  },

  choice(spec, send) {
    const select = h("select", {}, ...spec.options.map(([, label]) => h("option", {}, label)));
    select.onchange = () => send(spec.options[select.selectedIndex][0]);
    return {
      element: h("label", {}, caption(spec), select),
      show: (value) => (select.selectedIndex = spec.options.findIndex(([option]) => option === value)),
    };
  },

  checklist(spec, send) {
    const onchange = () => send(spec.options.filter((_, index) => boxes[index].checked).map(([value]) => value));
    const boxes = spec.options.map(() => h("input", { type: "checkbox", onchange }));
    const chips = spec.options.map(([, label], index) => h("label", { className: "qfm-check" }, boxes[index], label));
    const summary = h("summary", { className: "qfm-label" });
    return {
      element: h("details", { open: boxes.length <= MOST_OPEN_OPTIONS }, summary, h("div", {}, ...chips)),
      show(values: unknown[]) {
        boxes.forEach((box, index) => (box.checked = values.includes(spec.options[index][0])));
        summary.textContent = `${spec.label} (${values.length} of ${boxes.length})`;
      },
    };
  },

  toggle(spec, send) {
    const box: HTMLInputElement = h("input", { type: "checkbox", onchange: () => send(box.checked) });
    return { element: h("label", { className: "qfm-check" }, box, spec.label), show: (value) => (box.checked = value) };
  },

  text(spec, send) {
    const box = h("input", { type: "text", spellcheck: false });
    if (spec.effect === "browser") box.oninput = () => send(box.value);
    else onCommit(box, () => send(box.value));
    return {
      element: h("label", {}, caption(spec), box, spec.suggestions ? suggesting(box, spec.suggestions) : null),
      show: (value) => isBeingTyped(box) || box.value === value || (box.value = value),
    };
  },

  button(spec, _send, model) {
    const element = button(spec.label, () => model.send({ type: "action", name: spec.name }));
    // Such a button can still be pressed, and the kernel then says why it does nothing.
    if (spec.disabled) element.ariaDisabled = "true";
    return { element, show: () => {} };
  },
};

interface Built extends Field<unknown> {
  spec: ControlSpec;
  reason: HTMLElement;
}

export class Controls {
  readonly element = h("div", { className: "qfm-controls" });
  private fields = new Map<string, Built>();

  constructor(
    private readonly model: Model,
    private readonly live: boolean,
  ) {}

  /** Controls whose spec is unchanged stay in place, and so keep the focus and the pointer. */
  update(specs: ControlSpec[]): void {
    const old = this.fields;
    const entries = specs.map((spec) => [JSON.stringify(spec), spec] as const);
    this.fields = new Map(entries.map(([key, spec]) => [key, old.get(key) ?? this.build(spec)]));
    for (const [key, field] of old) if (!this.fields.has(key)) field.element.remove();
    [...this.fields.values()].forEach((field, index) => {
      const present = this.element.children[index];
      if (present !== field.element) this.element.insertBefore(field.element, present ?? null);
      field.show(this.model.get(field.spec.name));
    });
  }

  /** Put each refusal beside its control. Returns those whose controls are not on show. */
  showStatus({ refused = {}, acting }: Status): string[] {
    const unplaced = new Map(Object.entries(refused));
    for (const { spec, element, reason } of this.fields.values()) {
      reason.textContent = unplaced.get(spec.name) ?? "";
      reason.hidden = !unplaced.delete(spec.name);
      element.ariaBusy = `${spec.name === acting}`;
    }
    return [...unplaced.values()];
  }

  private build(spec: ControlSpec): Built {
    const send = (value: unknown) => {
      this.model.set(spec.name, value);
      this.model.save_changes();
    };
    const { element, show } = BUILDERS[spec.kind](spec, send, this.model);
    const needsKernel = !this.live && spec.effect !== "browser" && !spec.stops;
    const why = typeof spec.disabled === "string" ? spec.disabled : "";
    const title = needsKernel ? "This control needs a running notebook." : why || spec.help;
    const reason = h("div", { className: "qfm-reason", role: "alert", hidden: true });
    const frame = h("fieldset", { className: `qfm-${spec.kind}-control`, title }, element, reason);
    frame.disabled = needsKernel || (!!spec.disabled && spec.kind !== "button");
    Object.assign(frame.dataset, { name: spec.name, effect: spec.effect });
    return { element: frame, show, spec, reason };
  }
}
