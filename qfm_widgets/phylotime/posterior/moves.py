"""The two moves of the sampler: regraft a clade, and redraw a node's time.

The arrays are those of `likelihood`. The prior of a tree is a product over its branches, looked up in a `branch_prior`
(start, length), which `cycle` describes.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core import Floats, Ints, kernel
from .likelihood import (
    ALLELE,
    BELOW,
    LEFT,
    MISREAD,
    ODDS,
    PARENT,
    READ,
    RIGHT,
    as_node,
    begin_descent,
    descend,
    graft_score,
    join,
    pass_odds,
    set_time,
    time_score,
)
from .simd import if_equal, load, spread, store

_NEGLIGIBLE = 12  # bits below a likelihood, at which a further term no longer counts
_MOST_VISITS = 80  # bounds a search where the barcodes say nothing
# In a ladder, walks from the founder would take quadratic time. So a walk starts at most this far above its clade. If
# that is below the founder, its first half only gathers what the cells beside it say of the ancestors' alleles.
_MOST_LEVELS = 128


class Forest(NamedTuple):
    """What the moves work on. They change `links`, `time` and `state`."""

    links: Ints  # (node, 3)
    time: Floats  # (node,)
    state: Floats  # (node, block, field, lane)
    readings: Floats  # (cell + 1, block, field, lane); the last, of zeros, serves all inner nodes
    survivals: Floats  # (panel, time point, block, lane)
    panel: Ints  # (node,): which of `survivals` is that of the node's clone
    branch_priors: Floats  # (size class, start, length)
    size_class: Ints  # (node,): which of `branch_priors` is that of the node's clone
    founder: Ints  # (node,): of the node's clone
    stray: Floats  # (cell + 1,): log2 of P(the cell's barcode, and it strayed from another clone) / P(it did not)


@kernel
def _branch(branch_prior: Floats, start: float, end: float) -> float:
    """The log-prior of a branch. Only a founder is at time 0, and only a cell at time 1."""
    bins = len(branch_prior) - 1
    row = bins if start == 0 else min(int(start * bins), bins - 1)
    column = bins if end == 1 else int((end - start) * bins)
    return branch_prior[row, column]


@kernel
def _division(branch_prior: Floats, start: float, time: float, first_end: float, second_end: float) -> float:
    """The log-prior of the three branches that meet in a division at `time`."""
    daughters = _branch(branch_prior, time, first_end) + _branch(branch_prior, time, second_end)
    return _branch(branch_prior, start, time) + daughters


@kernel
def retime(forest: Forest, founders: Ints, rng: Any) -> None:
    """Metropolis steps on the time of every division, in a walk round each tree that keeps both sides up to date."""
    links = forest.links
    time = forest.time
    state = forest.state
    cells = len(links) // 2
    for founder in founders:
        survival = forest.survivals[forest.panel[founder]]
        branch_prior = forest.branch_priors[forest.size_class[founder]]
        node = as_node(links[founder, LEFT])
        came_from = as_node(founder)
        for block in range(state.shape[1]):
            store(state, (node, block, ODDS), spread(0))
        while node != founder and node >= cells:
            left = as_node(links[node, LEFT])
            right = as_node(links[node, RIGHT])
            parent = as_node(links[node, PARENT])
            if came_from == parent:
                span = min(time[left], time[right]) - time[parent]
                score = -np.inf
                for step in range(3):  # the first only scores the present time
                    proposal = time[node] if step == 0 else time[parent] + rng.random() * span
                    new_score = time_score(state, survival, links, node, proposal)
                    new_score += _division(branch_prior, time[parent], proposal, time[left], time[right])
                    if step == 0 or rng.random() < np.exp2(new_score - score):
                        time[node] = proposal
                        score = new_score
                set_time(state, survival, node, time[node])
            following = left if came_from == parent and left >= cells else right
            if came_from == right or following < cells:
                join(state, node, left, right)
                following = parent
            else:
                pass_odds(state, parent, node, following, left + right - following)
            came_from = node
            node = following


@kernel
def _relink(state: Floats, links: Ints, parent: int, old: int, new: int) -> None:
    """Put `new` in the place of the child `old`, and update the nodes above as far as they change."""
    side = LEFT if links[parent, LEFT] == old else RIGHT
    links[parent, side] = new
    links[new, PARENT] = parent
    while links[parent, PARENT] >= 0:
        if not join(state, parent, as_node(links[parent, LEFT]), as_node(links[parent, RIGHT])):
            break
        parent = as_node(links[parent, PARENT])


@kernel
def _trust(state: Floats, reading: Floats, cell: int) -> None:
    """Take all of a cell's entries as they were read."""
    for block in range(state.shape[1]):
        read = load(reading, (block, READ))
        never_misread = load(state, (cell, block, BELOW))
        below = if_equal(load(reading, (block, MISREAD)), 0, never_misread, if_equal(read, 0, 1, 0))
        store(state, (cell, block, ALLELE), read)
        store(state, (cell, block, BELOW), below)


@kernel
def _doubt(state: Floats, reading: Floats, chances: Floats, cell: int, stray: bool, rng: Any) -> None:
    """Draw which of a cell's entries are misread, given the `chances` (block, lane) of its place; of a `stray`, all."""
    for block in range(state.shape[1]):
        for lane in range(state.shape[3]):
            error = reading[block, MISREAD, lane]
            if error > 0 and (stray or rng.random() * chances[block, lane] < error):
                state[cell, block, BELOW, lane] = 1
                state[cell, block, ALLELE, lane] = 1


@kernel
def _open_path(state: Floats, reading: Floats, links: Ints, clade: int, last: int, stack: Ints, scores: Floats) -> int:
    """Put the nodes from the founder down to `last` on the `stack`, with their `scores`; return how many they are.

    Of a path longer than `_MOST_LEVELS`, only the last nodes are put there.
    """
    size = 0
    node = last
    while node >= 0 and size < _MOST_LEVELS:
        node = as_node(links[node, PARENT])
        size += 1
    is_cut = node >= 0
    node = last
    for level in range(size - 1, -1, -1):
        stack[level] = node
        node = as_node(links[node, PARENT])
    if is_cut:
        begin_descent(state, as_node(stack[0]))
    scores[0] = -np.inf
    for level in range(1, size):
        scores[level] = descend(state, reading, as_node(stack[level - 1]), as_node(stack[level]), clade)
    if is_cut:
        size = _MOST_LEVELS // 2
        for level in range(size):
            stack[level] = stack[size + level]
            scores[level] = scores[size + level]
    scores[size - 1] = np.inf
    for level in range(size - 1):  # if a move down a branch is open, so must be the move back up
        scores[level] = max(scores[level], scores[level + 1])
    return size


@kernel
def regraft(forest: Forest, group: Ints, clades: Ints, reach: float, sharpness: float, rng: Any) -> None:
    """Cut off each of `clades` in turn, and draw its new place from the likely branches: a Gibbs step.

    Each branch bids with one random time, the old branch with the old time. The search enters the nodes that score
    within `reach` of the best bid, and stays in the `group` (node,) of the clade's parent. A cell that is not yet in
    the tree is its own parent, and is added. Which of a cell's entries are misread is drawn along with its place.
    The likelihood is raised to the power `sharpness`: 1 samples the posterior, and more climbs towards its peak.
    """
    links = forest.links
    time = forest.time
    state = forest.state
    cells = len(links) // 2
    stack = np.empty(len(links), np.int32)
    scores = np.empty(len(links), np.float64)
    on_path = np.zeros(len(links), np.int32)  # the last turn in which a node lay above the clade
    chances = np.empty((state.shape[1], state.shape[3]), np.float32)
    for turn in range(1, len(clades) + 1):
        clade = as_node(clades[turn - 1])
        founder = as_node(forest.founder[clade])
        joint = as_node(links[clade, PARENT])
        if joint == founder:
            continue
        survival = forest.survivals[forest.panel[clade]]
        branch_prior = forest.branch_priors[forest.size_class[clade]]
        reading = forest.readings[min(clade, cells)]
        stray = forest.stray[min(clade, cells)]
        if clade < cells:
            _trust(state, reading, clade)

        sibling = as_node(-1)
        parent = founder
        if joint == clade:
            joint = cells + clade
        else:
            sibling = as_node(links[joint, LEFT] + links[joint, RIGHT] - clade)
            parent = as_node(links[joint, PARENT])
            _relink(state, links, parent, joint, sibling)
        size = _open_path(state, reading, links, clade, parent, stack, scores)
        for level in range(size):
            on_path[stack[level]] = turn

        chosen = sibling
        chosen_time = time[joint]
        best = -np.inf
        total = 0.0  # of the bids' weights, relative to the best score
        visits = 0
        while size > 0 and visits < _MOST_VISITS:
            size -= 1
            if max(scores[size], stray) * sharpness < best - reach:
                continue
            visits += 1
            parent = as_node(stack[size])
            base = size
            for side in range(1 if parent == founder else 2):
                node = as_node(links[parent, side])
                inside = group[node] == group[joint]
                if not (inside or node == sibling or sibling < 0 or group[parent] == group[joint]):
                    continue
                span = max(min(time[node], time[clade]) - time[parent], 1e-300)
                bid = time[joint] if node == sibling else time[parent] + rng.random() * span
                score = graft_score(state, survival, reading, chances, parent, node, clade, bid)
                if score < stray + _NEGLIGIBLE:
                    score = stray + np.log2(1 + np.exp2(score - stray))
                score *= sharpness
                if score > best:
                    total *= np.exp2(best - score)
                    best = score
                prior = _division(branch_prior, time[parent], bid, time[node], time[clade])
                prior -= _branch(branch_prior, time[parent], time[node])
                weight = span * np.exp2(score - best + prior)
                total += weight
                if rng.random() * total <= weight:
                    chosen = node
                    chosen_time = bid
                if inside and on_path[node] != turn and time[node] < time[clade]:
                    stack[size] = node
                    scores[size] = descend(state, reading, parent, node, clade)
                    size += 1
            if size == base + 2 and scores[base] > scores[base + 1]:  # the better child first
                stack[base], stack[base + 1] = stack[base + 1], stack[base]
                scores[base], scores[base + 1] = scores[base + 1], scores[base]

        parent = as_node(links[chosen, PARENT])
        if clade < cells:
            score = graft_score(state, survival, reading, chances, parent, chosen, clade, chosen_time)
            has_strayed = rng.random() * (1 + np.exp2(score - stray)) < 1
            _doubt(state, reading, chances, clade, has_strayed, rng)
        time[joint] = chosen_time
        links[joint, LEFT] = chosen
        links[joint, RIGHT] = clade
        links[chosen, PARENT] = joint
        links[clade, PARENT] = joint
        set_time(state, survival, joint, chosen_time)
        join(state, joint, chosen, clade)
        _relink(state, links, parent, chosen, joint)
