"""Comparisons whose tolerance is the Monte Carlo error."""

import numpy as np
from scipy import stats

from jaxsampler.run.diagnostics import diagnose


def z_limit(count):
    """The |z| that `count` right answers exceed once in 10,000 runs."""
    return stats.norm.isf(0.00005 / count)


def has_mean(draws, expected):
    """Whether independent draws, along the first axis, have this mean."""
    draws = np.asarray(draws, float)
    error = draws.std(axis=0) / np.sqrt(len(draws))
    return bool(np.all(np.abs(draws.mean(axis=0) - expected) <= z_limit(error.size) * error + 1e-6))


def products(draws):
    flat = np.asarray(draws, float).reshape(len(draws), -1)
    return flat[:, :, None] * flat[:, None]


def is_normal_with(draws, mean, covariance):
    """Whether draws have this mean and, flattened, this covariance."""
    return has_mean(draws, mean) and has_mean(products(np.asarray(draws) - mean), covariance)


def same_mean(first, second):
    """Whether two independent samples share their means."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    error = np.sqrt(first.var(axis=0) / len(first) + second.var(axis=0) / len(second))
    gap = np.abs(first.mean(axis=0) - second.mean(axis=0))
    return bool(np.all(gap <= z_limit(error.size) * error + 1e-6))


def same_posterior(first, second):
    """Whether two runs' draws (chain, draw, ...) share their means."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    variance = sum(
        np.nan_to_num(x.var(axis=(0, 1)) / diagnose(x)["ess_bulk"]) for x in (first, second)
    )
    gap = np.abs(first.mean(axis=(0, 1)) - second.mean(axis=(0, 1)))
    return bool(np.all(gap <= z_limit(gap.size) * np.sqrt(variance) + 1e-6))
