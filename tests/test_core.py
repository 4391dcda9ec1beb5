import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

import qfm_widgets as qw
from qfm_widgets.core import Result, run_tasks, stream
from qfm_widgets.core.blas import one_blas_thread


@dataclass(frozen=True, eq=False, repr=False)
class Toy(Result):
    kind = "test.toy"
    table: xr.Dataset
    names: np.ndarray

    def summary(self):
        return "toy"


def toy():
    table = xr.Dataset(
        {"x": ("row", [1.5, np.nan], {"units": "day"}), "ok": ("row", [True, False])},
        coords={"row": np.array(["001", "é"], dtype=object)},
    )
    return Toy(table, np.array(["NA", ""], dtype=object), settings={"a": (1, 2), "b": {"c": None}}, seed=3)


def draw(task):
    return stream(1, task).random()


def test_a_saved_result_comes_back_whole(tmp_path):
    qw.save(toy(), tmp_path / "toy.nc")
    loaded = qw.load(tmp_path / "toy.nc")
    assert loaded.identical(toy())
    assert loaded.settings == {"a": (1, 2), "b": {"c": None}}
    assert loaded.table.ok.dtype == bool


def test_results_do_not_depend_on_the_threads(monkeypatch):
    threaded = run_tasks(draw, range(20), label="x")
    with ThreadPoolExecutor(3) as executor:
        assert run_tasks(draw, range(20), label="x", executor=executor) == threaded
    monkeypatch.setenv("QFM_THREADS", "1")
    assert run_tasks(draw, range(20), label="x") == threaded


def test_nested_calls_stay_on_the_thread_of_their_task():
    def outer(_):
        return set(run_tasks(lambda _: threading.get_ident(), range(4), label="in")) == {threading.get_ident()}

    assert all(run_tasks(outer, range(3), label="out"))


def test_cancelling_stops_a_job_and_progress_is_reported():
    seen = []

    def on_progress(label, fraction):
        seen.append(fraction)
        if fraction > 0.1:
            watcher.cancel()

    watcher = qw.Watcher(on_progress)
    with pytest.raises(qw.Cancelled), qw.watch(watcher):
        run_tasks(draw, range(100), label="x")
    assert seen == sorted(seen)
    assert seen[-1] < 0.2


def test_blas_has_one_thread_until_the_last_job_ends():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    import_module("scipy.linalg")
    with threadpool_limits(2, user_api="blas"):
        usual, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == usual
        assert run_tasks(lambda _: threads(), range(2), label="Counting") == [{1}, {1}]
        assert threads() == usual
