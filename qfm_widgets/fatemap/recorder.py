"""The recorder: its sites, their rates and alleles, and the faults of reading them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize_scalar

from ..core import Floats, InputError, Ints, Names, check_choice, check_count, check_number, listing
from ..io import TableLike, check_roles, read_table, recorders
from ..io.units import hours_in
from .presets import RECORDERS

MAX_SITES = 10_000
MISSING = -1
SILENCED = -2

# Median rate a day and SD of its logarithm, for the three classes of homing guide RNA in MARC1 mice.
_CLASSES = {"slow": (0.0013, 1.1), "intermediate": (0.09, 0.70), "fast": (0.57, 0.46)}
_FAST_SHARE = 9 / 32  # of MARC1's fast and intermediate guides
SPEEDS = ("mixed", *_CLASSES, *RECORDERS)
# Two mutations give the same allele with probability 0.048, as in MARC1.
MARC1_ALLELES: Floats = np.arange(1, 1001, dtype=np.float64) ** -1.1


class Recorder(NamedTuple):
    names: Names
    rates: Floats
    alleles: list[Floats]  # for each site, the weights of the alleles 1, 2, ...
    receipt: tuple[str, ...] = ()  # of the user's rates and priors
    tape_length: int = 1  # sites that fill in order


def make_recorder(
    sites: int,
    speed: str,
    rates: TableLike,
    priors: TableLike,
    time_unit: str,
    duration: float,
    generator: np.random.Generator,
) -> Recorder:
    """`duration` is how long barcoding runs, in `time_unit`. The rates are per that unit too."""
    check_choice("speed", speed, SPEEDS)
    receipt: tuple[str, ...] = ()
    if rates is None:
        n_sites = check_count("sites", sites, 0, MAX_SITES)
        names = _site_names(n_sites)
        if speed in RECORDERS:
            values = RECORDERS[speed].rates(n_sites, duration, generator)
        else:
            # A unit with no length of its own, such as a generation, counts as a day.
            day = 24 / (hours_in(time_unit) or 24)
            values = _marc1_rates(n_sites, speed, generator) / day
    else:
        table, names, values = _read_rates(rates, time_unit)
        receipt = table.receipt
    if priors is not None:
        given = recorders.read_priors(priors, blank=False)
        return Recorder(names, values, _weights_by_site(given, names), (*receipt, *given.table.receipt))
    alleles = MARC1_ALLELES[: RECORDERS[speed].alleles] if speed in RECORDERS else MARC1_ALLELES
    return Recorder(names, values, [alleles] * len(names), receipt)


def _marc1_rates(n_sites: int, speed: str, generator: np.random.Generator) -> Floats:
    """Mutations a day."""
    fast = generator.random(n_sites) < _FAST_SHARE
    classes = np.where(fast, "fast", "intermediate") if speed == "mixed" else [speed] * n_sites
    median, spread = np.array([_CLASSES[name] for name in classes]).reshape(-1, 2).T
    return median * np.exp(spread * generator.standard_normal(n_sites))


def _site_names(count: int) -> Names:
    return np.array([f"site{number + 1}" for number in range(count)], dtype=object)


def _read_rates(rates: TableLike, time_unit: str) -> recorders.Rates:
    if isinstance(rates, list | tuple | np.ndarray):
        rates = {"site": _site_names(len(rates)), "rate": list(rates)}
    given = recorders.read_rates(rates, time_unit, blank=False)
    check_count("The number of rates", len(given.sites), 1, MAX_SITES)
    return given


def _weights_by_site(priors: recorders.Priors, names: Names) -> list[Floats]:
    if priors.sites is None:
        alleles = [priors.values] * len(names)
    else:
        sites = recorders.match_sites(priors.table, priors.sites, names)
        alleles = [priors.values[sites == site] for site in range(len(names))]
    if lacking := [name for name, weights in zip(names, alleles, strict=True) if not weights.any()]:
        raise priors.table.error(f"it gives no allele for {listing(lacking)}.")
    return alleles


def misread(
    barcodes: Ints, dropout: float, switching: float, generator: np.random.Generator, tape_length: int = 1
) -> None:
    """In place: some sites, or whole tapes, take the reading of a random cell, and some are lost."""
    if not (dropout or switching):
        return
    for first in range(0, barcodes.shape[1], tape_length):
        tape = barcodes[:, first : first + tape_length]
        read = np.flatnonzero(tape[:, 0] != SILENCED)
        switched = read[generator.random(len(read)) < switching]
        tape[switched] = tape[generator.choice(read, len(switched))]
        tape[read[generator.random(len(read)) < dropout]] = MISSING


def rates_from_time_course(
    course: TableLike, *, start_time: float = 0.0, time_unit: str = "day", columns: dict[str, str] | None = None
) -> xr.Dataset:
    """How fast does each site mutate? Rates from the share of cells that were mutated at several times.

    It maximises the binomial likelihood of 1 - exp(-rate (time - start_time)).

    Parameters
    ----------
    course : table
        One row a sample, with `site`, `time` and the mutated `fraction` (0 to 1).
    start_time : float
        When barcoding began.
    time_unit : str
        The unit of `start_time` and of the rates.
    columns : dict, optional
        Your headers for the roles above, such as ``{"time": "Age"}``.

    Returns
    -------
    xarray.Dataset
        For each `site`, its `rate` (per unit of time) and `lower_bound`. That is true for a site that was fully
        mutated in every sample, which gets the rate that mutates 99% by its first sample.

    Examples
    --------
    >>> course = {"site": ["a", "a"], "time": [1, 2], "fraction": [0.5, 0.75]}
    >>> rates_from_time_course(course)["rate"].round(3).item()
    0.693
    """
    check_roles(columns, ("site", "time", "fraction"))
    table = read_table(course, label="time course")
    codes, sites = pd.factorize(table.names(table.column("site", "hgRNA", "identifier", columns=columns)))
    when = table.time_column("time", "day", columns=columns)
    elapsed = table.times(when, time_unit) - check_number("start_time", start_time)
    what = table.column("fraction", "mutated fraction", "mutated", columns=columns)
    fraction = table.numbers(what, minimum=0, unit="share")
    if (fraction > 1).any():
        raise table.error(
            "a fraction is at most 1. Divide percentages by 100, or end the header with (%).",
            row=fraction.argmax(),
            column=what,
        )
    rates = []
    bounded = []
    for code, site in enumerate(sites):
        rows = (codes == code) & (elapsed > 0)
        if not rows.any():
            raise InputError(f"{table.label} has no sample of the site {site!r} after start_time={start_time:g}.")
        rates.append(_fitted_rate(elapsed[rows], fraction[rows]))
        bounded.append(fraction[rows].min() == 1)
    variables = {"rate": ("site", rates, {"units": f"1/{time_unit}"}), "lower_bound": ("site", bounded)}
    return xr.Dataset(variables, {"site": sites})


def _fitted_rate(elapsed: Floats, fraction: Floats) -> float:
    if fraction.min() == 1:
        return float(np.log(100) / elapsed.min())
    if not fraction.any():
        return 0.0

    def loss(log_rate: float) -> float:
        hazard = np.exp(log_rate) * elapsed
        return float((1 - fraction) @ hazard - fraction @ np.log(-np.expm1(-hazard)))

    bounds = np.log([1e-9 / elapsed.max(), 50 / elapsed.min()])
    return float(np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-9}).x))
