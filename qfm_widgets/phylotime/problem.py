"""From the user's arguments to a model, and from a fitted model back to a result."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core import InputError, Names, Note, caution, check_choice, check_number, counted, listing, remark
from ..core.schedule import check_schedule
from ..io import TableLike
from ..tree import Tree
from ..tree.forest import joined
from . import tables
from .barcodes import Barcodes
from .clock import Clock
from .clones import ONLY_CLONE, clone_of_cells, numbered
from .inputs.filters import Filters
from .inputs.parameters import as_settings, read_parameters
from .inputs.recorder import find_tapes, pace_of
from .model import STEPS, Fit, Model, naive_model
from .rate_check import rate_check, rate_notes
from .result import PhylotimeResult

METHODS = ("default", "paper")
QUICK_TREE = caution("quick_tree", "This is the quick tree; it has not been refined.")


@dataclass(frozen=True)
class Design:
    """What the user says of the experiment. The fields are options of `infer`."""

    clone: str | bool | None = False
    sampled: float | None = None
    editing: Mapping[float, float] | None = None
    tapes: int | bool | None = False


ONE_TREE = Design()


@dataclass(frozen=True)
class Problem:
    data: Barcodes
    model: Model  # its cells are in order of name
    clone_names: Names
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
        design: Design = ONE_TREE,
        **more: int,
    ) -> "Problem":
        check_choice("method", method, METHODS)
        if design.editing is not None:
            design = replace(design, editing=check_schedule("editing", design.editing))
        data, given_rates, given_priors = read_parameters(data, rates, priors, clock.total_time, clock.time_unit)
        states = data.states()
        clone_of_cell, notes = clone_of_cells(data, design.clone)
        used, filter_notes = filters.apply(data, states, clone_of_cell)
        model = naive_model(data, states, used, given_rates * clock.span, given_priors, method == "paper")
        clone, clone_names = numbered(pd.Series(clone_of_cell, data.cell_names)[model.cell_names].to_numpy())
        model = replace(model, clone=clone)
        notes += filter_notes + _parameter_notes(data, model, method, rates is not None, priors is not None)
        if method == "default":
            model = _with_design(model, design, find_tapes(states, data.site_names, design.tapes), clock)
        if tapes := len(set(model.tape) - {-1}):
            text = f"The sites fill from left to right, and were fitted as {counted(tapes, 'ordered tape')}."
            notes.append(remark("tapes", text))
        settings = {
            **asdict(clock),
            "method": method,
            **asdict(design),
            **as_settings(data, given_rates, given_priors),
            **asdict(filters),
            **more,
        }
        return cls(data, model, clone_names, clock, settings, tuple(notes))

    def on_topology(self, tree: Tree) -> tuple["Problem", Tree]:
        """The problem and the user's tree, each cut to the cells that both have; the tree as a forest.

        It is cut into the clones if they are the children of its root.
        """
        model = self.model
        notes = list(self.notes)
        rows = model.rows_of(tree.leaf_names)
        if (rows >= 0).sum() < 2:
            raise InputError(
                f"Fewer than two of the tree's leaves ({listing(tree.leaf_names, 2)}) are among the cells of the "
                f"barcodes ({listing(model.cell_names, 2)}). Use the same cell names in both."
            )
        if len(lost := tree.leaf_names[rows < 0]):
            text = f"Left out {counted(len(lost), 'leaf', 'leaves')} with no usable barcode: {listing(lost, 3)}."
            notes.append(remark("left_out", text))
        if len(lost := np.delete(model.cell_names, rows[rows >= 0])):
            text = f"Left out {counted(len(lost), 'cell that is', 'cells that are')} not in the tree"
            notes.append(remark("left_out", f"{text}: {listing(lost, 3)}."))
        settings = {**self.settings, "topology": replace(tree, time=tree.time * np.nan).to_newick()}
        model = model.of_cells(rows[rows >= 0])
        tree = tree.subtree(model.cell_names)
        clone, clone_names = numbered(self.clone_names[model.clone])

        clone_of_leaf = clone[model.rows_of(tree.leaf_names)]
        child_of_root = np.cumsum(tree.parent == 0)[tree.leaves]
        pairings = len(set(zip(child_of_root.tolist(), clone_of_leaf.tolist(), strict=True)))
        if not pairings == len(clone_names) == tree.n_children[0]:
            if len(clone_names) > 1:
                notes = [note for note in notes if note.kind != "clones"]
                text = f"The cells are of {len(clone_names):,} clones, but the given tree was dated as one founder's."
                notes.append(caution("clones", f"{text} To date them apart, make each clone a child of the root."))
                clone_names = np.array([ONLY_CLONE], dtype=object)
            clone = np.zeros_like(clone)
            tree = joined([tree])
        model = replace(model, clone=clone)
        return replace(self, model=model, clone_names=clone_names, notes=tuple(notes), settings=settings), tree

    def solved_by(self, result: object) -> Fit | None:
        """The fit of an earlier result on these barcodes, if the settings differ in nothing that would change it."""
        if not isinstance(result, PhylotimeResult) or any(note.kind == QUICK_TREE.kind for note in result.notes):
            return None
        free = {"time_unit"}
        if not self.settings["editing"]:
            free |= {"start_time"} if self.settings["rates"] else {"start_time", "total_time"}
        same_sites = np.array_equal(np.sort(self.model.sites), np.flatnonzero(result.sites["used"].to_numpy()))
        rows = self.model.rows_of(result.tree.leaf_names)
        if not same_sites or len(rows) != len(self.model.states) or (rows < 0).any():
            return None
        free |= {each.name for each in fields(Filters)}
        changed = {
            name for name in {*self.settings, *result.settings} if self.settings.get(name) != result.settings.get(name)
        }
        fit = result.as_fit()
        same_clones = np.array_equal(fit.model.clone, self.model.clone[rows])
        if not (changed <= free and same_clones):
            return None
        tapes = self.model.of_sites(np.argsort(self.model.sites))
        fit = replace(fit, model=replace(fit.model, tape=tapes.tape, tape_position=tapes.tape_position))
        return fit if result.cells.identical(self.data.cells) else replace(fit, rate_check=None)

    def result(self, fit: Fit) -> PhylotimeResult:
        data = self.data
        model = fit.model
        tree, nodes = tables.tree_and_nodes(fit, self.clock)
        clone_of_leaf = model.clone[model.rows_of(tree.leaf_names)]
        roots = np.flatnonzero(tree.parent == 0) if len(self.clone_names) > 1 else np.zeros(1, np.intp)
        roots = roots[np.argsort(clone_of_leaf[tree.leaf_ranges[0][roots]])]
        n_sites = model.clone_has_site().sum(axis=1)
        check = fit.rate_check
        if check is None and "mutations" in fit.nodes:
            groupings = self._groupings(tree.leaf_names, self.clone_names[clone_of_leaf])
            dispersion = 1 + model.tape_position.mean()  # an edit on a tape hastens those after it
            check = rate_check(
                fit.forest, fit.nodes["mutations"], fit.nodes["expected_mutations"], groupings, dispersion
            )
        return PhylotimeResult(
            tree=tree,
            nodes=nodes,
            clones=tables.clone_table(tree, nodes, roots, self.clone_names, n_sites, fit.growth, self.clock),
            sites=tables.site_table(data, model, self.clock),
            editing=tables.editing_table(model.pace, self.clock),
            rate_check=tables.rate_check_table(check),
            stored_draws=fit.draws,
            time_unit=self.clock.unit,
            barcodes=data.barcodes,
            alleles=data.alleles.assign(probability=("allele", model.priors[1:])),
            cells=data.cells,
            input_notes=data.notes,
            fit_notes=fit.notes,
            notes=(*data.notes, *self.notes, *fit.notes, *(() if check is None else rate_notes(check))),
            settings=self.settings,
            seed=self.settings.get("rng"),
            simulated=data.simulated,
            receipt=data.receipt,
            colours=data.colours,
        )

    def _groupings(self, leaf_names: Names, clone_of_leaf: Names) -> dict[str, Names]:
        """The groups of leaves whose rates are compared."""
        if "type" not in self.data.cells:
            return {"clone": clone_of_leaf}
        types = pd.Series(self.data.cells["type"].to_numpy().astype(object), self.data.cell_names)
        return {"type": types[leaf_names].to_numpy(), "clone": clone_of_leaf}


def _with_design(model: Model, design: Design, tapes: tuple[Any, Any], clock: Clock) -> Model:
    if design.sampled is not None:
        check_number("sampled", design.sampled, 0, 1, above=True)
    edges = clock(np.linspace(0, 1, STEPS + 1))
    pace = None if design.editing is None else pace_of(dict(design.editing), edges)
    tape, position = tapes
    return replace(
        model, sampled=design.sampled, pace=pace, tape=tape[model.sites], tape_position=position[model.sites]
    )


def _parameter_notes(data: Barcodes, model: Model, method: str, has_rates: bool, has_priors: bool) -> list[Note]:
    notes = []
    if not (model.states > 0).any():
        text = "No site is mutated in any cell, so the barcodes say nothing about the tree."
        notes.append(caution("weak_tree", text))
    names = data.site_names[model.sites]
    estimated = ~model.rate_given
    if has_rates and estimated.any():
        notes.append(remark("estimated", f"No rate was given for {listing(names[estimated], 3)}; it was estimated."))
    if has_priors and (lacking := (~model.prior_given & (model.allele_columns() >= 0)).sum()):
        notes.append(remark("estimated", f"No prior was given for {counted(lacking, 'allele')}; it was estimated."))
    if method == "paper" and len(saturated := names[estimated & (model.states != 0).all(axis=0)]):
        sites = counted(len(saturated), "site is", "sites are")
        text = f"{sites} mutated in every cell, so the rate is arbitrary: {listing(saturated, 3)}."
        notes.append(caution("saturated", text))
    return notes
