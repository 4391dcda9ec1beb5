"""One simulated experiment, analysed as a real one would be."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import pandas as pd
import xarray as xr

from .. import icefase, phylotime
from ..core import check_choice, previews_as
from ..fatemap import Run
from ..icefase import IceFaseResult
from ..tree import Tree
from .scores import score, state_errors

# The method for the cell tree (None for the true tree), and that for the fate map.
METHODS = {
    "default": ("default", "default"),
    "quick": ("paper", "default"),
    "paper": ("paper", "paper"),
    "true tree": (None, "default"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trial(Run):
    """A simulated run with the fate map that its barcodes gave back."""

    kind = "study.trial"
    method: str
    recovered: IceFaseResult
    plan: xr.Dataset | None = None  # a sweep of designs on the same map, if one was made

    @cached_property
    def errors(self) -> xr.Dataset:
        return state_errors(self, self.recovered)

    @cached_property
    def scores(self) -> dict[str, float]:
        return score(self, self.recovered)

    def tables(self) -> dict[str, pd.DataFrame]:
        extra = {"errors": self.errors, **({} if self.plan is None else {"plan": self.plan})}
        return super().tables() | {name: table.to_dataframe().reset_index() for name, table in extra.items()}


def cell_tree(run: Run, *, method: str = "default") -> phylotime.PhylotimeResult:
    """Phylotime on a run's barcodes, with the run's types and clock.

    >>> from qfm_widgets import fatemap
    >>> run = fatemap.simulate("((A:6,B:6):2,C:8):2;", cells_per_type=20, rng=1)
    >>> cell_tree(run, method="paper").tree.n_leaves
    60
    """
    clock: dict[str, Any] = {"total_time": run.total_time, "start_time": run.start_time}
    return phylotime.infer(run.barcodes, cells=run.types, time_unit=run.fate_map.time_unit, method=method, **clock)


def inferred_tree(run: Run, method: str) -> Tree:
    check_choice("method", method, METHODS)
    tree_method = METHODS[method][0]
    return cell_tree(run, method=tree_method).tree if tree_method else run.tree


def recover(run: Run, *, method: str = "default") -> Trial:
    """Infer the cell tree and the fate map from a run's barcodes, and score them against the truth.

    `method` is "default", "paper", "quick" (the paper's tree, then the default fate map) or "true tree" (which shows
    what sampling alone costs).

    >>> from qfm_widgets import fatemap
    >>> run = fatemap.simulate("((A:6,B:6):2,C:8):2;", rng=1)
    >>> recover(run, method="quick").scores["clades"]
    1.0
    """
    with previews_as(None):  # a half-refined cell tree is no preview of a trial
        tree = inferred_tree(run, method)
    recovered = icefase.infer(tree, run.types, method=METHODS[method][1], time_unit=run.fate_map.time_unit)
    return Trial(**{field.name: getattr(run, field.name) for field in fields(Run)}, method=method, recovered=recovered)
