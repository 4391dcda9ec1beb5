"""From a mouse move on a commitment to the redrawn true and recovered maps, in JupyterLab."""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from browser.driver import chromium, jupyterlab

from .harness import Case, Measured

FIGURES = {"True fate map": 0.1, "Recovered fate map": 0.5}  # the targets
MOVES = 12

# A new map changes the figures' marks; the clock stops at the frame after the first change.
WATCH = """titles => {
    window.lags = {};
    addEventListener("pointermove", () => { window.moved = performance.now(); window.lags = {}; }, true);
    for (const title of titles) {
        const figure = document.querySelector(`figure[data-title="${title}"]`);
        const shape = () => [...figure.querySelectorAll("svg line")].map(line => line.getAttribute("transform")).join();
        let last = shape();
        new MutationObserver(() => {
            if (last === (last = shape())) return;
            requestAnimationFrame(() => { window.lags[title] ??= performance.now() - window.moved; });
        }).observe(figure, {subtree: true, attributes: true, childList: true});
    }
}"""


def cases(large: bool) -> Iterator[Case]:
    if large:
        return
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, jupyterlab(browser, Path(folder)) as lab:
        label = lab.show("w = qw.FateMapWidget(); w").figure("True fate map").get_by_text("Endoderm", exact=True).last
        label.hover()
        box, page, lags = label.bounding_box(), lab.page, []
        page.evaluate(WATCH, list(FIGURES))
        page.mouse.down()
        for move in range(MOVES):
            page.mouse.move(box["x"] + box["width"] + 50 + 45 * (move % 3), box["y"])
            page.wait_for_function("Object.keys(lags).length === 2")
            lags.append(page.evaluate("lags"))
    for title, target in FIGURES.items():
        yield Case(title, partial(Measured, statistics.median(lag[title] for lag in lags) / 1000), target)
