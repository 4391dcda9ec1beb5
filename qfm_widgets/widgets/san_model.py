"""The SAN model that the widget's controls describe, and the edits that change several of them at once."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from .. import san
from ..core import InputError
from ..san.fitted import RateFit
from ..san.free import Free, followers
from ..san.model import MAX_FREE
from ..san.result import SEQUENCING_SETTINGS
from .rules import Values
from .state import State

OF_ORGANOIDS = ("method", "normalize", *SEQUENCING_SETTINGS)
OF_CLONES = ("least_size", "division_rate")


def parsed_days(listed: str) -> list[float]:
    try:
        return [float(day) for day in re.split(r"[\s,;]+", listed.strip(" ,;"))]
    except ValueError:
        raise InputError(f"List the days as in 0, 3, 6, 11, 40, not as {listed!r}.") from None


def days_text(days: np.ndarray) -> str:
    return ", ".join(np.format_float_positional(day, trim="-") for day in days)


def rates_of(model: san.Model) -> dict[str, float]:
    return dict(zip(model.names, model.rates.ravel().tolist(), strict=True))


def model_of(state: State) -> san.Model:
    """The model that the controls describe."""
    model = state.result.model.with_bounds(parsed_days(state.intervals))
    model = model.with_rates(state.rates)
    return replace(model, founders=state.founders, labels_per_cell=state.labels_per_cell, spread=state.spread)


def unused_settings(result: RateFit) -> tuple[str, ...]:
    """The settings that belong to the other kind of data."""
    if isinstance(result, san.CloneResult):
        return (*OF_ORGANOIDS, "day", "simulate", "founders", "labels_per_cell", "spread", "free_spread")
    return (*OF_CLONES, "balanced")


def rate_track(state: State, name: str) -> dict[str, float]:
    """Counted clones may span days or years, so their sliders take their range from the first fit."""
    first = state.first_result
    high = state.max_rate
    if isinstance(first, san.CloneResult):
        rate = first.model.all_rates[:, first.model.place(f"{name.split()[0]} {first.model.intervals[0]}")[1]].max()
        high = min(float(f"{4 * max(rate, 10 * first.likelihood.slowest_rate):.1g}"), high)
    return {"low": 0, "high": high, "step": min(0.005, 10 ** np.floor(np.log10(high / 200)))}


def balance(model: san.Model) -> dict[str, str]:
    return {f"S->NN {interval}": f"S->SS {interval}" for interval in model.intervals}


def ties_of(state: State) -> dict[str, str]:
    """The balance if it is switched on, and the first fit's other ties as far as their intervals remain."""
    model = model_of(state)
    first = state.first_result
    given = first.settings["tied"].items()
    if given >= balance(first.model).items():
        given -= balance(first.model).items()
    kept = {follower: leader for follower, leader in sorted(given) if {follower, leader} <= set(model.names)}
    return kept | (balance(model) if state.balanced else {})


def following_rates(state: State) -> list[str]:
    return followers(model_of(state), ties_of(state), state.division_rate)


def constrained_rates(state: State) -> dict[str, float]:
    """All rates, with those that follow from others brought into line. Unknown names and negative rates are refused."""
    model = model_of(state)
    model = model.with_rates({rate: model.rate(rate) for rate in following_rates(state)})  # adds the events named
    constraints = Free(model, [], state.max_rate, tied=ties_of(state), division_rate=state.division_rate)
    return rates_of(constraints.model_at(np.empty(0)))


def with_constraint(state: State, name: str, value: Any) -> Values:
    """Rates that a new constraint sets are no longer free, and those that it lets go become free."""
    before = following_rates(state)
    state = state.with_values({name: value})
    after = following_rates(state)
    rates = constrained_rates(state)
    free = [rate for rate in rates if rate in {*state.free, *before} and rate not in after]
    return {name: value, "rates": rates, "free": free}


def with_intervals(state: State, days: list[float]) -> Values:
    """Each new interval takes the rates that held at its middle, and those that were free stay free."""
    old = model_of(state)
    new = old.with_bounds(days)
    was_free = np.isin(old.names, state.free).reshape(old.rates.shape)
    is_free = replace(old, rates=was_free.astype(float)).with_bounds(days).rates.ravel()
    free = [name for name, flag in zip(new.names, is_free, strict=True) if flag]
    # Of too many, the latest stay free: they shape most of the data.
    return {"intervals": days_text(new.bounds), "rates": rates_of(new), "free": free[-MAX_FREE:]}
