"""Logistic regression by damped Newton steps, in JAX and always in float64."""

from typing import NamedTuple

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_MAX_STEPS = 60
_MAX_HALVINGS = 30
_TOLERANCE = 1e-7
# The switch left `jax.experimental` in JAX 0.8.
_float64 = vars(jax if hasattr(jax, "enable_x64") else jax.experimental)["enable_x64"]


class _State(NamedTuple):
    coef: Float[Array, " term"]
    change: Float[Array, ""]
    steps: Array


@jax.jit
def _maximise(
    x: Float[Array, "row term"],
    y: Float[Array, " row"],
    weight: Float[Array, " row"],
    precision: Float[Array, " term"],
    used: Float[Array, " term"],
) -> _State:
    def loss(eta: Array, coef: Array) -> Array:
        return weight @ (jax.nn.softplus(eta) - y * eta) + precision @ coef**2 / 2

    def step(state: _State) -> _State:
        eta = x @ state.coef
        p, q = jax.nn.sigmoid(eta), jax.nn.sigmoid(-eta)
        # `y − p` in this form keeps its digits where a separated row drives p to 1.
        gradient = used * ((weight * (y * q - (1 - y) * p)) @ x) - precision * state.coef
        information = jnp.outer(used, used) * ((x.T * (weight * p * q)) @ x)
        factor = jax.scipy.linalg.cho_factor(information + jnp.diag(precision + 1 - used))
        direction = jax.scipy.linalg.cho_solve(factor, gradient)
        shift, ceiling = x @ direction, loss(eta, state.coef) * (1 + 1e-12)

        def overshoots(size: Array) -> Array:
            worse = loss(eta + size * shift, state.coef + size * direction) > ceiling
            return worse & (size > 0.5**_MAX_HALVINGS)

        size = jax.lax.while_loop(overshoots, lambda size: size / 2, jnp.ones(()))
        # A singular step ends the search where it stands, with a change of NaN.
        coef = state.coef + size * jnp.nan_to_num(direction, posinf=0, neginf=0)
        return _State(coef, jnp.abs(direction).max(), state.steps + 1)

    def moving(state: _State) -> Array:
        return (state.change > _TOLERANCE) & (state.steps < _MAX_STEPS)

    rate = (weight @ y + 0.5) / (weight.sum() + 1)
    start = jnp.zeros_like(used).at[0].set(jax.scipy.special.logit(rate))
    return jax.lax.while_loop(
        moving, step, _State(start, jnp.full((), jnp.inf), jnp.zeros((), int))
    )


class Logistic:
    """Fits any number of outcomes to one matrix (row, term) whose columns are of unit scale."""

    def __init__(self, x: np.ndarray) -> None:
        self._rows, self._terms = x.shape
        # Rounding the shape up lets regressions of similar size share one compilation.
        unit = max(1024, 2 ** (self._rows.bit_length() - 3))
        self._more_rows, self._more_terms = (0, -self._rows % unit), (0, -self._terms % 8)
        with _float64(True):
            self._x = jax.device_put(np.pad(x.astype(float), (self._more_rows, self._more_terms)))

    def fit(
        self,
        y: np.ndarray,
        weight: np.ndarray,
        precision: np.ndarray | float = 0.0,
        used: np.ndarray | bool = True,
    ) -> tuple[np.ndarray, bool]:
        """Return the coefficients, and whether they converged.

        `y` lies in [0, 1]. Each coefficient has a normal prior of mean 0 and this `precision`,
        which keeps it finite under separation. Terms that are not `used` get a coefficient of 0.
        """
        by_row = (np.pad(np.asarray(a, float), self._more_rows) for a in (y, weight))
        by_term = (
            np.pad(np.full(self._terms, a, float), self._more_terms) for a in (precision, used)
        )
        with _float64(True):
            state = jax.device_get(_maximise(self._x, *by_row, *by_term))
        return state.coef[: self._terms], bool(state.change <= _TOLERANCE)
