"""The form itself: a menu of analyses, each with a page that keeps its files and its result."""

from typing import Any

import ipywidgets

from ..base import AnalysisWidget
from .catalogue import CATALOGUE
from .page import Page


class UploadForm(ipywidgets.VBox):
    """Analyse your own files without code: choose an analysis, upload them, check what was read, and open its widget.

    Attributes
    ----------
    widget : AnalysisWidget or None
        The chosen analysis's widget on the uploaded files, once Analyse has been pressed.

    Examples
    --------
    >>> UploadForm()
    <UploadForm>
    """

    def __init__(self) -> None:
        titles = [(entry.title, name) for name, entry in CATALOGUE.items()]
        self.analysis = ipywidgets.Dropdown(
            options=titles, value="phylotime", description="Analysis", layout={"width": "380px"}
        )
        self._pages: dict[str, Page] = {}
        super().__init__()
        self.analysis.observe(self._turn_page, "value")
        self._turn_page()

    @property
    def page(self) -> Page:
        return self._pages[self.analysis.value]

    @property
    def widget(self) -> AnalysisWidget | None:
        return self.page.widget

    def _turn_page(self, _: Any = None) -> None:
        if self.analysis.value not in self._pages:
            self._pages[self.analysis.value] = Page(CATALOGUE[self.analysis.value])
        self.children = [self.analysis, self.page]

    def __repr__(self) -> str:
        return "<UploadForm>"
