"""The kernels as BlackJAX shapes them, for use inside your own `jit`, `vmap` and `scan`."""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..common.errors import InputError
from ..model.arrays import Info, Model, State
from . import collapsed, gibbs
from .start import init
from .tuning import Tuning, curvature, retune, untuned, windows


class Kernel(NamedTuple):
    """`init(position, key)` gives a state, and `step(key, state)` the next one with its `Info`."""

    init: Callable[..., State]
    step: Callable[[Array, State], tuple[State, Info]]


def step(key: Array, state: State, model: Model, tuning: Tuning | None) -> tuple[State, Info]:
    """Run one sweep: the collapsed one if there is `tuning`, and otherwise the published one."""
    if tuning is None:
        return gibbs.step(key, state, model)
    return collapsed.step(key, state, model, tuning)


def build_kernel(model: Model, tuning: Tuning | None = None) -> Kernel:
    """Bind a kernel to `model`. A position is a whole `State`, or None for a random start."""
    model = jax.tree.map(jnp.asarray, model)

    def start(position: State | None, rng_key: Array | None = None) -> State:
        if isinstance(position, State):
            return position
        if position is not None:
            raise InputError(f"position is a {type(position).__name__}. Give a State, or None.")
        if rng_key is None:
            raise InputError("A random start needs a key: call init(None, key).")
        return init(rng_key, model)

    return Kernel(start, lambda key, state: step(key, state, model, tuning))


def tune(
    tuning: Tuning,
    state: State,
    model: Model,
    accepted: Array,
    window: tuple[Array, Array],
    num_warmup: int,
) -> Tuning:
    """Retune one chain after a `window` of warm-up, over which `accepted` sums its acceptance."""
    begin, end = (x.astype(accepted.dtype) for x in window)
    # With no warm-up there is one tuning, and it must be final: a climbing kernel is not exact.
    progress = end / num_warmup if num_warmup else jnp.ones_like(end)
    rate = accepted / jnp.maximum(end - begin, 1)
    return retune(tuning, curvature(state, model), rate, progress)


def warm_up(key: Array, model: Model, num_warmup: int = 200) -> tuple[State, Tuning]:
    """Start one chain and tune the collapsed kernel on it."""
    if not isinstance(num_warmup, Integral) or num_warmup < 0:
        raise InputError(f"num_warmup is {num_warmup!r}. Make it a Python integer of 0 or more.")
    model = jax.tree.map(jnp.asarray, model)
    start_key, key = jax.random.split(key)
    ends = jnp.array(windows(num_warmup))

    def window(carry: tuple[State, Tuning], bounds: Array) -> tuple[tuple[State, Tuning], None]:
        state, tuning = carry

        def sweep(iteration: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, info = collapsed.step(
                jax.random.fold_in(key, iteration), carry[0], model, tuning
            )
            return state, carry[1] + info.acceptance_rate

        begin, end = bounds
        state, total = lax.fori_loop(begin, end, sweep, (state, jnp.zeros_like(tuning.angle)))
        return (state, tune(tuning, state, model, total, (begin, end), num_warmup)), None

    bounds = jnp.stack([jnp.concatenate([ends[:1], ends[:-1]]), ends], axis=1)
    return lax.scan(window, (init(start_key, model), untuned(model)), bounds)[0]
