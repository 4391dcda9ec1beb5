"""What the whole-tree likelihood is fitted to: the sites, and the silencing of sites.

Silencing strikes mutated and unmutated sites alike, so it is a character of its own, with one allele. Clones need not
share sites, so each cell has a row of slots, and its clone's panel says which character is in each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import gammainc

from ...core import Bools, Floats, Ints
from ..barcodes import MISSING, SILENCED, UNMUTATED
from ..model import Model
from .simd import WIDTH

_SAME_LOSS = 0.7  # sites whose gaps correlate above this, as in one integration, are lost together
_LEAST_HERITABLE = 0.03
_SAMPLE = 5_000
_SIZE_CLASS = 16  # clones within this factor in size share their prior


@dataclass(frozen=True)
class Characters:
    """The characters are the model's sites, then the groups of sites that are silenced together."""

    codes: Ints  # (cell, slot): 0, MISSING, or an allele, numbered from 1 in order of appearance
    share: Floats  # (cell, slot): of the cells read at the site, those with this cell's state; 0 if no site was read
    clone: Ints  # (cell,), ascending
    panel: Ints  # (cell,)
    in_slot: Ints  # (panel, slot): the character; -1 in a spare slot
    character: Ints  # (allele,); entry 0 is unused here and below
    state: Ints  # (allele,): its state in the model; 0 for silencing
    n_sites: int
    maybe_dropout: bool  # whether one code stands for both silencing and dropout
    tape_position: Ints  # (character,): how many sites of its tape must be written before it
    tape_edits: Floats  # (character,): the mean number of edits that strike its tape in the experiment
    model: Model

    @cached_property
    def clone_sizes(self) -> Ints:
        return np.bincount(self.clone)

    @cached_property
    def founders(self) -> Ints:
        """The node of each clone's founder."""
        return (len(self.clone) + np.cumsum(self.clone_sizes) - self.clone_sizes).astype(np.int32)

    @cached_property
    def size_class(self) -> Ints:
        """For each clone, the class of those of about its size; the largest are class 0."""
        steps = np.log(self.clone_sizes.max() / np.maximum(self.clone_sizes, 2)) // np.log(_SIZE_CLASS)
        return np.unique(np.maximum(steps, 0), return_inverse=True)[1].astype(np.int32)

    @cached_property
    def share_elsewhere(self) -> Floats:
        """For each cell, the share of the other clones' cells that have its very barcode."""
        barcode = row_numbers(np.column_stack([self.panel, self.codes]))
        in_clone = row_numbers(np.column_stack([self.clone, barcode]))
        elsewhere = np.bincount(barcode)[barcode] - np.bincount(in_clone)[in_clone]
        return elsewhere / np.maximum(len(self.clone) - self.clone_sizes[self.clone], 1)

    @cached_property
    def is_silencing(self) -> Bools:
        """Over (cell, slot)."""
        return (self.in_slot >= self.n_sites)[self.panel]


def characters_of(model: Model, related: Ints | None) -> tuple[Characters, float]:
    """The characters of a model whose cells are sorted by clone, and a first guess at the share of entries silenced.

    `related` lists cells so that neighbours are kin, which shows whether gaps are inherited. Without it, no gap is.
    """
    has_site = model.clone_has_site()
    coded = bool((model.states == SILENCED).any())
    gaps = (model.states == (SILENCED if coded else MISSING)) & has_site[model.clone]
    heritable = 0.0
    if related is not None:
        heritable = 1.0 if coded else _heritable_share(gaps[related], has_site, model.clone[related])
    groups = _lost_together(gaps) if heritable else []

    site_codes, state = _site_alleles(model)
    columns = [site_codes]
    has_character: list[Any] = [has_site]
    for number, sites in enumerate(groups):
        read = np.where((model.states[:, sites] >= 0).any(axis=1), UNMUTATED, MISSING)
        columns.append(np.where(gaps[:, sites].all(axis=1), len(state) + number, read).astype(np.int32))
        has_character.append(has_site[:, sites].any(axis=1))
    state = np.append(state, np.zeros(len(groups), np.intp))

    panel_of_clone, in_slot = _panels(np.column_stack(has_character))
    panel = panel_of_clone[model.clone]
    characters = in_slot[panel]
    codes = np.where(characters >= 0, np.take_along_axis(np.column_stack(columns), characters, axis=1), MISSING)
    mutated = codes > 0
    numbers, distinct = pd.factorize(codes[mutated])
    codes[mutated] = numbers + 1
    character = np.zeros(len(distinct) + 1, np.intp)
    character[numbers + 1] = characters[mutated]
    found = Characters(
        codes=codes,
        share=_shares(codes, characters, len(model.sites)),
        clone=model.clone,
        panel=panel,
        in_slot=in_slot,
        character=character,
        state=np.append(0, state[distinct]),
        n_sites=len(model.sites),
        maybe_dropout=not coded,
        tape_position=np.pad(model.tape_position, (0, len(groups))),
        tape_edits=np.pad(_tape_edits(model), (0, len(groups))),
        model=model,
    )
    return found, heritable * float(gaps.sum() / has_site[model.clone].sum())


def row_numbers(matrix: Ints) -> Ints:
    """For each row, a number that it shares with the rows equal to it, in order of appearance."""
    rows = np.ascontiguousarray(matrix, np.int32)
    as_bytes = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
    return pd.factorize(np.unique(as_bytes, return_inverse=True)[1])[0]


def _site_alleles(model: Model) -> tuple[Ints, Ints]:
    """The sites' codes (cell, site), and each code's state in the model.

    Two cells can have inherited an edit on a tape only if they agree on all that was written before it, so there an
    allele stands for the tape's whole text up to its site.
    """
    codes = np.maximum(model.states, MISSING)
    states = [np.arange(len(model.priors))]
    count = len(model.priors)
    earlier: dict[int, int] = {}  # the last site so far of each tape
    on_tapes = np.flatnonzero(model.tape >= 0)
    for site in on_tapes[np.argsort(model.tape_position[on_tapes], kind="stable")]:
        before = earlier.get(model.tape[site])
        earlier[model.tape[site]] = site
        if before is None:
            continue
        codes[codes[:, before] == MISSING, site] = MISSING
        written = codes[:, site] > 0
        numbers, texts = pd.factorize(codes[written, before].astype(np.int64) << 32 | codes[written, site])
        codes[written, site] = count + numbers
        states.append(texts & 0xFFFFFFFF)
        count += len(texts)
    return codes, np.concatenate(states)


def _tape_edits(model: Model) -> Floats:
    """For each site, the mean number of edits on its tape, counting those that came too late to find room."""
    edits = np.zeros(len(model.sites))
    for tape in np.unique(model.tape[model.tape >= 0]):
        sites = np.flatnonzero(model.tape == tape)
        written = (model.states[:, sites] > 0).sum(axis=0) / (model.states[:, sites] >= 0).sum(axis=0).clip(1)
        usable = written > 0
        means = np.geomspace(0.1, 25, 100)
        expected = gammainc(model.tape_position[sites][usable] + 1, means[:, None]).sum(axis=1)
        edits[sites] = np.interp(written.sum(), expected, means) if usable.any() else means[0]
    return edits


def _panels(has_character: Bools) -> tuple[Ints, Ints]:
    """From (clone, character): each clone's panel, and the characters of each panel in whole blocks of slots."""
    distinct, panel = np.unique(has_character, axis=0, return_inverse=True)
    slots = -(-distinct.sum(axis=1).max() // WIDTH) * WIDTH
    in_slot = np.full((len(distinct), slots), -1, np.int32)
    rows, characters = np.nonzero(distinct)
    in_slot[rows, np.cumsum(distinct, axis=1)[rows, characters] - 1] = characters
    return panel.astype(np.int32), in_slot


def _shares(codes: Ints, characters: Ints, n_sites: int) -> Floats:
    read = (codes >= 0) & (characters < n_sites)
    sites = characters[read]
    states = np.where(codes[read] > 0, n_sites + codes[read], sites)
    share = np.zeros(codes.shape, np.float32)
    share[read] = np.bincount(states)[states] / np.bincount(sites)[sites]
    return share


def _heritable_share(gaps: Bools, has_site: Bools, clone: Ints) -> float:
    """The correlation of gaps between neighbours, beyond that from poor cells and poor sites; 0 if it is noise."""
    if not gaps.any():
        return 0.0
    present = has_site[clone]
    by_cell = gaps.sum(axis=1) / present.sum(axis=1)
    by_site = gaps.sum(axis=0) / np.maximum(by_cell @ present, 1e-9)
    excess = (gaps - np.outer(by_cell, by_site)) * present
    products = (excess[1:] * excess[:-1]).sum(axis=1)
    share = products.sum() / max((excess**2).sum(), 1e-9)
    return float(share) if share > _LEAST_HERITABLE and products.sum() > 4 * np.sqrt(products @ products) else 0.0


def _lost_together(gaps: Bools) -> list[Ints]:
    sites = np.flatnonzero(gaps.any(axis=0))
    sample = gaps[:: -(-len(gaps) // _SAMPLE), sites].astype(np.float32)
    centred = sample - sample.mean(axis=0)
    products = centred.T @ centred
    spread = np.sqrt(products.diagonal())
    count, labels = connected_components(products > _SAME_LOSS * np.outer(spread, spread))
    return [sites[labels == label] for label in range(count)]
