// The branches of the tree, and the wedges of its collapsed clades.
import { ACCENT } from "../theme";
import type { Content } from "./content";
import type { Layout } from "./layout";
import { corners, type Surface, withOpacity } from "./surface";
import { textWidth, withCommas } from "./text";

const STATE_COLOUR = "#0072b2";
const LEAST_LABELLED_WEDGE = 14; // pixels

/** Skips clades that are off screen, and draws one that is thinner than a pixel as a single line. */
export function drawBranches(surface: Surface, content: Content, layout: Layout): void {
  const { data, colouring, scene } = content;
  const { top, bottom } = layout.window;
  const [plain, weak, picked, inState, ices, found]: number[][] = [[], [], [], [], [], []];
  const state = scene.tables.states?.columns.get("state")!.values;
  const isIce = scene.tables.states?.columns.get("ice")!.values;
  const support = scene.tables.nodes.columns.get("support")?.values;
  const byColour = colouring?.colours.map((): number[] => []) ?? [];
  const faded = content.picked[data.leafCount] > 0 || content.states.includes(true);
  const pixelRows = 1 / (layout.rowHeight * Math.min(surface.scale, 2));
  const tips = layout.x(layout.latest);
  // In a ladder, thousands of branches fall on one pixel row; one that is covered there is not drawn again.
  const leftmost = new Float64Array(Math.ceil(layout.tree.height * surface.scale) + 1).fill(Infinity);
  for (let node = 0; node < data.end.length; ) {
    if (data.bottom(node) <= top || data.top(node) >= bottom) {
      node = data.end[node];
      continue;
    }
    const first = data.first[node];
    const last = data.last[node];
    const isWedge = data.wedges.has(node);
    const thin = !isWedge && (data.isLeaf(node) || data.bottom(node) - data.top(node) <= pixelRows);
    const lit = state !== undefined && content.states[state[node]];
    const count = content.picked[last] - content.picked[first];
    let usual = plain;
    if (support !== undefined && support[node] < 0.5 && !thin) usual = weak;
    else if (colouring && !faded) {
      const code = colouring.codeOf(first, last);
      usual = byColour[code < 0 && thin ? colouring.codes[(first + last) >> 1] : code] ?? plain;
    }
    let bucket = usual;
    if (lit) bucket = inState;
    else if (thin ? count > 0 : count === last - first) bucket = picked;
    const x0 = layout.xOfNode(data.parent[node]);
    const x1 = thin ? tips : layout.xOfNode(node);
    const y = layout.y(data.middle[node]);
    if (data.middle[node] >= top && data.middle[node] <= bottom) {
      const pixel = Math.floor((y - layout.tree.y) * surface.scale);
      if (bucket !== usual || x0 < leftmost[pixel] - 0.5) bucket.push(x0, y, x1, y);
      if (thin) leftmost[pixel] = Math.min(leftmost[pixel], x0);
      if (lit && isIce![node]) ices.push(layout.xOfNode(node), y);
    }
    if (thin || isWedge) {
      if (content.found[last] > content.found[first]) found.push(tips - 14, y, tips, y);
      node = data.end[node];
      continue;
    }
    const y0 = layout.y(data.topChild[node]);
    const y1 = layout.y(data.bottomChild[node]);
    if (y1 > y0) bucket.push(x1, y0, x1, y1);
    node++;
  }
  const { ink, muted, paper } = scene.theme;
  const width = Math.min(1.2, Math.max(0.55, layout.rowHeight / 2));
  byColour.forEach((points, code) => surface.lines(points, colouring!.colours[code], width + 0.25));
  surface.lines(weak, withOpacity(muted, faded ? 0.3 : 0.5), width);
  surface.lines(plain, faded ? withOpacity(muted, 0.55) : ink, width);
  surface.lines(picked, ACCENT, width + 0.3);
  surface.lines(inState, STATE_COLOUR, width + 0.7);
  surface.dots(ices, paper, 4.5);
  surface.dots(ices, ACCENT, 3.5);
  surface.lines(found, ACCENT, 3);
}

/** A wedge is a fan, with a blade for each colour that is as wide as its share of the cells. */
export function drawWedges(surface: Surface, { data, colouring, picked, scene }: Content, layout: Layout): void {
  const tips = layout.x(layout.latest);
  for (const node of data.wedges) {
    const top = layout.y(data.top(node));
    const bottom = layout.y(data.bottom(node));
    if (bottom <= top) continue;
    const first = data.first[node];
    const last = data.last[node];
    const apex = [layout.xOfNode(node), layout.y(data.middle[node])];
    let y = top;
    for (const [code, share] of (colouring?.shares(first, last) ?? [1]).entries()) {
      const next = y + share * (bottom - top);
      if (share) surface.polygon([...apex, tips, y, tips, next], colouring?.colours[code] ?? scene.theme.faint);
      y = next;
    }
    const isPicked = picked[last] - picked[first] === last - first;
    const outline = [...apex, tips, top, tips, top, tips, bottom, tips, bottom, ...apex];
    surface.lines(outline, isPicked ? ACCENT : scene.theme.ink, isPicked ? 1.6 : 0.7);
    if (bottom - top < LEAST_LABELLED_WEDGE) continue;
    const label = `${withCommas(last - first)} cells`;
    const width = textWidth(label) + 6;
    const middle = (top + bottom) / 2;
    surface.polygon(corners({ x: tips - 3 - width, y: middle - 7, width, height: 14 }), withOpacity(scene.theme.paper, 0.85));
    surface.text(label, tips - 6, middle, { colour: scene.theme.ink, align: "right" });
  }
}
