"""Simulated organoids."""

from functools import cache

from .api import fit
from .model import paper_model
from .result import SanResult
from .synthetic import simulate_experiment


@cache
def example() -> SanResult:
    """What does a fit look like? This one is to a simulated experiment at the paper's rates, with equal lineages.

    Returns
    -------
    SanResult
        The best rates for three organoids on each of four days.

    Examples
    --------
    >>> example().summary()
    '12 organoids sequenced on 4 days; point estimate of 6 rates; neutrality not rejected'
    """
    tables = simulate_experiment(paper_model(), [6, 11, 25, 40], rng=1)
    result = fit(*tables, posterior=False, rng=1)
    assert isinstance(result, SanResult)
    return result
