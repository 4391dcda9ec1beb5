"""The entry points of CLiNC."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core import (
    InputError,
    RngLike,
    check_choice,
    check_count,
    check_limit,
    check_number,
    is_simulated,
    keeping_settings,
    run_tasks,
    seed_from,
    stream,
)
from . import direct_fit
from .analysis import analyse, arrow, find, joined
from .moments import Moments, measure, pair_errors
from .reading import read
from .result import ClincResult

METHODS = ("default", "paper", "fit")
MAX_FDR = 0.5
_RESAMPLES = {"default": 200, "paper": 5000, "fit": 200}
_LEAST_FOR_PAPER, _MOST_RESAMPLES = 100, 10_000


@keeping_settings
def infer(
    counts: Any,
    *,
    fdr: float = 0.02,
    method: str = "default",
    include: Sequence[str] | None = None,
    min_shared: int = 0,
    repair: bool = True,
    resamples: int | None = None,
    layout: str | None = None,
    columns: dict[str, str] | None = None,
    types: Sequence[str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> ClincResult:
    """Infer a hierarchy of cell types, and transitions across it, from the cells of each clone in each type.

    counts: a clones x types table or matrix, a table with a row for each cell, AnnData with obsm["X_clone"],
        or an earlier result, which keeps the settings that are not named.
    fdr: the false discovery rate among violated triples. With method "paper" it is a bootstrap quantile.
    method: "default" (z-scores), "paper" (the authors' bootstrap rule) or "fit" (a direct fit, with shares).
    include: the types to analyse; by default, all.
    min_shared: leave out types that share fewer clones than this with other types. The paper uses 200.
    repair: put back a branch that a transition has pulled out of place.
    resamples: of the bootstrap; by default 200, or 5,000 with method "paper".
    layout: "wide", "long" or "transposed", where the table leaves it unclear.
    columns: your headers for "clone", "type" and "count".
    types: the names of the columns of a bare matrix.

    >>> from qfm_widgets.clinc import EXAMPLE, simulate
    >>> result = infer(simulate(EXAMPLE, 20_000, rng=1))
    >>> result.transitions["source"].item(), result.transitions["target"].item()
    ('Baso+Eos', 'Neu')
    """
    check_choice("method", method, METHODS)
    if isinstance(include, str):
        raise InputError(f"include must be a list of types, not the text {include!r}.")
    least = _LEAST_FOR_PAPER if method == "paper" else 0
    settings: dict[str, Any] = {
        "fdr": check_number("fdr", fdr, 0, MAX_FDR, above=True),
        "method": method,
        "include": None if include is None else sorted(map(str, include)),
        "min_shared": check_count("min_shared", min_shared),
        "repair": bool(repair),
        "resamples": None if resamples is None else check_count("resamples", resamples, least, _MOST_RESAMPLES),
        "rng": seed_from(rng),
    }
    earlier = counts if isinstance(counts, ClincResult) else None
    checked = earlier.counts if earlier else read(counts, layout=layout, columns=columns, types=types)
    kept, notes = checked.usable_types(settings["include"], settings["min_shared"])
    if method == "fit":
        check_limit("cell types for method='fit'", len(kept), direct_fit.MAX_FIT_TYPES, "Choose some with include=.")
    n_resamples = _RESAMPLES[method] if resamples is None else settings["resamples"]
    wanted = (kept, n_resamples, settings["rng"])
    if earlier and (earlier.moments.types.tolist(), len(earlier.moments.resampled), earlier.seed) == wanted:
        moments, fit = earlier.moments, earlier.fit
    else:
        moments, fit = measure(checked.of_types(kept), *wanted, executor), None
    fit = (fit or _fit(checked.of_types(kept), moments)) if method == "fit" else None
    result = analyse(checked, moments, fit, settings, [*checked.notes, *notes])
    return replace(result, simulated=is_simulated(counts), receipt=checked.receipt, colours=checked.colours)


def _fit(matrix: Any, moments: Moments) -> direct_fit.Fit:
    return direct_fit.fit(moments, pair_errors(matrix, moments), joined(moments))


def reanalyse(result: ClincResult, *, runs: int = 100, executor: Executor | None = None) -> ClincResult:
    """Repeat the whole analysis on resamples of the clones, and add `recurs` to the clades and the transitions.

    `support` asks whether a transition's own evidence holds. `recurs` is stricter and slower: the share of
    resamples in which the same clades are its source and target, and it wins against every rival.

    >>> from qfm_widgets.clinc import example
    >>> bool(reanalyse(example(), runs=5).transitions["recurs"] > 0.5)
    True
    """
    tasks = range(check_count("runs", runs, 1, _MOST_RESAMPLES))
    inputs = (result.counts.of_types(result.moments.types), result.moments.types.tolist(), dict(result.settings))
    found = run_tasks(partial(_reanalysis, *inputs), tasks, label="Reanalysing resamples", executor=executor)

    def recurs(names: Any) -> np.ndarray:
        return np.array([np.mean([name in names_found for names_found in found]) for name in names])

    arrows = [arrow(result.hierarchy, edge) for edge in result.edges]
    return replace(
        result,
        clades=result.clades.assign(recurs=("clade", recurs(result.clades["clade"].values))),
        transitions=result.transitions.assign(recurs=("transition", recurs(arrows))),
    )


def _reanalysis(matrix: Any, types: list[str], settings: dict[str, Any], run: int) -> set[str]:
    """The names of the clades and the transitions of one resample."""
    generator, method = stream(settings["rng"], run), settings["method"]
    matrix = matrix[generator.integers(matrix.shape[0], size=matrix.shape[0])]
    if not matrix.count_nonzero(axis=0).all():
        return set()
    moments = measure(matrix, types, 5 * _LEAST_FOR_PAPER * (method == "paper"), seed_from(generator))
    fit = _fit(matrix, moments) if method == "fit" else None
    found = find(moments, fit, method, settings["fdr"], settings["repair"])
    edges = [edge for each in found.transitions for edge in (each.edge, *each.alternatives)]
    return {*found.hierarchy.names, *(arrow(found.hierarchy, edge) for edge in edges)}
