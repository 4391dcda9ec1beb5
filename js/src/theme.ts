// The light neutrals are those of qfm_widgets/charts/theme.py.
export const LIGHT = { ink: "#1f2429", muted: "#646d76", faint: "#dfe3e7", paper: "#fffffe" };
export const DARK = { ink: "#e6e9ec", muted: "#a0a9b2", faint: "#3a4047", paper: "#16191d" };
export const ACCENT = "#d55e00";
export const FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif";

export type Theme = typeof LIGHT;

const ROLES = Object.keys(LIGHT) as (keyof Theme)[];

/** Every host sets a text colour that suits its page, which makes it the one sign that they all share. */
export function themeAround(element: Element): Theme {
  const probe = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })!;
  probe.fillStyle = getComputedStyle(element).color || "black";
  probe.fillRect(0, 0, 1, 1);
  const [red, green, blue] = probe.getImageData(0, 0, 1, 1).data;
  return red + green + blue > 450 ? DARK : LIGHT;
}

export function recolour(text: string, theme: Theme): string {
  return theme === LIGHT ? text : ROLES.reduce((done, role) => done.replaceAll(LIGHT[role], theme[role]), text);
}

export function applyTheme(element: HTMLElement, theme: Theme): void {
  for (const role of ROLES) element.style.setProperty(`--qfm-${role}`, theme[role]);
  element.style.colorScheme = theme === DARK ? "dark" : "light";
}

/** Hosts change theme through attributes of the root or the body, or follow the system. */
export function watchTheme(listener: () => void, signal: AbortSignal): void {
  const observer = new MutationObserver(() => {
    listener();
    setTimeout(listener, 600); // JupyterLab's style sheet arrives after its attribute
  });
  for (const element of [document.documentElement, document.body]) observer.observe(element, { attributes: true });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", listener, { signal });
  signal.addEventListener("abort", () => observer.disconnect());
}
