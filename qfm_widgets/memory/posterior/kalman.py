"""The exact likelihood of pairs of traces, and its gradient: a Kalman filter and one backward pass.

A state is 14 numbers: the means (s, r, S, R) and the covariances (ss, sr, rr, SS, SR, RR, sS, sR, rS, rR) of the
activity and the reporter, in lower case for the first cell and in upper case for the second. Pairs are filtered
LANES at a time, with the pair as the inner loop, so that the compiler can use SIMD.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core import Floats, Ints, inline_kernel, kernel

Numbers = Any  # a tuple of floats

LANES = 16
N_OWN = 6
# What all pairs share: log tau, atanh rho, the camera's variance, the log of the half-life over its usual value, the
# log of the share of its fluctuation that the reporter has at the first frame, and atanh of their correlation there.
TAU, RHO, NOISE, HALF_LIFE, START, ALIKE = range(N_SHARED := 6)
_STATE = 14 * LANES
# Rows of the work array: the means and process noise, the running sums, and the backward pass's own state.
_FIXED = 0
_SUMS = 14
_NOISE_SUM = 28
_FADE_SUM = 29
_BACK = 30
_FRAMES_PER_LOG = 8  # a product of more variances could underflow
_STEP = 1e-5  # of central differences


class Span(NamedTuple):
    """What a stretch of time does to a cell whose activity has unit variance."""

    activity_kept: float
    passed_on: float  # from the activity to the reporter
    reporter_kept: float
    noise_ss: float  # the covariances that are added meanwhile
    noise_sr: float
    noise_rr: float
    aged_sr: float  # the covariances of a cell of that age
    aged_rr: float


@kernel
def span(k: float, gamma: float, t: float, start: float) -> Span:
    """`k` is 1 / tau, `gamma` the reporter's rate of decay, and `start` the share of it that a newborn cell has."""
    a = math.exp(-k * t)
    fade = math.exp(-gamma * t)
    c = gamma / (k + gamma)
    z = abs(gamma - k) * t
    b = gamma * t * max(a, fade) * (-math.expm1(-z) / z if z > 1e-12 else 1.0)
    noise_sr = c - a * (b + fade * c)
    noise_rr = c - b * b - 2 * b * fade * c - fade * fade * c
    aged_sr = c - (1 - start) * a * fade * c
    aged_rr = c - 2 * (1 - start) * b * fade * c - (1 - start * start) * c * fade * fade
    return Span(a, b, fade, 1 - a * a, noise_sr, noise_rr, aged_sr, aged_rr)


@inline_kernel
def _load(rows: Floats, first: int, lane: int) -> Numbers:
    at = first * LANES + lane
    n = LANES
    return (
        rows[at], rows[at + n], rows[at + 2 * n], rows[at + 3 * n], rows[at + 4 * n], rows[at + 5 * n],
        rows[at + 6 * n], rows[at + 7 * n], rows[at + 8 * n], rows[at + 9 * n], rows[at + 10 * n],
        rows[at + 11 * n], rows[at + 12 * n], rows[at + 13 * n],
    )  # fmt: skip


@inline_kernel
def _store(rows: Floats, first: int, lane: int, z: Numbers) -> None:
    at = first * LANES + lane
    n = LANES
    rows[at] = z[0]
    rows[at + n] = z[1]
    rows[at + 2 * n] = z[2]
    rows[at + 3 * n] = z[3]
    rows[at + 4 * n] = z[4]
    rows[at + 5 * n] = z[5]
    rows[at + 6 * n] = z[6]
    rows[at + 7 * n] = z[7]
    rows[at + 8 * n] = z[8]
    rows[at + 9 * n] = z[9]
    rows[at + 10 * n] = z[10]
    rows[at + 11 * n] = z[11]
    rows[at + 12 * n] = z[12]
    rows[at + 13 * n] = z[13]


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
    v = miss - r if seen else 0.0
    weight = (1.0 if seen else 0.0) / variance
    a = sr * weight
    b = rr * weight
    c = rS * weight
    d = rR * weight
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
    one = b * ss + c * sr
    two = b * SS + c * SR
    cross = b * sS + c * rS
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
def _step(row: Floats, shape: Floats, width: int, work: Floats, now: Floats, after: Floats, frame: Numbers) -> None:
    """One frame forwards. Sums the squared innovations, and multiplies up their variances."""
    a, b, c, noise = frame
    for lane in range(width):
        fixed = _load(work, _FIXED, lane)
        one = _observe(_load(now, 0, lane), row[lane] - fixed[0] * shape[lane], noise)
        two = _observe(_swap(one[0]), row[LANES + lane] - fixed[2] * shape[LANES + lane], noise)
        z = _carry(_swap(two[0]), a, b, c)
        _store(after, 0, lane, _plus(z, fixed, (z[0], z[1], z[2], z[3])))
        work[_SUMS * LANES + lane] += one[2] * one[2] * one[3] + two[2] * two[2] * two[3]
        work[(_SUMS + 1) * LANES + lane] *= one[4] * two[4]


@inline_kernel
def _step_back(row: Floats, shape: Floats, width: int, work: Floats, now: Floats, frame: Numbers) -> None:
    """One frame backwards. Sums the slopes in the two log levels, a and b, then twice those in the process noise, then
    those in the camera's variance and in c."""
    a, b, c, noise = frame
    for lane in range(width):
        fixed = _load(work, _FIXED, lane)
        sums = _load(work, _SUMS, lane)
        back = _load(work, _BACK, lane)
        mean1 = fixed[0] * shape[lane]
        mean2 = fixed[2] * shape[LANES + lane]
        one = _observe(_load(now, 0, lane), row[lane] - mean1, noise)
        two = _observe(_swap(one[0]), row[LANES + lane] - mean2, noise)
        s, r, S, R, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = _swap(two[0])
        score = _score(back)
        by_s = _times(score, (a * ss, b * ss + c * sr, a * sS, b * sS + c * sR))
        by_S = _times(score, (a * sS, b * sS + c * rS, a * SS, b * SS + c * SR))
        in_a = back[0] * s + back[2] * S + by_s[0] + by_S[2]
        in_b = back[1] * s + back[3] * S + by_s[1] + by_S[3]
        by_r = _times(score, (a * sr, b * sr + c * rr, a * rS, b * rS + c * rR))
        by_R = _times(score, (a * sR, b * sR + c * rR, a * SR, b * SR + c * RR))
        work[_FADE_SUM * LANES + lane] += back[1] * r + back[3] * R + by_r[1] + by_R[3]
        second = _unobserve(_swap(_flip(_carry(_flip(back), c, b, a))), two[1], two[2], two[3])
        first = _unobserve(_swap(second[0]), one[1], one[2], one[3])
        totals = (sums[0] + first[1] * mean1, sums[1] + second[1] * mean2, sums[2] + in_a, sums[3] + in_b)
        _store(work, _SUMS, lane, _plus(sums, score, totals))
        _store(work, _BACK, lane, first[0])
        work[_NOISE_SUM * LANES + lane] += first[2] + second[2]


@kernel
def _covariances(sds: Numbers, first: Numbers, second: Numbers, of_s: float, of_r: float) -> Numbers:
    """A state of mean 0 from each cell's unit covariances (ss, sr, rr, and rr of the reporter's own noise).

    `of_s` and `of_r` are the correlations between the cells of the activity and of the reporter's own noise.
    """
    s1, s2, r1, r2 = sds
    cross = of_s * s1 * s2
    return (
        0.0, 0.0, 0.0, 0.0,
        s1 * s1 * first[0], s1 * s1 * first[1], s1 * s1 * first[2] + r1 * r1 * first[3],
        s2 * s2 * second[0], s2 * s2 * second[1], s2 * s2 * second[2] + r2 * r2 * second[3],
        cross * first[0], cross * first[1], cross * first[1], cross * first[2] + of_r * r1 * r2 * first[3],
    )  # fmt: skip


@kernel
def _contract(score: Numbers, sds: Numbers, first: Numbers, second: Numbers, of_s: float, of_r: float) -> Numbers:
    """The slopes of <score, _covariances> / 2 in the four log SDs, `of_s` and `of_r`; and last, its value."""
    s1, s2, r1, r2 = sds
    _, _, _, _, ss, sr, rr, SS, SR, RR, sS, sR, rS, rR = score
    in_of_s = s1 * s2 * (sS * first[0] + (sR + rS) * first[1] + rR * first[2])
    in_of_r = r1 * r2 * rR * first[3]
    in_s1 = s1 * s1 * (ss * first[0] + 2 * sr * first[1] + rr * first[2]) + of_s * in_of_s
    in_s2 = s2 * s2 * (SS * second[0] + 2 * SR * second[1] + RR * second[2]) + of_s * in_of_s
    in_r1 = r1 * r1 * rr * first[3] + of_r * in_of_r
    in_r2 = r2 * r2 * RR * second[3] + of_r * in_of_r
    return in_s1, in_s2, in_r1, in_r2, in_of_s, in_of_r, (in_s1 + in_s2 + in_r1 + in_r2) / 2


@kernel
def _units(shared: Floats, usual_gamma: float, t: float, moved: int, by: float) -> Numbers:
    """Over a time t: the transition (a, b, c), the unit noise, and the unit covariances of a cell of that age.

    The shared parameter `moved` is first changed `by` so much.
    """
    k = math.exp(-shared[TAU] - (by if moved == TAU else 0.0))
    slower = math.exp(shared[HALF_LIFE] + (by if moved == HALF_LIFE else 0.0))
    start = math.exp(shared[START] + (by if moved == START else 0.0))
    over = span(k, usual_gamma / slower, t, start)
    left = over.reporter_kept**2
    # The factor `slower` keeps the reporter's noise per frame as it is, since the data fix that at any half-life.
    noise = (over.noise_ss, over.noise_sr, over.noise_rr, slower * (1 - left))
    aged = (1.0, over.aged_sr, over.aged_rr, slower * (1 - (1 - start * start) * left))
    return (over.activity_kept, over.passed_on, over.reporter_kept), noise, aged


@kernel
def _write_slopes(
    work: Floats, lane: int, own: Floats, ages: Floats, gamma: float, shared: Floats, slopes: Floats
) -> None:
    """One pair's `slopes` (N_OWN + N_SHARED), from the sums of the backward pass, its `own` (N_OWN) and `ages` (2)."""
    sds = (math.exp(own[2]), math.exp(own[3]), math.exp(own[4]), math.exp(own[5]))
    rho = math.tanh(shared[RHO])
    alike = math.tanh(shared[ALIKE])
    sums = _load(work, _SUMS, lane)
    birth = _score(_load(work, _BACK, lane))
    slopes[:] = 0.0
    # Each pass moves one parameter up or down. The last moves none, and leaves `later` and `first` as they are.
    for turn in range(7):
        moved = (TAU, HALF_LIFE, START, TAU)[turn // 2]
        by = 0.0 if turn == 6 else _STEP * (1 - 2 * (turn % 2))
        (a, b, c), noise, _ = _units(shared, gamma, 1.0, moved, by)
        one = _units(shared, gamma, ages[0], moved, by)[2]
        two = one if ages[1] == ages[0] else _units(shared, gamma, ages[1], moved, by)[2]
        later = _contract(sums, sds, noise, noise, rho, 0.0)
        first = _contract(birth, sds, one, two, alike, alike)
        if by:
            transition = sums[2] * a + sums[3] * b + work[_FADE_SUM * LANES + lane] * c
            slopes[N_OWN + moved] += (transition + later[6] + first[6]) / (2 * by)
    slopes[0] = sums[0] + sums[1]
    slopes[1] = sums[0] - sums[1]
    for sd in range(4):
        slopes[2 + sd] = later[sd] + first[sd]
    slopes[N_OWN + RHO] = later[4] * (1 - rho * rho)
    slopes[N_OWN + NOISE] = work[_NOISE_SUM * LANES + lane]
    slopes[N_OWN + ALIKE] = (first[4] + first[5]) * (1 - alike * alike)


@kernel
def filter_pairs(
    values: Floats, shapes: Floats, widths: Ints, starts: Ints, ages: Floats,
    gamma: float, own: Floats, shared: Floats, slopes: Floats,
) -> Floats:  # fmt: skip
    """Each pair's log-likelihood (pair,), less the constant. Time is in frames.

    values, shapes : (row, 2 * LANES), the first cells' lanes and then the second cells'; a mean is level times shape
    widths : (row,), how many lanes each row needs
    starts : (block + 1,), the first row of each block of LANES pairs
    ages : (pair, 2), at the first frame
    own : (pair, N_OWN), the mean and half-difference of the log levels, two log sigma_s and two log sigma_r
    shared : (N_SHARED,)
    slopes : (pair, N_OWN + N_SHARED), which receives the gradient unless it has no rows
    """
    rho = math.tanh(shared[RHO])
    alike = math.tanh(shared[ALIKE])
    (a, b, c), unit, _ = _units(shared, gamma, 1.0, TAU, 0.0)
    frame = (a, b, c, shared[NOISE])
    longest = 0
    for block in range(len(starts) - 1):
        longest = max(longest, starts[block + 1] - starts[block])
    out = np.empty(len(own))
    tape = np.empty((longest + 1, _STATE))
    for block in range(len(starts) - 1):
        top = starts[block]
        frames = starts[block + 1] - top
        work = np.zeros((_BACK + 14) * LANES)
        count = min(LANES, len(own) - block * LANES)
        for lane in range(LANES):
            p = block * LANES + min(lane, count - 1)
            sds = (math.exp(own[p, 2]), math.exp(own[p, 3]), math.exp(own[p, 4]), math.exp(own[p, 5]))
            one = _units(shared, gamma, ages[p, 0], TAU, 0.0)[2]
            two = _units(shared, gamma, ages[p, 1], TAU, 0.0)[2]
            levels = (math.exp(own[p, 0] + own[p, 1]), 0.0, math.exp(own[p, 0] - own[p, 1]), 0.0)
            _store(work, _FIXED, lane, levels + _covariances(sds, unit, unit, rho, 0.0)[4:])
            _store(tape[0], 0, lane, _covariances(sds, one, two, alike, alike))
            work[(_SUMS + 1) * LANES + lane] = 1.0
        for t in range(frames):
            _step(values[top + t], shapes[top + t], widths[top + t], work, tape[t], tape[t + 1], frame)
            if t % _FRAMES_PER_LOG == 0 or t == frames - 1:
                for lane in range(count):
                    work[_SUMS * LANES + lane] += math.log(work[(_SUMS + 1) * LANES + lane])
                    work[(_SUMS + 1) * LANES + lane] = 1.0
        for lane in range(LANES):
            if lane < count:
                out[block * LANES + lane] = -work[_SUMS * LANES + lane] / 2
            work[_SUMS * LANES + lane] = work[(_SUMS + 1) * LANES + lane] = 0.0
        if not len(slopes):
            continue
        for t in range(frames - 1, -1, -1):
            _step_back(values[top + t], shapes[top + t], widths[top + t], work, tape[t], frame)
        for lane in range(count):
            p = block * LANES + lane
            _write_slopes(work, lane, own[p], ages[p], gamma, shared, slopes[p])
    return out
