"""Variances from replicate weights: each estimate is made again under every set of weights."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import lapack

from ...data.replicate_weights import spread_out
from .arithmetic import indicator, ratio, vanishes

# The square of the tolerance with which R's survey package finds the same rank.
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class ReplicateDesign:
    """A variance is `scale` times the replicates' squared distances from the full estimate."""

    weight: np.ndarray
    """float64 (row,)."""
    replicates: np.ndarray
    """float64 (replicate, row)."""
    scale: np.ndarray
    """float64 (replicate,)."""
    notes: ClassVar[tuple[str, ...]] = ()

    @property
    def weighted(self) -> np.ndarray:
        """bool (row,): the rows that have a weight, if only in some replicate."""
        return (self.weight > 0) | self.replicates.any(axis=0)

    def units(self, rows: np.ndarray | slice = slice(None)) -> int:
        """The rank of the replicate weights in `rows`: how many clusters they tell apart."""
        positions = np.arange(len(self.weight))[rows] if isinstance(rows, slice) else rows
        positions = np.flatnonzero(positions) if positions.dtype == bool else positions
        return _rank(self.replicates, positions, self._rank)

    def df(self, rows: np.ndarray | slice = slice(None)) -> int:
        return max(self.units(rows) - 1, 0)

    def unweighted(self) -> Self:
        """The same resampling of rows that all weigh 1."""
        factors = np.ones_like(self.replicates)
        np.divide(self.replicates, self.weight, out=factors, where=self.weight > 0)
        return replace(self, weight=np.ones(len(self.weight)), replicates=factors)

    def variance(self, distances: np.ndarray) -> np.ndarray:
        """Combine `distances` (replicate, ...). A replicate with no estimate is left out."""
        known = np.isfinite(distances)
        variance = np.tensordot(self.scale, np.where(known, distances, 0) ** 2, 1)
        return np.where(known.any(axis=0), variance, np.nan)

    def domains(self, codes: np.ndarray) -> "ReplicateDomains":
        return ReplicateDomains(self, codes)

    @cached_property
    def _rank(self) -> int:
        return _rank(self.replicates, np.arange(len(self.weight)), len(self.replicates))


def _rank(replicates: np.ndarray, rows: np.ndarray, most: int) -> int:
    """A few of the `rows` usually reach the `most` that is possible, which spares the rest."""
    for size in (2 * len(replicates), 20 * len(replicates), len(rows)):
        part = replicates.take(spread_out(rows, size), axis=1)
        products = part @ part.T
        norms = np.sqrt(products.diagonal())
        scaled = np.nan_to_num(ratio(products, np.outer(norms, norms)))
        rank = int(lapack.dpstrf(scaled, tol=_RANK_TOLERANCE)[2])
        if rank >= most or size >= len(rows):
            break
    return rank


class ReplicateDomains:
    """The means of the domains `codes` (row,) under every replicate, as one product each."""

    _counted: np.ndarray
    _total: np.ndarray
    _replicate_totals: np.ndarray

    def __init__(self, design: ReplicateDesign, codes: np.ndarray) -> None:
        self._design = design
        self._weighted = indicator(codes, weight=design.weight)
        self._rows = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        self._blocks = [design.replicates]
        if len(self._rows) > 1:
            self._blocks = [design.replicates.take(rows, axis=1) for rows in self._rows]
        self._units: dict[tuple[int, bytes], int] = {}

    def counting(self, counted: np.ndarray) -> Self:
        """The same domains, with the cells (row, outcome) that count."""
        other = copy(self)
        other._counted = counted
        other._total, other._replicate_totals = self._weighted @ counted, self._totals(counted)
        return other

    def df(self, where: np.ndarray) -> np.ndarray:
        """(domain, outcome): the rank among the counted rows, less 1. It is NaN but `where`."""
        df = np.full(where.shape, np.nan)
        for domain, outcome in np.argwhere(where).tolist():
            rows = self._rows[domain]
            counted = self._counted[rows, outcome] != 0
            if (key := (domain, np.packbits(counted).tobytes())) not in self._units:
                self._units[key] = self._design.df(rows[counted])
            df[domain, outcome] = self._units[key]
        return df

    def mean_and_variance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Means and variances (domain, outcome), and where a variance may rest on too little."""
        values = values * self._counted
        mean = ratio(self._weighted @ values, self._total)
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = self._design.variance(self._totals(values) / self._replicate_totals - mean)
        # Ranks are slow to find, and rows of one cluster give themselves away by having no spread.
        flat = vanishes(variance, mean)
        return mean, np.where(self.df(flat) < 1, np.nan, variance), flat

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """(replicate, domain, outcome)."""
        parts = zip(self._blocks, self._rows, strict=True)
        return np.stack([block @ values[rows].astype(float) for block, rows in parts], axis=1)
