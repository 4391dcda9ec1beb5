"""Tables as binary columns, named by their content so that the browser redraws only what changed."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Blob:
    key: str
    size: int
    content: dict[str, Any]
    changes_often: bool  # from the frame's `attrs`; such a table must not bring the other large ones with it


def encode_table(frame: pd.DataFrame) -> Blob:
    columns = [{"name": str(name), **_encode_column(series)} for name, series in frame.items()]
    digest = hashlib.blake2b(digest_size=8)
    size = 0
    for column in columns:
        described = json.dumps([column["name"], column["type"], column.get("levels")]).encode()
        digest.update(described)
        digest.update(column["data"])
        size += len(described) + len(column["data"])
    return Blob(digest.hexdigest(), size, {"length": len(frame), "columns": columns}, "changes_often" in frame.attrs)


def _encode_column(series: pd.Series) -> dict[str, Any]:
    if series.dtype == object:
        series = series.infer_objects()
    if series.dtype == bool:
        return {"type": "bool", "data": series.to_numpy().tobytes()}
    if series.dtype in (np.uint8, np.int32, np.float32):
        return {"type": series.dtype.name, "data": series.to_numpy().tobytes()}
    if pd.api.types.is_numeric_dtype(series):
        return {"type": "float64", "data": series.to_numpy(dtype=float, na_value=np.nan).tobytes()}
    codes, levels = pd.factorize(series)
    return {"type": "text", "data": codes.astype(np.int32).tobytes(), "levels": list(map(str, levels.tolist()))}


class Encoder:
    """Remembers the frames of the last drawing, so that one that is drawn again is not encoded again."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[pd.DataFrame, Blob]] = {}

    def encode(self, frames: list[pd.DataFrame]) -> dict[int, Blob]:
        last = self._last
        self._last = now = {id(frame): last.get(id(frame)) or (frame, encode_table(frame)) for frame in frames}
        return {key: blob for key, (_, blob) in now.items()}
