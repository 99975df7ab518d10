"""The default sampler: each item's parameters move with that item's latents integrated out."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..conditionals.latents import reflect_item_latents, replace_item
from ..model.arrays import (
    Info,
    Model,
    State,
    choose,
    cluster_effects,
    fixed_means,
    full_precision,
    is_supported,
    row_factors,
)
from ..numerics.normal import normal_quantile, open_uniform
from ..numerics.signs import latent_ranks
from . import item as one
from .gibbs import update_parameters
from .hmc import propose
from .interweave import interweave
from .shifts import shift_levels, shift_rows
from .tuning import Tuning

# Latents and factors that cross to the far side of their conditional cancel the drag of their last
# values on the parameters. The fresh share keeps a chain's imputations from resembling each other.
_REFLECTION = 0.85


def sweep_items(key: Array, state: State, model: Model, tuning: Tuning) -> tuple[State, Array]:
    """Update each item's parameters by HMC, then its latents. Return the acceptance rates too."""
    items, rank = len(model.answers), state.factors.shape[1]
    keys = jax.random.split(key, items + 1)
    uniform = open_uniform(keys[-1], (items, tuning.root.shape[1] + 2), state.coef.dtype)
    # A random length keeps a chain from sticking where the curvature is unusual.
    angles = tuning.angle * (0.9 + 0.2 * uniform[:, 1])
    # Coefficients that the prior fixes get no momentum, and so stay out of the energy.
    free = jnp.pad(model.prior.variance > 0, [(0, 0), (0, items)], constant_values=True)
    momenta = jnp.where(free.ravel(), normal_quantile(uniform[:, 2:]), 0)
    quadratic = one.prior_precision(model, state)

    def update(carry: tuple[list[Array], one.Parameters], inputs: tuple[Array, ...]) -> tuple:
        varying, parameters = carry
        item, key, momentum, threshold, angle = inputs
        evaluate = partial(one.evaluate, model, varying, quadratic, item)
        old = one.to_position(model, parameters, item)
        start = evaluate(old.ravel())
        root = one.units(model, parameters.covariance, item).reshape(-1, 1) * tuning.root[item]
        end, gain, kinetic = propose(evaluate, start, momentum, root, angle, tuning.num_steps[item])

        new = end.position.reshape(old.shape)
        gain = gain + one.prior_gain(model, quadratic, item, old, new)
        ratio = gain - kinetic
        moved = one.from_position(model, parameters, item, old, new)
        allowed = jnp.all(is_supported(moved.covariance, moved.precision)) & jnp.isfinite(ratio)
        accept = allowed & ((threshold < ratio) | (tuning.climbing & (gain > 0)))
        parameters, position, eta = choose(
            accept, (moved, new, end.eta), (parameters, old, start.eta)
        )
        slot, index, answers = state.coef.shape[1] + item, rank + item, model.answers[item]
        latents = [old[k, slot] * own[index] for k, own in enumerate(varying)]
        ranks = latent_ranks(latents, start.eta, answers)
        draws = reflect_item_latents(key, ranks, eta, answers, model.active, _REFLECTION)
        varying = replace_item(varying, index, draws, position[:, slot])
        return (varying, parameters), jnp.nan_to_num(jnp.exp(jnp.minimum(ratio, 0)))

    varying = list(jnp.concatenate([row_factors(model, state), state.latents], axis=1))
    acceptance: Array
    (varying, parameters), acceptance = lax.scan(
        update,
        (varying, one.Parameters(state.coef, state.covariance, state.precision)),
        (
            jnp.arange(items),
            keys[:-1],
            momenta,
            jnp.log(uniform[:, 0]),
            angles,
        ),
    )
    return state._replace(latents=jnp.stack(varying)[:, rank:], **parameters._asdict()), acceptance


@full_precision
def step(key: Array, state: State, model: Model, tuning: Tuning) -> tuple[State, Info]:
    """Run one sweep of the collapsed sampler."""
    item_key, row_key, parameter_key, factor_key, level_key = jax.random.split(key, 5)
    state, acceptance = sweep_items(item_key, state, model, tuning)
    fixed = fixed_means(model, state)
    mean = fixed if model.clusters is None else fixed + cluster_effects(model, state)
    state = shift_rows(row_key, state, model, mean)
    state = update_parameters(parameter_key, state, model, fixed, _REFLECTION)
    if model.clusters is not None:
        state = interweave(factor_key, state, model)
    state = shift_levels(level_key, state, model)
    return state, Info(acceptance)
