"""How editing goes with time: the chance that a site is still unmutated, and the clock that the mutations set.

`pace` is the rate of editing in each of `STEPS` equal steps of the experiment, relative to its mean.
"""

import numpy as np
from scipy.special import gammaincc

from ...core import Floats
from ..model import STEPS
from .characters import Characters

FASTEST = 25.0  # mutations in the experiment; the chance of escaping more is lost in float32
EPOCHS = np.linspace(0, 1, 11) ** 2  # short at first, where the lineages are few and each matters
POINTS = np.linspace(0, 1, STEPS + 1)

_AGREEING = 2.0  # imagined mutations in each epoch that agree with the clock
_STEADY = 12.0  # and those that speak for a steady pace
_PACE_EPOCHS = 8


def progress(pace: Floats) -> Floats:
    """The share of all editing that is done at each of the `POINTS`."""
    return np.append(0, np.cumsum(pace)) / pace.sum()


def survival(characters: Characters, rates: Floats, pace: Floats) -> Floats:
    """Over (time point, character): the chance that a lineage is unmutated."""
    done = np.tile(progress(pace)[:, None], len(rates))
    done[:, characters.n_sites :] = POINTS[:, None]  # silencing does not wait for the editor
    waiting = np.flatnonzero(characters.tape_position > 0)
    # A later site of a tape is written once that many edits have struck the tape.
    hazard = -np.log(
        gammaincc(characters.tape_position[waiting] + 1, characters.tape_edits[waiting] * done[:, waiting])
    )
    done[:, waiting] = 0.99 * hazard / hazard[-1] + 0.01 * done[:, waiting]
    return np.exp(-np.minimum(rates, FASTEST) * done)


def fitted_pace(pace: Floats, starts: Floats, ends: Floats, found: Floats, expected: Floats) -> Floats:
    """The pace that explains the mutations `found` on each branch, given those `expected` at the present `pace`."""
    edges = np.linspace(0, 1, _PACE_EPOCHS + 1)
    spent = np.diff(np.clip(edges[:, None], starts, ends), axis=0)  # (epoch, branch)
    by_epoch = pace.reshape(_PACE_EPOCHS, -1).mean(axis=1)
    exposure = spent * expected / np.maximum(by_epoch @ spent, 1e-12)
    for _ in range(20):
        shared_out = by_epoch * (exposure @ (found / np.maximum(by_epoch @ exposure, 1e-12)))
        by_epoch = (shared_out + _STEADY) / (exposure.sum(axis=1) + _STEADY)
    return np.repeat(by_epoch, STEPS // _PACE_EPOCHS)


def mutations_by_epoch(pace: Floats, starts: Floats, ends: Floats, counts: Floats) -> Floats:
    """`counts` (kind, branch), shared out among the `EPOCHS` of editing that each branch passes through."""
    done = progress(pace)
    first = np.interp(starts, POINTS, done)
    span = np.maximum(np.interp(ends, POINTS, done) - first, 1e-12)
    passed = np.clip((EPOCHS[:, None] - first) / span, 0, 1)
    return np.diff(counts @ passed.T) + _AGREEING


def stretched(time: Floats, pace: Floats, factors: Floats) -> tuple[Floats, float]:
    """Times from 0 to 1 after each epoch is stretched by its factor, and by how much the whole was shrunk to fit."""
    knots = np.append(0, np.cumsum(np.diff(EPOCHS) * factors))
    done = progress(pace)
    edited = np.interp(np.interp(time, POINTS, done), EPOCHS, knots / knots[-1])
    return np.where(time == 1, 1, np.interp(edited, done, POINTS)), knots[-1]
