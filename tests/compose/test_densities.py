import jax
import numpy as np
import pytest
from numpyro.distributions import biject_to
from scipy import stats

import jaxsampler as js
from jaxsampler.compose import MultivariateProbit, TruncatedNormal
from jaxsampler.numerics.normal import truncated_quantile

KEY = jax.random.key(0)
INF = np.inf
LOW, HIGH = np.array(
    [(0, INF), (-INF, 0), (-INF, INF), (-1, 1), (-0.5, 3), (12, INF), (-INF, -30), (20, 20.5)]
).T


def differences(function, *point):
    moves = 1e-6 * np.eye(len(point))
    shifted = [
        [function(*(x + s * h for x, h in zip(point, move, strict=True))) for s in (1, -1)]
        for move in moves
    ]
    return [(up - down) / 2e-6 for up, down in shifted]


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_the_quantiles_slopes_match_scipy(share):
    uniform = np.full(len(LOW), share)
    slopes = jax.jit(jax.vmap(jax.grad(truncated_quantile, (0, 1, 2))))(uniform, LOW, HIGH)
    expected = differences(stats.truncnorm.ppf, uniform, LOW, HIGH)
    np.testing.assert_allclose(slopes, expected, rtol=1e-3, atol=1e-6)


def test_draws_density_and_their_gradients_match_scipy():
    count, loc, scale = 20_000, np.zeros(len(LOW)), np.full(len(LOW), 2.0)

    def ours(loc, scale):
        return TruncatedNormal(loc, scale, low=2 * LOW, high=2 * HIGH)

    def theirs(loc, scale):
        return stats.truncnorm((2 * LOW - loc) / scale, (2 * HIGH - loc) / scale, loc, scale)

    @jax.jit
    def with_slopes(loc, scale, at):
        def both(loc, scale):
            return ours(loc, scale).sample(KEY, (count,)), ours(loc, scale).log_prob(at)

        moves = [(loc + 1, loc), (loc, loc + 1)]
        slopes = [jax.jvp(both, (loc, scale), move)[1][0] for move in moves]
        backward = jax.grad(lambda *x: both(*x)[1].sum(), (0, 1))(loc, scale)
        return *both(loc, scale), slopes, backward

    at = theirs(loc, scale).ppf(0.3)
    draws, density, slopes, gradient = jax.device_get(with_slopes(loc, scale, at))
    assert ((draws > 2 * LOW) & (draws < 2 * HIGH)).all()
    shares = theirs(loc, scale).cdf(draws.astype(float))
    assert min(stats.kstest(own, "uniform").pvalue for own in shares.T) > 1e-4
    np.testing.assert_allclose(density, theirs(loc, scale).logpdf(at), atol=2e-4)
    expected = differences(lambda *x: theirs(*x).logpdf(at), loc, scale)
    np.testing.assert_allclose(gradient, expected, atol=2e-3)
    expected = differences(lambda *x: theirs(*x).ppf(shares[:20]), loc, scale)
    np.testing.assert_allclose(np.array(slopes)[:, :20], expected, atol=0.01)


def test_the_support_follows_the_bounds():
    free = np.array([-3.0, 3.0])
    assert (biject_to(TruncatedNormal(low=5.0).support)(free) > 5).all()
    assert (biject_to(TruncatedNormal(high=-5.0).support)(free) < -5).all()
    assert (abs(biject_to(TruncatedNormal(low=-1.0, high=1.0).support)(free)) < 1).all()
    assert TruncatedNormal(low=5.0).log_prob(4.0) == -np.inf
    with pytest.raises(js.InputError, match="low is 2"):
        TruncatedNormal(low=2, high=1)


def test_probit_draws_follow_its_own_probabilities():
    count, lower = 40_000, np.array([[1, 0], [0.9, 0.6]])
    probit = MultivariateProbit(np.array([0.3, -0.6]), lower, num_points=4096, validate_args=True)

    @jax.jit
    def both(probit):
        patterns = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
        return probit.sample(KEY, (count,)), probit.log_prob(patterns)

    draws, log_prob = jax.device_get(both(probit))
    chances = np.exp(log_prob.astype(float))
    assert chances.sum() == pytest.approx(1, abs=1e-3)
    counts = np.bincount(draws @ [1, 2])
    assert stats.chisquare(counts, count * chances / chances.sum()).pvalue > 1e-3
