"""Two parts of the paper's study in which the set-up varies: the number of sites, and the cells taken of rare types.

python -m benchmarks.study_fatemap_setups
"""

import itertools

import pandas as pd

import qfm_widgets as qw
from qfm_widgets.core import run_tasks, stream

from .study_fatemap import SAMPLINGS, accuracy, panel, panel_map

SITES = (25, 50, 100)
FLOORS = (1, 3, 5, 10)


def tree_errors(task: tuple[int, int, str, int]) -> dict[str, float]:
    sites, number, sampling, repeat = task
    rng = stream(1, number, SAMPLINGS.index(sampling), repeat)
    run = qw.fatemap.simulate(panel_map(number), sampling=sampling, sites=sites, rng=rng)
    trees = {
        "phylotime": qw.study.cell_tree(run, method="paper").tree,
        "hamming": qw.phylotime.hamming_tree(run.barcodes, total_time=run.total_time, start_time=run.start_time),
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
    means = kc1.assign(wins=kc1["phylotime"] < kc1["hamming"]).groupby("sites").mean()
    means.loc["all"] = means.mean()
    print(means.assign(less_error=1 - means["phylotime"] / means["hamming"]).round(3).to_string(), end="\n\n")
    states = pd.concat(run_tasks(resolved_states, list(itertools.product(FLOORS, panel())), label="Samples"))
    print(states.groupby("floor").apply(accuracy, include_groups=False).T.round(3).to_string())


if __name__ == "__main__":
    main()
