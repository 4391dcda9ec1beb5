type Child = Node | string | null | false;

/** An element. Text is only ever set as text, so users' names cannot become markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false));
  return element;
}

export function button(label: string, onclick: () => void, title = ""): HTMLButtonElement {
  return h("button", { type: "button", onclick, title }, label);
}

/** Whether a box holds text that the user has not committed, which a new value must not overwrite. */
export const isBeingTyped = (box: HTMLInputElement): boolean => box.dataset.typing === "true";

/** Call `commit` on Enter as well as on leaving the box; outside a form, Enter alone may fire no change. */
export function onCommit(box: HTMLInputElement, commit: () => void): void {
  const finish = () => {
    if (!isBeingTyped(box)) return;
    delete box.dataset.typing;
    commit();
  };
  box.oninput = () => void (box.dataset.typing = "true");
  box.onchange = finish;
  box.addEventListener("blur", finish);
  box.onkeydown = (event) => void (event.key === "Enter" && finish());
}

export function download(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name.replace(/[^\p{L}\p{N}.-]+/gu, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export function formatValue(value: unknown): string {
  if (value === null || value === undefined) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return String(value);
  const size = Math.abs(value);
  if (size >= 1e9 || (size < 1e-3 && size > 0)) return value.toExponential(2);
  return value.toLocaleString("en-US", size >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

export class Tooltip {
  readonly element = h("div", { className: "qfm-tooltip", hidden: true });

  show(event: MouseEvent, content: unknown): void {
    this.element.hidden = content === null || content === undefined;
    if (this.element.hidden) return;
    const entries: [string, any][] = typeof content === "object" ? Object.entries(content!) : [["", content]];
    const known = entries.filter(([, value]) => ![null, undefined, "", "null", "NaN"].includes(value));
    this.element.replaceChildren(...known.flatMap(([key, v]) => [h("span", {}, key), h("b", {}, formatValue(v))]));
    const box = this.element.parentElement!.getBoundingClientRect();
    const [x, y, { offsetWidth, offsetHeight }] = [event.clientX - box.left, event.clientY - box.top, this.element];
    this.element.style.left = `${Math.max(0, x + offsetWidth + 20 > box.width ? x - offsetWidth - 12 : x + 12)}px`;
    this.element.style.top = `${Math.max(0, y + offsetHeight + 20 > box.height ? y - offsetHeight - 12 : y + 12)}px`;
  }

  hide(): void {
    this.element.hidden = true;
  }
}
