"""One simulated experiment, analysed as a real one would be."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from .. import icefase, phylotime
from ..core import check_choice, previews_as
from ..fatemap import Run
from ..icefase import IceFaseResult
from ..tree import Tree
from .scores import score, state_errors


class Methods(NamedTuple):
    tree: str | None  # None for the true tree
    fate_map: str


METHODS = {
    "default": Methods(tree="default", fate_map="default"),
    "quick": Methods(tree="paper", fate_map="default"),
    "paper": Methods(tree="paper", fate_map="paper"),
    "true tree": Methods(tree=None, fate_map="default"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trial(Run):
    """A simulated run, with the fate map that its barcodes gave back.

    Attributes
    ----------
    method : str
        As in `recover`.
    recovered : IceFaseResult
        The inferred map.
    plan : xarray.Dataset or None
        A sweep of designs on the same map, if the widget made one.
    errors : xarray.Dataset
        See `state_errors`.
    scores : dict
        See `score`.
    """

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
    """What tree do a simulated run's barcodes give? Phylotime, with the run's types and clock.

    Parameters
    ----------
    run : Run
        From `qw.fatemap.simulate`.
    method : {"default", "paper"}
        As in `qw.phylotime.infer`.

    Returns
    -------
    PhylotimeResult
        The tree, ready for `qw.icefase.infer`.

    Examples
    --------
    >>> from qfm_widgets import fatemap
    >>> run = fatemap.simulate("((A:6,B:6):2,C:8):2;", cells_per_type=20, rng=1)
    >>> cell_tree(run, method="paper").tree.n_leaves
    60
    """
    clock: dict[str, Any] = {"total_time": run.total_time, "start_time": run.start_time}
    return phylotime.infer(run.barcodes, cells=run.types, time_unit=run.fate_map.time_unit, method=method, **clock)


def inferred_tree(run: Run, method: str) -> Tree | phylotime.PhylotimeResult:
    check_choice("method", method, METHODS)
    tree_method = METHODS[method].tree
    return cell_tree(run, method=tree_method) if tree_method else run.tree


def recover(run: Run, *, method: str = "default") -> Trial:
    """How much of its true map does a simulated experiment give back? Infer the tree and the map, and score them.

    Parameters
    ----------
    run : Run
        From `qw.fatemap.simulate`.
    method : {"default", "paper", "quick", "true tree"}
        "quick" takes the paper's tree and then the default fate map. "true tree" shows what sampling alone costs.

    Returns
    -------
    Trial
        The run, with the `recovered` map, its `errors` by state and its `scores`.

    Examples
    --------
    >>> from qfm_widgets import fatemap
    >>> run = fatemap.simulate("((A:6,B:6):2,C:8):2;", rng=1)
    >>> recover(run, method="quick").scores["clades"]
    1.0
    """
    with previews_as(None):  # a half-refined cell tree is no preview of a trial
        tree = inferred_tree(run, method)
    recovered = icefase.infer(tree, run.types, method=METHODS[method].fate_map, time_unit=run.fate_map.time_unit)
    return Trial(**{field.name: getattr(run, field.name) for field in fields(Run)}, method=method, recovered=recovered)
