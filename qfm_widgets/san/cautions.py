"""What a fit cannot support, in plain words. The notes that follow the present rates are in `fitted`."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ..core import NOT_CONVERGED, Floats, Note, caution, listing
from .estimates import AT_ZERO, NEAR_LIMIT, NO_DATA, WIDE
from .fitted import RateFit
from .model import MAX_SPREAD, PRODUCE
from .result import SanResult

_FASTEST_DIVISION = 3  # a day; about the pace of the quickest mammalian progenitors
_TOP_PERCENT = 2.326  # SDs


def not_converged(rhat: Floats, ess: Floats) -> Note:
    return caution(
        NOT_CONVERGED,
        f"Not converged: R-hat is up to {rhat.max():.3f} and ESS down to {ess.min():.0f}. "
        "Do not rely on the intervals; free fewer rates or raise ess.",
    )


def on_rates(result: RateFit, table: xr.Dataset) -> Iterator[Note]:
    def with_doubt(doubt: str) -> list[str]:
        return list(table.parameter.to_numpy()[table.doubt.to_numpy() == doubt])

    if unseen := with_doubt(NO_DATA):
        last = result.likelihood.days[-1]
        yield caution("undetermined", f"The data end on day {last:g}, so they say nothing of {listing(unseen, 12)}.")
    if loose := with_doubt(WIDE):
        yield caution(
            "undetermined", f"The data do not determine {listing(loose, 12)}: the prior sets much of the range."
        )
    if "high" in table and (zero := with_doubt(AT_ZERO)):
        yield caution(
            "undetermined", f"The best value of {listing(zero, 12)} is 0, so the data give only an upper bound."
        )


def on_model(result: SanResult) -> Iterator[Note]:
    model = result.model
    if seeded := result.data.other_founders(model.founders):
        yield caution(
            "founders",
            f"The model starts from {model.founders:,} cells, but {seeded:,} were measured on day 0. Set founders.",
        )
    if (typical := int(result.data.samples.lineages.median())) > 1.5 * model.labels:
        yield caution(
            "founders",
            f"A typical sample has {typical:,} lineages, more than the model's founders can give. Set founders.",
        )
    if result.varied.fits_spread and model.spread > NEAR_LIMIT * MAX_SPREAD:
        yield caution("undetermined", f"The spread lies at its limit of {MAX_SPREAD:g}, so no rate is determined.")
    fastest = model.all_rates[:, PRODUCE].max() * np.exp(_TOP_PERCENT * model.spread - model.spread**2 / 2)
    if result.neutrality is not None and result.neutrality.verdict == "rejected" and fastest > _FASTEST_DIVISION:
        yield caution(
            "output",
            f"In the top 1% of lineages an A-cell gives over {fastest:.0f} cells a day, more than one cell can by "
            "dividing. Read A->AN as output that includes the divisions of its offspring, not as a division rate.",
        )
