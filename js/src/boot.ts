// The script of a report: it unpacks the bundle and the widgets' frames from the page.
import { importZipped, unzip } from "./unzip";

const packed = (id: string) => Uint8Array.from(atob(document.getElementById(id)!.textContent!), (c) => c.charCodeAt(0));

const [bundle, widgets, columns] = await Promise.all([
  importZipped(packed("qfm-bundle")),
  unzip(packed("qfm-widgets")),
  unzip(packed("qfm-columns")),
]);
bundle.mountReport(JSON.parse(new TextDecoder().decode(widgets)), columns);
