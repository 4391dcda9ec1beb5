// The few functions that the drawing takes from two of Vega's own dependencies.
declare module "d3-array" {
  export function ticks(start: number, stop: number, count: number): number[];
}

declare module "d3-color" {
  export function rgb(colour: string): { r: number; g: number; b: number; formatHex(): string };
}
