"""The result of a fit to sequenced organoids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import chdtri

from ..core import Floats, Note, caution
from .experiment import Experiment
from .fitted import MISFIT, RateFit
from .free import Free
from .likelihood import Likelihood
from .model import PAPER_FOUNDERS, Model, Sequencing, default_free
from .paper import PaperLikelihood
from .posterior.predictive import predict
from .posterior.target import Target

SEQUENCING_SETTINGS = ("library_size", "read_threshold", "pcr_efficiency", "gamma")
POOR_MISFIT = 1.5  # usual SDs, on any one day


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SanResult(RateFit):
    """Which rates explain the sizes of an organoid's lineages, and is chance enough to explain how they differ?

    Attributes
    ----------
    experiment : Experiment
        The measurements as they were read.
    model : Model
        The best rates and spread, until `with_rates` or `revised` changes them.
    parameters : xarray.Dataset or None
        By `parameter`: the `best` rate (1/day), whether it is `determined`, and if not the `doubt`. With a posterior
        also `median`, `low` and `high` (1/day; 95%), `rhat`, `ess` and `prior_range_kept`.
    derived : xarray.Dataset or None
        The same, with a `unit`, by `quantity`: each fitted interval's net growth, and the S-cells on the last day.
    neutrality : xarray.Dataset or None
        The test of equal lineages: the `verdict` ("rejected", "not rejected" or "undetermined"), `p`, the `gain` in
        log-likelihood and the best `spread`. With a posterior also its `median`, `low` and `high` (95%).
    posterior : xarray.Dataset or None
        `rate` (1/day) by `chain`, `draw` and `parameter`; `log_likelihood` and, if it is fitted, `spread`.
    predictive : xarray.Dataset or None
        By `quantile`: the mean `cells` of an organoid by `time` and `cell_type`; the ranked `sizes` (cells) of a new
        organoid by `day` and `rank`; and `measured_sizes`, which adds the spread between replicates.
    net_growth : xarray.DataArray
        The growth rate of the S-cell pool (1/day) by `interval`, with the coordinates `determined` and `doubt`.
    log_likelihood, misfit, misfit_by_term : float or numpy.ndarray
        How well the present rates fit.

    Examples
    --------
    >>> from qfm_widgets.san import example
    >>> example().neutrality.verdict.item()
    'not rejected'
    """

    kind = "san"
    revisable: ClassVar[tuple[str, ...]] = (*RateFit.revisable, *SEQUENCING_SETTINGS, "days", "ranks", "normalize")

    experiment: Experiment
    neutrality: xr.Dataset | None = None

    @classmethod
    def from_format1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        added = {"spread": 0.0, "tied": {}, "division_rate": None, "rng": fields["seed"]}
        kept = {name: value for name, value in fields.items() if name != "converged"}  # the notes say it
        return kept | {"settings": fields["settings"] | added}

    @cached_property
    def data(self) -> Experiment:
        """The experiment as it is fitted, with the method's reads per cell and after any normalisation."""
        scaled = self.experiment.scaled_for(self.settings["method"], self.model.labels_per_cell)
        return scaled.normalized(self.settings["normalize"], rng=self.seed)

    @cached_property
    def samples(self) -> xr.Dataset:
        """Each organoid's reads per cell, Pareto index, fast lineages and threshold."""
        return self.data.power_laws()

    @cached_property
    def sequencing(self) -> dict[float, Sequencing]:
        """The run through which the model is seen on each day: the measured one, but for what the settings replace."""
        given = {name: self.settings[name] for name in SEQUENCING_SETTINGS if self.settings[name] is not None}
        return {day: replace(self.data.sequencing_on(day), **given) for day in self.data.days.tolist()}

    @cached_property
    def likelihood(self) -> Likelihood | PaperLikelihood:
        kind = PaperLikelihood if self.settings["method"] == "paper" else Likelihood
        return kind.of(self.data, self.model, self.sequencing, self.settings["days"], self.settings["ranks"])

    @property
    def tests_neutrality(self) -> bool:
        """Whether the method has a test, and a spread could show in these data."""
        last_day = self.likelihood.rank_days[-1]
        return self.settings["method"] != "paper" and bool(self.free) and self._varied_rates().has_output(last_day)

    @cached_property
    def varied(self) -> Free:
        fits_spread = self.settings["spread"] is None and self.tests_neutrality
        return replace(self._varied_rates(), fits_spread=fits_spread)

    @cached_property
    def squares(self) -> Floats:
        """Squared misses at the present rates, summed for the organoid sizes and then for each fitted day."""
        return self.likelihood.squares(self.model)

    @property
    def misfit(self) -> float:
        """The typical distance from model to data, in SDs of replicates (at least 0.1 in log10)."""
        return float(np.sqrt(self.squares.sum() / max(self.likelihood.observations.sum(), 1)))

    @property
    def misfit_by_term(self) -> Floats:
        """`misfit` for the organoid sizes, and then for each fitted day. Judge a fit by the worst of these."""
        return np.sqrt(self.squares / np.maximum(self.likelihood.observations, 1))

    @property
    def poor_terms(self) -> list[str]:
        """The parts of the data that the present rates miss by much, and by more than chance."""
        beyond_chance = self.squares > chdtri(np.maximum(self.likelihood.observations, 1), 0.001)
        names = np.array(["the organoid sizes", *(f"day {day:g}" for day in self.likelihood.rank_days)])
        return list(names[beyond_chance & (self.misfit_by_term > POOR_MISFIT)].tolist())

    def target(self) -> Target:
        first_interval = self.varied.places[0][0]
        return Target(self.likelihood.after(self.model.bounds[first_interval]), self.varied)

    def input_notes(self) -> tuple[Note, ...]:
        return self.data.notes

    def misfit_notes(self) -> Iterator[Note]:
        if terms := self.poor_terms:
            yield caution(
                MISFIT,
                f"These rates miss the data by up to {self.misfit_by_term.max():.1f} standard deviations "
                f"({', '.join(terms[:12])}), so no rate is determined. Check the founders, the intervals, the fixed "
                "rates and reads per cell.",
            )
        if self.model.spread == 0 and self.neutrality is not None and self.neutrality.verdict == "rejected":
            yield caution(MISFIT, "The data reject equal lineages, so with a spread of 0 no rate is determined.")

    def predicted(self, draws: Floats, generator: np.random.Generator) -> xr.Dataset:
        return predict(self.varied, self.likelihood, draws, self.sequencing, self.data.last_day, generator)

    def revised(self, model: Model | None = None, **settings: Any) -> Self:
        """The same data with another model or other settings of `fit`, not yet fitted.

        With another method, whatever stood at the old method's default moves to the new one's.
        """
        old = self.settings["method"]
        new = settings.get("method", old)
        if new != old:
            model = model or self.model
            model, settings["free"] = under_method(self.experiment, model, settings.get("free", self.free), old, new)
            if (spread := settings.get("spread", self.settings["spread"])) is not None:
                settings["spread"] = spread
        return super().revised(model, **settings)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"rates": self.model.table(), "samples": self.samples.to_dataframe().reset_index(drop=True)}
        tables |= super().tables()
        if self.neutrality is not None:
            tables["neutrality"] = self.neutrality.expand_dims("test").to_dataframe().reset_index(drop=True)
        return tables

    def summary(self) -> str:
        if self.neutrality is None:
            return super().summary()
        return f"{super().summary()}; neutrality {self.neutrality.verdict.item()}"

    def _lend_data(self, other: Self) -> None:
        if all(other.settings[name] == self.settings[name] for name in ("method", "normalize", "labels_per_cell")):
            self._lend(other, "data", "samples")


def usual_start(experiment: Experiment, method: str, labels: float | None = None) -> tuple[int, float]:
    """The founders and the labels per cell that a method takes when they are not given."""
    if method == "paper":
        labels = labels or 1.0
        return round(PAPER_FOUNDERS / labels), labels
    labels = labels or experiment.labels_per_cell
    founders = round(PAPER_FOUNDERS / labels)
    return experiment.other_founders(founders) or founders, labels


def usual_free(experiment: Experiment, model: Model, method: str) -> list[str]:
    """The rates that a method fits when they are not named."""
    return default_free(model) if method == "paper" else default_free(model, experiment.days)


def under_method(experiment: Experiment, model: Model, free: list[str], old: str, new: str) -> tuple[Model, list[str]]:
    """The model and free rates for another method: what stood at the old one's default moves to the new one's."""
    if (model.founders, model.labels_per_cell) == usual_start(experiment, old):
        founders, labels = usual_start(experiment, new)
        model = replace(model, founders=founders, labels_per_cell=labels)
    if free == usual_free(experiment, model, old):
        free = usual_free(experiment, model, new)
    return replace(model, spread=0.0), free
