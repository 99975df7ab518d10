"""One item's parameters in every block, with that item's latents integrated out.

With `w = Ω_j / √Ω_jj` and `δ = B w`, item j is a probit regression on the predictors and on the
other items' latents: `w_j Z_j = xᵀδ − Z_{−j}ᵀw_{−j} + N(0, 1)`. Given the other items, the prior is

    δ ~ N(M w, Ψ),    p(w) ∝ w_j^(ν − 1) exp(−wᵀ Σ̄ w / 2).

A position is (block, coordinate): `δ` in units of its prior SD, then `w`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import block_diag

from ..model.arrays import Model, State, diagonal, prior_multiplier
from ..numerics.normal import FAR
from ..numerics.products import (
    Rows,
    combine,
    combine_shared,
    correlate,
    correlate_own,
    correlate_shared,
)
from ..numerics.signs import log_likelihood
from .hmc import Point


class Parameters(NamedTuple):
    """The part of a state that an item's position sets."""

    coef: Array
    covariance: Array
    precision: Array


def prior_precision(model: Model, state: State) -> Array:
    """Return the quadratic part of the prior on a flattened position, the same for every item."""
    prior = model.prior
    _, size, items = state.coef.shape
    dtype = state.coef.dtype
    pull = state.level / jnp.sqrt(prior.variance[:, 0])
    cross = jnp.zeros_like(state.coef).at[:, 0].set(-pull[:, None])
    own = jnp.eye(size, dtype=dtype) / prior_multiplier(model, state)[:, None]
    corner = prior.scale + pull[:, None, None] ** 2 * jnp.ones((items, items), dtype)
    return block_diag(*jnp.block([[own, cross], [jnp.swapaxes(cross, 1, 2), corner]]))


def multipliers(model: Model, item: Array) -> Array:
    """Return what turns a position into the coefficients of the predictors and the latents."""
    spread = jnp.sqrt(model.prior.variance)
    others = jnp.where(jnp.arange(len(model.answers)) == item, 0, -1).astype(spread.dtype)
    return jnp.concatenate([spread, jnp.broadcast_to(others, (len(spread), len(others)))], axis=1)


def own_slot(model: Model, item: Array) -> Array:
    """Return a mask of the coordinate that holds `w_j`."""
    size = model.prior.variance.shape[1]
    return jnp.arange(size + len(model.answers)) == size + item


def units(model: Model, covariance: Array, item: Array) -> Array:
    """Return the current size of each coordinate, in which its curvature is steady.

    Under a vague prior the other items' scales wander, and `w` shrinks as they grow. Under a firm
    prior they hardly move, and it is the prior that sets the curvature.
    """
    items = len(model.answers)
    vague = (model.prior.df < items + 10)[:, None] & (jnp.arange(items) != item)
    scales = jnp.where(vague, 1 / jnp.sqrt(diagonal(covariance)), 1)
    return jnp.concatenate([jnp.ones_like(model.prior.variance), scales], axis=1)


def to_position(model: Model, parameters: Parameters, item: Array) -> Array:
    """Return the item's position."""
    row = parameters.precision[:, item]
    w = row / jnp.sqrt(row[:, item, None])
    variance = model.prior.variance
    delta = jnp.sum(parameters.coef * w[:, None], axis=2)
    return jnp.concatenate([jnp.where(variance > 0, delta / jnp.sqrt(variance), 0), w], axis=1)


def from_position(
    model: Model, parameters: Parameters, item: Array, old: Array, new: Array
) -> Parameters:
    """Move the item from `old` to `new`, leaving the other items' joint distribution as it was."""
    coef, covariance, precision = parameters
    size = coef.shape[1]
    own = jnp.arange(len(model.answers)) == item
    before, w = old[:, size:], new[:, size:]
    scale = w[:, item, None]
    slopes = jnp.where(own, 0, -w / scale)

    column = jnp.sqrt(model.prior.variance) * new[:, :size] / scale
    column = column + jnp.sum(coef * slopes[:, None], axis=2)
    row = jnp.sum(covariance * slopes[:, None], axis=2)
    row = jnp.where(own, scale**-2 + jnp.sum(row * slopes, axis=1, keepdims=True), row)
    rest = precision - before[:, :, None] * before[:, None]
    return Parameters(
        jnp.where(own, column[:, :, None], coef),
        jnp.where(own, row[:, :, None], jnp.where(own[:, None], row[:, None], covariance)),
        jnp.where(own | own[:, None], 0, rest) + w[:, :, None] * w[:, None],
    )


def predict(model: Model, varying: Sequence[Array], coefficients: Array) -> Rows:
    """Return `η`. `varying` stacks each row's cluster factors on its latents."""
    terms = len(model.design)
    fixed = combine_shared(coefficients[:, :terms], model.design)
    return [
        jnp.where(model.active[k], fixed[k] + combine(coefficients[k, terms:], own), FAR)
        for k, own in enumerate(varying)
    ]


def evaluate(
    model: Model, varying: Sequence[Array], quadratic: Array, item: Array, flat: Array
) -> Point:
    """Return the log likelihood, the log posterior's gradient and `η` at a flattened position."""
    position = flat.reshape(len(varying), -1)
    multiplier, own = multipliers(model, item), own_slot(model, item)
    eta = predict(model, varying, multiplier * position)
    log_terms, slopes = log_likelihood(eta, model.answers[item])
    score = jnp.hstack([correlate_shared(slopes, model.design), correlate_own(slopes, varying)])
    barrier = jnp.where(own, (model.prior.df[:, None] - 1) / position, 0)
    gradient = (multiplier * score + barrier).ravel() - correlate(flat, quadratic)
    return Point(flat, log_terms, gradient, eta)


def prior_gain(model: Model, quadratic: Array, item: Array, old: Array, new: Array) -> Array:
    """Return how much higher the log prior is at position `new` than at `old`."""
    growth = jnp.where(own_slot(model, item), (model.prior.df[:, None] - 1) * jnp.log(new / old), 0)
    pull = correlate((new + old).ravel(), quadratic)
    return jnp.sum(growth.ravel() - 0.5 * pull * (new - old).ravel())
