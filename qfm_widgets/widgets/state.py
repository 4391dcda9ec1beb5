"""A widget's state: one immutable snapshot, which any thread may read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .controls import Action


def differs(new: Any, old: Any) -> bool:
    """Whether a value has changed. Two tables or results that are not one object count as different."""
    if new is old:
        return False
    if getattr(new, "shape", ()) or getattr(old, "shape", ()) or hasattr(new, "sizes") or hasattr(old, "sizes"):
        return True
    if hasattr(new, "as_code") and hasattr(old, "as_code"):
        return bool(new.as_code() != old.as_code())
    return bool(new != old)


@dataclass(frozen=True, eq=False)
class Milestone:
    """A result that is worth going back to: the one that the widget opened on, or one that an action made."""

    result: Any
    values: Mapping[str, Any]  # the settings that the result stands for
    # For the result of an action:
    action: "Action | None" = None
    pressed_at: Mapping[str, Any] = field(default_factory=dict)  # the settings when its button was pressed
    previous: "Milestone | None" = None  # what it builds on
    # For the first result, the call that made it. Data stand under their arguments' names, so that no path is shown.
    data_names: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    is_preview: bool = False

    def chain(self) -> list["Milestone"]:
        """The milestones that lead to this one, from the first result on."""
        chain = [self]
        while chain[0].previous:
            chain.insert(0, chain[0].previous)
        return chain


@dataclass(frozen=True, eq=False)
class State:
    """The settings of a widget, with its last result. Each setting is an attribute: `state.fdr`."""

    result: Any
    values: Mapping[str, Any]
    computed: Mapping[str, Any]  # the parameters' values behind `result`
    milestone: Milestone  # the one that `result` comes from
    milestones: tuple[Milestone, ...]  # all that are kept, the first result first
    generation: int = 0  # the number of the newest edit in it

    @property
    def changed(self) -> frozenset[str]:
        """The parameters that `result` does not yet reflect."""
        return frozenset(name for name, old in self.computed.items() if differs(self.values[name], old))

    @property
    def first_result(self) -> Any:
        return self.milestones[0].result

    def with_values(self, values: Mapping[str, Any]) -> "State":
        return replace(self, values={**self.values, **values})

    def __getattr__(self, name: str) -> Any:
        try:
            return self.values[name]
        except KeyError:
            raise AttributeError(name) from None
