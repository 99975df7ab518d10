"""The convergence rule, and how much longer a run needs."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from .diagnostics import NAMES, diagnose

MIN_ESS = 400
MAX_R_HAT = 1.05
_WATCHED = 48


def r_hat_limit(num_chains: int, num_quantities: int, superchains: int | None = None) -> float:
    """Return the R-hat that converged chains with an ESS of 400 exceed in 1 run in 100.

    With g groups (half chains, or superchains), `R² − 1` is about `g / ESS` times a mean of
    `g − 1` squared normals. Each quantity has two, bulk and folded. The limit is capped at 1.05.
    """
    groups = superchains or 2 * num_chains
    extreme = special.chdtri(groups - 1, 0.01 / (2 * max(num_quantities, 1))) / (groups - 1)
    return min(math.sqrt(1 + groups / MIN_ESS * extreme), MAX_R_HAT)


@dataclass(frozen=True)
class Assessment:
    """The diagnostics of some quantities, which `index` places among all that are monitored."""

    figures: dict[str, np.ndarray]
    index: np.ndarray
    count: int
    """The draws in each chain."""
    limit: float
    shortfall: np.ndarray
    """How many times longer the run should be for each quantity; 1 or less passes."""

    @property
    def passed(self) -> bool:
        return bool((self.shortfall <= 1).all())

    @property
    def worst_r_hat(self) -> float:
        return float(np.fmax.reduce(self.figures["r_hat"]))

    @property
    def worst_ess(self) -> float:
        return float(np.fmin.reduce(self.figures["ess_bulk"]))

    def worst(self, count: int = _WATCHED) -> np.ndarray:
        """Return the positions, within this assessment, of the quantities furthest from passing."""
        return np.argsort(-self.shortfall, kind="stable")[:count]


def _monitored(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Flat positions within one draw. A correlation matrix counts each pair once."""
    positions = np.arange(math.prod(shape))
    return (
        positions[positions // shape[0] < positions % shape[0]]
        if name.endswith("corr")
        else positions
    )


def _columns(draws: dict[str, np.ndarray]) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """For each name: its monitored flat positions, and their places among all quantities."""
    columns, first = [], 0
    for name in sorted(draws):
        positions = _monitored(name, draws[name].shape[2:])
        columns.append((name, positions, first + np.arange(len(positions))))
        first += len(positions)
    return columns


def assess(
    draws: dict[str, np.ndarray], superchains: int | None, only: np.ndarray | None = None
) -> Assessment:
    """Apply the rule to every quantity, or to those at `only`: a quick way to find a failure."""
    columns = _columns(draws)
    total = sum(len(places) for _, _, places in columns)
    index = np.arange(total) if only is None else np.sort(only)
    figures = {name: np.full(len(index), np.nan) for name in NAMES}
    constant = np.zeros(len(index), bool)
    for name, positions, places in columns:
        wanted, own = positions[np.isin(places, index)], np.isin(index, places)
        if len(wanted):
            x = draws[name].reshape(*draws[name].shape[:2], -1)
            x = x if len(wanted) == x.shape[2] else x[:, :, wanted]
            constant[own] = (x.max(axis=(0, 1)) == x.min(axis=(0, 1))) & (x.shape[1] > 1)
            for figure, values in diagnose(x, superchains, tails=only is None).items():
                figures[figure][own] = values

    limit = r_hat_limit(len(draws["rate"]), total, superchains)
    shortfall = np.maximum(
        MIN_ESS / figures["ess_bulk"], (figures["r_hat"] ** 2 - 1) / (limit**2 - 1)
    )
    shortfall = np.where(constant, 0, np.where(np.isnan(shortfall), np.inf, shortfall))
    return Assessment(figures, index, draws["rate"].shape[1], limit, shortfall)


def by_name(
    assessment: Assessment, draws: dict[str, np.ndarray]
) -> dict[str, dict[str, np.ndarray]]:
    """Shape a full assessment's figures like one draw of each quantity."""
    shaped: dict[str, dict[str, np.ndarray]] = {name: {} for name in draws}
    for name, positions, places in _columns(draws):
        for figure, values in assessment.figures.items():
            x = np.full(draws[name].shape[2:], np.nan)
            x.flat[positions] = values[places]
            shaped[name][figure] = np.fmax(x, x.T) if name.endswith("corr") else x
    return shaped
