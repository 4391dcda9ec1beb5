"""The widget of the fate map and its simulated experiment."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import xarray as xr
from ipywidgets import VBox

from .. import fatemap, icefase, study
from ..charts import fatemap as charts
from ..core import Note, caution, previews_as
from ..fatemap import Run
from ..fatemap.presets import RECORDERS
from ..fatemap.recorder import SPEEDS
from ..study import Trial
from ..study.advice import judged
from ..tree import FateMap
from .compose import link, show
from .controls import METHODS, action, button, choice, slider
from .fatemap_editor import EXPERIMENT, MapEditor
from .rules import Values
from .state import State
from .view import View

ERRORS = "Errors"
PLAN = "Plan"
_LIVE_METHOD = "quick"
_MOST_CELLS_A_FRAME = 3200  # in a report; the quick tree takes time and memory by the square of the cells
_USUAL_TARGET = 0.9
_METHODS = {
    "quick": "quick tree",
    "default": "refined tree (slower)",
    "paper": METHODS["paper"],
    "true tree": "true tree",
}
_SPEEDS = {name: f"like {name}" if name in RECORDERS else f"{name} guides" for name in SPEEDS}
_SAMPLINGS = {"capped": "up to that many", "fixed": "exactly that many", "proportional": "in proportion to size"}


class FateMapWidget(MapEditor):
    """How many cells and sites does an experiment need? Draw a fate map, simulate on it, and see what comes back.

    `selection` holds names of states. `commitment_time`, `share`, `doubling_time` and `death` belong to the state
    `editing`.

    Parameters
    ----------
    fate_map : FateMap, table, Newick text or Run, optional
        A map as `qw.fatemap.simulate` takes it, or a simulated run. By default, an example.
    **options
        Options of `qw.fatemap.simulate`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : Trial
        The simulated run, with the map that was recovered from it.

    Examples
    --------
    >>> w = FateMapWidget(editing="Endoderm", cells_per_type=30)
    >>> w.commitment_time = 8
    >>> w.result.truth["commitment_time"].sel(state="Endoderm").round(2).item()
    7.82
    """

    word = "fatemap"
    shows = (Run,)
    starts_from = (FateMap,)
    tabs = (EXPERIMENT, ERRORS, PLAN)
    main_slider = "cells_per_type"
    draws_ahead = True

    cells_per_type = slider("Cells of each type", None, 10, 400, log=True, whole=True, limits=(1, 1e6), effect="adjust")
    sampling = choice("Sampling", "capped", _SAMPLINGS)
    sites = slider("Barcode sites", 50, 5, 200, log=True, whole=True, limits=(0, 1e4), effect="adjust")
    speed = choice("Recorder", "mixed", _SPEEDS, help="MARC1 guides of some speed, or a published recorder")
    divisions = choice("Cells divide", "in step", {"in step": "in step", "random": "at random"}, tabs=[ERRORS])
    dropout = slider("Dropout", 0.0, 0, 0.6, step=0.01, limits=(0, 1))
    method = choice("Recover with", _LIVE_METHOD, _METHODS, help="The true tree shows what sampling alone costs")
    seed = slider("Seed", 0, 0, 20, whole=True, limits=(0, 1e40), effect="adjust", tabs=[ERRORS])
    target = slider("States to find", _USUAL_TARGET, 0.5, 1, step=0.01, limits=(0, 1), effect="adjust", tabs=[PLAN])
    repeats = slider("First runs of each design", 3, 1, 20, whole=True, limits=(1, 1e4), effect="draw", tabs=[PLAN])

    def __init__(self, fate_map: Any = None, **options: Any) -> None:
        super().__init__(fate_map, **options)

    @button("Run again", tabs=[EXPERIMENT])
    def run_again(self, state: State) -> Values:
        """Simulate the same experiment on another individual."""
        return {"seed": state.seed + 1}

    @action("Try 12 designs", tabs=[PLAN], uses=["repeats"])
    def plan(self, state: State) -> Trial:
        """Try from a quarter to twice the cells and from half to twice the sites, then settle the close calls."""
        trial = state.result
        own = ("rates", "priors", "speed", "rng")
        settings = {name: value for name, value in trial.settings.items() if name not in own}
        usual = state.cells_per_type or trial.tree.n_leaves / len(trial.fate_map.types)
        settings |= {
            "cells_per_type": [max(round(usual * factor), 1) for factor in (0.25, 0.5, 1, 2)],
            "sites": [max(round(state.sites * factor), 1) for factor in (0.5, 1, 2)],
            "sampling": "capped" if state.sampling == "fixed" else state.sampling,
            "rates": float(trial.sites["rate"].mean()) if "rates" in trial.settings else state.speed,
        }
        options = {"repeats": state.repeats, "target": {"clades": state.target}, "method": state.method}
        with previews_as(lambda designs: _with_plan(trial, designs, state.target)):
            designs = study.plan(trial.fate_map, rng=state.seed, **options, **settings)
        return _with_plan(trial, designs, state.target)

    def analysis(self) -> VBox:
        """The Phylotime and ICE-FASE widgets, linked, on the present barcodes."""
        cell_tree = study.cell_tree(self.result)
        widgets = show(cell_tree), show(icefase.infer(cell_tree))
        link(*widgets)
        return VBox(widgets)

    def start(self, *data: Any, **options: Any) -> Run:
        # As in the example: a rare type gives the cells that it has, and the run repeats.
        return fatemap.simulate(*data, **{"sampling": "capped", "rng": 1, **options})

    def complete(self, result: Run) -> Trial:
        return result if isinstance(result, Trial) else _recovered(result, _LIVE_METHOD)

    def adopt(self, result: Trial) -> dict[str, Any]:
        values = {**super().adopt(result), "fate_map": result.fate_map, "seed": result.seed}
        if result.sites.sizes["site"]:  # otherwise the true tree stood in for the chosen method
            values["method"] = result.method
        if isinstance(values["cells_per_type"], Mapping):
            values["cells_per_type"] = None
        if result.plan is not None:
            values["repeats"] = int(result.plan["clades"].count("repeat").min())  # doubtful designs get more
            values["target"] = float(result.plan.attrs.get("states_to_find", _USUAL_TARGET))
        return values

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        own_rates = {"disabled": "rates" in state.result.settings and "The sites and their rates are your own."}
        return {**super().controls(state), "sites": own_rates, "speed": own_rates}

    def report_stops(self, stops: list[float]) -> list[float]:
        return [cells for cells in stops if cells * len(self.fate_map.types) <= _MOST_CELLS_A_FRAME]

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "speed" and value in RECORDERS:
            return fatemap.preset(value)
        return super().edit(state, name, value)

    def compute(self, state: State) -> Trial:
        trial = state.result if state.changed == {"target"} else self._simulated(state)
        plan_holds = state.changed <= {"cells_per_type", "sites", "seed", "target"}
        if state.result.plan is None or not plan_holds:
            return trial
        return _with_plan(trial, state.result.plan, state.target)

    def _simulated(self, state: State) -> Trial:
        settings = {**self.settings_for(state), "rng": state.seed}
        if state.cells_per_type is None:  # each type has its own number, and a new type gets the mean
            first = state.first_result
            counts = first.truth["sampled_cells"].to_series()[first.fate_map.types]
            settings["cells_per_type"] = {name: counts.get(name, round(counts.mean())) for name in state.fate_map.types}
        return _recovered(fatemap.simulate(state.fate_map, **settings), state.method)

    def draw(self, state: State) -> View:
        trial = state.result
        fate_map = state.fate_map
        memo = self.memo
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
            return View([charts.error_table(trial)], summary, _on_method(state))
        drawn = memo("map", [fate_map], lambda: [charts.map_panel(fate_map), charts.growth_panel(fate_map)])
        run = memo("run", [trial], lambda: [charts.recovered_panel(trial), charts.tree_panel(trial)])
        return View([*drawn, *run], summary, _on_method(state), tree=trial.tree)

    def _plan(self, state: State) -> View:
        trial = state.result
        if trial.plan is None:
            return View(
                [], notes=["Press “Try 12 designs” to see how accuracy grows with cells and sites on this map."]
            )
        designs = trial.plan
        notes = ["The designs give every site the mean of your rates."] if "rates" in trial.settings else []
        return View(charts.plan_panels(designs, state.target, trial.fate_map.time_unit), designs.attrs["advice"], notes)


def _recovered(run: Run, method: str) -> Trial:
    return study.recover(run, method=method if run.sites.sizes["site"] else "true tree")


def _with_plan(trial: Trial, designs: xr.Dataset, target: float) -> Trial:
    return replace(trial, plan=judged(designs, {"clades": target}).assign_attrs(states_to_find=target))


def _on_method(state: State) -> list[Note]:
    if state.result.sites.sizes["site"] or state.method == "true tree":
        return []
    return [caution("true_tree", "There are no barcode sites to infer a tree from, so the true tree is used.")]
