"""Each conditional against its closed form or a slow, dense oracle, and against a wrong one."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from jaxsampler import conditionals
from jaxsampler.conditionals import hierarchy
from jaxsampler.conditionals.latents import reflect_item_latents
from jaxsampler.numerics.clusters import cluster_sums
from jaxsampler.numerics.signs import latent_ranks

from .montecarlo import has_mean, is_normal_with, products, same_mean

DRAWS = 40_000
RNG = np.random.default_rng(0)
DESIGN = np.vstack([np.ones(9), RNG.normal(size=(2, 9))])
LATENTS = RNG.normal(size=(2, 9))
COVARIANCE = np.array([[1.5, 0.6], [0.6, 0.8]])
PRECISION = np.linalg.inv(COVARIANCE)
VARIANCE = np.array([2.0, 0.3, 0.1])
MEAN = RNG.normal(size=(3, 2))
COEF = RNG.normal(size=(3, 2))
RESIDUALS = LATENTS - COEF.T @ DESIGN


def many(function, *arguments):
    keys = jax.random.split(jax.random.key(1), DRAWS)
    arguments = jax.tree.map(jnp.asarray, arguments)
    return jax.tree.map(np.asarray, jax.jit(jax.vmap(lambda k: function(k, *arguments)))(keys))


def dense_regression(design, variance, mean):
    """The posterior of the flattened coefficients, as one big normal regression."""
    stacked = np.kron(design.T, np.eye(2))
    noise = np.kron(np.eye(design.shape[1]), PRECISION)
    prior = np.kron(np.diag(1 / variance), PRECISION)
    covariance = np.linalg.inv(stacked.T @ noise @ stacked + prior)
    centre = covariance @ (stacked.T @ noise @ LATENTS.T.ravel() + prior @ mean.ravel())
    return centre.reshape(mean.shape), covariance


def test_coefficients():
    draws = many(conditionals.draw_coefficients, DESIGN, LATENTS, COVARIANCE, VARIANCE, MEAN)
    assert is_normal_with(draws, *dense_regression(DESIGN, VARIANCE, MEAN))
    assert not is_normal_with(draws, *dense_regression(DESIGN, 1.2 * VARIANCE, MEAN))


def test_loadings():
    draws = many(conditionals.draw_loadings, DESIGN[1:], LATENTS, COVARIANCE, VARIANCE[1:])
    assert is_normal_with(draws, *dense_regression(DESIGN[1:], VARIANCE[1:], 0 * MEAN[1:]))
    assert not is_normal_with(draws, *dense_regression(DESIGN[1:], VARIANCE[1:], MEAN[1:]))


def test_covariance():
    draws = many(conditionals.draw_covariance, RESIDUALS, COEF, 4.0, COVARIANCE, VARIANCE, MEAN)
    scale = COVARIANCE + RESIDUALS @ RESIDUALS.T + (COEF - MEAN).T / VARIANCE @ (COEF - MEAN)
    right, wrong = stats.invwishart(4 + 9 + 3, scale), stats.invwishart(4 + 9 + 2, scale)
    assert has_mean(draws, right.mean()) and has_mean((draws - right.mean()) ** 2, right.var())
    assert not has_mean(draws, wrong.mean())


def test_joint_regression():
    stacked = np.vstack([DESIGN, RESIDUALS])
    coef, covariance, precision = many(
        conditionals.draw_regression, stacked @ stacked.T, COEF, 13.0, COVARIANCE, VARIANCE, MEAN
    )
    rows = np.linalg.inv(DESIGN @ DESIGN.T + np.diag(1 / VARIANCE))
    centre = rows @ (DESIGN @ LATENTS.T + MEAN / VARIANCE[:, None])
    scale = COVARIANCE + LATENTS @ LATENTS.T + MEAN.T / VARIANCE @ MEAN
    scale -= centre.T @ np.linalg.solve(rows, centre)
    expected = stats.invwishart(13, scale).mean()
    assert has_mean(covariance, expected)
    assert not has_mean(covariance, stats.invwishart(14, scale).mean())
    assert is_normal_with(coef, centre, np.kron(rows, expected))
    assert_allclose(covariance @ precision, np.broadcast_to(np.eye(2), precision.shape), atol=1e-4)


def test_level():
    draws = many(conditionals.draw_level, COEF[0], PRECISION, 0.3, 1.0, 0.5)
    gain = np.linalg.solve(0.5 + 0.3 * COVARIANCE, np.full(2, 0.5))
    assert is_normal_with(draws, 1 + gain @ (COEF[0] - 1), 0.5 - 0.5 * gain.sum())
    assert not has_mean(draws, gain @ COEF[0])
    assert (many(conditionals.draw_level, COEF[0], PRECISION, 0.3, 1.0, 0.0) == 1).all()


@pytest.mark.parametrize("size", [0.3, 4])
def test_slope_scale(size):
    def settle(key, *given):
        def move(tau, key):
            return conditionals.update_slope_scale(key, tau, *given), None

        return jax.lax.scan(move, 1.0, jax.random.split(key, 30))[0]

    slopes = size * COEF
    draws = many(settle, slopes, PRECISION, VARIANCE, 0.5)
    total = 8 + np.trace(slopes @ PRECISION @ slopes.T / VARIANCE)
    exact = 14 * stats.chi2(16).sf(total / 4) / stats.chi2(14).sf(total / 4)
    assert has_mean(total / draws, exact) and not has_mean(total / draws, exact - 0.2)


def test_factors():
    codes, active = np.array([0, 1, 0, 2, 1, 0, 0, 1, 0]), np.arange(9) != 3
    clusters = conditionals.index_clusters(codes)
    draws = many(conditionals.draw_factors, LATENTS, COEF[:2], PRECISION, clusters, active)

    def dense(rows):
        stacked = np.vstack([np.kron(COEF[:2].T, np.eye(3)[code]) for code in codes[rows]])
        noise = np.kron(np.eye(rows.sum()), PRECISION)
        covariance = np.linalg.inv(np.eye(6) + stacked.T @ noise @ stacked)
        return (covariance @ stacked.T @ noise @ LATENTS.T[rows].ravel()).reshape(2, 3), covariance

    assert is_normal_with(draws, *dense(active))
    assert not is_normal_with(draws, *dense(np.ones(9, bool)))

    def again(key, current):
        given = jax.tree.map(jnp.asarray, (LATENTS, COEF[:2], PRECISION, clusters, active))
        return conditionals.draw_factors(key, *given, (current, 0.8))

    reflected = jax.jit(jax.vmap(again))(jax.random.split(jax.random.key(4), DRAWS), draws)
    centre, covariance = dense(active)
    both = np.stack([draws, reflected], axis=1)
    assert is_normal_with(both, np.stack([centre] * 2), np.kron([[1, -0.8], [-0.8, 1]], covariance))
    assert not is_normal_with(both, np.stack([centre] * 2), np.kron(np.eye(2), covariance))


@pytest.mark.parametrize("sizes", [[1], [1] * 40, [16, 17], [5000, 1, 256, 257]])
def test_cluster_sums(sizes):
    codes = RNG.permutation(np.repeat(np.arange(len(sizes)), sizes))
    values = RNG.integers(-9, 9, len(codes))
    found = cluster_sums(
        jnp.asarray(values, float), jax.tree.map(jnp.asarray, conditionals.index_clusters(codes))
    )
    assert_allclose(found, np.bincount(codes, values))


def item_latents(eta, answer):
    repeated = jnp.tile(jnp.array(eta, jnp.float32)[:, None], DRAWS)
    draw = jax.jit(conditionals.draw_item_latents)
    return np.asarray(draw(jax.random.key(2), repeated, jnp.full(DRAWS, answer))).T


@pytest.mark.parametrize("eta", [[0.8, -0.3, 1.2], [5.5, 5.6, 5.7], [20, 20.05, 20.1], [1, 0.5]])
def test_joint_sign_pattern_of_a_no(eta):
    positive = item_latents(eta, 0) > 0
    assert not positive.all(axis=1).any()
    patterns = np.array(list(itertools.product([False, True], repeat=len(eta)))[:-1])
    chances = special.softmax(special.log_ndtr(np.where(patterns, 1, -1) * eta).sum(axis=1))
    seen = (positive[:, None] == patterns).all(axis=2)
    assert has_mean(seen, chances)
    # Independent signs with the right margins are a different distribution.
    margins = chances @ patterns
    assert not has_mean(seen, np.where(patterns, margins, 1 - margins).prod(axis=1))


@pytest.mark.parametrize("answer", [1, 0, -1])
def test_item_latents_against_rejection(answer):
    eta = np.array([0.8, -0.3, 1.2])
    free = eta + RNG.normal(size=(8 * DRAWS, 3))
    kept = free if answer < 0 else free[(free > 0).all(axis=1) == answer]
    draws = item_latents(eta, answer)
    assert same_mean(draws, kept) and same_mean(products(draws), products(kept))
    assert same_mean(draws, free) == (answer < 0)


@pytest.mark.parametrize("answer", [1, 0, -1])
def test_reflected_latents_follow_their_moved_means(answer):
    before, after = [0.8, -0.3, 1.2], [0.2, 0.5, 1.5]
    latents, answers = item_latents(before, answer), jnp.full(DRAWS, answer)

    def reflect(ranked_under):
        old, new = (list(jnp.tile(jnp.array(x)[:, None], DRAWS)) for x in (ranked_under, after))
        ranks = latent_ranks(jnp.asarray(latents.T), old, answers)
        return np.asarray(reflect_item_latents(jax.random.key(5), ranks, new, answers, True, 0.8)).T

    free = after + RNG.normal(size=(8 * DRAWS, 3))
    kept = free if answer < 0 else free[(free > 0).all(axis=1) == answer]
    draws = reflect(before)
    assert same_mean(draws, kept) and same_mean(products(draws), products(kept))
    assert stats.spearmanr(draws[:, 0], latents[:, 0]).statistic < -0.7
    assert not same_mean(reflect(after), kept)


@pytest.mark.parametrize("bound", [3, 5, 6, 8, 20, 100])
def test_item_latents_far_in_the_tail(bound):
    excess = stats.truncnorm(bound, np.inf).mean() - bound
    yes, no = item_latents([-bound], 1), item_latents([bound], 0)
    assert (yes > 0).all() and (no < 0).all()
    assert has_mean(yes, excess) and has_mean(no, -excess)


def test_latents_keep_their_distribution():
    mean, answers = np.array([[0.3, -0.2], [0.5, 0.9]]), np.array([0, 1])
    free = mean + RNG.multivariate_normal([0, 0], COVARIANCE, (40 * DRAWS, 2))
    kept = free[((free > 0).all(axis=1) == answers).all(axis=1)]
    start, reference = kept[:DRAWS], kept[DRAWS:]

    def sweep(precision):
        latents = jnp.asarray(start.transpose(1, 2, 0))
        given = jnp.tile(mean[:, :, None], DRAWS), jnp.stack([precision] * 2)
        draw = jax.jit(conditionals.draw_latents)
        moved = draw(jax.random.key(3), latents, *given, jnp.tile(answers[:, None], DRAWS))
        return np.asarray(moved).transpose(2, 0, 1)

    moved = sweep(PRECISION)
    assert (moved != start).mean() > 0.999
    assert same_mean(moved, reference) and same_mean(products(moved), products(reference))
    assert not same_mean(products(sweep(np.diag(np.diag(PRECISION)))), products(reference))


def test_coefficients_with_a_variance_each():
    variance = np.array([[2.0, 0.1], [0.3, 1.0], [0.05, 0.5]])
    draws = many(conditionals.draw_coefficients, DESIGN, LATENTS, COVARIANCE, variance, MEAN)

    def dense(variance):
        stacked, noise = np.kron(DESIGN.T, np.eye(2)), np.kron(np.eye(9), PRECISION)
        covariance = np.linalg.inv(stacked.T @ noise @ stacked + np.diag(1 / variance.ravel()))
        centre = covariance @ (stacked.T @ noise @ LATENTS.T.ravel() + (MEAN / variance).ravel())
        return centre.reshape(MEAN.shape), covariance

    assert is_normal_with(draws, *dense(variance))
    assert not is_normal_with(draws, *dense(variance[:, ::-1]))


def test_a_level_that_its_intercepts_pin_keeps_its_spread():
    one, first = np.ones(1), np.zeros(1, int)
    given = 0 * COEF[:1], PRECISION, 1e-7 * one, one, (0 * one, 4 * one), (0 * one, first)
    levels, _ = many(
        lambda key, *x: hierarchy.draw_shared_effects(key, hierarchy.centre_prior(*x)), *given
    )
    scores = levels * (PRECISION.sum() / 1e-7) ** 0.5
    assert has_mean(scores**2, 1) and not has_mean(scores**2, 0.9)


def test_shared_effects_and_their_scale():
    variance, typical = np.full(3, 0.05), np.array([0, 0.2, 0.2])
    level_prior = np.array([1.0, 0, 0]), np.array([0.5, 0, 0])
    given = COEF, PRECISION, variance, np.ones(3), level_prior, (typical, np.array([0, 1, 1]))
    levels, scales = many(
        lambda key, *x: hierarchy.draw_shared_effects(key, hierarchy.centre_prior(*x)), *given
    )

    def dense(deviation):
        grid = hierarchy.EFFECT_SCALES
        spreads = [s**2 + (0.05 + (deviation * s) ** 2) * COVARIANCE for s in grid]
        weights = stats.halfcauchy(scale=0.2).pdf(grid) * grid
        weights *= [stats.multivariate_normal(cov=v).pdf(COEF[1:]).prod() for v in spreads]
        means = [
            s**2 * np.linalg.solve(v, COEF[1:].T).sum(0) for s, v in zip(grid, spreads, strict=True)
        ]
        return weights @ np.column_stack([grid, means]) / weights.sum()

    assert (scales[:, 0] == 0).all() and (scales[:, 1] == scales[:, 2]).all()
    found = np.column_stack([scales[:, 1], levels[:, 1:]])
    assert has_mean(found, dense(hierarchy.DEVIATION)) and not has_mean(found, dense(0.5))
