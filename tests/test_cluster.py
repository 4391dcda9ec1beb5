"""Long jobs on a real Dask cluster give what they give on threads, also when a worker is lost."""

import os
import signal

import pytest
from distributed import Client, LocalCluster

import qfm_widgets as qw
from qfm_widgets.fatemap.examples import embryo


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as connected:
        yield connected


def barcodes():
    return qw.datasets.example("fatemap").barcodes


def sweep(**options):
    return qw.study.plan(embryo(), cells_per_type=[5, 10], sites=20, repeats=6, method="quick", rng=0, **options)


def chains(**options):
    truth = qw.san.Model([0, 4], [[0.9, 0, 0.3, 0, 0, 0]], founders=1000)
    tables = qw.san.simulate_experiment(truth, [4], replicates=1, rng=0)
    return qw.san.fit(*tables, model=truth, free=["S->SS 0-4"], ess=100, rng=0, **options)


def search(**options):
    model = qw.hspc.example_model()
    return qw.hspc.find_changes(model, qw.hspc.simulate(model, [3, 14, 56], rng=0), most=1, **options)


JOBS = {
    "pair blocks": lambda **options: qw.phylotime.pair_times(barcodes(), **options),
    "tree chains": lambda **options: qw.phylotime.infer(barcodes()[::10], **options),
    "bootstrap": lambda **options: qw.hspc.bootstrap(qw.hspc.example(), 10, rng=0, **options),
    "sweep": sweep,
    "posterior chains": chains,
    "model search": search,
}


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("job", JOBS)
def test_a_cluster_gives_the_result_of_threads(client, job):
    on_threads, before = JOBS[job](), tasks_run(client)
    assert JOBS[job](executor=client.get_executor()).identical(on_threads)
    assert tasks_run(client) > before


def test_losing_a_worker_midway_changes_nothing(client):
    on_threads, victims = sweep(), list(client.run(os.getpid).values())[:1]

    def kill_one(label, fraction):
        if fraction and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with qw.watch(qw.Watcher(on_progress=kill_one)):
        assert sweep(executor=client.get_executor()).identical(on_threads)
    assert not victims
