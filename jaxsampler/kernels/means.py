"""The latents' means, and the coefficients' prior, at one state."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from ..conditionals.hierarchy import DEVIATION, CentrePrior, centre_prior
from ..conditionals.reporting import log_count
from ..model.arrays import Model, State
from ..numerics.clusters import take
from ..numerics.linear import diagonal
from ..numerics.products import over_items, own_pass
from ..numerics.signs import all_positive

Latents = Sequence[Array] | Array


def true_yes(model: Model, latents: Latents) -> Array:
    """Return where the latents of some items, with the blocks first, say a true "yes".

    An unanswered question counts too. If it did not, a follow-up would raise the tie only where its
    filter was reported, and so seem to explain that.
    """
    return all_positive([latents[k] for k, form in enumerate(model.forms) if form.truthful])


def count_true(model: Model, state: State) -> Float[Array, " row"]:
    """Return each row's number of true "yes" answers."""
    return over_items(true_yes(model, state.latents).astype(state.latents.dtype))


def _row_factors(model: Model, state: State) -> Float[Array, "block rank row"]:
    if model.clusters is None:
        return state.latents[:, :0]
    return jnp.where(model.active[:, None], take(state.factors, model.clusters.codes), 0)


def _report_predictors(model: Model, state: State) -> Float[Array, "extra row"]:
    if model.tie_centre is None:
        return model.own
    tie = own_pass(log_count(count_true(model, state)) - model.tie_centre)
    return jnp.vstack([model.own, tie])


def row_predictors(model: Model, state: State) -> Float[Array, "block other row"]:
    """Return what the rows of `coef` after the design's multiply, and 0 in inactive rows."""
    extra = jnp.where(model.active[:, None], _report_predictors(model, state), 0)
    return jnp.concatenate([_row_factors(model, state), extra], axis=1)


def cell_values(model: Model, latents: Latents, items: Array | slice = slice(None)) -> Array:
    """Return (cell, row) for one item, or for each."""
    assert model.cells is not None
    values, follows = model.cells.values[items], model.cells.follows
    if follows is None:
        return values
    chosen = lax.optimization_barrier(follows[items])
    yes = true_yes(model, [own[chosen] for own in latents]) & (chosen >= 0)[..., None]
    added = (yes & model.active[model.report]).astype(values.dtype)
    return values.at[..., -follows.shape[1] :, :].add(added)


def cell_offsets(model: Model, cell_coef: Array, latents: Latents) -> Array | int:
    """Return what the cell predictors add to the report block's means, as (item, row)."""
    if model.cells is None:
        return 0
    values = cell_values(model, latents)
    return sum(own[:, None] * values[:, t] for t, own in enumerate(cell_coef))


def fixed_means(model: Model, state: State) -> Float[Array, "block item row"]:
    """Return the latents' means without cluster effects."""
    coef, terms = jnp.swapaxes(state.coef, 1, 2), len(model.design)
    means = [
        *(coef[: model.sloped, :, :terms] @ model.design),
        *(coef[model.sloped :, :, :1] * model.design[0]),
    ]
    for t, values in enumerate(_report_predictors(model, state), model.loadings.stop):
        means[model.report] += coef[model.report, :, t, None] * values
    if model.cells is not None:
        means[model.report] += cell_offsets(model, state.cell_coef, state.latents)
    return jnp.stack(means)


def with_cluster_effects(model: Model, state: State, fixed: Array) -> Array:
    """Add `αᵀW` to each row of `fixed`."""
    if model.clusters is None:
        return fixed
    return fixed + jnp.swapaxes(state.coef[:, model.loadings], 1, 2) @ _row_factors(model, state)


def whole_means(model: Model, state: State) -> Float[Array, "block item row"]:
    """Return the latents' means."""
    return with_cluster_effects(model, state, fixed_means(model, state))


def slope_multiplier(model: Model, state: State) -> Float[Array, "block coef"]:
    """Return `τ` for the design's slopes, and 1 for the other rows of `coef`."""
    row = jnp.arange(state.coef.shape[1])
    return jnp.where((row > 0) & (row < len(model.design)), state.slope_scale[:, None], 1)


def widened_variance(model: Model, state: State) -> Float[Array, "block coef"]:
    """Return each row's prior variance about its level, before `τ` multiplies it."""
    return model.prior.variance + (DEVIATION * state.effect_scale) ** 2


def centre_priors(model: Model, state: State) -> CentrePrior:
    """Return each block's `CentrePrior`, along the first axis."""
    prior = model.prior
    return jax.vmap(centre_prior)(
        state.coef,
        state.precision,
        prior.variance,
        slope_multiplier(model, state),
        (prior.level_mean, prior.level_variance),
        (prior.effect_scale, prior.covariate),
    )


def cell_departures(model: Model, cell_coef: Array, covariance: Array) -> Float[Array, "cell item"]:
    """Return how many prior SDs the identified cell coefficients lie from their prior means."""
    assert model.cells is not None
    scale = jnp.sqrt(diagonal(covariance[model.report]))
    return (cell_coef / scale - model.cells.mean) / model.cells.sd
