"""Where a chain starts."""

import jax
import jax.numpy as jnp
from jax import Array

from ..model.arrays import Model, State
from ..numerics.normal import normal_quantile
from ..numerics.signs import MISSING, YES


def init(key: Array, model: Model) -> State:
    """Return a start that is scattered more widely than the posterior, but not absurdly so.

    The latents are `N(0, 1)` truncated to the recorded signs, as in the published sampler, about
    intercepts that give each item its recorded rate.
    """
    prior, dtype = model.prior, model.design.dtype
    blocks, size = prior.variance.shape
    items, rows = model.answers.shape
    clusters = 0 if model.clusters is None else model.clusters.tables[-1].shape[1]
    rank = size - len(model.design)
    counts = (items * rows, size * items, rank * clusters, 1)
    noise = jax.random.normal(key, (blocks, sum(counts)), dtype)
    latents, coef, factors, level = jnp.split(noise, [sum(counts[: k + 1]) for k in range(3)], 1)

    # Levels start low: high ones hide nothing, and there the likelihood gives no direction.
    level = prior.level_mean + jnp.minimum(jnp.sqrt(prior.level_variance), 1.5) * (
        level[:, 0] / 3 - 1
    )
    spread = jnp.minimum(jnp.sqrt(prior.variance), 0.5 / size**0.5).at[:, 0].set(0.2)
    coef = spread[:, :, None] * coef.reshape(blocks, size, items)
    yes = jnp.sum(model.answers == YES, axis=1, dtype=dtype)
    rate = (yes + 0.5) / (jnp.sum(model.answers != MISSING, axis=1, dtype=dtype) + 1)
    first = (jnp.arange(blocks) == 0)[:, None]
    coef = coef.at[:, 0].add(jnp.where(first, normal_quantile(rate), level[:, None]))

    latents = latents.reshape(blocks, items, rows)
    free = latents + coef[:, 0, :, None]
    bound = jnp.where(first[:, :, None] & (model.answers != MISSING), -jnp.abs(free), free)
    latents = jnp.where(model.answers == YES, jnp.abs(latents) + 1e-6, bound)
    identity = jnp.broadcast_to(jnp.eye(items, dtype=dtype), (blocks, items, items))
    return State(
        latents=jnp.where(model.active[:, None], latents, 0),
        coef=coef,
        covariance=identity,
        precision=identity,
        factors=factors.reshape(blocks, rank, clusters),
        level=level,
        slope_scale=jnp.ones_like(level),
    )
