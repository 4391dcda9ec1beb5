"""The widget of CLiNC."""

from collections.abc import Callable, Mapping
from typing import Any

from .. import clinc
from ..charts import clinc as charts
from ..charts.panel import Panel
from ..clinc import ClincResult
from ..clinc.api import MAX_FDR
from ..core import natural_order
from ..io import TableLike
from .base import AnalysisWidget
from .controls import METHODS, action, checklist, choice, slider, toggle
from .state import State
from .view import View

HIERARCHY, VIOLATIONS, CLONES, JOINING, SIMULATE = TABS = ("Hierarchy", "Violations", "Clones", "Joining", "Simulate")
_TESTING = [HIERARCHY, VIOLATIONS, SIMULATE]
_ON_DATA = [HIERARCHY, VIOLATIONS, CLONES, JOINING]


class ClincWidget(AnalysisWidget):
    """Is differentiation a tree, or can a type be reached by two routes? A hierarchy of types from clone counts.

    `selection` holds names of types, clades ("A+B"), transitions ("A -> B"), triples ("A, B | C") and clones.
    The Simulate tab draws new clones on the result's tree, and leaves `result` as it is.

    Parameters
    ----------
    counts : table or ClincResult, optional
        Counts as `qw.clinc.infer` takes them, or its result. By default, a simulated example.
    **options
        Options of `qw.clinc.infer`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : ClincResult
        The hierarchy and its violations at the present settings.

    Examples
    --------
    >>> ClincWidget(include=["Ery", "Meg", "B", "NK"]).result.clades["clade"].values.tolist()
    ['B+NK', 'Ery+Meg']
    """

    word = "clinc"
    shows = (ClincResult,)
    tabs = TABS
    main_slider = "fdr"

    fdr = slider(
        "False discovery rate", 0.02, 0.0001, 0.3, log=True, limits=(0, MAX_FDR), tabs=_TESTING,
        help="Among the triples that are called violated",
    )  # fmt: skip
    method = choice("Method", "default", {**METHODS, "fit": "direct fit"}, tabs=_TESTING)
    step = slider("Join", 1, 1, 2, whole=True, play=True, limits=(1, clinc.MAX_TYPES), effect="draw", tabs=[JOINING])
    min_shared = slider(
        "Least shared clones", 0, 0, 500, whole=True, limits=(0, clinc.MAX_CLONES), tabs=[HIERARCHY, CLONES],
        help="Leave out types that share fewer clones with other types. The paper uses 200.",
    )  # fmt: skip
    repair = toggle(
        "Repair the tree", True, tabs=[VIOLATIONS], help="Put back a branch that a transition has displaced"
    )
    source = choice("From", effect="draw", tabs=[SIMULATE])
    target = choice("To", effect="draw", tabs=[SIMULATE])
    share = slider("Share of the target's cells", 0.2, 0, 0.5, step=0.01, effect="draw", tabs=[SIMULATE])
    label_error = slider("Mislabelled cells", 0.0, 0, 0.5, step=0.01, effect="draw", tabs=[SIMULATE])
    clones = slider("Clones", 5000, 200, 20_000, log=True, whole=True, effect="draw", tabs=[SIMULATE])

    @action("Reanalyse 100 resamples", tabs=[HIERARCHY])
    def reanalyse(self, state: State) -> ClincResult:
        """Count how often each transition wins against its rivals."""
        return clinc.reanalyse(state.result)

    include = checklist("Cell types", tabs=_ON_DATA)

    def __init__(self, counts: TableLike = None, **options: Any) -> None:
        super().__init__(counts, **options)

    def cell_types(self, state: State) -> list[str]:
        return list(state.result.counts.types)

    def adopt(self, result: ClincResult) -> dict[str, Any]:
        tree = result.hierarchy
        source, target = tree.names[list(result.edges[0]) if result.edges else tree.leaf_order[[0, -1]]]
        include = natural_order(result.settings["include"] or result.counts.types)
        return {**super().adopt(result), "include": include, "source": source, "target": target}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        tree = state.result.hierarchy
        labels = charts.node_labels(tree)
        sources = {tree.names[node]: node for node in tree.preorder if tree.crossings[node].any()}
        source = sources.get(state.source, next(iter(sources.values())))
        return {
            "fdr": {"label": "Bootstrap quantile (the paper's FDR)"} if state.method == "paper" else {},
            "include": {"options": natural_order(state.result.counts.types)},
            "step": {"high": len(tree.types) - 1},
            "repair": {"disabled": state.method == "fit" and "The direct fit needs no repair."},
            "source": {"options": {name: labels[node] for name, node in sources.items()}},
            "target": {"options": {tree.names[v]: labels[v] for v in tree.preorder if tree.crossings[source, v]}},
        }

    def compute(self, state: State) -> ClincResult:
        return clinc.infer(state.result, **self.settings_for(state))

    def draw(self, state: State) -> View:
        result: ClincResult = state.result
        if state.tab == SIMULATE:
            return self._simulation(state)
        if state.tab == JOINING:
            step = min(state.step, result.joins.sizes["step"])
            return View([charts.joining_panel(result, step), charts.pooled_panel(result, step)])
        panels = self.memo(state.tab, [result], lambda: _panels(result, state.tab))
        if state.tab == CLONES:
            return View(panels)
        return View(panels, related=charts.related_names(result, state.selection), tree=result.tree)

    def _simulation(self, state: State) -> View:
        tree = state.result.tree
        method = state.method
        process = clinc.Process(tree, [(state.source, state.target, state.share)], state.label_error)
        sources = [tree.to_newick(), state.source, state.target, state.share, state.label_error, state.clones, method]
        options = {"method": method, "fdr": state.fdr, "repair": state.repair}
        found = self.memo(
            SIMULATE, sources, lambda: clinc.infer(clinc.simulate(process, state.clones, rng=0), **options)
        )
        if not options.items() <= found.settings.items():
            found = clinc.infer(found, **options)
        inferred = charts.hierarchy_panel(found, "Inferred from the simulated clones")
        panels = [
            charts.process_panel(process),
            charts.fingerprint_panel(process),
            inferred,
            charts.triple_panel(found),
        ]
        return View(panels, related=charts.related_names(found, state.selection), about=found, tree=found.tree)


def _panels(result: ClincResult, tab: str) -> list[Panel]:
    figures: Mapping[str, list[Callable[[ClincResult], Panel]]] = {
        HIERARCHY: [
            charts.hierarchy_panel, charts.covariance_panel, charts.transition_table,
            charts.triple_panel, charts.cost_panel,
        ],
        VIOLATIONS: [charts.hierarchy_panel, charts.triple_panel, charts.violation_table],
        CLONES: [charts.clone_panel, charts.influence_table],
    }  # fmt: skip
    return [figure(result) for figure in figures[tab]]
