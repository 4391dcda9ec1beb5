"""The one way to make a result's table."""

from typing import Any

import numpy as np
import xarray as xr

_UNITS = {"cells": "cells or reads", "expected": "clones"}


def table(dimension: str, coords: dict[str, Any] | None = None, /, **columns: Any) -> xr.Dataset:
    variables = {}
    for name, values in columns.items():
        array = np.asarray(values)
        attrs = {"units": _UNITS.get(name, "1")} if array.dtype.kind == "f" else {}
        variables[name] = (dimension, array, attrs)
    return xr.Dataset(variables, coords)
