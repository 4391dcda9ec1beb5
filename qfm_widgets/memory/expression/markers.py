"""The genes that set some cells apart from the rest."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from ...core import Floats, InputError, Ints, listing, run_tasks
from ...io import TableLike
from ...io.entries import as_name
from ...io.expression import Expression, read_expression
from .significance import q_values, upper_tail

FEWEST_MARKED = 3


def markers(expression: TableLike, cells: Iterable[str], *, among: Iterable[str] | None = None) -> pd.DataFrame:
    """Which genes mark these cells? Compare their mean with that of as many cells drawn at random.

    Parameters
    ----------
    expression : AnnData or table
        A row for each cell; it may be sparse or backed. A transcriptome's counts are scaled and logged.
    cells : list of str
        The names of the cells, such as those of a clade or a widget's `selection`.
    among : list of str, optional
        The cells to compare them with; by default all.

    Returns
    -------
    pandas.DataFrame
        A row for each `gene`, the clearest marker first: `mean_in` and `mean_out`, in the cells and in the others;
        `detected_in` and `detected_out`, the shares of them that are above 0; `p`, for a mean this high in random
        cells, and `q`, its false discovery rate. They are NaN for a constant gene. Relatives share many genes by
        descent alone, so a marker need not be a cause of anything.

    Examples
    --------
    >>> table = pd.DataFrame({"on": [5, 6, 7, 0, 0, 1, 0], "off": [1, 0, 1, 1, 0, 2, 1]}, list("abcdefg"))
    >>> markers(table, ["a", "b", "c"]).index[0]
    'on'
    """
    data = read_expression(expression)
    inside = data.cells.isin([as_name(cell) for cell in cells])
    outside = ~inside if among is None else ~inside & data.cells.isin([as_name(cell) for cell in among])
    sizes = np.array([inside.sum(), outside.sum()])
    if sizes.min() < FEWEST_MARKED:
        raise InputError(
            f"At least {FEWEST_MARKED} cells and {FEWEST_MARKED} others are needed; the expression has {sizes[0]:,} "
            f"and {sizes[1]:,}. Its cells are called {listing(data.cells, 2)}."
        )
    if data.genes.empty:
        raise InputError("The expression has no genes.")
    runs = data.chunks(np.arange(len(data.genes)))
    parts = run_tasks(partial(_power_sums, data, np.array([inside, outside], float)), runs, label="Finding markers")
    sums = np.concatenate(parts, axis=-1)
    detected, means = sums[:2] / sizes[:, None]
    p = _p_values(sums, *sizes.tolist())
    columns = {"mean_in": means[0], "mean_out": means[1], "detected_in": detected[0], "detected_out": detected[1]}
    table = pd.DataFrame({**columns, "p": p, "q": q_values(p)}, data.genes.rename("gene"))
    table = table.iloc[np.lexsort([means[1] - means[0], p])]
    table.attrs["cells"] = sizes.tolist()
    return table


def _power_sums(data: Expression, sides: Floats, genes: Ints) -> Floats:
    """(power, side, gene): the count of positive values, and the sums of their first three powers."""
    values = data.logged(genes).astype(float)
    if sparse.issparse(values):
        powers = [values.data > 0, values.data, values.data**2, values.data**2 * values.data]
        return np.array(
            [sides @ sparse.csc_array((one, values.indices, values.indptr), values.shape) for one in powers]
        )
    return np.array([sides @ one for one in (values > 0, values, values**2, values**2 * values)])


def _p_values(sums: Floats, chosen: int, others: int) -> Floats:
    """From the exact mean, variance and skewness of the mean of `chosen` cells, drawn without replacement."""
    total = chosen + others
    mean, square, cube = sums[1:].sum(axis=1) / total
    variance = square - mean**2
    variance[~(variance > 1e-10 * square)] = np.nan
    skewness = (cube - 3 * mean * variance - mean**3) / variance**1.5
    shrinking = others / (chosen * (total - 1))
    score = (sums[1, 0] / chosen - mean) / np.sqrt(variance * shrinking)
    return upper_tail(score, skewness * (others - chosen) / (total - 2) * np.sqrt((total - 1) / (chosen * others)))
