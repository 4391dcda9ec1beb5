"""How one state of a widget leads to the next. Nothing here changes a widget, so any thread may run it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from ..core import InputError, Record
from .controls import Action, Button, Setting, Spec
from .state import Milestone, State, differs

Values = Mapping[str, Any]

_MOST_MILESTONES = 8  # besides the first result; each may hold a posterior


def sparing(updates: Values, done: Collection[str]) -> Values:
    """What one edit brings with it must not undo another that was asked for at the same time."""
    return {name: value for name, value in updates.items() if name not in done}


class Rules:
    """The methods that a widget overrides, and the steps from state to state that the base builds from them."""

    shows: ClassVar[tuple[type[Record], ...]]  # the results that it opens on

    _members: ClassVar[dict[str, Setting | Button]]  # in the order in which the class declares them
    _settings: ClassVar[dict[str, Setting]]
    _parameters: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        members = {name: member for owner in reversed(cls.__mro__) for name, member in vars(owner).items()}
        if "selection" in members:  # last, since other edits may move it
            members["selection"] = members.pop("selection")
        cls._members = {name: member for name, member in members.items() if isinstance(member, Setting | Button)}
        cls._settings = {name: member for name, member in cls._members.items() if isinstance(member, Setting)}
        cls._parameters = tuple(name for name, one in cls._settings.items() if one.effect in ("compute", "adjust"))

    def complete(self, result: Any) -> Any:
        """The result to show, if the one that was given lacks something that the widget draws."""
        return result

    def adopt(self, result: Any) -> dict[str, Any]:
        """The values of the settings that a result stands for. By default, those among its `settings`."""
        return {name: value for name, value in getattr(result, "settings", {}).items() if name in self._parameters}

    def controls(self, state: State) -> Mapping[str, Spec]:
        """Changes to controls that depend on the state: options, items, low, high, label, disabled, hidden, value."""
        return {}

    def edit(self, state: State, name: str, value: Any) -> Values:
        """The new values of all the settings that change when the user sets one. Raise InputError to refuse."""
        return {name: value}

    def slide(self, state: State, name: str, value: Any) -> Values:
        """`edit`, for a change that was made in the browser."""
        return self.edit(state, name, value)

    def compute(self, state: State) -> Any:
        """The result for `state`, from `state.result` and `state.changed`."""
        return state.result

    def settings_for(self, state: State) -> dict[str, Any]:
        """The last result's settings, with the present values of the parameters that share their names."""
        settings = state.result.settings
        return {**settings, **{name: state.values[name] for name in self._parameters if name in settings}}

    def _specs(self, state: State) -> dict[str, Spec]:
        changes = self.controls(state)
        return {name: {**member.spec, **changes.get(name, {})} for name, member in self._members.items()}

    def _resolved(self, state: State) -> State:
        """The state with lapsed choices replaced, and with the values that `controls` dictates."""
        values = {}
        for name, spec in self._specs(state).items():
            if "value" in spec:
                values[name] = spec["value"]
            elif spec.get("kind") == "choice" and len(spec["options"]) and state.values[name] not in spec["options"]:
                values[name] = next(iter(spec["options"]))
        return state.with_values(values)

    def _defaults(self) -> dict[str, Any]:
        return {name: one.default_setting for name, one in self._settings.items()}

    def _first_state(self, result: Any, **call: Any) -> State:
        result = self.complete(result)
        first = Milestone(result, self._defaults() | self.adopt(result), **call)
        state = self._resolved(State(result, first.values, self._parameters_in(first.values), first, (first,)))
        first = replace(first, values=state.values)
        return State(result, first.values, self._parameters_in(first.values), first, (first,))

    def _parameters_in(self, values: Values) -> dict[str, Any]:
        return {name: values[name] for name in self._parameters}

    def _edited(self, state: State, edits: Values, *, in_browser: bool = False) -> State:
        """The state after the user's edits, each checked against the controls as those before it left them."""
        if unknown := [name for name in edits if name not in self._settings]:
            raise TypeError(f"{type(self).__name__} has no trait {unknown[0]!r}.")
        edit = self.slide if in_browser else self.edit
        done: list[str] = []
        for name in (name for name in self._settings if name in edits):
            spec = self._specs(state)[name]
            value = self._settings[name].checked(edits[name], spec)
            if spec.get("kind") == "sliders":
                value = {**state.values[name], **value}
            state = self._updated(state, sparing(edit(state, name, value), done))
            done.append(name)
        return state

    def _updated(self, state: State, updates: Values) -> State:
        """The state with the values that one of the widget's own methods returned, which may include `result`."""
        if "result" in updates:
            state = self._showing(state, updates["result"])
        return self._resolved(state.with_values({name: updates[name] for name in updates if name != "result"}))

    def _showing(self, state: State, result: Any) -> State:
        """The state that goes back to a milestone's result, or else starts afresh from a new one."""
        for milestone in (*state.milestone.chain(), *state.milestones):
            if milestone.result is result:
                return self._at(state, milestone)
        if not isinstance(result, self.shows):
            raise InputError(f"{type(self).__name__} cannot show a {type(result).__name__}.")
        fresh = self._first_state(result, data_names=("result",))
        its_own = {*self._parameters, *self.adopt(fresh.result)}
        return fresh.with_values({name: value for name, value in state.values.items() if name not in its_own})

    def _at(self, state: State, milestone: Milestone) -> State:
        first, *later = state.milestones
        later = [one for one in later if one is not milestone] + [milestone]
        parameters = self._parameters_in(milestone.values)
        used = {name: milestone.values[name] for name in (milestone.action.uses if milestone.action else ())}
        values = {**state.values, **parameters, **used}
        kept = (first, *later[-_MOST_MILESTONES:])
        return State(milestone.result, values, parameters, milestone, kept, state.generation)

    def _computed(self, state: State) -> State:
        """The state with the result of its parameters. A costly result comes back when its settings do."""
        if not state.changed:
            return state
        milestone = next((one for one in reversed(state.milestones) if self._holds(one, state)), None)
        if milestone:
            state = replace(state, result=milestone.result, computed=self._parameters_in(milestone.values))
        state = replace(state, milestone=milestone or state.milestones[0])
        result = self.compute(state) if state.changed else state.result
        return self._resolved(replace(state, result=result, computed=self._parameters_in(state.values)))

    def _holds(self, milestone: Milestone, state: State) -> bool:
        decisive = (name for name in self._parameters if self._settings[name].effect == "compute")
        moved = any(differs(state.values[name], milestone.values[name]) for name in decisive)
        return not moved and not milestone.is_preview

    def _acted(self, state: State, action: Action) -> State:
        """The state after an action has run."""
        made = action.method(self, state)
        if isinstance(made, Mapping):
            return self._computed(self._updated(state, made))
        its_own = {*self._parameters, *action.uses}
        adopted = {name: value for name, value in self.adopt(made).items() if name in its_own}
        previous = state.milestone if action.cumulative else state.milestones[0]
        milestone = Milestone(made, {**state.values, **adopted}, action, state.values, previous)
        return self._resolved(self._at(state, milestone))
