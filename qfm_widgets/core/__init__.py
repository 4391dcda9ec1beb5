"""What every analysis shares: errors, results, seeds, kernels and the runner."""

from .arrays import Bools, Floats, Ints, Names
from .errors import Cancelled, InputError, check_choice, check_count, check_limit, check_number, listing
from .jit import inline_kernel, kernel, vector_kernel
from .names import look_alike, natural_order
from .notes import NOT_CONVERGED, Note, caution, cautions_first, counted, remark
from .progress import Watcher, announce, checkpoint, preview, previews_as, stage, watch
from .rerun import keeping_settings
from .result import Record, Result, input_repr, is_simulated, simulated_table
from .rng import RngLike, seed_from, stream
from .runner import iter_tasks, run_tasks

__all__ = [
    "NOT_CONVERGED",
    "Bools",
    "Cancelled",
    "Floats",
    "InputError",
    "Ints",
    "Names",
    "Note",
    "Record",
    "Result",
    "RngLike",
    "Watcher",
    "announce",
    "caution",
    "cautions_first",
    "check_choice",
    "check_count",
    "check_limit",
    "check_number",
    "checkpoint",
    "counted",
    "inline_kernel",
    "input_repr",
    "is_simulated",
    "iter_tasks",
    "keeping_settings",
    "kernel",
    "listing",
    "look_alike",
    "natural_order",
    "preview",
    "previews_as",
    "remark",
    "run_tasks",
    "seed_from",
    "simulated_table",
    "stage",
    "stream",
    "vector_kernel",
    "watch",
]
