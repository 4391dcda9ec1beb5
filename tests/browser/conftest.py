import pytest
from browser import driver
from support import require


@pytest.fixture(scope="session")
def chromium():
    require(driver.CHROMIUM, "Chromium")
    with driver.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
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
