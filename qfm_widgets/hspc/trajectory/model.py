"""Spline rates on a grid, and the cells that they move."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from ...core import Floats
from .pde import propagate

NODES = 9
RATES = ("diffusion", "drift", "growth")
OCCUPIED = 0.9  # of the unit interval; the rest keeps the closed end away from the cells
FIT_FINENESS = 8
FINAL_FINENESS = 32

spline_basis = CubicSpline(np.linspace(0, 1, NODES), np.eye(NODES), bc_type="natural")


def rates_from(nodes: Floats, position: Floats) -> Floats:
    """(rate, position): diffusion and drift, whose nodes are logarithms, and growth."""
    curves = nodes[: len(RATES)] @ spline_basis(position).T
    return np.array([*np.exp(curves[:2]), curves[2]])


@dataclass(frozen=True)
class Dynamics:
    """Nodes are (3, NODES) for the rates; a fourth row, if any, is the log of a factor on `initial`."""

    initial: Floats  # cells in each grid cell
    positive: bool  # add just enough diffusion that no density falls below zero

    @cached_property
    def edges(self) -> Floats:
        return np.linspace(0, 1, len(self.initial) + 1)

    @cached_property
    def _bases(self) -> tuple[Floats, Floats]:
        return spline_basis(self.edges[1:-1]), spline_basis((self.edges[1:] + self.edges[:-1]) / 2)

    def solve(self, nodes: Floats, times: Floats, *, slopes: bool = False, fineness: int = FIT_FINENESS) -> Floats:
        """Cells (time, grid cell, 1); with `slopes`, followed on the last axis by the derivatives by each node."""
        size = len(self.initial)
        (faces, centres) = self._bases
        spread = np.exp(faces @ nodes[0]) * size**2
        carry = np.exp(faces @ nodes[1]) * size / 2
        mixing = np.hypot(spread, carry) if self.positive else spread
        terms = np.zeros((4, size, 1 + nodes.size * slopes))
        terms[0, :-1, 0] = mixing + carry
        terms[1, :-1, 0] = mixing - carry
        terms[2, :, 0] = centres @ nodes[2]
        terms[3, :, 0] = self.initial * np.exp(centres @ nodes[3]) if len(nodes) > 3 else self.initial
        if slopes:
            block = [slice(1 + row * NODES, 1 + (row + 1) * NODES) for row in range(4)]
            by_drift = self.positive * carry**2 / mixing
            terms[:2, :-1, block[0]] = (spread**2 / mixing)[:, None] * faces
            terms[:2, :-1, block[1]] = np.array([by_drift + carry, by_drift - carry])[..., None] * faces
            terms[2, :, block[2]] = centres
            if len(nodes) > 3:
                terms[3, :, block[3]] = terms[3, :, :1] * centres
        return propagate(terms, times, fineness)


def cumulative_shares(solved: Floats) -> tuple[Floats, Floats]:
    """The share of cells up to the end of each grid cell, and the total; with derivatives as in `solve`."""
    running = solved.cumsum(axis=1)
    total = running[:, -1]
    shares = running / total[:, None, :1]
    shares[..., 1:] -= shares[..., :1] * (total[:, 1:] / total[:, :1])[:, None]
    return shares, total


def differences(rows: int) -> Floats:
    """The map from flattened nodes to the steps between neighbours."""
    return np.kron(np.eye(rows), np.diff(np.eye(NODES), axis=0)).astype(float)
