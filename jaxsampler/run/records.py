"""What goes into a run and what comes out of it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..model.prior import Prior


@dataclass(frozen=True)
class Problem:
    """A survey as arrays, in the input's row order."""

    answers: np.ndarray
    """int8 (row, item): 1 yes, 0 no, -1 missing or not applicable."""
    applicable: np.ndarray
    """bool (row, item): false where the answer counts in no rate."""
    design: np.ndarray
    """float64 (row, term): a column of ones, then centred and scaled predictors."""
    to_original: np.ndarray
    """float64 (term, term): `to_original @ coef` is `coef` in the predictors' own units."""
    weight: np.ndarray
    """float64 (row,)."""
    suspect: np.ndarray | None
    """bool (row,): true where a "no" may be false."""
    cluster: np.ndarray | None
    """int32 (row,): codes from 0, with no gaps."""
    items: tuple[str, ...]
    terms: tuple[str, ...]


@dataclass(frozen=True)
class Settings:
    """How to sample. `js.fit` documents each field."""

    model: str = "probit"
    kernel: str = "collapsed"
    prior: Prior = field(default_factory=Prior)
    cluster_rank: int | None = None
    num_chains: int = 10
    num_warmup: int | None = None
    num_samples: int | None = None
    max_samples: int = 10_000
    thin: int = 1
    max_imputations: int = 100
    num_superchains: int | None = None
    seed: int = 0
    dtype: str | None = None


@dataclass(frozen=True)
class Monitor:
    """What a run shows and leaves behind as it goes. None of it changes the draws."""

    progress: bool = True
    label: str = ""
    checkpoint: Path | None = None


@dataclass(frozen=True)
class Run:
    """A finished or interrupted run. Every field is arrays or JSON."""

    draws: dict[str, np.ndarray]
    """Identified quantities, each (chain, draw, ...), coefficients in original units."""
    loadings: dict[str, np.ndarray]
    """By block (`use`, `report`), (chain, draw, rank, item) on the identified scale.

    They can rotate, so only `loadingsᵀ loadings`, the covariance of a cluster's effects, means
    anything. Empty without clusters.
    """
    completed: np.ndarray
    """uint8 (state, row, ceil(item / 8)): true answers, `np.packbits` along the last axis.

    The first `m` states are the best choice for `m` imputations: separate chains first, then
    well-spaced iterations.
    """
    diagnostics: dict[str, dict[str, np.ndarray]]
    """For each name in `draws`: `r_hat`, `r_hat_classic`, `ess_bulk` and `ess_tail`, shaped like
    one draw, and NaN for a constant."""
    converged: bool
    verdict: str
    """In plain words; after a failure, the worst quantities and what to do."""
    info: dict[str, float | int | str | bool]
    """`num_warmup`, `num_samples`, `r_hat_limit`, `worst_r_hat`, `worst_ess`, `seconds`,
    `compile_seconds`, `device`, `dtype`, `interrupted`, and the whole `prior` as JSON."""
    chains: dict[str, np.ndarray]
    """What `extend` needs in order to go on from the last iteration."""
