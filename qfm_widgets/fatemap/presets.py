"""Published recorders, as the simulator imitates them."""

from typing import Any, NamedTuple

import numpy as np

from ..core import Floats, check_choice


class Preset(NamedTuple):
    sites: int
    edits: float  # that the median site expects over the whole experiment
    spread: float  # SD of the log of that, between sites
    alleles: int  # the most seen at one site
    dropout: float

    def rates(self, sites: int, duration: float, generator: np.random.Generator) -> Floats:
        return self.edits / duration * np.exp(self.spread * generator.standard_normal(sites))


# Fitted to one published experiment each by benchmarks/fit_recorders.py.
RECORDERS = {
    "intmemoir": Preset(sites=10, edits=0.64, spread=0.91, alleles=2, dropout=0.00),
    "kptracer": Preset(sites=9, edits=7.84, spread=1.27, alleles=292, dropout=0.02),
    "tls": Preset(sites=30, edits=0.90, spread=2.32, alleles=58, dropout=0.25),
    "petracer": Preset(sites=36, edits=1.48, spread=0.83, alleles=9, dropout=0.12),
    "basememoir": Preset(sites=396, edits=0.25, spread=0.92, alleles=3, dropout=0.30),
    "typewriter": Preset(sites=65, edits=1.19, spread=1.20, alleles=19, dropout=0.00),
}


def preset(name: str) -> dict[str, Any]:
    """What would an experiment with a published recorder give? The options of `simulate` that imitate it.

    Parameters
    ----------
    name : {"intmemoir", "kptracer", "tls", "petracer", "basememoir", "typewriter"}
        The recorder. Its sites end the simulated experiment as fully edited as they ended the published one.

    Returns
    -------
    dict
        `speed` (the recorder's name), its number of `sites`, and its `dropout`.

    Examples
    --------
    >>> preset("tls")
    {'speed': 'tls', 'sites': 30, 'dropout': 0.25}
    """
    check_choice("name", name, RECORDERS)
    return {"speed": name, "sites": RECORDERS[name].sites, "dropout": RECORDERS[name].dropout}
