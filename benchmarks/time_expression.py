"""memory.fit_tree, beside pycea's autocorrelation."""

from functools import partial
from importlib.util import find_spec

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import qfm_widgets as qw

from .harness import Case, Peer, clock


def experiment(cells: int, genes: int):
    """Sparse counts, with a fifth of the genes heritable."""
    run = qw.fatemap.simulate("(A:5,B:5):4;", cells_per_type=cells // 2, divisions="random", sites=0, rng=0)
    half_lives = np.where(np.arange(1000) < 200, 3, 0)
    parts = [qw.memory.simulate_expression(run.tree, half_lives, mean=0.15, rng=seed) for seed in range(2)]
    parts = [sparse.csr_matrix(part.to_numpy(np.float32)) for part in parts]
    counts = sparse.hstack(parts * (genes // 2000), format="csr")
    return run, anndata.AnnData(counts, obs=pd.DataFrame(index=run.tree.leaf_names))


def pycea_seconds(tree, data):
    if not find_spec("pycea"):
        return None
    import pycea
    import treedata

    def run(part):
        pycea.tl.tree_neighbors(part, n_neighbors=10, depth_key="time")
        pycea.tl.autocorr(part)

    whole = treedata.TreeData(data.X.log1p(), obs=data.obs, obst={"tree": qw.tree.to_graph(tree)})
    run(whole[:50, :20].copy())  # it compiles on first use
    return clock(partial(run, whole))


def cases(large: bool):
    cells, genes = (10_000, 20_000) if large else (10_000, 2000)
    run, data = experiment(cells, genes)
    yield Case(
        f"fit_tree, {cells:,} cells × {genes:,} genes",
        partial(qw.memory.fit_tree, run.tree, data, groups=run.types),
        target=10 if large else None,
        peer=Peer("pycea's neighbours and autocorr", partial(pycea_seconds, run.tree, data)),
    )
