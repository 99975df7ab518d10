"""One block's coefficients, loadings and covariance, given its latents.

The prior is `Σ ~ InverseWishart(df, scale)` and `B | Σ ~ MatrixNormal(mean, diag(variance), Σ)`.
Pass only the rows in which the block is active. Every draw here is made of three pieces:
`_regress`, `_matrix_normal` and `_inverse_wishart`. They handle coefficients in units of their
prior SD, so that a variance of 0 needs no special case.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from ..common.errors import InputError
from ..numerics.arguments import public
from ..numerics.linear import canonical_normal, cholesky, invert
from ..numerics.normal import normal_quantile, open_uniform
from ..numerics.wishart import bartlett_factor, bartlett_shape

Mean = Float[Array, "#coef #item"] | Float[Array, " item"] | Float[Array, ""] | float


class _Regression(NamedTuple):
    """`B | Σ = origin + rootᵀ (whitened + noise)`, where each row of the noise is `N(0, Σ)`."""

    origin: Array
    root: Array
    whitened: Array


def standardise(deviation: Array, variance: Array) -> Array:
    """Return each row of `deviation` in units of its prior SD, and 0 where that is 0."""
    return deviation * jnp.where(variance > 0, lax.rsqrt(variance), 0)[:, None]


def _regress(gram: Array, cross: Array, origin: Array, variance: Array, mean: Mean) -> _Regression:
    """`gram` is `X Xᵀ`, and `cross` is `X Eᵀ` for the residuals at `B = origin`."""
    spread = jnp.sqrt(variance)
    identity = jnp.eye(len(gram), dtype=gram.dtype)
    inverse = invert(cholesky(spread[:, None] * gram * spread + identity))
    whitened = inverse @ (spread[:, None] * cross + standardise(mean - origin, variance))
    return _Regression(origin, inverse * spread, whitened)


def _matrix_normal(noise: Array, regression: _Regression, covariance_root: Array) -> Array:
    return regression.origin + regression.root.T @ (regression.whitened + noise @ covariance_root.T)


def _inverse_wishart(uniform: Array, df: Array, scale: Array) -> tuple[Array, Array]:
    """Return roots of a draw and of its inverse."""
    lower, bartlett = cholesky(scale), bartlett_factor(uniform, df)
    lower_inverse, bartlett_inverse = invert(jnp.stack([lower, bartlett]))
    return lower @ bartlett_inverse.T, lower_inverse.T @ bartlett


def independent_coefficients(
    noise: Float[Array, "coef item"],
    information: Float[Array, "coef item coef item"],
    score: Float[Array, "coef item"],
    variance: Float[Array, "coef item"],
) -> Float[Array, "coef item"]:
    """Draw departures from the means of independent normal priors.

    `information` and `score` are the log likelihood's curvature and slope at those means.
    """
    spread = jnp.sqrt(variance).ravel()
    scaled = spread[:, None] * information.reshape(noise.size, noise.size) * spread
    identity = jnp.eye(noise.size, dtype=noise.dtype)
    draw = canonical_normal(noise.ravel(), scaled + identity, spread * score.ravel())
    return (spread * draw).reshape(noise.shape)


@public
def draw_coefficients(
    key: Array,
    design: Float[Array, "coef row"],
    latents: Float[Array, "item row"],
    covariance: Float[Array, "item item"],
    variance: Float[Array, " coef"] | Float[Array, "coef item"],
    mean: Mean = 0.0,
) -> Float[Array, "coef item"]:
    """Draw `B ~ MatrixNormal(V (X Zᵀ + Ψ⁻¹ M), V, Σ)`, where `V = (X Xᵀ + Ψ⁻¹)⁻¹`.

    With a `variance` for each coefficient, the prior is instead `B_tj ~ N(mean_tj, variance_tj)`,
    independently and whatever `Σ` is. With a design of ones alone, this is the gate's mean.
    """
    centre = jnp.broadcast_to(mean, (len(design), len(latents))).astype(design.dtype)
    gram, cross = design @ design.T, design @ (latents - centre.T @ design).T
    noise, root = jax.random.normal(key, centre.shape, design.dtype), cholesky(covariance)
    if variance.ndim == 1:
        return _matrix_normal(noise, _regress(gram, cross, centre, variance, centre), root)
    precision = invert(root).T @ invert(root)
    information = gram[:, None, :, None] * precision[:, None]
    return centre + independent_coefficients(noise, information, cross @ precision, variance)


@public
def draw_loadings(
    key: Array,
    factors: Float[Array, "rank row"],
    remainder: Float[Array, "item row"],
    covariance: Float[Array, "item item"],
    variance: Float[Array, " rank"] | Float[Array, "rank item"],
) -> Float[Array, "rank item"]:
    """Draw the loadings: the coefficients of `remainder = Z − Bᵀx` on each row's factors."""
    return draw_coefficients(key, factors, remainder, covariance, variance)


@public
def draw_covariance(
    key: Array,
    residuals: Float[Array, "item row"],
    coef: Float[Array, "coef item"],
    df: Float[Array, ""],
    scale: Float[Array, "item item"],
    variance: Float[Array, " coef"],
    mean: Mean = 0.0,
) -> Float[Array, "item item"]:
    """Draw `Σ ~ InverseWishart(df + n + p, scale + E Eᵀ + (B − M)ᵀ Ψ⁻¹ (B − M))`.

    `coef` includes the loadings, and `p` counts its rows that have a positive variance.
    """
    deviation = standardise(coef - mean, variance)
    root, _ = _inverse_wishart(
        open_uniform(key, bartlett_shape(len(scale)), coef.dtype),
        df + residuals.shape[1] + jnp.sum(variance > 0, dtype=coef.dtype),
        scale + residuals @ residuals.T + deviation.T @ deviation,
    )
    return root @ root.T


@public
def draw_regression(
    key: Array,
    products: Float[Array, "both both"],
    coef: Float[Array, "coef item"],
    df: Float[Array, ""],
    scale: Float[Array, "item item"],
    variance: Float[Array, " coef"],
    mean: Mean,
) -> tuple[Float[Array, "coef item"], Float[Array, "item item"], Float[Array, "item item"]]:
    """Draw coefficients, loadings, covariance and precision jointly: `Σ | Z`, then `B | Σ, Z`.

    `products` holds the cross products of the predictors stacked on the residuals at `coef`, and
    `df` is the prior's plus the number of rows. The distribution does not depend on `coef`;
    residuals merely cancel less in float32 than latents do.
    """
    size, items = coef.shape
    if len(products) != size + items:
        raise InputError(f"products has shape {products.shape}. Make it (coef + item) square.")
    uniform = open_uniform(key, (items, size + bartlett_shape(items)[1]), coef.dtype)
    regression = _regress(products[:size, :size], products[:size, size:], coef, variance, mean)
    # As in `draw_covariance`, less the part of the squares that refitting `B` would remove.
    deviation = standardise(coef - mean, variance)
    squares = products[size:, size:] + deviation.T @ deviation
    squares = squares - regression.whitened.T @ regression.whitened
    root, precision_root = _inverse_wishart(uniform[:, size:], df, scale + squares)
    coef = _matrix_normal(normal_quantile(uniform[:, :size]).T, regression, root)
    return coef, root @ root.T, precision_root @ precision_root.T
