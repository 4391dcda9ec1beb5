// A picture on the screen, and as the buttons save it.
import { same, type Scene } from "../panel";
import { FONT } from "../theme";
import type { Picture, Pixels, Surface } from "./surface";
import { svgOf } from "./svg";
import { TEXT_SIZE } from "./text";

function canvasOfPixels({ data, width, height }: Pixels): HTMLCanvasElement {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d")!.putImageData(new ImageData(data, width, height), 0, 0);
  return canvas;
}

function canvasSurface(context: CanvasRenderingContext2D, scale: number): Surface {
  const surface: Surface = {
    scale,
    lines(points, colour, width) {
      Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: width, lineCap: "square" });
      for (let at = 0; at < points.length; at += 4) {
        const across = points[at + 2] - points[at];
        const down = points[at + 3] - points[at + 1];
        // Rectangles fill much faster than paths stroke, and short paths faster than one long one.
        if ((!across && down >= 0) || (!down && across >= 0)) {
          context.fillRect(points[at] - width / 2, points[at + 1] - width / 2, across + width, down + width);
          continue;
        }
        context.beginPath();
        context.moveTo(points[at], points[at + 1]);
        context.lineTo(points[at + 2], points[at + 3]);
        context.stroke();
      }
    },
    polygon(points, colour) {
      context.fillStyle = colour;
      context.beginPath();
      for (let at = 0; at < points.length; at += 2) context.lineTo(points[at], points[at + 1]);
      context.fill();
    },
    dots(points, colour, radius) {
      context.fillStyle = colour;
      for (let at = 0; at < points.length; at += 2) {
        context.beginPath();
        context.arc(points[at], points[at + 1], radius, 0, 2 * Math.PI);
        context.fill();
      }
    },
    text(text, x, y, { colour, align = "left", size = TEXT_SIZE, bold, angle = 0 }) {
      context.save();
      Object.assign(context, { fillStyle: colour, textAlign: align, font: `${bold ? "bold " : ""}${size}px ${FONT}` });
      context.translate(x, y);
      context.rotate(angle);
      context.fillText(text, 0, 0.35 * size);
      context.restore();
    },
    pixels: (image, box) => context.drawImage(canvasOfPixels(image), box.x, box.y, box.width, box.height),
    dense: (draw) => draw(surface),
  };
  return surface;
}

export function canvasOf(picture: Picture, scale: number, canvas = document.createElement("canvas")): HTMLCanvasElement {
  const width = Math.round(picture.width * scale);
  const height = Math.round(picture.height * scale);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d")!;
  context.setTransform(scale, 0, 0, scale, 0, 0);
  context.imageSmoothingEnabled = false;
  picture.draw(canvasSurface(context, scale));
  return canvas;
}

/** A widget paints all its panels whenever a control moves. A large picture is not drawn again for nothing. */
export function looksAlike(scene: Scene, old?: Scene): boolean {
  const sources = ({ spec, params, width, theme }: Scene) => [spec, params, width, theme];
  return old?.selected === scene.selected && same(sources(old), sources(scene));
}

export function showOn(screen: HTMLCanvasElement, picture: Picture): void {
  Object.assign(screen.style, { width: `${picture.width}px`, height: `${picture.height}px` });
  canvasOf(picture, devicePixelRatio, screen);
}

export const svgInBrowser = (picture: Picture): string =>
  svgOf(picture, {
    ofPixels: (image) => canvasOfPixels(image).toDataURL(),
    ofPicture: (part, scale) => canvasOf(part, scale).toDataURL(),
  });
