"""Names as the SAN figures show them."""

from ...san import SanResult


def rate_label(name: str) -> str:
    """A rate's name in print.

    >>> rate_label("S->0 0-3")
    'S→∅, days 0–3'
    """
    event, interval = name.split()
    return f"{event.replace('->0', '->∅').replace('->', '→')}, days {interval.replace('-', '–')}"


def sample_labels(result: SanResult) -> list[str]:
    """What a selection calls each organoid: its name, with the day if names repeat across days."""
    names, days = (result.data.samples[column].to_numpy().tolist() for column in ("name", "day"))
    if len(set(names)) == len(names):
        return list(names)
    return [f"{name} (day {day:g})" for name, day in zip(names, days, strict=True)]
