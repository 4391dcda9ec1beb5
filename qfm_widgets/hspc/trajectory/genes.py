"""Rank genes by how their trend along pseudotime follows a fitted rate."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.special import stdtr

from ...core import Floats, InputError, Ints, check_choice, check_number, stage
from ...io import as_anndata, read_table, slot
from .model import RATES
from .result import TrajectoryFit

_SEGMENTS = 6
_BLOCK = 4_000_000  # cells × genes held at once
_LEAST_CELLS = 50
_LEAST_ANIMALS = 5


def rank_genes(
    fit: TrajectoryFit,
    adata: Any,
    *,
    rate: str = "drift",
    window: tuple[float, float] | None = None,
    pseudotime: str = "dpt_pseudotime",
    sample: str | None = "sample",
    layer: str | None = None,
) -> pd.DataFrame:
    """Which genes rise and fall with a fitted rate? Rank them by how their trend along pseudotime follows it.

    Parameters
    ----------
    fit : TrajectoryFit
        The fitted trajectory.
    adata : AnnData or path
        Its cells, with log-normalised expression.
    rate : {"drift", "growth", "diffusion", "drift slope"}
        The curve to compare with.
    window : pair of float, optional
        The range of pseudotime. By default, all but the outer 1% of the cells at each end.
    pseudotime : str
        The column of `obs` that holds it.
    sample : str, optional
        The column of `obs` that names animals. With five or more, the test counts animals, not only cells.
    layer : str, optional
        The layer to use in place of `X`.

    Returns
    -------
    pandas.DataFrame
        By gene, the closest first: the `correlation` of its cubic spline with the rate; its `change` from one end of
        the window to the other; and `p` and `q` (Benjamini-Hochberg) for no change. Rely on a correlation only where
        `q` is small.

    Examples
    --------
    >>> import anndata
    >>> from qfm_widgets.hspc import example_trajectory
    >>> obs = pd.DataFrame({"dpt_pseudotime": np.linspace(0, 1, 200)}, index=np.arange(200).astype(str))
    >>> adata = anndata.AnnData(np.random.default_rng(0).poisson(5, (200, 3)).astype(float), obs)
    >>> bool(rank_genes(example_trajectory(), adata, sample=None)["q"].min() > 0.05)  # these genes are noise
    True
    """
    from scipy.stats import false_discovery_control  # slow to import, and only this needs it

    check_choice("rate", rate, [*RATES, "drift slope"])
    if (adata := as_anndata(adata)) is None:
        raise InputError("adata must be an AnnData or an .h5ad file.")
    position = np.asarray(slot(adata, "obs", pseudotime), dtype=float)
    kept = np.flatnonzero(np.isfinite(fit.rates_at(position)["growth"].to_numpy()))
    position = position[kept]
    if len(np.unique(position)) < _LEAST_CELLS:
        raise InputError(f"Fewer than {_LEAST_CELLS} cells lie within the fitted range of {pseudotime!r}.")
    start, end = np.quantile(position, [0.01, 0.99]) if window is None else window
    start = check_number("The window's start", start, position.min(), position.max())
    grid = np.linspace(start, check_number("The window's end", end, start, position.max(), above=True), 50)
    curve = fit.rates_at(grid)[rate.removesuffix(" slope")].to_numpy()
    curve = np.gradient(curve) if rate == "drift slope" else curve

    knots = np.pad(np.quantile(np.unique(position), np.linspace(0, 1, _SEGMENTS + 1)), 3, mode="edge")
    design, on_grid = (BSpline.design_matrix(at, knots, 3).toarray() for at in (position, grid))
    projector = np.linalg.pinv(design)
    contrast = (on_grid[-1] - on_grid[0]) @ projector
    animals = (
        read_table(slot(adata, "obs", sample).to_frame()).levels(sample)[0][kept] if sample else np.zeros_like(kept)
    )
    matrix = (adata.X if layer is None else slot(adata, "layers", layer))[kept]
    matrix = matrix.tocsc() if sparse.issparse(matrix) else np.asarray(matrix)
    width = max(_BLOCK // len(kept), 1)
    blocks = []
    with stage("Fitting gene trends") as advance:
        for first in range(0, matrix.shape[1], width):
            block: Any = matrix[:, first : first + width]
            block = (block.toarray() if sparse.issparse(block) else block).astype(float)
            block -= block[:1]  # so that a constant gene is exactly zero
            coefficients = projector @ block
            change = contrast @ block
            p = _change_test(change, contrast[:, None] * (block - design @ coefficients), animals)
            blocks.append([_correlation(curve, on_grid @ coefficients), change, p])
            advance(first / matrix.shape[1])
    table = pd.DataFrame(np.hstack(blocks).T, adata.var_names.rename("gene"), ["correlation", "change", "p"])
    return table.assign(q=false_discovery_control(table["p"])).sort_values("correlation", ascending=False)


def _correlation(curve: Floats, trends: Floats) -> Floats:
    curve = curve - curve.mean()
    trends = trends - trends.mean(axis=0)
    with np.errstate(invalid="ignore"):
        return curve @ trends / np.linalg.norm(curve) / np.linalg.norm(trends, axis=0)


def _change_test(change: Floats, scores: Floats, animals: Ints) -> Floats:
    """A two-sided p from the sandwich variance over cells, or over animals if that is the larger."""
    variance = (scores**2).sum(axis=0)
    freedom = len(scores) - _SEGMENTS - 3
    if (count := len(np.unique(animals))) >= _LEAST_ANIMALS:
        by_animal = pd.DataFrame(scores).groupby(animals).sum().to_numpy()
        variance = np.maximum(variance, (by_animal**2).sum(axis=0) * count / (count - 1))
        freedom = count - 1
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num(2 * stdtr(freedom, -np.abs(change) / np.sqrt(variance)), nan=1.0)
