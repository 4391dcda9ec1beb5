"""The model's time, from 0 to 1, and the user's."""

from dataclasses import dataclass

from ..core import Floats, InputError, check_number

RELATIVE_TIME = "fraction of the experiment"


@dataclass(frozen=True)
class Clock:
    """Turns the model's time into the user's."""

    total_time: float | None
    start_time: float = 0.0
    time_unit: str = "day"

    def __post_init__(self) -> None:
        check_number("start_time", self.start_time, 0, 1e12)
        if self.total_time is not None:
            check_number("total_time", self.total_time, 1e-9, 1e12)
        elif self.start_time:
            raise InputError("start_time needs total_time, how long barcoding ran. Without both, time is relative.")

    @property
    def span(self) -> float:
        return float(self.total_time or 1.0)

    @property
    def unit(self) -> str:
        return RELATIVE_TIME if self.total_time is None else str(self.time_unit)

    def __call__(self, relative: Floats) -> Floats:
        return self.start_time + self.span * relative

    def relative(self, time: Floats) -> Floats:
        return (time - self.start_time) / self.span
