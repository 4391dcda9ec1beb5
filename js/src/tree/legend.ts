// The keys of the tracks, which flow from line to line below a picture.
import { blankPixels, channels, corners, type Surface } from "./surface";
import { sizeToFit, textWidth } from "./text";
import type { Track } from "./tracks";

export const MARGIN = 8;
const LINE = 17;
const SWATCH = 10;
const RAMP_WIDTH = 70;
const GAP = 14;

interface Entry {
  width: number;
  startsLine?: boolean;
  draw(surface: Surface, x: number, y: number): void;
}

function categoryEntries(track: Track, room: number, colour: string): Entry[] {
  const heading: Entry = {
    width: 1.1 * textWidth(track.spec.name),
    startsLine: true,
    draw: (surface, x, y) => surface.text(track.spec.name, x, y, { colour, bold: true }),
  };
  const swatches = track.labels.map((label, code): Entry => ({
    width: SWATCH + 4 + textWidth(label),
    draw(surface, x, y) {
      surface.polygon(corners({ x, y: y - SWATCH / 2, width: SWATCH, height: SWATCH }), track.colours[code]);
      surface.text(label, x + SWATCH + 4, y, { colour, size: sizeToFit(label, room - SWATCH - 4) });
    },
  }));
  return [heading, ...swatches.filter((_, code) => track.used[code])];
}

function numberEntry({ spec, colours }: Track, colour: string): Entry {
  const [low, high] = spec.range!;
  const ramp = blankPixels(colours.length - 1, 1);
  ramp.data.set(colours.slice(0, -1).flatMap((step) => [...channels(step), 255]));
  const rampAt = 1.1 * textWidth(spec.name) + 12 + textWidth(low);
  const after = spec.unit ? `${high}, as ${spec.unit}` : high;
  return {
    width: rampAt + RAMP_WIDTH + 4 + textWidth(after),
    draw(surface, x, y) {
      surface.text(spec.name, x, y, { colour, bold: true });
      surface.text(low, x + rampAt - 4, y, { colour, align: "right" });
      surface.pixels(ramp, { x: x + rampAt, y: y - SWATCH / 2, width: RAMP_WIDTH, height: SWATCH });
      surface.text(after, x + rampAt + RAMP_WIDTH + 4, y, { colour });
    },
  };
}

export class Legend {
  readonly bottom: number;
  private readonly placed: [Entry, number, number][] = [];

  constructor(tracks: Track[], top: number, width: number, ink: string) {
    const numbers = tracks.filter(({ spec }) => spec.range).map((track) => numberEntry(track, ink));
    const categories = tracks.filter(({ spec }) => !spec.range);
    let x = MARGIN;
    let y = top + LINE / 2;
    for (const entry of [...numbers, ...categories.flatMap((track) => categoryEntries(track, width - 2 * MARGIN, ink))]) {
      if (x > MARGIN && (entry.startsLine || x + entry.width > width - MARGIN)) {
        x = MARGIN;
        y += LINE;
      }
      this.placed.push([entry, x, y]);
      x += entry.width + GAP;
    }
    this.bottom = Math.ceil(tracks.length ? y + LINE : top);
  }

  draw(surface: Surface): void {
    for (const [entry, x, y] of this.placed) entry.draw(surface, x, y);
  }
}
