"""One block's coefficients, loadings and covariance, given its latents.

The prior is `Σ ~ InverseWishart(df, scale)` and `B | Σ ~ MatrixNormal(mean, diag(variance), Σ)`.
Pass only the rows in which the block is active. Coefficients are handled in units of their prior
SD, so that a variance of 0 needs no special case.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float

from ..model.arrays import MAX_SLOPE_SCALE, full_precision
from ..numerics.normal import normal_quantile, open_uniform
from ..numerics.wishart import bartlett_factor, bartlett_shape, move_chi_square


def _inverse(lower: Array) -> Array:
    return solve_triangular(lower, jnp.eye(len(lower), dtype=lower.dtype), lower=True)


def _standardise(deviation: Array, variance: Array) -> Array:
    return deviation * jnp.where(variance > 0, lax.rsqrt(variance), 0)[:, None]


@full_precision
def draw_coefficients(
    key: Array,
    design: Float[Array, "term row"],
    latents: Float[Array, "item row"],
    covariance: Float[Array, "item item"],
    variance: Float[Array, " term"],
    mean: Float[Array, "term item"] | float = 0.0,
) -> Float[Array, "term item"]:
    """Draw `B ~ MatrixNormal(V (X Zᵀ + Ψ⁻¹ M), V, Σ)`, where `V = (X Xᵀ + Ψ⁻¹)⁻¹`.

    With a design of ones alone, this is the gate's mean.
    """
    centre = jnp.broadcast_to(mean, (len(design), len(latents))).astype(design.dtype)
    spread = jnp.sqrt(variance)[:, None]
    scaled = spread * design
    inverse = _inverse(
        lax.linalg.cholesky(scaled @ scaled.T + jnp.eye(len(design), dtype=spread.dtype))
    )
    noise = jax.random.normal(key, centre.shape, design.dtype) @ lax.linalg.cholesky(covariance).T
    cross = scaled @ (latents - centre.T @ design).T
    return centre + spread * (inverse.T @ (inverse @ cross + noise))


@full_precision
def draw_loadings(
    key: Array,
    factors: Float[Array, "rank row"],
    remainder: Float[Array, "item row"],
    covariance: Float[Array, "item item"],
    variance: Float[Array, " rank"],
) -> Float[Array, "rank item"]:
    """Draw the loadings: the coefficients of `remainder = Z − Bᵀx` on each row's factors."""
    return draw_coefficients(key, factors, remainder, covariance, variance)


@full_precision
def draw_covariance(
    key: Array,
    residuals: Float[Array, "item row"],
    coef: Float[Array, "coef item"],
    df: Float[Array, ""] | float,
    scale: Float[Array, "item item"],
    variance: Float[Array, " coef"],
    mean: Float[Array, "coef item"] | float = 0.0,
) -> Float[Array, "item item"]:
    """Draw `Σ ~ InverseWishart(df + n + p, scale + E Eᵀ + (B − M)ᵀ Ψ⁻¹ (B − M))`.

    `coef` includes the loadings, and `p` counts its rows that have a positive variance.
    """
    deviation = _standardise(coef - mean, variance)
    lower = lax.linalg.cholesky(scale + residuals @ residuals.T + deviation.T @ deviation)
    total = df + residuals.shape[1] + jnp.sum(variance > 0, dtype=coef.dtype)
    uniform = open_uniform(key, bartlett_shape(len(scale)), coef.dtype)
    root = lower @ _inverse(bartlett_factor(uniform, total)).T
    return root @ root.T


@full_precision
def draw_regression(
    key: Array,
    products: Float[Array, "both both"],
    coef: Float[Array, "coef item"],
    df: Float[Array, ""],
    scale: Float[Array, "item item"],
    variance: Float[Array, " coef"],
    mean: Float[Array, "coef item"],
) -> tuple[Float[Array, "coef item"], Float[Array, "item item"], Float[Array, "item item"]]:
    """Draw coefficients, loadings, covariance and precision jointly: `Σ | Z`, then `B | Σ, Z`.

    `products` holds the cross products of the predictors stacked on the residuals at `coef`, and
    `df` is the prior's plus the number of rows. The distribution does not depend on `coef`;
    residuals merely cancel less in float32 than latents do.
    """
    size, items = coef.shape
    spread = jnp.sqrt(variance)
    units = jnp.concatenate([spread, jnp.ones(items, coef.dtype)])
    deviation = _standardise(mean - coef, variance)
    prior = jnp.block(
        [
            [jnp.eye(size, dtype=coef.dtype), deviation],
            [deviation.T, scale + deviation.T @ deviation],
        ]
    )
    # One factorisation holds the posterior's row covariance, its mean and its scale matrix.
    lower = lax.linalg.cholesky(units[:, None] * products * units + prior, symmetrize_input=False)
    inverse = _inverse(lower)

    uniform = open_uniform(key, (items, size + bartlett_shape(items)[1]), coef.dtype)
    bartlett = bartlett_factor(uniform[:, size:], df)
    root = lower[size:, size:] @ _inverse(bartlett).T
    precision_root = inverse[size:, size:].T @ bartlett
    whitened = lower[size:, :size] + root @ normal_quantile(uniform[:, :size])
    coef = coef + spread[:, None] * (whitened @ inverse[:size, :size]).T
    return coef, root @ root.T, precision_root @ precision_root.T


def draw_level(
    key: Array,
    intercepts: Float[Array, " item"],
    precision: Float[Array, "item item"],
    intercept_variance: Float[Array, ""],
    level_mean: Float[Array, ""],
    level_variance: Float[Array, ""],
) -> Float[Array, ""]:
    """Draw the level `m ~ N(level_mean, level_variance)`, given `intercepts ~ N(m 1, Ψ₀ Σ)`."""
    weights = jnp.sum(precision, axis=0) / intercept_variance
    variance = level_variance / (1 + level_variance * jnp.sum(weights))
    centre = level_mean + variance * jnp.sum(weights * (intercepts - level_mean))
    return centre + jnp.sqrt(variance) * jax.random.normal(key, (), intercepts.dtype)


@full_precision
def update_slope_scale(
    key: Array,
    current: Float[Array, ""],
    slopes: Float[Array, "slope item"],
    precision: Float[Array, "item item"],
    variance: Float[Array, " slope"],
    spread: Float[Array, ""],
) -> Float[Array, ""]:
    """Move `τ`, the multiplier of the slopes' variances, by one Metropolis step.

    The target is `(d + tr(Ψ⁻¹ B Ω Bᵀ)) / χ²(d + pJ)` restricted to `τ < 4`, with `d = 2 / spread²`.
    A spread of 0 fixes `τ` at 1.
    """
    deviation = _standardise(slopes, variance)
    df = 2 / jnp.where(spread > 0, spread, 1) ** 2
    count = len(precision) * jnp.sum(variance > 0, dtype=slopes.dtype)
    total = df + jnp.sum((deviation @ precision) * deviation)
    uniform = open_uniform(key, (2,), slopes.dtype)
    moved = move_chi_square(uniform, total / current, df + count, total / MAX_SLOPE_SCALE)
    return jnp.where(spread > 0, total / moved, 1)
