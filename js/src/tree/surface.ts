// The tree is drawn through this small interface, so that one routine serves the screen, PNG and SVG.
import { FONT } from "../theme";

export interface TextStyle {
  colour: string;
  align?: "left" | "center" | "right";
  size?: number;
}

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Surface {
  /** Device pixels to a CSS pixel. */
  readonly scale: number;
  /** Segments as x0, y0, x1, y1, ... */
  lines(points: number[], colour: string, width: number): void;
  rect(box: Box, colour: string): void;
  text(text: string, x: number, y: number, style: TextStyle): void;
  pixels(image: ImageData, box: Box): void;
}

function canvasOf(image: ImageData): HTMLCanvasElement {
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
  canvas.getContext("2d")!.putImageData(image, 0, 0);
  return canvas;
}

export function canvasSurface(canvas: HTMLCanvasElement, width: number, height: number, scale: number): Surface {
  const [across, down] = [Math.round(width * scale), Math.round(height * scale)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = canvas.getContext("2d")!;
  context.setTransform(scale, 0, 0, scale, 0, 0);
  Object.assign(context, { imageSmoothingEnabled: false, textBaseline: "middle" });
  return {
    scale,
    // Every segment is level or upright, and rectangles fill much faster than a long path strokes.
    lines(points, colour, thickness) {
      context.fillStyle = colour;
      for (let at = 0; at < points.length; at += 4) {
        const [x, y] = [points[at] - thickness / 2, points[at + 1] - thickness / 2];
        context.fillRect(x, y, points[at + 2] - points[at] + thickness, points[at + 3] - points[at + 1] + thickness);
      }
    },
    rect(box, colour) {
      context.fillStyle = colour;
      context.fillRect(box.x, box.y, box.width, box.height);
    },
    text(text, x, y, { colour, align = "left", size = 11 }) {
      Object.assign(context, { fillStyle: colour, textAlign: align, font: `${size}px ${FONT}` });
      context.fillText(text, x, y);
    },
    pixels: (image, box) => context.drawImage(canvasOf(image), box.x, box.y, box.width, box.height),
  };
}

export function svgSurface(width: number, height: number): Surface & { markup(): string } {
  const element = (tag: string, attributes: object) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const root = element("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT });
  const add = (tag: string, attributes: object) => root.appendChild(element(tag, attributes));
  const anchors = { left: "start", center: "middle", right: "end" };
  return {
    scale: 4,
    lines(points, stroke, thickness) {
      const d = points.map((value, at) => ["M", " ", "L", " "][at % 4] + value.toFixed(2)).join("");
      add("path", { d, stroke, fill: "none", "stroke-width": thickness, "stroke-linecap": "square" });
    },
    rect: (box, fill) => add("rect", { ...box, fill }),
    text(text, x, y, { colour, align = "left", size = 11 }) {
      add("text", { x, y: y + 0.35 * size, fill: colour, "font-size": size, "text-anchor": anchors[align] }).append(text);
    },
    pixels(image, box) {
      const href = canvasOf(image).toDataURL();
      add("image", { ...box, href, preserveAspectRatio: "none", style: "image-rendering:pixelated" });
    },
    markup: () => new XMLSerializer().serializeToString(root),
  };
}

const ruler = new OffscreenCanvas(1, 1).getContext("2d")!;

/** The red, green and blue of any CSS colour. */
export function channels(colour: string): number[] {
  if (!colour.startsWith("#")) ruler.fillStyle = colour;
  const hex = colour.startsWith("#") ? colour : `${ruler.fillStyle}`;
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

export function textWidth(text: string): number {
  ruler.font = `11px ${FONT}`;
  return ruler.measureText(text).width;
}

export function shortened(text: string, room: number): string {
  const width = textWidth(text);
  const half = Math.max(1, Math.floor((text.length * room) / width / 2) - 1);
  return width <= room ? text : `${text.slice(0, half)}…${text.slice(-half)}`;
}
