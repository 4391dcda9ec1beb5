"""What kind of recorder wrote the barcodes: whether its sites form ordered tapes, and when it was editing."""

import re

import numpy as np
import pandas as pd

from ...core import Floats, InputError, Ints, Names, check_count, natural_order
from ...core.schedule import scheduled_time

_LAST_NUMBER = re.compile(r"\d+$")
_LONGEST_TAPE = 20
_FEWEST_TAPES = 2
_MOST_DISORDER = 0.05  # edits after an unwritten site, as a share of those that independent sites would give
_LEAST_EVIDENCE = 30  # so many such edits must be expected of independent sites
_LEAK = 0.002  # the pace of an editor that is switched off, relative to its mean


def find_tapes(states: Ints, site_names: Names, tapes: int | bool | None) -> tuple[Ints, Ints]:
    """For each site, its tape (-1 if it is on none) and how many sites come before it there.

    `tapes` is the number of sites in a tape, False for none, or None to tell from the barcodes.
    """
    none = np.full(len(site_names), -1), np.zeros(len(site_names), np.intp)
    if tapes is False:
        return none
    order = pd.Index(site_names, dtype=object).get_indexer(pd.Index(natural_order(site_names), dtype=object))
    if tapes is None or tapes is True:
        by_name = pd.factorize(np.array([_LAST_NUMBER.sub("", name) for name in site_names[order]]))[0]
        lengths = [length for length in range(_LONGEST_TAPE, 1, -1) if len(order) % length == 0]
        layouts = [by_name, *(np.arange(len(order)) // length for length in lengths)]
        disorder = _disorder(states, order)
        tape = next((tape for tape in layouts if _fills_in_order(tape, disorder)), None)
        if tape is None and tapes:
            raise InputError("The barcodes do not show which sites form a tape. Give the length of a tape, as tapes=5.")
        if tape is None:
            return none
    else:
        if len(order) % check_count("tapes", tapes, 2, _LONGEST_TAPE):
            raise InputError(f"tapes={tapes} is the number of sites in a tape, but there are {len(order):,} sites.")
        tape = np.arange(len(order)) // tapes
        found, expected = _disorder(states, order)[:, tape[1:] == tape[:-1]].sum(axis=1)
        if found > max(expected / 2, 5):
            raise InputError(
                f"With tapes={tapes}, {found:,.0f} edits follow an unwritten site, so the sites do not fill in that "
                "order. A tape's sites must follow each other when sorted by name, as t1_1, t1_2, t2_1, t2_2."
            )
    position = pd.Series(tape).groupby(tape).cumcount().to_numpy()
    back = np.argsort(order)
    return tape[back], position[back]


def _disorder(states: Ints, order: Ints) -> Floats:
    """For each site in `order` but the last: the cells that lack an edit there and have one at the next site, and
    how many independent sites would give."""
    unwritten = (states == 0)[:, order]
    written = (states > 0)[:, order]
    read = unwritten | written
    first = (unwritten[:, :-1] & read[:, 1:]).sum(axis=0)
    second = (read[:, :-1] & written[:, 1:]).sum(axis=0)
    both_read = np.maximum((read[:, :-1] & read[:, 1:]).sum(axis=0), 1)
    return np.array([(unwritten[:, :-1] & written[:, 1:]).sum(axis=0), first * second / both_read])


def _fills_in_order(tape: Ints, disorder: Floats) -> bool:
    found, expected = disorder[:, tape[1:] == tape[:-1]]
    enough = tape.max() + 1 >= _FEWEST_TAPES and expected.sum() >= _LEAST_EVIDENCE and (expected >= 1).sum() >= 4
    return bool(enough and found.sum() <= _MOST_DISORDER * expected.sum())


def pace_of(editing: dict[float, float], edges: Floats) -> Floats:
    """The rate of editing between the times `edges`, relative to its mean. Before the schedule begins it is 1."""
    done = scheduled_time(editing, edges[:-1], edges[1:])
    if not done.any():
        raise InputError(f"By editing={editing}, nothing is edited between the times {edges[0]:g} and {edges[-1]:g}.")
    if max(editing) > edges[-1]:
        raise InputError(
            f"editing names the time {max(editing):g}, which is after sampling at {edges[-1]:g}. "
            "Give total_time, in the same unit."
        )
    pace = np.maximum(done / done.mean(), _LEAK)
    return pace / pace.mean()
