"""When a widget recomputes and redraws: at once for Python, in the background for the browser."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import anywidget
import traitlets

from ..core import InputError
from .lane import Job, Lane
from .view import State, differs


class _ResultTrait(traitlets.TraitType):
    """Reading it waits for work in the background, so that Python never sees a stale result."""

    allow_none = True
    default_value = None

    def get(self, obj: Any, cls: Any = None) -> Any:
        obj._settle()
        return super().get(obj, cls)


class Reactive(anywidget.AnyWidget):
    """Keeps `result` and the drawing in step with the traits that are tagged with an `effect`."""

    result = _ResultTrait()
    _status = traitlets.Dict().tag(sync=True)

    # Draw new parameter values at once, beside the old result, and again when the new result is ready.
    draws_ahead = False

    def __init__(self) -> None:
        self._computing, self._drawing, self._acting = (Lane(self._send_status) for _ in range(3))
        self._result: Any = None
        self._partial: Any = None  # a preview, drawn in place of the result
        self._computed: dict[str, Any] = {}  # the parameters behind the result
        self._error = ""
        self._quiet = False
        super().__init__()
        self._parameters = self.trait_names(effect="compute")
        self._inputs = self.trait_names(effect=lambda effect: effect is not None)
        self.observe(self._on_input, [*self._parameters, *self.trait_names(effect="draw")])

    def compute(self, state: State) -> Any:
        """The result for `state`, from `state.result` and `state.changed`. It may run on another thread."""
        return state.result

    def _render(self, state: State) -> Any:
        raise NotImplementedError

    def _show(self, drawing: Any) -> None:
        raise NotImplementedError

    def state(self) -> State:
        """The present values of the traits, with the last result."""
        values = {name: getattr(self, name) for name in self._inputs}
        changed = (name for name, old in self._computed.items() if differs(values[name], old))
        return State(self._result, values, frozenset(changed))

    def redraw(self) -> None:
        """Draw again, after a change to something that `draw` reads and that is not a trait."""
        self._drawing.drop()
        self._show(self._render(self._drawn_state()))

    def close(self) -> None:
        for lane in (self._computing, self._drawing, self._acting):
            lane.drop()
        super().close()

    def _drawn_state(self) -> State:
        state = self.state()
        if self._partial is not None:
            return replace(state, result=self._partial)
        return state if self.draws_ahead else State(state.result, {**state.values, **self._computed})

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Set traits without setting off a recomputation."""
        before, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = before

    def _set_quietly(self, values: Mapping[str, Any]) -> None:
        with self._quietly(), self.hold_sync():
            for name, value in values.items():
                setattr(self, name, value)

    def _on_input(self, change: Any) -> None:
        if self._quiet:
            return
        if change.name in self._property_lock:  # ipywidgets holds here what the browser has just sent
            self._refresh_later(change.name in self._parameters)
        elif change.name not in self._parameters:
            self.redraw()
        else:
            try:
                self._refresh_now()
            except BaseException:
                self._set_quietly({change.name: change.old})
                raise

    def _refresh_now(self) -> None:
        self._computing.drop()
        state = self.state()
        result = self.compute(state) if state.changed else state.result
        drawing = self._render(State(result, state.values))  # first, so that a failure changes nothing
        self._drawing.drop()
        self._show(drawing)
        self._keep(result, state)

    def _refresh_later(self, recompute: bool = True) -> None:
        if self.draws_ahead or not recompute:
            self._drawing.request(self._draw_job)
        if recompute:
            self._computing.request(self._compute_job)

    def _finish_later(self, work: Callable[[], Any]) -> None:
        """Replace the present result, a preview, by that of `work`."""
        self._computing.request(partial(self._compute_job, work))

    def _compute_job(self, work: Callable[[], Any] | None = None) -> Job:
        state = self.state()

        def done(result: Any) -> None:
            self._keep(result, state)
            self._drawing.request(self._draw_job)

        def compute() -> Any:
            if self.draws_ahead:  # beside a computation, a drawing would spend most of its time waiting for the GIL
                self._drawing.wait()
            return self.compute(state) if state.changed else state.result

        return Job(work or compute, done, self._fail, self._preview)

    def _draw_job(self) -> Job:
        return Job(partial(self._render, self._drawn_state()), self._show, self._say)

    def _act_later(self, work: Callable[[State], Mapping[str, Any]], done: Callable[[], None]) -> None:
        def apply(updates: Mapping[str, Any]) -> None:
            self._take(updates)
            done()
            self._refresh_later()

        self._acting.request(lambda: Job(partial(work, self.state()), apply, self._fail, self._preview))

    def _take(self, updates: Mapping[str, Any]) -> None:
        """Accept what an action returned. A result is taken to reflect the values that come with it."""
        values = {name: value for name, value in updates.items() if name != "result"}
        self._set_quietly(values)
        self._partial = None
        if "result" in updates:
            self._computing.drop()
            settled = {name: getattr(self, name) for name in values}
            self._keep(updates["result"], State(None, {**self._computed, **settled}))

    def _keep(self, result: Any, state: State) -> None:
        self._computed = {name: state.values[name] for name in self._parameters}
        self._result, self._partial, self._error = result, None, ""
        self._send_status()
        self.set_trait("result", result)

    def _preview(self, result: Any) -> None:
        self._partial = result
        self._drawing.request(self._draw_job)

    def _settle(self) -> None:
        if self._trait_values.get("result") is self._result:
            self._computing.finish()

    def _cancel(self) -> None:
        self._computing.drop()
        self._acting.drop()
        self._set_quietly(self._computed)
        self._partial, self._error = None, ""
        self._drawing.request(self._draw_job)

    def _fail(self, error: BaseException) -> None:
        self._say(error)
        if self._partial is not None:
            self._partial = None
            self._drawing.request(self._draw_job)

    def _say(self, error: BaseException) -> None:
        self._error = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if not isinstance(error, InputError):
            logging.getLogger("qfm_widgets").error("%s failed", type(self).__name__, exc_info=error)
        self._send_status()

    def _send_status(self) -> None:
        lanes = (self._acting, self._computing, self._drawing)
        label, fraction = next((lane.progress for lane in lanes if lane.progress), ("", None))
        self._status = {"label": label, "fraction": fraction, "error": self._error, "acting": self._acting.busy}
