"""Gamma draws for many tables at once.

`jax.random.gamma` runs a loop for each draw, which a CPU cannot vectorise. This is the same exact
method, Marsaglia and Tsang's, with the proposals made for whole arrays.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, PRNGKeyArray

from jaxsampler.common.gamma import log_weight

_BATCH = 2**14  # Proposals made together: few enough to stay in the cache.


def draw_log_gamma(
    key: PRNGKeyArray, shape: Float[Array, " cell"], num_draws: int
) -> Float[Array, "draw cell"]:
    """Draw log G, with G ~ Gamma(shape, 1). A shape of 0 gives minus infinity.

    Logs, because a shape below 0.01 puts much of its mass under the smallest float32.
    """
    # Each cell has several stacks. A round proposes once for every stack and writes the proposal
    # on top of it, where the next round overwrites it unless it was accepted.
    height = math.ceil(num_draws / math.ceil(_BATCH / shape.size))
    shapes = jnp.tile(shape, math.ceil(num_draws / height))
    stack = jnp.arange(shapes.size)

    def fill(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        attempt, draws, filled = state
        proposal, accepted = _propose(jax.random.fold_in(key, attempt), shapes)
        draws = draws.at[filled, stack].set(proposal, mode="drop", unique_indices=True)
        return attempt + 1, draws, filled + accepted.astype(filled.dtype)

    empty = (jnp.uint32(0), jnp.zeros((height, shapes.size), shape.dtype), jnp.zeros_like(stack))
    _, draws, _ = lax.while_loop(lambda state: state[2].min() < height, fill, empty)
    return draws.reshape(-1, shape.size)[:num_draws]


def _propose(key: PRNGKeyArray, shape: Array) -> tuple[Array, Array]:
    """Propose log(d (1 + t)³), with t normal, and accept or reject it."""
    v = jax.random.uniform(key, (2, shape.size), shape.dtype, jnp.finfo(shape.dtype).epsneg - 1, 1)
    d = jnp.where(shape < 1, shape + 1, shape) - 1 / 3
    t = lax.erf_inv(v[0]) * lax.rsqrt(4.5 * d)
    slack = jnp.log((1 - v[1]) / 2) - log_weight(t, d)
    # G(a) = G(a + 1) U^(1/a). Given acceptance, the slack is the log of a fresh uniform.
    draw = jnp.log(d) + 3 * jnp.log1p(t) + jnp.where(shape < 1, slack / shape, 0)
    # Written so that a NaN shape is accepted, and comes back as NaN, not retried for ever.
    return draw, ~((t <= -1) | (slack >= 0))
