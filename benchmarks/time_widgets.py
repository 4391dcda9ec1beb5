"""In JupyterLab and Chromium: from a slider's input to the frame after the new drawing, and panning the tree."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

from browser import driver

from qfm_widgets._registry import ANALYSES

from .harness import Case, Measured

# The thumb goes to and fro over a few positions near its start, so that the model stays a sensible one.
MOVE = """async (range, percent) => {
    const root = range.closest(".qfm");
    const home = (range.home ??= range.valueAsNumber), stride = Math.ceil((range.max * percent) / 100);
    range.moves = ((range.moves ?? 0) + 1) % Math.min(4, +range.max + 1);
    const drawn = new Promise((done) => {
        const observer = new MutationObserver(() => done(!observer.disconnect()));
        observer.observe(root, { attributeFilter: ["data-drawn"] });
        if (range.closest("fieldset").dataset.effect === "browser") setTimeout(done, 0, true);
        setTimeout(done, 5000, false);
    });
    const began = performance.now();
    range.value = home + stride * range.moves * (home > range.max / 2 ? -1 : 1);
    range.dispatchEvent(new Event("input"));
    if (!(await drawn)) return null;
    await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
}"""

PAN = """async (canvas) => {
    const began = performance.now();
    for (let frame = 0; frame < 60; frame++) {
        canvas.dispatchEvent(new KeyboardEvent("keydown", { key: frame % 4 < 2 ? "ArrowDown" : "ArrowUp" }));
        await new Promise(requestAnimationFrame);
    }
    return (performance.now() - began) / 60000;
}"""

RECOLOUR = """async (box) => {
    const root = box.closest(".qfm");
    const drawn = new Promise((done) => {
        const observer = new MutationObserver(() => done(observer.disconnect()));
        observer.observe(root, { attributeFilter: ["data-drawn"] });
    });
    const began = performance.now();
    box.value = `${(box.turns = (box.turns ?? 0) + 1)}`;
    for (const name of ["input", "change"]) box.dispatchEvent(new Event(name));
    await drawn;
    await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
}"""

# 2,000 genes called 0, 1, ..., each seen in a twentieth of the cells, and an embedding.
EXPRESSION = """
import anndata, numpy as np, pandas as pd, scipy.sparse
cells, generator = w.result.cell_names, np.random.default_rng(0)
part = scipy.sparse.csr_matrix(generator.poisson(0.05, (len(cells), 100)).astype(np.float32))
adata = anndata.AnnData(scipy.sparse.hstack([part] * 20, format="csr"), pd.DataFrame(index=cells))
adata.obsm["X_umap"] = generator.normal(size=(len(cells), 2))
w.update(expression=adata, tab="Tree")
"""

LARGE = {
    "PhylotimeWidget, 100,000 cells": (
        "run = qw.fatemap.simulate(qw.fatemap.random(16, rng=7), cells_per_type=6250, rng=7)\n"
        "w = qw.show(qw.phylotime.infer(run.barcodes, cells=run.types, total_time=run.total_time)); w"
    ),
    "IceFaseWidget, 64 types": (
        "run = qw.fatemap.simulate(qw.fatemap.random(64, rng=7), rng=7)\nw = qw.IceFaseWidget(run.tree, run.types); w"
    ),
    "ClincWidget, the authors' table": "w = qw.ClincWidget(**qw.datasets.load('clinc')); w",
    "SanWidget, the authors' organoids": "w = qw.SanWidget(**qw.datasets.load('san'), method='paper'); w",
}


def move(lab: Any, slider: Any) -> Measured:
    seconds = slider.evaluate(MOVE, 1) or slider.evaluate(MOVE, 10)  # a small move may leave a whole number as it is
    lab.run("w.result")  # waits for the background
    lab.page.wait_for_timeout(60)
    return Measured(seconds)


def cases(large: bool) -> Iterator[Case]:
    codes = LARGE if large else {a.widget: f"w = qw.{a.widget}(); w" for a in ANALYSES.values()}
    with (
        tempfile.TemporaryDirectory() as folder,
        driver.chromium() as browser,
        driver.jupyterlab(browser, folder) as lab,
    ):
        for name, code in codes.items():
            lab.clear()
            view, seen = lab.show(code), set()
            if name.startswith("Phylotime"):
                canvas = view.root.locator("canvas")
                canvas.press("+")
                yield Case(f"{name}: one frame of panning", lambda c=canvas: Measured(c.evaluate(PAN)), 1 / 60)
            for tab in view.tabs():
                view.open_tab(tab)
                for control in view.root.locator("fieldset:enabled:has(input[type=range])").all():
                    trait = control.get_attribute("data-name")
                    if trait not in seen and not (large and trait != lab.value("w.main_slider")):
                        seen.add(trait)
                        slider = control.locator("input[type=range]").first
                        yield Case(f"{name}: {trait} ({tab})", partial(move, lab, slider), 0.1)
            if name.startswith("Phylotime"):
                lab.run(EXPRESSION)
                view.figure("Embedding").wait_for()
                box = view.control("colour_by").locator("input")
                yield Case(f"{name}: colour by another gene", lambda box=box: Measured(box.evaluate(RECOLOUR)), 0.2)
