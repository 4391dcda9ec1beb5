"""The flow of cells through a tissue, from label propagation (Kucinski et al. 2024)."""

from .changes import ChangeSearch, find_changes
from .examples import example, example_model
from .fitting import bootstrap, fit, profile, refit
from .flow import FlowModel, flow_model
from .result import FlowFit, compare
from .simulation import simulate

__all__ = [
    "ChangeSearch",
    "FlowFit",
    "FlowModel",
    "bootstrap",
    "compare",
    "example",
    "example_model",
    "find_changes",
    "fit",
    "flow_model",
    "profile",
    "refit",
    "simulate",
]
