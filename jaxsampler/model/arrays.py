"""The arrays of a model and of one chain.

Every model is a stack of latent blocks whose signs multiply, so blocks are the first axis. Rows
are the last axis, along which the arithmetic is vectorised. `coef` has a row for each term of
the design, each cluster factor, each of the report block's own terms and the tie, in that order.
A block that does not use a row has a prior variance of 0 there.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from ..numerics.clusters import Clusters
from ..numerics.linear import diagonal
from .gap_arrays import Gaps

# The prior leaves out covariances in which other items explain more than 99.99% of an item's
# variance. Identical items would otherwise drift to a matrix that float32 cannot factor.
MAX_INFLATION = 1e4


class Hyperparameters(NamedTuple):
    """`Σ ~ InverseWishart(df, scale)` and `B | Σ ~ MatrixNormal(m 1ᵀ, diag(variance), Σ)`.

    Each row of `B` has a level `m ~ N(level_mean, level_variance)`, which the items share. Where
    `effect_scale` is positive, a learned scale of that typical size adds to both variances.
    The slopes' variances share a multiplier `τ ~ InverseGamma(1 / s², 1 / s²)`, where `s` is
    `slope_spread`, roughly the SD of `log τ`. A variance, scale or spread of 0 fixes its parameter.
    """

    df: Float[Array, " *block"]
    scale: Float[Array, "*block item item"]
    variance: Float[Array, "*block coef"]
    level_mean: Float[Array, "*block coef"]
    level_variance: Float[Array, "*block coef"]
    slope_spread: Float[Array, " *block"]
    effect_scale: Float[Array, "*block coef"]
    covariate: Int[Array, "*block coef"]
    """The first of the rows that share this row's learned scale."""


class Cells(NamedTuple):
    """The report block's predictors that differ from item to item, and their prior.

    A coefficient on the identified scale is `mean + sd (m + N(0, 1))`, where the items share
    `m ~ N(0, level_variance)`.
    """

    values: Float[Array, "item cell row"]
    mean: Float[Array, "cell item"]
    sd: Float[Array, "cell item"]
    level_variance: Float[Array, " cell"]
    follows: Int[Array, "item follow_up"] | None
    """For the last predictors, the item whose true "yes" adds 1 to the value, or −1 for none."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class Form:
    """What a compiled program needs to know of a block. It is not an array."""

    truthful: bool
    """Whether the block is part of the true answer, rather than of its reporting."""
    sloped: bool
    """Whether it reads more of the design than the intercept."""
    levelled: bool
    """Whether its intercepts' level is learned."""
    learned: bool = True
    """False if its prior has no unknown at all, which spares a program the steps that draw them."""


class Model(NamedTuple):
    """Data and priors as arrays, so that one program fits all data of one shape and form."""

    answers: Int[Array, "item row"]
    """1 yes, 0 no, −1 missing."""
    shares: Float[Array, "item row"]
    """Each row's share of each item's rate."""
    design: Float[Array, "term row"]
    active: Bool[Array, "block row"]
    gram: Float[Array, "block term term"]
    """The design's cross products over the active rows."""
    clusters: Clusters | None
    prior: Hyperparameters
    forms: tuple[Form, ...]
    own: Float[Array, "own row"]
    """The report block's own predictors."""
    exempt: Bool[Array, "item row"] | None
    """The cells that are trusted although the report block is active in their row."""
    cells: Cells | None
    tie_centre: Float[Array, ""] | None
    """What is taken from the tie to centre it. None where there is no tie."""
    firmness: Float[Array, "item item"] | None
    """For pairs that are unlinked in the first block, as `conditionals.unlinked` takes it."""
    excludes: Int[Array, "item item"] | None
    """As `conditionals.exclusion` takes it."""
    gaps: Gaps | None

    @property
    def report(self) -> int:
        """The position of the report block, or the number of blocks if there is none."""
        return [*(form.truthful for form in self.forms), False].index(False)

    @property
    def sloped(self) -> int:
        """How many of the first blocks multiply the whole design."""
        return max((k + 1 for k, form in enumerate(self.forms) if form.sloped), default=1)

    @property
    def loadings(self) -> slice:
        """The rows of `coef` that multiply the cluster factors."""
        last = self.prior.variance.shape[-1] - self.own.shape[-2] - (self.tie_centre is not None)
        return slice(self.design.shape[-2], last)


class State(NamedTuple):
    """One chain, on the free scale. Latents are 0 where their block is inactive."""

    latents: Float[Array, "block item row"]
    coef: Float[Array, "block coef item"]
    covariance: Float[Array, "block item item"]
    precision: Float[Array, "block item item"]
    factors: Float[Array, "block rank cluster"]
    level: Float[Array, "block coef"]
    slope_scale: Float[Array, " block"]
    effect_scale: Float[Array, "block coef"]
    cell_coef: Float[Array, "cell item"]
    cell_level: Float[Array, " cell"]
    gap_values: Int[Array, "covariate incomplete"]
    gap_coef: Float[Array, "equation parameter"]


class Info(NamedTuple):
    """What one sweep reports."""

    acceptance_rate: Float[Array, " item"]


def is_supported(covariance: Array, precision: Array) -> Array:
    """Return whether the prior allows each covariance. It is false for NaN too."""
    inflation = diagonal(covariance) * diagonal(precision)
    return jnp.all((inflation > 0) & (inflation < MAX_INFLATION), axis=-1)


_T = TypeVar("_T")


def choose(condition: Array, chosen: _T, other: _T) -> _T:
    """Select between two trees, with `condition` along their leading axes."""
    return jax.tree.map(
        lambda a, b: jnp.where(
            condition.reshape(condition.shape + (1,) * (a.ndim - condition.ndim)), a, b
        ),
        chosen,
        other,
    )
