"""Phylotime and the tree. For the peers, see peer_phylotime.py."""

import os
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import pdist

import qfm_widgets as qw
from qfm_widgets.phylotime.pairwise.pairs import condensed_times
from qfm_widgets.phylotime.stretching import stretched

from .harness import SHARED, Case, Peer, clock
from .peer_phylotime import run_peer

PAIRS = 1600 * 1599 // 2


def experiment(cells: int, **options) -> qw.fatemap.Run:
    fate_map = qw.fatemap.random(16, min_cells=cells // 16, rng=300)
    return qw.fatemap.simulate(fate_map, cells_per_type=cells // 16, rng=300, **options)


def root_finder_seconds(model, sample: int = 1000) -> float:
    """SciPy's Brent on each pair's slope, scaled up from a sample of the pairs."""

    def solve(a: np.ndarray, b: np.ndarray) -> float:
        both = (a >= 0) & (b >= 0)
        same = both & (a == b) & (a > 0)
        rate, mutated = model.rates[both & ~same], ((a > 0).astype(int) + (b > 0))[both & ~same]
        shared, prior = model.rates[same], model.priors[a[same]]

        def slope(t: float) -> float:
            q, r = -np.expm1(-shared * t), np.exp(-shared * (1 - t))
            alike = shared * r * (prior * q * (2 - q) - 1) / (1 - r + r * prior * q**2)
            return alike.sum() + (rate * (mutated - 1 + mutated / np.expm1(rate * t))).sum()

        return 1.0 if slope(1.0) > 0 else 0.0 if slope(1e-6) < 0 else brentq(slope, 1e-6, 1.0, xtol=1e-3)

    pairs = np.random.default_rng(0).integers(len(model.states), size=(sample, 2))
    return clock(lambda: [solve(model.states[a], model.states[b]) for a, b in pairs]) * PAIRS / sample


def on_one_core(model) -> None:
    with patch.dict(os.environ, QFM_THREADS="1"):
        condensed_times(model)


def cassiopeia(job: str, run: qw.fatemap.Run) -> Peer:
    return Peer(f"Cassiopeia {job.upper()}", lambda: (run_peer(job, run.barcodes.values) or {}).get("seconds"))


def scikit_bio(run: qw.fatemap.Run) -> Peer:
    """Neighbour joining by its quickest route: on SciPy's plain Hamming distances, and without rooting the tree."""

    def seconds() -> float:
        import skbio

        def join(codes: np.ndarray) -> None:
            skbio.tree.nj(skbio.DistanceMatrix(pdist(codes, "hamming")))

        join(run.barcodes.to_numpy()[:10])
        return clock(partial(join, run.barcodes.to_numpy()))

    return Peer("scikit-bio NJ", seconds)


def lopsided_dating(run: qw.fatemap.Run) -> Iterator[Case]:
    first, *others = run.tree.leaf_names
    shapes = {
        "ladder": "(" * len(others) + first + "".join(f",{name})" for name in others) + ";",
        "star": f"({first},{','.join(others)});",
    }
    for shape, newick in shapes.items():
        yield Case(f"date a {shape}, {run.tree.n_leaves:,} cells", partial(qw.phylotime.date, newick, run.barcodes))


def to_fate_map(run: qw.fatemap.Run) -> None:
    tree = qw.phylotime.infer(run.barcodes, total_time=run.total_time, start_time=run.start_time).tree
    qw.icefase.infer(tree, run.types)


def cases(large: bool) -> Iterator[Case]:
    infer = qw.phylotime.infer
    if large:
        yield Case("paper's tree, 16,000 cells", partial(infer, experiment(16_000).barcodes, method="paper"))
        yield Case("barcodes to fate map, 10,000 cells", partial(to_fate_map, experiment(10_000)), 10)
        run = experiment(20_000)
        yield from lopsided_dating(run)
        yield Case("pair times, 20,000 cells", partial(qw.phylotime.pair_times, run.barcodes))
        run = experiment(100_000)
        yield Case("barcodes to fate map, 100,000 cells", partial(to_fate_map, run), 300)
        yield Case("write and read Newick, 100,000 leaves", lambda: qw.Tree.from_newick(run.tree.to_newick()))
        yield Case("default tree, 300,000 cells", partial(infer, experiment(300_000).barcodes))
        return
    run, gappy = experiment(1600), experiment(1600, dropout=0.2)
    for label, data in (("", run), (", 20% missing", gappy)):
        model = infer(data.barcodes, method="paper").as_fit().model
        peer = Peer("SciPy per pair", partial(root_finder_seconds, model))
        yield Case(f"pair times on one core, 1,600 cells{label}", partial(on_one_core, model), 60e-9 * PAIRS, peer)
    yield Case(
        "paper's tree, 1,600 cells", partial(infer, run.barcodes, method="paper"), 0.25, cassiopeia("upgma", run)
    )
    path = SHARED / "data" / "qfm" / "mutant_allele_matrix.csv"
    if path.exists():
        yield Case("paper's tree from the authors' file", partial(infer, path, method="paper"), 0.25)
    yield Case("default tree, 1,600 cells", partial(infer, run.barcodes), 1.5, scikit_bio(run))
    larger = experiment(6400)
    yield Case("default tree, 6,400 cells", partial(infer, larger.barcodes), None, scikit_bio(larger))
    result = infer(gappy.barcodes)
    yield Case("a new total time, 1,600 cells", partial(infer, result, total_time=12), 0.1)
    yield Case("the total-time slider, 1,600 cells", partial(stretched, result, 12), 0.1)
    yield Case("impute on a fitted tree, 1,600 cells", partial(qw.phylotime.impute, result))
    yield Case("date a topology, 1,600 cells", partial(qw.phylotime.date, run.tree, run.barcodes))
    yield from lopsided_dating(run)
    yield Case("Kendall-Colijn, 1,600 leaves", partial(qw.tree.kendall_colijn, result.tree, gappy.tree, 1))
