"""The normal tail and its inverse, with the factor that underflows kept apart.

Each is one polynomial with no branch, so a whole likelihood or latent draw fuses into a few
vectorised passes. The polynomials are fitted to SciPy's functions on first use.
"""

import math
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev
from scipy import special

DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)
_MEDIAN = 1 / math.sqrt(2 * math.log(2))
_NODES = chebyshev.chebpts1(400)


def _polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    """Estrin's scheme: it pairs terms, so that few multiplications wait on one another."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        paired = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = paired + terms[2 * len(paired) :], x * x
    return terms[0]


@cache
def _tail_polynomial(degree: int) -> tuple[float, ...]:
    t = (_NODES + 1) / 2
    values = special.erfcx(4 * (1 / t - 1) / math.sqrt(2)) / (2 * t)
    return tuple(chebyshev.cheb2poly(chebyshev.chebfit(_NODES, values, degree)).tolist())


@cache
def _quantile_polynomial() -> tuple[float, ...]:
    w = _MEDIAN * (_NODES + 1) / 2
    values = (1 / w + special.ndtri_exp(-0.5 / w**2)) / w + np.log(w)
    # The quantile multiplies this polynomial by w, so its errors are weighted by w.
    fitted = chebyshev.chebfit(_NODES, values, 11, w=np.where(w > 1e-3, w, 0))
    return tuple(chebyshev.cheb2poly(fitted).tolist())


def scaled_tail(a: Array) -> Array:
    """Return `Φ(−a) exp(a² / 2)` for `a ≥ 0`."""
    t = 4 / (4 + a)
    return t * _polynomial(_tail_polynomial(24 if a.dtype == jnp.float64 else 9), 2 * t - 1)


def cdf(x: Array) -> Array:
    """Return `Φ(x)`."""
    tail = scaled_tail(jnp.abs(x)) * jnp.exp(-0.5 * x * x)
    return jnp.where(x < 0, tail, 1 - tail)


def log_cdf(x: Array) -> Array:
    """Return `log Φ(x)`."""
    tail, exponent = scaled_tail(jnp.abs(x)), -0.5 * x * x
    return jnp.where(x < 0, jnp.log(tail) + exponent, jnp.log1p(-tail * jnp.exp(exponent)))


def tail_quantile(log_tail: Array) -> Array:
    """Return the `a ≥ 0` with `log Φ(−a) = log_tail`, for `log_tail ≤ log ½`."""
    square = -2 * log_tail
    w = lax.rsqrt(square)
    correction = _polynomial(_quantile_polynomial(), w * (2 / _MEDIAN) - 1)
    a = w * (square - 0.5 * jnp.log(square) - correction)
    if a.dtype == jnp.float64:
        # The polynomial is good to 1e-6, and one Newton step squares that.
        tail = scaled_tail(a)
        a = a + (jnp.log(tail) - 0.5 * a * a - log_tail) * tail / DENSITY_AT_ZERO
    return a
