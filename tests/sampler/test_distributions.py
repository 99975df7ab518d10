import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import jaxsampler as js
from jaxsampler.numerics.normal import FAR, interval_chance, open_uniform
from jaxsampler.numerics.signs import latent_quantiles, latent_ranks, log_likelihood
from jaxsampler.numerics.tails import scaled_tail, tail_quantile
from jaxsampler.numerics.wishart import bartlett_factor, bartlett_shape

from .montecarlo import has_mean

KEY = jax.random.key(0)


def test_tail_and_its_inverse_match_scipy():
    a = np.concatenate([np.linspace(0, 10, 2001), np.geomspace(10, 1e4, 200)])
    tail = scaled_tail(jnp.asarray(a, jnp.float32))
    assert_allclose(tail, special.erfcx(a / np.sqrt(2)) / 2, rtol=1e-6)
    found = tail_quantile(jnp.asarray(special.log_ndtr(-a), jnp.float32))
    assert_allclose(found, a, rtol=1e-6, atol=1e-6)


def test_interval_chance_and_its_slope_match_scipy():
    bounds = [-FAR, -30, -6, -1, -0.2, 0, 0.5, 3, 3.1, 25, FAR]
    lower, upper = np.array(list(itertools.combinations(bounds, 2)), np.float32).T
    value, slope = interval_chance(jnp.asarray(lower), jnp.asarray(upper))
    lower, upper = lower.astype(float).clip(-60), upper.astype(float).clip(max=60)
    middle, exact = (lower + upper) / 2, stats.truncnorm(lower, upper)
    assert_allclose(value, stats.norm.logpdf(middle) - exact.logpdf(middle), rtol=1e-5, atol=1e-5)
    assert_allclose(slope, -exact.mean(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("bound", [-100, -1, 0, 3, 5, 6, 8, 20, 100])
@pytest.mark.parametrize("side", [1, -1])
def test_truncated_normal_in_float32(bound, side):
    bounds = {"lower": bound} if side == 1 else {"upper": -bound}
    draws = side * np.asarray(js.truncated_normal(KEY, **bounds, shape=(20_000,), dtype="float32"))
    assert draws.dtype == np.float32 and np.isfinite(draws).all() and (draws > bound).all()
    exact = stats.truncnorm(bound, np.inf)
    assert has_mean(draws, exact.mean())
    assert stats.kstest(draws, exact.cdf).pvalue > 1e-4


@pytest.mark.parametrize(("lower", "upper"), [(-0.5, 2), (-3, 0.1), (7, 7.2), (-41, -40)])
def test_two_sided_truncated_normal(lower, upper):
    draws = np.asarray(js.truncated_normal(KEY, lower, upper, (20_000,)))
    assert stats.kstest(draws, stats.truncnorm(lower, upper).cdf).pvalue > 1e-4
    assert stats.kstest(draws, stats.truncnorm(lower + 0.1, upper + 0.1).cdf).pvalue < 1e-4


@pytest.mark.parametrize("df", [4.0, 30.0, 1e6])
def test_bartlett_diagonal_is_chi_square(df):
    uniform = open_uniform(KEY, (40_000, *bartlett_shape(3)), jnp.float32)
    factors = np.asarray(jax.jit(jax.vmap(bartlett_factor, (0, None)))(uniform, df), float)
    for k in range(3):
        assert stats.kstest(factors[:, k, k] ** 2, stats.chi2(df - k).cdf).pvalue > 1e-4
    assert has_mean(factors @ factors.swapaxes(1, 2), df * np.eye(3))


@pytest.mark.parametrize("blocks", [1, 2, 3])
def test_log_likelihood_and_slopes_hold_far_into_the_tails(blocks):
    eta = np.array(list(itertools.product([-30, -6, -0.7, 0.3, 5.5, 25], repeat=blocks))).T

    def exact(eta, answer):
        logs = special.log_ndtr(eta).sum(axis=0)
        return {1: logs, 0: np.log(-np.expm1(logs)), -1: 0 * logs}[answer]

    for answer in (1, 0, -1):
        rows = list(jnp.asarray(eta, jnp.float32))
        value, slopes = jax.jit(log_likelihood)(rows, jnp.full(eta.shape[1], answer))
        assert_allclose(value, exact(eta, answer), rtol=1e-5, atol=1e-6)
        for k, step in enumerate(1e-5 * np.eye(blocks)[:, :, None]):
            slope = (exact(eta + step, answer) - exact(eta - step, answer)) / 2e-5
            assert_allclose(slopes[k], slope, rtol=1e-4, atol=1e-6)


def test_an_inactive_block_changes_nothing():
    eta, answers = jnp.array([-9.0, 0.4, 9.0, 0.4]), jnp.array([1, 1, 0, 0])
    alone, (slope,) = log_likelihood([eta], answers)
    both, (first, second) = log_likelihood([eta, jnp.full(4, FAR)], answers)
    assert_allclose(both, alone, rtol=1e-6)
    assert_allclose(first, slope, rtol=1e-6)
    assert not second.any()


@pytest.mark.parametrize("blocks", [1, 2, 3])
@pytest.mark.parametrize("spread", [1, 6])
def test_ranks_undo_quantiles(blocks, spread):
    rng = np.random.default_rng(blocks)
    eta = list(jnp.asarray(spread * rng.normal(size=(blocks, 5000)), jnp.float32))
    answers = jnp.asarray(rng.integers(-1, 2, 5000))
    uniform = open_uniform(KEY, (blocks, 5000), jnp.float32)
    ranks = latent_ranks(latent_quantiles(uniform, eta, answers), eta, answers)
    # A quantile is good to about 1e-6 of its size, and the density rises with that size.
    assert_allclose(np.stack(ranks), uniform, atol=1e-5 * spread**2)
