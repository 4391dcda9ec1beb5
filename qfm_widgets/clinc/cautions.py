"""What a result says about its method, and about how far it can be trusted."""

from collections.abc import Iterator

from ..core import Note, caution, counted, listing, remark
from .coupling import LEAST_COUPLING
from .result import ClincResult
from .search import MAX_SHARE

WEAK_SUPPORT = 0.7
_FEW_CLONES = 500  # the fewest at which the z-scores were checked on simulations
_FEW_VIOLATIONS = 3  # so few arise by chance beside true ones


def notes_on(result: ClincResult) -> list[Note]:
    return [*_on_method(result), *_on_types(result), *_on_tree(result), *_on_violations(result)]


def _on_method(result: ClincResult) -> Iterator[Note]:
    if rejected := result.rejected_fit:
        if rejected.is_rejected:
            reason = f"does not describe the data ({rejected.summary()})"
        elif rejected.is_at_bound:
            reason = f"needs a transition with a share of {MAX_SHARE} or more"
        else:
            reason = "cannot be tested on so few types"
        yield remark("method", f"The direct fit {reason}, so the test of symmetry was used.")
    if result.fit and result.fit.is_rejected:
        text = "The fitted model does not describe the data: its chi-square is too large. Treat it as a sketch."
        yield caution("misfit", text)
    if result.fit and result.fit.is_at_bound:
        text = f"A share is at its bound of {MAX_SHARE}, so the tree may be wrong around that transition."
        yield caution("at_limit", text)


def _on_types(result: ClincResult) -> Iterator[Note]:
    placed = "Such a type hangs from the root, and gets no transition."
    if names := result.evidence.progenitors:
        yield caution(
            "progenitor",
            f"Looks like a progenitor, being found in most clones of most other types: {listing(names)}. {placed} "
            "Untick it under Cell types, or leave it out with include=.",
        )
    if names := result.evidence.uncoupled:
        yield caution(
            "uncoupled",
            f"Coupled to no other type (every correlation is under {LEAST_COUPLING}): {listing(names, 12)}. {placed}",
        )


def _on_tree(result: ClincResult) -> Iterator[Note]:
    if result.moments.n_clones < _FEW_CLONES:
        yield caution("few_clones", f"With fewer than {_FEW_CLONES} clones, the tree and the z-scores are rough.")
    tree = result.hierarchy
    coupled = ~tree.holds(result.evidence.apart)[len(tree.types) : -1]
    if weak := int((result.clades["support"].values[coupled] < WEAK_SUPPORT).sum()):
        recur = "recurs" if weak == 1 else "recur"
        text = f"{weak} of its {counted(coupled.sum(), 'clade')} {recur} in under {WEAK_SUPPORT:.0%} of resamples"
        yield caution("weak_tree", f"The tree is uncertain: {text}.")
    if len(pivotal := result.influence["clone"].values[result.influence["changes_tree"].values]):
        yield caution("dominant_clone", f"Leaving out a single clone changes the joined tree: {listing(pivotal, 3)}.")


def _on_violations(result: ClincResult) -> Iterator[Note]:
    n_violated = int(result.triples["violated"].values.sum())
    n_unexplained = n_violated - int(result.triples["explained"].values.sum())
    if result.fit and result.fit.label_error:
        text = (
            f"The fit needs {100 * result.fit.label_error:.3g}% of the cells to have a random type, and allows for it."
        )
        yield caution("label_error", text)
    elif result.label_error and not result.label_error_leaves and not (result.fit and result.edges):
        yield caution(
            "label_error",
            f"Mislabelling {100 * result.label_error:.3g}% of the cells at random would explain every violation, "
            "with no transition.",
        )
    elif n_unexplained > max(n_violated / 2, _FEW_VIOLATIONS):
        yield caution(
            "unexplained",
            f"Most violations stay unexplained ({n_unexplained:,} of {n_violated:,}). "
            "A tree with a few transitions does not describe these clones well.",
        )
    if "animals" in result.transitions:
        n_animals = len(result.evidence.by_animal)
        rare = result.transitions.isel(transition=2 * result.transitions["animals"].values <= n_animals)
        ends = zip(rare["source"].values, rare["target"].values, strict=True)
        if names := [f"{source} -> {target}" for source, target in ends]:
            yield caution("few_animals", f"Seen in no more than half of the {n_animals} animals: {listing(names)}.")
