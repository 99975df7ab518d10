"""The probability of a row's answers with its latents integrated out.

Items are taken in turn. Each contributes the chance of its answer given the earlier latents, and
its own latents are then drawn given that answer. The product of the chances is unbiased. With one
block this is the GHK simulator, which is smooth in the parameters for fixed uniforms.
"""

import math
from numbers import Integral

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int
from scipy.stats import qmc

from ..common.errors import InputError
from ..model.arrays import diagonal
from ..numerics.normal import FAR
from ..numerics.signs import MISSING, NO, YES, latent_quantiles, log_likelihood

# Midpoints of this many bits are exact in float32, so no uniform rounds to 0 or 1.
_BITS = 23


def sobol_points(blocks: int, items: int, count: int) -> np.ndarray:
    """Return evenly spread integers (block, item, point), most evenly for the first items."""
    if not isinstance(count, Integral) or count < 1 or count & (count - 1):
        raise InputError(f"num_points is {count!r}. Make it a power of 2, such as 64.")
    points = qmc.Sobol(items * blocks, scramble=False).random(count) * 2**_BITS
    return points.astype(np.uint32).reshape(count, items, blocks).T


def row_log_prob(
    key: Array,
    points: np.ndarray | Array,
    mean: Float[Array, "block item"],
    lower: Float[Array, "block item item"],
    answers: Int[Array, " item"],
    active: Bool[Array, " block"],
) -> Float[Array, ""]:
    """Estimate one row's log probability, where block k is `N(mean_k, lower_k lower_kᵀ)`.

    `key` shifts the digits of `sobol_points`, which makes each uniform and keeps them spread.
    """
    shift = jax.random.bits(key, (*mean.shape, 1), jnp.uint32) >> (32 - _BITS)
    uniform = ((points ^ shift).astype(mean.dtype) + 0.5) / 2**_BITS
    scale = diagonal(lower)
    weights = lower / scale[:, :, None]

    # Recomputing a step for the gradient is quicker than storing its many intermediate values.
    @jax.checkpoint
    def item(centres: list[Array], j: Array) -> tuple[list[Array], Array]:
        eta = [jnp.where(active[k], own[j], FAR) for k, own in enumerate(centres)]
        answer = jnp.broadcast_to(answers[j], eta[0].shape)
        latents = latent_quantiles(uniform[:, j], eta, answer)
        moved = [
            own + weights[k, :, j, None] * jnp.where(active[k], latents[k] - eta[k], 0)
            for k, own in enumerate(centres)
        ]
        return moved, log_likelihood(eta, answer)[0]

    start = jnp.broadcast_to((mean / scale)[:, :, None], uniform.shape)
    _, parts = lax.scan(item, list(start), jnp.arange(len(answers)))
    return jax.nn.logsumexp(jnp.sum(parts, axis=0)) - math.log(points.shape[-1])


def probit_log_prob(
    key: Array,
    answers: ArrayLike,
    loc: ArrayLike,
    scale_tril: ArrayLike,
    num_points: int = 32,
) -> Array:
    """Return `log P(1[Z > 0] = answers)` for `Z ~ N(loc, scale_tril scale_trilᵀ)`.

    `answers` and `loc` are (..., item), `scale_tril` is (..., item, item), and their leading axes
    broadcast. Answers are 1, 0, and −1 or NaN for missing. With a fixed `key` the result is a
    smooth function of the parameters; its error falls almost as `1 / num_points`.
    """
    if not isinstance(answers, jax.core.Tracer):
        given = np.nan_to_num(np.asarray(answers, float), nan=MISSING)
        if wrong := np.setdiff1d(given, (YES, NO, MISSING))[:5].tolist():
            raise InputError(f"answers holds {wrong}. Use 1 for yes, 0 for no, -1 for missing.")
    dtype = jnp.result_type(jnp.asarray(loc), jnp.asarray(scale_tril), float)
    said, mean, lower = (jnp.asarray(x, dtype) for x in (answers, loc, scale_tril))
    items = said.shape[-1] if said.ndim else 0
    if mean.shape[-1:] != (items,) or lower.shape[-2:] != (items, items):
        raise InputError(
            f"answers, loc and scale_tril have shapes {said.shape}, {mean.shape} and "
            f"{lower.shape}. Make them (..., item), (..., item) and (..., item, item)."
        )
    points = sobol_points(1, items, num_points)
    shape = jnp.broadcast_shapes(said.shape[:-1], mean.shape[:-1], lower.shape[:-2])

    def one(number: Array, said: Array, mean: Array, lower: Array) -> Array:
        codes, own = jnp.where(jnp.isnan(said), MISSING, said), jax.random.fold_in(key, number)
        value = row_log_prob(own, points, mean[None], lower[None], codes, jnp.ones(1, bool))
        # Traced answers cannot raise an error, so a wrong code shows as NaN.
        known = (codes == YES) | (codes == NO) | (codes == MISSING)
        return jnp.where(jnp.all(known), value, jnp.nan)

    numbers = jnp.arange(math.prod(shape)).reshape(shape)
    return jnp.vectorize(one, signature="(),(j),(j),(j,j)->()")(numbers, said, mean, lower)
