"""The likelihood of a forest of cell trees, by pruning, sixteen characters at a time.

A mutation is never undone, so at each site a node is either unmutated or has the one allele that all its cells
share. An allele is stored as its probability, made unique; 0 means that the cells share none, 1 that none was read.
All logarithms are binary. After editing this file, delete the cached kernels of `moves`: the cache does not notice.

A forest of n cells has 2n nodes. The first n are the cells, clone after clone. If cell i is the first of its clone,
node n + i is the clone's founder, at time 0 and with one child; otherwise it is a division in the same clone.

The arrays that the kernels share:

- `links` (node, 3): each node's LEFT and RIGHT child and its PARENT, -1 if there is none;
- `time` (node,): from 0 to 1;
- `state` (node, block, field, lane): the fields below, for the character in each lane of each block;
- `survival` (time point, block, lane): the chance that a lineage is unmutated, at evenly spaced times from 0 to 1;
- `reading` (block, field, lane): one cell's READ and MISREAD; zeros for an inner node.
"""

from typing import Any

import numpy as np

from ...core import Floats, Ints, kernel
from .simd import at_least, at_most, if_equal, lane_sum, load, log2, positive_bits, spread, store

LEFT = 0
RIGHT = 1
PARENT = 2

# The fields of `state`.
BELOW = 0  # P(the node's cells | it is unmutated), or 1 if they share no allele: that factor is common to all moves
ALLELE = 1
INTACT = 2  # the chance that a lineage is unmutated at the node's time
UNMUTATED = 3  # the same for this node, given the cells
CARRIES = 4  # P(the node has the allele of the clade being moved | the other cells)
ODDS = 4  # while times move: P(other cells, the parent has the node's allele) / P(other cells, it is unmutated)
FIELDS = 5

# The fields of `reading`.
READ = 0  # the cell's ALLELE as it was read; in `state`, an entry that is taken for a misreading counts as unread
MISREAD = 1  # P(this reading, and it is an error) / P(no error)

as_node: Any = np.intp  # one type for all nodes, so that each kernel is compiled once

_FLOOR = 1e-12  # keeps products of three chances within float32


@kernel
def _intact_at(survival: Floats, block: int, time: float) -> Any:
    """The chance that a lineage is unmutated at `time`, for one block."""
    position = time * (len(survival) - 1)
    point = min(int(position), len(survival) - 2)
    before = load(survival, (point, block))
    return before + (load(survival, (point + 1, block)) - before) * (position - point)


@kernel
def _above(state: Floats, node: int, block: int, inverse: Any) -> Any:
    """P(the node's cells | its lineage is unmutated at an earlier time), given 1 / INTACT at that time."""
    kept = load(state, (node, block, INTACT)) * inverse
    return at_least(kept * load(state, (node, block, BELOW)) + (1 - kept) * load(state, (node, block, ALLELE)), _FLOOR)


@kernel
def _shared(own: Any, moved: Any) -> Any:
    """The probability of the allele `moved` where a node with the allele `own` can have it too, else 0."""
    return if_equal(own, 1, moved, if_equal(own, moved, moved, 0))


@kernel
def _replace(state: Floats, node: int, block: int, field: int, new: Any) -> int:
    """Store `new`; return a bit for each lane that it changes."""
    change = new - load(state, (node, block, field))
    store(state, (node, block, field), new)
    return positive_bits(if_equal(change, 0, 0, 1))


@kernel
def join(state: Floats, node: int, left: int, right: int) -> bool:
    """Compute a node's ALLELE and BELOW from those of its children; return whether they changed."""
    changes = 0
    for block in range(state.shape[1]):
        inverse = 1 / load(state, (node, block, INTACT))
        first = load(state, (left, block, ALLELE))
        second = load(state, (right, block, ALLELE))
        allele = if_equal(second, 1, first, _shared(first, second))
        below = _above(state, left, block, inverse) * _above(state, right, block, inverse)
        changes |= _replace(state, node, block, ALLELE, allele)
        changes |= _replace(state, node, block, BELOW, if_equal(allele, 0, 1, below))
    return changes != 0


@kernel
def begin_descent(state: Floats, node: int) -> None:
    """Take the node as unmutated, as a founder is."""
    for block in range(state.shape[1]):
        store(state, (node, block, UNMUTATED), spread(1))
        store(state, (node, block, CARRIES), spread(0))


@kernel
def set_time(state: Floats, survival: Floats, node: int, time: float) -> None:
    """Compute a node's INTACT."""
    for block in range(state.shape[1]):
        store(state, (node, block, INTACT), _intact_at(survival, block, time))


@kernel
def descend(state: Floats, reading: Floats, parent: int, node: int, clade: int) -> float:
    """Fill in the node's UNMUTATED and CARRIES; return the log-likelihood of `clade` if it branched off there."""
    total = spread(0)
    for block in range(state.shape[1]):
        inverse = 1 / load(state, (parent, block, INTACT))
        intact = load(state, (node, block, INTACT))
        moved = load(state, (clade, block, ALLELE))
        weight = load(state, (parent, block, UNMUTATED)) / _above(state, node, block, inverse)
        unmutated = at_least(weight * intact * inverse * load(state, (node, block, BELOW)), _FLOOR)
        gained = weight * at_least(1 - intact * inverse, 0) * _shared(load(state, (node, block, ALLELE)), moved)
        carries = load(state, (parent, block, CARRIES)) + gained
        store(state, (node, block, UNMUTATED), unmutated)
        store(state, (node, block, CARRIES), carries)
        chance = unmutated * _above(state, clade, block, 1 / intact) + carries + load(reading, (block, MISREAD))
        total = total + log2(if_equal(moved, 1, 1, chance))
    return lane_sum(total)


@kernel
def graft_score(
    state: Floats, survival: Floats, reading: Floats, chances: Floats, parent: int, node: int, clade: int, time: float
) -> float:
    """The log-likelihood of `clade`, given the other cells, if it leaves the branch above `node` at `time`.

    Each character's part of the likelihood is left in `chances` (block, lane).
    """
    total = spread(0)
    for block in range(state.shape[1]):
        intact = _intact_at(survival, block, time)
        inverse = 1 / intact
        kept = intact / load(state, (parent, block, INTACT))
        lost = at_least(1 - kept, 0)
        moved = load(state, (clade, block, ALLELE))
        own = load(state, (node, block, ALLELE))
        stays = kept * _above(state, node, block, inverse)
        both = stays * _above(state, clade, block, inverse) + lost * _shared(own, moved)
        chance = load(state, (parent, block, UNMUTATED)) * (both / (stays + lost * own))
        chance = chance + load(state, (parent, block, CARRIES)) + load(reading, (block, MISREAD))
        chance = if_equal(moved, 1, 1, chance)
        store(chances, (block,), chance)
        total = total + log2(chance)
    return lane_sum(total)


@kernel
def time_score(state: Floats, survival: Floats, links: Ints, node: int, time: float) -> float:
    """The log-likelihood of the whole tree, but for a constant, with the node at `time`."""
    left = as_node(links[node, LEFT])
    right = as_node(links[node, RIGHT])
    total = spread(0)
    for block in range(state.shape[1]):
        intact = _intact_at(survival, block, time)
        inverse = 1 / intact
        kept = intact / load(state, (links[node, PARENT], block, INTACT))
        chance = kept * _above(state, left, block, inverse) * _above(state, right, block, inverse)
        chance = chance + at_least(1 - kept, 0) * load(state, (node, block, ALLELE))
        total = total + log2(chance + load(state, (node, block, ODDS)))
    return lane_sum(total)


@kernel
def pass_odds(state: Floats, grandparent: int, parent: int, node: int, sibling: int) -> None:
    """Compute a node's ODDS from its parent's."""
    for block in range(state.shape[1]):
        intact = load(state, (parent, block, INTACT))
        allele = load(state, (parent, block, ALLELE))
        kept = intact / load(state, (grandparent, block, INTACT))
        odds = load(state, (parent, block, ODDS)) + at_least(1 - kept, 0) * allele
        odds = odds / (kept * _above(state, sibling, block, 1 / intact))
        store(state, (node, block, ODDS), if_equal(allele, 0, 0, at_most(odds, 1 / _FLOOR)))


@kernel
def fill(state: Floats, survivals: Floats, panel: Ints, links: Ints, time: Floats, order: Ints) -> None:
    """Compute every node from the cells' BELOW and ALLELE.

    `survivals` (panel, time point, block, lane) has a `survival` for each set of sites, and `panel` (node,) says
    which is a node's. `order` lists the nodes that are in a tree, parents first.
    """
    cells = len(links) // 2
    no_reading = np.zeros((state.shape[1], 2, state.shape[3]), np.float32)
    for node in range(len(links)):
        set_time(state, survivals[panel[node]], node, time[node])
    for position in range(len(order) - 1, -1, -1):
        node = as_node(order[position])
        if links[node, PARENT] < 0:
            begin_descent(state, node)
        elif node >= cells:
            join(state, node, as_node(links[node, LEFT]), as_node(links[node, RIGHT]))
    for position in range(len(order)):
        node = as_node(order[position])
        if links[node, PARENT] >= 0:
            descend(state, no_reading, as_node(links[node, PARENT]), node, node)


@kernel
def count_mutations(
    state: Floats, links: Ints, codes: Ints, characters: Ints, panel: Ints, n_sites: int, counts: Any
) -> None:
    """Add up, in `counts`, the mutations that the branches carry and those that their lengths lead one to expect.

    `state` is as `fill` leaves it, `codes` (cell, slot) holds the cells' alleles and `characters` (panel, slot) the
    character in each slot. `counts` is a `parameters.Counts` of zeros.
    """
    cells = len(links) // 2
    width = state.shape[3]
    for node in range(len(links)):
        parent = links[node, PARENT]
        if parent < 0:
            continue
        for block in range(state.shape[1]):
            for lane in range(width):
                allele = state[node, block, ALLELE, lane]
                at_risk = state[parent, block, UNMUTATED, lane]
                if allele == 1 or at_risk < 1e-6:  # a branch whose cells were all unread says nothing about the site
                    continue
                slot = block * width + lane
                character = characters[panel[node], slot]
                hazard = max(np.log(state[parent, block, INTACT, lane] / state[node, block, INTACT, lane]), 1e-6)
                expected = hazard * state[node, block, UNMUTATED, lane]
                found = at_risk - state[node, block, UNMUTATED, lane]
                if allele > 0 and found > 1e-4:
                    expected += found * (1 - hazard / np.expm1(hazard))  # up to the moment of the mutation
                    carrier = node
                    while carrier >= cells:
                        side = LEFT if state[links[carrier, LEFT], block, ALLELE, lane] == allele else RIGHT
                        carrier = links[carrier, side]
                    counts.origins[codes[carrier, slot]] += found
                    counts.character_found[character] += found
                    if character < n_sites:
                        counts.branch_found[node] += found
                counts.character_expected[character] += expected
                if character < n_sites:
                    counts.branch_expected[node] += expected
