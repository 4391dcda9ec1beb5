"""The widget of sister-cell memory."""

from collections.abc import Mapping
from typing import Any

from .. import memory
from ..charts import memory as charts
from ..charts import memory_lineage
from ..core import InputError, check_choice, check_number
from ..io import TableLike
from ..io.store import SavedWidget
from ..memory import GeneFits, LineageResult, MemoryResult
from .base import AnalysisWidget
from .controls import action, choice, setting, slider
from .rules import Values
from .state import State
from .tree_memory import TreeMemoryWidget
from .view import View

DECAY = "Decay"
CHECKS = "Checks"
POSTERIOR = "Posterior"
FAMILY = "Family"
LINEAGE = "Lineage"
_SYMBOLS = {"cv": "the CV", "lam": "λ", "rho": "ρ", "tau_s": "τ"}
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
    traces : table or result, optional
        Traces as `qw.memory.fit` takes them, or its result. By default, a simulated example.
        A result of `qw.memory.fit_tree` opens a `TreeMemoryWidget`.
    **options
        Options of `qw.memory.fit`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : MemoryResult, GeneFits or LineageResult
        The fit, with the sliders' values in each gene's `model`.

    Examples
    --------
    >>> widget = MemoryWidget(lam=0.2)
    >>> widget.result.model.lam, widget.result.fitted.lam > 0.5
    (0.2, True)
    """

    word = "memory"
    shows = (MemoryResult, GeneFits, LineageResult)
    tabs = (DECAY, CHECKS, POSTERIOR, FAMILY, LINEAGE)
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

    def __new__(cls, traces: TableLike = None, *data: Any, **options: Any) -> Any:
        """The memory of genes on a tree has controls and figures of its own."""
        if isinstance(traces.result if isinstance(traces, SavedWidget) else traces, memory.TreeMemory):
            return TreeMemoryWidget(traces, *data, **options)
        return super().__new__(cls)

    def __init__(self, traces: TableLike = None, **options: Any) -> None:
        super().__init__(traces, **options)

    @action("Fit", uses=["sampler"])
    def fit(self, state: State) -> MemoryResult | GeneFits:
        """Fit again, and put the sliders at the fitted values."""
        return memory.fit(state.result, prior=state.prior, sampler=state.sampler)

    def adopt(self, result: MemoryResult | GeneFits | LineageResult) -> dict[str, Any]:
        if isinstance(result, LineageResult):
            return {"tab": LINEAGE}
        moved = {fit.traces.gene: _moved(fit) for fit in result.fits}
        return {
            "prior": result.settings["prior"],
            "sampler": result.settings["sampler"],
            "gene": result.fits[0].traces.gene,
            "by_hand": {gene: values for gene, values in moved.items() if values},
        }

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        if isinstance(state.result, LineageResult):
            return {
                name: {"hidden": True} for name in (*_BY_HAND, "gene", "cursor", "family", "prior", "sampler", "fit")
            }
        genes = [fit.traces.gene for fit in state.result.fits]
        fit = _of_gene(state.result, state.gene)
        controls: dict[str, dict[str, Any]] = {name: {"value": value} for name, value in _sliders(state, fit).items()}
        cycle = fit.traces.cycle
        controls["tau_s"] |= {"low": float(f"{cycle / 100:.1g}"), "high": float(f"{2 * cycle:.1g}")}
        controls["gene"] = {"options": genes, "hidden": len(genes) < 2}
        return controls

    def edit(self, state: State, name: str, value: Any) -> Values:
        if isinstance(state.result, LineageResult) and name in (*_BY_HAND, "by_hand"):
            raise InputError("With one value for each cell there is no model to change.")
        if name == "by_hand":
            for gene in value:
                check_choice("gene", gene, [fit.traces.gene for fit in state.result.fits])
        if name in _BY_HAND:
            return {"by_hand": {**state.by_hand, state.gene: {**state.by_hand.get(state.gene, {}), name: value}}}
        return {name: value}

    def compute(self, state: State) -> MemoryResult | GeneFits | LineageResult:
        result = state.result
        if isinstance(result, LineageResult):
            return result
        if "prior" in state.changed:
            result = memory.fit(result, prior=state.prior, sampler="laplace")
        return GeneFits.of([fit.with_model(**_sliders(state, fit)) for fit in result.fits])

    def draw(self, state: State) -> View:
        if isinstance(state.result, LineageResult):
            return self._draw_lineage(state.result.lineage, state.result)
        fit = _of_gene(state.result, state.gene)
        if state.tab == LINEAGE and fit.traces.lineage is not None:
            return self._draw_lineage(fit.traces.lineage, fit)
        if state.tab == LINEAGE:
            panels = [memory_lineage.pairs_only_panel(fit)]
        elif state.tab == CHECKS:
            panels = charts.check_panels(fit)
        elif state.tab == POSTERIOR:
            panels = [charts.comparison_panel(state.result.fits), *charts.posterior_panels(fit)]
        elif state.tab == FAMILY:
            lineage = memory.simulate_lineage(fit.model, _GENERATIONS, cycle=1, rng=state.family)
            panels = charts.family_panels(lineage, fit.model)
        else:
            pairs = self.memo("pairs", [fit.traces], lambda: charts.pair_table(fit))
            panels = [charts.decay_panel(fit, state.cursor), *charts.pair_panels(fit, pairs, state.cursor)]
        return View(panels, _headline(fit))

    def _draw_lineage(self, lineage: memory.Lineage, result: MemoryResult | LineageResult) -> View:
        assert result.relatives is not None
        assert result.persistence is not None
        trees = self.memo("trees", [lineage], lambda: memory_lineage.trees_panel(lineage))
        headline = f"{lineage.summary()}. {memory_lineage.how_long(result.persistence)}"
        return View([memory_lineage.relatives_panel(result.relatives), trees], headline)


def _headline(fit: MemoryResult) -> str:
    doubted = [symbol for name, symbol in _SYMBOLS.items() if name in fit.untrusted]
    warning = f"Not to be trusted: {', '.join(doubted)}. " if doubted else ""
    raw = f"The pairs' means correlate by {fit.correlation_of_means:.2f}."
    return f"{fit.traces.summary()}. {warning}Fitted: {fit.fitted.summary()}. {raw}"


def _of_gene(result: MemoryResult | GeneFits, gene: str) -> MemoryResult:
    return next(fit for fit in result.fits if fit.traces.gene == gene)


def _sliders(state: State, fit: MemoryResult) -> dict[str, float]:
    fitted = {name: getattr(fit.fitted, name) for name in _BY_HAND}
    return fitted | state.by_hand.get(fit.traces.gene, {})


def _moved(fit: MemoryResult) -> dict[str, float]:
    values = {name: float(getattr(fit.model, name)) for name in _BY_HAND}
    return {name: value for name, value in values.items() if value != getattr(fit.fitted, name)}
