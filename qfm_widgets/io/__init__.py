"""The one table reader, AnnData, and saving and loading."""

from .annotated import as_anndata, slot
from .reader import TableLike, read_table
from .store import csv_text, load, replacing, save
from .table import Table

__all__ = ["Table", "TableLike", "as_anndata", "csv_text", "load", "read_table", "replacing", "save", "slot"]
