"""What the collapsed kernel learns in warm-up: each item's curvature and step size."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float, Int

from ..conditionals import unlinked
from ..model.arrays import Model, State
from ..numerics.either import inverse_roots, ndtri
from ..numerics.products import full_precision
from ..numerics.signs import MISSING, NO, YES, log_likelihood
from . import dependence
from . import item as one
from .gaps import completed

# Past a quarter turn, a draw overshoots the mean, against the other items' pull back. Near a half
# turn, its distance from the mean would hardly change.
_LEAST_TURN, _MOST_TURN = 0.68 * math.pi, 0.8 * math.pi
_TARGET_ACCEPTANCE = 0.78
_MAX_STEPS = 12
# The first few steps cost less than the rest of an item's update, so they aim higher.
_CHEAP_STEPS, _CHEAP_ACCEPTANCE = 3, 0.88
SETTLED = 0.3
"""The share of warm-up before which a curvature is soon replaced, and so can be rough."""


class Tuning(NamedTuple):
    """The collapsed kernel's settings, one for each item."""

    curvature: Float[Array, "item position position"]
    root: Float[Array, "item position position"]
    """`root rootᵀ` is the inverse of the curvature."""
    angle: Float[Array, " item"]
    num_steps: Int[Array, " item"]
    climbing: Bool[Array, ""]
    """Early in warm-up, accept any move uphill, since far from the mode the exact test stalls."""


class Window(NamedTuple):
    """A stretch of warm-up, after which the kernel is tuned again."""

    end: Any
    """The sweeps done by then."""
    length: Any
    progress: Any
    """The share of warm-up done by then."""


def untuned(model: Model) -> Tuning:
    """Return the settings that `retune` starts from."""
    items, dtype = len(model.answers), model.design.dtype
    blocks, size = model.prior.variance.shape
    size = blocks * (size + items) + (0 if model.cells is None else len(model.cells.mean))
    identity = np.broadcast_to(np.eye(size, dtype=dtype), (items, size, size))
    angle, num_steps = np.full(items, _LEAST_TURN / 3, dtype), np.full(items, 3, np.int32)
    return Tuning(*jax.device_put((identity, identity, angle, num_steps, np.True_)))


@full_precision
def curvature(state: State, model: Model) -> Float[Array, "item position position"]:
    """Return each item's Fisher information plus its prior's curvature, with no `item.slack`."""
    model = completed(model, state)
    varying, parameters = one.begin(model, state)
    blocks, _, rows = state.latents.shape
    design = jnp.broadcast_to(model.design, (blocks, *model.design.shape))
    predictors = jnp.concatenate([design, jnp.stack(varying)], axis=1)
    quadratic, pulls = one.prior_precision(model, state), one.level_pulls(model, state)

    def at(item: Array) -> Array:
        given = one.hold(model, state, item, varying, quadratic)
        position = one.to_position(model, parameters, given)
        eta = one.predict(model, given, position)
        # The information is the product of the two answers' slopes, and has rank one in a row.
        yes, no = (log_likelihood(eta, jnp.full(rows, answer))[1] for answer in (YES, NO))
        silent = model.answers[item] == MISSING
        if model.excludes is not None:
            silent |= dependence.is_ruled_out(model, state)[item]
        weights = jnp.where(silent, 0, jnp.sqrt(jnp.abs(jnp.stack(yes) * jnp.stack(no))))
        scores = one.multipliers(model, item)[:, :, None] * weights[:, None] * predictors
        scores = scores.reshape(-1, rows)
        if (cells := model.cells) is not None and given.cell_values is not None:
            spread = one.cell_terms(model, given, position)[1] * cells.sd[:, item, None]
            scores = jnp.concatenate([scores, spread * weights[model.report] * given.cell_values])
        if (firmness := model.firmness) is not None:
            held = jax.jacfwd(
                lambda x: unlinked.scores(firmness, one.first_precision(model, given, x)).ravel()
            )
            scores = jnp.hstack([scores, held(position).T])

        w = one.split(model, position)[0]
        barrier = jnp.where(one.own_slot(model, item), (model.prior.df[:, None] - 1) / w**2, 0)
        prior = quadratic + jnp.diag(one.join(model, barrier, 0.0))
        basis = one.from_steady(model, given, pulls, jnp.eye(len(prior), dtype=prior.dtype))
        return basis.T @ (scores @ scores.T + prior) @ basis + jnp.diag(one.slack(model, state))

    return lax.map(at, jnp.arange(len(model.answers)))


@full_precision
def retune(tuning: Tuning, measured: Any, accepted: Any, window: Window) -> Tuning:
    """Update the settings after a window of warm-up, in NumPy or JAX.

    `measured` is the curvature and `accepted` the window's summed acceptance rates, each averaged
    over chains.
    """
    xp = measured.__array_namespace__()
    progress, acceptance = window.progress, accepted / xp.maximum(window.length, 1)
    blended = xp.where(progress > SETTLED, (tuning.curvature + measured) / 2, measured)
    root = inverse_roots(blended * (1 + 1e-5 * xp.eye(blended.shape[-1], dtype=blended.dtype)))
    finite = xp.all(xp.isfinite(root), axis=(1, 2), keepdims=True)
    blended, root = xp.where(finite, blended, tuning.curvature), xp.where(finite, root, tuning.root)

    # Acceptance is 2Φ(−σ/2), where the energy error's SD σ grows as tan²(angle / 2).
    error = ndtri(xp.clip(acceptance, 0.02, 0.99) / 2)

    def aim(target: float) -> tuple[Any, Any]:
        wanted = ndtri(xp.asarray(target / 2, acceptance.dtype))
        angle = 2 * xp.arctan(xp.tan(tuning.angle / 2) * xp.clip(xp.sqrt(wanted / error), 0.4, 3))
        angle = xp.where(tuning.climbing, tuning.angle, angle)
        return angle, xp.clip(xp.ceil(_LEAST_TURN / angle - 0.05), 1, _MAX_STEPS)

    angle, num_steps = aim(_TARGET_ACCEPTANCE)
    num_steps = xp.maximum(num_steps, xp.minimum(aim(_CHEAP_ACCEPTANCE)[1], _CHEAP_STEPS))
    angle = xp.minimum(angle, _MOST_TURN / num_steps)
    return Tuning(blended, root, angle, num_steps.astype(np.int32), progress < 0.2)


def windows(num_warmup: int) -> list[Window]:
    """Return the schedule of warm-up. It tunes often at first, when the chains move most."""
    ends = sorted({round(share * num_warmup) for share in (0, 0.03, 0.08, 0.2, 0.4, 0.7, 1)})
    # With no warm-up there is one tuning, and it must be final: a climbing kernel is not exact.
    return [
        Window(end, end - begin, end / num_warmup if num_warmup else 1.0)
        for begin, end in zip([0, *ends], ends, strict=False)
    ]
