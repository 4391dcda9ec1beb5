"""The sampler's kernels against Felsenstein's pruning on all states, and against a posterior summed by brute force."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from qfm_widgets import Tree
from qfm_widgets.phylotime.model import Model
from qfm_widgets.phylotime.posterior import moves
from qfm_widgets.phylotime.posterior.chain import forest_of, node_field, refill
from qfm_widgets.phylotime.posterior.consensus import Tally
from qfm_widgets.phylotime.posterior.cycle import BINS, FLAT
from qfm_widgets.phylotime.posterior.likelihood import ALLELE, BELOW, MISREAD, PARENT, UNMUTATED
from qfm_widgets.phylotime.posterior.parameters import counted_mutations
from qfm_widgets.phylotime.posterior.rounds import Draw
from qfm_widgets.phylotime.posterior.start import first_chain
from qfm_widgets.tree import robinson_foulds
from qfm_widgets.tree.forest import clade, joined

# Rows are the cells a to d: shared and recurrent alleles, gaps, and a site that only one cell has.
STATES = np.array([[1, 3, 0, -1, 5, 0], [1, 0, 4, -1, 6, 0], [2, 3, 4, -1, -1, 0], [-1, 0, 0, 7, 5, 0]], np.int32)
PRIORS = np.array([0, 0.3, 0.3, 0.1, 0.2, 0.4, 0.1, 0.5])
RATES = np.array([3, 1, 0.7, 1, 2, 0.5])
NAMES = np.array(list("abcd"), dtype=object)
FIRST_TREE = "(((a:.3,b:.3):.2,c:.5):.3,d:.8):.2;"
FIRST_MERGES = ((0, 1), (4, 2), (5, 3))
ALL_NODES = np.array([0, 1, 2, 3, 5, 6, 7], np.int32)  # node 4 is the founder
# A branch between two divisions is four times as likely if it is long, and one that starts early twice.
BRANCH_PRIOR = np.zeros((BINS + 1, BINS + 1), np.float32)
BRANCH_PRIOR[:BINS, BINS // 4 : BINS] += 2
BRANCH_PRIOR[: BINS // 2] += 1


def likelihood(merges, times, error=0.0):
    """Of the tree in which node 4 + k joins `merges[k]` at `times[k]`, an array of cases."""
    time, total = [np.ones_like(times[0])] * 4 + list(times), 1.0
    for states, rate in zip(STATES.T, RATES, strict=True):
        alleles = np.unique(states[states > 0])
        chances = np.append(PRIORS[alleles], 1 - PRIORS[alleles].sum())  # the last is any unseen allele
        below = [
            ((np.array([0, *alleles, 99]) == state) | (state < 0))[:, None] + np.full_like(times[0], error)
            for state in states
        ]

        def up(node, start, below=below, rate=rate, chances=chances):
            kept = np.exp(-rate * (time[node] - start))
            return np.vstack([kept * below[node][0] + (1 - kept) * (chances @ below[node][1:]), below[node][1:]])

        for node, (left, right) in enumerate(merges, 4):
            below.append(up(left, time[node]) * up(right, time[node]))
        total = total * up(6, 0)[0]
    return total


def histories(waiting=(0, 1, 2, 3), merges=()):
    if len(waiting) == 1:
        yield merges
    for i, left in enumerate(waiting):
        for right in waiting[i + 1 :]:
            rest = [node for node in waiting if node not in (left, right)]
            yield from histories((*rest, 4 + len(merges)), (*merges, (left, right)))


def clades(merges):
    members = [frozenset([cell]) for cell in range(4)]
    for left, right in merges:
        members.append(members[left] | members[right])
    return members[4:]


def prior(merges, times):
    weight = 4.0 ** (times < 0.5).sum(axis=0)
    for node, children in enumerate(merges):
        for child in children:
            if child >= 4:
                weight = weight * np.where(times[child - 4] - times[node] >= 0.25, 4, 1)
    return weight


def chain_at(newick, model=None):
    model = model or Model.plain(STATES, NAMES, np.arange(6), RATES, PRIORS)
    characters, chain, _ = first_chain(model, joined([Tree.from_newick(newick)]), 0.0)
    return characters, replace(chain, cycles=(replace(FLAT, branch_prior=BRANCH_PRIOR),))


@pytest.fixture
def start():
    characters, chain = chain_at(FIRST_TREE)
    return characters, chain, forest_of(characters, chain)


def exact(chosen, error=0.0):
    """Each clade's posterior probability and mean time, among the chosen histories."""
    times = -np.sort(-np.random.default_rng(0).random((3, 20_000)), axis=0)
    mass, moment = Counter(), Counter()
    for merges in chosen:
        weight = likelihood(merges, times, error) * prior(merges, times)
        for members, time in zip(clades(merges), times, strict=True):
            mass[members] += weight.sum()
            moment[members] += weight @ time
    return {members: (mass[members] / max(mass.values()), moment[members] / mass[members]) for members in mass}


def draw_of(chain):
    return Draw(0, chain.links[:, PARENT].copy(), chain.time.copy())


@pytest.mark.parametrize("misreading", [0.0, 0.3])
def test_regrafting_draws_from_the_posterior(start, misreading):
    _, chain, forest = start
    rng = np.random.default_rng(1)
    forest.readings[:4, 0, MISREAD, :6] = misreading * (STATES >= 0)
    tally = Tally(np.arange(4))
    for _ in range(8000):
        moves.regraft(forest, chain.group, ALL_NODES, 14.0, 1.0, rng)
        tally.add(draw_of(chain))
    tree, support, _ = tally.best()
    posterior = exact(histories(), misreading)
    spans = zip(*tree.leaf_ranges, strict=True)
    found = {frozenset(tree.leaf_names[slice(*span)]): node for node, span in enumerate(spans)}
    best = max(histories(), key=lambda merges: sum(posterior[members][0] for members in clades(merges)))
    for members in clades(best):
        assert (support[0, found[members]], tree.time[found[members]]) == pytest.approx(posterior[members], abs=0.02)


def test_retiming_draws_from_the_posterior(start):
    characters, chain, forest = start
    rng = np.random.default_rng(1)
    times = []
    for _ in range(20_000):
        moves.retime(forest, characters.founders, rng)
        times.append(chain.time[[7, 6, 5]])
    expected = [time for _, time in exact([FIRST_MERGES]).values()]
    assert np.mean(times, axis=0) == pytest.approx(expected, abs=0.01)


def test_a_gap_is_unmutated_as_often_as_the_likelihood_says(start, monkeypatch):
    times = np.array([[0.7], [0.5], [0.2]])
    either = likelihood(FIRST_MERGES, times)
    read = STATES.copy()
    read[2, 4] = 0
    found = node_field(start[2].state, UNMUTATED)[2, 4]
    monkeypatch.setitem(globals(), "STATES", read)
    assert found == pytest.approx((likelihood(FIRST_MERGES, times) / either).item(), rel=1e-3)


def test_mutations_found_less_those_expected_are_the_slope_of_the_likelihood(start, monkeypatch):
    times = np.array([[0.7], [0.5], [0.2]])
    counts = counted_mutations(start[0], start[2])
    before = likelihood(FIRST_MERGES, times).item()
    for site, rates in enumerate(RATES * (1 + 1e-6 * np.eye(6))):
        monkeypatch.setitem(globals(), "RATES", rates)
        slope = np.log(likelihood(FIRST_MERGES, times).item() / before) / 1e-6
        assert counts.character_found[site] - counts.character_expected[site] == pytest.approx(slope, abs=2e-3)
    assert counts.origins.sum() == pytest.approx(counts.branch_found.sum())


def tally_of(newicks, barcode):
    names = np.array(list("012345"), dtype=object)
    model = Model.plain(np.zeros((6, 1), np.int32), names, np.arange(1), np.ones(1), np.zeros(1))
    tally = Tally(np.array(barcode))
    for newick in newicks:
        tally.add(draw_of(chain_at(newick, model)[1]))
    return tally


def test_the_summary_tree_combines_clades_of_different_draws():
    newicks = ("(((0,1),2),((3,4),5));", "((0,(1,2)),(3,(4,5)));") * 2 + ("(((0,1),(2,3)),(4,5));",)
    forest, support, _ = tally_of(newicks, range(6)).best()
    tree = clade(forest, 1)
    bare = replace(tree, names=np.where(tree.is_leaf, tree.names.astype(str), "").astype(object))
    assert robinson_foulds(bare, "(((0,1),2),(3,(4,5)));") == 0
    assert sorted(support[0, 1:][~tree.is_leaf]) == [0.6, 0.6, 0.8, 0.8, 1]


def test_a_clade_that_parts_identical_cells_is_known():
    forest, _, parts_identical = tally_of(["(((0,1),2),((3,4),5));"], [0, 1, 1, 2, 2, 3]).best()
    first, stop = forest.leaf_ranges
    parted = [set(forest.leaf_names[first[node] : stop[node]]) for node in np.flatnonzero(parts_identical)]
    assert parted == [{0, 1}]


def ladder_with_marked_spine(cells=400, sites=32):
    """Each site mutates once on the spine, and a fifth of the entries are unread."""
    rng = np.random.default_rng(2)
    states = np.where(np.arange(cells)[:, None] < rng.integers(2, cells, sites), np.arange(1, sites + 1), 0)
    states = np.where(rng.random(states.shape) < 0.2, -1, states).astype(np.int32)
    names = np.array([f"c{cell}" for cell in range(cells)], dtype=object)
    model = Model.plain(states, names, np.arange(sites), np.ones(sites), np.append(0, np.full(sites, 0.2)))
    newick = "(" * (cells - 1) + "c0" + "".join(f",{name})" for name in names[1:]) + ";"
    characters, chain, _ = first_chain(model, joined([Tree.from_newick(newick)]), 1.0, silencing=False)
    return chain, forest_of(characters, chain)


def test_a_walk_that_starts_below_the_founder_finds_the_same_ancestors():
    chain, forest = ladder_with_marked_spine()
    from_founder = node_field(forest.state, UNMUTATED).copy()
    stack = np.empty(len(chain.links), np.int32)
    last = int(chain.links[0, PARENT])
    size = moves._open_path(forest.state, forest.readings[0], chain.links, 0, last, stack, np.empty(len(stack)))
    assert size < 100
    assert stack[size - 1] == last
    path = stack[:size]
    assert node_field(forest.state, UNMUTATED)[path] == pytest.approx(from_founder[path], abs=1e-4)


def test_regrafting_in_a_ladder_leaves_every_ancestor_up_to_date():
    chain, forest = ladder_with_marked_spine()
    moves.regraft(forest, chain.group, np.arange(400, dtype=np.int32), 14.0, 1.0, np.random.default_rng(1))
    updated = forest.state[:, :, [BELOW, ALLELE]]
    refill(forest)
    np.testing.assert_allclose(updated, forest.state[:, :, [BELOW, ALLELE]], rtol=1e-5)


def test_the_consensus_does_not_depend_on_when_the_draws_are_counted(start, monkeypatch):
    _, chain, forest = start
    rng = np.random.default_rng(1)
    draws = []
    for turn in range(50):
        moves.regraft(forest, chain.group, ALL_NODES, 14.0, 1.0, rng)
        draws.append(draw_of(chain)._replace(chain=turn % 2))

    def consensus():
        tally = Tally(np.arange(4))
        for draw in draws:
            tally.add(draw)
        tree, support, _ = tally.best()
        return tree.parent.tolist(), tree.time.tolist(), support.tolist()

    at_the_end = consensus()
    monkeypatch.setattr("qfm_widgets.phylotime.posterior.consensus._MOST_WAITING", 12)
    assert consensus() == at_the_end
