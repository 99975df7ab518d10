"""Truncated normal draws, by inverting the tail probability on the side where it is small."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from .tails import DENSITY_AT_ZERO, log_cdf, scaled_tail, tail_quantile

# Stands in for an infinite bound: its tail is exactly 0 and its square is finite in float32.
FAR = 1e15


def open_uniform(key: Array, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Draw uniforms that are never 0 or 1, on a grid that is symmetric about ½."""
    return jax.random.uniform(key, shape, dtype) + float(jnp.finfo(dtype).eps) / 2


def normal_quantile(uniform: Array) -> Array:
    """Turn open uniforms into standard normals."""
    size = tail_quantile(jnp.log(jnp.minimum(uniform, 1 - uniform)))
    return jnp.where(uniform < 0.5, -size, size)


def overrelax(noise: Array, current: Array | float, strength: float) -> Array:
    """Turn fresh standard normal `noise` into one whose correlation with `current` is −strength."""
    return (1 - strength**2) ** 0.5 * noise - strength * current


def log_mass(lower: Array, upper: Array) -> Array:
    """Return `log(Φ(upper) − Φ(lower))`, from the side where both terms are small."""
    lower, upper = jnp.maximum(lower, -FAR), jnp.minimum(upper, FAR)
    mirror = lower + upper > 0
    low, high = log_cdf(jnp.where(mirror, -upper, lower)), log_cdf(jnp.where(mirror, -lower, upper))
    return high + jnp.log(-jnp.expm1(low - high))


class _Interval(NamedTuple):
    """An interval, mirrored so that most of it is negative; then only `high` can be positive.

    Chances and bells are in units of `exp(offset)`, which is 1 unless `high` is negative.
    """

    mirror: Array
    high: Array
    offset: Array
    bells: tuple[Array, Array]
    below: Array
    """The chance below the lower bound."""
    through: Array
    """The chance below the upper bound."""
    above: Array
    """The chance above the upper bound, where that is positive."""


def _interval(lower: Array, upper: Array) -> _Interval:
    mirror = lower + upper > 0
    low, high = jnp.where(mirror, -upper, lower), jnp.where(mirror, -lower, upper)
    nearest = jnp.minimum(high, 0)
    bells = (
        jnp.exp(0.5 * (nearest - low) * (nearest + low)),
        jnp.exp(-0.5 * jnp.maximum(high, 0) ** 2),
    )
    below, above = scaled_tail(-low) * bells[0], scaled_tail(jnp.abs(high)) * bells[1]
    through = jnp.where(high < 0, above, 1 - above)
    return _Interval(mirror, high, -0.5 * nearest**2, bells, below, through, above)


def interval_chance(lower: Array, upper: Array) -> tuple[Array, Array]:
    """Return `log(Φ(upper) − Φ(lower))`, and its slope as both bounds rise. They must be finite."""
    own = _interval(lower, upper)
    # An interval that is narrower than rounding has a chance that does not matter.
    mass = jnp.maximum(own.through - own.below, 1e-6 * own.through)
    slope = DENSITY_AT_ZERO * (own.bells[1] - own.bells[0])
    return jnp.log(mass) + own.offset, jnp.where(own.mirror, -slope, slope) / mass


@jax.custom_jvp
def truncated_quantile(uniform: Array, lower: Array, upper: Array) -> Array:
    """Return the `uniform` quantile of `N(0, 1)` restricted to `(lower, upper)`.

    It is differentiable, so it also serves as a reparameterised draw.
    """
    lower, upper = jnp.maximum(lower, -FAR), jnp.minimum(upper, FAR)
    own = _interval(lower, upper)
    share = jnp.where(own.mirror, 1 - uniform, uniform)
    left = (1 - share) * own.below + share * own.through
    right = (1 - share) * (1 - own.below) + share * own.above

    negative = (own.high < 0) | (left < right)
    size = tail_quantile(jnp.log(jnp.where(negative, left, right)) + own.offset)
    return jnp.clip(jnp.where(negative == own.mirror, size, -size), lower, upper)


@truncated_quantile.defjvp
def _quantile_slopes(inputs: tuple[Array, ...], changes: tuple[Array, ...]) -> tuple[Array, Array]:
    """Differentiate `Φ(z) = (1 − u) Φ(lower) + u Φ(upper)`, which has no branches to trip on."""
    uniform, lower, upper = inputs
    z = truncated_quantile(uniform, lower, upper)

    def pull(bound: Array, share: Array) -> Array:
        bound = jnp.clip(bound, -FAR, FAR)
        return jnp.exp(0.5 * (z - bound) * (z + bound) + jnp.log(share))

    stretch = jnp.exp(log_mass(lower, upper) + 0.5 * z * z) / DENSITY_AT_ZERO
    bounds = pull(lower, 1 - uniform) * changes[1] + pull(upper, uniform) * changes[2]
    return z, stretch * changes[0] + bounds


def truncated_normal(
    key: Array,
    lower: ArrayLike = -jnp.inf,
    upper: ArrayLike = jnp.inf,
    shape: tuple[int, ...] | None = None,
    dtype: DTypeLike = float,
) -> Array:
    """Draw from `N(0, 1)` restricted to `(lower, upper)`, however far out the bounds lie."""
    lower, upper = jnp.broadcast_arrays(jnp.asarray(lower, dtype), jnp.asarray(upper, dtype))
    uniform = open_uniform(key, lower.shape if shape is None else shape, lower.dtype)
    draw = truncated_quantile(uniform, lower, upper)
    # Moving a draw off its bound is only rounding, and must not change its gradient.
    fixed, lower, upper = lax.stop_gradient((draw, lower, upper))
    inside = jnp.clip(fixed, jnp.nextafter(lower, upper), jnp.nextafter(upper, lower))
    return inside + (draw - fixed)
