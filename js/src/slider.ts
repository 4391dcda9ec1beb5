import { button, h, isBeingTyped, onCommit } from "./dom";
import type { Track } from "./protocol";

const POSITIONS = 200;
const PLAY_FRAME_MS = 70;

export interface Field<Value> {
  element: HTMLElement;
  show(value: Value): void;
}

/** The track's positions as whole numbers, and their values. */
function ruler({ low, high, step, log, whole, stops }: Track) {
  if (stops) {
    const nearest = (value: number) => stops.reduce((a, b) => (Math.abs(b - value) < Math.abs(a - value) ? b : a));
    return { last: stops.length - 1, value: (at: number) => stops[at], at: (v: number) => stops.indexOf(nearest(v)) };
  }
  const [forth, back] = log ? [Math.log, Math.exp] : [Number, Number];
  const stepped = step && !log;
  const last = stepped ? Math.floor((high - low) / step + 1e-9) : POSITIONS;
  const unit = stepped ? step : (forth(high) - forth(low)) / last;
  const tidy = (value: number) => (whole ? Math.round(value) : +value.toPrecision(stepped ? 12 : log ? 3 : 4));
  return {
    last,
    value: (at: number) => Math.min(high, Math.max(low, tidy(back(forth(low) + at * unit)))),
    at: (value: number) => (value > low ? Math.round((forth(value) - forth(low)) / unit) : 0),
  };
}

/** At most about seven characters, so that the box never cuts an exponent off. */
function shortNumber(value: number | null, whole?: boolean): string {
  if (value === null) return "";
  const size = Math.abs(value);
  if (!whole && size > 0 && (size < 1e-3 || size >= 1e7)) return value.toExponential(1).replace(".0e", "e").replace("+", "");
  return `${whole ? value : +value.toPrecision(size < 0.1 ? 3 : 4)}`;
}

export function slider(track: Track, send: (value: number | null) => void): Field<number | null> {
  const scale = ruler(track);
  const range = h("input", { type: "range", min: "0", max: `${scale.last}`, ariaLabel: track.label });
  const box = h("input", { type: "number", step: "any", ariaLabel: `${track.label}, typed`, readOnly: !!track.stops });
  let current: number | null = null;
  const show = (value: number | null) => {
    current = value;
    // Several positions of a whole-numbered log track share a value; the thumb stays where the user put it.
    if (value !== null && scale.value(+range.value) !== value) range.value = `${scale.at(value)}`;
    range.ariaValueText = shortNumber(value, track.whole);
    if (!isBeingTyped(box)) box.value = range.ariaValueText;
  };
  range.oninput = () => send(scale.value(+range.value));
  onCommit(box, () => {
    if (Number.isFinite(box.valueAsNumber)) send(box.valueAsNumber);
    else if (track.optional && !box.validity.badInput) send(null);
    else box.value = shortNumber(current, track.whole);
  });
  box.onblur = () => show(current);
  const label = h("span", { className: "qfm-label", title: track.label }, track.label);
  const row = h("div", { className: "qfm-track" }, !!track.play && player(range), range, box);
  return { element: h("div", { className: "qfm-slider" }, label, row), show };
}

function player(range: HTMLInputElement): HTMLButtonElement {
  let timer: ReturnType<typeof setInterval> | undefined;
  const advance = () => {
    range.valueAsNumber += Math.ceil(+range.max / 100);
    range.dispatchEvent(new Event("input"));
    if (range.value === range.max || !range.isConnected) toggle();
  };
  const toggle = () => {
    clearInterval(timer);
    if (!timer && range.value === range.max) range.value = "0";
    timer = timer ? undefined : setInterval(advance, Math.max(PLAY_FRAME_MS, Math.min(700, 6000 / +range.max)));
    play.textContent = timer ? "Pause" : "Play";
  };
  const play = button("Play", toggle);
  return play;
}
