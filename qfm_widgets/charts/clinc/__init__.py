"""The figures of CLiNC."""

from .clones import clone_panel, influence_table
from .hierarchy import hierarchy_panel, joining_panel, process_panel, transition_table
from .matrices import cost_panel, covariance_panel, fingerprint_panel, pooled_panel
from .names import node_labels
from .triples import related_names, triple_panel, violation_table

__all__ = [
    "clone_panel",
    "cost_panel",
    "covariance_panel",
    "fingerprint_panel",
    "hierarchy_panel",
    "influence_table",
    "joining_panel",
    "node_labels",
    "pooled_panel",
    "process_panel",
    "related_names",
    "transition_table",
    "triple_panel",
    "violation_table",
]
