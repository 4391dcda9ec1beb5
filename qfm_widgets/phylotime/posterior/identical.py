"""Cells of one clone with the same barcode. A few stand for all in the sampler, and the others join them afterwards."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...core import Floats, Ints, kernel
from ...tree import Tree
from ...tree.forest import joined
from ..model import Model
from .characters import row_numbers
from .rounds import Draw

_AFFORDABLE = 2_000  # up to this many cells, all take part: their number says how many divisions there were
_SURPLUS = 1.5  # beyond that, at most this many cells for each distinct barcode, on average
_FEWEST = 2  # cells of a barcode that take part, so that it can form a clade of its own


@dataclass(frozen=True)
class Thinning:
    """`kept` are the rows of the cells that take part. `stand_in` (cell,) is a position in `kept` for every cell."""

    barcode: Ints
    kept: Ints
    stand_in: Ints

    @classmethod
    def of(cls, model: Model) -> "Thinning":
        barcode = row_numbers(np.column_stack([model.clone, model.states]))
        counts = np.bincount(barcode)
        rank = pd.Series(barcode).groupby(barcode).cumcount().to_numpy()
        cells_up_to_rank = np.cumsum(np.bincount(rank))
        most = max(np.searchsorted(cells_up_to_rank, max(_AFFORDABLE, _SURPLUS * len(counts)), "right"), _FEWEST)
        kept = np.flatnonzero(rank < most)
        by_barcode = np.argsort(barcode[kept], kind="stable")
        first = np.searchsorted(barcode[kept][by_barcode], barcode)
        return cls(barcode, kept, by_barcode[first + rank % most])

    @property
    def spare(self) -> Ints:
        """The rows of the cells that do not take part."""
        return np.delete(np.arange(len(self.barcode)), self.kept)

    def thinned(self, model: Model) -> Model:
        sampled = None if model.sampled is None else model.sampled * len(self.kept) / len(self.barcode)
        return replace(model.of_cells(self.kept), sampled=sampled)

    def whole_forest(self, forest: Tree, model: Model) -> tuple[Tree, Ints]:
        """The forest of all cells, and for each of its nodes the one of `forest` whose values it takes.

        The cells of a barcode all hang from one node: that from which most of those in `forest` hang.
        """
        leaves = forest.nodes_of(model.cell_names[self.kept])
        places = pd.DataFrame({"barcode": self.barcode[self.kept], "parent": forest.parent[leaves]})
        votes = places.groupby(["barcode", "parent"]).size().sort_values(ascending=False, kind="stable")
        home = votes.reset_index().drop_duplicates("barcode").sort_values("barcode")["parent"].to_numpy()

        source = np.append(np.arange(len(forest.parent)), leaves[self.stand_in[self.spare]])
        cell_nodes = np.empty(len(self.barcode), np.intp)
        cell_nodes[self.kept] = leaves
        cell_nodes[self.spare] = np.arange(len(forest.parent), len(source))
        parent = forest.parent[source]
        parent[cell_nodes] = home[self.barcode]
        # With node numbers as names, cutting the tree to its cells drops the nodes that were left empty.
        whole = Tree.build(parent, forest.time[source], np.arange(len(source))).subtree(cell_nodes.astype(object))
        if forest.n_children[0] == 1:
            whole = joined([whole])
            whole.names[0] = 0
        nodes = whole.names.astype(np.intp)
        return replace(whole, names=np.append(forest.names, model.cell_names[self.spare])[nodes]), source[nodes]

    def whole_draw(self, draw: Draw, rng: np.random.Generator) -> Draw:
        """The draw for all cells: the spare ones branch at random from the last branch of their stand-in."""
        cells = len(self.barcode)
        number = np.concatenate([self.kept, cells + self.kept, [-1]])
        parent = np.full(2 * cells, -1, np.int32)
        time = np.ones(2 * cells, np.float32)
        parent[number[:-1]] = number[draw.parent]
        time[number[:-1]] = draw.time
        spare = self.spare
        twins = self.kept[self.stand_in[spare]]
        born = time[parent[twins]]
        time[cells + spare] = born + (1 - born) * rng.random(len(spare))
        by_time = np.lexsort([time[cells + spare], twins])
        _split_tips(parent, spare[by_time], twins[by_time], rng.random(len(spare)))
        return Draw(draw.chain, parent, time)


@kernel
def _split_tips(parent: Ints, spare: Ints, twins: Ints, picks: Floats) -> None:
    """Join each `spare` cell to its twin, or to an earlier spare cell of that twin, as `picks` (0 to 1) say.

    `parent` is over the nodes; the other arrays are over the spare cells, sorted by twin and then by time.
    """
    cells = len(parent) // 2
    first = 0
    for position in range(len(spare)):
        if twins[position] != twins[first]:
            first = position
        pick = first + int(picks[position] * (position - first + 1))
        sister = twins[position] if pick == position else spare[pick]
        joint = cells + spare[position]
        parent[joint] = parent[sister]
        parent[sister] = joint
        parent[spare[position]] = joint
