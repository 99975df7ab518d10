"""Lets one formula serve JAX arrays, under any transformation, and NumPy arrays, in float64."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Values = Any  # A number, or a NumPy or JAX array.


def floats(*values: Values) -> tuple[Any, ...]:
    """Return `jax.numpy` if any value is a JAX array, else `numpy`, then the values as floats."""
    xp = jnp if any(isinstance(value, jax.Array) for value in values) else np
    return xp, *(xp.asarray(value, dtype=float) for value in values)


def divide(numerator: Values, denominator: Values) -> Values:
    """Divide, with NaN where the denominator is 0."""
    xp, numerator, denominator = floats(numerator, denominator)
    zero = denominator == 0
    if xp is np and not zero.any():
        return numerator / denominator
    # The inner `where` keeps an undefined site from spoiling the gradient of the others.
    return xp.where(zero, xp.nan, numerator / xp.where(zero, 1, denominator))
