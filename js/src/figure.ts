// The frame around a panel: its title, its caption and its buttons for saving.
import { ChartPainter } from "./chart-panel";
import { button, download, h } from "./dom";
import type { Host, Painter, Scene } from "./panel";
import type { PanelSpec } from "./protocol";
import { TablePainter } from "./table-panel";
import { EmbeddingPainter } from "./tree/embedding-painter";
import { TreePainter } from "./tree/painter";

const PAINTERS = { chart: ChartPainter, table: TablePainter, tree: TreePainter, embedding: EmbeddingPainter };
const PNG_SCALE = 3;
const WIDTH_STEP = 20;

export class Figure {
  readonly element: HTMLElement;
  private readonly body = h("div", { className: "qfm-plot" });
  private readonly caption = h("figcaption");
  private readonly painter: Painter;
  private readonly title: string;
  private width = 0;

  constructor({ kind, title }: PanelSpec, host: Host) {
    this.painter = new PAINTERS[kind](this.body, host);
    this.title = title;
    const head = h("div", { className: "qfm-figure-head" }, h("b", {}, title), ...this.savers(false));
    this.element = h("figure", {}, head, this.body, this.caption);
    this.element.dataset.title = title;
  }

  /** Buttons that save the figure, named after it or only after the format. A table has none. */
  savers(named: boolean): HTMLButtonElement[] {
    const { painter, title } = this;
    if (!painter.svg) return [];
    const saveSvg = async () => download(`${title}.svg`, new Blob([await painter.svg!()], { type: "image/svg+xml" }));
    const savePng = async () => (await this.canvas(PNG_SCALE))!.toBlob((png) => download(`${title}.png`, png!));
    const label = (format: string) => (named ? `${title}.${format.toLowerCase()}` : format);
    return [button(label("SVG"), saveSvg, `Save ${title} as SVG`), button(label("PNG"), savePng, `Save ${title} as PNG`)];
  }

  async canvas(scale: number): Promise<HTMLCanvasElement | undefined> {
    return this.painter.canvas?.(scale);
  }

  arrange({ caption, span }: PanelSpec): void {
    this.caption.textContent = caption;
    this.element.style.setProperty("--qfm-span", `${span}`);
  }

  async paint(scene: Omit<Scene, "width">): Promise<void> {
    const room = this.body.clientWidth;
    if (!room) return; // not on the page yet; the widget paints again when it gets a size
    // A scroll bar that comes and goes should not cost the zoom.
    if (room < this.width || room > this.width + WIDTH_STEP) this.width = room;
    try {
      await this.painter.paint({ ...scene, width: this.width });
    } catch (error) {
      // One figure that fails should not blank the others.
      this.caption.textContent = `This figure could not be drawn: ${error}`;
      console.error(error);
    }
  }

  dispose(): void {
    this.painter.dispose?.();
    this.element.remove();
  }
}
