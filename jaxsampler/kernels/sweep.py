"""The pass over the items that both samplers make."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..conditionals.latents import reflect_item_latents, replace_item
from ..model.arrays import Model, State
from ..numerics.products import Rows, own_pass
from ..numerics.signs import latent_ranks
from . import dependence, means
from . import item as one


class Moved(NamedTuple):
    """An item's parameters after a move, and its `η` before and after."""

    parameters: one.Parameters
    position: Array
    before: Rows
    after: Rows
    acceptance: Array


Move = Callable[[one.Parameters, one.Given, Array, Any], Moved]
"""It takes the parameters, what is held, the item's position, and the item's part of `inputs`."""


def sweep_items(
    key: Array,
    state: State,
    model: Model,
    move: Move | None = None,
    inputs: Any = None,
    reflection: float = 0.0,
) -> tuple[State, Array]:
    """Give each item its `move`, if any, and then redraw its latents. Return the acceptances."""
    items, size = len(model.answers), state.coef.shape[1]
    quadratic = one.prior_precision(model, state)

    def update(carry: tuple, step: tuple) -> tuple:
        (varying, parameters, count), (item, key, own) = carry, step
        given = one.hold(model, state._replace(**parameters._asdict()), item, varying, quadratic)
        index = size - len(model.design) + item
        drops: list[dependence.Drop] = []
        if model.excludes is not None:
            given = dependence.exclude(model, parameters, given)
        if count is not None:
            yes = means.true_yes(model, [block[index] for block in varying])
            count = count - yes.astype(count.dtype)
            given, drops = dependence.suppose_yes(model, parameters, given, count)

        old = one.to_position(model, parameters, given)
        if move is None:
            eta = one.predict(model, given, old)
            moved = Moved(parameters, old, eta, eta, jnp.ones((), old.dtype))
        else:
            moved = move(parameters, given, old, own)

        before, after = (one.split(model, x)[0][:, size + item] for x in (old, moved.position))
        # Reading the older `varying` would make XLA copy the block that `suppose_yes` writes.
        latents = [before[k] * block[index] for k, block in enumerate(given.varying)]
        latents = own_pass(dependence.shift_report(model, given, old, latents, drops, 1))
        ranks = latent_ranks(latents, moved.before, given.answers, given.tilt)
        draws = reflect_item_latents(
            key, ranks, moved.after, given.answers, model.active, reflection, given.tilt
        )
        draws = dependence.shift_report(model, given, moved.position, own_pass(draws), drops, -1)
        varying = replace_item(given.varying, index, draws, after)
        if count is not None:
            yes = means.true_yes(model, draws)
            count = count + yes.astype(count.dtype)
            varying = dependence.settle(model, varying, drops, yes)
        return (varying, moved.parameters, count), moved.acceptance

    count = None if model.tie_centre is None else means.count_true(model, state)
    steps = jnp.arange(items), jax.random.split(key, items), inputs
    acceptance: Array
    (varying, parameters, _), acceptance = lax.scan(
        update, (*one.begin(model, state), count), steps
    )
    return one.end(model, state, varying, parameters), acceptance
