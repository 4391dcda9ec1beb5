// Everything is drawn through this small interface, so that one routine serves the screen, PNG, SVG and PDF.
import { rgb } from "d3-color";

export interface TextStyle {
  colour: string;
  align?: "left" | "center" | "right";
  size?: number;
  bold?: boolean;
  /** Clockwise, in radians. */
  angle?: number;
}

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** Red, green, blue and opacity, line by line. */
export interface Pixels {
  width: number;
  height: number;
  data: Uint8ClampedArray<ArrayBuffer>;
}

/** Points are given as x0, y0, x1, y1, ... */
export interface Surface {
  /** Device pixels to a CSS pixel. */
  readonly scale: number;
  /** A segment for each two points. */
  lines(points: number[], colour: string, width: number): void;
  polygon(points: number[], colour: string): void;
  dots(points: number[], colour: string, radius: number): void;
  text(text: string, x: number, y: number, style: TextStyle): void;
  pixels(image: Pixels, box: Box): void;
  /** Marks that are too many to be worth keeping apart: a vector file holds them as one image. */
  dense(draw: (surface: Surface) => void): void;
}

export interface Picture {
  width: number;
  height: number;
  draw(surface: Surface): void;
}

export const blankPixels = (width: number, height: number): Pixels => ({
  width,
  height,
  data: new Uint8ClampedArray(4 * width * height),
});

export const corners = ({ x, y, width, height }: Box): number[] => [x, y, x + width, y, x + width, y + height, x, y + height];

/** The red, green and blue of any CSS colour. */
export function channels(colour: string): number[] {
  const { r, g, b } = rgb(colour);
  return [r, g, b];
}

export const withOpacity = (colour: string, opacity: number): string =>
  rgb(colour).formatHex() + Math.round(255 * opacity).toString(16).padStart(2, "0");
