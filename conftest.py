"""Settings for the tests, the doctests and the notebooks alike."""

import os
from pathlib import Path

# The notebooks' last parts run on the authors' files where these lie beside the checkout.
_SHARED = Path(__file__).resolve().parents[1] / "shared"
if _SHARED.is_dir():
    os.environ["QFM_DATA_DIR"] = os.pathsep.join([str(_SHARED / "data"), str(_SHARED / "real")])
# The tests run in several processes, which would otherwise each start a pool of BLAS threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
