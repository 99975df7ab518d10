"""Moves of the cluster factors that leave every latent's mean as it is.

Large clusters pin the product of factors and loadings, and so the conditionals of either barely
move their shift or scale. Only the priors speak to those, and these moves draw from them.
"""

import jax
import jax.numpy as jnp
from jax import Array

from ..model.arrays import Model, State, choose
from ..numerics.linear import canonical_normal, cholesky, diagonal, invert
from ..numerics.normal import normal_quantile, open_uniform
from ..numerics.wishart import bartlett_factor, bartlett_shape


def interweave(key: Array, state: State, model: Model) -> State:
    """Redraw the factors' mean and covariance, compensating in the intercepts and loadings."""
    assert model.clusters is not None
    occupied, rows = model.clusters.occupied, model.loadings
    count, rank = jnp.sum(occupied, dtype=state.coef.dtype), state.factors.shape[1]

    def block(
        key: Array, coef: Array, factors: Array, precision: Array, level: Array, variance: Array
    ) -> tuple[Array, Array]:
        loadings = coef[rows]
        uniform = open_uniform(key, (rank, bartlett_shape(rank)[1] + 2), coef.dtype)

        # Trade the factors' mean against the intercepts.
        weights = loadings @ precision
        energy = weights @ loadings.T
        shift = canonical_normal(
            normal_quantile(uniform[:, 0]),
            count * jnp.eye(rank, dtype=coef.dtype) + energy / variance[0],
            weights @ (coef[0] - level) / variance[0] - jnp.sum(factors, axis=1, where=occupied),
        )
        factors = jnp.where(occupied, factors + shift[:, None], factors)
        coef = coef.at[0].add(-shift @ loadings)

        # Trade their covariance against the loadings: propose it from the factors' own prior.
        old = cholesky(jnp.where(occupied, factors, 0) @ factors.T)
        new = bartlett_factor(uniform[:, 2:], count)
        moved = (old @ invert(new)).T @ loadings
        change = jnp.sum((moved @ precision) * moved, axis=1) - diagonal(energy)
        volume = coef.shape[1] * jnp.log(diagonal(old) / diagonal(new))
        ratio = jnp.sum(jnp.where(variance[rows] > 0, volume - 0.5 * change / variance[rows], 0))
        proposal = (
            coef.at[rows].set(moved),
            jnp.where(occupied, new @ invert(old) @ factors, factors),
        )
        accept = (count > rank) & (jnp.log(uniform[0, 1]) < ratio)
        return choose(accept, proposal, (coef, factors))

    keys = jax.random.split(key, len(state.coef))
    given = state.coef, state.factors, state.precision, state.level[:, 0], model.prior.variance
    coef, factors = jax.vmap(block)(keys, *given)
    return state._replace(coef=coef, factors=factors)
