"""One item's parameters in every block, with that item's latents integrated out.

With `w = Ω_j / √Ω_jj` and `δ = B w`, item j is a probit regression on the predictors and on the
other items' latents: `w_j Z_j = xᵀδ − Z_{−j}ᵀw_{−j} + N(0, 1)`. Given the other items, the prior is

    δ ~ N(m 1ᵀw, Ψ),    p(w) ∝ w_j^(ν − 1) exp(−wᵀ Σ̄ w / 2).

A position holds, for each block, `δ` in units of its prior SD and then `w`. Last come the standard
scores of the cell coefficients `γ`. Here `Z` leaves out the cell offsets, and the item's own adds
`γᵀh` times `w_j √Σ_jj = √(1 + w_{−j}ᵀ Σ_{−j} w_{−j})` to the regression.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import block_diag

from ..conditionals import unlinked
from ..conditionals.reporting import as_conditioned
from ..model.arrays import Model, State
from ..numerics import products
from ..numerics.linear import diagonal
from ..numerics.normal import FAR
from ..numerics.signs import Tilt, log_likelihood
from . import means
from .hmc import Point


class Parameters(NamedTuple):
    """The part of a state that an item's position sets."""

    coef: Array
    covariance: Array
    precision: Array
    cell_coef: Array


class Given(NamedTuple):
    """What stays fixed while an item moves."""

    item: Array
    answers: Array
    lift: Array | int
    varying: list[Array]
    """For each block, `means.row_predictors` stacked on its latents."""
    quadratic: Array
    covariance: Array
    precision: Array
    cell_level: Array
    cell_values: Array | None
    tilt: Tilt | None = None


def begin(model: Model, state: State) -> tuple[list[Array], Parameters]:
    """Return `Given.varying`, and the parameters."""
    latents = list(state.latents)
    if model.cells is not None:
        latents[model.report] -= means.cell_offsets(model, state.cell_coef, state.latents)
    pairs = zip(means.row_predictors(model, state), latents, strict=True)
    parameters = Parameters(state.coef, state.covariance, state.precision, state.cell_coef)
    return [jnp.concatenate(pair) for pair in pairs], parameters


def latents_of(model: Model, varying: list[Array]) -> list[Array]:
    """Return each block's latents. Those of the report block are net of the cell offsets."""
    return [own[-len(model.answers) :] for own in varying]


def conditioned(model: Model, item: Array, answers: Array) -> tuple[Array, Array | int]:
    """Return `Given.answers` and `Given.lift`."""
    exempt = None if model.exempt is None else model.exempt[item]
    tied = None if model.tie_centre is None else model.active[model.report]
    return as_conditioned(answers, exempt, tied)


def hold(model: Model, state: State, item: Array, varying: list[Array], quadratic: Array) -> Given:
    """Return what stays fixed while this item moves."""
    values = means.cell_values(model, latents_of(model, varying), item) if model.cells else None
    answers, lift = conditioned(model, item, model.answers[item])
    held = state.covariance, state.precision, state.cell_level
    answers, values = products.own_pass((answers, values))
    return Given(item, answers, lift, varying, quadratic, *held, values)


def end(model: Model, state: State, varying: list[Array], parameters: Parameters) -> State:
    """Undo `begin`."""
    latents = latents_of(model, varying)
    if model.cells is not None:
        latents[model.report] += means.cell_offsets(model, parameters.cell_coef, latents)
    return state._replace(latents=jnp.stack(latents), **parameters._asdict())


def split(model: Model, position: Array) -> tuple[Array, Array]:
    """Return a position's (block, coordinate) part, and its cell part."""
    blocks, size = model.prior.variance.shape
    length = blocks * (size + len(model.answers))
    return position[:length].reshape(blocks, -1), position[length:]


def join(model: Model, by_block: Array, cell: Array | float | bool) -> Array:
    """Undo `split`."""
    if model.cells is None:
        return by_block.ravel()
    cell = jnp.broadcast_to(cell, len(model.cells.mean)).astype(by_block.dtype)
    return jnp.concatenate([by_block.ravel(), cell])


def prior_precision(model: Model, state: State) -> Array:
    """Return the quadratic part of the prior on a position, the same for every item."""
    prior, dtype = model.prior, state.coef.dtype
    size = state.coef.shape[1]
    free = prior.variance > 0
    variance = means.slope_multiplier(model, state) * means.widened_variance(model, state)
    weight = jnp.where(free, prior.variance / variance, 1)
    pull = jnp.where(free, state.level / jnp.sqrt(prior.variance), 0)
    own = jnp.eye(size, dtype=dtype) * weight[:, None]
    cross = jnp.broadcast_to(-(weight * pull)[:, :, None], state.coef.shape)
    corner = prior.scale + jnp.sum(weight * pull**2, axis=1)[:, None, None]
    blocks = jnp.block([[own, cross], [jnp.swapaxes(cross, 1, 2), corner]])
    cells = [] if model.cells is None else [jnp.eye(len(state.cell_level), dtype=dtype)]
    return block_diag(*blocks, *cells)


def multipliers(model: Model, item: Array) -> Array:
    """Return what turns a position into the coefficients of the predictors and the latents."""
    spread = jnp.sqrt(model.prior.variance)
    others = jnp.where(jnp.arange(len(model.answers)) == item, 0, -1).astype(spread.dtype)
    return jnp.concatenate([spread, jnp.broadcast_to(others, (len(spread), len(others)))], axis=1)


def own_slot(model: Model, item: Array) -> Array:
    """Return a mask of the coordinate that holds `w_j`."""
    size = model.prior.variance.shape[1]
    return jnp.arange(size + len(model.answers)) == size + item


def level_pulls(model: Model, state: State) -> Array:
    """Return (block, coordinate): how far a position follows each block's `1ᵀw`."""
    prior = model.prior
    shared = (prior.variance > 0) & (prior.effect_scale > 0).any(axis=1, keepdims=True)
    pull = jnp.where(shared, state.level / jnp.sqrt(prior.variance), 0)
    own = jnp.eye(len(pull), dtype=bool)[:, :, None]
    return jnp.stack([_on_rows(model, x) for x in jnp.where(own, pull, 0)])


def from_steady(model: Model, given: Given, pulls: Array, columns: Array) -> Array:
    """Turn directions (coordinate, column) into positions, from units of steady curvature.

    Under a vague prior the other items' scales wander, and `w` shrinks as they grow. In a block
    with shared effects, a row of `δ` follows its level times `1ᵀw`.
    """
    items = len(model.answers)
    vague = (model.prior.df < items + 10)[:, None] & (jnp.arange(items) != given.item)
    shrink = jnp.where(vague, 1 / jnp.sqrt(diagonal(given.covariance)), 1)
    scales = jnp.hstack([jnp.ones_like(model.prior.variance), shrink])
    moved = join(model, scales, 1.0)[:, None] * columns
    for block in (k for k, form in enumerate(model.forms) if form.learned):
        end = (block + 1) * scales.shape[1]
        moved += pulls[block, :, None] * products.combine(shrink[block], columns[end - items : end])
    return moved


def _on_rows(model: Model, values: Array) -> Array:
    """Return a position with `values` (block, coef) for `δ`, and 0 elsewhere."""
    return join(model, jnp.pad(values, [(0, 0), (0, len(model.answers))]), 0.0)


def slack(model: Model, state: State) -> Array:
    """Return the share of its prior precision that each coordinate loses to a shared scale."""
    variance = model.prior.variance
    return _on_rows(
        model, jnp.where(variance > 0, 1 - variance / means.widened_variance(model, state), 0)
    )


def widened(root: Array, slack: Array) -> Array:
    """Widen the root of a covariance that was measured with no `slack`.

    The root is upper triangular, so a column moves its coordinate with all earlier blocks in tow.
    A freed effect on reporting thus takes along the effect on use that makes up for it.
    """
    return root * products.own_pass(lax.rsqrt(1 - slack * jnp.minimum(diagonal(root) ** 2, 1)))


def to_position(model: Model, parameters: Parameters, given: Given) -> Array:
    """Return the item's position."""
    row = parameters.precision[:, given.item]
    w = row / jnp.sqrt(row[:, given.item, None])
    variance = model.prior.variance
    delta = jnp.sum(parameters.coef * w[:, None], axis=2)
    by_block = jnp.concatenate([jnp.where(variance > 0, delta / jnp.sqrt(variance), 0), w], axis=1)
    if model.cells is None:
        return by_block.ravel()
    departures = means.cell_departures(model, parameters.cell_coef, parameters.covariance)
    return join(model, by_block, departures[:, given.item] - given.cell_level)


def from_position(
    model: Model, parameters: Parameters, given: Given, old: Array, new: Array
) -> Parameters:
    """Move the item from `old` to `new`, leaving the other items' joint distribution as it was."""
    coef, covariance, precision, cell_coef = parameters
    size, item = coef.shape[1], given.item
    own = jnp.arange(len(model.answers)) == item
    by_block = split(model, new)[0]
    before, w = split(model, old)[0][:, size:], by_block[:, size:]
    scale = w[:, item, None]
    slopes = jnp.where(own, 0, -w / scale)

    column = jnp.sqrt(model.prior.variance) * by_block[:, :size] / scale
    column = column + jnp.sum(coef * slopes[:, None], axis=2)
    row = jnp.sum(covariance * slopes[:, None], axis=2)
    row = jnp.where(own, scale**-2 + jnp.sum(row * slopes, axis=1, keepdims=True), row)
    rest = precision - before[:, :, None] * before[:, None]
    if model.cells is not None:
        gamma, stretch, _ = cell_terms(model, given, new)
        cell_coef = jnp.where(own, (gamma * stretch / scale[model.report])[:, None], cell_coef)
    return Parameters(
        jnp.where(own, column[:, :, None], coef),
        jnp.where(own, row[:, :, None], jnp.where(own[:, None], row[:, None], covariance)),
        jnp.where(own | own[:, None], 0, rest) + w[:, :, None] * w[:, None],
        cell_coef,
    )


def cell_terms(model: Model, given: Given, position: Array) -> tuple[Array, Array, Array]:
    """Return `γ`, what multiplies it, and that multiplier's slope in the report block's `w`."""
    cells, items = model.cells, len(model.answers)
    assert cells is not None
    by_block, scores = split(model, position)
    others = jnp.arange(items) != given.item
    w = jnp.where(others, by_block[model.report, -items:], 0)
    pulled = jnp.where(others, jnp.sum(given.covariance[model.report] * w, axis=1), 0)
    stretch = jnp.sqrt(1 + jnp.sum(pulled * w))
    gamma = cells.mean[:, given.item] + cells.sd[:, given.item] * (given.cell_level + scores)
    return gamma, stretch, pulled / stretch


def report_offset(model: Model, given: Given, position: Array) -> Array | int:
    """Return the part of the report block's `η` that its rows of `varying` leave out."""
    if given.cell_values is None:
        return given.lift
    gamma, stretch, _ = cell_terms(model, given, position)
    return given.lift + products.fused(stretch * gamma, given.cell_values)


def predict(model: Model, given: Given, position: Array) -> list[Array]:
    """Return `η`."""
    coefficients = multipliers(model, given.item) * split(model, position)[0]
    terms = len(model.design)
    fixed = [
        *products.combine_shared(coefficients[: model.sloped, :terms], model.design),
        *coefficients[model.sloped :, 0],
    ]
    if model.report < len(fixed):
        fixed[model.report] += report_offset(model, given, position)
    return [
        jnp.where(model.active[k], fixed[k] + products.combine(coefficients[k, terms:], own), FAR)
        for k, own in enumerate(given.varying)
    ]


def first_precision(model: Model, given: Given, position: Array) -> Array:
    """Return the first block's precision matrix at a position."""
    precision, w = given.precision[0], split(model, position)[0][0, -len(model.answers) :]
    row = precision[given.item]
    return precision - row[:, None] * row / row[given.item] + w[:, None] * w


def _unlinked_prior(model: Model, given: Given, position: Array) -> Array | float:
    if model.firmness is None:
        return 0.0
    return unlinked.log_prior(model.firmness, first_precision(model, given, position))


def _scores(model: Model, given: Given, slopes: products.Rows) -> tuple[Array, list[Array]]:
    """Return the products of `slopes` with each block's predictors, and with any cell values."""
    blocks, sloped = len(slopes), model.sloped
    own = list(zip(slopes, given.varying, strict=True))
    ones = [(x, model.design[:1]) for x in slopes[sloped:]]
    cells = [] if given.cell_values is None else [(slopes[model.report], given.cell_values)]
    # A GPU makes all of these sums in one launch.
    sums = products.correlate_own(*zip(*own, *ones, *cells, strict=True))
    intercepts, cell_scores = sums[blocks : blocks + len(ones)], sums[blocks + len(ones) :]
    shared = [
        products.correlate_shared(slopes[:sloped], model.design),
        *(jnp.pad(x, (0, len(model.design) - 1)) for x in intercepts),
    ]
    return jnp.hstack([jnp.vstack(shared), jnp.stack(sums[:blocks])]), cell_scores


def evaluate(model: Model, given: Given, position: Array) -> Point:
    """Return the log likelihood, the log posterior's gradient and `η` at a position."""
    item, eta = given.item, predict(model, given, position)
    log_terms, slopes = log_likelihood(eta, given.answers, given.tilt)
    score, cell_scores = _scores(model, given, slopes)
    by_block = split(model, position)[0]
    barrier = jnp.where(own_slot(model, item), (model.prior.df[:, None] - 1) / by_block, 0)
    gradient = multipliers(model, item) * score + barrier
    cell_gradient: Array | float = 0.0
    if model.cells is not None:
        (gamma, stretch, growth), (cell_score,) = cell_terms(model, given, position), cell_scores
        cell_gradient = stretch * model.cells.sd[:, item] * cell_score
        growth = jnp.pad(jnp.sum(gamma * cell_score) * growth, (gradient.shape[1] - len(growth), 0))
        gradient += jnp.where(jnp.arange(len(eta))[:, None] == model.report, growth, 0)
    gradient = join(model, gradient, cell_gradient) - products.correlate(position, given.quadratic)
    if model.firmness is not None:
        gradient += jax.grad(_unlinked_prior, 2)(model, given, position)
    return Point(position, log_terms, gradient, eta)


def prior_gain(model: Model, given: Given, old: Array, new: Array) -> Array:
    """Return how much higher the log prior is at position `new` than at `old`."""
    slot = model.prior.variance.shape[1] + given.item
    growth = (model.prior.df - 1) * jnp.log(
        split(model, new)[0][:, slot] / split(model, old)[0][:, slot]
    )
    pull = products.correlate(new + old, given.quadratic)
    held = _unlinked_prior(model, given, new) - _unlinked_prior(model, given, old)
    return held + jnp.sum(growth) - 0.5 * jnp.sum(pull * (new - old))
