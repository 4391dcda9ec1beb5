// Each widget's own module. It fetches the bundle from the hidden widget that carries it, once a page.
import type { Model } from "./protocol";
import { importZipped } from "./unzip";

interface Context {
  model: Model;
  el: HTMLElement;
  host: { getModel(reference: string): Promise<Model> };
}

const page = globalThis as { qfmBundles?: Record<string, ReturnType<typeof importZipped>> };

export default {
  // anywidget gives `initialize` only two seconds, so the loading happens here.
  async render({ model, el, host }: Context) {
    const carrier = await host.getModel(model.get("_bundle"));
    const bundles = (page.qfmBundles ??= {});
    const bundle = await (bundles[carrier.get("digest")] ??= importZipped(carrier.get("code")));
    return bundle.render(model, el);
  },
};
