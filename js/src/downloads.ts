// The one menu of everything that can be taken away: figures, tables, Newick, the saved result and a report.
import { button, download, h } from "./dom";
import type { Figure } from "./figure";
import type { Model, ViewSpec } from "./protocol";

/** Python's answer to a request for the names of the tables, or for a file. */
interface Answer {
  id?: number;
  names?: string[];
  file?: string;
  text?: string;
}

export class Downloads {
  readonly element: HTMLDetailsElement;
  private readonly list = h("div");
  private readonly waiting = h("span", { role: "status" });
  private readonly id = Math.random();
  private figures: Figure[] = [];
  private tables: string[] = [];
  private view?: ViewSpec;

  constructor(
    private readonly model: Model,
    private readonly live: boolean,
  ) {
    this.element = h("details", { className: "qfm-downloads" }, h("summary", {}, "Download"), this.list, this.waiting);
    this.element.ontoggle = () => this.renew();
  }

  update(view: ViewSpec, figures: Figure[]): void {
    const isNew = view !== this.view;
    this.view = view;
    this.figures = figures;
    if (isNew) this.renew();
  }

  receive(answer: Answer, buffers?: DataView<ArrayBuffer>[]): void {
    if (answer.id !== this.id) return; // another view of the same widget asked
    if (answer.file) download(answer.file, new Blob([answer.text ?? buffers![0]]));
    if (answer.names) this.tables = answer.names;
    this.waiting.textContent = "";
    this.fill();
  }

  private renew(): void {
    if (!this.element.open) return;
    this.tables = [];
    this.fill();
    if (this.live) this.model.send({ type: "tables", id: this.id });
  }

  private fill(): void {
    const ask = (label: string, type: string, name?: string) =>
      button(label, () => {
        this.waiting.textContent = `Preparing ${label}…`;
        this.model.send({ type, name, id: this.id });
      });
    const whole = [ask("Saved result", "saved"), ask("Report", "report")];
    const rows = {
      Figures: this.figures.flatMap((figure) => figure.savers(true)),
      Tables: this.tables.map((name) => ask(`${name}.csv`, "csv", name)),
      Tree: this.live && this.view?.newick ? [ask("Newick", "newick")] : [],
      Everything: this.live ? whole : [],
    };
    const filled = Object.entries(rows).filter(([, buttons]) => buttons.length);
    this.list.replaceChildren(...filled.flatMap(([title, buttons]) => [h("span", {}, title), h("div", {}, ...buttons)]));
  }
}
