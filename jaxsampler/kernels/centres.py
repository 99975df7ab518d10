"""The move of what a hidden block's items have in common: each row of `B`, for all items at once.

Few of such a block's latents are *bound* by an answer. The *free* ones follow the means, and so say
nothing against the move. The bound ones can slide together within an interval, and that slide is
integrated out. What is left is a regression with one interval-censored outcome for each person.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from ..conditionals.hierarchy import CentrePrior
from ..model.arrays import Model, State, choose
from ..numerics import products
from ..numerics.linear import cholesky, diagonal, invert
from ..numerics.normal import interval_chance, normal_quantile, open_uniform
from . import means
from .hmc import Point, propose
from .shifts import required, room, slide

_STEPS = 5
_TURN = 1.05 * math.pi
"""The mean turn at the expected curvature. A strong effect meets less, and so turns less."""


class Lines(NamedTuple):
    """In each row, the direction that moves every bound latent by 1, and the free by `follow`."""

    bound: Bool[Array, "item row"]
    follow: Float[Array, " row"]
    root: Float[Array, " row"]
    """A step of 1 along the line is this many SDs."""
    here: Float[Array, " row"]
    """The latents' place on the line, in SDs."""
    lower: Float[Array, " row"]
    upper: Float[Array, " row"]
    """How many SDs the answers let them move."""
    information: Float[Array, " row"]
    """Roughly what the row says of its mean. It depends only on which latents are bound."""


def find_lines(state: State, model: Model, block: int, mean: Float[Array, "item row"]) -> Lines:
    """Return the lines of a block whose latents have this `mean`."""
    own, covariance = state.latents[block], state.covariance[block]
    positive, negative = (x & model.active[block] for x in required(state.latents, model, block))
    bound = products.own_pass(positive | negative)
    count, hidden = (products.over_items(x.astype(own.dtype)) for x in (bound, negative))

    # Any `follow` is valid. This is the regression on the bound, were all correlations the same.
    mean_corr = (jnp.sum(covariance) / jnp.sum(diagonal(covariance)) - 1) / max(len(own) - 1, 1)
    shared = jnp.clip(mean_corr, 1e-3, 1) * count
    follow = products.own_pass(jnp.where(count > 0, shared / (1 + shared - shared / count), 1))
    line = jnp.where(bound, 1, follow)
    pulled = state.precision[block] @ line
    root = jnp.sqrt(products.over_items(pulled * line))
    here = products.over_items(pulled * (own - mean)) / root
    lower, upper = room(-own, positive, negative)

    # A bound that is crossed with chance q keeps about q^0.6 of an exact value's information.
    share = (jnp.sum(hidden) + 1) / (jnp.sum(count) + 2)
    kept = jnp.where(hidden > 0, 0.85, jnp.where(count > 0, share**0.6, 0))
    parts = root, here, root * lower, root * upper, kept * root**2
    return Lines(bound, follow, *products.own_pass(parts))


def evaluate(lines: Lines, predictors: Array, prior: CentrePrior, change: Array) -> Point:
    """Return the point at which each row of `B` is higher by `change`. `η` is the means' shift."""
    shift = products.weigh(change, predictors)
    place = lines.here - lines.root * shift
    log_terms, slope = interval_chance(place + lines.lower, place + lines.upper)
    gradient = prior.slope(change) - products.correlate(lines.root * slope, predictors)
    return Point(change, log_terms, jnp.where(prior.free, gradient, 0), [shift])


def _cross_products(predictors: Array, weights: Array, gram: Array) -> Array:
    """Approximate the weighted cross products, by borrowing the correlations of the design's."""
    total = jnp.sum(weights) + 1e-6
    mean = products.correlate(weights, predictors) / total
    variance = products.correlate(weights, (predictors - mean[:, None]) ** 2) / total
    centred = gram - gram[0] * gram[:, :1] / jnp.maximum(gram[0, 0], 1)
    # The margin keeps rounding from correlating columns that do not vary.
    sd = jnp.sqrt(jnp.maximum(diagonal(centred), 0) + 1e-3 * diagonal(gram) + 1e-6)
    corr = jnp.pad(centred / (sd[:, None] * sd), (0, len(predictors) - len(gram)))
    # A category's columns are collinear, but not in the direction that borrowed correlations say.
    corr = jnp.where(jnp.eye(len(corr), dtype=bool), 1, 0.97 * corr)
    return total * (mean[:, None] * mean + jnp.sqrt(variance[:, None] * variance) * corr)


def move_centres(
    key: Array, state: State, model: Model, block: int, mean: Float[Array, "item row"]
) -> tuple[State, Float[Array, " row"]]:
    """Move the coefficients by HMC, draw each row's place on its line, and return the means' shift.

    The levels and their scales are integrated out too, so `update_priors` must follow at once.
    """
    lines = find_lines(state, model, block, mean)
    predictors = jnp.concatenate([model.design, means.row_predictors(model, state)[block]])
    prior = jax.tree.map(lambda x: x[block], means.centre_priors(model, state))
    size = len(predictors)
    uniform, noise = (
        open_uniform(own, (count,), mean.dtype)
        for own, count in zip(jax.random.split(key), (size + 2, mean.shape[1]), strict=True)
    )

    curvature = _cross_products(predictors, lines.information, model.gram[block])
    curvature = jnp.where(prior.free[:, None] & prior.free, curvature, 0)
    start, end, gain, kinetic = propose(
        lambda change: evaluate(lines, predictors, prior, change),
        jnp.zeros(size, mean.dtype),
        jnp.where(prior.free, normal_quantile(uniform[2:]), 0),
        invert(cholesky(curvature + jnp.diag(prior.curvature()))).T,
        _TURN / _STEPS * (0.5 + uniform[1]),
        _STEPS,
    )
    gain += jnp.sum(prior.log_terms(end.position) - prior.log_terms(start.position))
    accept = jnp.log(uniform[0]) < gain - kinetic
    change, (shift,) = choose(accept, (end.position, end.eta), (start.position, start.eta))

    place = lines.here - lines.root * shift
    step = products.own_pass(slide(noise, place, lines.lower, lines.upper) / lines.root)
    step = jnp.where(lines.bound, step, shift + lines.follow * (step - shift))
    state = state._replace(
        latents=state.latents.at[block].add(jnp.where(model.active[block], step, 0)),
        coef=state.coef.at[block].add(change[:, None]),
    )
    return state, shift
