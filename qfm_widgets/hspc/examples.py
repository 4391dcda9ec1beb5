"""A simulated marrow. Its rates are invented, to be of the order of a mouse's."""

from functools import cache

import numpy as np

from .api import fit
from .flow import FlowModel
from .known_rates import flow_model
from .result import FlowFit
from .simulation import simulate

DAYS = (3, 7, 12, 27, 49, 76, 112, 161)
# cluster: its parent, its steady size in cells, and its residence time in days
_MARROW = {
    "MPP": ("HSC", 40_000, 20.0),
    "MEP": ("MPP", 50_000, 8.0),
    "GMP": ("MPP", 70_000, 12.0),
    "CLP": ("MPP", 20_000, 45.0),
    "Megakaryocyte": ("MEP", 15_000, 4.0),
    "Erythroid": ("MEP", 140_000, 6.0),
    "Neutrophil": ("GMP", 110_000, 7.0),
    "Monocyte": ("GMP", 45_000, 15.0),
    "B cell": ("CLP", 60_000, 60.0),
}
_STEM_CELLS = 15_000


def example_model() -> FlowModel:
    """What might a marrow look like? Ten compartments in a steady state, with invented rates.

    Returns
    -------
    FlowModel
        With a label in a tenth of the stem cells on day 3.

    Examples
    --------
    >>> example_model()
    <FlowModel: 10 compartments, 9 edges, days 3 to 161>
    """
    sizes = {"HSC": _STEM_CELLS} | {name: size for name, (_, size, _) in _MARROW.items()}
    loss = {"HSC": 0.0} | {name: 1 / days for name, (_, _, days) in _MARROW.items()}
    edges = [(parent, name, sizes[name] * loss[name] / sizes[parent]) for name, (parent, _, _) in _MARROW.items()]
    labelled = np.array([0.1, 0.004, *[0.0005] * (len(sizes) - 2)]) * [*sizes.values()]
    clusters = {
        "cluster": [*sizes],
        "net_proliferation": [sum(rate for source, _, rate in edges if source == name) - loss[name] for name in sizes],
        "labelled0": labelled,
        "unlabelled0": [*sizes.values()] - labelled,
    }
    links = dict(zip(("source", "target", "rate"), zip(*edges, strict=True), strict=True))
    return flow_model(links, clusters, start_time=DAYS[0], end_time=DAYS[-1])


@cache
def example(inflamed: bool = False) -> FlowFit:
    """What does a fit look like? One to simulated counts from `example_model`.

    Parameters
    ----------
    inflamed : bool
        Simulate a marrow that makes more myeloid cells instead.

    Returns
    -------
    FlowFit
        Of 32 simulated animals.

    Examples
    --------
    >>> example()
    <FlowFit (simulated): 10 compartments, 9 edges, 32 animals>
    """
    model = example_model()
    if inflamed:
        for source, target in (("MPP", "GMP"), ("GMP", "Neutrophil")):  # further divisions pay for doubled exits
            edge = f"{source}->{target}"
            growth = f"proliferation {source}"
            model = model.edited({edge: 2 * model[edge], growth: model[growth] + model[edge]})
    counts = simulate(model, DAYS, rng=int(inflamed))
    return fit(counts, list(model.graph.edges), starts=2)
