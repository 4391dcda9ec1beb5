// A picture as SVG. It uses no part of a browser, so Python runs it too.
import { FONT } from "../theme";
import { blankPixels, type Picture, type Pixels, type Surface } from "./surface";
import { TEXT_SIZE } from "./text";

const IMAGE_SCALE = 4; // about 450 dots an inch in print
const ANCHORS = { left: "start", center: "middle", right: "end" };

/** Each returns the address of a PNG. */
export interface ImageMaker {
  ofPixels(image: Pixels): string;
  ofPicture(picture: Picture, scale: number): string;
}

const escaped = (text: string) => text.replace(/[\0-\x1f]/g, " ").replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function element(tag: string, attributes: Record<string, string | number>, content = ""): string {
  const written = Object.entries(attributes).map(
    ([name, value]) => ` ${name}="${typeof value === "number" ? +value.toFixed(2) : escaped(value)}"`,
  );
  return `<${tag}${written.join("")}>${content}</${tag}>`;
}

/** Drawing programs do not read "#rrggbbaa". */
function paint(part: "fill" | "stroke", colour: string): Record<string, string | number> {
  if (!/^#\w{8}$/.test(colour)) return { [part]: colour };
  return { [part]: colour.slice(0, 7), [`${part}-opacity`]: parseInt(colour.slice(7), 16) / 255 };
}

/** Some viewers smooth an image that they stretch, so each column is repeated to its printed width. */
function widened(image: Pixels, width: number): Pixels {
  const repeats = Math.max(1, Math.round(width / image.width));
  const wide = blankPixels(repeats * image.width, image.height);
  const target = new Uint32Array(wide.data.buffer);
  new Uint32Array(image.data.buffer).forEach((pixel, at) => target.fill(pixel, repeats * at, repeats * (at + 1)));
  return wide;
}

export function svgOf({ width, height, draw }: Picture, images: ImageMaker): string {
  const parts: string[] = [];
  const add = (...what: Parameters<typeof element>) => void parts.push(element(...what));
  const path = (points: number[], before: (at: number) => string) =>
    points.map((value, at) => before(at) + +value.toFixed(2)).join("");
  const surface: Surface = {
    scale: IMAGE_SCALE,
    lines(points, colour, thickness) {
      const d = path(points, (at) => "M L "[at % 4]);
      if (d) add("path", { d, fill: "none", ...paint("stroke", colour), "stroke-width": thickness, "stroke-linecap": "square" });
    },
    polygon: (points, colour) => add("path", { d: `${path(points, (at) => (at ? " " : "M"))}Z`, ...paint("fill", colour) }),
    dots(points, colour, r) {
      const circles = points.flatMap((cx, at) => (at % 2 ? [] : element("circle", { cx, cy: points[at + 1], r })));
      if (circles.length) add("g", paint("fill", colour), circles.join(""));
    },
    text(text, x, y, { colour, align = "left", size = TEXT_SIZE, bold, angle = 0 }) {
      const transform = `translate(${x.toFixed(2)} ${y.toFixed(2)}) rotate(${((180 * angle) / Math.PI).toFixed(2)})`;
      const font = { "font-size": size, "font-weight": bold ? "bold" : "normal", "text-anchor": ANCHORS[align] };
      add("text", { transform, y: 0.35 * size, ...paint("fill", colour), ...font }, escaped(text));
    },
    pixels(image, box) {
      const address = images.ofPixels(widened(image, IMAGE_SCALE * box.width));
      add("image", { ...box, preserveAspectRatio: "none", "image-rendering": "optimizeSpeed", "xlink:href": address });
    },
    dense(part) {
      add("image", { width, height, "xlink:href": images.ofPicture({ width, height, draw: part }, IMAGE_SCALE) });
    },
  };
  draw(surface);
  const spaces = { xmlns: "http://www.w3.org/2000/svg", "xmlns:xlink": "http://www.w3.org/1999/xlink" };
  return element("svg", { ...spaces, width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT }, parts.join(""));
}
