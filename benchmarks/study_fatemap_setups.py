"""Parts of the paper's study in which the set-up varies: what Phylotime is told, and the cells taken of rare types.

python -m benchmarks.study_fatemap_setups
"""

import itertools

import pandas as pd

import qfm_widgets as qw
from qfm_widgets.core import run_tasks, stream
from qfm_widgets.fatemap.recorder import MARC1_ALLELES

from .study_fatemap import SAMPLINGS, accuracy, panel, panel_map

SITES = (25, 50, 100)
FLOORS = (1, 3, 5, 10)
TRUE_PRIORS = {"allele": range(1, len(MARC1_ALLELES) + 1), "probability": MARC1_ALLELES / MARC1_ALLELES.sum()}


def tree_errors(task: tuple[int, int, str, int]) -> dict[str, float]:
    sites, number, sampling, repeat = task
    rng = stream(1, number, SAMPLINGS.index(sampling), repeat)
    run = qw.fatemap.simulate(panel_map(number), sampling=sampling, sites=sites, rng=rng)
    clock = {"total_time": run.total_time, "start_time": run.start_time}
    trees = {
        "true rates": qw.phylotime.infer(run, method="paper", rates=run.sites, priors=TRUE_PRIORS, **clock).tree,
        "estimated rates": qw.phylotime.infer(run, method="paper", **clock).tree,
        "hamming": qw.phylotime.hamming_tree(run.barcodes, **clock),
    }
    return {"sites": sites} | {name: qw.tree.kendall_colijn(run.tree, tree, 1) for name, tree in trees.items()}


def resolved_states(task: tuple[int, int]) -> pd.DataFrame:
    """A proportional sample, with its rare types made up to `floor` cells, analysed on its true tree."""
    floor, number = task
    fate_map = panel_map(number)
    drawn = qw.fatemap.simulate(fate_map, sampling="proportional", sites=0, rng=stream(2, number))
    cells = drawn.truth["sampled_cells"].sel(state=fate_map.types).to_series().clip(lower=floor)
    run = qw.fatemap.simulate(fate_map, cells_per_type=dict(cells), sampling="capped", sites=0, rng=stream(3, number))
    errors = qw.study.state_errors(run, qw.icefase.infer(run, method="paper"))
    return errors.to_dataframe().query("resolved").assign(floor=floor)


def main() -> None:
    small = [number for number in panel() if len(panel_map(number).types) == 16]
    tasks = list(itertools.product(SITES, small, SAMPLINGS, range(5)))
    kc1 = pd.DataFrame(run_tasks(tree_errors, tasks, label="Trees"))
    for sites, rows in [*kc1.groupby("sites"), ("all", kc1)]:
        for name in ("true rates", "estimated rates"):
            wins, less = (rows[name] < rows["hamming"]).sum(), 1 - rows[name].mean() / rows["hamming"].mean()
            print(f"KC1, {sites} sites, {name}: beats Hamming in {wins} of {len(rows)}, with {less:.1%} less error")
    states = pd.concat(run_tasks(resolved_states, list(itertools.product(FLOORS, panel())), label="Samples"))
    print(states.groupby("floor").apply(accuracy, include_groups=False).T.round(3).to_string())


if __name__ == "__main__":
    main()
