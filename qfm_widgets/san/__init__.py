"""Lineage sizes to division and differentiation rates: the SAN model of Pflug et al. (2024)."""

from .api import fit, refit
from .clones.reading import Clones, read_clones
from .clones.result import CloneResult
from .clones.theory import clone_sizes
from .comparison import Comparison, compare
from .examples import example
from .experiment import Experiment
from .extinction import competition, extinction_time, final_size, trajectories
from .model import PAPER_FREE, Model, Sequencing, paper_model, progenitor_model
from .reading import read
from .result import SanResult
from .simulation import Organoid, simulate
from .synthetic import simulate_clones, simulate_experiment
from .theory import (
    lineage_counts,
    mean_cells,
    ranked_sizes,
    s_cells_per_lineage,
    sensitivity,
    size_distribution,
)

__all__ = [
    "PAPER_FREE",
    "CloneResult",
    "Clones",
    "Comparison",
    "Experiment",
    "Model",
    "Organoid",
    "SanResult",
    "Sequencing",
    "clone_sizes",
    "compare",
    "competition",
    "example",
    "extinction_time",
    "final_size",
    "fit",
    "lineage_counts",
    "mean_cells",
    "paper_model",
    "progenitor_model",
    "ranked_sizes",
    "read",
    "read_clones",
    "refit",
    "s_cells_per_lineage",
    "sensitivity",
    "simulate",
    "simulate_clones",
    "simulate_experiment",
    "size_distribution",
    "trajectories",
]
