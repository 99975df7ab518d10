"""The multivariate probit likelihood, with the latents integrated out."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..common.errors import InputError
from ..numerics.ghk import row_log_prob, sobol_points
from ..numerics.signs import MISSING, NO, YES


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
        value = row_log_prob(own, points, mean[None], lower[None], codes.astype(int))
        # Traced answers cannot raise an error, so a wrong code shows as NaN.
        known = (codes == YES) | (codes == NO) | (codes == MISSING)
        return jnp.where(jnp.all(known), value, jnp.nan)

    numbers = jnp.arange(math.prod(shape)).reshape(shape)
    return jnp.vectorize(one, signature="(),(j),(j),(j,j)->()")(numbers, said, mean, lower)
