"""Whether relatives are more alike than chance.

Each score is compared with its own distribution under random signs of the cells' residuals. So a gene that is seen in
few cells, or that varies more in one type than in another, gets no more false alarms than any other.
"""

import numpy as np
from scipy.special import chdtrc

from ...core import Floats
from .sums import Sums


def p_values(sums: Sums) -> Floats:
    """(gene): the chi-square with the score's first three cumulants, combined over the scales by Simes's rule."""
    spread = np.sqrt(np.maximum(sums.variance, 1e-30))
    skewness = np.maximum(sums.skew / spread**3, 0.01)
    freedom = 8 / skewness**2
    by_scale = chdtrc(freedom, np.maximum(freedom + np.sqrt(2 * freedom) * sums.score / spread, 0))
    ranks = np.arange(1, len(by_scale) + 1)[:, None]
    return (np.sort(by_scale, axis=0) * len(by_scale) / ranks).min(axis=0)


def q_values(p: Floats) -> Floats:
    """Benjamini and Hochberg's, over the genes that have a p-value."""
    from scipy.stats import false_discovery_control  # it takes half a second to load

    q = np.full(len(p), np.nan)
    tested = ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested])
    return q
