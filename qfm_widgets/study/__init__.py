"""Simulate, infer and score: plan an experiment, or check whether one was large enough."""

from .advice import cheapest
from .pilot import fate_map_of
from .planner import plan
from .saturation import saturation
from .scores import score, state_errors
from .trial import Trial, cell_tree, recover

__all__ = ["Trial", "cell_tree", "cheapest", "fate_map_of", "plan", "recover", "saturation", "score", "state_errors"]
