// What Python sends. qfm_widgets/widgets/drawing.py is the other half.

export interface Model {
  get(name: string): any;
  set(name: string, value: unknown): void;
  save_changes(): void;
  on(event: string, listener: (...args: any[]) => void): void;
  off(event: string, listener: (...args: any[]) => void): void;
  send(message: unknown, callbacks?: unknown, buffers?: ArrayBuffer[]): void;
}

export interface WireColumn {
  name: string;
  type: "bool" | "uint8" | "int32" | "float32" | "float64" | "text";
  data: ArrayBufferView;
  levels?: string[];
}

export interface WireTable {
  length: number;
  columns: WireColumn[];
}

export interface PanelSpec {
  kind: "chart" | "table" | "tree" | "embedding";
  title: string;
  caption: string;
  spec: string;
  tables: Record<string, string>;
  params: Record<string, unknown>;
  span: number;
  height: number;
}

export interface Track {
  name: string;
  label: string;
  low: number;
  high: number;
  step?: number | null;
  log?: boolean;
  whole?: boolean;
  play?: boolean;
  /** Whether the box may be emptied. */
  optional?: boolean;
  /** In a report, the only values that have a frame. */
  stops?: number[];
}

export interface ControlSpec extends Track {
  kind: "slider" | "sliders" | "choice" | "checklist" | "toggle" | "text" | "button";
  effect?: "compute" | "adjust" | "draw" | "browser";
  help: string;
  /** Text says why. */
  disabled?: boolean | string;
  options: [unknown, string][];
  items: Track[];
  /** For a text box, the names that it offers as one types. */
  suggestions?: string[];
}

export interface ViewSpec {
  title: string;
  summary: string;
  simulated: boolean;
  notes: { text: string; weight: "caution" | "remark" }[];
  receipt: string[];
  newick: boolean;
  tabs: string[];
  tab: string;
  controls: ControlSpec[];
  panels: PanelSpec[];
  related: string | null;
  tables: Record<string, WireTable>;
  code: string;
  credit: string;
}

export interface Status {
  /** Whether the picture, headline and notes are those of the controls. */
  picture?: "current" | "outdated" | "provisional";
  label?: string;
  fraction?: number | null;
  /** The name of the button whose action is running. */
  acting?: string;
  /** The reason for each control whose last change was taken back. */
  refused?: Record<string, string>;
  notice?: string;
}
