"""The probability of a true "yes", averaged over the posterior."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from ...common.cores import in_batches
from ...model.arrays import full_precision
from ...numerics.tails import cdf
from ...run.programs import OPTIONS
from ...run.records import Run

_ROWS_AT_ONCE = 2048


def probabilities(
    run: Run, design: np.ndarray, to_original: np.ndarray, max_draws: int
) -> np.ndarray:
    """Return float64 (row, item) for the standardised `design`, integrating over clusters."""
    chains, length = run.draws["coef"].shape[:2]
    count = min(max_draws, chains * length)
    chosen = np.divmod(np.linspace(0, chains * length - 1, count).round().astype(int), length)
    draws = {name: values[chosen].astype(float) for name, values in run.draws.items()}

    # In their own units the terms of year and year² nearly cancel, which float32 cannot follow.
    coef = np.linalg.inv(to_original) @ draws["coef"]
    if "cluster_sd" in draws:
        coef /= np.sqrt(1 + draws["cluster_sd"][:, None, :] ** 2)
    gate = special.ndtr(draws["gate_mean"]) if "gate_mean" in draws else np.ones_like(coef[:, 0])

    parameters = jnp.asarray(coef.swapaxes(1, 2)), jnp.asarray(gate[:, :, None])
    result = np.empty((len(design), coef.shape[-1]))

    def fill(rows: np.ndarray) -> None:
        result[rows] = np.asarray(_total(design[rows].T, *parameters)).T

    in_batches(fill, len(design), _ROWS_AT_ONCE)
    return np.minimum(result / count, 1)


@partial(jax.jit, compiler_options=OPTIONS["cpu"])
@full_precision
def _total(design: jax.Array, coef: jax.Array, gate: jax.Array) -> jax.Array:
    """Sum over draws one at a time, so that memory does not grow with their number."""

    def add(total: jax.Array, draw: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        return total + draw[1] * cdf(draw[0] @ design), None

    empty = jnp.zeros((coef.shape[1], design.shape[1]), coef.dtype)
    return jax.lax.scan(add, empty, (coef, gate))[0]
