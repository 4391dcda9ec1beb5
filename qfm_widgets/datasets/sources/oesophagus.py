"""Clones in the lining of the mouse oesophagus, whose basal cells were counted by microscopy."""

import numpy as np
import pandas as pd

from ..download import File, Source, fetch

_FILE = "LineageTracing_OE_Lrig1_dataset.mat"

SOURCE = Source(
    "gp10/pCellDynasts",
    "d153f7a680700a85aed4567a6d6af5cd6a76e410",
    "MIT licence.",
    "Piedrafita et al., Nature Communications (2020)",
    {
        _FILE: File(
            f"Clonal_Lineage_Inference/Datasets/{_FILE}",
            "66a5e2ebcedfa4ce417062c143b6c1b61b02d4e22465f06072eb0b2932e86d2b",
        )
    },
)


def load() -> pd.DataFrame:
    """The table for `san.fit`: `day` and `cells` of the 1,124 clones that still have a basal cell."""
    from scipy.io import loadmat  # slow to import

    stored = loadmat(fetch("oesophagus", _FILE), squeeze_me=True)
    sizes = stored["rx_basal_all"]
    days = np.rint(7 * stored["rtime"]).astype(int)
    clones = pd.DataFrame({"day": np.repeat(days, list(map(len, sizes))), "cells": np.concatenate(sizes).astype(int)})
    return clones[clones.cells > 0].reset_index(drop=True)
