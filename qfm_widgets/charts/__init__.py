"""Result in, Altair panel out: one module an analysis, and the theme that they share."""

from .quick_import import import_jsonschema

import_jsonschema()
