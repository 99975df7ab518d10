"""The priors that users can adjust, and their defaults."""

import math
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from statistics import NormalDist

import numpy as np

from ..common.errors import InputError


@dataclass(frozen=True)
class BlockPrior:
    """The prior of one latent block. A field left as None takes that block's default.

    Variances are on the probit scale, for standardised covariates.
    """

    extra_df: float | None = None
    """The inverse Wishart's degrees of freedom beyond the number of items; at least 1."""
    correlation: float | None = None
    """The correlation on which every pair of items is centred."""
    intercept_mean: float | None = None
    """The prior mean of the level that the items' intercepts share."""
    level_variance: float | None = None
    """The variance of that level; 0 fixes it."""
    intercept_variance: float | None = None
    """The variance of each intercept about the level."""
    slope_variance: float | None = None
    """The variance of each slope; 0 leaves the covariates out of the block."""
    slope_spread: float | None = None
    """Roughly the SD of the log of that variance, which is learned from the data; 0 fixes it."""
    cluster_variance: float | None = None
    """The prior mean of `cluster_sd` squared; 0 leaves the clusters out of the block."""
    effect_scale: float | None = None
    """The typical size of an effect that a covariate has on all items alike; 0 for none."""
    history_variance: float | None = None
    """The variance of the effects of earlier recorded "yes" answers on reporting; 0 for none."""
    tie_scale: float | None = None
    """The typical effect of the log number of true "yes" answers on reporting; 0 for none."""
    curvature_variance: float | None = None
    """The variance of a bend in each numeric covariate's effect, beside a report block."""


@dataclass(frozen=True)
class Prior:
    """The priors of the use, report and gate blocks."""

    use: BlockPrior = field(default_factory=BlockPrior)
    report: BlockPrior = field(default_factory=BlockPrior)
    gate: BlockPrior = field(default_factory=BlockPrior)


def defaults(answers: np.ndarray, num_slopes: int) -> Prior:
    """Return the default priors. `answers` is (row, item)."""
    rates = (answers == 1).sum(axis=0) / np.maximum((answers >= 0).sum(axis=0), 1)
    # The gate caps every rate, so it is centred halfway from the commonest item's rate to 1.
    gate = round(NormalDist().inv_cdf((1 + min(float(rates.max()), 0.99)) / 2), 2)
    k = max(num_slopes, 1)
    return Prior(
        use=BlockPrior(1, 0, 0, 0, 6.25, min(0.25, 1 / k), 0.5, 0.05, 0, 0, 0, 0.015),
        report=BlockPrior(26, 0.3, 3, 4, 0.2, 0.002, 0, 0.05, 0.07 / k**0.5, 2, 0.3, 0),
        gate=BlockPrior(65, 0.7, gate, 0, 0.05, 0, 0, 0, 0, 0, 0, 0),
    )


def _check(block: str, name: str, value: object) -> None:
    rules = {
        "extra_df": ("at least 1", lambda x: x >= 1),
        "correlation": ("from 0 to 0.99", lambda x: 0 <= x <= 0.99),
        "intercept_mean": ("from -10 to 10", lambda x: abs(x) <= 10),
        "slope_spread": ("from 0 to 1", lambda x: 0 <= x <= 1),
        "intercept_variance": ("above 0", lambda x: x > 0),
    }
    wanted, holds = rules.get(name, ("0 or more", lambda x: x >= 0))
    if block == "gate" and name in ("slope_variance", "cluster_variance", "effect_scale"):
        wanted, holds = "0, since the gate has only intercepts", lambda x: x == 0
    if block != "report" and name in ("history_variance", "tie_scale"):
        wanted, holds = "0, since only reporting depends on other answers", lambda x: x == 0
    if block != "use" and name == "curvature_variance":
        wanted, holds = "0, since only the use block has curvature", lambda x: x == 0
    if not (isinstance(value, Real) and math.isfinite(value) and holds(value)):
        raise InputError(f"prior.{block}.{name} is {value!r}. Make it a number that is {wanted}.")


def resolve(prior: Prior, usual: Prior) -> Prior:
    """Return `prior` with the `usual` values where it gives none, after checking it."""
    blocks = {}
    for block, given in asdict(prior).items():
        chosen = {name: value for name, value in given.items() if value is not None}
        for name, value in chosen.items():
            _check(block, name, value)
        blocks[block] = replace(getattr(usual, block), **chosen)
    return Prior(**blocks)
