"""Which rates differ between two conditions?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core import NOT_CONVERGED, Floats, InputError, Result, RngLike, listing, seed_from, stream
from ..io import TableLike
from .api import AnyResult, fit
from .estimates import AT_LIMIT, MISFITS, NO_DATA, QUANTILES, TIED_TO_LIMIT, quantities

_FALSE_ALARMS = 0.05  # the chance that anything is said to differ when nothing does
_PAIRS = 40_000
_GRAVE = (NO_DATA, MISFITS, AT_LIMIT, TIED_TO_LIMIT)  # a wide interval is no obstacle: the difference's is wide too


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Which rates differ between two conditions?

    Attributes
    ----------
    fits : dict
        Each group's `SanResult` or `CloneResult`, the reference first.
    differences : xarray.Dataset
        By `quantity` (the free rates, what follows from them, and the spread), in its `unit`: the medians `first`
        and `second`, their `difference` (second less first) with `low` and `high` (95%), the two-sided tail
        probability `p`, and `differs`, which allows for the number of quantities. Where either fit has a `doubt`,
        nothing is said to differ.

    Examples
    --------
    >>> from qfm_widgets import san
    >>> model = san.progenitor_model(30)
    >>> fits = [san.fit(san.simulate_clones(model, [30], rng=seed), free=["N->0"]) for seed in (1, 2)]
    >>> compare(*fits).summary()
    "'second' against 'first': no difference found"
    """

    kind = "san.comparison"

    fits: dict[str, AnyResult]
    differences: xr.Dataset

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"differences": self.differences.to_dataframe().reset_index()}

    def summary(self) -> str:
        first, second = self.fits
        names = self.differences.quantity.to_numpy()[self.differences.differs.to_numpy()]
        if len(names):
            finding = f"they differ in {listing(names, 12)}"
        else:
            finding = "undetermined" if (self.differences.doubt != "").all() else "no difference found"
        return f"{second!r} against {first!r}: {finding}"


def compare(*data: TableLike, groups: list[str] | None = None, rng: RngLike = 0, **options: Any) -> Comparison:
    """Which rates differ between two conditions, such as a mutant and its control?

    Both groups get the same model, free rates and priors, and each has its own value of every free rate.

    Parameters
    ----------
    *data : tables or results
        The tables of `fit`, with a column `group`; or two results of `fit`; or a `Comparison`, to run it again.
    groups : list of str
        The two groups, the reference first. For results they are only names.
    rng : int or Generator, optional
        The seed.
    **options
        Further arguments of `fit`, for both groups.

    Returns
    -------
    qfm_widgets.san.Comparison
        The two fits, and the `differences` between them.

    Examples
    --------
    >>> from qfm_widgets import san
    >>> control = san.progenitor_model(30)
    >>> models = {"WT": control, "KO": control.with_rates({"S->SS": 0.1})}
    >>> clones = pd.concat([san.simulate_clones(m, [30], rng=0).assign(group=name) for name, m in models.items()])
    >>> compare(clones, groups=["WT", "KO"], free=["S->SS", "N->0"]).differences.differs.values[:2].tolist()
    [True, False]
    """
    seed = seed_from(rng)
    if len(data) == 1 and isinstance(earlier := data[0], Comparison):
        return compare(*earlier.fits.values(), groups=groups or list(earlier.fits), rng=seed or earlier.seed, **options)
    results = [each for each in data if isinstance(each, AnyResult)]
    if results and groups is None:
        groups = ["first", "second"]
    if groups is None or isinstance(groups, str) or len(set(groups)) != 2 or len(groups) != 2:
        raise InputError('Name two groups, the reference first, as in groups=["WT", "KO"].')
    groups = [str(name) for name in groups]
    if not results:
        results = _fit_groups(data, groups, options | {"rng": seed})
    elif len(results) != 2 or len(data) != 2:
        raise InputError("Give two results, or tables that hold both groups.")
    else:
        changes: dict[str, Any] = options | {"posterior": True}
        results = [fit(result, **changes) if options or result.posterior is None else result for result in results]
    first, second = results
    if type(first) is not type(second) or first.free != second.free or not first.free:
        raise InputError("Both fits need the same kind of data and the same free rates. Give both one model and free.")
    fits = dict(zip(groups, results, strict=True))
    return Comparison(
        fits=fits,
        differences=_differences(first, second, stream(seed)),
        settings={
            **{name: first.settings[name] for name in options if name in first.settings},
            "groups": groups,
            "rng": seed,
        },
        seed=seed,
        notes=tuple(note.about(name) for name, result in fits.items() for note in result.notes),
        simulated=first.simulated or second.simulated,
    )


def _fit_groups(data: tuple[TableLike, ...], groups: list[str], options: dict[str, Any]) -> list[AnyResult]:
    """Both take the intervals and free rates that suit the group that was followed for longer."""
    quick: dict[str, Any] = options | {"posterior": False}
    starts = [fit(*data, group=name, **quick) for name in groups]
    longest = max(starts, key=lambda result: result.data.last_day)
    shared: dict[str, Any] = {"free": longest.free, "posterior": True, "executor": options.get("executor")}
    if not np.array_equal(starts[0].model.bounds, starts[1].model.bounds):
        shared["model"] = longest.settings["model"]
    return [fit(start, **shared) for start in starts]


def _described(result: AnyResult) -> dict[str, tuple[Floats, str, str]]:
    """For each quantity: its posterior draws, its unit, and any grave doubt."""
    draws = result.draws
    if draws is None or result.parameters is None or result.derived is None:
        raise InputError("This result was saved by an earlier version. Run san.fit(result) first.")
    doubts = result.parameters.doubt.to_series().to_dict() | result.derived.doubt.to_series().to_dict()
    found = {name: (draws[:, column], "1/day") for column, name in enumerate(result.free)}
    found |= {each.name: (each.values, each.unit) for each in quantities(result.target(), draws)}
    if result.varied.fits_spread:
        found["spread"] = draws[:, -1], "1"
        doubts["spread"] = MISFITS if MISFITS in doubts.values() else ""
    if not result.converged:
        doubts = dict.fromkeys(doubts, NOT_CONVERGED)
    grave = {name: doubt for name, doubt in doubts.items() if doubt in (*_GRAVE, NOT_CONVERGED)}
    return {name: (values, unit, grave.get(name, "")) for name, (values, unit) in found.items()}


def _differences(first: AnyResult, second: AnyResult, generator: np.random.Generator) -> xr.Dataset:
    """The groups share no free value, so random pairs of their draws are draws from the joint posterior."""
    others = _described(second)
    rows = {}
    for name, (values, unit, doubt) in _described(first).items():
        if name not in others:
            continue
        other_values, _, other_doubt = others[name]
        gaps = generator.choice(other_values, _PAIRS) - generator.choice(values, _PAIRS)
        if np.ptp(gaps) < 1e-12:  # it was fixed
            continue
        low, median, high = np.quantile(gaps, QUANTILES)
        rows[name] = {
            "first": np.median(values),
            "second": np.median(other_values),
            "difference": median,
            "low": low,
            "high": high,
            "unit": unit,
            "p": min(2 * (min((gaps > 0).sum(), (gaps < 0).sum()) + 1) / _PAIRS, 1.0),
            "doubt": doubt or other_doubt,
        }
    frame = pd.DataFrame.from_dict(rows, orient="index")
    frame["differs"] = (frame.p < _FALSE_ALARMS / len(frame)) & (frame.doubt == "")
    table = xr.Dataset({name: ("quantity", np.array(frame[name].tolist())) for name in frame}, {"quantity": list(rows)})
    for end in ("low", "high"):
        table[end].attrs["level"] = 0.95
    return table
