"""The published sampler: every unknown in turn, from its full conditional.

The supplement lists five steps: (1) latents, (2) coefficients, (3) covariances, (4) loadings and
(5) cluster factors. Steps 2 to 4 are one regression, so they are drawn together.
"""

import jax
import jax.numpy as jnp
from jax import Array

from ..conditionals import draw_factors, draw_latents, draw_regression, unlinked, update_slope_scale
from ..conditionals.hierarchy import draw_cell_levels, draw_shared_effects
from ..conditionals.regression import independent_coefficients
from ..model.arrays import Info, Model, State, choose, is_supported
from ..numerics.arguments import public
from ..numerics.linear import diagonal
from ..numerics.normal import open_uniform
from ..numerics.products import cross_products
from . import means
from .gaps import completed, update_gaps
from .sweep import sweep_items


@public
def step(key: Array, state: State, model: Model) -> tuple[State, Info]:
    """Run one sweep of the published sampler, which needs no tuning."""
    latent_key, cell_key, factor_key, regression_key, prior_key, gap_key = jax.random.split(key, 6)
    model = completed(model, state)
    state = update_latents(latent_key, state, model)
    if model.cells is not None:
        state = update_cell_coefficients(cell_key, state, model)
    fixed = means.fixed_means(model, state)
    if model.clusters is not None:
        state = update_factors(factor_key, state, model, fixed, 0.0)
    mean = means.with_cluster_effects(model, state, fixed)
    state = update_regressions(regression_key, state, model, mean)
    state = update_gaps(gap_key, update_priors(prior_key, state, model, 0.0), model)
    return state, Info(jnp.ones(len(model.answers), state.coef.dtype))


def update_latents(key: Array, state: State, model: Model) -> State:
    """Step 1: each item's latents in all blocks, given the other items'."""
    if model.tie_centre is not None or model.exempt is not None or model.excludes is not None:
        return sweep_items(key, state, model)[0]
    mean = means.whole_means(model, state)
    given = state.latents, mean, state.precision, model.answers, model.active
    return state._replace(latents=draw_latents(key, *given))


def update_regressions(key: Array, state: State, model: Model, mean: Array) -> State:
    """Steps 2, 3 and 4: each block's covariance, and given it the coefficients and loadings."""
    residuals = _residuals(model, state, mean)
    varying = jnp.concatenate([means.row_predictors(model, state), residuals], axis=1)
    cross, inner = cross_products(varying, model.design, model.sloped)
    keys = jax.random.split(key, len(mean) + 1)
    drawn = jax.vmap(draw_regression)(
        keys[1:],
        jnp.block([[model.gram, jnp.swapaxes(cross, 1, 2)], [cross, inner]]),
        state.coef,
        model.prior.df + model.gram[:, 0, 0],
        model.prior.scale,
        means.slope_multiplier(model, state) * means.widened_variance(model, state),
        state.level[:, :, None],
    )
    # Two parts of the prior are not conjugate, and so have their say in whether a draw is taken.
    gain = jnp.zeros_like(model.prior.df)
    if model.cells is not None:
        change = _cell_prior(model, state, drawn[1]) - _cell_prior(model, state, state.covariance)
        gain = gain.at[model.report].set(change)
    if model.firmness is not None:
        new, old = (unlinked.log_prior(model.firmness, x[0]) for x in (drawn[2], state.precision))
        gain = gain.at[0].set(new - old)
    threshold = jnp.log(open_uniform(keys[0], gain.shape, gain.dtype))
    accept = is_supported(*drawn[1:]) & (threshold < gain)
    coef, covariance, precision = choose(
        accept, drawn, (state.coef, state.covariance, state.precision)
    )
    return state._replace(coef=coef, covariance=covariance, precision=precision)


def update_factors(
    key: Array, state: State, model: Model, fixed: Array, overrelaxation: float
) -> State:
    """Step 5: each block's cluster factors."""
    assert model.clusters is not None
    factors = jax.vmap(draw_factors, (0, 0, 0, 0, None, 0, (0, None)))(
        jax.random.split(key, len(fixed)),
        state.latents - fixed,
        state.coef[:, model.loadings],
        state.precision,
        model.clusters,
        model.active,
        (state.factors, overrelaxation),
    )
    return state._replace(factors=factors)


def update_cell_coefficients(key: Array, state: State, model: Model) -> State:
    """The rest of step 2: the coefficients of the predictors that differ from item to item."""
    cells, precision = model.cells, state.precision[model.report]
    assert cells is not None
    scale = jnp.sqrt(diagonal(state.covariance[model.report]))
    centre = scale * (cells.mean + cells.sd * state.cell_level[:, None])
    centred = state._replace(cell_coef=centre)
    residuals = _residuals(model, centred, means.whole_means(model, centred))[model.report]
    values = means.cell_values(model, state.latents)
    departures = independent_coefficients(
        jax.random.normal(key, centre.shape, centre.dtype),
        jnp.einsum("jtn,kun->tjuk", values, values) * precision[:, None],
        jnp.sum(values * (precision @ residuals)[:, None], axis=2).T,
        (scale * cells.sd) ** 2,
    )
    return state._replace(cell_coef=centre + departures)


def update_priors(key: Array, state: State, model: Model, overrelaxation: float) -> State:
    """Draw the priors' own unknowns, which the supplement's model does not have."""
    if not any(form.learned for form in model.forms):
        return state
    prior, slopes = model.prior, slice(1, len(model.design))
    level_keys, scale_keys, cell_keys = jax.random.split(key, (3, len(state.coef)))
    level, effect_scale = jax.vmap(draw_shared_effects)(
        level_keys, means.centre_priors(model, state)
    )
    state = state._replace(level=level, effect_scale=effect_scale)
    slope_scale = jax.vmap(update_slope_scale)(
        scale_keys,
        state.slope_scale,
        (state.coef - level[:, :, None])[:, slopes],
        state.precision,
        means.widened_variance(model, state)[:, slopes],
        prior.slope_spread,
    )
    if model.cells is not None:
        departures = means.cell_departures(model, state.cell_coef, state.covariance)
        given = departures, model.cells.level_variance, state.cell_level, overrelaxation
        state = state._replace(cell_level=draw_cell_levels(cell_keys[0], *given))
    return state._replace(slope_scale=slope_scale)


def _residuals(model: Model, state: State, mean: Array) -> Array:
    return jnp.where(model.active[:, None], state.latents - mean, 0)


def _cell_prior(model: Model, state: State, covariance: Array) -> Array:
    """Return the log density of the cell coefficients, which are on the free scale."""
    noise = means.cell_departures(model, state.cell_coef, covariance) - state.cell_level[:, None]
    return -0.5 * jnp.sum(noise**2 + jnp.log(diagonal(covariance[model.report])))
