"""The result of a fit to counted clones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from ...core import Floats, Note, caution, checkpoint
from ..estimates import QUANTILES
from ..fitted import MISFIT, RateFit
from ..posterior.target import Target
from .likelihood import CloneLikelihood
from .reading import Clones
from .theory import seen_clones

# A day misfits if its distance is beyond chance (Kolmogorov's 0.1% point), and large enough to matter.
_CHANCE_DISTANCE = 1.95
_LEAST_DISTANCE = 0.05
_BAND_DRAWS = 80


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CloneResult(RateFit):
    """Which rates of division and loss explain the sizes of counted clones?

    Attributes
    ----------
    experiment : Clones
        The counts as they were read.
    model, parameters, derived, posterior, net_growth
        As in `SanResult`. Where S-cells make N-cells, `derived` also has the "division rate" (1/day) and the
        "symmetric share", the share of divisions that give two S-cells.
    predictive : xarray.Dataset or None
        `mean_size` (cells) of the clones that are seen, by `quantile` of the posterior and `time`.
    by_day : xarray.Dataset
        By `day`: the `clones`, their `mean_size` and its `standard_error`, the `model_mean` (cells), the `distance`
        (the largest gap between the measured and the model's share of clones up to any size), and `fits`.
    log_likelihood : float
        Of all the clones' sizes, given that they are seen, at the present rates.

    Examples
    --------
    >>> from qfm_widgets import san
    >>> clones = san.simulate_clones(san.progenitor_model(60), [10, 60], rng=0)
    >>> san.fit(clones, posterior=False).by_day.fits.values.tolist()
    [True, True]
    """

    kind = "san.counted"
    revisable: ClassVar[tuple[str, ...]] = (*RateFit.revisable, "least_size")

    experiment: Clones

    @property
    def data(self) -> Clones:
        return self.experiment

    @cached_property
    def least_size(self) -> int:
        return self.experiment.least_scored(self.settings["least_size"])[0]

    @cached_property
    def likelihood(self) -> CloneLikelihood:
        return CloneLikelihood.of(self.experiment, self.model, self.least_size)

    @cached_property
    def by_day(self) -> xr.Dataset:
        likelihood = self.likelihood
        rows = []
        for day, clones in zip(likelihood.days, likelihood.clones, strict=True):
            total = clones.sum()
            mean = clones @ likelihood.sizes / total
            variance = clones @ (likelihood.sizes - mean) ** 2 / max(total - 1, 1)
            larger = 1 - clones.cumsum() / total
            measured = np.append(larger + clones / total, larger)
            shares, model_mean = seen_clones(
                self.model, day, np.append(likelihood.sizes, likelihood.sizes + 1), self.least_size
            )
            distance = np.abs(shares - measured).max()
            rows.append(
                {
                    "day": day,
                    "clones": int(total),
                    "mean_size": mean,
                    "standard_error": np.sqrt(variance / total),
                    "model_mean": model_mean,
                    "distance": distance,
                    "fits": distance < max(_CHANCE_DISTANCE / np.sqrt(total), _LEAST_DISTANCE),
                }
            )
        table = pd.DataFrame(rows).set_index("day").to_xarray()
        for name in ("mean_size", "standard_error", "model_mean"):
            table[name].attrs["units"] = "cells"
        return table

    def target(self) -> Target:
        return Target(self.likelihood, self.varied)

    def input_notes(self) -> tuple[Note, ...]:
        return (*self.experiment.notes, *self.experiment.least_scored(self.settings["least_size"])[1])

    def misfit_notes(self) -> Iterator[Note]:
        table = self.by_day
        if len(days := table.day.to_numpy()[~table.fits.to_numpy()]):
            listed = ("day " if len(days) == 1 else "days ") + ", ".join(f"{day:g}" for day in days[:12])
            yield caution(
                MISFIT,
                f"The model does not fit {listed}: its share of clones up to some size "
                f"is off by as much as {table.distance.max().item():.0%}. So no rate is determined. Animals may "
                "differ, rates may change with time, or the model may lack an event.",
            )

    def predicted(self, draws: Floats, generator: np.random.Generator) -> xr.Dataset:
        times = self.data.last_day * np.linspace(0.1, 1, 13) ** 2
        means = []
        for values in generator.choice(draws, _BAND_DRAWS):
            checkpoint()
            model = self.varied.model_at(values)
            means.append([seen_clones(model, time, np.ones(1, int), self.least_size)[1] for time in times])
        band = ("quantile", "time"), np.quantile(means, QUANTILES, axis=0), {"units": "cells", "level": 0.95}
        return xr.Dataset({"mean_size": band}, {"quantile": list(QUANTILES), "time": times})

    def tables(self) -> dict[str, pd.DataFrame]:
        return {**super().tables(), "days": self.by_day.to_dataframe().reset_index()}
