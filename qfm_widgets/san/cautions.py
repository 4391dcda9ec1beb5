"""What a fit cannot support, in plain words."""

from collections.abc import Iterator
from dataclasses import replace

from ..core import Note, caution, listing
from .model import EVENTS
from .posterior.predictive import NEAR_LIMIT
from .result import SanResult

_POOR_MISFIT = 2


def with_cautions(result: SanResult) -> SanResult:
    return replace(result, notes=(*result.notes, *_on_rates(result), *_on_model(result)))


def _on_rates(result: SanResult) -> Iterator[Note]:
    table, model, most = result.parameters, result.model, result.settings["max_rate"]
    if table is None:
        return
    names, sampled = table.parameter.to_numpy(), "determined" in table
    last = result.likelihood.days[-1]
    if unseen := [name for name in names if model.bounds[model.position(name) // len(EVENTS)] >= last]:
        yield caution("undetermined", f"The data end on day {last:g}, so they say nothing of {listing(unseen, 12)}.")
    if sampled and (loose := [name for name in names[~table.determined.to_numpy()] if name not in unseen]):
        yield caution(
            "undetermined", f"The data do not determine {listing(loose, 12)}: the prior sets much of the range."
        )
    centres = table["median" if sampled else "best"].to_numpy()
    if pressed := [name for name in names[centres > NEAR_LIMIT * most] if name not in unseen]:
        yield (
            caution(
                "at_limit",
                f"{listing(pressed, 12)} lie(s) at the prior's limit of {most:g} a day, which then sets the value. "
                "Often no constant rates suit all days: compare the fit by day, and try other days or intervals.",
            )
        )


def _on_model(result: SanResult) -> Iterator[Note]:
    model, data = result.model, result.data
    if result.misfit > _POOR_MISFIT:
        yield (
            caution(
                "misfit",
                f"The best rates miss the data by {result.misfit:.1f} standard deviations on average, so they may mean "
                "little. Check the founders, the intervals, the fixed rates and reads per cell.",
            )
        )
    if seeded := data.other_founders(model.founders):
        yield caution(
            "founders",
            f"The model starts from {model.founders:,} cells, but {seeded:,} were measured on day 0. Set founders.",
        )
    if (typical := int(data.samples.lineages.median())) > 1.5 * model.labels:
        yield caution(
            "founders",
            f"A typical sample has {typical:,} lineages, more than the model's founders can give. Set founders.",
        )
