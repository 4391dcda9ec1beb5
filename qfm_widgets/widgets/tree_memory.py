"""The widget of the genes that cells remember."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import memory
from .._registry import ANALYSES
from ..charts import expression as charts
from ..core import InputError
from ..io import TableLike
from ..memory import TreeMemory
from ..memory.expression.result import DISCOVERY
from .base import AnalysisWidget
from .controls import choice, slider, text
from .rules import Values
from .state import State
from .view import View

RANKING = "Ranking"
ALL_GENES = "All genes"
_GENES_A_PAGE = 20
_ORDERS = {"evidence": "clearest first", "longest": "longest memory first", "shortest": "shortest memory first"}


class TreeMemoryWidget(AnalysisWidget):
    """Which genes do cells remember, and for how long? The genes ranked, and the chosen gene's decay.

    `qw.MemoryWidget` and `qw.show` open it on a result of `qw.memory.fit_tree`. Once it is linked to a Phylotime widget
    that has the expression, the chosen gene colours that tree.

    Parameters
    ----------
    tree : TreeMemory, or what `qw.memory.fit_tree` takes, optional
        By default, a simulated example.
    expression : AnnData or table, optional
        With a tree, the cells' expression.
    **options
        Options of `qw.memory.fit_tree`, and any of the settings below. Each setting is an attribute as well.

    Attributes
    ----------
    result : TreeMemory
        The result on show.

    Examples
    --------
    >>> TreeMemoryWidget(gene="GENE3").gene
    'gene3'
    """

    word = "memory"
    _analysis = replace(
        ANALYSES["memory"],
        title="Memory of genes",
        widget="TreeMemoryWidget",
        entry="memory:fit_tree",
        citation=f"the package's own, after {ANALYSES['memory'].citation}",
    )
    shows = (TreeMemory,)
    tabs = (RANKING, ALL_GENES)
    passes_on = {"gene": "colour_by"}

    gene = text("Gene", effect="draw", help="The name of the chosen gene")
    order = choice("Order", "evidence", _ORDERS, effect="draw", help="By half-life, only remembered genes are listed")
    page = slider("Page", 1, 1, 2, whole=True, limits=(1, 1e6), effect="draw", tabs=[RANKING])

    def __init__(self, tree: Any = None, expression: TableLike = None, **options: Any) -> None:
        super().__init__(memory.example_tree() if tree is None else tree, expression, **options)

    def adopt(self, result: TreeMemory) -> dict[str, Any]:
        return {"gene": str(result.ranked().index[0])}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        has_half_lives = bool(
            ((state.result.genes["q"] <= DISCOVERY) & state.result.genes["half_life"].notnull()).any()
        )
        names = self.memo("names", [state.result], lambda: state.result.ranked().index.tolist())
        pages = self._pages(state)
        return {
            "gene": {"suggestions": names},
            "order": {"options": _ORDERS if has_half_lives else ["evidence"], "hidden": not has_half_lives},
            "page": {"high": max(pages, 2), "value": min(state.page, pages), "hidden": pages == 1},
        }

    def edit(self, state: State, name: str, value: Any) -> Values:
        if name == "order":
            return {"order": value, "page": 1}
        genes = state.result.genes.indexes["gene"]
        if name != "gene" or value in genes:
            return {name: value}
        matches = genes[genes.str.lower() == value.strip().lower()]
        if matches.empty:
            raise InputError(f"The result has no gene called {value!r}.")
        return {"gene": str(matches[0])}

    def draw(self, state: State) -> View:
        result = state.result
        ranked = self._ordered(state)
        summary = f"{result.summary()}. {_about(result, state.gene)}"
        if state.tab == ALL_GENES:
            return View([self._overview(state), charts.gene_table(result, ranked)], summary)
        first = (state.page - 1) * _GENES_A_PAGE
        ranking = charts.ranking_panel(result, ranked.iloc[first : first + _GENES_A_PAGE], state.gene)
        has_decay = result.decay.sizes["distance"] > 1  # clone labels know one degree of kinship
        return View([ranking, charts.decay_panel(result, state.gene) if has_decay else self._overview(state)], summary)

    def _overview(self, state: State) -> Any:
        return charts.overview_panel(self.memo("ranked", [state.result], state.result.ranked), state.gene, span=0.5)

    def _ordered(self, state: State) -> pd.DataFrame:
        return self.memo("ordered", [state.result, state.order], lambda: _in_order(state.result, state.order))

    def _pages(self, state: State) -> int:
        return max(1, int(np.ceil(len(self._ordered(state)) / _GENES_A_PAGE)))


def _in_order(result: TreeMemory, order: str) -> pd.DataFrame:
    """By half-life, a gene stands where its interval says that it surely does: noise cannot carry it to the top."""
    ranked = result.ranked().dropna(subset="p")
    if order == "evidence":
        return ranked
    remembered = ranked[ranked["q"] <= DISCOVERY]
    if order == "longest":
        return remembered.sort_values("half_life_low", ascending=False, kind="stable")
    return remembered.sort_values("half_life_high", kind="stable")


def _about(result: TreeMemory, gene: str) -> str:
    row = {name: float(value) for name, value in result.genes.sel(gene=gene).items()}
    if np.isnan(row["q"]):
        return f"{gene} varies in too few cells to test."
    head = f"{gene}: q = {row['q']:.2g}" if row["q"] else f"{gene}: q < 1e-300"
    if np.isnan(row["half_life"]):
        return f"{head}, correlation {row['correlation']:.2f}."
    low = row["half_life_low"]
    high = row["half_life_high"]
    if low > 0 and np.isfinite(high):
        life = f"{row['half_life']:.3g} (90%: {low:.3g} to {high:.3g})"
    elif low > 0 or np.isfinite(high):
        life = f"above {low:.3g}" if low > 0 else f"below {high:.3g}"
    else:
        return f"{head}; this tree cannot tell its half-life."
    return f"{head}, half-life ({result.time_unit}) {life}."
