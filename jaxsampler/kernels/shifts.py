"""Moves of many latents at once, each drawn exactly within the interval that the answers allow.

Correlated latents hold each other in place, so item-wise draws shift them together only slowly.
"""

import jax.numpy as jnp
from jax import Array, lax

from ..model.arrays import Model, State, diagonal
from ..numerics.normal import FAR, open_uniform, truncated_quantile
from ..numerics.signs import NO, YES


def _binding(latents: Array, model: Model, block: Array | int) -> Array:
    """Return where a "no" needs this block to be negative, since no other block explains it."""
    binding = model.answers == NO
    for other, own in enumerate(latents):
        binding &= (own >= 0) | (block == other)
    return binding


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
        lower = jnp.max(jnp.where(model.answers == YES, crossing, -FAR), axis=0)
        upper = jnp.min(jnp.where(_binding(latents, model, block), crossing, FAR), axis=0)
        here = current[block]
        move = truncated_quantile(uniform[block], here + lower, here + upper) - here
        # A draw that rounds onto a bound could flip a sign, so it is not taken.
        inside = (move > lower + 1e-5 * jnp.abs(lower)) & (move < upper - 1e-5 * jnp.abs(upper))
        # Dividing last keeps XLA from fusing the whole draw into each item's sum below.
        move = jnp.where(inside & model.active[block], move, 0) / root[block]
        moved = own + sd[block][:, None] * move
        return lax.dynamic_update_index_in_dim(latents, moved, block, 0)

    return state._replace(latents=lax.fori_loop(0, blocks, shift, state.latents))


def shift_levels(key: Array, state: State, model: Model) -> State:
    """Shift each hidden block's level, with its intercepts and all its latents.

    Where a block hides almost nothing, the likelihood is flat and only the prior speaks to its
    level. The other moves can leave a chain on that plateau for hundreds of sweeps.
    """
    uniform = open_uniform(key, state.level.shape, state.level.dtype)
    for block in range(1, len(state.level)):
        own, active = state.latents[block], model.active[block]
        lower = jnp.max(jnp.where((model.answers == YES) & active, -own, -FAR))
        upper = jnp.min(jnp.where(_binding(state.latents, model, block) & active, -own, FAR))
        sd = jnp.sqrt(model.prior.level_variance[block])
        here = state.level[block] - model.prior.level_mean[block]
        move = (
            sd * truncated_quantile(uniform[block], (here + lower) / sd, (here + upper) / sd) - here
        )
        move = jnp.where((sd > 0) & (move > lower) & (move < upper), move, 0)
        state = state._replace(
            latents=state.latents.at[block].set(jnp.where(active, own + move, 0)),
            coef=state.coef.at[block, 0].add(move),
            level=state.level.at[block].add(move),
        )
    return state
