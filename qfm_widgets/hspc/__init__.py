"""The flow of cells through a tissue, from label propagation (Kucinski et al. 2024)."""

from .api import bootstrap, fit, profile, refit
from .changes.search import ChangeSearch, find_changes
from .examples import example, example_model
from .flow import FlowModel
from .handover import cluster_positions, count_cells, pick_trajectory, propose_edges, trajectory_sizes
from .known_rates import flow_model
from .planning.days import suggest_days
from .planning.edges import rank_edges
from .reading import read
from .result import FlowFit, compare
from .simulation import simulate
from .trajectory.api import fit_trajectory
from .trajectory.examples import example_cells, example_trajectory
from .trajectory.genes import rank_genes
from .trajectory.result import TrajectoryFit

__all__ = [
    "ChangeSearch",
    "FlowFit",
    "FlowModel",
    "TrajectoryFit",
    "bootstrap",
    "cluster_positions",
    "compare",
    "count_cells",
    "example",
    "example_cells",
    "example_model",
    "example_trajectory",
    "find_changes",
    "fit",
    "fit_trajectory",
    "flow_model",
    "pick_trajectory",
    "profile",
    "propose_edges",
    "rank_edges",
    "rank_genes",
    "read",
    "refit",
    "simulate",
    "suggest_days",
    "trajectory_sizes",
]
