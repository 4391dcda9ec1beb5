"""Checked measurements: the reads of each lineage in each organoid, and organoid sizes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from ..core import (
    Floats,
    InputError,
    Ints,
    Note,
    Record,
    RngLike,
    caution,
    check_choice,
    check_number,
    counted,
    input_repr,
    listing,
    seed_from,
    stream,
)
from .model import Sequencing
from .powerlaw import fast_lineages, modal_reads, pareto_index, zipf_intercept

NORMALIZATIONS = ("none", "scale", "subsample")
STEADY_FROM = 11  # the day from which the paper averages the Pareto index


@dataclass(frozen=True, eq=False, repr=False)
class Experiment(Record):
    """What was measured? Each sample is another organoid, so no lineage is followed over time.

    Attributes
    ----------
    samples : xarray.Dataset
        By `sample`, in order of day: `day`, `name`, `lineages`, `library_size` and `read_threshold` (reads),
        `pcr_efficiency`, `reads_per_cell`, and `scaled_by`, which says where the reads per cell came from.
    reads : numpy.ndarray
        The reads of each lineage, sample after sample, largest first.
    organoid_sizes : xarray.Dataset
        By `measurement`: `day` and `cells`.
    labels_per_cell : float
        Mean labels of a founder.
    notes : tuple of Note
        What was done to the input.
    simulated : bool
        Whether the tables came from a simulator.
    receipt : tuple of str
        How each column was read.

    Examples
    --------
    >>> from qfm_widgets.san import example
    >>> example().experiment.summary()
    '12 organoids sequenced on 4 days'
    """

    kind = "san.experiment"

    samples: xr.Dataset
    reads: Ints  # sample after sample, largest first
    organoid_sizes: xr.Dataset  # by measurement: day, cells
    labels_per_cell: float = 1.0
    notes: tuple[Note, ...] = ()
    simulated: bool = False
    receipt: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return input_repr(super().__repr__(), self.receipt, self.notes)

    @property
    def days(self) -> Floats:
        """The days on which organoids were sequenced."""
        return np.unique(self.samples.day)

    @property
    def last_day(self) -> float:
        """The last day with a measurement of either kind, and at least 1."""
        return float(np.max([*self.days, *self.organoid_sizes.day.values, 1]))

    @cached_property
    def sample_reads(self) -> list[Ints]:
        return np.split(self.reads, self.samples.lineages.to_numpy().cumsum()[:-1])

    @cached_property
    def sample_sizes(self) -> list[Floats]:
        """Each sample's rank-size curve: the cells in its lineages, largest first."""
        factors = self.samples.reads_per_cell.to_numpy()
        return [reads / factor for reads, factor in zip(self.sample_reads, factors, strict=True)]

    def other_founders(self, founders: int) -> int | None:
        """The organoid size measured on day 0, if it is further from `founders` than counting errors explain."""
        seeded = self.organoid_sizes.cells.to_numpy()[self.organoid_sizes.day.to_numpy() == 0]
        return round(np.median(seeded)) if len(seeded) and not 2 / 3 < np.median(seeded) / founders < 3 / 2 else None

    def samples_on(self, day: float) -> Ints:
        found = np.flatnonzero(self.samples.day.to_numpy() == day)
        if not len(found):
            days = listing((f"{day:g}" for day in self.days), 15)
            raise InputError(f"No organoid was sequenced on day {day:g}. The days are {days}.")
        return found

    def sequencing_on(self, day: float, *, gamma: bool = False) -> Sequencing:
        """The typical run of a day: the medians over its samples."""
        rows = self.samples_on(day)
        columns = ("library_size", "read_threshold", "pcr_efficiency")
        library, threshold, efficiency = (float(np.median(self.samples[name].to_numpy()[rows])) for name in columns)
        return Sequencing(library, threshold, efficiency, gamma)

    def power_laws(self, alpha: float | None = None) -> xr.Dataset:
        """`samples` with each one's Pareto index, and its Zipf line, fast lineages and threshold for a common α.

        That α is by default the mean index from day 11 on (attribute `mean_alpha`), to two decimals as in the paper.
        """
        indices = np.array([pareto_index(sizes) for sizes in self.sample_sizes])
        known = np.isfinite(indices)
        steady = known & (self.samples.day.to_numpy() >= STEADY_FROM)
        mean = float(indices[steady if steady.any() else known].mean()) if known.any() else 1.0
        alpha = max(round(mean, 2), 0.01) if alpha is None else check_number("alpha", alpha, 0.01, 100)
        fast, threshold = np.transpose([fast_lineages(sizes, alpha) for sizes in self.sample_sizes])
        return self.samples.assign(
            cells=("sample", [sizes.sum() for sizes in self.sample_sizes], {"units": "cells"}),
            pareto_alpha=("sample", indices),
            zipf_intercept=("sample", [zipf_intercept(sizes, alpha) for sizes in self.sample_sizes]),
            fast_lineages=("sample", fast, {"units": "lineages"}),
            threshold=("sample", threshold, {"units": "cells"}),
        ).assign_attrs(alpha=alpha, mean_alpha=mean)

    def scaled_for(self, method: str, labels_per_cell: float) -> "Experiment":
        """With the reads per cell that `read` gives for this method and these labels.

        Only those that came from the organoid's size change. The paper takes the most common read count instead.
        """
        by_size = np.flatnonzero(self.samples.scaled_by.to_numpy() == "organoid size")
        if not len(by_size):
            return self
        frame = self.samples.to_dataframe()
        notes = self.notes
        if method == "paper":
            frame.loc[by_size, "reads_per_cell"] = [modal_reads(self.sample_reads[sample]) for sample in by_size]
            frame.loc[by_size, "scaled_by"] = "mode"
            others = (note for note in notes if note.kind != "reads_per_cell")
            notes = (*others, scaled_by_mode(int((frame.scaled_by == "mode").sum())))
        else:
            frame.loc[by_size, "reads_per_cell"] *= self.labels_per_cell / labels_per_cell
        return replace(self, samples=as_samples(frame), labels_per_cell=labels_per_cell, notes=notes)

    def normalized(self, how: str, *, rng: RngLike = None) -> "Experiment":
        """Even out each day's libraries.

        "scale" gives a day's organoids their median number of cells. "subsample" thins their reads to the day's
        smallest library and applies its highest threshold, so that all are seen equally deeply.
        """
        check_choice("normalize", how, NORMALIZATIONS)
        if how == "none":
            return self
        frame = self.samples.to_dataframe()
        by_day = frame.groupby("day")
        reads = self.sample_reads
        if how == "scale":
            cells = (frame.library_size / frame.reads_per_cell).groupby(frame.day).transform("median")
            frame = frame.assign(reads_per_cell=frame.library_size / cells)
        else:
            kept = by_day.library_size.transform("min") / frame.library_size
            thresholds = np.ceil((frame.read_threshold * kept).groupby(frame.day).transform("max"))
            generator = stream(seed_from(rng))
            thinned = [np.sort(generator.binomial(r, share))[::-1] for r, share in zip(reads, kept, strict=True)]
            reads = [r[r >= least] for r, least in zip(thinned, thresholds, strict=True)]
            frame = frame.assign(
                lineages=[len(r) for r in reads],
                library_size=frame.library_size * kept,
                reads_per_cell=frame.reads_per_cell * kept,
                read_threshold=thresholds,
            )
            if not frame.lineages.all():
                raise InputError(f"Subsampling leaves no lineage in {listing(frame['name'][frame.lineages == 0])}.")
        return replace(self, samples=as_samples(frame), reads=np.concatenate(reads))

    def summary(self) -> str:
        return f"{counted(self.samples.sizes['sample'], 'organoid')} sequenced on {counted(len(self.days), 'day')}"


def scaled_by_mode(samples: int) -> Note:
    return caution(
        "reads_per_cell",
        f"In {counted(samples, 'sample')} the most common read count was taken as one cell, which tends to make "
        "lineages too small. Give reads_per_cell if you know it.",
    )


def as_samples(frame: pd.DataFrame) -> xr.Dataset:
    units = {"day": "days", "library_size": "reads", "read_threshold": "reads", "reads_per_cell": "reads/cell"}
    columns = {name: np.array(frame[name].tolist()) for name in frame}
    return xr.Dataset({n: ("sample", v, {"units": units[n]} if n in units else {}) for n, v in columns.items()})
