"""The figures of the SAN model."""

from .clones import clone_day_table, mean_size_panel, scaled_size_panel
from .comparison import difference_panel, difference_table
from .competition import extinction_panel, muller_panel, trajectory_panel
from .labels import rate_label
from .lineages import lineage_count_panel, s_cell_panel, sensitivity_panel
from .measured import all_days_panel, fast_lineage_panel, pareto_panel, sample_table
from .posterior import marginal_panel, pair_panel, rate_table
from .sizes import histogram_panel, misfit_panel, organoid_size_panel, rank_size_panel

__all__ = [
    "all_days_panel",
    "clone_day_table",
    "difference_panel",
    "difference_table",
    "extinction_panel",
    "fast_lineage_panel",
    "histogram_panel",
    "lineage_count_panel",
    "marginal_panel",
    "mean_size_panel",
    "misfit_panel",
    "muller_panel",
    "organoid_size_panel",
    "pair_panel",
    "pareto_panel",
    "rank_size_panel",
    "rate_label",
    "rate_table",
    "s_cell_panel",
    "sample_table",
    "scaled_size_panel",
    "sensitivity_panel",
    "trajectory_panel",
]
