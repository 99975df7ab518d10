"""The three models, each as a stack of blocks. Nothing below this file knows their names."""

from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from ..common.errors import InputError
from ..conditionals import index_clusters
from .arrays import Hyperparameters, Model
from .prior import BlockPrior, Prior, resolve

_BLOCKS = {
    "probit": ("use",),
    "underreport": ("use", "report"),
    "cr-probit": ("use", "report", "gate"),
}


def block_names(model: str, has_suspect: bool) -> tuple[str, ...]:
    """Return the model's blocks in the order of the block axis."""
    if model not in _BLOCKS:
        raise InputError(f"model is {model!r}. Choose one of {', '.join(_BLOCKS)}.")
    return tuple(name for name in _BLOCKS[model] if has_suspect or name != "report")


def _hyperparameters(prior: BlockPrior, items: int, terms: int, rank: int) -> Hyperparameters:
    extra_df, correlation, mean, level, intercept, slope, spread, cluster = vars(prior).values()
    centre = np.full((items, items), correlation) + (1 - correlation) * np.eye(items)
    variance = [intercept] + [slope] * (terms - 1) + [cluster / max(rank, 1)] * rank
    # This scale makes E[1 / Σ_jj] = 1, so that the level is close to the identified scale.
    scale = (extra_df + 1) * centre
    return Hyperparameters(items + extra_df, scale, np.array(variance), mean, level, spread)  # type: ignore[arg-type]


def build_model(
    answers: np.ndarray,
    design: np.ndarray | None = None,
    *,
    model: str | None = None,
    suspect: np.ndarray | None = None,
    cluster: np.ndarray | None = None,
    weight: np.ndarray | None = None,
    applicable: np.ndarray | None = None,
    prior: Prior | None = None,
    cluster_rank: int | None = None,
    dtype: DTypeLike = float,
) -> Model:
    """Arrange arrays for the kernels.

    `answers` is (row, item): 1, 0, and −1 or NaN for missing. `design` is (row, term): a column of
    ones, then centred and scaled predictors. `cluster` holds a label for each row.
    """
    answers = np.nan_to_num(np.asarray(answers), nan=-1)
    rows, items = answers.shape
    design = np.ones((rows, 1)) if design is None else np.asarray(design, float)
    if not np.isin(answers, (-1, 0, 1)).all():
        found = np.setdiff1d(answers, (-1, 0, 1))[:5].tolist()
        raise InputError(f"answers holds {found}. Use 1 for yes, 0 for no and -1 for missing.")
    if len(design) != rows or not (design[:, 0] == 1).all() or not np.isfinite(design).all():
        raise InputError(f"design must have {rows} rows, a first column of ones and no NaN.")

    names = block_names(model or "underreport", suspect is not None)
    rank = 0 if cluster is None else min(items, 3) if cluster_rank is None else cluster_rank
    priors = resolve(prior or Prior(), answers, design.shape[1] - 1)
    stacked = [_hyperparameters(getattr(priors, n), items, design.shape[1], rank) for n in names]
    everyone = np.ones(rows, bool)
    active = np.array([suspect if name == "report" else everyone for name in names], bool)
    counted = np.ones((items, rows)) if applicable is None else np.asarray(applicable).T
    counted = counted * (1.0 if weight is None else np.asarray(weight, float))
    totals = counted.sum(axis=1, keepdims=True)
    clusters = None
    if cluster is not None and rank:
        clusters = index_clusters(np.unique(cluster, return_inverse=True)[1])

    def floats(values: object) -> Any:
        return np.ascontiguousarray(values, jax.dtypes.canonicalize_dtype(dtype))

    # The arrays stay in NumPy, so that the caller decides which devices they go to.
    exact: Any = np.ascontiguousarray
    return Model(
        answers=exact(answers.T, np.int8),
        shares=floats(counted / np.where(totals > 0, totals, 1)),
        design=floats(design.T),
        active=exact(active),
        truthful=exact([name != "report" for name in names]),
        gram=floats([design[used].T @ design[used] for used in active]),
        clusters=clusters,
        prior=Hyperparameters(*map(floats, zip(*stacked, strict=True))),
    )
