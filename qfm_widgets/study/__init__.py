"""Simulate, infer and score: plan an experiment, or check whether one was large enough."""

from .advice import cheapest
from .pilot import fate_map_of
from .planner import plan
from .saturation import saturation
from .scores import SCORES, match_states, score, state_errors
from .trial import METHODS, Trial, cell_tree, recover

__all__ = [
    "METHODS",
    "SCORES",
    "Trial",
    "cell_tree",
    "cheapest",
    "fate_map_of",
    "match_states",
    "plan",
    "recover",
    "saturation",
    "score",
    "state_errors",
]
