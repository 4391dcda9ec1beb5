"""One module a widget, the base that they share, and the built bundle."""

from .base import AnalysisWidget
from .compose import link, show

__all__ = ["AnalysisWidget", "link", "show"]
