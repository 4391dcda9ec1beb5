"""Who joins whom, and when, in the tree of two groups of cells.

Before two fates part, a lineage of one is as likely to be the sister of a lineage of the other as of its own kind.
Afterwards it is not, except by an error in the tree. The time at which such joins stop dates the commitment.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ..core import kernel
from .lineage import Lineage

BINS = 96
MIDDLES: NDArray[np.float64] = np.arange(0.5, BINS)
_BLUR_GROWS_UNTIL = 0.6  # of the span; near the root, the few long branches are dated well

Group = tuple[int, ...]  # of types, sorted


@dataclass(frozen=True, eq=False)
class Timeline:
    """The replicates on one grid of time. A step is the unit of time of everything that is fitted on it."""

    lineages: Sequence[Lineage]
    start: float
    end: float

    @property
    def step(self) -> float:
        return (self.end - self.start) / BINS

    def at(self, steps: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.start + self.step * steps

    @cached_property
    def _positions(self) -> list[NDArray[np.float64]]:
        # Rounded, so that a node on the edge of a bin falls the same way in any unit of time.
        steps = [np.round((lineage.tree.time - self.start) / self.step, 7) for lineage in self.lineages]
        return [np.clip(position, 0, BINS - 1e-7) for position in steps]

    @cached_property
    def _bins(self) -> list[NDArray[np.int64]]:
        return [position.astype(np.int64) for position in self._positions]

    def encounters(self, first: Group, second: Group) -> NDArray[np.float64]:
        """(3, replicate, bin): the joins across the groups, all joins, and the share of pairs that lie across.

        Only lineages whose cells all belong to one of the groups count. Cells of other types are ignored.
        """
        counts = np.empty((3, len(self.lineages), BINS))
        for replicate, (lineage, bins) in enumerate(zip(self.lineages, self._bins, strict=True)):
            leaves, joins = lineage.joins([*first, *second])
            side = np.zeros(len(lineage.types), dtype=np.int64)
            side[list(second)] = 1
            counts[:, replicate] = count_encounters(side[lineage.codes[leaves]], joins, bins, BINS)
        return counts

    def coalescences(self, group: Group) -> NDArray[np.float64]:
        """(3, bin) for the tree of a group's cells: its joins, its pairs of lineages, and its lineages before the bin.

        Joins and pairs are summed over the replicates, and lineages averaged.
        """
        counts, edges = np.zeros((3, BINS)), np.arange(BINS + 1)
        for lineage, position in zip(self.lineages, self._positions, strict=True):
            leaves, joins = lineage.joins(group)
            if len(leaves):
                times = np.sort(position[joins])
                before = np.searchsorted(times, edges)
                # The i-th join adds i pairs from its time on.
                added = np.arange(len(times) + 1.0)
                pair_time = np.cumsum(added)[before] * edges - np.cumsum(added * np.append(0, times))[before]
                counts += [np.diff(before), np.diff(pair_time), (1 + before[:-1]) / len(self.lineages)]
        return counts


@dataclass(frozen=True)
class Noise:
    """How far a tree is from the truth."""

    error: float  # how often a pair across two parted groups joins, relative to a pair within one
    blur: float  # the SD of the error in a late node's time, in steps

    def blur_at(self, time: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.blur * np.clip(time / (_BLUR_GROWS_UNTIL * BINS), 0.01, 1)

    @cached_property
    def _mixing(self) -> NDArray[np.float64]:
        """(time of parting, bin): the relative rate of joins across the groups."""
        return self.error + (1 - self.error) * ndtr((MIDDLES[:, None] + 0.5 - MIDDLES) / self.blur_at(MIDDLES))

    @cached_property
    def _log_mixing(self) -> NDArray[np.float64]:
        return np.log(self._mixing)

    def parting_curve(self, encounters: NDArray[np.float64]) -> NDArray[np.float64]:
        """The log-likelihood that two groups parted at the end of each bin, less that of their never parting."""
        across, joins, share = encounters
        replicates, bins = np.nonzero(joins * share)
        odds = np.log1p((self._mixing[:, bins] - 1) * share[replicates, bins])
        return self._log_mixing @ across.sum(axis=0) - odds @ joins[replicates, bins]


@kernel
def count_encounters(
    side: NDArray[np.int64], joins: NDArray[np.int64], bins: NDArray[np.int64], n_bins: int
) -> NDArray[np.float64]:
    """`side` is 0 or 1 for each cell in preorder, and `joins` holds the common ancestors of neighbours."""
    n = len(side)
    counts = np.zeros((3, n_bins))
    lineages = np.zeros((3, n_bins + 1))  # changes in the number of each kind: side 0, side 1, mixed
    open_nodes = np.empty(n, np.int64)
    daughters = np.zeros((n, 3))
    depth = 0
    for cell in range(n):
        kind, ends = side[cell], n_bins
        join = joins[cell] if cell < n - 1 else -1
        while depth > 0 and open_nodes[depth - 1] > join:
            depth -= 1
            here = bins[open_nodes[depth]]
            daughters[depth, kind] += 1
            lineages[kind, here] += 1
            lineages[kind, ends] -= 1
            a, b, mixed = daughters[depth, 0], daughters[depth, 1], daughters[depth, 2]
            each = 2 / (a + b + mixed)  # a node with d daughters shares d - 1 joins among their pairs
            counts[0, here] += each * a * b
            counts[1, here] += each * (a + b) * (a + b - 1) / 2
            kind, ends = (2 if mixed > 0 or a * b > 0 else kind), here
        if join >= 0:
            if depth == 0 or open_nodes[depth - 1] < join:
                open_nodes[depth] = join
                daughters[depth, 0] = daughters[depth, 1] = daughters[depth, 2] = 0
                depth += 1
            daughters[depth - 1, kind] += 1
            lineages[kind, bins[join]] += 1
            lineages[kind, ends] -= 1
    a = b = 0.0
    for here in range(n_bins):
        a += lineages[0, here]
        b += lineages[1, here]
        counts[2, here] = 2 * a * b / max((a + b) * (a + b - 1), 1)
    return counts
