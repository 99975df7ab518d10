"""The published sampler: every unknown in turn, from its full conditional."""

import jax
import jax.numpy as jnp
from jax import Array

from ..conditionals import (
    draw_factors,
    draw_latents,
    draw_level,
    draw_regression,
    update_slope_scale,
)
from ..model.arrays import (
    Info,
    Model,
    State,
    choose,
    cluster_effects,
    fixed_means,
    full_precision,
    is_supported,
    prior_mean,
    prior_multiplier,
    row_factors,
)
from ..numerics.products import cross_products


def update_parameters(
    key: Array, state: State, model: Model, fixed: Array, reflection: float = 0.0
) -> State:
    """Draw factors, then coefficients, loadings and covariances, then their priors' own unknowns.

    `fixed` is `fixed_means(model, state)`, and `reflection` overrelaxes the factors.
    """
    prior, terms = model.prior, len(model.design)
    factor_keys, regression_keys, level_keys, scale_keys = jax.random.split(key, (4, len(fixed)))
    remainder = jnp.where(model.active[:, None], state.latents - fixed, 0)
    if model.clusters is not None:
        factors = jax.vmap(draw_factors, (0, 0, 0, 0, None, 0, (0, None)))(
            factor_keys,
            remainder,
            state.coef[:, terms:],
            state.precision,
            model.clusters,
            model.active,
            (state.factors, reflection),
        )
        state = state._replace(factors=factors)
        residuals = remainder - cluster_effects(model, state)
        varying = jnp.concatenate([row_factors(model, state), residuals], axis=1)
    else:
        varying = remainder

    cross, inner = cross_products(varying, model.design)
    products = jnp.block([[model.gram, jnp.swapaxes(cross, 1, 2)], [cross, inner]])
    rows = model.gram[:, 0, 0]
    coef, covariance, precision = jax.vmap(draw_regression)(
        regression_keys,
        products,
        state.coef,
        prior.df + rows,
        prior.scale,
        prior.variance * prior_multiplier(model, state),
        prior_mean(state),
    )
    coef, covariance, precision = choose(
        is_supported(covariance, precision),
        (coef, covariance, precision),
        (state.coef, state.covariance, state.precision),
    )
    level = jax.vmap(draw_level)(
        level_keys,
        coef[:, 0],
        precision,
        prior.variance[:, 0],
        prior.level_mean,
        prior.level_variance,
    )
    slope_scale = jax.vmap(update_slope_scale)(
        scale_keys,
        state.slope_scale,
        coef[:, 1:terms],
        precision,
        prior.variance[:, 1:terms],
        prior.slope_spread,
    )
    return State(state.latents, coef, covariance, precision, state.factors, level, slope_scale)


@full_precision
def step(key: Array, state: State, model: Model) -> tuple[State, Info]:
    """Run one sweep of the published sampler, which needs no tuning."""
    latent_key, parameter_key = jax.random.split(key)
    fixed = fixed_means(model, state)
    mean = fixed if model.clusters is None else fixed + cluster_effects(model, state)
    latents = draw_latents(
        latent_key, state.latents, mean, state.precision, model.answers, model.active
    )
    state = update_parameters(parameter_key, state._replace(latents=latents), model, fixed)
    return state, Info(jnp.ones(len(model.answers), latents.dtype))
