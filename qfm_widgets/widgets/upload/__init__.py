"""A form that takes a biologist from files to any of the widgets, with no code."""

from .form import UploadForm as UploadForm
