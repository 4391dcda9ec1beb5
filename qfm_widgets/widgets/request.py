"""An edit or an action in a widget's queue, and how a job works some of them off."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..core import Cancelled
from .controls import Action
from .drawing import Drawing
from .rules import Rules
from .state import State


@dataclass(eq=False)
class Request:
    name: str  # of the control or button, beside which a refusal is shown
    apply: Callable[[State], State]  # quick, unlike the action
    action: Action | None = None
    gesture: tuple[str, ...] = ()  # of the waiting moves of one slider or mark, only the last is kept
    generation: int = 0
    error: BaseException | None = None


Outcome = tuple[Drawing | None, dict[Request, BaseException]]


def work_off(rules: Rules, render: Callable[[State], Drawing], state: State, batch: list[Request]) -> Outcome:
    """Compute and draw the requests together. If that fails, one at a time, so that only bad ones are refused."""
    try:
        after = state
        for request in batch:
            after = replace(request.apply(after), generation=request.generation)
        after = rules._computed(after)
        if action := batch[0].action:
            after = rules._acted(after, action)
        return render(after), {}
    except Cancelled:
        raise
    except Exception as error:
        if len(batch) == 1:
            return None, {batch[0]: error}
    drawing = None
    errors: dict[Request, BaseException] = {}
    for request in batch:
        drawn, failed = work_off(rules, render, drawing.state if drawing else state, [request])
        drawing = drawn or drawing
        errors |= failed
    return drawing, errors
