"""Simulated reporters. Their numbers are made up, within the range that the paper found."""

from functools import cache

from .api import fit
from .model import Model
from .result import GeneFits, MemoryResult
from .simulation import simulate

EXAMPLE_MODELS = {
    "Long memory": Model(cv=0.7, lam=0.95, rho=0.4, tau_s=2.8, kappa=0.85, noise=5),
    "Middling": Model(cv=0.28, lam=0.85, rho=0.6, tau_s=2.0, kappa=0.85, noise=5),
    "Short memory": Model(cv=0.2, lam=0.6, rho=0.3, tau_s=1.4, kappa=0.85, noise=5),
}


@cache
def example() -> MemoryResult:
    """A fit to 50 simulated pairs of sisters.

    Returns
    -------
    MemoryResult
        Its truth is `EXAMPLE_MODELS["Middling"]`.

    Examples
    --------
    >>> example()
    <MemoryResult (simulated): 50 sister pairs, weak prior>
    """
    return fit(simulate(EXAMPLE_MODELS["Middling"], rng=0), half_life=1.0, baseline=0, rng=0)


@cache
def example_genes() -> GeneFits:
    """Fits to three simulated genes, whose truths are `EXAMPLE_MODELS`.

    Returns
    -------
    GeneFits
        For "Long memory", "Middling" and "Short memory".

    Examples
    --------
    >>> example_genes()["Long memory"].fitted.lam > 0.85
    True
    """
    return fit(
        {gene: simulate(model, rng=0) for gene, model in EXAMPLE_MODELS.items()}, half_life=1.0, baseline=0, rng=0
    )
