// The embedding on a canvas: hover, and selection with a lasso.
import { h } from "../dom";
import type { Host, Painter, Scene } from "../panel";
import { ACCENT } from "../theme";
import { canvasOf, looksAlike, showOn, svgInBrowser } from "./canvas";
import { Embedding } from "./embedding";

const REACH = 6; // pixels
const FEWEST_CORNERS = 3;

type Point = [x: number, y: number];

function isInside(x: number, y: number, outline: Point[]): boolean {
  let inside = false;
  let before = outline[outline.length - 1];
  for (const corner of outline) {
    const crossesLine = corner[1] > y !== before[1] > y;
    if (crossesLine && x < corner[0] + ((before[0] - corner[0]) * (y - corner[1])) / (before[1] - corner[1])) inside = !inside;
    before = corner;
  }
  return inside;
}

export class EmbeddingPainter implements Painter {
  private readonly screen = h("canvas", { role: "img" });
  private scene!: Scene;
  private picture!: Embedding;
  private lasso?: Point[];

  constructor(
    element: HTMLElement,
    private readonly host: Host,
  ) {
    element.append(this.screen);
    Object.assign(this.screen.style, { cursor: "crosshair", touchAction: "none" });
    this.screen.onpointerdown = (event) => {
      this.screen.setPointerCapture(event.pointerId);
      this.lasso = [[event.offsetX, event.offsetY]];
    };
    this.screen.onpointermove = (event) => (this.lasso ? this.extend(this.lasso, event) : this.describe(event));
    this.screen.onpointerup = (event) => this.onRelease(event);
    this.screen.onpointerleave = () => host.tooltip.hide();
  }

  paint(scene: Scene): void {
    if (looksAlike(scene, this.scene)) return;
    this.scene = scene;
    this.picture = new Embedding(scene);
    this.screen.ariaLabel = `${scene.spec.title}. ${scene.spec.caption}`;
    showOn(this.screen, this.picture);
  }

  svg(): string {
    return svgInBrowser(this.picture);
  }

  canvas(scale: number): HTMLCanvasElement {
    return canvasOf(this.picture, scale);
  }

  private extend(lasso: Point[], { offsetX, offsetY }: PointerEvent): void {
    const last = lasso[lasso.length - 1];
    if (Math.hypot(offsetX - last[0], offsetY - last[1]) < REACH) return;
    lasso.push([offsetX, offsetY]);
    this.host.tooltip.hide();
    const pen = Object.assign(this.screen.getContext("2d")!, { strokeStyle: ACCENT, lineWidth: 1.5 });
    pen.beginPath();
    pen.moveTo(...last);
    pen.lineTo(offsetX, offsetY);
    pen.stroke();
  }

  private onRelease(event: PointerEvent): void {
    const { lasso, picture } = this;
    if (!lasso) return;
    this.lasso = undefined;
    const rows =
      lasso.length < FEWEST_CORNERS
        ? this.nearest(event)
        : [...picture.x.keys()].filter((row) => isInside(picture.x[row], picture.y[row], lasso));
    showOn(this.screen, picture);
    this.host.select(rows.map((row) => this.name(row)), event.shiftKey && rows.length > 0);
  }

  /** The row under the pointer, or none. */
  private nearest({ offsetX, offsetY }: PointerEvent): number[] {
    const { x, y } = this.picture;
    let found: number[] = [];
    let least = REACH ** 2;
    for (let row = 0; row < x.length; row++) {
      const squared = (x[row] - offsetX) ** 2 + (y[row] - offsetY) ** 2;
      if (!(squared < least)) continue;
      least = squared;
      found = [row];
    }
    return found;
  }

  private describe(event: PointerEvent): void {
    const [row] = this.nearest(event);
    if (row === undefined) return this.host.tooltip.hide();
    const { track } = this.picture;
    this.host.tooltip.show(event, { Cell: this.name(row), ...(track && { [track.spec.name]: track.value(row) }) });
  }

  private name(row: number): string {
    return `${this.scene.tables.cells.cell("name", row)}`;
  }
}
