"""The widget of the fate map and its simulated experiment."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ipywidgets import VBox

from .. import fatemap, icefase, study
from ..charts import fatemap as charts
from ..core import previews_as
from ..fatemap import Run
from ..study import Trial
from ..study.planner import judged
from ..tree import FateMap
from .compose import link, show
from .controls import METHODS, action, choice, slider
from .fatemap_editor import EXPERIMENT, MapEditor
from .view import State, View

ERRORS, PLAN = "Errors", "Plan"
_LIVE_METHOD = "quick"
_METHODS = {
    "quick": "quick tree",
    "default": "refined tree (slower)",
    "paper": METHODS["paper"],
    "true tree": "true tree",
}
_SAMPLINGS = {"capped": "up to that many", "fixed": "exactly that many", "proportional": "in proportion to size"}


class FateMapWidget(MapEditor):
    """Draw a fate map, simulate an experiment on it, and see what comes back. `selection` holds names of states.

    It takes nothing (an example), a map, a run, or the arguments of `qw.fatemap.simulate`. `result` is the simulated
    run with the recovered map. `commitment_time`, `share`, `doubling_time` and `death` belong to the state `editing`.

    >>> w = FateMapWidget(editing="Endoderm", cells_per_type=30)
    >>> w.commitment_time = 8
    >>> w.result.truth["commitment_time"].sel(state="Endoderm").round(2).item()
    7.82
    """

    word = "fatemap"
    shows = (Run, FateMap)
    tabs = (EXPERIMENT, ERRORS, PLAN)
    main_slider = "cells_per_type"
    draws_ahead = True

    cells_per_type = slider("Cells of each type", None, 10, 400, log=True, whole=True, limits=(1, 1e6))
    sampling = choice("Sampling", "capped", _SAMPLINGS)
    sites = slider("Barcode sites", 50, 5, 200, log=True, whole=True, limits=(0, 1e4))
    speed = choice("Mutation rates", "mixed", fatemap.SPEEDS)
    dropout = slider("Dropout", 0.0, 0, 0.6, step=0.01, limits=(0, 1))
    method = choice("Recover with", _LIVE_METHOD, _METHODS, help="The true tree shows what sampling alone costs")
    seed = slider("Seed", 0, 0, 20, whole=True, limits=(0, 1e40), tabs=[ERRORS])
    target = slider("States to find", 0.9, 0.5, 1, step=0.01, limits=(0, 1), effect="draw", tabs=[PLAN])
    repeats = slider("Runs of each design", 3, 1, 20, whole=True, limits=(1, 1e4), effect="draw", tabs=[PLAN])

    @action("Run again", tabs=[EXPERIMENT], help="The same experiment on another individual", in_code=False)
    def run_again(self, state: State) -> Mapping[str, Any]:
        return {"seed": state.seed + 1}

    @action("Try 12 designs", tabs=[PLAN], help="From a quarter to twice the cells, and half to twice the sites")
    def plan(self, state: State) -> Mapping[str, Any]:
        trial = self.compute(state) if state.changed else state.result
        settings = {name: value for name, value in trial.settings.items() if name not in ("rates", "priors", "speed")}
        usual = state.cells_per_type or trial.tree.n_leaves / len(trial.fate_map.types)
        settings |= {
            "cells_per_type": [max(round(usual * factor), 1) for factor in (0.25, 0.5, 1, 2)],
            "sites": [max(round(state.sites * factor), 1) for factor in (0.5, 1, 2)],
            "sampling": "capped" if state.sampling == "fixed" else state.sampling,
            "rates": float(trial.sites["rate"].mean()) if "rates" in trial.settings else state.speed,
        }
        options = {"repeats": state.repeats, "target": {"clades": state.target}, "method": state.method}
        with previews_as(lambda designs: replace(trial, plan=designs)):
            designs = study.plan(trial.fate_map, rng=state.seed, **options, **settings)
        return {"result": replace(trial, plan=designs), **{name: state.values[name] for name in self._parameters}}

    def analysis(self) -> VBox:
        """The Phylotime and ICE-FASE widgets, linked, on the present barcodes."""
        cell_tree = study.cell_tree(self.result)
        widgets = show(cell_tree), show(icefase.infer(cell_tree))
        link(*widgets)
        return VBox(widgets)

    def start(self, *data: Any, **options: Any) -> Run:
        # The example's settings, so that the code for an edited example needs only the map.
        return fatemap.simulate(*data, **{"sampling": "capped", "rng": 1, **options})

    def _open(self, data: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.shows = (Run,)  # type: ignore[misc, assignment]  # a bare map takes the simulation's options
        if data and not isinstance(data[0], Run):
            data = (options.pop("fate_map", data[0]), *data[1:])
        super()._open(data, options)

    def _adopt(self, result: Any, data: list[str], options: Mapping[str, Any]) -> None:
        super()._adopt(result if isinstance(result, Trial) else _recovered(result, _LIVE_METHOD), data, options)

    def adopt(self, result: Trial) -> dict[str, Any]:
        values = {**super().adopt(result), "fate_map": result.fate_map, "seed": result.seed, "method": result.method}
        return values | ({"cells_per_type": None} if isinstance(values["cells_per_type"], Mapping) else {})

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        own_rates = {"disabled": "rates" in state.result.settings}
        return {**super().controls(state), "sites": own_rates, "speed": own_rates}

    def compute(self, state: State) -> Trial:
        settings, old = self.settings_for(state), state.result
        if state.cells_per_type is None:  # each type has its own number, and a new type gets the mean
            counts = old.truth["sampled_cells"].to_series()[old.fate_map.types]
            settings["cells_per_type"] = {name: counts.get(name, round(counts.mean())) for name in state.fate_map.types}
        trial = _recovered(fatemap.simulate(state.fate_map, rng=state.seed, **settings), state.method)
        return replace(trial, plan=old.plan) if state.changed <= {"cells_per_type", "sites", "seed"} else trial

    def draw(self, state: State) -> View:
        trial, fate_map, memo = state.result, state.fate_map, self.memo
        if state.tab == PLAN:
            return self._plan(state)
        found = int((trial.errors["inferred_state"] != "").sum())
        summary = f"{trial.summary()}: {found} of {trial.errors.sizes['state']} states recovered"
        if trial.scores["time_rmse"] >= 0:
            summary += (
                f", times off by {trial.scores['time_rmse']:.2g} {fate_map.time_unit} "
                f"and sizes by a factor of {2 ** trial.scores['log2_size_rmse']:.2g} (RMS)"
            )
        if state.tab == ERRORS:
            return View([charts.error_table(trial)], summary)
        drawn = memo("map", [fate_map], lambda: [charts.map_panel(fate_map), charts.growth_panel(fate_map)])
        run = memo("run", [trial], lambda: [charts.recovered_panel(trial), charts.tree_panel(trial)])
        return View([*drawn, *run], summary)

    def _plan(self, state: State) -> View:
        trial = state.result
        if trial.plan is None:
            return View(
                [], notes=["Press “Try 12 designs” to see how accuracy grows with cells and sites on this map."]
            )
        designs = judged(trial.plan, {"clades": state.target})
        notes = ["The designs give every site the mean of your rates."] if "rates" in trial.settings else []
        return View(charts.plan_panels(designs, state.target, trial.fate_map.time_unit), designs.attrs["advice"], notes)


def _recovered(run: Run, method: str) -> Trial:
    return study.recover(run, method=method if run.sites.sizes["site"] else "true tree")
