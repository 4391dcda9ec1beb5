"""The widget of sister-cell memory."""

from collections.abc import Mapping
from typing import Any

import traitlets

from .. import memory
from ..charts import memory as charts
from ..memory import GeneFits, MemoryResult
from .base import AnalysisWidget
from .controls import action, choice, slider
from .view import State, View

DECAY, POSTERIOR, FAMILY = "Decay", "Posterior", "Family"
_BY_HAND = ("lam", "rho", "cv", "tau_s")
_GENERATIONS = 6


class MemoryWidget(AnalysisWidget):
    """How alike related cells stay. `selection` holds the names of pairs.

    It takes nothing (a simulated example), a result, or the arguments of `qw.memory.fit`. The sliders change
    `result.model`; `fit()`, or the Fit button, fits again and puts them back.

    >>> widget = MemoryWidget(lam=0.2)
    >>> widget.result.model.lam, widget.result.fitted.lam > 0.5
    (0.2, True)
    """

    word = "memory"
    shows = (MemoryResult, GeneFits)
    tabs = (DECAY, POSTERIOR, FAMILY)
    main_slider = "lam"

    gene = choice("Gene", "")
    lam = slider("λ: shared level", 0.9, 0, 1, step=0.005, limits=(-1, 1), tabs=[DECAY, FAMILY])
    rho = slider("ρ: shared fluctuations", 0.4, -0.5, 1, step=0.005, limits=(-1, 1), tabs=[DECAY])
    cv = slider("CV of the levels", 0.4, 0, 1.5, step=0.005, limits=(0, 1e6), tabs=[DECAY, FAMILY])
    tau_s = slider("Time scale τ (h)", 2.0, 0.1, 30, log=True, limits=(1e-9, 1e9), tabs=[DECAY])
    cursor = slider("Cursor (% of the cycle)", 50, 0, 100, step=2, play=True, effect="browser", tabs=[DECAY])
    family = slider("Simulated family", 1, 1, 20, whole=True, effect="draw", tabs=[FAMILY])
    prior = choice("Prior", "weak", {"weak": "weak", "paper": "as in the paper"}, tabs=[POSTERIOR])
    sampler = choice(
        "Sampler for Fit",
        "laplace",
        {"laplace": "Laplace (quick)", "nuts": "NUTS (exact)"},
        effect="draw",
        tabs=[POSTERIOR],
    )

    def __init__(self, *data: Any, **options: Any) -> None:
        # Choosing a gene moves the sliders, so it comes before any that are given.
        later = {name: options.pop(name) for name in ("gene", *_BY_HAND) if name in options}
        super().__init__(*data, **options)
        for name, value in later.items():
            setattr(self, name, value)

    @action("Fit", help="Fit again, and put the sliders at the fitted values.")
    def fit(self, state: State) -> Mapping[str, Any]:
        result = memory.refit(state.result, prior=state.prior, sampler=state.sampler)
        return {**_slider_values(result, state.gene), "prior": state.prior, "result": result}

    @traitlets.observe("gene")
    def _follow_gene(self, change: Any) -> None:
        if not self._quiet:
            self._set_quietly(_slider_values(self._result, change.new))

    @traitlets.observe("result")
    def _follow_refit(self, change: Any) -> None:
        if change.new is self._result:
            values = _slider_values(change.new, self._computed["gene"])
            moved = {name: value for name, value in values.items() if value != self._computed[name]}
            self._computed |= moved
            self._set_quietly(moved)

    def adopt(self, result: MemoryResult | GeneFits) -> dict[str, Any]:
        gene = result.fits[0].traces.gene
        chosen = {name: result.settings[name] for name in ("prior", "sampler")}
        return {**chosen, "gene": gene, **_slider_values(result, gene)}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        genes = [fit.traces.gene for fit in state.result.fits]
        cycle = _of_gene(state.result, state.gene).traces.cycle
        track = {"low": float(f"{cycle / 100:.1g}"), "high": float(f"{2 * cycle:.1g}")}
        return {"gene": {"options": genes, "hidden": len(genes) < 2}, "tau_s": track}

    def compute(self, state: State) -> MemoryResult | GeneFits:
        if "prior" in state.changed:
            return memory.refit(state.result, prior=state.prior, sampler="laplace")
        result, values = state.result, {name: state.values[name] for name in _BY_HAND}
        return GeneFits.of([fit.with_model(**values) if fit.traces.gene == state.gene else fit for fit in result.fits])

    def draw(self, state: State) -> View:
        fit = _of_gene(state.result, state.gene)
        if state.tab == POSTERIOR:
            panels = [charts.comparison_panel(state.result.fits), *charts.posterior_panels(fit)]
        elif state.tab == FAMILY:
            lineage = memory.simulate_lineage(fit.model, _GENERATIONS, cycle=1, rng=state.family)
            panels = charts.family_panels(lineage, fit.model)
        else:
            pairs = self.memo("pairs", [fit.traces], lambda: charts.pair_table(fit))
            panels = [charts.decay_panel(fit, state.cursor), *charts.pair_panels(fit, pairs, state.cursor)]
        return View(panels, f"{fit.traces.summary()}. Fitted: {fit.fitted.summary()}.")


def _of_gene(result: MemoryResult | GeneFits, gene: str) -> MemoryResult:
    return next(fit for fit in result.fits if fit.traces.gene == gene)


def _slider_values(result: MemoryResult | GeneFits, gene: str) -> dict[str, float]:
    model = _of_gene(result, gene).model
    return {name: getattr(model, name) for name in _BY_HAND}
