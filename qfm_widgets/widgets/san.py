"""The SAN widget: lineage sizes, a slider for each rate, and the posterior."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .. import san
from ..charts import san as charts
from ..charts.panel import Panel
from ..charts.san.sizes import size_range
from ..core import InputError, Note, remark
from ..io import TableLike
from ..san.experiment import NORMALIZATIONS
from ..san.model import MAX_FOUNDERS, MAX_FREE, MAX_RATE
from ..san.result import SEQUENCING_SETTINGS
from .base import AnalysisWidget
from .controls import action, button, checklist, choice, slider, sliders, text, toggle
from .rules import Values
from .state import State
from .view import View

SIZES, POWER_LAW, LINEAGES, COMPETITION, POSTERIOR, MODEL, DATA = TABS = (
    "Sizes", "Power law", "Lineages", "Competition", "Posterior", "Model", "Sequencing",
)  # fmt: skip
_SETTINGS = ("method", "normalize", "free", "max_rate", *SEQUENCING_SETTINGS)
_MEASURED = "Empty for the measured value of each day."


class SanWidget(AnalysisWidget):
    """Why do a few lineages grow so much larger than the rest? Lineage sizes beside the SAN model.

    On data it opens at the best rates; `fit()`, or the Fit button, adds the posterior.

    Parameters
    ----------
    lineage_reads : table or SanResult, optional
        Lineage sizes as `qw.san.fit` takes them, or its result. By default, a simulated example.
    organoid_sizes, sequencing : table, optional
        The further tables of `qw.san.fit`.
    **options
        Options of `qw.san.fit`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : SanResult
        The data with the model at the sliders' rates.

    Examples
    --------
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
    intervals = text("Days between intervals", tabs=[MODEL], help="Such as 0, 3, 6, 11, 40.")
    normalize = choice("Even out libraries", "none", NORMALIZATIONS, tabs=[POWER_LAW, DATA])
    labels_per_cell = slider("Labels per cell", 1, 1, 3, step=0.005, limits=(1, 10), tabs=[DATA])
    library_size = slider("Reads in a library", None, 1e4, 1e9, log=True, limits=(1, 1e11), tabs=[DATA], help=_MEASURED)
    read_threshold = slider(
        "Read threshold", None, 1, 1000, log=True, whole=True, limits=(1, 1e11), tabs=[DATA], help=_MEASURED
    )
    pcr_efficiency = slider("PCR efficiency", None, 0.05, 1, step=0.01, tabs=[DATA], help=_MEASURED)
    gamma = toggle("Gamma approximation of PCR", tabs=[DATA])

    @button("Use measured values", tabs=[DATA])
    def reset_sequencing(self, state: State) -> Values:
        """Go back to the library size, read threshold and PCR efficiency that were measured."""
        return dict.fromkeys(["library_size", "read_threshold", "pcr_efficiency"])

    @action("Find best rates", tabs=[SIZES, LINEAGES, COMPETITION, MODEL, DATA])
    def find_best(self, state: State) -> san.SanResult | Values:
        """Move the free rates to where they fit the data best."""
        result = state.result
        if result.posterior is None or result.parameters is None:
            return san.refit(_searchable(state), posterior=False)
        return {"rates": {**state.rates, **result.parameters.best.to_series().to_dict()}}

    @action("Fit", tabs=[POSTERIOR])
    def fit(self, state: State) -> san.SanResult:
        """Sample the posterior of the free rates."""
        return san.refit(_searchable(state))

    interval = choice("Sliders for the days", effect="draw", tabs=[MODEL])
    rates = sliders("Rates, per cell and day", effect="adjust", tabs=[SIZES, LINEAGES, COMPETITION, MODEL])
    free = checklist("Free rates", tabs=[MODEL])

    def __init__(
        self,
        lineage_reads: TableLike = None,
        organoid_sizes: TableLike = None,
        sequencing: TableLike = None,
        **options: Any,
    ) -> None:
        super().__init__(lineage_reads, organoid_sizes, sequencing, **options)

    def start(self, *data: Any, **options: Any) -> san.SanResult:
        return super().start(*data, **{"posterior": False, **options})

    def adopt(self, result: san.SanResult) -> dict[str, Any]:
        return {
            **super().adopt(result),
            "intervals": _days_text(result.model.bounds),
            "rates": _rates(result.model),
            "free": result.free,
            "day": float(result.data.days[-1]),
            "interval": result.model.intervals[-1],
        }

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        model = _model(state)
        days = state.result.experiment.days
        labels = {name: charts.rate_label(name) for name in model.names}
        interval = state.interval if state.interval in model.intervals else model.intervals[0]
        in_interval = [f"{event} {interval}" for event in san.EVENTS]
        shown = in_interval if state.tab == MODEL else state.free or in_interval
        track = {"low": 0, "high": state.max_rate, "step": 0.005}
        needs_free = {"disabled": not state.free and "No rate is free. Tick some under “Free rates” on the Model tab."}
        whole_days = (days % 1 == 0).all()
        return {
            "day": {"low": days[0], "high": days[-1], "step": 1 if whole_days else None, "disabled": len(days) < 2},
            "rates": {"items": {n: {**track, "label": label, "hidden": n not in shown} for n, label in labels.items()}},
            "interval": {"options": {name: name.replace("-", "–") for name in model.intervals}},
            "free": {"options": labels},
            "fit": needs_free,
            "find_best": needs_free,
        }

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "intervals":
            return _with_intervals(state, _days(value))
        if name == "rates":
            _model(state).with_rates(value)  # refuses unknown names and negative rates
        return {name: value}

    def compute(self, state: State) -> san.SanResult:
        result: san.SanResult = state.result
        if state.changed - {"rates"}:
            result = result.revised(_model(state), **{name: state.values[name] for name in _SETTINGS})
        result = result.with_rates(state.rates)
        san.mean_cells(result.model, [result.data.last_day])  # refuses rates that explode
        return _without_stale_cautions(result)

    def draw(self, state: State) -> View:
        return View(self._panels(state), _headline(state.result), _hints(state))

    def _panels(self, state: State) -> list[Panel]:
        result: san.SanResult = state.result
        data = result.data
        model = result.model
        day = float(data.days[np.abs(data.days - state.day).argmin()])
        if state.tab == POWER_LAW:
            laws = result.samples if state.alpha is None else data.power_laws(state.alpha)
            figures = (charts.all_days_panel, charts.pareto_panel, charts.fast_lineage_panel, charts.sample_table)
            return [figure(result, laws) for figure in figures]
        if state.tab == LINEAGES:
            counts = charts.lineage_count_panel(result)
            return [counts, charts.s_cell_panel(result, day), charts.sensitivity_panel(result, day)]
        if state.tab == COMPETITION:
            part = san.simulate_part(model, data.last_day, rng=state.organoid)
            _, top = size_range(data)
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


def _days(listed: str) -> list[float]:
    try:
        return [float(day) for day in re.split(r"[\s,;]+", listed.strip(" ,;"))]
    except ValueError:
        raise InputError(f"List the days as in 0, 3, 6, 11, 40, not as {listed!r}.") from None


def _days_text(days: np.ndarray) -> str:
    return ", ".join(np.format_float_positional(day, trim="-") for day in days)


def _rates(model: san.Model) -> dict[str, float]:
    return dict(zip(model.names, model.rates.ravel().tolist(), strict=True))


def _model(state: State) -> san.Model:
    """The model that the controls describe."""
    model = state.result.model.with_bounds(_days(state.intervals))
    return replace(model.with_rates(state.rates), founders=state.founders, labels_per_cell=state.labels_per_cell)


def _with_intervals(state: State, days: list[float]) -> Values:
    """Each new interval takes the rates that held at its middle, and those that were free stay free."""
    old = _model(state)
    new = old.with_bounds(days)
    was_free = np.isin(old.names, state.free).reshape(old.rates.shape)
    is_free = replace(old, rates=was_free.astype(float)).with_bounds(days).rates.ravel()
    free = [name for name, flag in zip(new.names, is_free, strict=True) if flag]
    # Of too many, the latest stay free: they shape most of the data.
    return {"intervals": _days_text(new.bounds), "rates": _rates(new), "free": free[-MAX_FREE:]}


def _searchable(state: State) -> san.SanResult:
    """The result to start a search from. Where a slider has led far astray, the free rates start from zero."""
    result = state.result
    if np.isfinite(result.log_likelihood):
        return result
    return result.with_rates(dict.fromkeys(result.free, 0.0))


def _without_stale_cautions(result: san.SanResult) -> san.SanResult:
    """Cautions about the best rates do not hold for others. They return with those rates."""
    if result.parameters is None:
        return result
    best = result.parameters.best.to_series()
    if all(result.model.rate(str(name)) == rate for name, rate in best.items()):
        return result
    notes = tuple(note for note in result.notes if note.kind not in ("at_limit", "misfit"))
    if len(notes) == len(result.notes):
        return result
    return result._lend(replace(result, notes=notes), "data", "samples", "sequencing", "likelihood")


def _hints(state: State) -> list[Note]:
    result = state.result
    if result.posterior is None and state.milestone.result.posterior is not None:
        return [remark("hint", "The posterior is for other fixed rates or settings. Put them back, or press Fit.")]
    if result.posterior is None and state.tab == POSTERIOR:
        hint = "Press Fit to sample the posterior." if result.free else "Free some rates on the Model tab."
        return [remark("hint", hint)]
    return []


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
