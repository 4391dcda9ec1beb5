"""The maximum-likelihood time since the common ancestor, for every pair of cells.

The slope of a pair's log-likelihood is a sum of tabulated curves: one for each cell, one for each allele that the
two share, and corrections for gaps. A cell's curve cancels, at each of its gaps, what most partners bring to that
site, so that few pairs need a correction. The kernel adds the curves and finds the zero.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core import Bools, Floats, Ints, check_limit, inline_kernel, iter_tasks, kernel, vector_kernel
from ..model import Model
from ..posterior.simd import WIDTH, load, positive_bits, store

MAX_CELLS = 20_000

_LANES = 2 * WIDTH
_POINTS = _LANES - 1  # the last lane counts the sites that both cells have
_TILE = 192  # cells whose sums stay in the first-level cache
_LAST = 0.9994  # a maximum beyond this point is put at 1

# The points crowd at both ends, where the slope turns fastest.
_GRID = _LAST * np.polyval([-2, 3, 0, 0], np.linspace(0, 1, _POINTS))
# The weight takes out the slope's pole at 0 and tames the one just past 1.
_WEIGHT = _GRID * (1.008 - _GRID)
_AREA = np.gradient(_GRID) / np.maximum(_WEIGHT, _WEIGHT[1])


class _Curves(NamedTuple):
    """Rows 0..sites-1 of `table` are for a gap against the rarer kind, the next for two gaps, the rest for alleles."""

    states: Ints  # shared alleles as rows of `table`, 1 for an allele that no other cell has
    rarer: Bools  # whether the entry is of its site's rarer kind, mutated or unmutated
    cells: Floats
    table: Floats


def log_likelihood(model: Model, a: int, b: int, since: Floats) -> Floats:
    """The log-probability of the barcodes of cells `a` and `b`, given the time since their common ancestor."""
    both = (model.states[a] >= 0) & (model.states[b] >= 0)
    first = model.states[a, both]
    second = model.states[b, both]
    rate = model.rates[both]
    since = since[:, None]
    mutated = -np.expm1(-rate * since)  # after the ancestor
    intact = np.exp(-rate * (1 - since))  # in the ancestor
    apart = [np.where(state > 0, model.priors[state] * mutated, np.exp(-rate * since)) for state in (first, second)]
    inherited = np.where(first == second, model.priors[first] * (1 - intact), 0)
    with np.errstate(divide="ignore"):
        return np.log(intact * apart[0] * apart[1] + inherited).sum(axis=1)


def condensed_times(model: Model, executor: Executor | None = None) -> Floats:
    """All pair times, in the order of SciPy's condensed distance matrices."""
    n = len(model.states)
    check_pairs(n)
    times = np.empty(n * (n - 1) // 2)
    filled = 0
    for block in _blocks(model, executor):
        for row, values in enumerate(block):
            times[filled : filled + len(values) - row - 1] = values[row + 1 :]
            filled += len(values) - row - 1
    return times


def square_times(model: Model, places: Ints, executor: Executor | None = None) -> Floats:
    """All pair times as a square, in which the model's cells have the rows and columns `places`.

    It is filled and put in order in place, since it may take most of the memory.
    """
    n = len(model.states)
    check_pairs(n)
    times = np.empty((n, n))
    for block in _blocks(model, executor):
        start = n - block.shape[1]
        stop = start + len(block)
        within_tile = np.triu(block[:, : len(block)], 1)
        times[places[start:stop], start:stop] = within_tile + within_tile.T
        times[places[start:stop], stop:] = block[:, len(block) :]
        times[places[stop:], start:stop] = block[:, len(block) :].T
    columns = np.argsort(places)
    for row in times:
        row[:] = row[columns]
    return times


def check_pairs(cells: int) -> None:
    advice = "The default method of infer builds larger trees, and its result gives the pair times of any subset."
    check_limit("cells for a table of all pairs", cells, MAX_CELLS, advice)


def _blocks(model: Model, executor: Executor | None) -> Iterator[Floats]:
    starts = range(0, len(model.states), _TILE)
    return iter_tasks(partial(_block, _curves(model)), starts, label="Pair times", executor=executor)


def _block(curves: _Curves, start: int) -> Floats:
    """The times between one tile of cells and all the cells from `start` on."""
    times = np.empty((len(curves.states) - start, min(_TILE, len(curves.states) - start)), np.float32)
    starts, members = _index_tile(curves, slice(start, start + _TILE))
    _fill_block(curves.states[start:], curves.rarer[start:], curves.cells[start:], curves.table, starts, members, times)
    return times.T


def _curves(model: Model) -> _Curves:
    states = model.states
    rate = model.rates[:, None]
    shared = np.flatnonzero(np.bincount(np.maximum(states, 0).ravel())[1:] > 1) + 1
    since = _GRID[1:]
    weight = _WEIGHT[1:]
    # A cell's part at each site, if it is unmutated (0) or mutated (1).
    site_curves = np.zeros((2, len(rate), _LANES))
    site_curves[0, :, :_POINTS] = -rate / 2 * _WEIGHT
    site_curves[1, :, 0] = 1
    site_curves[1, :, 1:_POINTS] = (rate / 2 + rate / np.expm1(rate * since)) * weight
    site_curves[:, :, _POINTS] = 0.5

    column = model.allele_columns()[shared]
    prior = model.priors[shared, None]
    mutated = -np.expm1(-rate * since)
    intact = np.exp(-rate * (1 - since))
    chance = -np.expm1(-rate * (1 - since))[column] + prior * (intact * mutated**2)[column]
    change = (rate * intact)[column] * (prior * (mutated * (2 - mutated))[column] - 1)
    allele_curves = -2 * site_curves[1, column]
    allele_curves[:, 1:_POINTS] += change / chance * weight
    allele_curves[:, _POINTS] = 0

    rows = np.concatenate([[0], np.ones(len(model.priors) - 1, np.int32), [-1, -1]]).astype(np.int32)
    rows[shared] = 2 * len(rate) + np.arange(len(shared))
    mostly_mutated = (states > 0).sum(axis=0) > (states == 0).sum(axis=0)
    common, rare = np.where(mostly_mutated[:, None], site_curves[::-1], site_curves)
    cells = (states == 0) @ site_curves[0] + (states > 0) @ site_curves[1] - (states < 0) @ common
    table = np.concatenate([common - rare, 2 * common, allele_curves])
    rarer = np.where(mostly_mutated, states == 0, states > 0)
    return _Curves(rows[states], rarer, *(part.astype(np.float32).reshape(-1, 2, WIDTH) for part in (cells, table)))


def _index_tile(curves: _Curves, tile: slice) -> tuple[Ints, Ints]:
    """List the tile's cells under their alleles' rows, `site` if of the rarer kind, and `sites + site` if unread."""
    states = curves.states[tile]
    site = np.arange(states.shape[1])
    kinds = np.where(states < 0, len(site) + site, np.where(curves.rarer[tile], site, -1))
    keys = np.hstack([kinds, np.where(states > 1, states, -1)])
    members = np.nonzero(keys >= 0)[0]
    keys = keys[keys >= 0]
    starts = np.append(0, np.cumsum(np.bincount(keys, minlength=len(curves.table))))
    by_key = np.argsort(keys.astype(np.min_scalar_type(len(curves.table))), kind="stable")  # small keys sort fastest
    return starts, members[by_key].astype(np.int32)


@vector_kernel
def _fill_block(
    states: Ints,
    rarer: Bools,
    cells: Floats,
    table: Floats,
    starts: Ints,
    members: Ints,
    times: Floats,
) -> None:
    """Fill `times` (cell, cell of the tile). The tile's cells are the first ones.

    `states` and `rarer` (cell, site), `cells` (cell, half, lane) and `table` (row, half, lane) are as in `_Curves`.
    `members[starts[key] : starts[key + 1]]` are the tile's cells under a key of `_index_tile`.
    """
    size = times.shape[1]
    sites = states.shape[1]
    halves = np.empty((_TILE, 2, WIDTH), np.float32)
    sums = halves.reshape(_TILE, _LANES)
    near = np.zeros((4, _TILE), np.float32)  # each pair's slope at four grid points around its zero
    firsts = np.zeros(_TILE, np.float32)
    befores = np.zeros(_TILE, np.float32)
    for cell in range(len(states)):
        early, late = load(cells, (cell, 0)), load(cells, (cell, 1))
        for other in range(size):
            store(halves, (other, 0), load(cells, (other, 0)) + early)
            store(halves, (other, 1), load(cells, (other, 1)) + late)
        for site in range(sites):
            state = states[cell, site]
            for part in range(2):  # the correction for gaps, then that for two gaps or a shared allele
                if state < 0:
                    key = row = site + sites * part
                elif part == 0 and rarer[cell, site]:
                    key = sites + site
                    row = site
                elif part == 1 and state > 1:
                    key = row = state
                else:
                    continue
                early, late = load(table, (row, 0)), load(table, (row, 1))
                for member in range(starts[key], starts[key + 1]):
                    target = members[np.uint32(member)]
                    store(halves, (target, 0), load(halves, (target, 0)) + early)
                    store(halves, (target, 1), load(halves, (target, 1)) + late)
        for other in range(size):
            rising = positive_bits(load(halves, (other, 0))) | positive_bits(load(halves, (other, 1))) << WIDTH
            before = _last_rise(sums, other, rising & (2**_POINTS - 1))
            first = np.uint32(min(max(before - 1, 0), _POINTS - 4))
            for point in range(4):
                near[point, other] = sums[other, first + point]
            firsts[other] = first
            befores[other] = before
        for other in range(size):
            times[cell, other] = _zero_of_cubic(
                near[0, other], near[1, other], near[2, other], near[3, other], firsts[other], befores[other]
            )


@kernel
def _last_rise(sums: Floats, pair: int, rising: int) -> int:
    """The grid point after which the highest maximum lies; -1 for time 0.

    `sums` (pair, lane) holds the slopes, and bit k of `rising` says whether this pair's is positive at point k.
    """
    if sums[pair, _POINTS] < 0.5:  # no site in common
        return _POINTS - 1
    if sums[pair, 0] < 0.5:  # no difference
        return -1
    if rising & (rising + 1) == 0:  # one maximum, after the highest set bit, which a float's exponent gives
        return (np.float32(rising + 1).view(np.int32) >> 23) - 128  # type: ignore[return-value]
    best = 0
    best_height = -np.inf
    height = 0.0
    for point in range(_POINTS):
        height += sums[pair, point] * _AREA[point]
        if (rising >> point) & 3 == 1 and height > best_height:
            best = point
            best_height = height
    return best


@inline_kernel
def _zero_of_cubic(
    y0: np.float32, y1: np.float32, y2: np.float32, y3: np.float32, first: np.float32, before: np.float32
) -> np.float32:
    """The time at which the cubic through four grid points from `first` falls through zero after point `before`."""
    one, two, three = np.float32(1), np.float32(2), np.float32(3)
    linear = y1 - y0
    square = (y2 - two * y1 + y0) / two
    cubic = (y3 - y0 + three * (y1 - y2)) / (two * three)
    low = before - first
    left = y0 if low < one else y1 if low < two else y2
    right = y1 if low < one else y2 if low < two else y3
    share = left / max(left - right, np.float32(1e-30))
    # In the first and the last step, time is quadratic in the position.
    share = np.sqrt(share) if before == 0 else one - np.sqrt(one - share) if before == _POINTS - 2 else share
    x = low + share
    for _ in range(2):
        inner = square + (x - two) * cubic
        middle = linear + (x - one) * inner
        slope = middle + x * (inner + (x - one) * cubic)
        x = min(max(x - (y0 + x * middle) / min(slope, np.float32(-1e-30)), low), low + one)
    position = (first + x) / np.float32(_POINTS - 1)
    time = np.float32(_LAST) * position * position * (three - two * position)
    return np.float32(0) if before < 0 else one if before >= _POINTS - 1 else time
