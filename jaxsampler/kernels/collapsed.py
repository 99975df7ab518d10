"""The default sampler: each item's parameters move with that item's latents integrated out."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from ..model.arrays import Info, Model, State, choose, is_supported
from ..numerics.arguments import public
from ..numerics.normal import normal_quantile, open_uniform
from . import item as one
from . import means
from .centres import move_centres
from .gaps import completed, update_gaps
from .gibbs import update_factors, update_priors, update_regressions
from .hmc import propose
from .interweave import interweave
from .shifts import shift_rows
from .sweep import Moved, sweep_items
from .tuning import Tuning

# Latents, factors and levels that cross to the far side of their conditional stop pulling the
# parameters back to where they were. The fresh share keeps a chain's imputations from resembling
# each other.
_REFLECTION = 0.85


@public
def step(key: Array, state: State, model: Model, tuning: Tuning) -> tuple[State, Info]:
    """Run one sweep of the collapsed sampler."""
    keys = iter(jax.random.split(key, 7 + len(model.forms)))
    model = completed(model, state)
    state, acceptance = move_items(next(keys), state, model, tuning)
    fixed = means.fixed_means(model, state)
    if model.clusters is not None:
        state = update_factors(next(keys), state, model, fixed, _REFLECTION)
    mean = means.with_cluster_effects(model, state, fixed)
    state = shift_rows(next(keys), state, model, mean)
    hidden = [k for k, form in enumerate(model.forms) if k and (form.sloped or form.levelled)]
    for block in hidden:
        state, shift = move_centres(next(keys), state, model, block, mean[block])
        mean = mean.at[block].add(shift)
    state = update_priors(next(keys), state, model, _REFLECTION)
    state = update_regressions(next(keys), state, model, mean)
    if model.clusters is not None:
        state = interweave(next(keys), state, model)
    return update_gaps(next(keys), state, model), Info(acceptance)


def move_items(key: Array, state: State, model: Model, tuning: Tuning) -> tuple[State, Array]:
    """Update each item's parameters by HMC, then its latents. Return the acceptance rates too."""
    items, (latent_key, key) = len(model.answers), jax.random.split(key)
    uniform = open_uniform(key, (items, tuning.root.shape[1] + 2), state.coef.dtype)
    # A random length keeps a chain from sticking where the curvature is unusual.
    angles = tuning.angle * (0.9 + 0.2 * uniform[:, 1])
    # Coefficients that the prior fixes get no momentum, and so stay out of the energy.
    free = jnp.pad(model.prior.variance > 0, [(0, 0), (0, items)], constant_values=True)
    momenta = jnp.where(one.join(model, free, True), normal_quantile(uniform[:, 2:]), 0)
    slack, pulls = one.slack(model, state), one.level_pulls(model, state)

    def move(parameters: one.Parameters, given: one.Given, old: Array, inputs: tuple) -> Moved:
        (momentum, threshold, angle), item = inputs, given.item
        root = one.from_steady(model, given, pulls, one.widened(tuning.root[item], slack))
        start, end, gain, kinetic = propose(
            partial(one.evaluate, model, given), old, momentum, root, angle, tuning.num_steps[item]
        )

        gain = gain + one.prior_gain(model, given, old, end.position)
        ratio = gain - kinetic
        moved = one.from_position(model, parameters, given, old, end.position)
        allowed = jnp.all(is_supported(moved.covariance, moved.precision)) & jnp.isfinite(ratio)
        accept = allowed & ((threshold < ratio) | (tuning.climbing & (gain > 0)))
        parameters, new, eta = choose(
            accept, (moved, end.position, end.eta), (parameters, old, start.eta)
        )
        chance = jnp.nan_to_num(jnp.exp(jnp.minimum(ratio, 0)))
        return Moved(parameters, new, start.eta, eta, chance)

    inputs = momenta, jnp.log(uniform[:, 0]), angles
    return sweep_items(latent_key, state, model, move, inputs, _REFLECTION)
