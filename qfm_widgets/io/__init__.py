"""The one table reader, the small tables that several analyses share, AnnData, and saving and loading."""

from .annotated import as_anndata, colours_of, slot
from .reader import TableLike, read_table
from .samples import SAMPLE_ROLES, Samples, read_samples
from .store import csv_text, load, save, write_bytes, write_text
from .table import Table, check_roles

__all__ = [
    "SAMPLE_ROLES",
    "Samples",
    "Table",
    "TableLike",
    "as_anndata",
    "check_roles",
    "colours_of",
    "csv_text",
    "load",
    "read_samples",
    "read_table",
    "save",
    "slot",
    "write_bytes",
    "write_text",
]
