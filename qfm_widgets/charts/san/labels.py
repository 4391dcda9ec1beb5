"""Names as the SAN figures show them."""

import re

from ...san import SanResult


def rate_label(name: str) -> str:
    """The name of a rate, or of what follows from the rates, in print.

    >>> rate_label("S->0 0-3")
    'S→∅, days 0–3'
    """
    label = re.sub(r" ([\d.]+)-([\d.]+)$", r", days \1–\2", name).replace("->0", "->∅").replace("->", "→")
    return label[0].upper() + label[1:]


def significant(value: float) -> float:
    """To three figures, since rates span many powers of ten."""
    return float(f"{value:.3g}")


def sample_labels(result: SanResult) -> list[str]:
    """What a selection calls each organoid: its name, with the day if names repeat across days."""
    names, days = (result.data.samples[column].to_numpy().tolist() for column in ("name", "day"))
    if len(set(names)) == len(names):
        return list(names)
    return [f"{name} (day {day:g})" for name, day in zip(names, days, strict=True)]
