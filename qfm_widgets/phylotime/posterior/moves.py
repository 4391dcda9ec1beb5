"""The whole-tree likelihood, and the two moves of the sampler: regraft a clade, and redraw a node's time.

A mutation is never undone, so at each site a node is either unmutated or has the one allele that all its cells
share. An allele is stored as its probability, made unique; 0 means that the cells share none, 1 that none was read.

Of the 2n nodes, the first n are the cells and the last is the founder at time 0, whose one child is the root.
The prior of a tree is the product of one density over its nodes' times. All logarithms are binary.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import kernel
from .simd import at_least, at_most, exp2, if_equal, lane_sum, load, log2, spread, store

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int32]

# The third axis of `state`, an array over (node, block of sites, field, site).
BELOW = 0  # P(the node's cells | it is unmutated), or 1 if they share no allele: that factor is common to all moves
ALLELE = 1
INTACT = 2  # the chance that a lineage is unmutated at the node's time
UNMUTATED = 3  # the same for this node, given the cells
CARRIES = 4  # P(the node has the allele of the clade being moved | the other cells)
ODDS = 4  # in `retime`, P(other cells, the parent has the node's allele) / P(other cells, it is unmutated)
FIELDS = 5

# The third axis of `reads`, an array over (cell, block, field, site) with a last row of zeros for all inner nodes.
READ = 0  # the cell's ALLELE as it was read; in `state`, an entry that is taken for a misreading counts as unread
MISREAD = 1  # P(this reading, and it is an error) / P(no error)

PARENT = 2  # `links` holds each node's two children, then its parent

_index: Any = np.intp  # one type for all nodes, so that each kernel is compiled once

_FLOOR = 1e-12  # keeps products of three chances within float32
_MOST_VISITS = 80  # bounds a search where the barcodes say nothing


@kernel
def _above(state: Floats, node: int, block: int, inverse: Any) -> Any:
    """P(the node's cells | its lineage is unmutated at an earlier time), given 1 / INTACT at that time."""
    kept = load(state, (node, block, INTACT)) * inverse
    return at_least(kept * load(state, (node, block, BELOW)) + (1 - kept) * load(state, (node, block, ALLELE)), _FLOOR)


@kernel
def _join(state: Floats, node: int, left: int, right: int) -> None:
    for block in range(state.shape[1]):
        inverse = 1 / load(state, (node, block, INTACT))
        a, b = load(state, (left, block, ALLELE)), load(state, (right, block, ALLELE))
        allele = if_equal(a, b, a, if_equal(a, 1, b, if_equal(b, 1, a, 0)))
        below = _above(state, left, block, inverse) * _above(state, right, block, inverse)
        store(state, (node, block, ALLELE), allele)
        store(state, (node, block, BELOW), if_equal(allele, 0, 1, below))


@kernel
def _set_time(state: Floats, decay: Floats, node: int, time: float) -> None:
    for block in range(state.shape[1]):
        store(state, (node, block, INTACT), exp2(load(decay, (block,)) * time))


@kernel
def _descend(state: Floats, errors: Floats, parent: int, node: int, clade: int) -> float:
    """Fill in the node's UNMUTATED and CARRIES; return the log-likelihood of `clade` if it branched off there."""
    total = spread(0)
    for block in range(state.shape[1]):
        inverse, intact = 1 / load(state, (parent, block, INTACT)), load(state, (node, block, INTACT))
        moved, own = load(state, (clade, block, ALLELE)), load(state, (node, block, ALLELE))
        weight = load(state, (parent, block, UNMUTATED)) / _above(state, node, block, inverse)
        unmutated = at_least(weight * intact * inverse * load(state, (node, block, BELOW)), _FLOOR)
        gained = weight * at_least(1 - intact * inverse, 0) * if_equal(own, 1, moved, if_equal(own, moved, moved, 0))
        carries = load(state, (parent, block, CARRIES)) + gained
        store(state, (node, block, UNMUTATED), unmutated)
        store(state, (node, block, CARRIES), carries)
        chance = unmutated * _above(state, clade, block, 1 / intact) + carries + load(errors, (block, MISREAD))
        total = total + log2(if_equal(moved, 1, 1, chance))
    return lane_sum(total)


@kernel
def _graft_score(
    state: Floats, decay: Floats, errors: Floats, chances: Floats, parent: int, node: int, clade: int, time: float
) -> float:
    """The log-likelihood of `clade`, given the other cells, if it leaves the branch above `node` at `time`.

    Each site's part of the likelihood is left in `chances`.
    """
    total = spread(0)
    for block in range(state.shape[1]):
        intact = exp2(load(decay, (block,)) * time)
        inverse, kept = 1 / intact, intact / load(state, (parent, block, INTACT))
        moved, own = load(state, (clade, block, ALLELE)), load(state, (node, block, ALLELE))
        lost, stays = at_least(1 - kept, 0), kept * _above(state, node, block, inverse)
        both = stays * _above(state, clade, block, inverse)
        both = both + lost * if_equal(own, 1, moved, if_equal(own, moved, moved, 0))
        chance = load(state, (parent, block, UNMUTATED)) * (both / (stays + lost * own))
        chance = if_equal(moved, 1, 1, chance + load(state, (parent, block, CARRIES)) + load(errors, (block, MISREAD)))
        store(chances, (block,), chance)
        total = total + log2(chance)
    return lane_sum(total)


@kernel
def _time_score(state: Floats, decay: Floats, links: Integers, node: int, time: float) -> float:
    """The log-likelihood of the whole tree, but for a constant, with the node at `time`."""
    total, left, right, parent = spread(0), _index(links[node, 0]), _index(links[node, 1]), links[node, PARENT]
    for block in range(state.shape[1]):
        intact = exp2(load(decay, (block,)) * time)
        inverse, kept = 1 / intact, intact / load(state, (parent, block, INTACT))
        chance = kept * _above(state, left, block, inverse) * _above(state, right, block, inverse)
        chance = chance + at_least(1 - kept, 0) * load(state, (node, block, ALLELE))
        total = total + log2(chance + load(state, (node, block, ODDS)))
    return lane_sum(total)


@kernel
def _pass_odds(state: Floats, above: int, parent: int, node: int, sibling: int) -> None:
    for block in range(state.shape[1]):
        intact, allele = load(state, (parent, block, INTACT)), load(state, (parent, block, ALLELE))
        kept = intact / load(state, (above, block, INTACT))
        odds = load(state, (parent, block, ODDS)) + at_least(1 - kept, 0) * allele
        odds = odds / (kept * _above(state, sibling, block, 1 / intact))
        store(state, (node, block, ODDS), if_equal(allele, 0, 0, at_most(odds, 1 / _FLOOR)))


@kernel
def _prior(density: Doubles, time: float) -> float:
    return density[min(int(time * len(density)), len(density) - 1)]


@kernel
def fill(state: Floats, decay: Floats, reads: Floats, links: Integers, time: Doubles, order: Integers) -> None:
    """Compute every node from the cells' BELOW and ALLELE. `order` is the preorder, from the founder."""
    founder = len(links) - 1
    for node in range(len(links)):
        _set_time(state, decay, node, time[node])
    for position in range(len(order) - 1, 0, -1):
        node = _index(order[position])
        if node >= len(links) // 2:
            _join(state, node, _index(links[node, 0]), _index(links[node, 1]))
    for position in range(1, len(order)):
        node = _index(order[position])
        _descend(state, reads[-1], _index(links[node, PARENT]), node, founder)


@kernel
def retime(state: Floats, decay: Floats, links: Integers, time: Doubles, density: Doubles, rng: Any) -> None:
    """Metropolis steps on the time of every inner node, in a walk round the tree that keeps both sides up to date."""
    cells, founder = len(links) // 2, len(links) - 1
    node, came_from = _index(links[founder, 0]), founder
    for block in range(state.shape[1]):
        store(state, (node, block, ODDS), spread(0))
    while node != founder:
        left, right, parent = _index(links[node, 0]), _index(links[node, 1]), _index(links[node, PARENT])
        if came_from == parent:
            score = _time_score(state, decay, links, node, time[node]) + _prior(density, time[node])
            for _ in range(2):
                proposal = time[parent] + rng.random() * (min(time[left], time[right]) - time[parent])
                new_score = _time_score(state, decay, links, node, proposal) + _prior(density, proposal)
                if rng.random() < np.exp2(new_score - score):
                    time[node], score = proposal, new_score
            _set_time(state, decay, node, time[node])
        following = left if came_from == parent and left >= cells else right
        if came_from == right or following < cells:
            _join(state, node, left, right)
            following = parent
        else:
            _pass_odds(state, parent, node, following, left + right - following)
        node, came_from = following, node


@kernel
def _relink(state: Floats, links: Integers, parent: int, old: int, new: int) -> None:
    """Put `new` in the place of the child `old`, and update the nodes above."""
    links[parent, int(links[parent, 0] != old)] = new
    links[new, PARENT] = parent
    while parent != len(links) - 1:
        _join(state, parent, _index(links[parent, 0]), _index(links[parent, 1]))
        parent = _index(links[parent, PARENT])


@kernel
def _trust(state: Floats, errors: Floats, cell: int) -> None:
    for block in range(state.shape[1]):
        read, below = load(errors, (block, READ)), load(state, (cell, block, BELOW))
        store(state, (cell, block, ALLELE), read)
        store(state, (cell, block, BELOW), if_equal(load(errors, (block, MISREAD)), 0, below, if_equal(read, 0, 1, 0)))


@kernel
def _doubt(state: Floats, errors: Floats, chances: Floats, cell: int, rng: Any) -> None:
    for block in range(state.shape[1]):
        for site in range(state.shape[3]):
            if errors[block, MISREAD, site] > 0 and rng.random() * chances[block, site] < errors[block, MISREAD, site]:
                state[cell, block, BELOW, site] = state[cell, block, ALLELE, site] = 1


@kernel
def regraft(
    state: Floats,
    decay: Floats,
    reads: Floats,
    links: Integers,
    time: Doubles,
    density: Doubles,
    rng: Any,
    group: Integers,
    clades: Integers,
    reach: float,
) -> None:
    """Cut off each of `clades` in turn, and draw its new place from the likely branches: a Gibbs step.

    Each branch bids with one random time, the old branch with the old time. The search enters the nodes that score
    within `reach` of the best bid, and stays in the `group` of the clade's parent. A cell that is not yet in the
    tree is its own parent, and is added. Which of a cell's entries are misread is drawn along with its place.
    """
    cells, founder = len(links) // 2, len(links) - 1
    stack, scores = np.empty(len(links), np.int32), np.empty(len(links), np.float64)
    on_path, chances = np.empty(len(links), np.int32), np.empty(decay.shape, np.float32)
    for node in range(len(links)):
        on_path[node] = -1
    for turn in range(len(clades)):
        clade = _index(clades[turn])
        joint = _index(links[clade, PARENT])
        if joint == founder:
            continue
        sibling, size, best, total = _index(-1), 1, -np.inf, 0.0
        stack[0], errors = founder, reads[min(clade, cells)]
        if clade < cells:
            _trust(state, errors, clade)
        if joint == clade:
            joint = cells + clade - 1
        else:
            sibling, parent = links[joint, 0] + links[joint, 1] - clade, _index(links[joint, PARENT])
            _relink(state, links, parent, joint, sibling)
            node = parent
            while node != founder:
                node, size = _index(links[node, PARENT]), size + 1
            node = parent
            for level in range(size - 1, 0, -1):
                stack[level], on_path[node], node = node, turn, _index(links[node, PARENT])
            for level in range(1, size):
                scores[level] = _descend(state, errors, _index(stack[level - 1]), _index(stack[level]), clade)
        scores[0], scores[size - 1] = -np.inf, np.inf
        for level in range(size - 1):  # if a move down a branch is open, so must be the move back up
            scores[level] = max(scores[level], scores[level + 1])
        chosen, chosen_time, visits = sibling, time[joint], 0
        while size > 0 and visits < _MOST_VISITS:
            size -= 1
            parent, base = _index(stack[size]), size
            if scores[size] < best - reach:
                continue
            visits += 1
            for side in range(1 if parent == founder else 2):
                node = _index(links[parent, side])
                inside = group[node] == group[joint]
                if not (inside or node == sibling or group[parent] == group[joint]):
                    continue
                span = max(min(time[node], time[clade]) - time[parent], 1e-300)
                bid = time[joint] if node == sibling else time[parent] + rng.random() * span
                score = _graft_score(state, decay, errors, chances, parent, node, clade, bid)
                if score > best:
                    total, best = total * np.exp2(best - score), score
                weight = span * np.exp2(score - best + _prior(density, bid))
                total += weight
                if rng.random() * total <= weight:
                    chosen, chosen_time = node, bid
                if inside and on_path[node] != turn and time[node] < time[clade]:
                    stack[size], scores[size] = node, _descend(state, errors, parent, node, clade)
                    size += 1
            if size == base + 2 and scores[base] > scores[base + 1]:  # the better child first
                stack[base], stack[base + 1] = stack[base + 1], stack[base]
                scores[base], scores[base + 1] = scores[base + 1], scores[base]
        parent, time[joint] = _index(links[chosen, PARENT]), chosen_time
        if clade < cells:
            _graft_score(state, decay, errors, chances, parent, chosen, clade, chosen_time)
            _doubt(state, errors, chances, clade, rng)
        links[joint, 0], links[joint, 1], links[chosen, PARENT], links[clade, PARENT] = chosen, clade, joint, joint
        _set_time(state, decay, joint, chosen_time)
        _join(state, joint, chosen, clade)
        _relink(state, links, parent, chosen, joint)
