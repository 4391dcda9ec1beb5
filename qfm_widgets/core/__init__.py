"""What every analysis shares: errors, results, seeds, kernels and the runner."""

from .errors import Cancelled, InputError, check_choice, check_count, check_limit, check_number, listing
from .jit import inline_kernel, kernel, vector_kernel
from .names import natural_order
from .progress import Watcher, announce, checkpoint, preview, previews_as, stage, watch
from .result import Record, Result
from .rng import RngLike, seed_from, stream
from .runner import iter_tasks, run_tasks

__all__ = [
    "Cancelled",
    "InputError",
    "Record",
    "Result",
    "RngLike",
    "Watcher",
    "announce",
    "check_choice",
    "check_count",
    "check_limit",
    "check_number",
    "checkpoint",
    "inline_kernel",
    "iter_tasks",
    "kernel",
    "listing",
    "natural_order",
    "preview",
    "previews_as",
    "run_tasks",
    "seed_from",
    "stage",
    "stream",
    "vector_kernel",
    "watch",
]
