"""What posterior/simd.py assumes of numba and llvmlite. If an upgrade breaks these, it has broken the sampler."""

import numba
import numpy as np
import pytest

from qfm_widgets.phylotime.posterior import simd

compiled = numba.njit  # noqa: TID251  (without the cache, which would hide a change in numba)


def test_each_operation_does_what_numpy_does_in_every_lane():
    @compiled
    def apply(values, out):
        a = simd.load(values, (1, 0))
        b = simd.load(values, (np.int32(0), np.uint8(1)))
        simd.store(out, (0,), (a + b) * (a - 2) / (3.0 - b))
        simd.store(out, (1,), simd.if_equal(a, b, 7, a))
        simd.store(out, (2,), simd.at_most(simd.at_least(a, 0.3), b))
        simd.store(out, (3,), simd.log2(a))
        simd.store(out, (4,), simd.spread(5))
        return simd.lane_sum(a), simd.positive_bits(a - b)

    values = np.random.default_rng(0).random((2, 2, simd.WIDTH), np.float32)
    a, b = values[1, 0], values[0, 1]
    b[::3] = a[::3]
    out = np.zeros((6, simd.WIDTH), np.float32)
    total, bits = apply(values, out)
    expected = [(a + b) * (a - 2) / (3 - b), np.where(a == b, 7, a), np.minimum(np.maximum(a, 0.3), b), np.log2(a)]
    assert out[:4] == pytest.approx(np.array(expected), abs=3e-5)
    assert (out[4] == 5).all()
    assert not out[5].any()
    assert total == pytest.approx(a.sum())
    assert bits == (a > b) @ 2 ** np.arange(simd.WIDTH)


@pytest.mark.parametrize("array", [np.zeros((2, 16)), np.zeros((2, 32), np.float32)[:, ::2]])
def test_an_array_of_another_type_or_layout_is_refused(array):
    with pytest.raises(numba.TypingError):
        compiled(lambda values: simd.lane_sum(simd.load(values, (0,))))(array)
