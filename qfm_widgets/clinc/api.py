"""The entry points of CLiNC."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core import (
    Floats,
    InputError,
    Note,
    Result,
    RngLike,
    caution,
    check_choice,
    check_count,
    check_limit,
    check_number,
    keeping_settings,
    preview,
    previews_as,
    remark,
    run_tasks,
    seed_from,
    stream,
)
from ..io import TableLike
from .analysis import accepted, analyse, fitted, tries_fit
from .counts import Counts
from .evidence import Evidence, gather, needs
from .findings import arrow, find
from .groups import ClincGroups
from .label_error import checked_confusion, checked_purity
from .reading import read
from .result import ClincResult

METHODS = ("default", "paper", "fit", "symmetry")
MAX_FDR = 0.5
MAX_GROUPS = 100
QUICK = remark("provisional", "This is the quick test of symmetry. The direct fit is still running.")
_LEAST_FOR_PAPER = 100  # resamples; its rule needs their quantiles
_PAPER_IN_REANALYSIS = 500
_MOST_RESAMPLES = 10_000


@keeping_settings
def infer(
    counts: Any,
    *,
    samples: TableLike = None,
    by: str | None = None,
    fdr: float = 0.02,
    method: str = "default",
    include: Sequence[str] | None = None,
    min_shared: int = 0,
    min_reads: float = 0,
    min_share: float = 0,
    confusion: TableLike = None,
    purity: Mapping[str, float] | None = None,
    weigh_clones: bool = True,
    repair: bool = True,
    resamples: int | None = None,
    layout: str | None = None,
    columns: dict[str, str] | None = None,
    types: Sequence[str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> ClincResult | ClincGroups:
    """Which cell types share a progenitor, and can a type be reached by two routes?

    Infers a hierarchy of the types, and transitions across it, from the cells of each clone in each type.

    Parameters
    ----------
    counts : table, matrix, AnnData, a list of them, or a result
        The cells or reads of each clone in each type, in any form that `read` takes. A list holds one table for
        each animal. An earlier result keeps the settings that are not named.
    samples : table, optional
        A sample sheet, with `sample` and `type`, and any of `animal`, `time` and `condition`. The columns of
        `counts` are then samples.
    by : str, optional
        "time", "condition", "animal" or the header of a column. Each of its groups is analysed alone.
    fdr : float
        The false discovery rate among violated triples. With method "paper" it is a bootstrap quantile.
    method : {"default", "fit", "symmetry", "paper"}
        "fit" fits the tree and its transitions directly, and gives their shares. "symmetry" tests each triple and
        covers the violations with transitions. The default takes the fit where it describes the data, and otherwise
        the test. "paper" is the authors' procedure.
    include : list of str, optional
        The types to analyse. By default, all.
    min_shared : int
        Leave out types that share fewer clones than this with other types. The paper uses 200.
    min_reads : float
        Take a clone's count in a sample as zero if it is below this.
    min_share : float
        Take it as zero if it is below this share of the sample's total, such as 0.0005.
    confusion : table or dict, optional
        Known errors of labelling: a row for each true type, with its cells or shares under each label.
    purity : dict, optional
        For sorted types, the share of each sample's cells that are of its type. The rest are taken to come from the
        other types in proportion to their counts. Give this or `confusion`.
    weigh_clones : bool
        Give the largest clones less weight, so that a few cannot decide the result. The paper's method never does,
        and neither does the default once it has turned the fit down.
    repair : bool
        In the test of symmetry, put back a branch that a transition has pulled out of place.
    resamples : int, optional
        Of the bootstrap. By default 200, or 5,000 with method "paper".
    layout : {"wide", "long", "transposed"}, optional
        Where the table leaves it unclear.
    columns : dict, optional
        Your own headers for the roles "clone", "type", "count", "sample", "animal", "time" and "condition".
    types : list of str, optional
        The names of the columns of a bare matrix.
    rng : int or Generator
        The seed of the resamples.
    executor : concurrent.futures.Executor, optional
        Where to run the resampling.

    Returns
    -------
    ClincResult or ClincGroups
        The `tree`, `transitions`, `triples` and `coupling`; see `ClincResult` for their columns. With `by`, one
        such result for each group, as `result[name]`.

    Examples
    --------
    >>> from qfm_widgets.clinc import EXAMPLE, simulate
    >>> result = infer(simulate(EXAMPLE, 20_000, rng=1))
    >>> result.transitions["source"].item(), result.transitions["target"].item()
    ('Baso+Eos', 'Neu')
    """
    check_choice("method", method, METHODS)
    if isinstance(include, str):
        raise InputError(f"include must be a list of types, not the text {include!r}.")
    if by is not None and not isinstance(by, str):
        raise InputError(f"by must be the name of one column, not {by!r}.")
    if confusion is not None and purity is not None:
        raise InputError("Give confusion= or purity=, not both.")
    least = _LEAST_FOR_PAPER if method == "paper" else 0
    settings: dict[str, Any] = {
        "by": by or None,
        "fdr": check_number("fdr", fdr, 0, MAX_FDR, above=True),
        "method": method,
        "include": None if include is None else sorted(map(str, include)),
        "min_shared": check_count("min_shared", min_shared),
        "min_reads": check_number("min_reads", min_reads, 0),
        "min_share": check_number("min_share", min_share, 0, 1),
        "confusion": checked_confusion(confusion),
        "purity": checked_purity(purity),
        "weigh_clones": bool(weigh_clones),
        "repair": bool(repair),
        "resamples": None if resamples is None else check_count("resamples", resamples, least, _MOST_RESAMPLES),
        "rng": seed_from(rng),
    }
    earlier = counts if isinstance(counts, ClincResult | ClincGroups) else None
    source = earlier.counts if earlier else counts
    checked = read(source, samples=samples, by=settings["by"], layout=layout, columns=columns, types=types)
    if by:
        return _infer_groups(checked, settings, earlier if isinstance(earlier, ClincGroups) else None, executor)
    return _infer_one(checked, settings, earlier if isinstance(earlier, ClincResult) else None, executor)


def _infer_one(
    counts: Counts, settings: dict[str, Any], earlier: ClincResult | None, executor: Executor | None
) -> ClincResult:
    method = settings["method"]

    def evidence_for(wanted: dict[str, Any]) -> Evidence:
        if earlier and earlier.evidence.settings == wanted:
            return earlier.evidence
        return gather(counts, wanted, executor)

    if earlier and _has_the_same_fit(earlier, settings):
        return analyse(counts, earlier.evidence, earlier.fit or earlier.rejected_fit, settings)
    evidence = evidence_for(needs(settings))
    if not tries_fit(evidence, method):
        return analyse(counts, evidence, None, settings)
    preview(lambda: marked_as_quick(analyse(counts, evidence, None, settings)))
    fit = fitted(counts, evidence, method)
    if accepted(fit, method) or not settings["weigh_clones"]:
        return analyse(counts, evidence, fit, settings)
    return analyse(counts, evidence_for(needs(settings, rejected=True)), fit, settings)


def _has_the_same_fit(earlier: ClincResult | ClincGroups, settings: dict[str, Any]) -> bool:
    """Whether only those settings differ that act after the fit."""
    if isinstance(earlier, ClincResult) and (not earlier.evidence.settings or is_quick(earlier)):
        return False  # a file of format 1, or a preview
    return {**earlier.settings, "fdr": settings["fdr"], "repair": settings["repair"]} == settings


def is_quick(result: Result) -> bool:
    return any(note.kind == QUICK.kind for note in result.notes)


def marked_as_quick(result: Any) -> Any:
    return replace(result, notes=(*result.notes, QUICK))


def _infer_groups(
    counts: Counts, settings: dict[str, Any], earlier: ClincGroups | None, executor: Executor | None
) -> ClincGroups:
    by = settings["by"]
    if counts.design is None:
        raise InputError(
            f"by={by!r} needs a sample sheet (samples=), a list of animals, or such a column in the table."
        )
    rows_of = counts.design.groups(by)
    check_limit("groups", len(rows_of), MAX_GROUPS, "Group by a column with fewer values.")
    known = earlier.groups if earlier and earlier.settings["by"] == by else {}
    if settings["method"] in ("default", "fit") and not (earlier and _has_the_same_fit(earlier, settings)):
        with_symmetry = {**settings, "method": "symmetry"}
        preview(lambda: marked_as_quick(_infer_groups(counts, with_symmetry, earlier, executor)))
    groups = {}
    failures: list[Note] = []
    for name, rows in rows_of.items():
        own = known[name].counts if name in known else replace(counts.rows(rows), notes=())
        try:
            with previews_as(None):
                groups[name] = _infer_one(own, {**settings, "by": None}, known.get(name), executor)
        except InputError as error:
            failures.append(caution("left_out", f"The group {name!r} was left out. {error}"))
    if not groups:
        raise InputError(f"No group can be analysed. {failures[0]}")
    return ClincGroups(
        groups=groups,
        counts=counts,
        settings=settings,
        seed=settings["rng"],
        notes=(*counts.notes, *failures),
        simulated=counts.simulated,
        receipt=counts.receipt,
        colours=counts.colours,
    )


def reanalyse(result: ClincResult, *, runs: int = 100, executor: Executor | None = None) -> ClincResult:
    """Would another set of clones give the same clades and transitions? Repeat the whole analysis on resamples.

    `support` asks whether a transition's own evidence holds. `recurs` is stricter and slower: the share of
    resamples in which the same clades are its source and target, and it wins against every rival.

    Parameters
    ----------
    result : ClincResult
        What `infer` returned, or one group of it. Each resample uses the method that gave it.
    runs : int
        The number of resamples. Each draws the animals, if there are several, and then their clones.
    executor : concurrent.futures.Executor, optional
        Where to run them.

    Returns
    -------
    ClincResult
        The same result, with the column `recurs` (a share, from 0 to 1) in `clades` and `transitions`.

    Examples
    --------
    >>> from qfm_widgets.clinc import example
    >>> bool(reanalyse(example(), runs=3).transitions["recurs"] > 0.5)
    True
    """
    if not isinstance(result, ClincResult):
        raise InputError("reanalyse takes one result of clinc.infer. With by=, choose a group, as in result[name].")
    tasks = range(check_count("runs", runs, 1, _MOST_RESAMPLES))
    settings = {
        **result.settings,
        "include": result.moments.types.tolist(),
        "min_shared": 0,
        "min_reads": 0,
        "min_share": 0,
        "weigh_clones": result.settings["weigh_clones"] and not result.rejected_fit,
        "resamples": _PAPER_IN_REANALYSIS if result.settings["method"] == "paper" else 0,
    }
    task = partial(_reanalysis, result.clones, settings, result.fit is not None)
    found = run_tasks(task, tasks, label="Reanalysing resamples", executor=executor)

    def recurs(names: Any) -> Floats:
        return np.array([np.mean([name in names_found for names_found in found]) for name in names])

    arrows = [arrow(result.hierarchy, edge) for edge in result.edges]
    return replace(
        result,
        clades=result.clades.assign(recurs=("clade", recurs(result.clades["clade"].values))),
        transitions=result.transitions.assign(recurs=("transition", recurs(arrows))),
    )


def _reanalysis(clones: Counts, settings: dict[str, Any], use_fit: bool, run: int) -> set[str]:
    """The names of the clades and the transitions of one resample."""
    generator = stream(settings["rng"], run)
    animals = clones.animal_rows()
    drawn = [animals[animal] for animal in generator.integers(len(animals), size=len(animals))]
    rows = np.concatenate([generator.choice(own, len(own)) for own in drawn])
    resample = clones.with_matrix(clones.level(clones.matrix)[rows], clones=None, design=None)
    try:
        evidence = gather(resample, needs({**settings, "rng": seed_from(generator)}))
    except InputError:  # too few types are left in it
        return set()
    method = settings["method"]
    fit = fitted(resample, evidence, method) if use_fit and tries_fit(evidence, method) else None
    found = find(evidence, fit, settings)
    edges = [edge for each in found.transitions for edge in (each.edge, *each.alternatives)]
    return {*found.hierarchy.names, *(arrow(found.hierarchy, edge) for edge in edges)}
