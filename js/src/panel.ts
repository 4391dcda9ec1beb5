import type { Tooltip } from "./dom";
import type { PanelSpec } from "./protocol";
import type { Table } from "./table";
import type { Theme } from "./theme";

/** Everything that a panel draws from. */
export interface Scene {
  spec: PanelSpec;
  tables: Record<string, Table>;
  /** The panel's own parameters, and the values of the controls that work in the browser. */
  params: Record<string, unknown>;
  selected: string[];
  hovered: string;
  theme: Theme;
  width: number;
}

/** What a panel may ask of its widget. */
export interface Host {
  tooltip: Tooltip;
  select(names: string[], extend: boolean): void;
  set(values: Record<string, unknown>): void;
  hover(name: string): void;
  drag(name: string, x: number | null, y: number | null, begins: boolean): void;
}

export interface Painter {
  paint(scene: Scene): Promise<void> | void;
  svg?(): Promise<string> | string;
  canvas?(scale: number): Promise<HTMLCanvasElement> | HTMLCanvasElement;
  dispose?(): void;
}

export const same = (a: unknown, b: unknown): boolean => a === b || JSON.stringify(a) === JSON.stringify(b);
