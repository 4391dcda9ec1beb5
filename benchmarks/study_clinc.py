"""CLiNC on fresh simulations: python -m benchmarks.study_clinc [accuracy|figure] [runs] [seed]

`accuracy` scores the three methods with 0 to 2 transitions. `figure` redraws the paper's Figure 4 in benchmarks/out.
"""

import itertools
import sys
from dataclasses import replace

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
        "share_covered": covered,
        "detected": len(found),
        "strict": len(set(found) & set(truth)),
        "relaxed": sum(any(a in (s, parent[s]) and b in (t, parent[t]) for a, b in found) for s, t in truth),
    }


def accuracy(runs: int, seed: int) -> None:
    options = {"default": {"resamples": 0}, "paper": {"resamples": 400}, "fit": {"resamples": 0}}
    rows = []
    for count, run in itertools.product(range(3), range(runs)):
        generator = np.random.default_rng([seed, count, run])
        process = random_process(generator, count)
        counts = clinc.read(clinc.simulate(process, 5000, rng=generator))
        for method, more in options.items():
            result = clinc.infer(counts, method=method, **more)
            rows.append({"transitions": count, "method": method, **score(process, result)})
    print(pd.DataFrame(rows).groupby(["transitions", "method"]).mean().iloc[:, :5].round(3).to_string())

    rows = []
    for (count, rate), run in itertools.product([(0, 0.05), (1, 0.0)], range(runs)):
        generator = np.random.default_rng([seed, 3 + count, run])
        process = replace(random_process(generator, count), label_error=rate)
        result = clinc.infer(clinc.simulate(process, 5000, rng=generator), resamples=0)
        if result.triples["violated"].any():
            blamed = not result.label_error_leaves and bool(result.label_error)
            row = {"runs": 1, "with_transition": bool(result.edges), "blamed_on_labels": blamed}
            rows.append({"transitions": count, "label_error": rate, **row})
    print("\nRuns with a violation:", pd.DataFrame(rows).groupby(["transitions", "label_error"]).sum(), sep="\n")


def _trial(process: clinc.Process, clones: int, generator: np.random.Generator, method: str = "default") -> dict:
    counts = clinc.simulate(process, clones, rng=generator)
    resamples = 400 if method == "paper" else 0
    return score(process, clinc.infer(counts, method=method, resamples=resamples, repair=bool(process.transitions)))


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
    crossed = grid(lambda true: _trial(random_process(generator, true), 5000, generator, "paper"), true=range(4))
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
    save_figure(whole.properties(config=CONFIG), OUT / "clinc_figure_4.png")


def main(study: str = "accuracy", runs: str = "200", seed: str = "2020") -> None:
    with qw.watch():
        {"accuracy": accuracy, "figure": figure}[study](int(runs), int(seed))


if __name__ == "__main__":
    main(*sys.argv[1:])
