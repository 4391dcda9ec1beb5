"""The sampler's kernels against Felsenstein's pruning on all states, and against a posterior summed by brute force."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from qfm_widgets import Tree
from qfm_widgets.phylotime.model import Model
from qfm_widgets.phylotime.posterior import moves
from qfm_widgets.phylotime.posterior.chain import filled_state, node_field, unique_labels
from qfm_widgets.phylotime.posterior.consensus import Tally
from qfm_widgets.phylotime.posterior.start import first_chain, layout
from qfm_widgets.tree import robinson_foulds

# Rows are the cells a to d: shared and recurrent alleles, gaps, and a site that only one cell has.
STATES = np.array([[1, 3, 0, -1, 5, 0], [1, 0, 4, -1, 6, 0], [2, 3, 4, -1, -1, 0], [-1, 0, 0, 7, 5, 0]], np.int32)
PRIORS = np.array([0, 0.3, 0.3, 0.1, 0.2, 0.4, 0.1, 0.5])
RATES = np.array([3, 1, 0.7, 1, 2, 0.5])
NAMES = np.array(list("abcd"), dtype=object)
DENSITY = np.array([1.0, 0.0])  # early nodes are twice as likely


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


@pytest.fixture
def start():
    model = Model(STATES, NAMES, np.arange(6), RATES, PRIORS, np.ones(6, bool), np.ones(8, bool))
    characters, chain, _ = first_chain(model, Tree.from_newick("(((a:.3,b:.3):.2,c:.5):.3,d:.8):.2;"), 0.0)
    return chain, *filled_state(characters, chain, unique_labels(chain.priors, characters.column))


def exact(chosen, error=0.0):
    """Each clade's posterior probability and mean time, among the chosen histories."""
    times = -np.sort(-np.random.default_rng(0).random((3, 20_000)), axis=0)
    mass, moment = Counter(), Counter()
    for merges in chosen:
        weight = likelihood(merges, times, error) * 2.0 ** (times < 0.5).sum(axis=0)
        for clade, time in zip(clades(merges), times, strict=True):
            mass[clade] += weight.sum()
            moment[clade] += weight @ time
    return {clade: (mass[clade] / max(mass.values()), moment[clade] / mass[clade]) for clade in mass}


@pytest.mark.parametrize("misreading", [False, True])
def test_regrafting_draws_from_the_posterior(start, misreading):
    (chain, state, decay, reads), rng = start, np.random.default_rng(1)
    reads[:4, 0, moves.MISREAD, :6] = 0.3 * misreading * (STATES >= 0)
    tally = Tally(4)
    for _ in range(8000):
        moves.regraft(
            state, decay, reads, chain.links, chain.time, DENSITY, rng, chain.group, np.arange(7, dtype=np.int32), 14.0
        )
        tally.add(0, (chain.links, chain.time))
    (tree, support), posterior = tally.best_tree(), exact(histories(), 0.3 * misreading)
    found = {
        frozenset(tree.leaf_names[slice(*span)]): node for node, span in enumerate(zip(*tree.leaf_ranges, strict=True))
    }
    best = max(histories(), key=lambda merges: sum(posterior[clade][0] for clade in clades(merges)))
    for clade in clades(best):
        assert (support[0, found[clade]], tree.time[found[clade]]) == pytest.approx(posterior[clade], abs=0.02)


def test_retiming_draws_from_the_posterior(start):
    (chain, state, decay, _), rng, times = start, np.random.default_rng(1), []
    for _ in range(20_000):
        moves.retime(state, decay, chain.links, chain.time, DENSITY, rng)
        times.append(chain.time[[6, 5, 4]])
    expected = [time for _, time in exact([((0, 1), (4, 2), (5, 3))]).values()]
    assert np.mean(times, axis=0) == pytest.approx(expected, abs=0.01)


def test_a_gap_is_unmutated_as_often_as_the_likelihood_says(start, monkeypatch):
    merges, times = ((0, 1), (4, 2), (5, 3)), np.array([[0.7], [0.5], [0.2]])
    either, read = likelihood(merges, times), STATES.copy()
    read[2, 4] = 0
    found = node_field(start[1], moves.UNMUTATED)[2, 4]
    monkeypatch.setitem(globals(), "STATES", read)
    assert found == pytest.approx((likelihood(merges, times) / either).item(), rel=1e-4)


def test_the_summary_tree_combines_clades_of_different_draws():
    tally = Tally(6)
    for text in ("(((0,1),2),((3,4),5));", "((0,(1,2)),(3,(4,5)));") * 2 + ("(((0,1),(2,3)),(4,5));",):
        tree = Tree.from_newick(text)
        tally.add(0, layout(tree, tree.leaf_names.astype(int), 6, 1.0)[:2])
    tree, support = tally.best_tree()
    bare = replace(
        tree, time=tree.time * np.nan, names=np.where(tree.is_leaf, tree.names.astype(str), "").astype(object)
    )
    assert robinson_foulds(bare, "(((0,1),2),(3,(4,5)));") == 0
    assert support[0, ~tree.is_leaf].tolist() == [1, 0.8, 0.6, 0.8, 0.6]
