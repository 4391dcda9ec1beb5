// The picture that a saved notebook shows in place of the widget. See qfm_widgets/widgets/still.py.
import { h } from "./dom";
import { Figure } from "./figure";
import type { Host, Scene } from "./panel";
import type { Model, ViewSpec } from "./protocol";
import styles from "./styles.css";
import { applyTheme, FONT, LIGHT } from "./theme";

const WIDTH = 960;
const SCALE = 1.5;
// A second, smaller copy serves the viewers and converters that take no HTML. Seven of each make about 2.3 MB.
const PNG_WIDTH = 720;
const QUIET_MS = 1000;
const LINE = 17;
const GAP = 16;
const MOST_TABLE_ROWS = 12;

export type SceneOf = (panel: number) => Omit<Scene, "width">;

export class Still {
  /** It hides the picture while the widget is live. */
  readonly style = h("style");
  private timer?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly model: Model,
    private readonly host: Host,
    private readonly place: HTMLElement,
  ) {
    const name = model.get("_still");
    this.style.textContent = `.${name}, .jp-OutputArea-child:has(.${name}) { display: none !important; }`;
  }

  /** Draw and send the picture, once nothing has changed for a moment. */
  renew(view: ViewSpec, sceneOf: SceneOf): void {
    this.stop();
    this.timer = setTimeout(() => this.send(view, sceneOf).catch(console.error), QUIET_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private async send(view: ViewSpec, sceneOf: SceneOf): Promise<void> {
    // Where the picture's output lies in another frame, it could not be hidden. A cell that is out of view may be detached.
    if (this.place.isConnected && !document.querySelector(`.${this.model.get("_still")}`)) return;
    const canvas = await picture(view, sceneOf, this.host);
    const small = h("canvas", { width: PNG_WIDTH, height: (canvas.height * PNG_WIDTH) / canvas.width });
    Object.assign(small.getContext("2d")!, { imageSmoothingQuality: "high" }).drawImage(canvas, 0, 0, small.width, small.height);
    const [sharp, png] = await Promise.all([encoded(canvas, "image/webp"), encoded(small, "image/png")]);
    const buffers = [await sharp.arrayBuffer(), await png.arrayBuffer()];
    this.model.send({ type: "still", width: WIDTH, webp: sharp.type === "image/webp" }, undefined, buffers);
  }
}

/** A browser that cannot write the type gives a PNG. */
const encoded = (canvas: HTMLCanvasElement, type: string) =>
  new Promise<Blob>((resolve) => canvas.toBlob((blob) => resolve(blob!), type, 0.8));

/** The tab, laid out afresh off the screen: the widget itself may be out of view, narrow or dark. */
async function picture(view: ViewSpec, sceneOf: SceneOf, host: Host): Promise<HTMLCanvasElement> {
  const figures = view.panels.map((panel) => new Figure(panel, host));
  const grid = h("div", { className: "qfm-grid" }, ...figures.map((figure) => figure.element));
  const sheet = h("div", { className: "qfm" }, h("style", {}, styles), grid);
  const hidden = h("div");
  hidden.style.cssText = `position:fixed; left:-${2 * WIDTH}px; top:0; width:${WIDTH}px`;
  hidden.attachShadow({ mode: "closed" }).append(sheet);
  applyTheme(sheet, LIGHT);
  document.body.append(hidden);
  try {
    for (const [index, figure] of figures.entries()) figure.arrange(view.panels[index]);
    for (const [index, figure] of figures.entries()) await figure.paint({ ...sceneOf(index), theme: LIGHT, hovered: "" });
    const canvas = h("canvas");
    const pen = canvas.getContext("2d")!;
    const cautions = view.notes.filter((note) => note.weight === "caution").map((note) => `Caution: ${note.text}`);
    const head = [`${view.simulated ? "Simulated data. " : ""}${view.summary}`, ...cautions];
    pen.font = `12px ${FONT}`;
    const lines = head.flatMap((text) => wrapped(pen, text, WIDTH - 2 * GAP));
    const top = (lines.length + 1.5) * LINE;
    canvas.width = SCALE * WIDTH;
    canvas.height = SCALE * (top + sheet.offsetHeight);
    pen.scale(SCALE, SCALE);
    pen.fillStyle = "white";
    pen.fillRect(0, 0, WIDTH, canvas.height);
    write(pen, [`${view.title}: ${view.tab}`], GAP, LINE, "bold 15px");
    write(pen, lines, GAP, 2.2 * LINE, "12px");
    const origin = sheet.getBoundingClientRect();
    pen.translate(-origin.left, top - origin.top);
    for (const figure of figures) await drawFigure(pen, figure);
    return canvas;
  } finally {
    for (const figure of figures) figure.dispose();
    hidden.remove();
  }
}

async function drawFigure(pen: CanvasRenderingContext2D, figure: Figure): Promise<void> {
  const box = (selector: string) => figure.element.querySelector(selector)!.getBoundingClientRect();
  const plot = box(".qfm-plot");
  write(pen, [figure.element.dataset.title!], plot.left, plot.top - 7, "bold 13px");
  const drawn = await figure.canvas(SCALE);
  if (drawn) pen.drawImage(drawn, plot.left, plot.top, drawn.width / SCALE, drawn.height / SCALE);
  for (const row of [...figure.element.querySelectorAll("tr")].slice(0, MOST_TABLE_ROWS + 1)) {
    for (const cell of row.cells) {
      const { left, top, right, bottom } = cell.getBoundingClientRect();
      if (bottom > plot.bottom || right > plot.right + 1) continue;
      pen.font = `12px ${FONT}`;
      write(pen, wrapped(pen, cell.textContent!, right - left), left + 8, top + 15, cell.tagName === "TH" ? "bold 12px" : "12px");
    }
  }
  pen.font = `11px ${FONT}`;
  const caption = wrapped(pen, figure.element.querySelector("figcaption")!.textContent!, plot.width);
  write(pen, caption, plot.left, box("figcaption").top + 12, "11px", LIGHT.muted);
}

function write(pen: CanvasRenderingContext2D, lines: string[], x: number, y: number, font: string, colour = LIGHT.ink) {
  pen.font = `${font} ${FONT}`;
  pen.fillStyle = colour;
  for (const [index, line] of lines.entries()) pen.fillText(line, x, y + index * (LINE - 1));
}

function wrapped(pen: CanvasRenderingContext2D, text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && pen.measureText(longer).width <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}
