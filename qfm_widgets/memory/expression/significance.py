"""Whether relatives are more alike than chance.

Each score is compared with its own distribution under random signs of the cells' residuals. So a gene that is seen in
few cells, or that varies more in one type than in another, gets no more false alarms than any other.

Random signs alone would mislead when the few cells that express a gene happen to have no close relatives: all the
relatives then agree at zero. So the variance is never taken as less than that of cells in a random order.
"""

import numpy as np
from scipy.special import chdtrc

from ...core import Floats
from .sums import Sums


def p_values(sums: Sums, least_variance: Floats) -> Floats:
    """(gene): the chi-square with the score's first three cumulants, combined over the scales by Simes's rule."""
    spread = np.sqrt(np.maximum(sums.variance, 1e-30))
    score = sums.score / np.maximum(spread, np.sqrt(least_variance)[:, None])
    by_scale = upper_tail(score, sums.skew / spread**3)
    ranks = np.arange(1, len(by_scale) + 1)[:, None]
    return (np.sort(by_scale, axis=0) * len(by_scale) / ranks).min(axis=0)


def upper_tail(score: Floats, skewness: Floats) -> Floats:
    """The chance of a standardised score this high, under the chi-square with this skewness."""
    freedom = 8 / np.maximum(skewness, 0.01) ** 2
    return chdtrc(freedom, np.maximum(freedom + np.sqrt(2 * freedom) * score, 0))


def q_values(p: Floats) -> Floats:
    """Benjamini and Hochberg's, over the genes that have a p-value."""
    from scipy.stats import false_discovery_control  # it takes half a second to load

    q = np.full(len(p), np.nan)
    tested = ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested])
    return q
