"""The widget of sister-cell memory."""

from collections.abc import Mapping
from typing import Any

from .. import memory
from ..charts import memory as charts
from ..core import InputError, check_choice, check_number
from ..io import TableLike
from ..memory import GeneFits, MemoryResult
from .base import AnalysisWidget
from .controls import action, choice, setting, slider
from .rules import Values
from .state import State
from .view import View

DECAY, POSTERIOR, FAMILY = "Decay", "Posterior", "Family"
_BY_HAND = ("lam", "rho", "cv", "tau_s")
_GENERATIONS = 6

_SLIDER: dict[str, Any] = {"effect": "draw", "saved": False}  # each shows the chosen gene's entry in `by_hand`


def _checked_by_hand(by_hand: Any) -> dict[str, dict[str, float]]:
    if not isinstance(by_hand, Mapping) or not all(isinstance(values, Mapping) for values in by_hand.values()):
        raise InputError(f"by_hand must map genes to values, as in {{'Dstn': {{'lam': 0.5}}}}, not {by_hand!r}.")
    for name in (name for values in by_hand.values() for name in values):
        check_choice("parameter", name, _BY_HAND)
    return {gene: {name: check_number(name, value) for name, value in by_hand[gene].items()} for gene in by_hand}


class MemoryWidget(AnalysisWidget):
    """How long do related cells stay alike? The decay of their correlation, and the model behind it.

    `selection` holds the names of pairs. The sliders change the chosen gene's `model`; `fit()`, or the Fit button, fits
    again and puts them back.

    Parameters
    ----------
    traces : table, MemoryResult or GeneFits, optional
        Traces as `qw.memory.fit` takes them, or its result. By default, a simulated example.
    **options
        Options of `qw.memory.fit`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : MemoryResult or GeneFits
        The fit, with the sliders' values in each gene's `model`.

    Examples
    --------
    >>> widget = MemoryWidget(lam=0.2)
    >>> widget.result.model.lam, widget.result.fitted.lam > 0.5
    (0.2, True)
    """

    word = "memory"
    shows = (MemoryResult, GeneFits)
    tabs = (DECAY, POSTERIOR, FAMILY)
    main_slider = "lam"

    by_hand = setting(
        {},
        _checked_by_hand,
        effect="adjust",
        help="For each gene, the parameters that a slider has moved from the fit.",
    )
    gene = choice("Gene", effect="draw")
    lam = slider("λ: shared level", 0.9, 0, 1, step=0.005, limits=(-1, 1), tabs=[DECAY, FAMILY], **_SLIDER)
    rho = slider("ρ: shared fluctuations", 0.4, -0.5, 1, step=0.005, limits=(-1, 1), tabs=[DECAY], **_SLIDER)
    cv = slider("CV of the levels", 0.4, 0, 1.5, step=0.005, limits=(0, 1e6), tabs=[DECAY, FAMILY], **_SLIDER)
    tau_s = slider("Time scale τ (h)", 2.0, 0.1, 30, log=True, limits=(0.001, 1e9), tabs=[DECAY], **_SLIDER)
    cursor = slider("Cursor (% of the cycle)", 0, 0, 100, step=2, play=True, effect="browser", tabs=[DECAY])
    family = slider("Simulated family", 1, 1, 20, whole=True, effect="draw", tabs=[FAMILY])
    prior = choice("Prior", "weak", {"weak": "weak", "paper": "as in the paper"}, tabs=[POSTERIOR])
    sampler = choice(
        "Sampler for Fit", "laplace", {"laplace": "Laplace (quick)", "nuts": "NUTS (exact)"}, effect="draw"
    )

    def __init__(self, traces: TableLike = None, **options: Any) -> None:
        super().__init__(traces, **options)

    @action("Fit", uses=["sampler"])
    def fit(self, state: State) -> MemoryResult | GeneFits:
        """Fit again, and put the sliders at the fitted values."""
        return memory.refit(state.result, prior=state.prior, sampler=state.sampler)

    def adopt(self, result: MemoryResult | GeneFits) -> dict[str, Any]:
        moved = {fit.traces.gene: _moved(fit) for fit in result.fits}
        return {
            "prior": result.settings["prior"],
            "sampler": result.settings["sampler"],
            "gene": result.fits[0].traces.gene,
            "by_hand": {gene: values for gene, values in moved.items() if values},
        }

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        genes = [fit.traces.gene for fit in state.result.fits]
        fit = _of_gene(state.result, state.gene)
        controls: dict[str, dict[str, Any]] = {name: {"value": value} for name, value in _sliders(state, fit).items()}
        cycle = fit.traces.cycle
        controls["tau_s"] |= {"low": float(f"{cycle / 100:.1g}"), "high": float(f"{2 * cycle:.1g}")}
        controls["gene"] = {"options": genes, "hidden": len(genes) < 2}
        return controls

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "by_hand":
            for gene in value:
                check_choice("gene", gene, [fit.traces.gene for fit in state.result.fits])
        if name in _BY_HAND:
            return {"by_hand": {**state.by_hand, state.gene: {**state.by_hand.get(state.gene, {}), name: value}}}
        return {name: value}

    def compute(self, state: State) -> MemoryResult | GeneFits:
        result = state.result
        if "prior" in state.changed:
            result = memory.refit(result, prior=state.prior, sampler="laplace")
        return GeneFits.of([fit.with_model(**_sliders(state, fit)) for fit in result.fits])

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


def _sliders(state: State, fit: MemoryResult) -> dict[str, float]:
    fitted = {name: getattr(fit.fitted, name) for name in _BY_HAND}
    return fitted | state.by_hand.get(fit.traces.gene, {})


def _moved(fit: MemoryResult) -> dict[str, float]:
    values = {name: float(getattr(fit.model, name)) for name in _BY_HAND}
    return {name: value for name, value in values.items() if value != getattr(fit.fitted, name)}
