"""The exact likelihood of pairs of traces, and its gradient: a Kalman filter and one backward pass.

A state is 14 numbers: the means (s, r, S, R) and the covariances (ss, sr, rr, SS, SR, RR, sS, sR, rS, rR) of the
activity and the reporter, in lower case for the first cell and in upper case for the second. Pairs are filtered
LANES at a time, with the pair as the inner loop, so that the compiler can use SIMD.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import inline_kernel, kernel

Floats = NDArray[np.float64]
Numbers = Any  # a tuple of floats

LANES = 16
N_OWN, N_SHARED = 6, 3
_STATE = 14 * LANES
# Rows of the work array: the means and process noise, the running sums, and the backward pass's own state.
_FIXED, _SUMS, _BACK = 0, 14, 29
_FRAMES_PER_LOG = 8
_STEP = 1e-5


@kernel
def span(k: float, gamma: float, t: float) -> Numbers:
    """Over a time t: the transition [[a, 0], [b, C]], the noise (ss, sr, rr) of an activity of unit variance, and
    the covariances (sr, rr) of a cell of that age."""
    a, fade, c, z = math.exp(-k * t), math.exp(-gamma * t), gamma / (k + gamma), abs(gamma - k) * t
    b = gamma * t * max(a, fade) * (-math.expm1(-z) / z if z > 1e-12 else 1.0)
    noise_sr, noise_rr = c - a * (b + fade * c), c - b * b - 2 * b * fade * c - fade * fade * c
    return a, b, fade, 1 - a * a, noise_sr, noise_rr, c - a * fade * c / 2, c - b * fade * c - 0.75 * c * fade * fade


@inline_kernel
def _load(rows: Floats, first: int, lane: int) -> Numbers:
    at, n = first * LANES + lane, LANES
    return (
        rows[at], rows[at + n], rows[at + 2 * n], rows[at + 3 * n], rows[at + 4 * n], rows[at + 5 * n],
        rows[at + 6 * n], rows[at + 7 * n], rows[at + 8 * n], rows[at + 9 * n], rows[at + 10 * n],
        rows[at + 11 * n], rows[at + 12 * n], rows[at + 13 * n],
    )  # fmt: skip


@inline_kernel
def _store(rows: Floats, first: int, lane: int, z: Numbers) -> None:
    at, n = first * LANES + lane, LANES
    rows[at], rows[at + n], rows[at + 2 * n], rows[at + 3 * n], rows[at + 4 * n] = z[0], z[1], z[2], z[3], z[4]
    rows[at + 5 * n], rows[at + 6 * n], rows[at + 7 * n], rows[at + 8 * n] = z[5], z[6], z[7], z[8]
    rows[at + 9 * n], rows[at + 10 * n], rows[at + 11 * n] = z[9], z[10], z[11]
    rows[at + 12 * n], rows[at + 13 * n] = z[12], z[13]


@inline_kernel
def _swap(z: Numbers) -> Numbers:
    s, r, S, R, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = z
    return S, R, s, r, SS, SR, RR, ss, sr, rr, sS, rS, sR, rR


@inline_kernel
def _times(z: Numbers, v: Numbers) -> Numbers:
    """The state's matrix times a vector."""
    _, _, _, _, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = z
    a, b, c, d = v
    return (
        ss * a + sr * b + sS * c + sR * d, sr * a + rr * b + rS * c + rR * d,
        sS * a + rS * b + SS * c + SR * d, sR * a + rR * b + SR * c + RR * d,
    )  # fmt: skip


@inline_kernel
def _observe(z: Numbers, miss: float, noise: float) -> Numbers:
    """Update on the first cell's value less its mean, which is NaN in a gap.

    Returns the state, the gain, the innovation, its inverse variance (0 in a gap) and its variance (1 in a gap).
    """
    s, r, S, R, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = z
    seen = miss == miss
    variance = rr + noise if seen else 1.0
    v, weight = (miss - r if seen else 0.0), (1.0 if seen else 0.0) / variance
    a, b, c, d = sr * weight, rr * weight, rS * weight, rR * weight
    updated = (
        s + a * v, r + b * v, S + c * v, R + d * v, ss - a * sr, sr - a * rr, rr - b * rr,
        SS - c * rS, SR - c * rR, RR - d * rR, sS - a * rS, sR - a * rR, rS - b * rS, rR - b * rR,
    )  # fmt: skip
    return updated, (a, b, c, d), v, weight, variance


@inline_kernel
def _unobserve(z: Numbers, gain: Numbers, v: float, weight: float) -> Numbers:
    """`_observe` backwards. Also returns the slopes in the cell's mean and in the camera's variance."""
    s, r, S, R, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = z
    a, b, c, d = _times(z, gain)
    u = v * weight - (gain[0] * s + gain[1] * r + gain[2] * S + gain[3] * R)
    spread = weight + gain[0] * a + gain[1] * b + gain[2] * c + gain[3] * d
    back = (s, r + u, S, R, ss, sr - a, rr - 2 * b + spread, SS, SR, RR, sS, sR, rS - c, rR - d)
    return back, u, (u * u - spread) / 2


@inline_kernel
def _carry(z: Numbers, a: float, b: float, c: float) -> Numbers:
    """A x and A P A', for A = [[a, 0], [b, c]] in each cell."""
    s, r, S, R, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = z
    one, two, cross = b * ss + c * sr, b * SS + c * SR, b * sS + c * rS
    return (
        a * s, b * s + c * r, a * S, b * S + c * R,
        a * a * ss, a * one, b * one + c * (b * sr + c * rr), a * a * SS, a * two, b * two + c * (b * SR + c * RR),
        a * a * sS, a * (b * sS + c * sR), a * cross, b * cross + c * (b * sR + c * rR),
    )  # fmt: skip


@inline_kernel
def _flip(z: Numbers) -> Numbers:
    """Activity and reporter exchanged, which turns A' into a matrix of `_carry`'s form."""
    s, r, S, R, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = z
    return r, s, R, S, rr, sr, ss, RR, SR, SS, rR, rS, sR, sS


@inline_kernel
def _plus(z: Numbers, w: Numbers, means: Numbers) -> Numbers:
    """The sum of two states' covariances, with these means."""
    return (
        means[0], means[1], means[2], means[3], z[4] + w[4], z[5] + w[5], z[6] + w[6], z[7] + w[7], z[8] + w[8],
        z[9] + w[9], z[10] + w[10], z[11] + w[11], z[12] + w[12], z[13] + w[13],
    )  # fmt: skip


@inline_kernel
def _score(z: Numbers) -> Numbers:
    """From the backward state (r, N), r r' - N: twice the slope in the covariance of the state."""
    s, r, S, R, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = z
    return (
        s, r, S, R, s * s - ss, s * r - sr, r * r - rr, S * S - SS, S * R - SR, R * R - RR,
        s * S - sS, s * R - sR, r * S - rS, r * R - rR,
    )  # fmt: skip


@inline_kernel
def _step(row: Floats, width: int, work: Floats, now: Floats, after: Floats, frame: Numbers) -> None:
    """One frame forwards. Sums the squared innovations, and multiplies up their variances."""
    a, b, c, noise, rise = frame
    for lane in range(width):
        fixed = _load(work, _FIXED, lane)
        one = _observe(_load(now, 0, lane), row[lane] - fixed[0] + fixed[1] * rise, noise)
        two = _observe(_swap(one[0]), row[LANES + lane] - fixed[2] + fixed[3] * rise, noise)
        z = _carry(_swap(two[0]), a, b, c)
        _store(after, 0, lane, _plus(z, fixed, (z[0], z[1], z[2], z[3])))
        work[_SUMS * LANES + lane] += one[2] * one[2] * one[3] + two[2] * two[2] * two[3]
        work[(_SUMS + 1) * LANES + lane] *= one[4] * two[4]


@inline_kernel
def _step_back(row: Floats, width: int, work: Floats, now: Floats, frame: Numbers) -> None:
    """One frame backwards. Sums the slopes in the two log levels, a and b, then twice those in the process noise, then
    that in the camera's variance."""
    a, b, c, noise, rise = frame
    for lane in range(width):
        fixed, sums, back = _load(work, _FIXED, lane), _load(work, _SUMS, lane), _load(work, _BACK, lane)
        mean1, mean2 = fixed[0] - fixed[1] * rise, fixed[2] - fixed[3] * rise
        one = _observe(_load(now, 0, lane), row[lane] - mean1, noise)
        two = _observe(_swap(one[0]), row[LANES + lane] - mean2, noise)
        s, _, S, _, ss, sr, _, SS, SR, _, sS, sR, rS, _ = _swap(two[0])
        score = _score(back)
        by_s = _times(score, (a * ss, b * ss + c * sr, a * sS, b * sS + c * sR))
        by_S = _times(score, (a * sS, b * sS + c * rS, a * SS, b * SS + c * SR))
        in_a, in_b = back[0] * s + back[2] * S + by_s[0] + by_S[2], back[1] * s + back[3] * S + by_s[1] + by_S[3]
        second = _unobserve(_swap(_flip(_carry(_flip(back), c, b, a))), two[1], two[2], two[3])
        first = _unobserve(_swap(second[0]), one[1], one[2], one[3])
        totals = (sums[0] + first[1] * mean1, sums[1] + second[1] * mean2, sums[2] + in_a, sums[3] + in_b)
        _store(work, _SUMS, lane, _plus(sums, score, totals))
        _store(work, _BACK, lane, first[0])
        work[(_SUMS + 14) * LANES + lane] += first[2] + second[2]


@kernel
def _covariances(own: Numbers, first: Numbers, second: Numbers, between: float) -> Numbers:
    """A state of mean 0 from each cell's unit covariances (ss, sr, rr, and rr of the reporter's own noise)."""
    s1, s2, r1, r2 = own
    cross = between * s1 * s2
    return (
        0.0, 0.0, 0.0, 0.0,
        s1 * s1 * first[0], s1 * s1 * first[1], s1 * s1 * first[2] + r1 * r1 * first[3],
        s2 * s2 * second[0], s2 * s2 * second[1], s2 * s2 * second[2] + r2 * r2 * second[3],
        cross * first[0], cross * first[1], cross * first[1], cross * first[2],
    )  # fmt: skip


@kernel
def _contract(score: Numbers, own: Numbers, first: Numbers, second: Numbers, between: float) -> Numbers:
    """The slopes of <score, _covariances> / 2 in the four log SDs and in `between`."""
    s1, s2, r1, r2 = own
    _, _, _, _, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = score
    cross = s1 * s2 * (sS * first[0] + (sR + rS) * first[1] + rR * first[2])
    return (
        s1 * s1 * (ss * first[0] + 2 * sr * first[1] + rr * first[2]) + between * cross,
        s2 * s2 * (SS * second[0] + 2 * SR * second[1] + RR * second[2]) + between * cross,
        r1 * r1 * rr * first[3], r2 * r2 * RR * second[3], cross,
    )  # fmt: skip


@kernel
def _aged(k: float, gamma: float, age: float) -> Numbers:
    """A cell's unit covariances, their slopes in log tau, and what is left of its shortfall at birth."""
    at, up, down = span(k, gamma, age), span(k * (1 - _STEP), gamma, age), span(k * (1 + _STEP), gamma, age)
    slopes = (0.0, (up[6] - down[6]) / (2 * _STEP), (up[7] - down[7]) / (2 * _STEP), 0.0)
    return (1.0, at[6], at[7], 1 - 0.75 * at[2] * at[2]), slopes, at[2] / 2


@kernel
def filter_pairs(
    values: Floats, widths: Any, starts: Any, ages: Floats, gamma: float, own: Floats, shared: Floats, slopes: Floats
) -> Floats:
    """Each pair's log-likelihood, less the constant; and its gradient in `slopes`, unless that has no rows.

    Time is in frames. Block i has the rows `starts[i]:starts[i + 1]` of `values`, each with the first cells' lanes and
    then the second cells', and `widths` says how many lanes a row needs. A row of `own` is the mean and the
    half-difference of the two log levels, the two log SDs of the activity, and those of the reporter. `shared` is
    log tau, atanh rho and the camera's variance.
    """
    k, rho, noise = math.exp(-shared[0]), math.tanh(shared[1]), shared[2]
    at, up, down = span(k, gamma, 1.0), span(k * (1 - _STEP), gamma, 1.0), span(k * (1 + _STEP), gamma, 1.0)
    unit, per = (at[3], at[4], at[5], 1 - at[2] * at[2]), 0.5 / _STEP
    unit_slopes = ((up[3] - down[3]) * per, (up[4] - down[4]) * per, (up[5] - down[5]) * per, 0.0)
    newborn, longest = _aged(k, gamma, 0.0), 0
    for block in range(len(starts) - 1):
        longest = max(longest, starts[block + 1] - starts[block])
    out, tape = np.empty(len(own)), np.empty((longest + 1, _STATE))
    rises = np.ones(longest)
    for t in range(1, longest):
        rises[t] = rises[t - 1] * at[2] if rises[t - 1] > 1e-30 else 0.0
    for block in range(len(starts) - 1):
        rows, needed = values[starts[block] : starts[block + 1]], widths[starts[block] : starts[block + 1]]
        work, count = np.zeros((_BACK + 14) * LANES), min(LANES, len(own) - block * LANES)
        for lane in range(LANES):
            p = block * LANES + min(lane, count - 1)
            sds = (math.exp(own[p, 2]), math.exp(own[p, 3]), math.exp(own[p, 4]), math.exp(own[p, 5]))
            one = _aged(k, gamma, ages[p, 0]) if ages[p, 0] else newborn
            two = _aged(k, gamma, ages[p, 1]) if ages[p, 1] else newborn
            level1, level2 = math.exp(own[p, 0] + own[p, 1]), math.exp(own[p, 0] - own[p, 1])
            noises = _covariances(sds, unit, unit, rho)
            _store(work, _FIXED, lane, (level1, level1 * one[2], level2, level2 * two[2]) + noises[4:])  # noqa: RUF005
            _store(tape[0], 0, lane, _covariances(sds, one[0], two[0], 0.0))
            work[(_SUMS + 1) * LANES + lane] = 1.0
        for t in range(len(rows)):
            _step(rows[t], needed[t], work, tape[t], tape[t + 1], (at[0], at[1], at[2], noise, rises[t]))
            if t % _FRAMES_PER_LOG == 0 or t == len(rows) - 1:
                for lane in range(count):
                    work[_SUMS * LANES + lane] += math.log(work[(_SUMS + 1) * LANES + lane])
                    work[(_SUMS + 1) * LANES + lane] = 1.0
        for lane in range(LANES):
            if lane < count:
                out[block * LANES + lane] = -work[_SUMS * LANES + lane] / 2
            work[_SUMS * LANES + lane] = work[(_SUMS + 1) * LANES + lane] = 0.0
        if not len(slopes):
            continue
        for t in range(len(rows) - 1, -1, -1):
            _step_back(rows[t], needed[t], work, tape[t], (at[0], at[1], at[2], noise, rises[t]))
        for lane in range(count):
            p = block * LANES + lane
            sds = (math.exp(own[p, 2]), math.exp(own[p, 3]), math.exp(own[p, 4]), math.exp(own[p, 5]))
            one = _aged(k, gamma, ages[p, 0]) if ages[p, 0] else newborn
            two = _aged(k, gamma, ages[p, 1]) if ages[p, 1] else newborn
            sums, birth = _load(work, _SUMS, lane), _score(_load(work, _BACK, lane))
            later = _contract(sums, sds, unit, unit, rho)
            first = _contract(birth, sds, one[0], two[0], 0.0)
            slopes[p, 0], slopes[p, 1] = sums[0] + sums[1], sums[0] - sums[1]
            for sd in range(4):
                slopes[p, 2 + sd] = later[sd] + first[sd]
            later_k = _contract(sums, sds, unit_slopes, unit_slopes, rho)
            first_k = _contract(birth, sds, one[1], two[1], 0.0)
            moved = (sums[2] * (up[0] - down[0]) + sums[3] * (up[1] - down[1])) * per
            slopes[p, 6] = moved + (later_k[0] + later_k[1] + first_k[0] + first_k[1]) / 2
            slopes[p, 7], slopes[p, 8] = later[4] * (1 - rho * rho), work[(_SUMS + 14) * LANES + lane]
    return out
