import pytest
from browser import driver
from support import require


@pytest.fixture(scope="module")
def chromium():
    """No wider than a module: while Playwright is open, widgets take its event loop for a kernel's and wait on it."""
    require(driver.CHROMIUM, "Chromium")
    with driver.chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def jupyterlab(chromium, tmp_path_factory):
    with driver.jupyterlab(chromium, tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def lab(jupyterlab):
    """An empty notebook in JupyterLab (`driver.Lab`). The test fails on a console error or an outside request."""
    jupyterlab.clear()
    yield jupyterlab
    assert jupyterlab.errors == []
    assert jupyterlab.blocked == []
