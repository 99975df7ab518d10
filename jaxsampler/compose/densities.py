"""Distributions for any NumPyro model."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from numpyro.distributions import Distribution, constraints

from ..common.errors import InputError
from ..numerics.normal import FAR, log_mass, truncated_normal
from ..numerics.tails import DENSITY_AT_ZERO
from .likelihood import probit_log_prob


class TruncatedNormal(Distribution):
    """`N(loc, scale²)` restricted to `(low, high)`, however far out in a tail that lies.

    Draws are reparameterised. For a site that is not observed, give an open side as None rather
    than as infinity, so that NumPyro maps the site to the right support.
    """

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    reparametrized_params: ClassVar = ["loc", "scale", "low", "high"]
    pytree_data_fields = ("loc", "scale", "low", "high")

    def __init__(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        *,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if low is not None and high is not None:
            empty = jnp.any(jnp.greater_equal(low, high))
            if not isinstance(empty, jax.core.Tracer) and empty:
                raise InputError(f"low is {low} and high is {high}. Put low below high.")
        self.loc, self.scale, self.low, self.high = loc, scale, low, high
        shapes = (jnp.shape(x) for x in (loc, scale, low, high) if x is not None)
        super().__init__(jnp.broadcast_shapes(*shapes), validate_args=validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        if self.low is None:
            return constraints.real if self.high is None else constraints.less_than(self.high)
        if self.high is None:
            return constraints.greater_than(self.low)
        return constraints.interval(self.low, self.high)

    def _bounds(self) -> tuple[Array, Array]:
        # Finite, because an infinite bound would make the gradient in `scale` 0 times infinity.
        low = jnp.maximum(-FAR if self.low is None else self.low, -FAR)
        return low, jnp.minimum(FAR if self.high is None else self.high, FAR)

    def _standard(self, value: ArrayLike) -> Array:
        return jnp.subtract(value, self.loc) / self.scale

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        low, high = self._bounds()
        shape = sample_shape + self.batch_shape
        z = truncated_normal(key, self._standard(low), self._standard(high), shape)
        draw = z * self.scale + self.loc
        # Rounding can put a draw on its bound. Its gradient stays that of the exact draw.
        fixed, low, high = jax.lax.stop_gradient((draw, low, high))
        tiny = jnp.finfo(draw.dtype).tiny
        inner = jnp.nextafter(low, high) + tiny, jnp.nextafter(high, low) - tiny
        return jnp.clip(fixed, *inner) + (draw - fixed)

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        low, high = self._bounds()
        normal = math.log(DENSITY_AT_ZERO) - 0.5 * self._standard(value) ** 2 - jnp.log(self.scale)
        density = normal - log_mass(self._standard(low), self._standard(high))
        return jnp.where((value < low) | (value > high), -jnp.inf, density)


class _Answers(constraints.Constraint):
    """Vectors of 1, 0, and −1 or NaN for missing."""

    is_discrete = True
    event_dim = 1

    def __call__(self, x: Any) -> Any:
        return ((x == 1) | (x == 0) | (x == -1) | (x != x)).all(axis=-1)

    def feasible_like(self, prototype: Any) -> Array:
        return jnp.zeros_like(prototype)

    def tree_flatten(self) -> tuple:
        return (), ((), {})


class MultivariateProbit(Distribution):
    """The signs `1[Z > 0]` of `Z ~ N(loc, scale_tril scale_trilᵀ)`, for an observed site.

    `log_prob` is `probit_log_prob` with uniforms that `seed` fixes, so NUTS and SVI see a smooth
    function. Answers of −1 or NaN are missing, and are integrated out.
    """

    arg_constraints: ClassVar = {
        "loc": constraints.real_vector,
        "scale_tril": constraints.lower_cholesky,
    }
    support = _Answers()
    pytree_aux_fields = ("num_points", "seed")

    def __init__(
        self,
        loc: ArrayLike,
        scale_tril: ArrayLike,
        *,
        num_points: int = 32,
        seed: int = 0,
        validate_args: bool | None = None,
    ) -> None:
        self.loc, self.scale_tril = jnp.asarray(loc), jnp.asarray(scale_tril)
        self.num_points, self.seed = num_points, seed
        batch = jnp.broadcast_shapes(self.loc.shape[:-1], self.scale_tril.shape[:-2])
        super().__init__(batch, self.loc.shape[-1:], validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        noise = jax.random.normal(key, self.shape(sample_shape))
        latents = self.loc + jnp.sum(self.scale_tril * noise[..., None, :], axis=-1)
        return (latents > 0).astype(int)

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        key = jax.random.key(self.seed)
        return probit_log_prob(key, value, self.loc, self.scale_tril, self.num_points)
