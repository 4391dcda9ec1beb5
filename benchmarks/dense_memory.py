"""The memory model's likelihood as a dense Gaussian process: the baseline, and the filter's plain twin."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, expm, solve_continuous_lyapunov, toeplitz

from qfm_widgets.memory import Model, Traces


def dense_problems(
    traces: Traces, model: Model, mu: np.ndarray, sigma_s: np.ndarray, sigma_r: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each pair, the covariance of its values and their departures from the mean."""
    k, gamma, values = 1 / model.tau_s, model.gamma, traces.values.to_numpy()
    drift = np.kron(np.eye(2), [[-k, 0], [gamma, -gamma]])
    powers = expm(drift * traces.frame_interval * np.arange(values.shape[-1] + int(traces.ages.max()))[:, None, None])
    reporters, out = powers[: values.shape[-1], [1, 3]], []
    for pair, ages in enumerate(traces.ages.astype(int)):
        noise = np.diag(2 * np.column_stack([k * sigma_s[pair] ** 2, gamma * sigma_r[pair] ** 2]).ravel())
        noise[0, 2] = noise[2, 0] = 2 * k * model.rho * sigma_s[pair].prod()
        steady, start = solve_continuous_lyapunov(drift, -noise), np.zeros((4, 4))
        for cell, age in enumerate(ages):
            own = np.s_[2 * cell : 2 * cell + 2, 2 * cell : 2 * cell + 2]
            shortfall = steady[own] * (np.outer([1, 0.5], [1, 0.5]) - 1)
            start[own] = steady[own] + powers[age][own] @ shortfall @ powers[age][own].T
        frames = [np.flatnonzero(~np.isnan(trace)) for trace in values[pair]]
        lagged = reporters @ steady[:, [1, 3]]
        blocks = [[toeplitz(lagged[:, i, j], lagged[:, j, i])[frames[i]][:, frames[j]] for j in (0, 1)] for i in (0, 1)]
        rows = np.vstack([reporters[frames[cell], cell] for cell in (0, 1)])
        covariance = np.block(blocks) + rows @ (start - steady) @ rows.T + model.noise**2 * np.eye(len(rows))
        means = [mu[pair, i] * (1 - np.exp(-gamma * traces.frame_interval * (frames[i] + ages[i])) / 2) for i in (0, 1)]
        miss = np.concatenate([values[pair, i, frames[i]] - means[i] for i in (0, 1)])
        out.append((covariance, miss))
    return out


def dense_log_likelihood(problems: list[tuple[np.ndarray, np.ndarray]]) -> list[float]:
    out = []
    for covariance, miss in problems:
        factor = cho_factor(covariance, check_finite=False)
        squares = miss @ cho_solve(factor, miss, check_finite=False)
        out.append(-(squares + len(miss) * np.log(2 * np.pi)) / 2 - np.log(np.diag(factor[0])).sum())
    return out
