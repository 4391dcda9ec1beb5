// Stands in for the kernel in a report, from frames that qfm_widgets/export/frames.py computed.
import type { Model, ViewSpec, WireColumn, WireTable } from "./protocol";
import { render } from "./widget";

interface Recorded {
  values: Record<string, unknown>;
  slider: string | null;
  /** Widgets of one group share their selection. */
  group: number;
  frames: { value: unknown; view: ViewSpec }[];
}

interface Report {
  widgets: Recorded[];
  tables: Record<string, { length: number; columns: (Omit<WireColumn, "data"> & { at: [number, number] })[] }>;
}

class RecordedModel implements Model {
  private readonly events = new EventTarget();

  constructor(
    readonly recorded: Recorded,
    private readonly tables: Record<string, WireTable>,
    private readonly all: RecordedModel[],
  ) {}

  get(name: string): unknown {
    const { values, slider, frames } = this.recorded;
    if (name === "_heavy") return this.tables;
    if (name !== "_view") return values[name];
    const ofTab = frames.filter((frame) => frame.view.tab === values.tab);
    return (ofTab.find((frame) => slider && frame.value === values[slider]) ?? ofTab[0]).view;
  }

  set(name: string, value: unknown): void {
    const linked = this.all.filter((other) => other.recorded.group === this.recorded.group);
    for (const model of name === "selection" ? linked : [this]) {
      model.recorded.values[name] = value;
      model.events.dispatchEvent(new Event(`change:${name}`));
    }
  }

  on(event: string, listener: () => void): void {
    this.events.addEventListener(event, listener);
  }

  off(event: string, listener: () => void): void {
    this.events.removeEventListener(event, listener);
  }

  save_changes(): void {}

  send(): void {}
}

export function mountReport(report: Report, bytes: ArrayBuffer): void {
  const tables: Record<string, WireTable> = {};
  for (const [key, { length, columns }] of Object.entries(report.tables)) {
    tables[key] = { length, columns: columns.map((column) => ({ ...column, data: new DataView(bytes, ...column.at) })) };
  }
  const models: RecordedModel[] = [];
  const places = document.querySelectorAll<HTMLElement>(".qfm-place");
  report.widgets.forEach((recorded, index) => {
    models.push(new RecordedModel(recorded, tables, models));
    render(models[index], places[index], false);
  });
  // Under static mode the report sits in an iframe, which cannot size itself by CSS.
  const frame = window.frameElement as HTMLElement | null;
  const fit = () => frame?.style.setProperty("height", `${document.documentElement.offsetHeight + 2}px`);
  new ResizeObserver(fit).observe(document.documentElement);
}
