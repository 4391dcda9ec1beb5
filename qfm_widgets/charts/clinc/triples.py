"""The triples: their scatter, the table of violations, and what a selection lights up."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from ...clinc import ClincResult
from ...clinc.transitions import templates
from ..panel import PICKED, Panel, chart, emphasis, table_panel
from ..theme import BLUE, MUTED, ORANGE
from .names import pair_name, transition_name

_MOST_TRIPLES, _MOST_LISTED = 2024, 300  # all triples of 24 types
_STATUS = {"symmetric": MUTED, "explained violation": BLUE, "other violation": ORANGE}


def _drawn(result: ClincResult) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The triples with the largest z-scores, which come last so that they are drawn on top."""
    rows = np.argsort(result.triples["z"].values, kind="stable")
    is_tested = result.is_tested[rows]
    rows = (rows[is_tested] if is_tested.any() else rows)[-_MOST_TRIPLES:]
    table = {str(name): column.values[rows] for name, column in result.triples.items()}
    table |= {name: table[name].astype(object) for name in "ijk"}
    return rows, {**table, "pick": table["i"] + ", " + table["j"] + " | " + table["k"]}


def triple_panel(result: ClincResult) -> Panel:
    rows, table = _drawn(result)
    points = {name: table[name].astype(np.float32) for name in ("c_ik", "c_jk", "z")}
    status = np.select([table["explained"], table["violated"]], ["explained violation", "other violation"], "symmetric")
    tables = {
        "triples": pd.DataFrame({**points, "pick": table["pick"], "status": status.astype(object)}),
        "diagonal": pd.DataFrame(dict.fromkeys(["c_ik", "c_jk"], (points["c_ik"].min(), points["c_jk"].max()))),
    }
    caption = "A point is two related types i and j, and an outsider k. On a true tree it lies on the diagonal."
    if not result.is_tested.any():
        caption += " None of these was tested, because too few types are coupled."
    elif result.evidence.apart.any():
        caption += " Types that stand apart are not tested."
    if len(rows) == _MOST_TRIPLES < result.triples.sizes["triple"]:
        caption += f" The {len(rows):,} least symmetric are drawn."
    return Panel("Triples", caption, _scatter, tables, span=0.5, height=310)


def _scatter() -> alt.TopLevelMixin:
    scale = alt.Scale(zero=False, nice=False, padding=10)
    axis = alt.Axis(labelOverlap="greedy", labelFlush=False)
    x = alt.X("c_ik:Q", title="Normalized covariance of i and k", scale=scale, axis=axis)
    y = alt.Y("c_jk:Q", title="Normalized covariance of j and k", scale=scale, axis=axis)
    kinds = list(_STATUS)
    points = (
        chart("triples")
        .mark_point(
            filled=True, clip=True, size=alt.expr(f"(datum.status === 'symmetric' ? 36 : 85) * ({PICKED} ? 1.7 : 1)")
        )
        .encode(
            x=x,
            y=y,
            color=alt.Color("status:N", title=None, scale=alt.Scale(domain=kinds, range=list(_STATUS.values()))),
            shape=alt.Shape(
                "status:N", title=None, scale=alt.Scale(domain=kinds, range=["circle", "diamond", "triangle"])
            ),
            opacity=emphasis(0.8),
            tooltip=[
                alt.Tooltip("pick:N", title="i, j | k"),
                alt.Tooltip("c_ik:Q", title="C(i, k)", format=".3~g"),
                alt.Tooltip("c_jk:Q", title="C(j, k)", format=".3~g"),
                alt.Tooltip("z:Q", title="z", format=".1f"),
            ],
        )
        .add_params(alt.selection_interval(name="zoom", bind="scales"))
    )
    line = chart("diagonal").mark_line(color=MUTED, strokeWidth=1, strokeDash=[4, 3], clip=True).encode(x=x, y=y)
    return alt.layer(line, points)


def violation_table(result: ClincResult) -> Panel:
    _, table = _drawn(result)
    rows = np.flatnonzero(table["violated"])[::-1][:_MOST_LISTED]
    headers = {"pick": "pick", "k": "Outsider k", "j": "Covaries more with j", "i": "Than with i"}
    headers |= {"difference": "Difference", "error": "Standard error", "z": "z", "explained": "Explained"}
    frame = pd.DataFrame({header: table[name][rows] for name, header in headers.items()})
    caption = f"The strongest come first, up to {_MOST_LISTED}." if len(rows) else "No triple is violated."
    return table_panel("Violations", caption, frame, height=260)


def related_names(result: ClincResult, selection: Sequence[str]) -> pd.DataFrame:
    """A triple lights up its types and covariances; a transition, its ends, their covariances and its triples."""
    (rows, table) = _drawn(result)
    tree = result.hierarchy
    i, j, k = (table[name] for name in "ijk")
    links = [(table["pick"], also) for also in (i, j, k, pair_name(i, k), pair_name(j, k))]
    first, second = np.triu_indices(len(tree.types), 1)
    a = tree.types[first]
    b = tree.types[second]
    pairs = pair_name(a, b)
    links += [(pairs, a), (pairs, b), (a, pairs), (b, pairs), (tree.names[tree.split[first, second]], pairs)]
    clade, member = np.nonzero(tree.inside)
    links.append((tree.names[clade], tree.types[member]))

    edges = np.array(result.edges, dtype=int).reshape(-1, 2)
    if any(" -> " in name for name in selection):
        every = pd.Series(transition_name(tree.names[:, None], tree.names[None]).ravel())
        picked = every.isin(selection).to_numpy().reshape(tree.crossings.shape) & tree.crossings
        edges = np.concatenate([edges, np.argwhere(picked)])
    source, target = tree.names[edges.T]
    names = transition_name(source, target)
    edge, triple = np.nonzero(templates(tree, edges, result.triple_types[rows]) > 0)
    links += [(names, source), (names, target), (names[edge], table["pick"][triple])]
    explains = table["violated"][triple] & (edge < len(result.edges))
    links.append((table["pick"][triple[explains]], names[edge[explains]]))
    sources, targets = tree.inside[edges.T]
    edge, pair = np.nonzero(sources[:, first] & targets[:, second] | sources[:, second] & targets[:, first])
    links.append((names[edge], pairs[pair]))
    name, also = map(np.concatenate, zip(*links, strict=True))
    return pd.DataFrame({"name": name, "also": also}, dtype=object)
