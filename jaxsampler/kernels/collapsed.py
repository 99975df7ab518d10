"""The default sampler: each item's parameters move with that item's latents integrated out."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..conditionals import reporting
from ..conditionals.latents import reflect_item_latents, replace_item
from ..model.arrays import Info, Model, State, choose, is_supported
from ..numerics.arguments import public
from ..numerics.normal import normal_quantile, open_uniform
from ..numerics.products import combine, combine_shared, replace_row
from ..numerics.signs import latent_ranks
from . import item as one
from . import means
from .gibbs import update_parameters
from .hmc import propose
from .interweave import interweave
from .shifts import shift_levels, shift_rows
from .tuning import Tuning

# Latents, factors and levels that cross to the far side of their conditional stop pulling the
# parameters back to where they were. The fresh share keeps a chain's imputations from resembling
# each other.
_REFLECTION = 0.85


@public
def step(key: Array, state: State, model: Model, tuning: Tuning) -> tuple[State, Info]:
    """Run one sweep of the collapsed sampler."""
    item_key, row_key, parameter_key, factor_key, level_key = jax.random.split(key, 5)
    state, acceptance = sweep_items(item_key, state, model, tuning)
    fixed = means.fixed_means(model, state)
    state = shift_rows(row_key, state, model, means.with_cluster_effects(model, state, fixed))
    state = update_parameters(parameter_key, state, model, fixed, _REFLECTION)
    if model.clusters is not None:
        state = interweave(factor_key, state, model)
    state = shift_levels(level_key, state, model)
    return state, Info(acceptance)


def sweep_items(key: Array, state: State, model: Model, tuning: Tuning) -> tuple[State, Array]:
    """Update each item's parameters by HMC, then its latents. Return the acceptance rates too."""
    items, size = len(model.answers), state.coef.shape[1]
    keys = jax.random.split(key, items + 1)
    uniform = open_uniform(keys[-1], (items, tuning.root.shape[1] + 2), state.coef.dtype)
    # A random length keeps a chain from sticking where the curvature is unusual.
    angles = tuning.angle * (0.9 + 0.2 * uniform[:, 1])
    # Coefficients that the prior fixes get no momentum, and so stay out of the energy.
    free = jnp.pad(model.prior.variance > 0, [(0, 0), (0, items)], constant_values=True)
    momenta = jnp.where(one.join(model, free, True), normal_quantile(uniform[:, 2:]), 0)
    quadratic = one.prior_precision(model, state)

    def update(carry: tuple, inputs: tuple[Array, ...]) -> tuple:
        (varying, parameters, count), (item, key, momentum, threshold, angle) = carry, inputs
        given = one.hold(model, state._replace(**parameters._asdict()), item, varying, quadratic)
        index, answers, tie_step = size - len(model.design) + item, given.answers, None
        latents = [own[index] for own in varying]
        if count is not None:
            count = count - reporting.true_yes(latents, model.report)
            given, tie_step = _suppose_yes(model, parameters, given, count)
        evaluate = partial(one.evaluate, model, given)
        old = one.to_position(model, parameters, given)
        start = evaluate(old)
        root = one.units(model, parameters.covariance, item)[:, None] * tuning.root[item]
        end, gain, kinetic = propose(evaluate, start, momentum, root, angle, tuning.num_steps[item])

        gain = gain + one.prior_gain(model, given, old, end.position)
        ratio = gain - kinetic
        moved = one.from_position(model, parameters, given, old, end.position)
        allowed = jnp.all(is_supported(moved.covariance, moved.precision)) & jnp.isfinite(ratio)
        accept = allowed & ((threshold < ratio) | (tuning.climbing & (gain > 0)))
        parameters, new, eta = choose(
            accept, (moved, end.position, end.eta), (parameters, old, start.eta)
        )

        before, after = (one.split(model, x)[0][:, size + item] for x in (old, new))
        latents = [before[k] * own for k, own in enumerate(latents)]
        latents = _shift_report(model, given, old, latents, tie_step, 1)
        ranks = latent_ranks(latents, start.eta, answers, given.tilt)
        draws = reflect_item_latents(
            key, ranks, eta, answers, model.active, _REFLECTION, given.tilt
        )
        draws = _shift_report(model, given, new, draws, tie_step, -1)
        if count is not None:
            count = count + reporting.true_yes(draws, model.report)
        varying = replace_item(given.varying, index, draws, after)
        return (varying, parameters, count), jnp.nan_to_num(jnp.exp(jnp.minimum(ratio, 0)))

    count = None if model.tie_centre is None else means.count_true(model, state)
    inputs = jnp.arange(items), keys[:-1], momenta, jnp.log(uniform[:, 0]), angles
    acceptance: Array
    (varying, parameters, _), acceptance = lax.scan(
        update, (*one.begin(model, state), count), inputs
    )
    return one.end(model, state, varying, parameters), acceptance


def _suppose_yes(
    model: Model, parameters: one.Parameters, given: one.Given, others: Array
) -> tuple[one.Given, Array]:
    """Set the tie as if the item were a true "yes". Return how much lower it is if not."""
    assert model.tie_centre is not None
    block, terms, active = model.report, len(model.design), model.active[model.report]
    coef, varying = parameters.coef[block], list(given.varying)
    value, step = reporting.tie_if_yes(others)
    value, step = jnp.where(active, value - model.tie_centre, 0), jnp.where(active, step, 0)
    varying[block] = replace_row(varying[block], value, len(coef) - terms - 1)

    a = reporting.tie_weights(parameters.precision[block], coef[-1], given.item)
    pulled = jnp.sum(coef * a, axis=1)
    [fixed] = combine_shared(pulled[None, :terms], model.design)
    evidence = combine(jnp.concatenate([-pulled[terms:], a]), varying[block]) - fixed
    tilt = reporting.tilt(block, step, evidence, pulled[-1])
    return given._replace(varying=varying, tilt=tilt), step


def _shift_report(
    model: Model,
    given: one.Given,
    position: Array,
    latents: list[Array],
    tie_step: Array | None,
    sign: int,
) -> list[Array]:
    """Add to the report latents, or take from them, what `η` holds beyond their own mean."""
    if model.report == len(latents):
        return latents
    offset = one.report_offset(model, given, position)
    if tie_step is not None:
        coefficients = one.multipliers(model, given.item) * one.split(model, position)[0]
        slope = coefficients[model.report, model.prior.variance.shape[1] - 1]
        yes = reporting.true_yes(latents, model.report)
        offset = offset + (1 - yes) * slope * tie_step
    return [own + sign * offset if k == model.report else own for k, own in enumerate(latents)]
