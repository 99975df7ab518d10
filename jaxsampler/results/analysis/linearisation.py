"""Clusters within strata, and variances by linearisation under that design."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from .arithmetic import indicator, ratio, vanishes


@dataclass(frozen=True)
class ClusterDesign:
    """Primary sampling units (PSUs) drawn with replacement within strata."""

    weight: np.ndarray
    """float64 (row,)."""
    psu: np.ndarray
    """int (row,): codes from 0."""
    stratum: np.ndarray
    """int (psu,): codes from 0."""
    notes: tuple[str, ...]
    """Where the design as given could not yield a variance, and what was done instead."""

    @property
    def weighted(self) -> np.ndarray:
        """bool (row,): the rows that have a weight."""
        return self.weight > 0

    def units(self, rows: np.ndarray | slice = slice(None)) -> int:
        """The PSUs that hold some of `rows`."""
        return len(np.unique(self.psu[rows]))

    def df(self, rows: np.ndarray | slice = slice(None)) -> int:
        """PSUs minus strata, counting those that hold some of `rows` with a positive weight."""
        present = np.unique(self.psu[rows][self.weight[rows] > 0])
        return len(present) - len(np.unique(self.stratum[present]))

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """`a` and `b` (stratum,) such that a stratum adds `a Σz² − b (Σz)²` to a variance.

        `z` are its PSUs' totals. The usual `n/(n−1) Σ(z − z̄)²` is undefined for a stratum of one
        PSU; that one is measured from the mean of all PSUs, which is zero.
        """
        size = np.bincount(self.stratum)
        spare = np.maximum(size - 1, 1)
        return size / spare, (size > 1) / spare

    def covariance(self, scores: np.ndarray) -> np.ndarray:
        """The covariance (k, k) of the column totals of `scores` (row, k), which are near zero."""
        totals = indicator(self.psu) @ scores
        sums = indicator(self.stratum) @ totals
        a, b = self.factors()
        return (totals.T * a[self.stratum]) @ totals - (sums.T * b) @ sums

    def unweighted(self) -> Self:
        return replace(self, weight=np.ones(len(self.weight)))

    def domains(self, codes: np.ndarray) -> "ClusterDomains":
        return ClusterDomains(self, codes)


class ClusterDomains:
    """The means of the domains `codes` (row,), from the totals of their parts of each PSU.

    Every PSU of the design enters each variance, whether or not the domain reaches it.
    """

    _counted: np.ndarray
    _cell_weight: np.ndarray
    _total: np.ndarray
    _psus: np.ndarray
    _df: np.ndarray

    def __init__(self, design: ClusterDesign, codes: np.ndarray) -> None:
        units, strata = len(design.stratum), int(design.stratum.max()) + 1
        cell, cells = pd.factorize(codes.astype(np.int64) * units + design.psu, sort=True)
        self._domain, stratum = cells // units, design.stratum[cells % units]
        layers, layer = np.unique(self._domain * strata + stratum, return_inverse=True)
        a, b = design.factors()
        self._to_cell = indicator(cell, weight=design.weight)
        self._to_layer = indicator(layer)
        self._to_domain = indicator(self._domain)
        self._squares = indicator(self._domain, weight=a[stratum])
        self._layers_to_domain = indicator(layers // strata)
        self._sums = indicator(layers // strata, weight=b[layers % strata])

    def counting(self, counted: np.ndarray) -> Self:
        """The same domains, with the cells (row, outcome) that count."""
        other = copy(self)
        other._counted, other._cell_weight = counted, self._to_cell @ counted
        other._total = self._to_domain @ other._cell_weight
        reached = (other._cell_weight > 0).astype(float)
        other._psus = self._to_domain @ reached
        other._df = other._psus - self._layers_to_domain @ (self._to_layer @ reached > 0)
        return other

    def df(self, where: np.ndarray) -> np.ndarray:
        """(domain, outcome): PSUs less strata, of those with a counted cell. NaN but `where`."""
        return np.where(where, self._df, np.nan)

    def mean_and_variance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Means and variances (domain, outcome), and where a variance may rest on too little."""
        totals = self._to_cell @ (values * self._counted)
        mean = ratio(self._to_domain @ totals, self._total)
        totals -= np.nan_to_num(mean)[self._domain] * self._cell_weight
        spread = self._squares @ totals**2 - self._sums @ (self._to_layer @ totals) ** 2
        variance = np.where(self._psus > 1, ratio(np.maximum(spread, 0), self._total**2), np.nan)
        return mean, variance, (self._df < 1) | vanishes(variance, mean)


def make_design(
    weight: np.ndarray, cluster: np.ndarray | None = None, strata: np.ndarray | None = None
) -> ClusterDesign:
    """Build a design from integer codes. Cluster codes are nested within the strata."""
    rows = len(weight)
    strata = np.zeros(rows, int) if strata is None else pd.factorize(strata, sort=True)[0]
    notes = []
    psu = np.arange(rows)
    if cluster is not None:
        codes = pd.factorize(cluster, sort=True)[0]
        if codes.max() > 0:
            psu = codes
        else:
            notes.append("There is one cluster, so standard errors treat its rows as independent.")
    stratum = np.zeros(psu.max() + 1, int)
    stratum[psu] = strata
    size = np.bincount(stratum)
    if len(size) > 1 and size.max() == 1:
        stratum = np.zeros_like(stratum)
        notes.append("Every stratum has one sampling unit, so standard errors ignore the strata.")
    elif len(size) > 1 and size.min() == 1:
        notes.append(
            f"{(size == 1).sum()} of {len(size)} strata have one sampling unit. Standard errors "
            "measure it from the overall mean, which errs on the large side."
        )
    return ClusterDesign(np.asarray(weight, float), psu, stratum, tuple(notes))
