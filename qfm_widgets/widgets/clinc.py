"""The widget of CLiNC."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, cast

import pandas as pd

from .. import clinc
from ..charts import clinc as charts
from ..charts.panel import Panel, table_panel
from ..clinc import ClincGroups, ClincResult
from ..clinc.api import MAX_FDR, is_quick, marked_as_quick
from ..clinc.counts import MAX_CLONES, MAX_COUNT, MAX_TYPES
from ..core import natural_order, preview, previews_as
from ..io import TableLike
from .base import AnalysisWidget
from .controls import METHODS, action, checklist, choice, slider, toggle
from .state import State
from .view import View

HIERARCHY = "Hierarchy"
COUPLING = "Coupling"
VIOLATIONS = "Violations"
CLONES = "Clones"
GROUPS = "Groups"
JOINING = "Joining"
SIMULATE = "Simulate"
TABS = (HIERARCHY, COUPLING, VIOLATIONS, CLONES, GROUPS, JOINING, SIMULATE)
_TESTING = [HIERARCHY, VIOLATIONS, SIMULATE]
_ON_DATA = [tab for tab in TABS if tab != SIMULATE]
_FIGURES: Mapping[str, list[Callable[[ClincResult], Panel]]] = {
    HIERARCHY: [
        charts.hierarchy_panel, charts.covariance_panel, charts.transition_table,
        charts.triple_panel, charts.cost_panel,
    ],
    COUPLING: [charts.coupling_panel, charts.bias_panel, charts.coupling_table],
    VIOLATIONS: [charts.hierarchy_panel, charts.triple_panel, charts.violation_table],
    CLONES: [charts.clone_panel, charts.influence_table],
}  # fmt: skip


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
    result : ClincResult or ClincGroups
        The hierarchy and its violations at the present settings. With `by`, one for each group.

    Examples
    --------
    >>> ClincWidget(include=["Ery", "Meg", "B", "NK"]).result.clades["clade"].values.tolist()
    ['B+NK', 'Ery+Meg']
    """

    word = "clinc"
    shows = (ClincResult, ClincGroups)
    tabs = TABS
    main_slider = "fdr"

    by = choice("Split by", tabs=_ON_DATA, help="Analyse each time, condition or animal alone")
    group = choice("Group", effect="draw", help="The group that is shown")
    against = choice("Compare with", effect="draw", tabs=[GROUPS])
    fdr = slider(
        "False discovery rate", 0.02, 0.0001, 0.3, log=True, limits=(0, MAX_FDR), tabs=_TESTING,
        help="Among the triples that are called violated",
    )  # fmt: skip
    method = choice(
        "Method", "default", {**METHODS, "fit": "direct fit", "symmetry": "test of symmetry"}, tabs=_TESTING
    )
    step = slider("Join", 1, 1, 2, whole=True, play=True, limits=(1, MAX_TYPES), effect="draw", tabs=[JOINING])
    min_shared = slider(
        "Least shared clones", 0, 0, 500, whole=True, limits=(0, MAX_CLONES), tabs=[HIERARCHY, CLONES],
        help="Leave out types that share fewer clones with other types. The paper uses 200.",
    )  # fmt: skip
    min_reads = slider(
        "Least count", 0, 0, 1000, limits=(0, MAX_COUNT), step=1, tabs=[COUPLING, CLONES],
        help="A clone's cells or reads in a sample count as zero below this",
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
    def reanalyse(self, state: State) -> ClincResult | ClincGroups:
        """Count how often each transition wins against its rivals."""
        if isinstance(state.result, ClincGroups):
            return replace(state.result, groups={name: clinc.reanalyse(state.result[name]) for name in state.result})
        return clinc.reanalyse(state.result)

    include = checklist("Cell types", tabs=_ON_DATA)

    def __init__(self, counts: TableLike = None, **options: Any) -> None:
        super().__init__(counts, **options)

    def cell_types(self, state: State) -> list[str]:
        return list(state.result.counts.types)

    def adopt(self, result: ClincResult | ClincGroups) -> dict[str, Any]:
        shown = _group(result, "")
        tree = shown.hierarchy
        source, target = tree.names[list(shown.edges[0]) if shown.edges else tree.leaf_order[[0, -1]]]
        include = natural_order(result.settings["include"] or result.counts.types)
        by = result.settings["by"] or ""
        return {**super().adopt(result), "by": by, "include": include, "source": source, "target": target}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        shown = _group(state.result, state.group)
        tree = shown.hierarchy
        labels = charts.node_labels(tree)
        sources = {tree.names[node]: node for node in tree.preorder if tree.crossings[node].any()}
        source = sources.get(state.source, next(iter(sources.values())))
        groups = list(state.result) if isinstance(state.result, ClincGroups) else []
        group = state.group if state.group in groups else next(iter(groups), "")
        others = [name for name in groups if name != group]
        splits = _splits(state.result)
        return {
            "by": {"options": splits, "hidden": len(splits) == 1},
            "group": {"options": groups or [""], "hidden": not groups},
            "against": {"options": others or [""], "hidden": not others},
            "fdr": {"label": "Bootstrap quantile (the paper's FDR)"} if state.method == "paper" else {},
            "include": {"options": natural_order(state.result.counts.types)},
            "step": {"high": len(tree.types) - 1},
            "repair": {"disabled": state.method == "fit" and "The direct fit needs no repair."},
            "source": {"options": {name: labels[node] for name, node in sources.items()}},
            "target": {"options": {tree.names[v]: labels[v] for v in tree.preorder if tree.crossings[source, v]}},
        }

    def compute(self, state: State) -> ClincResult | ClincGroups:
        settings = self.settings_for(state)
        if set(settings["include"]) == set(state.result.counts.types):
            settings["include"] = None  # as in a first result, so that its fit is reused
        return clinc.infer(state.result, **settings)

    def draw(self, state: State) -> View:
        if state.tab == SIMULATE:
            return self._simulation(state)
        if state.tab == GROUPS:
            return self._groups(state)
        result = _group(state.result, state.group)
        view = self._one_result(state, result)
        if result is state.result:
            return view
        summary = f"{state.by} {state.group}: {result.summary()}"
        return replace(view, about=result, summary=summary, notes=state.result.notes)

    def _one_result(self, state: State, result: ClincResult) -> View:
        if state.tab == JOINING:
            step = min(state.step, result.joins.sizes["step"])
            return View([charts.joining_panel(result, step), charts.pooled_panel(result, step)])
        on_thresholds = state.tab in (HIERARCHY, VIOLATIONS)
        sources: list[Any] = [result] if on_thresholds else [result.evidence, result.hierarchy.names]
        panels = self.memo(state.tab, sources, lambda: [figure(result) for figure in _FIGURES[state.tab]])
        if state.tab == CLONES:
            return View(panels)
        if state.tab == COUPLING:
            return View(panels, tables=lambda: {name: _frame(result, name) for name in ("coupling", "bias")})
        return View(panels, related=charts.related_names(result, state.selection), tree=result.tree)

    def _groups(self, state: State) -> View:
        groups = state.result
        if not isinstance(groups, ClincGroups):
            caption = "Choose a column under Split by, to follow the clones across its groups and to compare two."
            if len(_splits(groups)) == 1:
                caption = "These clones have no times, conditions or animals. A sample sheet (samples=) gives them."
            whole = {"Group": ["all clones"], "Result": [groups.summary()], "Hierarchy": [groups.tree.to_newick()]}
            return View([table_panel("Groups", caption, pd.DataFrame(whole))])
        evidence = [result.evidence for result in groups.groups.values()]
        courses = self.memo("courses", [groups.settings["by"], *evidence], lambda: charts.course_panel(groups))
        if state.against not in groups.groups or not len(groups[state.against].moments.resampled):
            return View([courses])
        first = groups[state.group]
        second = groups[state.against]
        comparison = self.memo(GROUPS, [first, second], lambda: clinc.compare(first, second))
        panels = [
            courses,
            charts.difference_panel(comparison, state.group, state.against),
            charts.difference_table(comparison, state.group, state.against),
        ]
        summary = f"{state.by} {state.group} against {state.against}: {comparison.summary()}"
        return View(panels, summary, notes=groups.notes, about=comparison)

    def _simulation(self, state: State) -> View:
        tree = _group(state.result, state.group).hierarchy.to_tree()
        process = clinc.Process(tree, [(state.source, state.target, state.share)], state.label_error)
        sources = [tree.to_newick(), state.source, state.target, state.share, state.label_error, state.clones]
        may_fit = state.method in ("default", "fit")
        is_sketch = may_fit and is_quick(state.result)
        options = {"method": "symmetry" if is_sketch else state.method, "fdr": state.fdr, "repair": state.repair}

        def simulate() -> ClincResult | ClincGroups:
            if may_fit and not is_sketch:
                preview(lambda: marked_as_quick(state.result))  # this tab is then drawn with the quick test meanwhile
            with previews_as(None):
                return clinc.infer(clinc.simulate(process, state.clones, rng=0), **options)

        found = self.memo(f"{SIMULATE} {options['method']}", sources, simulate)
        if not options.items() <= found.settings.items():
            found = clinc.infer(found, **options)
        found = cast(ClincResult, marked_as_quick(found) if is_sketch else found)
        panels = [
            charts.process_panel(process),
            charts.hierarchy_panel(found, "Inferred from the simulated clones"),
            charts.recovery_table(process, found),
            self.memo("fingerprint", sources, lambda: charts.fingerprint_panel(process)),
            charts.triple_panel(found),
        ]
        return View(panels, related=charts.related_names(found, state.selection), about=found, tree=found.tree)


def _group(result: ClincResult | ClincGroups, name: str) -> ClincResult:
    """The result that is shown: the named group's, or else the first's."""
    if isinstance(result, ClincResult):
        return result
    return result.groups.get(name) or next(iter(result.groups.values()))


def _splits(result: ClincResult | ClincGroups) -> dict[str, str]:
    """The choices for `by`: the columns that have several values."""
    labels = result.counts.design.labels if result.counts.design else {}
    headers = [header for header, values in labels.items() if len(set(values)) > 1]
    if result.settings["by"]:
        headers.append(result.settings["by"])
    return {"": "nothing", **{header: header for header in headers}}


def _frame(result: ClincResult, name: str) -> pd.DataFrame:
    return getattr(result, name).to_dataframe().reset_index()
