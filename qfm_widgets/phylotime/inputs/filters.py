"""Which cells and sites take part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core import InputError, Note, check_count, check_number, counted, listing, remark
from ..barcodes import Barcodes
from .parameters import site_positions


@dataclass(frozen=True)
class Filters:
    """The defaults leave out only what holds no reading. The paper has `min_states=2, min_informative=3`."""

    exclude_sites: Sequence[str] = ()
    max_site_missing: float = 1.0
    min_states: int = 1
    max_cell_missing: float = 1.0
    min_informative: int = 0

    def apply(
        self, data: Barcodes, states: NDArray[np.int32]
    ) -> tuple[tuple[NDArray[np.bool_], NDArray[np.bool_]], list[Note]]:
        """Masks of the cells and sites that pass, and a note for each filter that left some out."""
        check_number("max_site_missing", self.max_site_missing, 0, 1)
        check_number("max_cell_missing", self.max_cell_missing, 0, 1)
        check_count("min_states", self.min_states)
        check_count("min_informative", self.min_informative)
        excluded = site_positions(data, self.exclude_sites)
        if (excluded < 0).any():
            unknown = listing(np.array(self.exclude_sites, dtype=object)[excluded < 0])
            raise InputError(f"exclude_sites names {unknown}, but the sites are {listing(data.site_names)}.")
        unread = states < 0
        n_states = np.bincount(data.allele_sites, minlength=states.shape[1]) + (states == 0).any(axis=0)
        notes: list[Note] = []
        site_faults = {
            "in exclude_sites": np.isin(np.arange(states.shape[1]), excluded),
            "read in no cell": unread.all(axis=0),
            f"missing above max_site_missing={self.max_site_missing:g}": unread.mean(axis=0) > self.max_site_missing,
            f"with fewer than min_states={self.min_states} states": n_states < self.min_states,
        }
        sites = _passing("site", data.site_names, site_faults, 1, notes)
        # Indexed by state: unmutated, each allele, then silenced (-2) and missing (-1).
        shared = np.concatenate([[False], data.alleles["n_cells"].to_numpy() > 1, [False, False]])
        informative = shared[states[:, sites]].sum(axis=1)
        missing = unread[:, sites].mean(axis=1)
        cell_faults = {
            "with no site read": missing == 1,
            f"missing above max_cell_missing={self.max_cell_missing:g}": missing > self.max_cell_missing,
            f"with fewer than min_informative={self.min_informative} shared alleles": informative
            < self.min_informative,
        }
        return (_passing("cell", data.cell_names, cell_faults, 2, notes), sites), notes


def _passing(
    what: str, names: NDArray[np.object_], faults: dict[str, NDArray[np.bool_]], least: int, notes: list[Note]
) -> NDArray[np.bool_]:
    keep = np.ones(len(names), dtype=bool)
    for reason, faulty in faults.items():
        if len(lost := names[keep & faulty]):
            notes.append(
                remark("left_out", f"Left out {counted(len(lost), what)} {reason}: {listing(sorted(lost), 3)}.")
            )
        keep &= ~faulty
    if keep.sum() < least:
        raise InputError(
            " ".join([f"A tree needs at least {counted(least, what)}, but there are {keep.sum()}.", *notes])
        )
    return keep
