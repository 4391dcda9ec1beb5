"""CLiNC on fresh simulations: python -m benchmarks.study_clinc [accuracy|others|figure] [runs] [seed]

`accuracy` scores the default on even and uneven clones. `others` scores it on data that break its assumptions, and
scores the other methods. `figure` redraws the paper's Figure 4 in benchmarks/out.
"""

import itertools
import sys
from dataclasses import dataclass, replace

import altair as alt
import numpy as np
import pandas as pd

import qfm_widgets as qw
from qfm_widgets import clinc
from qfm_widgets.charts.figures import save_figure
from qfm_widgets.charts.theme import CONFIG
from qfm_widgets.clinc.simulation import RENEWALS
from qfm_widgets.clinc.transitions import templates

from .harness import OUT


def random_process(generator: np.random.Generator, n_transitions: int = 0, n_types: int = 10) -> clinc.Process:
    """A random tree, with transitions whose templates are unique and whose shares lie in 0.15 to 0.30."""
    while True:
        process = clinc.Process(clinc.random_tree(n_types, rng=generator))
        if not n_transitions:
            return process
        tree = process.hierarchy
        edges = np.argwhere(tree.crossings)
        _, first, copies = np.unique(
            templates(tree, edges, tree.triples), axis=0, return_index=True, return_counts=True
        )
        drawn = generator.choice(edges[first[copies == 1]], n_transitions, replace=False)
        try:
            return replace(process, transitions=[(*tree.names[edge], generator.uniform(0.15, 0.3)) for edge in drawn])
        except qw.InputError:  # a cycle
            continue


def score(process: clinc.Process, result: clinc.ClincResult) -> dict[str, float]:
    tree, table = process.hierarchy, result.transitions
    truth = {(source, target): share for source, target, share in process.transitions}
    found = list(zip(table["source"].values, table["target"].values, strict=True))
    parent = dict(zip(tree.names, tree.names[tree.parent], strict=True))
    right_tree = tree.same_as(result.hierarchy)
    exact = right_tree and set(found) == set(truth)
    covered = np.nan
    if exact and result.fit and found:
        misses = table["share"].values - [truth[edge] for edge in found]
        covered = np.mean(np.abs(misses) < 1.96 * table["share_error"].values)
    return {
        "tree": right_tree,
        "exact": exact,
        "any_violation": bool(result.triples["violated"].any()),
        "any_transition": bool(found),
        "false_transition": bool(set(found) - set(truth)),
        "by_fit": result.method == "fit",
        "share_covered": covered,
        "detected": len(found),
        "strict": len(set(found) & set(truth)),
        "relaxed": sum(any(a in (s, parent[s]) and b in (t, parent[t]) for a, b in found) for s, t in truth),
    }


@dataclass(frozen=True)
class Case:
    transitions: int
    size_spread: float
    label_error: float = 0.0
    reads_per_cell: float | None = None
    swapped: float = 0.0  # the share of one type's cells that are taken for another
    swap_is_known: bool = False
    clones: int = 5000
    method: str = "default"
    weigh_clones: bool = True


CASES = {
    "one transition, even": Case(1, 0),
    "two transitions, even": Case(2, 0),
    "one transition, spread 0.8": Case(1, 0.8),
    "one transition, spread 1.2": Case(1, 1.2),
    "none, even": Case(0, 0),
    "none, spread 0.8": Case(0, 0.8),
    "none, spread 1.2": Case(0, 1.2),
    "none, even, 5% mislabelled": Case(0, 0, label_error=0.05),
    "none, spread 0.8, 5% mislabelled": Case(0, 0.8, label_error=0.05),
}
OTHER_CASES = {
    "two transitions": Case(2, 0.8),
    "one transition, reads": Case(1, 0.8, reads_per_cell=100),
    "none, reads": Case(0, 0.8, reads_per_cell=100),
    "none, reads, 5% mislabelled": Case(0, 0.8, label_error=0.05, reads_per_cell=100),
    "one transition, 5% mislabelled": Case(1, 0.8, label_error=0.05),
    "none, 10% of a type swapped": Case(0, 0.8, swapped=0.1),
    "the same, with confusion=": Case(0, 0.8, swapped=0.1, swap_is_known=True),
    "none, 500 clones": Case(0, 0.8, clones=500),
    "none, 50,000 clones": Case(0, 0.8, clones=50_000),
    "one transition, unweighted": Case(1, 0.8, weigh_clones=False),
    "one transition, symmetry": Case(1, 0.8, method="symmetry"),
    "one transition, paper": Case(1, 0.8, method="paper"),
    "none, paper": Case(0, 0.8, method="paper"),
}


def trial(case: Case, generator: np.random.Generator) -> dict[str, float]:
    process = replace(random_process(generator, case.transitions), label_error=case.label_error)
    counts = clinc.simulate(
        process, case.clones, size_spread=case.size_spread, reads_per_cell=case.reads_per_cell, rng=generator
    )
    confusion = None
    if case.swapped:
        true, label = generator.choice(counts.columns, 2, replace=False)
        strays = generator.binomial(counts[true], case.swapped)
        counts[true] -= strays
        counts[label] += strays
        if case.swap_is_known:
            confusion = {true: {true: 1 - case.swapped, label: case.swapped}}
    resamples = 400 if case.method == "paper" else 0
    options = {"method": case.method, "weigh_clones": case.weigh_clones, "confusion": confusion}
    return score(process, clinc.infer(counts, resamples=resamples, **options))


def accuracy(cases: dict[str, Case], runs: int, seed: int) -> None:
    shown = ["tree", "exact", "false_transition", "by_fit", "share_covered"]
    print(f"{'':36}", *shown)
    for number, (name, case) in enumerate(cases.items()):
        scores = pd.DataFrame([trial(case, np.random.default_rng([seed, number, run])) for run in range(runs)]).mean()
        print(f"{name:36}", *(f"{scores[column]:{len(column)}.3f}" for column in shown), flush=True)


def _trial(process: clinc.Process, clones: int, generator: np.random.Generator) -> dict:
    counts = clinc.simulate(process, clones, size_spread=0, rng=generator)
    return score(process, clinc.infer(counts, method="paper", resamples=400, repair=bool(process.transitions)))


def _renewing(generator: np.random.Generator, renewal: str, time: float, shallow: bool) -> clinc.Process:
    process = random_process(generator)
    while shallow and process.height > 4:
        process = random_process(generator)
    return replace(process, renewal=renewal, steps=round(time * process.height))


def figure(runs: int, seed: int) -> None:
    generator = np.random.default_rng(seed)

    def grid(trial, **axes) -> pd.DataFrame:
        points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        return pd.DataFrame([{**point, **trial(**point)} for point in points for _ in range(runs)])

    def curves(title: str, table: pd.DataFrame, x: alt.X, colour: alt.Color) -> alt.Chart:
        means = table.groupby(list(table.columns[:2]), as_index=False)["tree"].mean()
        y = alt.Y("tree:Q", title="Share of trees exactly right", scale=alt.Scale(domain=[0, 1]))
        return alt.Chart(means, title=title, width=260, height=190).mark_line(point=True).encode(x, y, colour)

    sizes = grid(
        lambda types, clones: _trial(random_process(generator, 0, types), clones, generator),
        types=[4, 8, 16, 24], clones=[30, 100, 300, 1000, 3000],
    )  # fmt: skip
    errors = grid(
        lambda clones, error: _trial(replace(random_process(generator), label_error=error), clones, generator),
        clones=[500, 5000], error=[0, 0.1, 0.2, 0.3, 0.5],
    )  # fmt: skip
    crossed = grid(lambda true: _trial(random_process(generator, true), 5000, generator), true=range(4))
    crossed = crossed[crossed["tree"]]
    located = crossed[crossed["true"] > 0].melt("true", ["strict", "relaxed"], "match", "found")
    share = alt.Y("count():Q", stack="normalize", title="Share of runs with the right tree")
    x = alt.X("true:O", title="True transitions", axis=alt.Axis(labelAngle=0))
    bars = {"width": 260, "height": 190}
    panels = [
        curves(
            "A. Clones", sizes, alt.X("clones:Q", title="Clones").scale(type="log"), alt.Color("types:N", title="Types")
        ),
        curves("B. Label error", errors, alt.X("error:Q", title="Error rate"), alt.Color("clones:N", title="Clones")),
        alt.Chart(crossed, title="C. Transitions detected", **bars)
        .mark_bar()
        .encode(x, share, alt.Color("detected:O", title="Detected")),
        alt.Chart(located, title="D. Transitions located (left: strict; right: relaxed)", **bars)
        .mark_bar()
        .encode(x, share, alt.XOffset("match:N", sort="descending"), alt.Color("found:O", title="True positives")),
    ]
    for title, shallow in [("E. Self-renewal", False), ("F. Self-renewal, shallow trees", True)]:
        renewed = grid(
            lambda shallow=shallow, **point: _trial(_renewing(generator, shallow=shallow, **point), 5000, generator),
            renewal=RENEWALS, time=[1, 1.5, 2, 3],
        )  # fmt: skip
        time = alt.X("time:Q", title="Time (tree heights)").scale(zero=False)
        panels.append(curves(title, renewed, time, alt.Color("renewal:N", title="Mature cells")))
    OUT.mkdir(exist_ok=True)
    whole = alt.concat(*panels, columns=3).resolve_scale(color="independent", xOffset="independent")
    save_figure(whole.add_params(alt.param("saving", True)).properties(config=CONFIG), OUT / "clinc_figure_4.png")


def main(study: str = "accuracy", runs: str = "200", seed: str = "2020") -> None:
    with qw.watch():
        if study == "figure":
            figure(int(runs), int(seed))
        else:
            accuracy({"accuracy": CASES, "others": OTHER_CASES}[study], int(runs), int(seed))


if __name__ == "__main__":
    main(*sys.argv[1:])
