"""The acceptance rule of Marsaglia and Tsang's gamma sampler, which both packages draw with."""

import jax.numpy as jnp
from jax import Array


def log_weight(t: Array, d: Array) -> Array:
    """The log density of `d (1 + t)³ ~ Gamma(d + 1/3)` in `t`, over that of `N(0, 1 / 9d)`."""
    # It is the remainder of log(1 + t) after its cubic term. For small t that cancels in float32,
    # so its series takes over.
    series = t**4 * (-1 / 4 + t * (1 / 5 + t * (-1 / 6 + t / 7)))
    exact = jnp.log1p(t) - t * (1 - t * (1 / 2 - t / 3))
    return 3 * d * jnp.where(jnp.abs(t) < 0.05, series, exact)
