"""Transcriptional memory: how long related cells stay alike, from reporter traces (Phillips et al.)."""

from .api import fit, refit
from .examples import EXAMPLE_MODELS, example, example_genes
from .expression.api import fit_tree
from .expression.examples import example_tree
from .expression.markers import markers
from .expression.result import TreeMemory
from .expression.simulation import simulate_expression
from .families import FamilyResult, fit_families
from .half_life import fit_half_life
from .likelihood import log_likelihood
from .lineage import Lineage
from .model import Model
from .reading import read
from .result import GeneFits, LineageResult, MemoryResult
from .simulation import simulate, simulate_lineage
from .traces import Traces, random_pairs

__all__ = [
    "EXAMPLE_MODELS",
    "FamilyResult",
    "GeneFits",
    "Lineage",
    "LineageResult",
    "MemoryResult",
    "Model",
    "Traces",
    "TreeMemory",
    "example",
    "example_genes",
    "example_tree",
    "fit",
    "fit_families",
    "fit_half_life",
    "fit_tree",
    "log_likelihood",
    "markers",
    "random_pairs",
    "read",
    "refit",
    "simulate",
    "simulate_expression",
    "simulate_lineage",
]  # fmt: skip
