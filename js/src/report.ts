// Stands in for the kernel in a report, from frames that qfm_widgets/export/frames.py computed.
import type { Model, ViewSpec, WireColumn, WireTable } from "./protocol";
import { render } from "./widget";

interface Frame {
  value: unknown;
  view: ViewSpec;
}

interface Recorded {
  values: Record<string, unknown>;
  slider: string | null;
  /** Widgets of one group share their selection. */
  group: number;
  serial: number;
  frames: Frame[];
  /** The widget that this one is computed from, and this one's frames at the other stops of that one's slider. */
  leader?: { serial: number; frames: Frame[] };
}

interface Report {
  widgets: Recorded[];
  /** Each frame names its panels' specs by their places here. */
  specs: string[];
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
    const followed = this.followed();
    if (name === "_status") return { picture: this.leaderHasMoved() && !followed ? "outdated" : "current" };
    if (name !== "_view") return values[name];
    const ofTab = frames.filter((frame) => frame.view.tab === values.tab);
    return (followed ?? ofTab.find((frame) => slider && frame.value === values[slider]) ?? ofTab[0]).view;
  }

  set(name: string, value: unknown): void {
    const linked = this.all.filter((other) => other.recorded.group === this.recorded.group);
    for (const model of name === "selection" ? linked : [this]) {
      model.recorded.values[name] = value;
      model.events.dispatchEvent(new Event(`change:${name}`));
    }
    if (name !== this.recorded.slider) return;
    // There are no frames for both sliders at once, so moving one puts the other back.
    for (const other of linked) if (other.leader() === this || other === this.leader()) other.putSliderBack();
  }

  private putSliderBack(): void {
    const { values, slider, frames } = this.recorded;
    if (slider) values[slider] = frames[0].value;
    this.events.dispatchEvent(new Event("change:_view"));
  }

  private leader(): RecordedModel | undefined {
    return this.all.find((other) => other.recorded.serial === this.recorded.leader?.serial);
  }

  private sliderValue(): unknown {
    return this.recorded.values[this.recorded.slider ?? ""];
  }

  private leaderHasMoved(): boolean {
    const leader = this.leader();
    return !!leader && leader.sliderValue() !== leader.recorded.frames[0].value;
  }

  private followed(): Frame | undefined {
    const value = this.leader()?.sliderValue();
    return this.recorded.leader?.frames.find((one) => one.value === value && one.view.tab === this.recorded.values.tab);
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
  // Under static mode each widget has an iframe, and finds its linked peers through the page around them.
  const frame = window.frameElement as HTMLElement | null;
  const models = (((frame ? parent : window) as { qfmModels?: RecordedModel[] }).qfmModels ??= []);
  const places = document.querySelectorAll<HTMLElement>(".qfm-place");
  report.widgets.forEach((recorded, index) => {
    const frames = [...recorded.frames, ...(recorded.leader?.frames ?? [])];
    for (const panel of frames.flatMap(({ view }) => view.panels)) panel.spec = report.specs[+panel.spec];
    models.push(new RecordedModel(recorded, tables, models));
    render(models.at(-1)!, places[index], false);
  });
  // An iframe cannot size itself by CSS.
  const fit = () => frame?.style.setProperty("height", `${document.documentElement.offsetHeight + 2}px`);
  new ResizeObserver(fit).observe(document.documentElement);
}
