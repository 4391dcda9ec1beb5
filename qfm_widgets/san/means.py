"""The mean number of S-, A- and N-cells in a lineage."""

import numpy as np

from ..core import Floats, kernel
from .model import AMPLIFY, DIVIDE, LOSE, PRODUCE, RETIRE, S_MAKES_N, S_TO_A, S_TO_N, S_TO_NN, SHED


def lineage_means(bounds: Floats, tables: Floats, days: Floats) -> Floats:
    """Mean cells (table, day, cell type) on rising days, for tables of rates (table, interval, event)."""
    means = np.empty((len(tables), len(days), 3))
    fill_means(bounds, tables, days, means)
    return means


@kernel
def fill_means(bounds: Floats, tables: Floats, days: Floats, out: Floats) -> None:
    """The matrix exponential is summed as a series, because closed forms divide by rates that may be zero.

    bounds (interval + 1,); tables (table, interval, event); days (day,), rising; out (table, day, cell type).
    """
    last = tables.shape[1] - 1
    for table in range(len(tables)):
        s = 1.0
        a = 0.0
        n = 0.0
        now = 0.0
        interval = 0
        for day in range(len(days)):
            while now < days[day]:
                while interval < last and bounds[interval + 1] <= now:
                    interval += 1
                rates = tables[table, interval]
                s_growth = rates[DIVIDE] - rates[LOSE] - rates[S_TO_N] - rates[S_TO_A] - rates[S_TO_NN]
                a_growth = rates[AMPLIFY] - rates[RETIRE]
                n_from_s = rates[S_TO_N] + rates[S_MAKES_N] + 2 * rates[S_TO_NN]
                n_from_a = rates[PRODUCE] + rates[RETIRE]
                end = min(days[day], now + 1 / max(abs(s_growth), abs(a_growth), rates[SHED], 1e-3))
                if interval < last:
                    end = min(end, bounds[interval + 1])
                ds = s
                da = a
                dn = n
                for order in range(1, 18):
                    step = (end - now) / order
                    dn = step * (n_from_s * ds + n_from_a * da - rates[SHED] * dn)
                    da = step * (rates[S_TO_A] * ds + a_growth * da)
                    ds = step * s_growth * ds
                    s += ds
                    a += da
                    n += dn
                now = end
            out[table, day, 0] = s
            out[table, day, 1] = a
            out[table, day, 2] = n
