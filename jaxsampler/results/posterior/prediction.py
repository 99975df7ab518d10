"""The probability of a true "yes", averaged over the posterior."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from ...common.cores import in_batches
from ...numerics.products import full_precision
from ...numerics.tails import cdf
from ...run.programs import OPTIONS
from ...run.records import Run

_ROWS_AT_ONCE = 2048


def probabilities(
    run: Run, design: np.ndarray, to_original: np.ndarray, max_draws: int
) -> np.ndarray:
    """Return float64 (row, item) for the standardised `design`, integrating over clusters."""
    count = min(max_draws, run.draws["rate"][..., 0].size)
    use, *gates = (draws for draws in run.blocks(run.spaced(count)) if draws.block.truthful)
    # In their own units the terms of year and year² nearly cancel, which float32 cannot follow.
    coef = np.linalg.inv(to_original) @ use.coef
    coef /= np.sqrt(1 + (use.loadings**2).sum(axis=1, keepdims=True))
    gate = math.prod((special.ndtr(x.coef[:, 0]) for x in gates), start=np.ones_like(coef[:, 0]))

    parameters = jnp.asarray(coef.swapaxes(1, 2)), jnp.asarray(gate[:, :, None])
    result = np.empty((len(design), coef.shape[-1]))

    def fill(rows: np.ndarray) -> None:
        result[rows] = np.asarray(_total(design[rows].T, *parameters)).T

    in_batches(fill, len(design), _ROWS_AT_ONCE)
    result = np.minimum(result / count, 1)
    return np.where(run.description.reversed, 1 - result, result)


@partial(jax.jit, compiler_options=OPTIONS["cpu"])
@full_precision
def _total(design: jax.Array, coef: jax.Array, gate: jax.Array) -> jax.Array:
    """Sum over draws one at a time, so that memory does not grow with their number."""

    def add(total: jax.Array, draw: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        return total + draw[1] * cdf(draw[0] @ design), None

    empty = jnp.zeros((coef.shape[1], design.shape[1]), coef.dtype)
    return jax.lax.scan(add, empty, (coef, gate))[0]
