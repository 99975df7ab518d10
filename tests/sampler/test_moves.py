"""The collapsed kernel's parts. A wrong gradient, or a move that does nothing, passes Geweke."""

import geweke
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from jaxsampler.kernels import centres, means
from jaxsampler.kernels import item as one
from jaxsampler.kernels.interweave import interweave
from jaxsampler.kernels.shifts import required, shift_rows
from jaxsampler.numerics.signs import Tilt

from .montecarlo import has_mean, is_normal_with

KEYS = jax.random.split(jax.random.key(0), 4000)


def drawn(case):
    """A state from the prior, and a model whose answers it gave."""
    model, centres = geweke.small_model(**geweke.CASES[case])
    state = jax.tree.map(lambda x: x[0], geweke.draw_parameters(np.random.default_rng(0), model, 9))
    return jax.jit(geweke.draw_data)(KEYS[0], state, model, centres)


def many(move, *given):
    return jax.device_get(jax.jit(jax.vmap(lambda key: move(key, *given)))(KEYS))


@pytest.mark.parametrize("case", geweke.CASES)
def test_evaluate_against_a_plain_formula_and_its_gradient(case):
    state, model = drawn(case)
    varying, parameters = one.begin(model, state)
    odds = jnp.linspace(0.3, 3, model.answers.shape[1])
    tilt = None if model.tie_centre is None else Tilt(model.report, odds)
    quadratic, item = one.prior_precision(model, state), jnp.int32(1)
    given = one.hold(model, state, item, varying, quadratic)._replace(tilt=tilt)
    start = one.to_position(model, parameters, given)

    def log_terms(position):
        chances = list(norm.cdf(jnp.clip(jnp.stack(one.predict(model, given, position)), -9, 9)))
        reported = 1 if tilt is None else chances.pop(model.report)
        true = jnp.prod(jnp.stack(chances), axis=0)
        no, answers = 1 - true + true * odds * (1 - reported), given.answers
        return jnp.log(jnp.select([answers == 1, answers == 0], [true * reported, no], 1))

    def log_posterior(position):
        return log_terms(position).sum() + one.prior_gain(model, given, start, position)

    point = jax.jit(lambda position: one.evaluate(model, given, position))(start)
    assert_allclose(point.log_terms, jax.jit(log_terms)(start), atol=1e-4)
    assert_allclose(point.gradient, jax.jit(jax.grad(log_posterior))(start), rtol=2e-3, atol=2e-3)


def test_a_widened_root_is_that_of_the_curvature_with_less_prior():
    """It is exact for the last coordinate, whose partner it must take along."""
    curvature, slack = np.array([[9, 2.9], [2.9, 2]], np.float32), jnp.array([0, 0.9])
    root = one.widened(jnp.asarray(np.linalg.inv(np.linalg.cholesky(curvature)).T), slack)
    assert_allclose(root @ root.T, np.linalg.inv(curvature - np.diag(slack)), rtol=1e-4)


def test_rows_are_shifted_by_their_truncated_normal():
    state, model = drawn("probit")
    mean = geweke.means(state, model)
    change = many(shift_rows, state, model, mean).latents[:, 0] - np.asarray(state.latents[0])
    sd, z = np.sqrt(np.diag(state.covariance[0])), np.asarray(state.latents[0])
    shifts = change / sd[:, None]
    assert_allclose(shifts, np.broadcast_to(shifts[:, :1], shifts.shape), atol=1e-3)

    pull = sd @ np.asarray(state.precision[0])
    centre, spread = -pull @ (z - mean[0]) / (pull @ sd), (pull @ sd) ** -0.5
    low = np.where(model.answers == 1, -z / sd[:, None], -np.inf).max(axis=0)
    high = np.where(model.answers == 0, -z / sd[:, None], np.inf).min(axis=0)
    exact = stats.truncnorm((low - centre) / spread, (high - centre) / spread, centre, spread)
    assert has_mean(shifts[:, 0], exact.mean()) and not has_mean(0 * shifts[:, 0], exact.mean())
    assert has_mean((shifts[:, 0] - exact.mean()) ** 2, exact.var())


@pytest.mark.parametrize("case", ["cr-probit, padded", "other designs"])
def test_shifted_rows_keep_the_answers_and_the_tie(case):
    state, model = drawn(case)
    moved = many(shift_rows, state, model, geweke.means(state, model)).latents
    active = np.asarray(model.active)[:, None]
    assert ((moved != np.asarray(state.latents)).mean(axis=0) > 0.99)[
        active & (moved[0] != 0)
    ].all()
    passes = (moved > 0) | ~active
    passes[:, 1] |= False if model.exempt is None else np.asarray(model.exempt)
    assert (passes.all(axis=1) == np.asarray(model.answers))[:, model.answers >= 0].all()
    true = jax.vmap(geweke.is_true, (0, None))(moved, model)
    assert (true == geweke.is_true(state.latents, model))[..., active[1, 0]].all()


@pytest.mark.parametrize("case", ["cr-probit, padded", "other designs", "skips"])
def test_centres_move_with_the_means_and_keep_the_bound_signs(case):
    state, model = drawn(case)
    mean, active = geweke.means(state, model), np.asarray(model.active[1])
    moved, shift = many(lambda key: centres.move_centres(key, state, model, 1, mean[1]))
    change = moved.coef - np.asarray(state.coef)
    free = np.asarray(model.prior.variance[1] > 0)
    assert (change[:, 1, free] != 0).mean() > 0.7 and not change[:, 1, ~free].any()
    assert np.ptp(change, axis=3).max() < 1e-5 and not np.delete(change, 1, axis=1).any()
    after = jax.vmap(geweke.means, (0, None))(moved, model)
    assert np.abs((after - mean)[:, 1] - shift[:, None])[..., active].max() < 1e-4

    positive, negative = required(state.latents, model, 1)
    own = moved.latents[:, 1]
    assert (own[:, positive & active] > 0).all() and (own[:, negative & active] < 0).all()
    assert not own[..., ~active].any() and (own != state.latents[1])[..., active].mean() > 0.99
    assert_array_equal(moved.latents[0, 0], state.latents[0])


def test_the_centres_density_against_quadrature_and_its_gradient():
    state, model = drawn("underreport")
    mean, active = geweke.means(state, model)[1], np.asarray(model.active[1])
    lines = centres.find_lines(state, model, 1, mean)
    predictors = jnp.concatenate([model.design, means.row_predictors(model, state)[1]])
    prior = jax.tree.map(lambda x: x[1], means.centre_priors(model, state))
    change = 0.3 * jax.random.normal(KEYS[1], prior.free.shape) * prior.free
    point = centres.evaluate(lines, predictors, prior, change)

    # The row's joint density, with the free latents following the shift, summed along its line.
    steps = np.linspace(-40, 40, 160_001)[:, None]
    positive, negative = map(np.asarray, required(state.latents, model, 1))
    for row in np.flatnonzero(active):
        z, shift = np.asarray(state.latents[1, :, row], float), float(point.eta[0][row])
        line = np.where(lines.bound[:, row], 1, lines.follow[row])
        moved = z + shift * (1 - line) + steps * line
        density = stats.multivariate_normal(mean[:, row] + shift, state.covariance[1]).pdf(moved)
        allowed = ((moved > 0) | ~positive[:, row]) & ((moved < 0) | ~negative[:, row])
        exact = density[allowed.all(axis=1)].sum() / density.sum()
        assert_allclose(np.exp(point.log_terms[row]), exact, atol=2e-3)

    def log_posterior(change):
        terms = centres.evaluate(lines, predictors, prior, change).log_terms
        return terms.sum() + prior.log_terms(change).sum()

    assert_allclose(point.gradient, jax.grad(log_posterior)(change) * prior.free, atol=2e-3)


def test_interweaving_moves_the_factors_and_keeps_the_means():
    state, model = drawn("probit")
    moved = many(interweave, state, model)
    after = jax.vmap(lambda s: means.with_cluster_effects(model, s, means.fixed_means(model, s)))
    assert np.abs(after(moved) - geweke.means(state, model)).max() < 2e-3

    # Where only the first move was taken, the loadings stand and the shift is plain to see.
    loadings, factors = np.asarray(state.coef[0, model.loadings]), np.asarray(state.factors[0])
    first_only = (moved.coef[:, 0, model.loadings] == loadings).all(axis=(1, 2))
    assert 0.02 < first_only.mean() < 0.98
    shifts = np.linalg.lstsq(loadings.T, (state.coef[0, 0] - moved.coef[:, 0, 0]).T)[0].T
    pull = loadings @ state.precision[0] / geweke.PRIOR.use.intercept_variance
    covariance = np.linalg.inv(geweke.CLUSTERS * np.eye(2) + pull @ loadings.T)
    centre = covariance @ (pull @ (state.coef[0, 0] - state.level[0, 0]) - factors.sum(axis=1))
    assert is_normal_with(shifts, centre, covariance)
    assert not is_normal_with(shifts, centre, 1.3 * covariance)
