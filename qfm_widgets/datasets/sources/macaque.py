"""Barcoded blood of a rhesus macaque at four times after transplantation, from barcodetrackR's example data."""

from typing import Any

from ..download import File, Source, fetch

_COUNTS = "sample_data_ZJ31.txt"
_SHEET = "sample_metadata_ZJ31.txt"
_FOLDER = "datasets/app_sample_data"

SOURCE = Source(
    "dunbarlabNIH/barcodetrackRData",
    "914767cf7c424ef2fb204c5dd080259e4cba976c",
    "MIT licence, copyright 2021 dunbarlabNIH.",
    "Wu et al., Science Immunology (2018)",
    {
        _COUNTS: File(f"{_FOLDER}/{_COUNTS}", "3f358c995bf38ffafeb47b1c410466819f8442e1022161e724c7affaaf550c49"),
        _SHEET: File(f"{_FOLDER}/{_SHEET}", "98e7a17350ffe936cff36d66edf2631098416b5dfeb783846acc31059ada4032"),
    },
)


def load() -> dict[str, Any]:
    """The arguments of `clinc.infer`: reads of 35,417 barcodes in five types, split by month."""
    return {"counts": fetch("macaque", _COUNTS), "samples": fetch("macaque", _SHEET), "by": "months"}
