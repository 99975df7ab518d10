"""Replicated tables: pure JAX functions that take a table of any shape and return a stack of them.

They work under `jit` (with `num_tables` static) and `vmap`, and do not check their input.
Margins of error are at the 90% level.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, PRNGKeyArray

from .maths import margins
from .maths.gamma import draw_log_gamma

Tables = Float[Array, "table *cell"]

# An estimate of 0 is drawn as exponential with this fraction of its margin as the mean, so that
# 95% of draws fall within the margin, as they do on the upper side of any other estimate.
ZERO_MEAN = 1 / 3
_LEAST_CONCENTRATION = 0.1  # For a margin wider than any share between 0 and 1 can have.


def draw_dirichlet(
    key: PRNGKeyArray,
    counts: ArrayLike,
    total_variance: ArrayLike,
    concentration: ArrayLike,
    num_tables: int,
) -> Tables:
    """Draw X* p*, with X* ~ N(X, total_variance) held at 0 or more, and p* ~ Dirichlet(α p)."""
    counts = jnp.asarray(counts, float)
    total_key, share_key = jax.random.split(key)
    total = counts.sum()
    totals = total + jnp.sqrt(total_variance) * jax.random.normal(total_key, (num_tables, 1))
    logs = draw_log_gamma(share_key, counts.ravel() / total * concentration, num_tables)
    return (jnp.maximum(totals, 0) * jax.nn.softmax(logs)).reshape(num_tables, *counts.shape)


def draw_gvf(key: PRNGKeyArray, counts: ArrayLike, b: ArrayLike, num_tables: int) -> Tables:
    """The published method: each cell's variance is about `b` times its count. Needs X > b."""
    total = jnp.asarray(counts, float).sum()
    return draw_dirichlet(key, counts, b * total, total / b - 1, num_tables)


def fit_distance(counts: ArrayLike, moes: ArrayLike) -> tuple[Array, Array]:
    """Return the total's variance, and the concentration whose variances are nearest the margins'.

    The distance is the sum of squared differences of log variances, so the minimum is a mean.
    """
    counts, moes = jnp.asarray(counts, float).ravel(), jnp.asarray(moes, float).ravel()
    total, total_moe = counts.sum(), margins.margin_of_sum(counts, moes)
    p = counts / total
    own = margins.variance(moes / total)
    net = own - margins.variance(p * total_moe / total)
    used = (p > 0) & (p < 1) & (moes > 0)
    logs = jnp.log(jnp.where(used, p * (1 - p) / jnp.where(net > 0, net, own), 1))
    # With one non-zero cell the concentration has no effect; any positive value will do.
    return margins.variance(total_moe), jnp.where(used.any(), jnp.expm1(logs.sum() / used.sum()), 1)


def draw_distance(key: PRNGKeyArray, counts: ArrayLike, moes: ArrayLike, num_tables: int) -> Tables:
    """The published method with one concentration fitted to the cells' margins."""
    return draw_dirichlet(key, counts, *fit_distance(counts, moes), num_tables)


def dirichlet_margins(
    counts: ArrayLike, total_variance: ArrayLike, concentration: ArrayLike
) -> Array:
    """The margins that the cells of `draw_dirichlet` have."""
    counts = jnp.asarray(counts, float)
    total = counts.sum()
    p = counts / total
    of_shares = (total**2 + total_variance) * p * (1 - p) / (concentration + 1)
    return margins.Z90 * jnp.sqrt(p**2 * total_variance + of_shares)


def draw_moe(key: PRNGKeyArray, counts: ArrayLike, moes: ArrayLike, num_tables: int) -> Tables:
    """Draw each cell on its own, from the gamma distribution with its mean and variance."""
    counts, moes = jnp.asarray(counts, float), jnp.asarray(moes, float)
    mean, shape = _match_gamma(counts, moes)
    (logs,) = _draw_log_gammas(key, [shape], num_tables)
    return jnp.where(moes > 0, mean / shape * jnp.exp(logs), counts)


def draw_parts(
    key: PRNGKeyArray,
    counts: ArrayLike,
    moes: ArrayLike,
    totals: ArrayLike,
    total_moes: ArrayLike | None,
    num_tables: int,
) -> tuple[Tables, Tables]:
    """Draw each count as a beta-distributed share of its own total, and return both.

    The share has the Bureau's margin for a proportion. A total with a margin is drawn first.
    """
    counts, moes, totals = (jnp.asarray(x, float) for x in (counts, moes, totals))
    total_moe = jnp.asarray(0 if total_moes is None else total_moes, float)
    share_moe = margins.margin_of_proportion(counts, moes, totals, total_moe)
    varies = share_moe > 0
    share = counts / jnp.where(totals > 0, totals, 1)
    edge = (share == 0) | (share == 1)
    gap = jnp.minimum(ZERO_MEAN * share_moe, 0.25)
    mean = jnp.where(edge, abs(share - gap), share)
    concentration = mean * (1 - mean) / jnp.where(edge, gap**2, margins.variance(share_moe)) - 1
    concentration = jnp.maximum(concentration, _LEAST_CONCENTRATION)
    shapes = [jnp.where(varies, concentration * side, 1) for side in (mean, 1 - mean)]
    if total_moes is not None:
        shapes.append(_match_gamma(totals, total_moe)[1])
    logs = _draw_log_gammas(key, shapes, num_tables)
    drawn = jnp.broadcast_to(totals, logs[0].shape)
    if total_moes is not None:
        drawn = jnp.where(total_moe > 0, totals / shapes[2] * jnp.exp(logs[2]), totals)
    return drawn * jnp.where(varies, jax.nn.sigmoid(logs[0] - logs[1]), share), drawn


def draw_vre(
    key: PRNGKeyArray,
    counts: ArrayLike,
    replicates: Float[ArrayLike, "*cell replicate"],
    moes: ArrayLike,
    num_tables: int,
) -> Tables:
    """Draw normal tables with the published margins and the replicates' own correlations."""
    centred = jnp.asarray(replicates, float)
    centred = centred - centred.mean(-1, keepdims=True)
    length = jnp.linalg.norm(centred, axis=-1)
    scale = jnp.asarray(moes, float) / margins.Z90 / jnp.where(length > 0, length, 1)
    weights = jax.random.normal(key, (num_tables, centred.shape[-1]))
    noise = jnp.einsum("tr,...r->t...", weights, centred * scale[..., None], precision="highest")
    return jnp.asarray(counts, float) + noise


def draw_totals(
    key: PRNGKeyArray,
    tables: Tables,
    counts: ArrayLike,
    moes: ArrayLike,
    totals: ArrayLike,
    total_moes: ArrayLike,
) -> Tables:
    """Draw the totals that `tables` are parts of, giving each share the Bureau's margin.

    That margin takes the covariance of part and total to be p Var(total), or 0 where it cannot be.
    """
    counts, moes, totals, total_moes = (
        jnp.asarray(x, float) for x in (counts, moes, totals, total_moes)
    )
    correlation = counts * total_moes / (totals * moes)
    linked = correlation < 1
    correlation = jnp.where(linked, correlation, 0)
    standardised = jnp.where(linked, (tables - counts) * margins.Z90 / moes, 0)
    own = jnp.sqrt(1 - correlation**2) * jax.random.normal(key, tables.shape)
    return totals + total_moes / margins.Z90 * (correlation * standardised + own)


def _match_gamma(counts: Array, moes: Array) -> tuple[Array, Array]:
    """Return the mean and shape of the gamma distribution for an estimate and its margin."""
    shape = jnp.where((counts > 0) & (moes > 0), counts**2 / margins.variance(moes), 1)
    return jnp.where(counts > 0, counts, ZERO_MEAN * moes), shape


def _draw_log_gammas(key: PRNGKeyArray, shapes: list[Array], num_tables: int) -> Array:
    """Draw for several tables of shapes in one call, which is compiled once."""
    stacked = jnp.stack(shapes)
    logs = draw_log_gamma(key, stacked.ravel(), num_tables)
    return logs.reshape(num_tables, *stacked.shape).swapaxes(0, 1)
