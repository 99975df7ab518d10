"""Percentiles over tables. Each metric is monotone in one quantity, so they share their sorts."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from jaxsampler.common.cores import in_threads, pieces

from ..maths.arrays import divide
from .replication import Replicated


@dataclass(frozen=True)
class Ordered:
    """Chosen order statistics of one quantity: for each rank, a value a site."""

    values: dict[int, np.ndarray]
    num_tables: int

    def quantile(
        self, level: float, function: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """Apply a monotone `function` at this level, interpolating as `numpy.quantile` does."""
        below, above, weight = _position(level, self.num_tables)
        start = function(self.values[below])
        return start + weight * (function(self.values[above]) - start)


def order_tables(tables: Replicated, levels: Iterable[float]) -> tuple[Ordered, Ordered, Ordered]:
    """Order the focal share, the focal count and the other count, at `levels` and their mirrors."""
    num_sites, num_tables = tables.focal.shape
    near = {r for q in levels for p in (q, 1 - q) for r in _position(p, num_tables)[:2]}
    ranks = sorted(near | {num_tables - 1 - rank for rank in near})

    def pick(rows: slice) -> np.ndarray:
        focal, total = tables.focal[rows], tables.population[rows]
        counts = np.sort(focal)[:, ranks].astype(float)
        if tables.fixed_totals:
            return np.stack([divide(counts, total), counts, total - counts[:, ::-1]])
        shares, others = np.sort(divide(focal, total)), np.sort(total - focal)
        return np.stack([shares[:, ranks], counts, others[:, ranks]])

    picked = np.concatenate(in_threads(pick, pieces(num_sites, num_tables)), axis=1)
    share, focal, other = (Ordered(dict(zip(ranks, x.T, strict=True)), num_tables) for x in picked)
    return share, focal, other


def _position(level: float, count: int) -> tuple[int, int, float]:
    exact = level * (count - 1)
    below = math.floor(exact)
    return below, min(below + 1, count - 1), exact - below
