"""Moves of many latents at once, each drawn exactly within the interval that the answers allow.

Correlated latents hold each other in place, so item-wise draws shift them together only slowly.
"""

import jax.numpy as jnp
from jax import Array, lax

from ..model.arrays import Model, State
from ..numerics.linear import diagonal
from ..numerics.normal import FAR, open_uniform, truncated_quantile
from ..numerics.signs import MISSING, required_signs
from .means import true_yes


def required(latents: Array, model: Model, block: Array | int) -> tuple[Array, Array]:
    """Return where this block's latents must stay positive, and where negative."""
    answers, report = model.answers, model.report
    others = [jnp.where(block == k, 0, own) for k, own in enumerate(latents)]
    if model.exempt is not None:
        others[report] = jnp.where(model.exempt, 0, others[report])
        answers = jnp.where(model.exempt & (block == report), MISSING, answers)
    if model.tie_centre is not None:
        # The tie makes the report block's means depend on the true answers, so those are held.
        truth = true_yes(model, latents).astype(answers.dtype)
        answers = jnp.where(model.active[report] & (block != report), truth, answers)
        others[report] = jnp.zeros_like(others[report])
    positive, negative = required_signs(answers, others)
    if model.excludes is None:
        return positive, negative
    # What one of these items allows depends on the others' signs, so all are held.
    linked = (model.excludes.any(axis=0) | model.excludes.any(axis=1))[:, None]
    own = latents[block]
    return jnp.where(linked, own > 0, positive), jnp.where(linked, own < 0, negative)


def room(crossing: Array, positive: Array, negative: Array) -> tuple[Array, Array]:
    """Return how far each row can move down and up, where its latents change sign at `crossing`."""
    lower = jnp.max(jnp.where(positive, crossing, -FAR), axis=0)
    return lower, jnp.min(jnp.where(negative, crossing, FAR), axis=0)


def slide(uniform: Array, here: Array, lower: Array, upper: Array) -> Array:
    """Draw a move between `lower` and `upper`, for a standard normal that is now `here`."""
    move = truncated_quantile(uniform, here + lower, here + upper) - here
    # A draw that rounds onto a bound could flip a sign, so it is not taken.
    inside = (move > lower + 1e-5 * jnp.abs(lower)) & (move < upper - 1e-5 * jnp.abs(upper))
    return jnp.where(inside, move, 0)


def shift_rows(key: Array, state: State, model: Model, mean: Array) -> State:
    """Add `t` SDs to each of a row's latents, with `t` from its conditional, block by block."""
    blocks, _, rows = state.latents.shape
    sd = jnp.sqrt(diagonal(state.covariance))
    weights = jnp.sum(state.precision * sd[:, None], axis=2)
    # Along the line, `root` times the number of SDs from the centre is a standard normal.
    root = jnp.sqrt(jnp.sum(weights * sd, axis=1))
    weights = weights / root[:, None]
    current = jnp.einsum("kj,kjn->kn", weights, state.latents - mean)
    uniform = open_uniform(key, (blocks, rows), mean.dtype)

    def shift(block: Array, latents: Array) -> Array:
        own = latents[block]
        crossing = own * (-root[block] / sd[block])[:, None]
        bounds = room(crossing, *required(latents, model, block))
        move = slide(uniform[block], current[block], *bounds)
        # Dividing last keeps XLA from fusing the whole draw into each item's sum below.
        move = jnp.where(model.active[block], move, 0) / root[block]
        moved = own + sd[block][:, None] * move
        return lax.dynamic_update_index_in_dim(latents, moved, block, 0)

    return state._replace(latents=lax.fori_loop(0, blocks, shift, state.latents))
