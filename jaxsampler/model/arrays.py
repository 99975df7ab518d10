"""The arrays of a model and of one chain.

Every model is a stack of latent blocks whose signs multiply, so blocks are the first axis. Rows
are the last axis, along which the arithmetic is vectorised. `coef` has a row for each term of
the design and then one for each cluster factor.
"""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

# The prior leaves out covariances in which other items explain more than 99.99% of an item's
# variance. Identical items would otherwise drift to a matrix that float32 cannot factor.
MAX_INFLATION = 1e4
# It also caps the multiplier of the slopes' variance, which a separated item would drive up.
MAX_SLOPE_SCALE = 4.0


class Hyperparameters(NamedTuple):
    """`Σ ~ InverseWishart(df, scale)` and `B | Σ ~ MatrixNormal(M, diag(variance), Σ)`.

    `M` is 0 but for the intercepts, which share a level `N(level_mean, level_variance)`.
    The slopes' variances share a multiplier `τ ~ InverseGamma(1 / s², 1 / s²)`, where `s` is
    `slope_spread`, roughly the SD of `log τ`. A variance or spread of 0 fixes its parameter.
    """

    df: Float[Array, " *block"]
    scale: Float[Array, "*block item item"]
    variance: Float[Array, "*block coef"]
    level_mean: Float[Array, " *block"]
    level_variance: Float[Array, " *block"]
    slope_spread: Float[Array, " *block"]


class Clusters(NamedTuple):
    """Each row's cluster, and the index tables that sum rows by cluster in a fixed order."""

    codes: Int[Array, " row"]
    tables: tuple[Int[Array, "_ _"], ...]


class Model(NamedTuple):
    """Data and priors. Every field is an array, so one program fits all data of one shape."""

    answers: Int[Array, "item row"]
    """1 yes, 0 no, −1 missing."""
    shares: Float[Array, "item row"]
    """Each row's share of each item's rate."""
    design: Float[Array, "term row"]
    active: Bool[Array, "block row"]
    truthful: Bool[Array, " block"]
    """Whether the block is part of the true answer, rather than of its reporting."""
    gram: Float[Array, "block term term"]
    """The design's cross products over the active rows."""
    clusters: Clusters | None
    prior: Hyperparameters


class State(NamedTuple):
    """One chain, on the free scale. Latents are 0 where their block is inactive."""

    latents: Float[Array, "block item row"]
    coef: Float[Array, "block coef item"]
    covariance: Float[Array, "block item item"]
    precision: Float[Array, "block item item"]
    factors: Float[Array, "block rank cluster"]
    level: Float[Array, " block"]
    slope_scale: Float[Array, " block"]


class Info(NamedTuple):
    """What one sweep reports."""

    acceptance_rate: Float[Array, " item"]


def diagonal(matrix: Array) -> Array:
    """Return the diagonal of the last two axes, as a sum that fuses where a gather would not."""
    return jnp.sum(matrix * jnp.eye(matrix.shape[-1], dtype=matrix.dtype), axis=-1)


def is_supported(covariance: Array, precision: Array) -> Array:
    """Return whether the prior allows each covariance. It is false for NaN too."""
    inflation = diagonal(covariance) * diagonal(precision)
    return jnp.all((inflation > 0) & (inflation < MAX_INFLATION), axis=-1)


def row_factors(model: Model, state: State) -> Float[Array, "block rank row"]:
    """Return each row's cluster factors, and 0 where the block is inactive."""
    if model.clusters is None:
        return state.latents[:, :0]
    return jnp.where(model.active[:, None], state.factors[:, :, model.clusters.codes], 0)


def fixed_means(model: Model, state: State) -> Array:
    """Return `Bᵀx`, the latents' means without cluster effects."""
    return jnp.swapaxes(state.coef[:, : len(model.design)], 1, 2) @ model.design


def cluster_effects(model: Model, state: State) -> Array:
    """Return `αᵀW` for each row."""
    loadings = state.coef[:, len(model.design) :]
    return jnp.swapaxes(loadings, 1, 2) @ row_factors(model, state)


def prior_mean(state: State) -> Float[Array, "block coef item"]:
    """Return `M`: the level for the intercepts, and 0 for the rest."""
    return jnp.zeros_like(state.coef).at[:, 0].set(state.level[:, None])


def prior_multiplier(model: Model, state: State) -> Float[Array, "block coef"]:
    """Return what multiplies each prior variance: `τ` for the slopes, and 1 for the rest."""
    row = jnp.arange(state.coef.shape[1])
    return jnp.where((row > 0) & (row < len(model.design)), state.slope_scale[:, None], 1)


_P = ParamSpec("_P")
_T = TypeVar("_T")


def full_precision(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Trace `function` with true float32 matrix products; a GPU's default keeps only 10 bits."""

    @wraps(function)
    def traced(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        # A CPU's default is exact already, and "highest" would stop it vectorising the sums.
        precision = "default" if jax.default_backend() == "cpu" else "highest"
        with jax.default_matmul_precision(precision):
            return function(*args, **kwargs)

    return traced


def choose(condition: Array, chosen: _T, other: _T) -> _T:
    """Select between two trees, with `condition` along their leading axes."""
    return jax.tree.map(
        lambda a, b: jnp.where(
            condition.reshape(condition.shape + (1,) * (a.ndim - condition.ndim)), a, b
        ),
        chosen,
        other,
    )
