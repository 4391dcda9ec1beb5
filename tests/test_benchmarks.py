"""The benchmark's reach. The timings themselves are in benchmarks/."""

from benchmarks import time_api


def test_every_public_function_has_a_timing():
    timed = {case.name for case in time_api.cases(large=False)}
    assert "qw.phylotime.infer" in timed
    assert set(time_api.public_functions()) - timed == set()
