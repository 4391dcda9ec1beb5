"""What the fits to sequenced organoids and to counted clones have in common."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..core import Floats, InputError, Note, Result, caution, check_choice, check_count, check_number, counted, listing
from .estimates import AT_LIMIT, NEAR_LIMIT, NO_INTERVAL
from .free import Free, checked_ties, followers
from .model import MAX_RATE, Model, checked_free, net_growth
from .posterior.target import Target

# The kinds of the notes that describe the present rates, and so follow a slider.
MISFIT = "misfit"
LIMIT = "at_limit"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RateFit(Result):
    """A model beside data. `model` holds the best rates, until `with_rates` or `revised` changes them."""

    revisable: ClassVar[tuple[str, ...]] = (
        "method", "free", "tied", "division_rate", "spread", "max_rate", "posterior", "ess",
    )  # fmt: skip

    experiment: Any
    model: Model
    parameters: xr.Dataset | None = None
    derived: xr.Dataset | None = None
    posterior: xr.Dataset | None = None
    predictive: xr.Dataset | None = None

    @property
    def likelihood(self) -> Any:
        raise NotImplementedError

    def target(self) -> Target:
        """What a fit climbs and samples."""
        raise NotImplementedError

    def input_notes(self) -> tuple[Note, ...]:
        raise NotImplementedError

    def misfit_notes(self) -> Iterator[Note]:
        """Where the present rates miss the data."""
        raise NotImplementedError

    def predicted(self, draws: Floats, generator: np.random.Generator) -> xr.Dataset:
        """The bands for `predictive`, from rows of free values."""
        raise NotImplementedError

    @property
    def free(self) -> list[str]:
        """The names of the rates that are fitted."""
        return list(self.settings["free"])

    @cached_property
    def varied(self) -> Free:
        """What a fit may vary."""
        return self._varied_rates()

    def _varied_rates(self) -> Free:
        settings = self.settings
        return Free(self.model, self.free, settings["max_rate"], False, settings["tied"], settings["division_rate"])

    @cached_property
    def log_likelihood(self) -> float:
        """At the present rates; -inf if they explode."""
        return float(self.likelihood.log_likelihood(self.model.all_rates[None], np.array([self.model.spread]))[0])

    @property
    def draws(self) -> Floats | None:
        """The posterior as rows of free values: the rates, and then the spread if it was fitted."""
        if self.posterior is None:
            return None
        rates = self.posterior.rate.to_numpy().reshape(-1, len(self.free))
        return np.column_stack([rates, self.posterior.spread.values.ravel()]) if "spread" in self.posterior else rates

    @property
    def net_growth(self) -> xr.DataArray:
        """S->SS less the ways out of S, by interval: posterior draws, or without them its value at the present rates.

        The coordinates `determined` and `doubt` say whether it may be quoted.
        """
        intervals = self.model.intervals
        doubts = {} if self.derived is None else self.derived.doubt.to_series().to_dict()
        fitted = {name.split()[1] for name in self.free}
        doubt = np.array(
            [doubts.get(f"net growth {name}", NO_INTERVAL if name in fitted else "fixed") for name in intervals]
        )
        coords = {"interval": intervals, "determined": ("interval", doubt == ""), "doubt": ("interval", doubt)}
        if self.posterior is None:
            return xr.DataArray(net_growth(self.model.all_rates), coords, "interval", attrs={"units": "1/day"})
        rates = self.posterior.rate.to_numpy()
        growth = net_growth(self.varied.tables(rates.reshape(-1, len(self.free)))).reshape(*rates.shape[:2], -1)
        return xr.DataArray(growth, coords, ("chain", "draw", "interval"), attrs={"units": "1/day"})

    def with_rates(self, rates: Mapping[str, float], *, spread: float | None = None) -> Self:
        """The same data at other rates. The posterior is kept unless something changes that was fixed."""
        model = self.model.with_rates(rates)
        moved = {model.full_name(name) for name, rate in rates.items() if rate != self.model.rate(name)}
        only_free = moved <= set(self.free)
        if spread is not None and spread != model.spread:
            model = replace(model, spread=spread)
            only_free &= self.varied.fits_spread
        if not only_free:
            return self.revised(model)
        model = replace(self.varied, model=model).model_at(self.varied.values_of(model))
        return self._lend(replace(self, model=model), "data", "samples", "sequencing", "likelihood").rechecked()

    def rechecked(self) -> Self:
        """With the notes on the present rates brought up to date."""
        if self.parameters is None:
            return self
        others = [note for note in self.notes if note.kind not in (LIMIT, MISFIT)]
        changed = replace(self, notes=(*others, *self._limit_notes(), *self.misfit_notes()))
        return self._lend(changed, *vars(self).keys() - vars(changed).keys())

    def revised(self, model: Model | None = None, **settings: Any) -> Self:
        """The same data with another model or other settings of `fit`, not yet fitted."""
        for name in settings:
            check_choice("setting", name, self.revisable)
        merged = {**self.settings, **settings}
        if model is not None and "spread" not in settings and merged["spread"] is not None:
            merged["spread"] = model.spread
        model, merged = _checked(model or self.model, merged)
        changed = type(self)(
            experiment=self.experiment,
            model=model,
            settings=merged,
            seed=self.seed,
            simulated=self.experiment.simulated,
            receipt=self.experiment.receipt,
        )
        self._lend_data(changed)
        return changed._lend(replace(changed, notes=changed.input_notes()), "data", "samples")

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"rates": self.model.table()}
        for name, table in (("parameters", self.parameters), ("derived", self.derived)):
            if table is not None:
                tables[name] = table.to_dataframe().reset_index()
        if self.posterior is not None:
            draws = self.posterior.rate.to_series().unstack("parameter")[self.free]
            others = self.posterior.drop_dims("parameter").to_dataframe()
            tables["posterior"] = draws.join(others).rename_axis(columns=None).reset_index()
        return tables

    def summary(self) -> str:
        rates = counted(len(self.free), "rate")
        if self.posterior is not None:
            state = f"posterior of {rates}" if self.converged else f"posterior of {rates}, not converged"
        else:
            state = "not fitted" if self.parameters is None else f"point estimate of {rates}"
        return f"{self.experiment.summary()}; {state}"

    def _limit_notes(self) -> Iterator[Note]:
        assert self.parameters is not None
        if "doubt" not in self.parameters:  # a file of format 1
            return
        table = self.parameters.to_dataframe()
        present = self.varied.values_of(self.model)[: len(table)]
        high = present > NEAR_LIMIT * self.varied.limits[: len(table)]
        as_fitted = (present == table.best) & (table.doubt == AT_LIMIT)
        if names := table.index[as_fitted | (high & ((table.doubt == AT_LIMIT) | (self.posterior is None)))].tolist():
            yield caution(
                LIMIT,
                f"The prior's limit of {self.settings['max_rate']:g} a day sets {listing(names, 12)}. "
                "So the other rates of those days, and all that follows from them, are undetermined. Compare the fit "
                "by day, and try other intervals or a higher max_rate.",
            )

    def _lend_data(self, other: Self) -> None:
        """Pass on what a revised result can keep."""

    def _lend(self, other: Self, *cached: str) -> Self:
        """Pass on cached properties that hold for `other` too, so that a slider need not go through the reads."""
        vars(other).update({name: vars(self)[name] for name in cached if name in vars(self)})
        return other


def _checked(model: Model, settings: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    """The model with what the settings tie or fix, and the settings that reproduce it."""
    check_choice("method", settings["method"], ("default", "paper"))
    max_rate = check_number("max_rate", settings["max_rate"], 0.01, MAX_RATE)
    tied = checked_ties(model, settings["tied"])
    free = checked_free(model, settings["free"])
    division_rate = settings["division_rate"]
    if division_rate is not None:
        division_rate = check_number("division_rate", division_rate, 0, MAX_RATE, above=True)
    following = followers(model, tied, division_rate)
    free = [name for name in free if name not in following]
    model = model.with_rates({name: model.rate(name) for name in [*free, *following]})  # adds the events that are named
    if settings["spread"] is not None:
        model = replace(model, spread=settings["spread"])
    varied = Free(model, free, max_rate, False, tied, division_rate)
    if varied.tables(np.zeros((1, len(free)))).min() < 0:
        raise InputError(f"The fixed S->SS and S->NN add up to more than division_rate={division_rate:g}.")
    model = varied.model_at(varied.values_of(model))
    return model, {
        **settings,
        "model": model.table().to_dict("list"),
        "founders": model.founders,
        "labels_per_cell": model.labels_per_cell,
        "free": free,
        "tied": tied,
        "division_rate": division_rate,
        "spread": None if settings["spread"] is None else model.spread,
        "max_rate": max_rate,
        "posterior": bool(settings["posterior"]),
        "ess": None if settings["ess"] is None else check_count("ess", settings["ess"], 100, 100_000),
    }
