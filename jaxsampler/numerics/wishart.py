"""Chi-square and Wishart draws, from uniforms and with no loop.

`jax.random.gamma` loops until it accepts, which is slow to compile and makes a GPU wait for the
host. Here a fixed number of candidates are tried at once.
"""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from ..common.gamma import log_weight
from .normal import normal_quantile, truncated_quantile

# Marsaglia and Tsang's method accepts over 95% of candidates, so all fail with chance under 1e-13.
_CANDIDATES = 10


def move_chi_square(uniform: Float[Array, " 2"], value: Array, df: Array, lower: Array) -> Array:
    """Move `value` within `χ²(df)` restricted to above `lower`, by a nearly exact proposal."""
    d = df / 2 - 1 / 3
    old, bound = (jnp.cbrt(x / (2 * d)) - 1 for x in (value, lower))
    root = jnp.sqrt(9 * d)
    new = truncated_quantile(uniform[0], bound * root, jnp.full_like(root, jnp.inf)) / root
    accept = jnp.log(uniform[1]) < log_weight(new, d) - log_weight(old, d)
    return jnp.where(accept, 2 * d * (1 + new) ** 3, value)


def bartlett_shape(size: int) -> tuple[int, int]:
    """Return the shape of the uniforms that `bartlett_factor` needs."""
    return size, size + 2 * _CANDIDATES


def bartlett_factor(uniform: Float[Array, "size noise"], df: Array) -> Float[Array, "size size"]:
    """Return a lower triangular `T` with `T Tᵀ ~ Wishart(df, I)`, for `df ≥ size + 1`."""
    size = uniform.shape[0]
    normal = normal_quantile(uniform[:, :-_CANDIDATES])
    x, threshold = normal[:, size:], jnp.log(uniform[:, -_CANDIDATES:])
    d = ((df - jnp.arange(size, dtype=uniform.dtype)) / 2 - 1 / 3)[:, None]
    t = x / jnp.sqrt(9 * d)
    accepted = threshold < log_weight(t, d)
    first = accepted & (jnp.argmax(accepted, axis=1)[:, None] == jnp.arange(_CANDIDATES))
    chi_square = 2 * d[:, 0] * (1 + jnp.sum(jnp.where(first, t, 0), axis=1)) ** 3
    return jnp.tril(normal[:, :size], -1) + jnp.diag(jnp.sqrt(chi_square))
