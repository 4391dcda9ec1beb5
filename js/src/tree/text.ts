// Text is measured from a table, so that the layout is the same in any browser and in a figure that Python saves.

export const TEXT_SIZE = 11;

/** The widths of Helvetica and Arial from " " to "~", in thousandths of the font's size. */
const WIDTHS = [
  278, 278, 355, 556, 556, 889, 667, 191, 333, 333, 389, 584, 278, 333, 278, 278, 556, 556, 556, 556, 556, 556, 556, 556,
  556, 556, 278, 278, 584, 584, 584, 556, 1015, 667, 667, 722, 722, 667, 611, 778, 722, 278, 500, 667, 556, 833, 722, 778,
  667, 778, 722, 667, 611, 722, 667, 944, 667, 667, 611, 278, 278, 278, 469, 556, 333, 556, 556, 500, 556, 556, 278, 556,
  556, 222, 222, 500, 222, 833, 556, 556, 556, 556, 333, 500, 278, 556, 500, 722, 500, 500, 500, 334, 260, 334, 584,
];
const OTHER_LETTER = 670;
const IDEOGRAPH = 1000;
const FIRST_IDEOGRAPH = 0x2e80;

export function textWidth(text: string): number {
  let width = 0;
  for (const letter of text) {
    const code = letter.codePointAt(0)!;
    width += WIDTHS[code - 32] ?? (code < FIRST_IDEOGRAPH ? OTHER_LETTER : IDEOGRAPH);
  }
  return (width * TEXT_SIZE) / 1000;
}

/** Names are never cut. One that is too long for its room is set smaller. */
export const sizeToFit = (text: string, room: number): number => TEXT_SIZE * Math.min(1, room / textWidth(text));

/** Without `toLocaleString`, whose digits depend on the engine. */
export const shortNumber = (value: number, digits = 3): string => `${+value.toPrecision(digits)}`.replace(/^-/, "−");

export const withCommas = (count: number): string => `${count}`.replace(/\B(?=(\d{3})+$)/g, ",");
