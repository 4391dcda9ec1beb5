"""How close an inferred fate map is to the true one."""

import numpy as np
import xarray as xr

from ..fatemap import Run
from ..icefase import IceFaseResult
from ..icefase.coalescent.estimates import LEVEL
from ..icefase.ice import sister_shares
from ..tree import Tree, children_of, fates_of, kendall_colijn

SCORES = ("clades", "kc0", "time_rmse", "log2_size_rmse", "bias_rmse")
_INTERVALS = ("time_low", "time_high", "size_low", "size_high")


def match_states(true: Tree, inferred: Tree, *, strict: bool = True) -> np.ndarray:
    """For each state of `true`, the node of `inferred` with the same fates, or -1.

    With `strict`, as in the paper, the two must also have daughters with the same fates.

    >>> true, inferred = Tree.from_newick("(((A,B),C),D);"), Tree.from_newick("((A,B),(C,D));")
    >>> match_states(true, inferred)[:3].tolist(), match_states(true, inferred, strict=False)[:3].tolist()
    ([-1, -1, 1], [0, -1, 1])
    """

    def keys(tree: Tree) -> list[object]:
        fates = fates_of(tree)
        daughters = [frozenset(fates[child] for child in children if strict) for children in children_of(tree)]
        return list(zip(fates, daughters, strict=True))

    nodes = {key: node for node, key in enumerate(keys(inferred))}
    return np.array([nodes.get(key, -1) for key in keys(true)])


def state_errors(run: Run, result: IceFaseResult) -> xr.Dataset:
    """How wrong is each state of an inferred map?

    Parameters
    ----------
    run : Run
        The simulated experiment.
    result : IceFaseResult
        The map inferred from it.

    Returns
    -------
    xarray.Dataset
        For each true progenitor `state`: the `inferred_state` with the same fates, and whether their daughters match
        too (`resolved`); its `sampling_fraction` and `pscov`; and `true_time`, `time` and `time_error` (in the map's
        unit), `true_size`, `size` (cells) and `log2_size_error`, `true_bias`, `bias` and `bias_error`, with any 90%
        intervals. They are NaN where there is no estimate. The bias is that towards the first daughter; for the paper's
        method it has one pseudocount for each daughter, as in the paper's figures.

    Examples
    --------
    >>> from qfm_widgets import fatemap, icefase
    >>> run = fatemap.simulate("((A:6,B:6):2,C:8):2;", cells_per_type=20, rng=1)
    >>> state_errors(run, icefase.infer(run))["resolved"].values.tolist()
    [True, True]
    """
    true = run.fate_map.tree
    inferred = result.topology
    inner = np.flatnonzero(~true.is_leaf)
    nodes = match_states(true, inferred, strict=False)
    found = nodes[inner]
    resolved = match_states(true, inferred)[inner] >= 0
    row = np.where(found >= 0, np.cumsum(~inferred.is_leaf)[found] - 1, -1)

    def estimate(name: str) -> np.ndarray:
        return np.append(result.states[name].to_numpy(), np.nan)[row]

    def of_edges(name: str) -> np.ndarray:
        by_target = dict(zip(result.edges["target"].to_numpy(), result.edges[name].to_numpy(), strict=True))
        return np.array([by_target.get(target, np.nan) for target in inferred.names])

    def towards_first(values: np.ndarray) -> np.ndarray:
        return np.where(resolved, values[nodes[inner + 1]], np.nan)

    fitted = "time_low" in result.states
    truth = {name: values.to_numpy() for name, values in run.truth.items()}
    columns = {
        "inferred_state": np.append(inferred.names, "")[found],
        "resolved": resolved,
        "sampling_fraction": truth["sampling_fraction"][inner],
        "true_time": truth["commitment_time"][inner],
        "time": estimate("commitment_time"),
        "true_size": truth["population_size"][inner],
        "size": estimate("population_size"),
        "true_bias": truth["bias"][inner + 1],
        "bias": towards_first(of_edges("bias") if fitted else sister_shares(inferred, of_edges("committed_edges") + 1)),
        "pscov": estimate("pscov"),
        **{name: estimate(name) for name in _INTERVALS if fitted},
        **{name: towards_first(of_edges(name)) for name in ("bias_low", "bias_high") if fitted},
    }
    columns |= {
        "time_error": columns["time"] - columns["true_time"],
        "log2_size_error": np.log2(columns["size"] / columns["true_size"]),
        "bias_error": columns["bias"] - columns["true_bias"],
    }
    return xr.Dataset(
        {
            name: ("state", values, {"level": LEVEL} if name.endswith(("_low", "_high")) else {})
            for name, values in columns.items()
        },
        {"state": true.names[inner]},
    )


def score(run: Run, result: IceFaseResult) -> dict[str, float]:
    """How close is an inferred map to the true one, in a few numbers?

    Parameters
    ----------
    run : Run
        The simulated experiment.
    result : IceFaseResult
        The map inferred from it.

    Returns
    -------
    dict
        `clades`, the share of true states below the root that were found; `kc0`, the Kendall-Colijn distance of the
        topologies; and `time_rmse`, `log2_size_rmse` and `bias_rmse` over the resolved states.

    Examples
    --------
    >>> from qfm_widgets import fatemap, icefase
    >>> run = fatemap.simulate("((A:6,B:6):1.5,C:7.5):2;", sites=0, rng=1)
    >>> scores = score(run, icefase.infer(run))
    >>> scores["clades"], scores["time_rmse"] < 0.2
    (1.0, True)
    """
    errors = state_errors(run, result)
    resolved = errors["resolved"].to_numpy() & errors["time"].notnull().to_numpy()
    found = errors["inferred_state"].to_numpy()[1:] != ""
    true = run.fate_map.tree.subtree(result.topology.leaf_names)
    scores = {
        "clades": float(found.mean()) if len(found) else 1.0,
        "kc0": kendall_colijn(true, result.topology),
    }
    for name in ("time", "log2_size", "bias"):
        error = errors[f"{name}_error"].to_numpy()[resolved]
        scores[f"{name}_rmse"] = float(np.sqrt(np.mean(error**2))) if len(error) else np.nan
    return scores
