"""Lineage sizes to division and differentiation rates: the SAN model of Pflug et al. (2024)."""

from .api import fit, refit
from .examples import example
from .experiment import Experiment
from .extinction import competition, extinction_time, final_size, trajectories
from .likelihood import Likelihood
from .model import EVENTS, PAPER_FREE, Model, Sequencing, paper_model
from .powerlaw import fast_lineages, modal_reads, pareto_index
from .reading import read, read_rdata
from .result import SanResult
from .simulation import Organoid, simulate, simulate_part
from .synthetic import simulate_experiment
from .theory import (
    lineage_counts,
    mean_cells,
    observed_lineages,
    ranked_sizes,
    s_cells_per_lineage,
    sensitivity,
    size_distribution,
)

__all__ = [
    "EVENTS",
    "PAPER_FREE",
    "Experiment",
    "Likelihood",
    "Model",
    "Organoid",
    "SanResult",
    "Sequencing",
    "competition",
    "example",
    "extinction_time",
    "fast_lineages",
    "final_size",
    "fit",
    "lineage_counts",
    "mean_cells",
    "modal_reads",
    "observed_lineages",
    "paper_model",
    "pareto_index",
    "ranked_sizes",
    "read",
    "read_rdata",
    "refit",
    "s_cells_per_lineage",
    "sensitivity",
    "simulate",
    "simulate_experiment",
    "simulate_part",
    "size_distribution",
    "trajectories",
]
