// The upload button. It sends a chunk only when Python has the one before. See widgets/upload/chooser.py.
import { button, h } from "./dom";
import type { Model } from "./protocol";

const CHUNK_BYTES = 2 ** 21;
const megabytes = (bytes: number) => `${(bytes / 1e6).toLocaleString("en-US", { maximumFractionDigits: 1 })} MB`;

function render({ model, el }: { model: Model; el: HTMLElement }): () => void {
  const input = h("input", { type: "file", hidden: true });
  const choose = button(model.get("label"), () => input.click());
  const remove = button("Remove", () => send(), `Remove the file ${model.get("label")}`);
  const progress = h("progress", { hidden: true, ariaLabel: "Upload" });
  const name = h("span");
  const problem = h("b", { role: "alert" });
  const answers = new Map<number, (problem: string) => void>();
  let newest = 0;

  const show = () => {
    name.textContent = model.get("file_name");
    remove.style.display = model.get("file_name") || !progress.hidden ? "" : "none";
  };
  const receive = (answer: { id: number; problem: string }) => answers.get(answer.id)?.(answer.problem);

  function ask(message: object, buffers: ArrayBuffer[] = []): Promise<void> {
    const id = Math.random();
    model.send({ ...message, id }, undefined, buffers);
    return new Promise<void>((resolve, reject) => {
      answers.set(id, (reason) => (reason ? reject(new Error(reason)) : resolve()));
    }).finally(() => answers.delete(id));
  }

  /** With no file, this only removes the old one. A later call stops an earlier one. */
  async function send(file?: File): Promise<void> {
    const turn = ++newest;
    problem.textContent = "";
    progress.hidden = !file;
    progress.value = 0;
    show();
    const limit: number = model.get("limit");
    const refusal = file && (file.size > limit || !file.size);
    if (refusal) {
      const cause = file.size ? `has ${megabytes(file.size)}, and the limit is ${megabytes(limit)}` : "is empty";
      problem.textContent = `${file.name} ${cause}.`;
    }
    try {
      await ask({ type: "remove" });
      for (let start = 0; file && !refusal && start < file.size && turn === newest; start += CHUNK_BYTES) {
        const chunk = await file.slice(start, start + CHUNK_BYTES).arrayBuffer();
        if (turn === newest) await ask({ type: "chunk", name: file.name, size: file.size, start }, [chunk]);
        progress.value = (start + chunk.byteLength) / file.size;
      }
    } catch (error) {
      problem.textContent = (error as Error).message;
    }
    if (turn === newest) progress.hidden = true;
    show();
  }

  input.onchange = () => {
    if (input.files?.length) send(input.files[0]);
    input.value = ""; // so that the same file can be chosen again, after an edit
  };
  choose.className = remove.className = "jupyter-widgets jupyter-button widget-button";
  choose.style.width = "240px";
  remove.style.width = "80px";
  const row = h("div", {}, input, choose, progress, name, remove, problem);
  row.style.cssText = "display:flex; flex-wrap:wrap; align-items:center; gap:8px; font-size:13px; margin-top:6px";
  el.append(row);
  model.on("change:file_name", show);
  model.on("msg:custom", receive);
  show();
  return () => {
    model.off("change:file_name", show);
    model.off("msg:custom", receive);
  };
}

export default { render };
