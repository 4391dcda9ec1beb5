"""Which kind of variation do the authors' organoids favour? python -m benchmarks.study_san_forms

Each form is fitted to all twelve days with the default likelihood and free rates.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
from scipy.special import ndtr

import qfm_widgets as qw
from qfm_widgets import san
from qfm_widgets.core import Floats
from qfm_widgets.san import theory
from qfm_widgets.san.posterior.best import search

from .harness import SHARED

Classes = Callable[[Floats], tuple[Floats, Floats]]
LOG_NORMAL = theory.output_classes


def capped(most: float, spreads: Floats) -> tuple[Floats, Floats]:
    """Log-normal factors on A->AN, of which none exceeds `most`."""
    factors, shares = LOG_NORMAL(spreads)
    return np.minimum(factors, most), shares


def two_classes(spreads: Floats) -> tuple[Floats, Floats]:
    """The fastest 2.3% of lineages make exp(2 spread) times as much as the rest."""
    shares = np.array([ndtr(2), ndtr(-2)])
    factors = np.exp(np.outer(spreads, [0, 2]))
    return factors / (factors @ shares)[:, None], shares


def refitted(start: san.SanResult, classes: Classes = LOG_NORMAL) -> tuple[float, san.Model]:
    with mock.patch.object(theory, "output_classes", classes):
        target = start.target()
        best = search(target, target.free.values_of(start.model)[None])
        return float(target.log_likelihood(best)[0]), target.free.model_at(best[0])


def main() -> None:
    files = [SHARED / f"data/san/{name}.csv.gz" for name in ("lineage_reads", "organoid_sizes", "sequencing")]
    spread = san.fit(*files, posterior=False)
    neutral = san.fit(spread, spread=0)
    assert isinstance(spread, san.SanResult)
    assert isinstance(neutral, san.SanResult)
    amplifying = neutral.model.with_rates({"A->AA 11-40": 0.3, "A->N 11-40": 0.4})
    split = neutral.model.with_bounds([0, 3, 6, 11, 16, 25, 40])
    early = [name for name in neutral.free if not name.endswith("11-40")]
    late = [f"{event} {days}" for days in split.intervals[3:] for event in ("S->SS", "S->A", "A->AN", "A->N")]
    forms = {
        "equal lineages": refitted(neutral),
        "equal, A-cells amplify": refitted(neutral.revised(amplifying, free=[*neutral.free, "A->AA 11-40"])),
        "equal, three late intervals": refitted(neutral.revised(split, free=early + late)),
        "log-normal spread": refitted(spread),
        "two classes": refitted(spread, two_classes),
    }
    for most in (3, 30):
        # A->AN is fixed at 1 a day, so that the factors are rates.
        start = spread.revised(
            replace(spread.model.with_rates({"A->AN 11-40": 1.0}), spread=1.0),
            free=[name for name in spread.free if name != "A->AN 11-40"],
        )
        forms[f"log-normal, at most {most} a day"] = refitted(start, partial(capped, most))
    for name, (height, model) in forms.items():
        s_cells = san.mean_cells(model, [40]).S.item()
        gain = height - forms["equal lineages"][0]
        print(f"{name}: gain {gain:.1f}, spread {model.spread:.2f}, {s_cells:,.0f} S-cells on day 40")


if __name__ == "__main__":
    with qw.watch():
        main()
