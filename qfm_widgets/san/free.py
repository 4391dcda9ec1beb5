"""What a fit may vary, and how the other rates follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..core import Floats, InputError, listing
from .model import DIVIDE, MAX_SPREAD, PRODUCE, S_MAKES_N, S_TO_A, S_TO_NN, Model


@dataclass(frozen=True, eq=False)
class Free:
    """A row of values holds the free rates, and then the spread if that is fitted."""

    model: Model  # gives all that is fixed
    names: list[str]
    max_rate: float
    fits_spread: bool = False
    tied: Mapping[str, str] = field(default_factory=dict)  # a rate, and the one that it equals
    division_rate: float | None = None  # S->SS, S->SN and S->NN together; S->SN takes what the others leave

    @cached_property
    def places(self) -> list[tuple[int, int]]:
        return [self.model.place(name) for name in self.names]

    @cached_property
    def ties(self) -> list[tuple[tuple[int, int], tuple[int, int]]]:
        return [(self.model.place(follower), self.model.place(leader)) for follower, leader in self.tied.items()]

    @cached_property
    def limits(self) -> Floats:
        """The largest value of each."""
        limits = [self.max_rate] * len(self.names)
        if self.division_rate is not None:
            divisions = [event in (DIVIDE, S_TO_NN) for _, event in self.places]
            limits = np.where(divisions, min(self.division_rate, self.max_rate), limits).tolist()
        return np.array([*limits, MAX_SPREAD] if self.fits_spread else limits)

    def values_of(self, model: Model) -> Floats:
        rates = [model.all_rates[place] for place in self.places]
        return np.array([*rates, model.spread] if self.fits_spread else rates)

    def tables(self, values: Floats) -> Floats:
        """Whole tables (row, interval, event). S->SN is negative where a known division rate is exceeded."""
        tables = np.repeat(self.model.all_rates[None], len(values), axis=0)
        for column, (interval, event) in enumerate(self.places):
            tables[:, interval, event] = values[:, column]
        for follower, leader in self.ties:
            tables[:, *follower] = tables[:, *leader]
        if self.division_rate is not None:
            tables[..., S_MAKES_N] = self.division_rate - tables[..., DIVIDE] - tables[..., S_TO_NN]
        return tables

    def spreads(self, values: Floats) -> Floats:
        return values[:, -1].copy() if self.fits_spread else np.full(len(values), self.model.spread)

    def model_at(self, values: Floats) -> Model:
        table = np.maximum(self.tables(values[None])[0], 0)
        return replace(self.model, rates=table[:, : len(self.model.events)], spread=self.spreads(values[None])[0])

    def has_output(self, last_day: float) -> bool:
        """Whether A-cells can arise and make N-cells before `last_day`, without which a spread changes nothing."""
        tables = self.tables(self.limits[None])[0, self.model.bounds[:-1] < last_day]
        return bool((np.maximum.accumulate(tables[:, S_TO_A]) * tables[:, PRODUCE]).any())


def checked_ties(model: Model, tied: Mapping[str, str] | None) -> dict[str, str]:
    """The ties by their full names."""
    if tied is not None and not isinstance(tied, Mapping):
        raise InputError('tied must map each rate to the one that it equals, such as {"S->NN": "S->SS"}.')
    ties = {model.full_name(follower): model.full_name(leader) for follower, leader in (tied or {}).items()}
    if chained := sorted(set(ties) & set(ties.values())):
        raise InputError(f"tied has {listing(chained)} on both sides. Tie each rate to one that is free or fixed.")
    return ties


def followers(model: Model, tied: Mapping[str, str], division_rate: float | None) -> list[str]:
    """The rates that follow from others, and so cannot be free."""
    remainders = [] if division_rate is None else [f"S->SN {interval}" for interval in model.intervals]
    return [*tied, *remainders]
