// The circular layout is the flat one, bent: x becomes the radius, and y runs clockwise from the top.
import { blankPixels, type Box, type Pixels, type Surface } from "./surface";

const LONGEST_CHORD = 0.04; // radians

export class Circle {
  constructor(
    readonly x: number,
    readonly y: number,
    /** Radians to a unit of the flat y. */
    private readonly turn: number,
  ) {}

  /** The flat point under a point of the picture. */
  flat(x: number, y: number): [number, number] {
    const angle = Math.atan2(x - this.x, this.y - y);
    return [Math.hypot(x - this.x, y - this.y), (angle < 0 ? angle + 2 * Math.PI : angle) / this.turn];
  }

  bend(surface: Surface): Surface {
    return {
      scale: surface.scale,
      lines: (points, colour, width) => {
        const chords: number[] = [];
        for (let at = 0; at < points.length; at += 4) {
          const arc = this.arc(points[at], points[at + 1], points[at + 2], points[at + 3]);
          for (let end = 2; end < arc.length; end += 2) chords.push(arc[end - 2], arc[end - 1], arc[end], arc[end + 1]);
        }
        surface.lines(chords, colour, width);
      },
      polygon: (points, colour) => {
        const next = (at: number) => points[(at + 2) % points.length];
        const outline = points.flatMap((x, at) => (at % 2 ? [] : this.arc(x, points[at + 1], next(at), next(at + 1))));
        surface.polygon(outline, colour);
      },
      dots: (points, colour, radius) => {
        surface.dots(points.flatMap((x, at) => (at % 2 ? [] : this.point(x, points[at + 1]))), colour, radius);
      },
      text: (text, x, y, style) => {
        const angle = y * this.turn - Math.PI / 2;
        const upright = { angle: angle + Math.PI, align: style.align === "right" ? "left" : "right" } as const;
        surface.text(text, ...this.point(x, y), { ...style, ...(angle > Math.PI / 2 ? upright : { angle }) });
      },
      pixels: (image, box) => {
        const radius = box.x + box.width;
        const square = { x: this.x - radius, y: this.y - radius, width: 2 * radius, height: 2 * radius };
        surface.pixels(this.ring(image, box, square, surface.scale), square);
      },
      dense: (draw) => surface.dense((inner) => draw(this.bend(inner))),
    };
  }

  private point(radius: number, y: number): [number, number] {
    return [this.x + radius * Math.sin(y * this.turn), this.y - radius * Math.cos(y * this.turn)];
  }

  private arc(x0: number, y0: number, x1: number, y1: number): number[] {
    const steps = Math.ceil((Math.abs(y1 - y0) * this.turn) / LONGEST_CHORD) || 1;
    const points: number[] = [];
    for (let step = 0; step <= steps; step++) {
      points.push(...this.point(x0 + ((x1 - x0) * step) / steps, y0 + ((y1 - y0) * step) / steps));
    }
    return points;
  }

  private ring(image: Pixels, box: Box, square: Box, scale: number): Pixels {
    const side = Math.round(square.width * scale);
    const ring = blankPixels(side, side);
    const source = new Uint32Array(image.data.buffer);
    const target = new Uint32Array(ring.data.buffer);
    const step = square.width / side;
    for (let line = 0; line < side; line++) {
      const y = square.y + (line + 0.5) * step;
      for (let column = 0; column < side; column++) {
        const x = square.x + (column + 0.5) * step;
        const squared = (x - this.x) ** 2 + (y - this.y) ** 2;
        if (squared < box.x ** 2 || squared >= (box.x + box.width) ** 2) continue;
        const [radius, along] = this.flat(x, y);
        const from = Math.floor(((along - box.y) / box.height) * image.height) * image.width;
        target[line * side + column] = source[from + Math.floor(((radius - box.x) / box.width) * image.width)] ?? 0;
      }
    }
    return ring;
  }
}
