"""From the user's arguments to a model, and from a fitted model back to a result."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core import InputError, Note, caution, check_choice, check_number, listing, remark
from ..io import TableLike
from ..tree import Tree
from .barcodes import Barcodes
from .inputs.filters import Filters
from .inputs.parameters import as_settings, read_parameters
from .model import Fit, Model, naive_model
from .result import RELATIVE_TIME, PhylotimeResult

METHODS = ("default", "paper")
QUICK_TREE = caution("quick_tree", "This is the quick tree; it has not been refined.")


@dataclass(frozen=True)
class Clock:
    """Turns the model's time, from 0 to 1, into the user's."""

    total_time: float | None
    start_time: float = 0.0
    time_unit: str = "day"

    def __post_init__(self) -> None:
        check_number("start_time", self.start_time, 0, 1e12)
        if self.total_time is not None:
            check_number("total_time", self.total_time, 1e-9, 1e12)
        elif self.start_time:
            raise InputError("start_time needs total_time, how long barcoding ran. Without both, time is relative.")

    @property
    def span(self) -> float:
        return float(self.total_time or 1.0)

    @property
    def unit(self) -> str:
        return RELATIVE_TIME if self.total_time is None else str(self.time_unit)

    def __call__(self, relative: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.start_time + self.span * relative


@dataclass(frozen=True)
class Problem:
    data: Barcodes
    model: Model
    clock: Clock
    settings: dict[str, Any]
    notes: tuple[Note, ...]

    @classmethod
    def of(
        cls,
        data: Barcodes,
        clock: Clock,
        method: str,
        rates: TableLike,
        priors: TableLike,
        filters: Filters,
        **more: int,
    ) -> "Problem":
        check_choice("method", method, METHODS)
        data, given_rates, given_priors = read_parameters(data, rates, priors, clock.total_time, clock.time_unit)
        states = data.states()
        used, notes = filters.apply(data, states)
        model = naive_model(data, states, used, given_rates * clock.span, given_priors, method == "paper")
        if not (model.states > 0).any():
            notes.append(
                caution("weak_tree", "No site is mutated in any cell, so the barcodes say nothing about the tree.")
            )
        names, estimated = data.site_names[model.sites], ~model.rate_given
        if rates is not None and estimated.any():
            notes.append(
                remark("estimated", f"No rate was given for {listing(names[estimated], 3)}; it was estimated.")
            )
        if priors is not None and (lacking := (~model.prior_given & (model.allele_columns() >= 0)).sum()):
            notes.append(remark("estimated", f"No prior was given for {lacking:,} allele(s); it was estimated."))
        if method == "paper" and len(saturated := names[estimated & (model.states != 0).all(axis=0)]):
            notes.append(
                caution(
                    "saturated",
                    f"{len(saturated)} site(s) are mutated in every cell, so their rate is arbitrary: "
                    f"{listing(saturated, 3)}.",
                )
            )
        settings = {
            **asdict(clock),
            "method": method,
            **as_settings(data, given_rates, given_priors),
            **asdict(filters),
            **more,
        }
        return cls(data, model, clock, settings, tuple(notes))

    def on_topology(self, tree: Tree) -> tuple["Problem", Tree]:
        """The problem and the user's tree, each cut to the cells that both have."""
        model, notes = self.model, list(self.notes)
        rows = model.rows_of(tree.leaf_names)
        if (rows >= 0).sum() < 2:
            raise InputError(
                f"Fewer than two of the tree's leaves ({listing(tree.leaf_names, 2)}) are among the cells of the "
                f"barcodes ({listing(model.cell_names, 2)}). Use the same cell names in both."
            )
        if len(lost := tree.leaf_names[rows < 0]):
            notes.append(
                remark("left_out", f"Left out {len(lost):,} leaves that have no usable barcode: {listing(lost, 3)}.")
            )
        if len(lost := np.delete(model.cell_names, rows[rows >= 0])):
            notes.append(
                remark("left_out", f"Left out {len(lost):,} cell(s) that are not in the tree: {listing(lost, 3)}.")
            )
        settings = {**self.settings, "topology": replace(tree, time=tree.time * np.nan).to_newick()}
        problem = replace(self, model=model.of_cells(rows[rows >= 0]), notes=tuple(notes), settings=settings)
        return problem, tree.subtree(tree.leaf_names[rows >= 0])

    def solved_by(self, result: object) -> Fit | None:
        """The fit of an earlier result on these barcodes, if the settings differ in nothing that would change it."""
        if not isinstance(result, PhylotimeResult) or QUICK_TREE in result.notes:
            return None
        free = {"start_time", "time_unit"} | (set() if self.settings["rates"] else {"total_time"})
        same_sites = np.array_equal(np.sort(self.model.sites), np.flatnonzero(result.sites["used"].to_numpy()))
        if same_sites and set(self.model.cell_names) == set(result.tree.leaf_names):
            free |= {each.name for each in fields(Filters)}
        changed = {
            name for name in {*self.settings, *result.settings} if self.settings.get(name) != result.settings.get(name)
        }
        return result.as_fit() if changed <= free else None

    def result(self, fit: Fit) -> PhylotimeResult:
        tree, model, nodes, notes = fit.tree, fit.model, fit.nodes, fit.notes
        data, unit = self.data, self.clock.unit
        codes = data.barcodes.to_numpy()
        rates, used = np.full(codes.shape[1], np.nan), np.zeros(codes.shape[1], dtype=bool)
        rates[model.sites], used[model.sites] = model.rates / self.clock.span, True
        sites = {
            "rate": ("site", rates, {"units": "per experiment" if unit == RELATIVE_TIME else f"per {unit}"}),
            "mutated": ("site", (codes > 0).sum(axis=0) / np.maximum((codes >= 0).sum(axis=0), 1)),
            "missing": ("site", (codes < 0).mean(axis=0)),
            "n_alleles": ("site", np.bincount(data.allele_sites, minlength=codes.shape[1])),
            "used": ("site", used),
        }
        node_columns = {
            name: ("node", self.clock(values), {"units": unit}) if name.startswith("time") else ("node", values)
            for name, values in {"time": tree.time, **nodes}.items()
        }
        return PhylotimeResult(
            tree=replace(tree, time=self.clock(tree.time)),
            nodes=xr.Dataset(node_columns, {"node": np.arange(len(tree.time))}),
            sites=xr.Dataset(sites, {"site": data.site_names}),
            time_unit=unit,
            barcodes=data.barcodes,
            alleles=data.alleles.assign(probability=("allele", model.priors[1:])),
            cells=data.cells,
            input_notes=data.notes,
            notes=(*data.notes, *self.notes, *notes),
            fit_notes=notes,
            stored_draws=fit.draws,
            settings=self.settings,
            seed=self.settings.get("rng"),
            simulated=data.simulated,
            receipt=data.receipt,
            colours=data.colours,
        )
