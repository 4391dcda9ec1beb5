"""A widget's one queue of requests, and what the browser is told as they are worked off.

`_settled` is the last state that was computed and drawn whole. The queue holds the edits and actions that were asked
for since, and `_wanted`, which the controls show, is the settled state with those edits applied. A job works off the
head of the queue. Edits behind it are applied again to its outcome, so none is lost. While it runs, a second job may
draw a sketch, such as another tab or a preview; a sketch changes no state.
"""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import anywidget
import traitlets

from ..core import Cancelled, InputError
from .controls import Action
from .drawing import Drawing
from .jobs import LOCK, Job
from .request import Request, work_off
from .rules import Rules
from .state import State, differs


class _ResultTrait(traitlets.TraitType):
    """Reading it waits for the edits in the queue, so that Python never sees a stale result."""

    allow_none = True
    default_value = None

    def get(self, obj: Any, cls: Any = None) -> Any:
        return obj._current().result

    def set(self, obj: Any, value: Any) -> None:
        obj._ask_now(Request("result", lambda state: obj._updated(state, {"result": value})))


class Reactive(Rules, anywidget.AnyWidget):
    """Keeps the controls, the picture and `result` to one state."""

    result: Any = _ResultTrait()
    _view = traitlets.Dict().tag(sync=True)
    _heavy = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)

    # Draw new parameter values at once, beside the old result, and again when the new result is ready.
    draws_ahead = False

    def __init__(self, state: State) -> None:
        self._settled = self._picture = self._render(state)
        self._wanted = state
        self._queue: list[Request] = []
        self._generations = itertools.count(1)
        self._job: Job | None = None
        self._batch: list[Request] = []  # the requests that the job works on
        self._sketch: Job | None = None
        self._wants_sketch = False
        self._preview: Any = None  # a partial result, drawn in place of the last one
        self._refused: dict[str, str] = {}
        self._notice = ""
        self._announced = {**state.values, "result": state.result}  # what observers last heard
        self._in_browser = {name: state.values[name] for name, one in self._settings.items() if one.metadata["sync"]}
        self._sent: Drawing | None = None
        super().__init__()
        self._publish()

    def _render(self, state: State) -> Drawing:
        raise NotImplementedError

    def state(self) -> State:
        """The present settings, with the last result."""
        return self._wanted

    def close(self) -> None:
        """Stop the widget's work, and remove it from the page."""
        if hasattr(self, "_queue"):  # a widget that failed to open is closed too
            with LOCK:
                self._withdraw(list(self._queue))
        super().close()

    # Asking

    def _ask_later(self, request: Request) -> None:
        """Work a request off in the background. A refusal is shown in the widget."""
        with LOCK:
            self._try(request)
            self._advance()

    def _try(self, request: Request) -> None:
        try:
            self._enqueue(request)
        except Exception as error:
            self._refuse(request, error)

    def _ask_now(self, request: Request) -> None:
        """Work a request off before returning. A refusal is raised."""
        with LOCK:
            self._forget_messages()
            self._enqueue(request)
        try:
            self._finish(with_actions=request.action is not None)
        finally:
            with LOCK:
                if request.error:
                    self._refused.pop(request.name, None)
                self._advance()
        if request.error:
            raise request.error

    def _enqueue(self, request: Request) -> None:
        before = self._wanted
        after = request.apply(before)
        request.generation = before.generation if request.action else next(self._generations)
        self._wanted = replace(after, generation=request.generation)
        moved = {name for name, value in after.values.items() if differs(value, before.values[name])}
        recomputes = after.result is not before.result or not moved.isdisjoint(self._parameters)
        for running in [other for other in self._queue if other.action]:
            assert running.action
            if request.action or recomputes or not moved.isdisjoint(running.action.uses):
                self._withdraw([running])
                cause = "was pressed" if request.action else "changed"
                self._notice = f"{self._label(running.name)} was stopped, because {self._label(request.name)} {cause}."
        if recomputes:
            self._preview = None
            if self._job:
                self._job.supersede()
        last = self._queue[-1] if self._queue else None
        if request.gesture and last and last.gesture == request.gesture and last not in self._batch:
            self._queue.pop()
        if recomputes:
            self._wants_sketch |= self.draws_ahead
        elif not request.action:
            self._wants_sketch |= self._has_long_work()
        self._queue.append(request)

    def _has_long_work(self) -> bool:
        return bool(self._wanted.changed) or any(request.action for request in self._queue)

    def _withdraw(self, requests: Sequence[Request]) -> None:
        """Take requests out of the queue, and stop the work on them."""
        self._queue = [request for request in self._queue if request not in requests]
        if self._job and any(request in requests for request in self._batch):
            self._job.cancel()
            self._forget_job()

    def _forget_job(self) -> None:
        self._job = None
        self._batch = []
        self._preview = None
        self._sketch = None

    def _cancel(self) -> None:
        """Stop the actions, and take back the edits that wait for a computation. Other edits stay."""
        state = self._settled.state
        costly = []
        for request in self._queue:
            try:
                after = request.apply(state)
            except InputError:  # it needs an edit that is being taken back
                after = None
            if request.action or after is None or after.changed:
                costly.append(request)
            else:
                state = after
        if not costly:
            return
        actions = [self._label(request.name) for request in costly if request.action]
        self._notice = f"{actions[0]} was stopped." if actions else "Stopped. The change was taken back."
        self._withdraw(costly)
        self._replay()

    # Working

    def _current(self) -> State:
        """The state, once its result is up to date. A running action is not waited for."""
        if self._wanted.changed:
            try:
                self._finish(with_actions=False)
            finally:
                with LOCK:
                    self._advance()
        return self._wanted

    def _finish(self, *, with_actions: bool) -> None:
        """Work the queue off on this thread, without the event loop's help."""
        while True:
            with LOCK:
                if not self._queue or (self._queue[0].action and not with_actions):
                    return
                is_new = self._job is None
                job = self._job or self._next_job()
            try:
                if is_new:
                    job.run()
                error = job.outcome.exception()
                if isinstance(error, KeyboardInterrupt) or (
                    isinstance(error, Cancelled) and not job.superseded and is_new
                ):
                    raise error
            except (KeyboardInterrupt, Cancelled):
                with LOCK:
                    self._cancel()
                    self._forget_job()
                raise
            with LOCK:
                if job is self._job:
                    self._accept(job)

    def _advance(self) -> None:
        """Start the jobs that are due, and tell the browser and the observers."""
        if self._wants_sketch and self._sketch is None and self._queue:
            self._wants_sketch = False
            self._sketch = Job(partial(self._render, self._sketched()), self._on_sketch)
            self._sketch.start()
        # The first sketch goes ahead: beside a computation it would spend most of its time waiting for the GIL.
        sketch_first = self._sketch is not None and self._picture is self._settled
        if self._queue and self._job is None and not sketch_first:
            self._next_job().start()
        self._publish()

    def _next_job(self) -> Job:
        edits = list(itertools.takewhile(lambda request: not request.action, self._queue))
        self._batch = edits or self._queue[:1]
        self._job = Job(partial(work_off, self, self._render, self._settled.state, self._batch), self._on_news)
        return self._job

    def _on_news(self, job: Job) -> None:
        if job is not self._job:
            return
        if job.interrupted:
            self._cancel()
        if job is self._job and job.outcome.done():
            self._accept(job)
        elif job is self._job and not job.superseded and job.preview not in (None, self._preview):
            self._preview = job.preview
            self._wants_sketch = True
        self._advance()

    def _accept(self, job: Job) -> None:
        """Take the outcome of the present job. That of any other is never looked at."""
        batch = self._batch
        self._forget_job()
        if isinstance(job.outcome.exception(), Cancelled):  # by a newer edit: the next job does them all
            self._wants_sketch |= self.draws_ahead
            return
        self._queue = self._queue[len(batch) :]
        drawing, errors = job.outcome.result()
        for request, error in errors.items():
            self._refuse(request, error)
        if drawing:
            self._tell_of(drawing.state, batch[0].action)
            self._settled = drawing
        self._replay()

    def _tell_of(self, new: State, action: Action | None) -> None:
        lost = self._settled.state.milestone
        if action:
            self._notice = f"{self._label(action.name)} is done."
        elif lost.action and new.milestone is not lost and lost in new.milestones and not lost.action.cumulative:
            self._notice = (
                f"{self._label(lost.action.name)} was run at other settings. Its result comes back with them."
            )

    def _replay(self) -> None:
        """Apply the waiting requests to the settled state."""
        state = self._settled.state
        for request in list(self._queue):
            try:
                state = replace(request.apply(state), generation=request.generation)
            except Exception as error:
                self._refuse(request, error)
                self._withdraw([request])
        self._wanted = state
        if not self._queue or self._picture.state.generation <= self._settled.state.generation:
            self._picture = self._settled
        self._sketch = None
        self._wants_sketch = self._has_long_work() and state.generation != self._settled.state.generation

    def _sketched(self) -> State:
        """The wanted state as far as it can be drawn without a computation."""
        state = self._wanted
        if self._preview is not None:
            return replace(state, result=self._preview)
        if self.draws_ahead or not state.changed:
            return state
        settled = self._settled.state
        values = {**state.values, **self._parameters_in(settled.values)}
        return self._resolved(replace(settled, values=values, generation=state.generation))

    def _on_sketch(self, job: Job) -> None:
        if job is self._sketch and job.outcome.done():
            self._sketch = None
            if job.outcome.exception() is None:  # otherwise the queue's own job will meet the error, and explain it
                self._picture = job.outcome.result()
            self._advance()

    # Telling

    def _label(self, name: str) -> str:
        spec = self._members[name].spec if name in self._members else {}
        return f"“{spec.get('label', name)}”"

    def _refuse(self, request: Request, error: BaseException) -> None:
        request.error = error
        self._explain(request.name, error)

    def _explain(self, name: str, error: BaseException) -> None:
        if isinstance(error, InputError):
            self._refused[name] = str(error)
        else:
            self._refused[name] = f"{type(error).__name__}: {error}"
            logging.getLogger("qfm_widgets").error("%s failed", type(self).__name__, exc_info=error)

    def _forget_messages(self) -> None:
        self._refused = {}
        self._notice = ""

    def _picture_is(self) -> str:
        shown = self._picture.state
        wanted = self._wanted
        if self._preview is not None and shown.result is not wanted.result and shown.generation == wanted.generation:
            return "provisional"
        is_current = shown.generation == wanted.generation and shown.result is wanted.result and not wanted.changed
        return "current" if is_current else "outdated"

    def _publish(self) -> None:
        values = self._wanted.values
        if unsent := [name for name, value in self._in_browser.items() if differs(values[name], value)]:
            self._in_browser |= {name: values[name] for name in unsent}
            self.send_state(unsent)
        label, fraction = (self._job and self._job.progress) or ("", None)
        with self.hold_sync():
            if self._sent is not self._picture:
                self._sent = self._picture
                heavy = self._picture.contents(heavy=True)
                if not heavy.keys() <= self._heavy.keys():
                    self._heavy = heavy
                self._view = {**self._picture.message, "tables": self._picture.contents(heavy=False)}
            self._status = {
                "picture": self._picture_is(),
                "label": label,
                "fraction": fraction,
                "acting": next((request.name for request in self._queue if request.action), ""),
                "refused": dict(self._refused),
                "notice": self._notice,
            }
        for name in self._announced:
            self._announce(name)

    def _announce(self, name: str) -> None:
        """Call a trait's observers if it has changed. One of them may change the state in turn."""
        state = self._wanted
        if name == "result" and state.changed:
            return
        old = self._announced[name]
        new = state.result if name == "result" else state.values[name]
        if differs(new, old):
            self._announced[name] = new
            change = traitlets.Bunch(name=name, old=old, new=new, owner=self, type="change")
            traitlets.HasTraits.notify_change(self, change)  # a Widget's own would send the value a second time
