"""The unknowns of one block's prior: what its items share, and how large its slopes are."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from ..numerics.arguments import public
from ..numerics.normal import normal_quantile, open_uniform, overrelax
from ..numerics.wishart import move_chi_square
from .regression import standardise

MAX_SLOPE_SCALE = 4.0
"""The cap on the multiplier of the slopes' variance, which a separated item would drive up."""
EFFECT_SCALES = np.geomspace(0.002, 1.0, 32)
"""The values that the scale of a covariate's shared effect can take."""
DEVIATION = 0.35
"""The SD of an item's departure from a shared effect, as a share of that effect's scale."""


def level_posterior(
    information: Array, score: Array, level_mean: Array | float, level_variance: Array
) -> tuple[Array, Array]:
    """Return the mean and SD of `m ~ N(level_mean, level_variance)`, given `x ~ N(m 1, V)`.

    `information` is `1ᵀ V⁻¹ 1`, and `score` is `1ᵀ V⁻¹ x`.
    """
    variance = level_variance / (1 + level_variance * information)
    return level_mean + variance * (score - information * level_mean), jnp.sqrt(variance)


def _standard_score(value: Array, mean: Array, sd: Array) -> Array:
    return jnp.where(sd > 0, (value - mean) / sd, 0)


@public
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
    mean, sd = level_posterior(weights.sum(), weights @ intercepts, level_mean, level_variance)
    return mean + sd * jax.random.normal(key, (), intercepts.dtype)


def scale_log_prior(typical: Float[Array, " coef"]) -> Float[Array, "coef scale"]:
    """Return the weights of a half-Cauchy of scale `typical` on `EFFECT_SCALES`, as logs."""
    scales = EFFECT_SCALES.astype(typical.dtype)
    return jnp.log(scales / (typical[:, None] ** 2 + scales**2))


class CentrePrior(NamedTuple):
    """The prior of each row of `B`, as a function of a `change` to all its items alike.

    A row is its *centre*, `1ᵀΩB_t / 1ᵀΩ1`, plus departures that such a change leaves alone. The
    centre is normal for each scale `σ` that the row could have, with its level integrated out.
    """

    centre: Float[Array, " coef"]
    mean: Float[Array, " coef"]
    scales: Float[Array, "coef scale"]
    level_variance: Float[Array, "coef scale"]
    own_variance: Float[Array, "coef scale"]
    """The centre's, about the level."""
    log_weights: Float[Array, "coef scale"]
    """Those of the scales, given only the departures."""
    together: Float[Array, "coef coef"]
    """1 for rows that share a scale."""
    free: Bool[Array, " coef"]

    @property
    def variance(self) -> Float[Array, "coef scale"]:
        return self.level_variance + self.own_variance

    def log_chances(self, change: Array | float) -> Float[Array, "coef scale"]:
        """Return the log density of each scale with the rows that share it, up to a constant."""
        squares = (self.centre + change - self.mean)[:, None] ** 2 / self.variance
        return self.log_weights - self.together @ (0.5 * (jnp.log(self.variance) + squares))

    def log_terms(self, change: Array) -> Float[Array, " coef"]:
        """Return terms that sum to the log density, with the scales summed out."""
        return jax.nn.logsumexp(self.log_chances(change), axis=1) / jnp.sum(self.together, axis=1)

    def slope(self, change: Array) -> Float[Array, " coef"]:
        """Return the gradient of that density."""
        precision = jnp.sum(jax.nn.softmax(self.log_chances(change)) / self.variance, axis=1)
        return -precision * (self.centre + change - self.mean)

    def curvature(self) -> Float[Array, " coef"]:
        """Return a typical curvature, which does not depend on the centres."""
        return jnp.sum(jax.nn.softmax(self.log_weights) / self.variance, axis=1)


def centre_prior(
    coef: Float[Array, "coef item"],
    precision: Float[Array, "item item"],
    variance: Float[Array, " coef"],
    multiplier: Float[Array, " coef"],
    level_prior: tuple[Float[Array, " coef"], Float[Array, " coef"]],
    scale_prior: tuple[Float[Array, " coef"], Int[Array, " coef"]],
) -> CentrePrior:
    """Split the prior of the rows of `B`, each of which has a level `m_t` and a scale `σ`.

    `B_t ~ N(m_t 1, multiplier_t (variance_t + (DEVIATION σ)²) Σ)`, and
    `m_t ~ N(mean_t, V_t + σ²)`. `level_prior` holds those means and `V`. `scale_prior` holds each
    row's typical `σ` (0 for none), and the first row of its covariate.
    """
    (mean, level_variance), (typical, first) = level_prior, scale_prior
    free, total = variance > 0, jnp.sum(precision)
    centre = jnp.sum(coef * jnp.sum(precision, axis=0), axis=1) / total
    departures = coef - centre[:, None]
    squares = jnp.sum((departures @ precision) * departures, axis=1, keepdims=True)
    scales = jnp.where(typical[:, None] > 0, EFFECT_SCALES.astype(coef.dtype), 0)
    about = multiplier[:, None] * (variance[:, None] + (DEVIATION * scales) ** 2)
    about = jnp.where(free[:, None], about, 1)
    together = (first[:, None] == first).astype(coef.dtype)
    evidence = together @ (-0.5 * ((len(precision) - 1) * jnp.log(about) + squares / about))
    spread, weights = level_variance[:, None] + scales**2, evidence + scale_log_prior(typical)
    return CentrePrior(centre, mean, scales, spread, about / total, weights, together, free)


def draw_shared_effects(
    key: Array, prior: CentrePrior
) -> tuple[Float[Array, " coef"], Float[Array, " coef"]]:
    """Draw each covariate's scale `σ` with its levels integrated out, and then those levels."""
    uniform = open_uniform(key, (2, len(prior.centre)), prior.centre.dtype)
    below = jnp.cumsum(jax.nn.softmax(prior.log_chances(0.0)), axis=1)[:, :-1]
    first = jnp.argmax(prior.together, axis=1)
    chosen = jnp.sum(below < uniform[0][first, None], axis=1, keepdims=True)
    scale, spread, own = jnp.sum(
        jnp.stack([prior.scales, prior.level_variance, prior.own_variance]),
        axis=2,
        where=chosen == jnp.arange(len(EFFECT_SCALES)),
    )
    trust = spread / (spread + own)
    mean = prior.mean + trust * (prior.centre - prior.mean)
    return mean + jnp.sqrt(trust * own) * normal_quantile(uniform[1]), scale


def draw_cell_levels(
    key: Array,
    departures: Float[Array, "cell item"],
    level_variance: Float[Array, " cell"],
    current: Float[Array, " cell"],
    overrelaxation: float,
) -> Float[Array, " cell"]:
    """Draw each `m ~ N(0, level_variance)`, given independent `departures ~ N(m, 1)`."""
    items = jnp.asarray(departures.shape[1], current.dtype)
    mean, sd = level_posterior(items, jnp.sum(departures, axis=1), 0.0, level_variance)
    noise = jax.random.normal(key, current.shape, current.dtype)
    return mean + sd * overrelax(noise, _standard_score(current, mean, sd), overrelaxation)


@public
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
    deviation = standardise(slopes, variance)
    df = 2 / jnp.where(spread > 0, spread, 1) ** 2
    count = len(precision) * jnp.sum(variance > 0, dtype=slopes.dtype)
    total = df + jnp.sum((deviation @ precision) * deviation)
    uniform = open_uniform(key, (2,), slopes.dtype)
    moved = move_chi_square(uniform, total / current, df + count, total / MAX_SLOPE_SCALE)
    return jnp.where(spread > 0, total / moved, 1)
