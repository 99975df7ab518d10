"""Each row's log likelihood at each draw, with latents and cluster effects integrated out."""

import math
from functools import partial
from numbers import Integral

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...common.cores import in_batches
from ...common.errors import InputError
from ...compose.ghk import row_log_prob, sobol_points
from ...model.arrays import full_precision
from ...model.build import block_names
from ...numerics.signs import MISSING, YES
from ...run.layout import host_memory
from ...run.programs import OPTIONS
from ...run.records import Problem, Run

_VALUES_AT_ONCE = {"cpu": 2**17}
_VALUES_ON_ACCELERATOR = 2**25


def thinning(run: Run, max_draws: int) -> slice:
    """Return evenly spaced draws of each chain, at most `max_draws` in all."""
    chains, length = run.draws["coef"].shape[:2]
    if not isinstance(max_draws, Integral) or max_draws < chains:
        raise InputError(f"max_draws is {max_draws!r}. Make it a whole number from {chains}.")
    return slice(None, None, math.ceil(length / (max_draws // chains)))


def pointwise_log_likelihood(
    run: Run, problem: Problem, model: str, kept: slice, num_points: int
) -> np.ndarray:
    """Return (chain, draw, row) for the `kept` draws.

    A row has the same uniforms at every draw. Its simulation error is then mostly one offset,
    which leaves the importance ratios of leave-one-out alone.
    """
    blocks = block_names(model, problem.suspect is not None)
    (rows, items), shape = problem.answers.shape, run.draws["coef"][:, kept].shape[:2]
    points = sobol_points(len(blocks), items, num_points)
    dtype = jax.dtypes.canonicalize_dtype(float)
    if (size := math.prod(shape) * rows * dtype.itemsize) > host_memory() / 2:
        raise InputError(
            f"The log likelihood of {rows:,} rows at {math.prod(shape):,} draws needs "
            f"{size / 1e9:.3g} GB, too much for this machine. Lower max_draws."
        )
    parts = zip(*(_block(run, problem, name, kept) for name in blocks), strict=True)
    coef, covariance = (jnp.asarray(np.stack(x, axis=1)) for x in parts)
    everyone = np.ones(rows, bool)
    active = np.array([problem.suspect if name == "report" else everyone for name in blocks]).T
    data = np.arange(rows), problem.design, problem.answers, _rarest_first(problem.answers), active

    at_once = _VALUES_AT_ONCE.get(jax.default_backend(), _VALUES_ON_ACCELERATOR)
    width = max(at_once // (points.size + len(blocks) * items**2), 1)
    result = np.empty((len(coef), rows), dtype)

    def fill(used: np.ndarray) -> None:
        result[:, used] = _batch(points, coef, covariance, *(x[used] for x in data))

    in_batches(fill, rows, width)
    return result.reshape(*shape, rows)


def _block(run: Run, problem: Problem, name: str, kept: slice) -> tuple[np.ndarray, np.ndarray]:
    """Return a block's coefficients on the standardised design, and its covariance, by draw."""

    def flat(values: np.ndarray) -> np.ndarray:
        return values[:, kept].reshape(-1, *values.shape[2:]).astype(float)

    prefix = "" if name == "use" else f"{name}_"
    covariance = flat(run.draws[f"{prefix}corr"])
    if name in run.loadings:
        loadings = flat(run.loadings[name])
        covariance += loadings.swapaxes(1, 2) @ loadings
    if f"{prefix}coef" in run.draws:
        return np.linalg.inv(problem.to_original) @ flat(run.draws[f"{prefix}coef"]), covariance
    slopes = [(0, 0), (0, len(problem.terms) - 1), (0, 0)]
    return np.pad(flat(run.draws[f"{prefix}mean"])[:, None], slopes), covariance


def _rarest_first(answers: np.ndarray) -> np.ndarray:
    """Order each row's items by how common its answer is, which cuts the simulation error most."""
    rate = (answers == YES).sum(axis=0) / np.maximum((answers != MISSING).sum(axis=0), 1)
    share = np.where(answers == MISSING, 2, np.where(answers == YES, rate, 1 - rate))
    return np.argsort(share, axis=1, kind="stable")


@partial(jax.jit, compiler_options=OPTIONS["cpu"])
@full_precision
def _batch(points: Array, coef: Array, covariance: Array, *rows: Array) -> Array:
    def at(draw: tuple[Array, Array]) -> Array:
        def row(number: Array, x: Array, answers: Array, order: Array, active: Array) -> Array:
            mean = (x @ draw[0])[:, order]
            lower = jnp.linalg.cholesky(draw[1][:, order[:, None], order])
            return row_log_prob(jax.random.key(number), points, mean, lower, answers[order], active)

        return jax.vmap(row)(*rows)

    return lax.map(at, (coef, covariance))
