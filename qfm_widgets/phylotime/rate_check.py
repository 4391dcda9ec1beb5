"""A check of the fit: do some cell types, clones or clades gather mutations faster than others?

A group's excess is the mean, over its cells, of the mutations found less those expected on the way from the founder.
That way is equally long for all cells, so the excess hardly depends on the fitted times. Its variance follows from
the tree, in which related cells share branches.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..core import Bools, Floats, Ints, Names, Note, caution, counted, kernel, listing
from ..tree import Tree

COLUMNS = ("kind", "group", "n_cells", "relative_rate", "p")

_ALPHA = 0.01
_MATTERS = 1.2  # a smaller ratio of rates moves no time by much, and large trees would find one in any real data
_FEWEST_CELLS = 10
_MOST_GROUPS = 1_000
_MOST_CLADES = 5


def rate_check(
    forest: Tree, found: Floats, expected: Floats, groupings: Mapping[str, Names], dispersion: float = 1.0
) -> pd.DataFrame:
    """A row for each group, and for the clades that differ most from their sisters. `p` is corrected by Bonferroni.

    `found` and `expected` are over the branches; `groupings` give each leaf's group, "" if it has none.
    `dispersion` is how many times a Poisson count's variance they have: above 1 where sites are not independent.
    """
    found = found / dispersion
    expected = expected.clip(0) * found.sum() / max(expected.clip(0).sum(), 1e-9)
    tables = [_groups(forest, found, expected, kind, labels) for kind, labels in groupings.items()]
    tables.append(_clades(forest, found, expected))
    return pd.DataFrame([row for table in tables for row in table], columns=list(COLUMNS))


def rate_notes(check: pd.DataFrame) -> tuple[Note, ...]:
    """A caution for the first kind of group whose rates differ; those of clades would only repeat it."""
    differing = check[_differs(check["relative_rate"].to_numpy(float), check["p"].to_numpy(float))]
    if differing.empty:
        return ()
    rows = differing[differing["kind"] == differing["kind"].iloc[0]].sort_values("p", kind="stable")
    worst = rows.iloc[0]
    who = f"the clade {worst['group']}" if worst["kind"] == "clade" else listing([worst["group"]])
    text = (
        f"Editing rates differ between {worst['kind']}s: {who} ({counted(worst['n_cells'], 'cell')}) gathered "
        f"mutations {worst['relative_rate']:.2g} times as fast as the others. The times assume one rate, so a faster "
        "group's divisions look too early; see result.rate_check."
    )
    return (caution("uneven_rates", text),)


def _differs(ratio: Floats, p: Floats) -> Bools:
    return (p < _ALPHA) & ((ratio > _MATTERS) | (ratio < 1 / _MATTERS))


def _groups(forest: Tree, found: Floats, expected: Floats, kind: str, labels: Names) -> list[tuple[object, ...]]:
    codes, names = pd.factorize(labels, sort=True)
    sizes = np.bincount(codes)
    tested = [code for code in np.argsort(-sizes)[:_MOST_GROUPS] if sizes[code] >= _FEWEST_CELLS and names[code]]
    if len(names) < 2:
        return []
    first, stop = forest.leaf_ranges
    rows: list[tuple[object, ...]] = []
    for code in sorted(tested):
        before = np.append(0, np.cumsum(codes == code))
        inside = (before[stop] - before[first]) / sizes[code]  # the share of the group's cells below each branch
        outside = (stop - first - inside * sizes[code]) / (len(codes) - sizes[code])
        contrast = inside - outside
        z = contrast @ (found - expected) / np.sqrt(contrast**2 @ expected + 1e-9)
        ratio = _ratio(inside @ found, inside @ expected, outside @ found, outside @ expected)
        rows.append((kind, names[code], sizes[code], ratio, min(2 * ndtr(-abs(z)) * len(tested), 1)))
    return rows


def _clades(forest: Tree, found: Floats, expected: Floats) -> list[tuple[object, ...]]:
    first, stop = forest.leaf_ranges
    size = (stop - first).astype(float)
    sums = np.column_stack([size * found, size * expected, size**2 * expected])
    below = np.zeros_like(sums)
    _sum_clades(forest.parent, sums, below)
    others = size[forest.parent] - size
    nodes = np.flatnonzero((forest.parent > 0) & (size >= _FEWEST_CELLS) & (others >= _FEWEST_CELLS))
    own = (sums + below)[nodes]
    sisters = below[forest.parent[nodes]] - own
    own_found, own_expected, own_variance = (own / size[nodes, None] ** [1, 1, 2]).T
    other_found, other_expected, other_variance = (sisters / others[nodes, None] ** [1, 1, 2]).T
    excess = (own_found - own_expected) - (other_found - other_expected)
    z = excess / np.sqrt(np.abs(own_variance + other_variance) + 1e-9)
    p = np.minimum(2 * ndtr(-np.abs(z)) * len(nodes), 1)
    ratio = _ratio(own_found, own_expected, other_found, other_expected)
    chosen = [row for row in np.argsort(p, kind="stable") if ratio[row] > 1 and _differs(ratio[row], p[row])]
    names = forest.leaf_names
    return [
        ("clade", f"from {names[first[node]]} to {names[stop[node] - 1]}", int(size[node]), ratio[row], p[row])
        for row, node in zip(chosen[:_MOST_CLADES], nodes[chosen], strict=False)
    ]


def _ratio(found: Floats, expected: Floats, other_found: Floats, other_expected: Floats) -> Floats:
    """Half a mutation on each side keeps it finite."""
    return (found + 0.5) / (expected + 0.5) * (other_expected + 0.5) / (other_found + 0.5)


@kernel
def _sum_clades(parent: Ints, values: Floats, below: Floats) -> None:
    """Sum `values` (node, kind) over the nodes strictly below each node, into `below`. The nodes are in preorder."""
    for node in range(len(parent) - 1, 0, -1):
        for kind in range(values.shape[1]):
            below[parent[node], kind] += below[node, kind] + values[node, kind]
