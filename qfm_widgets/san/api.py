"""Fit the model's rates to sequenced organoids or to counted clones."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, TypeAlias

from ..core import InputError, RngLike, keeping_settings, listing, seed_from
from ..io import TableLike, read_table
from .clones.reading import Clones, holds_clones, read_clones
from .clones.result import CloneResult
from .experiment import Experiment
from .fitting import Fit, fitted
from .model import Model, checked_days, checked_ranks, default_free, paper_model, progenitor_model
from .reading import is_r_file, read
from .result import SanResult, usual_free, usual_start

AnyResult: TypeAlias = SanResult | CloneResult


@keeping_settings
def fit(
    lineage_reads: TableLike,
    organoid_sizes: TableLike | None = None,
    sequencing: TableLike | None = None,
    *,
    samples: TableLike | None = None,
    counted: bool | None = None,
    method: str = "default",
    model: TableLike | None = None,
    free: list[str] | None = None,
    tied: dict[str, str] | None = None,
    division_rate: float | None = None,
    spread: float | None = None,
    least_size: int | None = None,
    founders: int | None = None,
    labels_per_cell: float | None = None,
    days: list[float] | None = None,
    ranks: list[int] | None = None,
    reads_per_cell: float | None = None,
    normalize: str = "none",
    library_size: float | None = None,
    read_threshold: float | None = None,
    pcr_efficiency: float | None = None,
    gamma: bool = False,
    max_rate: float = 4.0,
    posterior: bool = True,
    ess: int | None = None,
    group: str | None = None,
    columns: dict[str, str] | None = None,
    rng: RngLike = 0,
    executor: Executor | None = None,
) -> AnyResult:
    """How often do the cells divide and differentiate, and is chance enough to explain why lineages differ in size?

    Parameters
    ----------
    lineage_reads : path, table, Experiment, Clones or result
        The reads of each barcode, as `read` takes them, or counted clones, as `read_clones` takes them. A result is
        fitted again, with the settings that are not named.
    organoid_sizes, sequencing, samples : path or table, optional
        As in `read`.
    counted : bool, optional
        Whether the first table holds counted clones. By default, if it stands alone and has cells but no reads.
    method : {"default", "paper"}
        "paper" takes the paper's days, likelihood and equal lineages, and one label a cell. The paper has no counted
        clones, so for them both are the same.
    model : Model, path or table, optional
        The intervals and the fixed rates. By default `paper_model`, or for counted clones `progenitor_model`.
    free : list of str, optional
        The rates to fit, such as "S->SS 6-11". By default each rate that is not zero. With the paper's intervals they
        are its six, and three of days 0 to 6 if those days were sequenced.
    tied : dict, optional
        Rates that equal another. ``{"S->NN": "S->SS"}`` balances the fates.
    division_rate : float, optional
        The measured divisions of an S-cell a day. S->SN is then what S->SS and S->NN leave of it.
    spread : float, optional
        Fix how much lineages differ (see `Model`); 0 is the neutral model. By default it is fitted to sequenced
        organoids, and otherwise is the model's.
    least_size : int, optional
        The smallest counted clone that was scored. By default 1, or the table's smallest size if that is common.
    founders : int, optional
        S-cells on day 0. By default as many as carry the paper's 30,000 labels, unless the organoid sizes of day 0
        differ from that by a factor above 1.5.
    labels_per_cell, reads_per_cell : float, optional
        As in `read`.
    days, ranks : list, optional
        The sequenced lineage sizes that count.
    normalize : {"none", "scale", "subsample"}
        Even out each day's libraries: give its organoids their median size, or thin them to the smallest.
    library_size, read_threshold, pcr_efficiency : float, optional
        These replace the measured run in the model of sequencing.
    gamma : bool
        Take the yield of PCR as a gamma variable.
    max_rate : float
        The prior's upper limit for each free rate, per day.
    posterior : bool
        If False, stop at the best rates.
    ess : int, optional
        Sample until each rate has so many effective draws. By default 600, or 2,000 for the paper's method.
    group : str, optional
        Which group of the tables to fit. `compare` fits two.
    columns : dict, optional
        Your own headers, by role.
    rng : int or Generator, optional
        The seed.
    executor : concurrent.futures.Executor, optional
        Where the work runs. By default on this computer's threads.

    Returns
    -------
    SanResult or CloneResult
        The rates (1/day) in `parameters`, what follows from them in `derived`, and for sequenced organoids the test
        of equal lineages in `neutrality`. The two classes describe each column.

    Examples
    --------
    >>> from qfm_widgets.san import paper_model, simulate_experiment
    >>> tables = simulate_experiment(paper_model(), [11, 40], replicates=1, rng=0)
    >>> result = fit(*tables, free=["A->AN 11-40"], posterior=False, rng=0)
    >>> round(result.model.rate("A->AN 11-40"), 1)
    0.7
    """
    settings: dict[str, Any] = {
        "method": method,
        "free": free,
        "tied": tied,
        "division_rate": division_rate,
        "spread": spread,
        "max_rate": max_rate,
        "posterior": posterior,
        "ess": ess,
        "group": group,
        "columns": columns,
        "rng": seed_from(rng),
    }
    of_sequencing = {
        "days": None if days is None else checked_days(days).tolist(),
        "ranks": None if ranks is None else checked_ranks(ranks).tolist(),
        "reads_per_cell": reads_per_cell,
        "normalize": normalize,
        "library_size": library_size,
        "read_threshold": read_threshold,
        "pcr_efficiency": pcr_efficiency,
        "gamma": bool(gamma),
    }
    earlier = lineage_reads if isinstance(lineage_reads, AnyResult) else None
    if earlier is not None:
        _check_read_alike(earlier, {"reads_per_cell": reads_per_cell, "group": group, "columns": columns})
    source = lineage_reads if earlier is None else earlier.experiment
    alone = organoid_sizes is None and sequencing is None and samples is None
    if counted is None:
        counted = alone and _are_clones(source, columns)
    if counted:
        if not alone or isinstance(source, Experiment):
            raise InputError("Counted clones are one table of day and cells, with no reads and no organoid sizes.")
        if given := [name for name, value in of_sequencing.items() if value not in (None, False, "none")]:
            raise InputError(f"Counted clones are not sequenced, so leave out {listing(given)}.")
        clones = source if isinstance(source, Clones) else read_clones(source, group=group, columns=columns)
        return fitted(_start_clones(clones, model, settings | {"counted": True, "least_size": least_size}), executor)

    if least_size is not None or isinstance(source, Clones):
        raise InputError("Clones and least_size need counted=True. For reads, give read_threshold.")
    if not isinstance(source, Experiment):
        source = read(
            source, organoid_sizes, sequencing, samples=samples,
            reads_per_cell=reads_per_cell, labels_per_cell=labels_per_cell, group=group, columns=columns,
        )  # fmt: skip
    elif not alone or (earlier is None and reads_per_cell is not None):
        raise InputError("An Experiment is already read. Give the other tables and reads_per_cell to san.read.")
    if earlier is not None and model is not earlier.settings["model"]:  # a new model brings its own founders
        founders = None if founders == earlier.model.founders else founders
        labels_per_cell = None if labels_per_cell == earlier.model.labels_per_cell else labels_per_cell
    # A result starts under its old method, so that `revised` can move that method's defaults.
    settings["method"] = method if earlier is None else earlier.settings["method"]
    start = _start_organoids(source, model, founders, labels_per_cell, settings | of_sequencing)
    return fitted(start.revised(method=method), executor)


def refit(result: Fit, *, posterior: bool = True, executor: Executor | None = None) -> Fit:
    """Which rates fit best from here? The search starts at the result's present rates, as sliders left them.

    Parameters
    ----------
    result : SanResult or CloneResult
        Its data, model and settings are kept.
    posterior : bool
        If False, stop at the best rates.
    executor : concurrent.futures.Executor, optional
        Where the work runs. By default on this computer's threads.

    Returns
    -------
    SanResult or CloneResult
        As from `fit`.

    Examples
    --------
    >>> from qfm_widgets.san import example
    >>> refit(example().revised(free=["S->A 11-40"]), posterior=False).parameters.parameter.values.tolist()
    ['S->A 11-40']
    """
    model = result.model
    if result.parameters is not None and result.parameters.best.values.tolist() == list(map(model.rate, result.free)):
        model = Model.from_table(result.settings["model"])  # nothing has moved, so this repeats the earlier search
        model = replace(model, founders=result.model.founders, labels_per_cell=result.model.labels_per_cell)
    return fitted(result.revised(model, posterior=posterior), executor)


def _check_read_alike(earlier: AnyResult, reading: dict[str, Any]) -> None:
    if changed := [name for name, value in reading.items() if value != earlier.settings.get(name)]:
        raise InputError(f"A result's tables are already read. To change {listing(changed)}, fit the tables again.")


def _are_clones(source: TableLike, columns: dict[str, str] | None) -> bool:
    if isinstance(source, Clones | Experiment):
        return isinstance(source, Clones)
    if is_r_file(source):
        return False
    return holds_clones(read_table(source, label="lineage_reads"), columns)


def _start_clones(clones: Clones, given: TableLike | None, settings: dict[str, Any]) -> CloneResult:
    if given is None:
        model = progenitor_model(clones.last_day)
    else:
        model = given if isinstance(given, Model) else Model.from_table(given)
    model = replace(model, founders=1, labels_per_cell=1.0)
    if settings["free"] is None:
        settings["free"] = default_free(model)
    return CloneResult(experiment=clones, model=model, settings=settings, seed=settings["rng"]).revised()


def _start_organoids(
    experiment: Experiment,
    given: TableLike | None,
    founders: int | None,
    labels: float | None,
    settings: dict[str, Any],
) -> SanResult:
    """What the arguments and the model leave open is the method's default."""
    if isinstance(given, Model):
        model = given
    else:
        model = paper_model() if given is None else Model.from_table(given)
        stated = [] if given is None else read_table(given, label="rates").columns
        if labels is None and "labels_per_cell" in stated:
            labels = model.labels_per_cell
        usual_founders, labels = usual_start(experiment, settings["method"], labels)
        if "founders" not in stated:
            model = replace(model, founders=usual_founders)
    if founders is not None:
        model = replace(model, founders=founders)
    if labels is not None:
        model = replace(model, labels_per_cell=labels)
    if settings["free"] is None:
        settings["free"] = usual_free(experiment, model, settings["method"])
    settings["labels_per_cell"] = model.labels_per_cell
    return SanResult(experiment=experiment, model=model, settings=settings, seed=settings["rng"])
