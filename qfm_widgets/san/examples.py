"""Simulated organoids."""

from functools import cache

from .api import fit
from .model import paper_model
from .result import SanResult
from .synthetic import simulate_experiment


@cache
def example() -> SanResult:
    """The best rates for a simulated experiment at the paper's rates: three organoids on each of four days.

    >>> example()
    <SanResult (simulated): 12 organoid(s) sequenced on 4 day(s); point estimate of 6 rate(s)>
    """
    tables = simulate_experiment(paper_model(), [6, 11, 25, 40], rng=1)
    return fit(*tables, posterior=False, rng=1)
