"""How alike relatives are, measured on the lineage itself, and how fast that fades over the generations."""

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Floats, Ints, Note, caution, counted, remark
from .lineage import ENOUGH_FAMILIES, NONE, Lineage
from .model import generations
from .splines import Spline
from .summaries import jackknife_reach, with_level

# The divisions from the last common ancestor to each of the two cells.
RELATIONS = {
    "sisters": (1, 1),
    "mother-daughter": (0, 1),
    "grandmother": (0, 2),
    "great-grandmother": (0, 3),
    "aunt-niece": (1, 2),
    "cousins": (2, 2),
    "second cousins": (3, 3),
}
_DIRECT_LINE = ("mother-daughter", "grandmother", "great-grandmother")
_FEWEST_PAIRS = 6
_FEWEST_GROUPS = 3
_CELLS_TO_A_PIECE = 30  # of the trend, so that it cannot follow single families
_MOST_PIECES = 12
_NEARLY_ONE = 1 - 1e-9


def cell_means(lineage: Lineage) -> Floats:
    """NaN for a cell that was seen for under half of a usual cycle, whose mean would tell more of her age."""
    counts = lineage.values.count("frame").to_numpy()
    sums = lineage.values.sum("frame").to_numpy()
    cycles = counts[np.unique(lineage.parents[lineage.parents != NONE])]
    least = max(1, np.median(cycles) / 2)
    return np.where(counts >= least, sums / np.maximum(counts, 1), np.nan)


def measure_relatives(lineage: Lineage) -> tuple[xr.Dataset, xr.Dataset, list[Note]]:
    """The correlation in each relation, how long it lasts, and notes. Whole families are left out for the intervals."""
    scores = _without_trend(lineage)
    groups = pd.factorize(lineage.independent_groups)[0]
    rows = {}
    estimates = {}
    for relation, steps in RELATIONS.items():
        pairs = _pairs(lineage.parents, *steps)
        pairs = pairs[~np.isnan(scores[pairs]).any(axis=1)]
        group = groups[pairs[:, 1]]
        if len(pairs) < _FEWEST_PAIRS or len(set(group)) < _FEWEST_GROUPS:
            continue
        estimates[relation] = _correlations(scores[pairs], group, groups.max() + 1, steps[0] == steps[1])
        z = np.arctanh(estimates[relation])
        reach = jackknife_reach(z[1:][np.unique(group)])
        low, high = np.tanh([z[0] - reach, z[0] + reach])
        rows[relation] = {"pairs": len(pairs), "correlation": estimates[relation][0], "low": low, "high": high}
    table = pd.DataFrame(
        rows.values(), pd.Index(rows, dtype=object, name="relation"), ["pairs", "correlation", "low", "high"]
    )
    relatives = with_level(table.astype(float).astype({"pairs": int}).to_xarray())

    notes = []
    if lineage.families < ENOUGH_FAMILIES:
        text = f"With {counted(lineage.families, 'family', 'families')}, large branches are taken as independent."
        notes.append(caution("few_families", f"{text} If memory is long, the intervals are too narrow."))
    line = [estimates[relation] for relation in _DIRECT_LINE if relation in estimates]
    kept = np.full(3, np.nan)
    if len(line) < 2:
        notes.append(remark("undetermined", "Too few cells have a grandmother to measure how long memory lasts."))
    elif table["low"].get("mother-daughter", 0) <= 0:
        notes.append(remark("undetermined", "Daughters are not clearly like their mothers, so memory cannot be timed."))
    else:
        # Noise in a cell's mean lowers every correlation by one factor, which cancels in this ratio.
        ratios = np.sum(line[1:], axis=0) / np.sum(line[:-1], axis=0)
        reach = jackknife_reach(ratios[1:][np.unique(groups[lineage.generations > 0])])
        kept = np.clip(ratios[0] + reach * np.array([0, -1, 1]), 0, 1)
    columns = zip(("estimate", "low", "high"), kept, generations(kept), strict=True)
    variables = {name: ("quantity", [share, lasts]) for name, share, lasts in columns}
    return relatives, with_level(xr.Dataset(variables, {"quantity": ["kept", "generations"]})), notes


def _without_trend(lineage: Lineage) -> Floats:
    """The cells' means, as logs if all are positive, less what all cells of that time or generation share."""
    means = cell_means(lineage)
    seen = ~np.isnan(means)
    if means[seen].min() > 0:
        means = np.log(means)
    when = lineage.generations if lineage.frame_interval is None else lineage.starts + lineage.lengths // 2
    pieces = min(1 + seen.sum() // _CELLS_TO_A_PIECE, _MOST_PIECES)
    steps = Spline.over(when, np.linspace(0, 1, pieces + 1)).steps[when]
    # The trend is fitted within families, or a bright family that divides early would be taken for one.
    columns = pd.DataFrame(np.column_stack([steps, means])[seen])
    within = (columns - columns.groupby(lineage.ancestors_in(0)[seen]).transform("mean")).to_numpy()
    scores = means - steps @ np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=1e-8)[0]
    return np.round(scores - scores[seen].mean(), 12)


def _pairs(parents: Ints, up_first: int, up_second: int) -> Ints:
    """All pairs (pair, cell) whose last common ancestor is that many divisions above the first and the second."""
    above = [np.arange(len(parents))]
    for _ in range(up_second):
        above.append(np.where(above[-1] == NONE, NONE, parents[above[-1]]))
    if up_first == 0:
        return np.column_stack([above[up_second], above[0]])[above[up_second] != NONE]
    first, second = (
        pd.DataFrame({"cell": above[0], "ancestor": above[up], "branch": above[up - 1]})[above[up] != NONE]
        for up in (up_first, up_second)
    )
    both = first.merge(second, on="ancestor", suffixes=("_first", "_second"))
    keep = both.branch_first < both.branch_second if up_first == up_second else both.branch_first != both.branch_second
    return both.loc[keep, ["cell_first", "cell_second"]].to_numpy()


def _correlations(values: Floats, group: Ints, groups: int, symmetric: bool) -> Floats:
    """Pearson's correlation of `values` (pair, cell): of all pairs, and then without each group in turn."""
    if symmetric:
        values = np.vstack([values, values[:, ::-1]])
        group = np.tile(group, 2)
    x, y = values.T
    sums = np.array([np.bincount(group, term, groups) for term in (np.ones(len(x)), x, y, x * x, y * y, x * y)])
    count, *rest = sums.sum(axis=1, keepdims=True) - np.pad(sums, ((0, 0), (1, 0)))
    x, y, xx, yy, xy = np.array(rest) / count
    spread = np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 1e-300))
    return np.clip((xy - x * y) / spread, -_NEARLY_ONE, _NEARLY_ONE)
