"""Simulate the recorded answers of the same respondents afresh from posterior draws."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..common.cores import in_threads, one_blas_thread
from ..conditionals.exclusion import ruled_out
from ..conditionals.reporting import history, log_count
from ..model.draws import BlockDraws
from ..model.links import exclusions
from ..model.problem import Problem
from ..results.posterior.means import scaled_regression
from ..results.study import Study

_BATCH = 4
"""So many replicates share a thread's turn, and one imputation of the covariates."""
NUM_REPLICATES, SEED = 200, 0


class Replicates:
    """`count` surveys as bool (row, item), each from its own draw and new cluster effects."""

    def __init__(self, fit: Study, count: int = NUM_REPLICATES, seed: int = SEED) -> None:
        self.fit, self._count, self._seed = fit, count, seed

    def __iter__(self) -> Iterator[np.ndarray]:
        items = len(self.fit.items)
        return (np.unpackbits(own, axis=1, count=items).view(bool) for own in self._bits)

    @cached_property
    def _bits(self) -> np.ndarray:
        fit, (rows, items) = self.fit, self.fit.survey.answers.shape
        bits = np.empty((self._count, rows, -(-items // 8)), np.uint8)
        places: list[Any] = [group.rows for group in fit.survey.groups.values()] or [slice(None)]
        streams = np.random.default_rng(self._seed).spawn(len(places))
        with one_blas_thread():
            for part, place, rng in zip(fit.parts, places, streams, strict=True):
                bits[:, place] = _simulate(part, self._count, rng)
        return bits


class Expectation(NamedTuple):
    """What simulations lead one to expect of some statistics."""

    expected: np.ndarray
    residuals: np.ndarray
    variance: np.ndarray
    """That of a new simulation about `expected`."""
    df: int


def given_totals(simulated: np.ndarray, excess: np.ndarray) -> Expectation:
    """Judge `simulated` (replicate, statistic) as if other totals were held at what was recorded.

    `excess` (replicate, total) is how far each simulation exceeds those.
    """
    x = np.column_stack([np.ones(len(excess)), excess])
    inverse, df = np.linalg.pinv(x), len(x) - x.shape[1]
    coef = inverse @ simulated
    residuals = simulated - x @ coef
    variance = (1 + inverse[0] @ inverse[0]) * (residuals**2).sum(axis=0) / df
    return Expectation(coef[0], residuals, variance, df)


def _simulate(fit: Study, count: int, rng: np.random.Generator) -> np.ndarray:
    # NumPy, because a few hundred draws take less time here than JAX would take to compile.
    problem = fit.problem
    draws = sorted(fit.run.blocks(fit.run.spaced(count)), key=lambda own: not own.block.truthful)
    designs, coefs = zip(*(scaled_regression(own, problem) for own in draws), strict=True)
    shared = [np.ascontiguousarray(design.T, np.float32) for design in designs]
    streams = rng.spawn(count)

    def batch(first: int) -> list[np.ndarray]:
        own = shared
        if problem.missing:
            completed = fit.completed_design(first // _BATCH % fit.num_imputations).T
            pairs = zip(shared, (block.coef.shape[1] for block in draws), strict=True)
            own = [np.vstack([completed[:k], x[k:]], dtype=np.float32) for x, k in pairs]
        surveys = []
        for d in range(first, min(first + _BATCH, count)):
            means = [c[d].T.astype(np.float32) @ x for c, x in zip(coefs, own, strict=True)]
            surveys.append(np.packbits(_survey(problem, draws, d, means, streams[d]), axis=0).T)
        return surveys

    return np.concatenate(in_threads(batch, range(0, count, _BATCH)))


def _survey(
    problem: Problem,
    blocks: list[BlockDraws],
    d: int,
    means: list[np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Return bool (item, row), from draw `d`."""
    answered, excludes = np.ascontiguousarray((problem.answers >= 0).T), exclusions(problem)
    yes, barred = np.ones(answered.shape, bool), np.zeros(answered.shape, bool)
    for draws, latent in zip(blocks, means, strict=True):
        # An eigendecomposition, unlike Cholesky's, survives correlations that round to 1.
        values, vectors = np.linalg.eigh(draws.corr[d])
        root = (vectors * np.sqrt(values.clip(0))).astype(np.float32)
        latent += root @ rng.standard_normal(yes.shape, np.float32)
        if problem.cluster is not None:
            factors = rng.standard_normal((len(draws.loadings[d]), problem.cluster.max() + 1))
            latent += (draws.loadings[d].T @ factors).astype(np.float32).take(problem.cluster, 1)
        if draws.block.truthful:
            yes &= latent > 0
            barred = barred if excludes is None else ruled_out(excludes, yes)
            continue
        assert problem.suspect is not None
        tie = log_count(yes.sum(axis=0, dtype=np.float32))
        latent += draws.follow_ups[d].astype(np.float32) @ yes
        latent += draws.tie[d, :, None].astype(np.float32) * tie
        counts = np.arange(len(yes), dtype=float)
        by_count = (draws.history[d].T @ history(counts)).astype(np.float32)
        earlier, yes = np.zeros(len(tie), np.uint8), yes & ~barred
        for j, own in enumerate(latent):
            yes[j] &= (own + by_count[j].take(earlier) > 0) | ~problem.suspect[:, j]
            earlier += yes[j] & answered[j]
    return (yes & ~barred) ^ problem.reversed[:, None]
