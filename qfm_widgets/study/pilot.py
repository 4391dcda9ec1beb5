"""A fate map that can be simulated, from the one that ICE-FASE inferred."""

import math

import numpy as np

from ..core import Floats, InputError
from ..icefase import IceFaseResult
from ..icefase.ice import sister_shares
from ..tree import FateMap, children_of

_DEATHS = np.linspace(0, 0.4, 401)  # the shares of cells that may die in each cycle
_MOST_DOUBLINGS, _MOST_CELLS = 30, 1e8  # so that a wild estimate from a poor pilot still gives a map that can grow
_LEAST_CELLS = 2  # to each daughter state


def fate_map_of(pilot: IceFaseResult) -> FateMap:
    """What map would give an experiment like my pilot? One with its topology, biases, times and sizes.

    A state that the pilot puts less than a cell cycle after its parent is moved to one cycle after it. An unresolved
    state grows at the typical rate, and shares its cells evenly. The paper's method gives sizes that are too small for
    undersampled states, and so a plan that is too hopeful.

    Parameters
    ----------
    pilot : IceFaseResult
        The map inferred from the pilot.

    Returns
    -------
    FateMap
        A map that `qw.fatemap.simulate` and `plan` take.

    Examples
    --------
    >>> from qfm_widgets import fatemap, icefase
    >>> pilot = icefase.infer(fatemap.simulate("((A:6,B:6):2,C:8):2;", sites=0, rng=1))
    >>> fate_map_of(pilot)
    <FateMap: 3 types, 2 progenitor states, sampled at 10>
    """
    if pilot.states["commitment_time"].isnull().all():
        raise InputError(
            "The pilot resolves no state, so it gives no map to simulate. Describe one with qw.fatemap.read."
        )
    topology = pilot.topology
    end = pilot.topology.sampling_time
    size = pilot.states["population_size"].to_series().reindex(topology.names).to_numpy()
    edges = pilot.edges.to_dataframe().set_index("target").reindex(topology.names)
    weight = edges["bias"].fillna(1) if "bias_low" in edges else edges["committed_edges"] + 1
    share = np.nan_to_num(sister_shares(topology, weight.to_numpy()), nan=1.0)
    typical = max(_typical_cycle(pilot), end / _MOST_DOUBLINGS)
    # For each state: when its first cells are born, and how many mothers they have.
    born = np.zeros(len(size))
    mothers = np.full(len(size), 0.5)
    rows = []
    for state, daughters in enumerate(children_of(topology)):
        parent = topology.names[topology.parent[state]] if state else ""
        row = {"state": topology.names[state], "parent": parent, "share": share[state], "doubling_time": typical}
        if daughters:
            lasts = max(topology.time[state] - born[state], 0)
            grown = mothers[state] * 2 ** (lasts / typical) if np.isnan(size[state]) else size[state]
            wanted = max(min(grown, _MOST_CELLS), _LEAST_CELLS * len(daughters), mothers[state])
            doublings = math.log2(wanted / mothers[state])
            cycles = max(math.ceil(doublings - 0.1), round(lasts / typical / 1.5))
            if state and lasts < cycles * typical / 2:  # it would have to divide more than twice as fast as is typical
                cycles = math.floor(2 * lasts / typical)
            cycle = lasts / cycles if cycles and lasts else typical
            closest = np.argmin(np.abs(np.log(_survivors(mothers[state], cycles, _DEATHS) / wanted)))
            death = float(_DEATHS[closest])
            time = born[state] + cycles * cycle
            row |= {"commitment_time": time, "doubling_time": cycle, "death": death}
            born[daughters] = time + cycle
            mothers[daughters] = _survivors(mothers[state], cycles + 1, _DEATHS)[closest] * share[daughters]
        rows.append(row)
    return FateMap.from_rows(rows, sampling_time=max(end, born.max()), time_unit=pilot.time_unit)


def _survivors(mothers: float, cycles: int, deaths: Floats) -> Floats:
    """The cells after so many cycles, for each of `deaths`. As in the simulator, only whole cells die."""
    cells = np.full(len(deaths), mothers)
    for _ in range(cycles):
        cells = 2 * cells - np.floor(2 * cells * deaths)
    return cells


def _typical_cycle(pilot: IceFaseResult) -> float:
    if "doubling_time" in pilot.states:
        return float(pilot.states["doubling_time"].median())
    root = pilot.states.isel(state=0)
    lasted = float(root["commitment_time"]) or pilot.topology.sampling_time / 4
    return lasted / math.log2(2 * max(float(root["population_size"]), 2))
