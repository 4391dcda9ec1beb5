"""The direct fit: the tree, transitions and label error whose exact covariances best match the measured ones."""

from dataclasses import dataclass

from scipy.special import chdtrc

from ..core import Bools, Floats, Ints, Record, stage
from .hierarchy import Hierarchy
from .label_error import best_rate
from .moments import Moments
from .search import MAX_SHARE, Model, Search
from .symmetry import SUPPORT_RESAMPLES
from .transitions import Edge, Transition

MAX_FIT_TYPES = 24
MOST_TRANSITIONS = 6
MISFIT = 1e-3  # a chi-square with a smaller p-value rejects the model
_LABEL_CHARGE = 6.0  # of chi-square: clean labels pay it by chance in under 1% of tables


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Record):
    kind = "clinc.fit"
    parent: Ints
    edges: tuple[tuple[Edge, ...], ...]  # each transition, then its alternatives
    share: tuple[float, ...]
    share_error: tuple[float, ...]
    support: tuple[float, ...]
    shift: Floats  # what the transitions add to the covariances
    chi2: float
    dof: int
    label_error: float = 0.0  # the share of cells with a random type, if the fit needs any

    @property
    def is_rejected(self) -> bool:
        return bool(self.dof > 0 and chdtrc(self.dof, self.chi2) < MISFIT)

    @property
    def is_at_bound(self) -> bool:
        return MAX_SHARE in self.share

    @property
    def transitions(self) -> list[Transition]:
        return [Transition(edge, tuple(others)) for edge, *others in self.edges]

    def summary(self) -> str:
        return f"chi-square {self.chi2:,.0f} on {self.dof} degrees of freedom"


def fit(moments: Moments, errors: Floats, start: Hierarchy, apart: Bools, most: int = MOST_TRANSITIONS) -> Fit:
    """The best model with up to `most` transitions. `errors` is what `pair_errors` returns."""
    with stage("Fitting the tree and its transitions"):
        search = Search(moments, errors, apart)
        plain = search.climbed(search.tuned([Model(start)])[0])
        model = _grown(search, [plain, *search.tuned([Model(start)])], most)

        rate, mislabelled, rival = _with_label_error(moments, errors, apart, [plain, model])
        if rate and mislabelled.score(rival) + _LABEL_CHARGE < search.score(model):
            search = mislabelled
            rival = search.revised(search.climbed(rival))
            model = _grown(search, [rival], most - len(rival.edges))
        else:
            rate = 0.0

        each = range(len(model.edges))
        n_parameters = len(model.edges) + sum(map(search.is_from_type, model.edges)) + int(rate > 0)
        return Fit(
            parent=model.tree.parent,
            edges=tuple((model.edges[index], *search.alternatives(model, index)) for index in each),
            share=tuple(map(float, model.shares)),
            share_error=tuple(search.share_errors(model).tolist()) if model.edges else (),
            support=tuple(search.support(model, index, moments.resampled[:SUPPORT_RESAMPLES]) for index in each),
            shift=search.shift(model),
            chi2=float(model.chi2),
            dof=search.spare - n_parameters,
            label_error=rate,
        )


def _grown(search: Search, starts: list[Model], most: int) -> Model:
    """The best single transition is often not one of the best two, so several models are grown side by side."""
    beam = search.best(starts)
    model = beam[0]
    for _ in range(min(most, search.spare - 1)):
        beam = search.best([grown for each in beam if search.may_beat(each, model) for grown in search.grown(each)])
        if not beam or search.score(beam[0]) >= search.score(model):
            break
        model = search.revised(beam[0])
        beam = search.best([model, *beam])
    return model


def _with_label_error(
    moments: Moments, errors: Floats, apart: Bools, models: list[Model]
) -> tuple[float, Search, Model]:
    """The rate of label error that scores best with one of the models, or with one less some of its transitions."""
    fewer = [model.without(index) for model in models for index in range(len(model.edges))]
    bare = [Model(model.tree) for model in models]
    candidates = {model.shape: model for model in (*models, *fewer, *bare)}.values()

    def at(rate: float) -> tuple[Search, Model]:
        search = Search(moments, errors, apart, rate)
        return search, min((search.tuned([model], steps=2)[0] for model in candidates), key=search.score)

    def score(rate: float) -> float:
        search, model = at(rate)
        return search.score(model)

    rate = best_rate(moments.mean, score)
    return rate, *at(rate)
