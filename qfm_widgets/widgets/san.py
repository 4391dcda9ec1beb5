"""The SAN widget: lineage sizes, a slider for each rate, and the posterior."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import traitlets

from .. import san
from ..charts import san as charts
from ..charts.panel import Panel
from ..charts.san.sizes import size_range
from ..core import InputError
from ..san.experiment import NORMALIZATIONS
from ..san.model import MAX_FOUNDERS, MAX_RATE, default_free
from ..san.result import SEQUENCING_SETTINGS
from .base import AnalysisWidget
from .controls import action, checklist, choice, slider, sliders, text, toggle
from .view import State, View

SIZES, POWER_LAW, LINEAGES, COMPETITION, POSTERIOR, MODEL, DATA = TABS = (
    "Sizes", "Power law", "Lineages", "Competition", "Posterior", "Model", "Sequencing",
)  # fmt: skip
_SETTINGS = ("method", "normalize", "free", "max_rate", *SEQUENCING_SETTINGS)
_MEASURED = "Empty for the measured value of each day."


class SanWidget(AnalysisWidget):
    """Lineage sizes beside the SAN model. It takes a result, or the arguments of `san.fit`.

    On data it opens at the best rates; `fit()`, or the Fit button, adds the posterior.

    >>> widget = SanWidget()
    >>> widget.rates = {"A->AN 11-40": 2.0}
    >>> widget.result.model.rate("A->AN 11-40"), widget.result.misfit > san.example().misfit
    (2.0, True)
    """

    word = "san"
    shows = (san.SanResult,)
    tabs = TABS
    main_slider = "day"

    day = slider(
        "Day (nearest sequenced)", 40, 0, 40, step=1, play=True, effect="draw", tabs=[SIZES, LINEAGES, MODEL, DATA]
    )
    simulate = toggle("Add a simulated organoid", effect="draw", tabs=[SIZES])
    alpha = slider(
        "Zipf α", None, 0.2, 1.5, step=0.01, limits=(0.01, 100), effect="draw", tabs=[POWER_LAW],
        help="The common Pareto index behind the fast/slow threshold. Empty for the measured mean.",
    )  # fmt: skip
    organoid = slider("Simulated organoid", 1, 1, 20, whole=True, effect="draw", tabs=[COMPETITION])
    method = choice("Likelihood", "default", {"default": "Every day", "paper": "As in the paper"}, tabs=[POSTERIOR])
    max_rate = slider("Prior's upper limit", 4, 1, 10, step=0.5, limits=(0.01, MAX_RATE), tabs=[POSTERIOR])
    founders = slider("Founder cells", 30_000, 100, 1e6, log=True, whole=True, limits=(1, MAX_FOUNDERS), tabs=[MODEL])
    intervals = text("Days between intervals", effect="draw", tabs=[MODEL], help="Such as 0, 3, 6, 11, 40.")
    normalize = choice("Even out libraries", "none", NORMALIZATIONS, tabs=[POWER_LAW, DATA])
    labels_per_cell = slider("Labels per cell", 1, 1, 3, step=0.005, limits=(1, 10), tabs=[DATA])
    library_size = slider("Reads in a library", None, 1e4, 1e9, log=True, limits=(1, 1e11), tabs=[DATA], help=_MEASURED)
    read_threshold = slider(
        "Read threshold", None, 1, 1000, log=True, whole=True, limits=(1, 1e11), tabs=[DATA], help=_MEASURED
    )
    pcr_efficiency = slider("PCR efficiency", None, 0.05, 1, step=0.01, tabs=[DATA], help=_MEASURED)
    gamma = toggle("Gamma approximation of PCR", tabs=[DATA])

    @action("Set intervals", tabs=[MODEL], help="Each new interval starts with the rates that held at its middle.")
    def set_intervals(self, state: State) -> Mapping[str, Any]:
        try:
            bounds = [float(day) for day in re.split(r"[\s,;]+", state.intervals.strip(" ,;"))]
        except ValueError:
            raise InputError(f"List the days as in 0, 3, 6, 11, 40, not as {state.intervals!r}.") from None
        result = self.compute(state)
        model = result.model.with_bounds(bounds)
        return self._showing(result.revised(model, free=default_free(model)))

    @action("Use measured values", tabs=[DATA])
    def reset_sequencing(self, state: State) -> Mapping[str, Any]:
        return dict.fromkeys(["library_size", "read_threshold", "pcr_efficiency"])

    @action("Find best rates", tabs=[SIZES, LINEAGES, COMPETITION, MODEL, DATA])
    def find_best(self, state: State) -> Mapping[str, Any]:
        result = self.compute(state)
        if result.posterior is None or result.parameters is None:
            return self._showing(san.refit(result, posterior=False))
        return self._showing(result.with_rates(result.parameters.best.to_series().to_dict()))

    @action("Fit", tabs=[POSTERIOR], help="Sample the posterior of the free rates.")
    def fit(self, state: State) -> Mapping[str, Any]:
        return self._showing(san.refit(self.compute(state)))

    interval = choice("Sliders for the days", effect="draw", tabs=[MODEL])
    rates = sliders("Rates, per cell and day", tabs=[SIZES, LINEAGES, COMPETITION, MODEL])
    free = checklist("Free rates", tabs=[MODEL])

    @traitlets.validate("rates")
    def _keep_unnamed_rates(self, proposal: Any) -> dict[str, float]:
        known = self._control_overrides["rates"]["items"]
        return {name: rate for name, rate in self.rates.items() if name in known} | proposal.value

    def start(self, *data: Any, **options: Any) -> san.SanResult:
        return super().start(*data, **{"posterior": False, **options})

    def adopt(self, result: san.SanResult) -> dict[str, Any]:
        return {
            **self._model_values(result),
            "day": float(result.data.days[-1]),
            "interval": result.model.intervals[-1],
        }

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        model, days = state.result.model, state.result.data.days
        labels = {name: charts.rate_label(name) for name in model.names}
        interval = state.interval if state.interval in model.intervals else model.intervals[0]
        in_interval = [f"{event} {interval}" for event in san.EVENTS]
        shown = in_interval if state.tab == MODEL else state.result.free or in_interval
        track = {"low": 0, "high": state.result.settings["max_rate"], "step": 0.005}
        whole_days = (days % 1 == 0).all()
        return {
            "day": {"low": days[0], "high": days[-1], "step": 1 if whole_days else None, "disabled": len(days) < 2},
            "rates": {"items": {n: {**track, "label": label, "hidden": n not in shown} for n, label in labels.items()}},
            "interval": {"options": {name: name.replace("-", "–") for name in model.intervals}},
            "free": {"options": labels},
            "fit": {"disabled": not state.result.free},
        }

    def compute(self, state: State) -> san.SanResult:
        result: san.SanResult = state.result
        if state.changed - {"rates"}:
            model = replace(result.model, founders=state.founders, labels_per_cell=state.labels_per_cell)
            result = result.revised(model, **{name: state.values[name] for name in _SETTINGS})
        result = result.with_rates(state.rates)
        san.mean_cells(result.model, [result.data.last_day])  # refuses rates that explode
        return result

    def draw(self, state: State) -> View:
        result, notes = state.result, []
        if state.tab == POSTERIOR and result.posterior is None:
            notes = ["Press Fit to sample the posterior." if result.free else "Free some rates on the Model tab."]
        return View(self._panels(state), _headline(result), notes)

    def _panels(self, state: State) -> list[Panel]:
        result: san.SanResult = state.result
        data, model = result.data, result.model
        day = float(data.days[np.abs(data.days - state.day).argmin()])
        if state.tab == POWER_LAW:
            laws = result.samples if state.alpha is None else data.power_laws(state.alpha)
            figures = (charts.all_days_panel, charts.pareto_panel, charts.fast_lineage_panel, charts.sample_table)
            return [figure(result, laws) for figure in figures]
        if state.tab == LINEAGES:
            counts = charts.lineage_count_panel(result)
            return [counts, charts.s_cell_panel(result, day), charts.sensitivity_panel(result, day)]
        if state.tab == COMPETITION:
            part, top = san.simulate_part(model, data.last_day, rng=state.organoid), size_range(data)[1]
            return [charts.muller_panel(part), charts.extinction_panel(part, top), charts.trajectory_panel(part, top)]
        if state.tab == POSTERIOR:
            return _posterior_panels(result)
        ranked = charts.rank_size_panel(result, day)
        if state.tab == DATA:
            return [ranked, replace(charts.histogram_panel(result, day), height=ranked.height)]
        if state.tab == MODEL:
            return [ranked, charts.organoid_size_panel(result)]
        organoid = (
            san.simulate(model, np.linspace(0, data.last_day, 11), rng=state.organoid) if state.simulate else None
        )
        sizes = charts.organoid_size_panel(result, organoid)
        return [ranked, sizes, charts.histogram_panel(result, day), charts.misfit_panel(result)]

    def _model_values(self, result: san.SanResult) -> dict[str, Any]:
        model = result.model
        rates = dict(zip(model.names, model.rates.ravel().tolist(), strict=True))
        return {**super().adopt(result), "rates": rates, "intervals": ", ".join(f"{day:g}" for day in model.bounds)}

    def _showing(self, result: san.SanResult) -> dict[str, Any]:
        return {**self._model_values(result), "result": result}


def _posterior_panels(result: san.SanResult) -> list[Panel]:
    panels = [charts.marginal_panel(result)] if result.free else []
    if result.posterior is not None and len(result.free) > 1:
        panels.append(charts.pair_panel(result))
    if result.predictive is not None:
        panels.append(charts.rate_table(result))
    return panels


def _headline(result: san.SanResult) -> str:
    if not np.isfinite(result.log_likelihood):
        return f"{result.experiment.summary()}. These rates give far more cells than were measured."
    quality = f"Log-likelihood {result.log_likelihood:,.1f}, misfit {result.misfit:.2f} sd".replace(" -", " −")
    return f"{result.experiment.summary()}. {quality}."
