"""The figures of CLiNC."""

from .clones import clone_panel, influence_table
from .coupling import bias_panel, coupling_panel, coupling_table
from .groups import course_panel, difference_panel, difference_table
from .hierarchy import hierarchy_panel, joining_panel, process_panel, recovery_table, transition_table
from .matrices import cost_panel, covariance_panel, fingerprint_panel, pooled_panel
from .names import node_labels
from .triples import related_names, triple_panel, violation_table

__all__ = [
    "bias_panel",
    "clone_panel",
    "cost_panel",
    "coupling_panel",
    "coupling_table",
    "course_panel",
    "covariance_panel",
    "difference_panel",
    "difference_table",
    "fingerprint_panel",
    "hierarchy_panel",
    "influence_table",
    "joining_panel",
    "node_labels",
    "pooled_panel",
    "process_panel",
    "recovery_table",
    "related_names",
    "transition_table",
    "triple_panel",
    "violation_table",
]
