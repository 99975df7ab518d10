"""The kernels as BlackJAX shapes them, for use inside your own `jit`, `vmap` and `scan`."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..common.errors import InputError, check_whole
from ..model.arrays import Info, Model, State
from ..numerics.arguments import public
from . import collapsed, gibbs
from .start import init
from .tuning import Tuning, Window, curvature, retune, untuned, windows


class Kernel(NamedTuple):
    """`init(position, key)` gives a state, and `step(key, state)` the next one with its `Info`."""

    init: Callable[..., State]
    step: Callable[[Array, State], tuple[State, Info]]


def step(key: Array, state: State, model: Model, tuning: Tuning | None) -> tuple[State, Info]:
    """Run one sweep: the collapsed one if there is `tuning`, and otherwise the published one."""
    if tuning is None:
        return gibbs.step(key, state, model)
    return collapsed.step(key, state, model, tuning)


@public
def build_kernel(model: Model, tuning: Tuning | None = None) -> Kernel:
    """Bind a kernel to `model`. A position is a whole `State`, or None for a random start."""

    def start(position: object, rng_key: Array | None = None) -> State:
        if isinstance(position, State):
            return position
        if position is not None:
            raise InputError(f"position is a {type(position).__name__}. Give a State, or None.")
        if rng_key is None:
            raise InputError("A random start needs a key: call init(None, key).")
        return init(rng_key, model)

    return Kernel(start, lambda key, state: step(key, state, model, tuning))


def tune_if_due(
    tuning: Tuning, accepted: Array, state: State, model: Model, done: Array, num_warmup: int
) -> tuple[Tuning, Array]:
    """Retune one chain if a window ends after `done` sweeps, and reset its tally, `accepted`."""
    schedule = Window(*map(jnp.array, zip(*windows(num_warmup), strict=True)))
    due = schedule.end == done
    window = jax.tree.map(lambda x: x[jnp.argmax(due)].astype(accepted.dtype), schedule)
    return lax.cond(
        jnp.any(due),
        lambda total: (retune(tuning, curvature(state, model), total, window), 0 * total),
        lambda total: (tuning, total),
        accepted,
    )


@public
def warm_up(key: Array, model: Model, num_warmup: int = 200) -> tuple[State, Tuning]:
    """Start one chain and tune the collapsed kernel on it."""
    check_whole("num_warmup", num_warmup, 0)
    start_key, key = jax.random.split(key)

    def sweep(done: Array, carry: tuple[State, Tuning, Array]) -> tuple[State, Tuning, Array]:
        state, tuning, accepted = carry
        tuning, accepted = tune_if_due(tuning, accepted, state, model, done, num_warmup)
        state, info = collapsed.step(jax.random.fold_in(key, done), state, model, tuning)
        return state, tuning, accepted + info.acceptance_rate

    # The last tuning comes at the start of one sweep more.
    first = untuned(model)
    start = init(start_key, model), first, jnp.zeros_like(first.angle)
    return lax.fori_loop(0, num_warmup + 1, sweep, start)[:2]
