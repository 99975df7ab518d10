"""Moves of the cluster factors that leave every latent's mean as it is.

Large clusters pin the product of factors and loadings, and so the conditionals of either barely
move their shift or scale. Only the priors speak to those, and these moves draw from them.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from ..conditionals.factors import draw_canonical
from ..model.arrays import Hyperparameters, Model, State, choose, diagonal
from ..numerics.normal import normal_quantile, open_uniform
from ..numerics.wishart import bartlett_factor, bartlett_shape


def _block(key: Array, state: State, prior: Hyperparameters) -> tuple[Array, Array]:
    coef, factors = state.coef, state.factors
    rank, count = factors.shape
    intercepts, loadings = coef[0], coef[-rank:]
    uniform = open_uniform(key, (rank, bartlett_shape(rank)[1] + 2), coef.dtype)

    # Trade the factors' mean against the intercepts.
    weights = loadings @ state.precision
    energy = weights @ loadings.T
    shift = draw_canonical(
        normal_quantile(uniform[:, 0]),
        count * jnp.eye(rank, dtype=coef.dtype) + energy / prior.variance[0],
        weights @ (intercepts - state.level) / prior.variance[0] - jnp.sum(factors, axis=1),
    )
    factors, coef = factors + shift[:, None], coef.at[0].add(-shift @ loadings)
    if count <= rank:
        return coef, factors

    # Trade their covariance against the loadings: propose it from the factors' own prior.
    old = lax.linalg.cholesky(factors @ factors.T)
    new = bartlett_factor(uniform[:, 2:], jnp.asarray(count, coef.dtype))
    moved = solve_triangular(new, old.T @ loadings, lower=True, trans="T")
    variance = prior.variance[-rank:]
    change = jnp.sum((moved @ state.precision) * moved, axis=1) - diagonal(energy)
    volume = coef.shape[1] * jnp.log(diagonal(old) / diagonal(new))
    ratio = jnp.sum(jnp.where(variance > 0, volume - 0.5 * change / variance, 0))
    proposal = coef.at[-rank:].set(moved), new @ solve_triangular(old, factors, lower=True)
    return choose(jnp.log(uniform[0, 1]) < ratio, proposal, (coef, factors))


def interweave(key: Array, state: State, model: Model) -> State:
    """Redraw the factors' mean and covariance, compensating in the intercepts and loadings."""
    keys = jax.random.split(key, len(state.coef))
    coef, factors = jax.vmap(_block)(keys, state, model.prior)
    return state._replace(coef=coef, factors=factors)
