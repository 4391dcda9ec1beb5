"""Which cells and sites take part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...core import Bools, InputError, Ints, Names, Note, check_count, check_number, counted, listing, remark
from ..barcodes import Barcodes
from ..model import clone_has_site, missing_shares
from .parameters import site_positions


@dataclass(frozen=True)
class Filters:
    """The defaults leave out only what holds no reading. The paper has `min_states=2, min_informative=3`."""

    exclude_sites: Sequence[str] = ()
    max_site_missing: float = 1.0
    min_states: int = 1
    max_cell_missing: float = 1.0
    min_informative: int = 0

    def apply(self, data: Barcodes, states: Ints, clone_names: Names) -> tuple[tuple[Bools, Bools], list[Note]]:
        """Masks of the cells and sites that pass, and a note for each filter that left some out.

        `clone_names` are over the cells, "" for one that is in no clone. A site that a whole clone lacks is no gap.
        """
        check_number("max_site_missing", self.max_site_missing, 0, 1)
        check_number("max_cell_missing", self.max_cell_missing, 0, 1)
        check_count("min_states", self.min_states)
        check_count("min_informative", self.min_informative)
        excluded = site_positions(data, self.exclude_sites)
        if (excluded < 0).any():
            unknown = listing(np.array(self.exclude_sites, dtype=object)[excluded < 0])
            raise InputError(f"exclude_sites names {unknown}, but the sites are {listing(data.site_names)}.")
        unread = states < 0
        clone = pd.factorize(clone_names)[0]
        readings = np.where(data.spanned(), 1, states)
        n_states = np.bincount(data.allele_sites, minlength=states.shape[1]) + (states == 0).any(axis=0)
        notes: list[Note] = []
        site_faults = {
            "in exclude_sites": np.isin(np.arange(states.shape[1]), excluded),
            "read in no cell": unread.all(axis=0),
            f"missing above max_site_missing={self.max_site_missing:g}": missing_shares(readings, clone)
            > self.max_site_missing,
            f"with fewer than min_states={self.min_states} states": n_states < self.min_states,
        }
        sites = _passing("site", data.site_names, np.ones(states.shape[1], bool), site_faults, 1, notes)
        # Indexed by state: unmutated, each allele, then silenced (-2) and missing (-1).
        shared = np.concatenate([[False], data.alleles["n_cells"].to_numpy() > 1, [False, False]])
        informative = shared[states[:, sites]].sum(axis=1)
        own_sites = clone_has_site(readings, clone)[:, sites].sum(axis=1)[clone]
        missing = 1 - (readings[:, sites] >= 0).sum(axis=1) / np.maximum(own_sites, 1)
        cell_faults = {
            "with no site read": unread[:, sites].all(axis=1),
            f"missing above max_cell_missing={self.max_cell_missing:g}": missing > self.max_cell_missing,
            f"with fewer than min_informative={self.min_informative} shared alleles": informative
            < self.min_informative,
        }
        return (_passing("cell", data.cell_names, clone_names != "", cell_faults, 2, notes), sites), notes


def _passing(what: str, names: Names, keep: Bools, faults: dict[str, Bools], least: int, notes: list[Note]) -> Bools:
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
