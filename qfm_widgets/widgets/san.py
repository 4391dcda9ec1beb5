"""The SAN widget: lineage sizes, a slider for each rate, and the posterior."""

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
from ..san.fitted import RateFit
from ..san.model import MAX_FOUNDERS, MAX_RATE, MAX_SPREAD
from ..san.result import under_method
from ..san.simulation import simulate_part
from .base import AnalysisWidget
from .controls import action, button, checklist, choice, slider, sliders, text, toggle
from .rules import Values
from .san_model import (
    OF_CLONES,
    OF_ORGANOIDS,
    balance,
    constrained_rates,
    days_text,
    following_rates,
    model_of,
    parsed_days,
    rate_track,
    rates_of,
    ties_of,
    unused_settings,
    with_constraint,
    with_intervals,
)
from .state import State
from .view import View

SIZES, POWER_LAW, LINEAGES, COMPETITION, POSTERIOR, MODEL, DATA = TABS = (
    "Sizes", "Power law", "Lineages", "Competition", "Posterior", "Model", "Sequencing",
)  # fmt: skip
_TABS_FOR = {san.SanResult: TABS, san.CloneResult: (SIZES, POSTERIOR, MODEL), san.Comparison: ("Differences",)}
_VERDICTS = {
    "rejected": "Lineages differ by more than chance.",
    "not rejected": "No sign that lineages differ by more than chance.",
    "undetermined": "The model fits too badly to test neutrality.",
}
_MEASURED = "Empty for the measured value of each day."


class SanWidget(AnalysisWidget):
    """Why do a few lineages grow so much larger than the rest? Lineage sizes beside the SAN model.

    On data it opens at the best rates; `fit()`, or the Fit button, adds the posterior.

    Parameters
    ----------
    lineage_reads : table or result, optional
        Lineage sizes or counted clones as `qw.san.fit` takes them, its result, or that of `qw.san.compare`. By
        default, a simulated example.
    organoid_sizes, sequencing : table, optional
        The further tables of `qw.san.fit`.
    **options
        Options of `qw.san.fit`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : SanResult, CloneResult or qfm_widgets.san.Comparison
        The data with the model at the sliders' rates.

    Examples
    --------
    >>> widget = SanWidget()
    >>> widget.rates = {"A->AN 11-40": 2.0}
    >>> widget.result.model.rate("A->AN 11-40"), widget.result.misfit > san.example().misfit
    (2.0, True)
    """

    word = "san"
    shows = tuple(_TABS_FOR)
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
    least_size = slider(
        "Smallest clone scored", None, 1, 10, whole=True, limits=(1, 500), tabs=[MODEL],
        help="Smaller clones are left out. Empty for the smallest size in the table, if that is common.",
    )  # fmt: skip
    division_rate = slider(
        "Known divisions a day", None, 0.01, 3, log=True, limits=(1e-6, MAX_RATE), tabs=[MODEL],
        help="The measured division rate of S-cells. S→SN is then what S→SS and S→NN leave. Empty if not known.",
    )  # fmt: skip
    balanced = toggle("Balanced fates (S→NN equals S→SS)", tabs=[MODEL])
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
    def find_best(self, state: State) -> RateFit | Values:
        """Move the free rates to where they fit the data best."""
        result = state.result
        if result.posterior is None or result.parameters is None:
            return san.refit(_searchable(state), posterior=False)
        best = {"rates": {**state.rates, **result.parameters.best.to_series().to_dict()}}
        return best | ({"spread": result.neutrality.spread.item()} if result.varied.fits_spread else {})

    @action("Fit", tabs=[POSTERIOR])
    def fit(self, state: State) -> RateFit:
        """Sample the posterior of the free rates."""
        return san.refit(_searchable(state))

    interval = choice("Sliders for the days", effect="draw", tabs=[MODEL])
    rates = sliders("Rates, per cell and day", effect="adjust", tabs=[SIZES, LINEAGES, COMPETITION, MODEL])
    spread = slider(
        "Spread between lineages", 0.0, 0, MAX_SPREAD, step=0.01, effect="adjust",
        tabs=[SIZES, LINEAGES, COMPETITION, MODEL],
        help="The SD of the logarithm of a lineage's A→AN. With 0 all lineages are equal; 0.69 is twofold.",
    )  # fmt: skip
    free = checklist("Free rates", tabs=[MODEL])
    free_spread = toggle("Fit the spread", True, tabs=[MODEL])

    def __init__(
        self,
        lineage_reads: TableLike = None,
        organoid_sizes: TableLike = None,
        sequencing: TableLike = None,
        **options: Any,
    ) -> None:
        super().__init__(lineage_reads, organoid_sizes, sequencing, **options)

    def start(self, *data: Any, **options: Any) -> RateFit:
        return super().start(*data, **{"posterior": False, **options})

    def complete(self, result: Any) -> Any:
        # Each kind of result has its own tabs, which hold for the widget's life.
        if self.__dict__.setdefault("tabs", _TABS_FOR[type(result)]) != _TABS_FOR[type(result)]:
            raise InputError(f"This widget cannot change to a {type(result).__name__}. Open one with qw.show(result).")
        if not isinstance(result, san.SanResult):
            self.__dict__["main_slider"] = None
        return result

    def adopt(self, result: Any) -> dict[str, Any]:
        if isinstance(result, san.Comparison):
            return {}
        model = result.model
        return {
            **super().adopt(result),
            "intervals": days_text(model.bounds),
            "rates": rates_of(model),
            "spread": model.spread,
            "free": result.free,
            "free_spread": result.settings["spread"] is None,
            "balanced": result.settings["tied"].items() >= balance(model).items(),
            "day": float(result.data.days[-1]),
            "interval": model.intervals[-1],
        }

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        if isinstance(state.result, san.Comparison):
            return {}
        model = model_of(state)
        days = state.result.experiment.days
        following = following_rates(state)
        labels = {name: charts.rate_label(name) for name in model.names}
        interval = state.interval if state.interval in model.intervals else model.intervals[0]
        in_interval = [f"{event} {interval}" for event in model.events]
        shown = set(in_interval if state.tab == MODEL else state.free or in_interval) - set(following)
        items = {n: {**rate_track(state, n), "label": label, "hidden": n not in shown} for n, label in labels.items()}
        needs_free = {"disabled": not state.free and "No rate is free. Tick some under “Free rates” on the Model tab."}
        whole_days = (days % 1 == 0).all()
        controls: dict[str, dict[str, Any]] = {
            "day": {"low": days[0], "high": days[-1], "step": 1 if whole_days else None, "disabled": len(days) < 2},
            "rates": {"items": items},
            "interval": {"options": {name: name.replace("-", "–") for name in model.intervals}},
            "free": {"options": {name: label for name, label in labels.items() if name not in following}},
            "free_spread": {"disabled": state.method == "paper" and "The paper's method does not fit a spread."},
            "fit": needs_free,
            "find_best": needs_free,
        }
        return controls | {name: {**controls.get(name, {}), "hidden": True} for name in unused_settings(state.result)}

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name in self._parameters and (
            isinstance(state.result, san.Comparison) or name in unused_settings(state.result)
        ):
            raise InputError(f"{name} plays no part in a {type(state.result).__name__}.")
        if name == "intervals":
            return with_intervals(state, parsed_days(value))
        if name == "method" and value != state.method:
            model, free = under_method(state.result.experiment, model_of(state), state.free, state.method, value)
            start = {"founders": model.founders, "labels_per_cell": model.labels_per_cell}
            return {name: value, "free": free, **start, **({"spread": 0.0} if state.free_spread else {})}
        if name in ("balanced", "division_rate"):
            return with_constraint(state, name, value)
        if name == "rates":
            return {name: constrained_rates(state.with_values({name: value}))}
        return {name: value}

    def compute(self, state: State) -> RateFit:
        result = state.result
        if state.changed - {"rates", "spread"}:
            own = OF_CLONES if isinstance(result, san.CloneResult) else OF_ORGANOIDS
            settings = {name: state.values[name] for name in ("free", "max_rate", *own)}
            settings["spread"] = None if state.free_spread else state.spread
            # The method goes first, or it would move the founders that the controls show.
            result = result.revised(method=state.method).revised(model_of(state), tied=ties_of(state), **settings)
        following = following_rates(state)
        result = result.with_rates(
            {n: rate for n, rate in state.rates.items() if n not in following}, spread=state.spread
        )
        san.mean_cells(result.model, [result.data.last_day])  # refuses rates that explode
        return result

    def draw(self, state: State) -> View:
        result = state.result
        if isinstance(result, san.Comparison):
            return View([charts.difference_panel(result), charts.difference_table(result)])
        if state.tab == POSTERIOR:
            panels = _posterior_panels(result)
        elif isinstance(result, san.CloneResult):
            panels = [charts.mean_size_panel(result), charts.scaled_size_panel(result), charts.clone_day_table(result)]
        else:
            panels = self._panels(state)
        return View(panels, _headline(result), _hints(state))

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
            part = simulate_part(model, data.last_day, rng=state.organoid)
            _, top = size_range(data)
            return [charts.muller_panel(part), charts.extinction_panel(part, top), charts.trajectory_panel(part, top)]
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


def _searchable(state: State) -> RateFit:
    """The result to start a search from. Where a slider has led far astray, the free rates start from zero."""
    result = state.result
    if np.isfinite(result.log_likelihood):
        return result
    return result.with_rates(dict.fromkeys(result.free, 0.0))


def _hints(state: State) -> list[Note]:
    result = state.result
    if result.posterior is None and state.milestone.result.posterior is not None:
        return [remark("hint", "The posterior is for other fixed rates or settings. Put them back, or press Fit.")]
    if result.posterior is None and state.tab == POSTERIOR:
        hint = "Press Fit to sample the posterior." if result.free else "Free some rates on the Model tab."
        return [remark("hint", hint)]
    return []


def _posterior_panels(result: RateFit) -> list[Panel]:
    panels = [charts.marginal_panel(result)] if result.free else []
    if result.posterior is not None and len(result.free) > 1:
        panels.append(charts.pair_panel(result))
    if result.predictive is not None:
        panels.append(charts.rate_table(result))
    return panels


def _headline(result: RateFit) -> str:
    if not np.isfinite(result.log_likelihood):
        return f"{result.experiment.summary()}. These rates give far more or far fewer cells than were measured."
    quality = f"Log-likelihood {result.log_likelihood:,.1f}".replace(" -", " −")
    if not isinstance(result, san.SanResult):
        return f"{result.experiment.summary()}. {quality}."
    verdict = "" if result.neutrality is None else f" {_VERDICTS[result.neutrality.verdict.item()]}"
    return f"{result.experiment.summary()}.{verdict} {quality}, worst misfit {result.misfit_by_term.max():.2f} sd."
