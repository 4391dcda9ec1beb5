"""Widgets without a kernel: the self-contained report, and static output in notebooks."""

from .page import report
from .static import static_mode

__all__ = ["report", "static_mode"]
