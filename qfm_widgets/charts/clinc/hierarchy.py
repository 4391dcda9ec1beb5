"""The tree of types, with support and with transitions as arrows."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...clinc import ClincResult, Process
from ...clinc.cautions import WEAK_SUPPORT
from ...clinc.hierarchy import Hierarchy
from ...clinc.transitions import Edge
from ...core import Bools, Floats
from ..branches import branch_layers, branch_table, clear_text, row_axis, tip_layers, tree_rows
from ..panel import PICKED, Panel, chart, if_picked, table_panel
from ..theme import BLUE, FAINT, INK, MUTED, PAPER, RED, type_colours
from .names import node_labels, plot_height, transition_name

_MATRIX_MARGIN = 90  # the labels and legend under the heat map beside the tree
_MOST_FULLY_LABELLED = 16
_FIRM = 0.95
_ALONG = np.linspace(0, 1, 17)


def _places(tree: Hierarchy, resolved: Bools) -> tuple[Floats, Floats]:
    """Types lie at x = 0, and a node one step to the left of its leftmost child. An unresolved one is at its parent."""
    depth = tree.ancestors[:, resolved].sum(axis=1)
    x = depth - (tree.inside * depth[: len(tree.types)]).max(axis=1)
    x = np.where(resolved, x, x[tree.resolved_parent(resolved)])
    place = np.argsort(tree.preorder)
    return x.astype(float), tree_rows(np.append(place, -1)[tree.parent[tree.preorder]])[place]


def _tables(
    tree: Hierarchy,
    edges: Sequence[Edge] = (),
    tied: Sequence[bool] = (),
    support: Any = np.nan,
    resolved: Bools | None = None,
) -> dict[str, pd.DataFrame]:
    x, y = _places(tree, np.ones(len(tree.parent), dtype=bool) if resolved is None else resolved)
    n_types = len(tree.types)
    labelled = n_types <= _MOST_FULLY_LABELLED or support < _FIRM
    nodes = branch_table(
        tree.parent, x, y, origin=x.min() - 0.35, pick=tree.names, support=support, labelled=labelled, colour=MUTED
    )
    tips = {"pick": tree.types, "time": 0.0, "row": y[:n_types], "colour": list(type_colours(tree.types).values())}

    # An arrow leaves and arrives upright, so that its head needs no angle. It is as upright as its branches allow.
    ends = np.array(edges, dtype=int).reshape(-1, 2)
    names = transition_name(*tree.names[ends.T])
    stagger = (0.2 + 0.17 * (np.arange(len(ends)) % 3))[:, None]
    ends_x = np.maximum(x[ends].min(axis=1, keepdims=True), x[tree.parent[ends]] + 1) - stagger
    down = np.sign(y[ends[:, 1]] - y[ends[:, 0]] + 1e-9)
    gap = 7 * n_types / (plot_height(n_types) + _MATRIX_MARGIN)
    ends_y = y[ends] - np.outer(down * gap, [0, 1])
    ease = _ALONG**3 * (10 - 15 * _ALONG + 6 * _ALONG**2)
    arrows = {
        "pick": np.repeat(names, len(_ALONG)),
        "along": np.tile(_ALONG, len(ends)),
        "time": (ends_x @ [1 - ease, ease]).ravel(),
        "row": (ends_y @ [1 - _ALONG, _ALONG]).ravel(),
        "tied": np.repeat(np.array(tied, dtype=bool), len(_ALONG)),
    }
    heads = {
        "pick": np.repeat(names, 2),
        "time": ends_x.ravel(),
        "row": ends_y.ravel(),
        "shape": [shape for each in down for shape in ("circle", "triangle-down" if each > 0 else "triangle-up")],
    }
    tables = {"nodes": nodes, "tips": tips, "arrows": arrows, "heads": heads}
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def _panel(title: str, caption: str, tables: dict[str, pd.DataFrame]) -> Panel:
    return Panel(title, caption, _tree, tables, span=0.5, height=plot_height(len(tables["tips"])) + _MATRIX_MARGIN)


def hierarchy_panel(result: ClincResult, title: str = "Hierarchy") -> Panel:
    tree = result.hierarchy
    table = result.transitions
    support = np.full(len(tree.parent), np.nan)
    support[len(tree.types) : -1] = result.clades["support"].values
    support[~result.resolved] = np.nan
    which = f" below {_FIRM:.0%}" if len(tree.types) > _MOST_FULLY_LABELLED else ""
    caption = (
        f"Numbers are bootstrap support{which}; open circles are under {WEAK_SUPPORT:.0%}. "
        "A blue arrow is a transition, dashed if another fits as well."
    )
    if not result.resolved.all():
        caption += " Where more than two branches meet, the data do not give their order."
    tied = (table["alternative"].values != "").tolist()
    return _panel(title, caption, _tables(tree, result.edges, tied, support, result.resolved))


def process_panel(process: Process) -> Panel:
    number = process.hierarchy.names.tolist().index
    edges = [(number(source), number(target)) for source, target, share in process.transitions if share]
    caption = "The tree that the clones are simulated on, with your transition as a blue arrow."
    return _panel("Simulated truth", caption, _tables(process.hierarchy, edges, [False] * len(edges)))


def joining_panel(result: ClincResult, step: int) -> Panel:
    tree = result.joined
    tables = _tables(tree)
    newest = len(tree.types) + step - 1
    parent = np.where(tree.parent < 0, len(tree.parent), tree.parent)
    tables["nodes"]["colour"] = np.select([parent < newest, parent == newest], [MUTED, RED], FAINT)
    return _panel("Joins so far", "The newest join is red, and those still to come are pale.", tables)


def _tree() -> alt.TopLevelMixin:
    x = alt.X("time:Q", axis=None, scale=alt.Scale(nice=False, zero=False, padding=4))
    y = row_axis(padding=12)
    nodes = chart("nodes")
    clades = nodes.transform_filter("isValid(datum.support)")
    support = clades.transform_filter("datum.labelled").encode(x=x, y=y, text=alt.Text("support:Q", format=".0%"))
    branch: dict[str, Any] = {"strokeCap": "round", "strokeWidth": alt.expr(f"{PICKED} ? 3.5 : 1.75")}
    literal = alt.Color("colour:N", scale=None)
    arrow = if_picked(RED, BLUE)
    about_clade = [alt.Tooltip("pick:N", title="Clade"), alt.Tooltip("support:Q", title="Support", format=".0%")]
    about_arrow = [alt.Tooltip("pick:N", title="Transition")]
    return alt.layer(
        *branch_layers(nodes.mark_rule(**branch).encode(color=literal), x, y),
        chart("arrows")
        .mark_line(strokeWidth=2.5)
        .encode(
            x=x,
            y=y,
            detail="pick:N",
            order="along:Q",
            stroke=arrow,
            strokeDash=alt.StrokeDash(
                "tied:N", scale=alt.Scale(domain=[False, True], range=[[1, 0], [4, 3]]), legend=None
            ),
            tooltip=about_arrow,
        ),
        chart("heads")
        .mark_point(filled=True, opacity=1, size=alt.expr("datum.shape === 'circle' ? 55 : 170"))
        .encode(x=x, y=y, shape=alt.Shape("shape:N", scale=None), fill=arrow, tooltip=about_arrow),
        clades.mark_point(size=60, opacity=1, strokeWidth=1.5).encode(
            x=x,
            y=y,
            fill=alt.condition(f"datum.support < {WEAK_SUPPORT}", alt.value(PAPER), alt.value(INK)),
            stroke=if_picked(RED, INK),
            tooltip=about_clade,
        ),
        *clear_text(support, align="left", dx=7, fontSize=10),
        *tip_layers(chart("tips"), x, y),
    )


def transition_table(result: ClincResult) -> Panel:
    table = {name: column.values for name, column in result.transitions.items()}
    source, target = np.array(result.edges, dtype=int).reshape(-1, 2).T
    labels = node_labels(result.hierarchy)
    names = result.hierarchy.names

    def percent(shares: np.ndarray) -> list[str]:
        return ["" if np.isnan(share) else f"{share:.0%}" for share in shares]

    rows = {
        "pick": transition_name(names[source], names[target]),
        "Transition": labels[source] + " → " + labels[target],
    }
    if result.fit:
        rows["Share"] = [
            f"{w:.2f} ± {error:.2f}" for w, error in zip(table["share"], table["share_error"], strict=True)
        ]
    rows["Seen"] = [f"{seen} of {size}" for seen, size in zip(table["explained"], table["predicted"], strict=True)]
    rows["Support"] = percent(table["support"])
    if "animals" in table:
        rows["Animals"] = [f"{seen} of {len(result.evidence.by_animal)}" for seen in table["animals"]]
    if "recurs" in table:
        rows["Recurs"] = percent(table["recurs"])
    if any(table["alternative"]):
        rows["Or else"] = [text.replace(" -> ", " → ") for text in table["alternative"]]
    caption = (
        "Seen: of the violations that it predicts. Support: how often that evidence holds in resamples, "
        "though a nearby source may explain it too. Click a row to find its triples."
    )
    if not len(source):
        caption = "None was found."
    return table_panel("Transitions", caption, pd.DataFrame(rows))


def recovery_table(process: Process, found: ClincResult) -> Panel:
    """What was simulated, beside what was inferred."""
    n_types = len(process.hierarchy.types)
    true_clades = set(process.hierarchy.names[n_types:-1])
    clades = set(found.clades["clade"].values[found.clades["resolved"].values])
    rows = [("Clades", str(len(true_clades)), f"{len(clades & true_clades)} right, {len(clades - true_clades)} wrong")]
    inferred = {
        transition_name(row["source"], row["target"]): row for _, row in found.transitions.to_dataframe().iterrows()
    }
    for source, target, share in process.transitions:
        name = transition_name(source, target)
        tied = [other for other, row in inferred.items() if name in row["alternative"].split("; ")]
        if not share:
            continue
        if name in inferred:
            row = inferred.pop(name)
            verdict = f"found, with a share of {row['share']:.2f} ± {row['share_error']:.2f}" if found.fit else "found"
        elif tied:
            del inferred[tied[0]]
            verdict = f"tied with {tied[0]}"
        else:
            verdict = "missed"
        rows.append((name, f"a share of {share:.2f}", verdict))
    rows += [(name, "absent", "found in error") for name in inferred]
    label_error = found.fit.label_error if found.fit else found.label_error or 0
    rows.append(("Mislabelled cells", f"{process.label_error:.0%}", f"{label_error:.0%}"))
    frame = pd.DataFrame(rows, columns=["What", "Simulated", "Inferred"]).replace(" -> ", " → ", regex=True)
    return table_panel("Recovered", "One simulated experiment, with clones as uneven as real ones.", frame)
