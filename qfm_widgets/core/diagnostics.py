"""Convergence diagnostics shared by the samplers."""

import numpy as np

from .arrays import Floats


def rhat_and_ess(draws: Floats) -> tuple[Floats, Floats]:
    """Rank-normalised split R-hat and bulk ESS of an array (chain, draw, ...), from ArviZ."""
    from arviz_stats.base import array_stats  # slow to import, and only samplers need it

    rhat = array_stats.rhat(draws, chain_axis=0, draw_axis=1)
    ess = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk")
    return np.asarray(rhat), np.asarray(ess)
