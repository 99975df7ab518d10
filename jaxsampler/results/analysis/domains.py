"""Weighted means of many outcomes in many domains, with their design-based variances."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from ...data.columns import Columns
from .design import Design, indicator

By = str | Sequence[str] | None


def column_names(by: By, columns: Columns) -> list[str]:
    """The exact names of one column, of several, or of none."""
    given: Sequence[Any] = [] if by is None else by if isinstance(by, list | tuple) else [by]
    return list(dict.fromkeys(columns.name(name) for name in given))


def read_domains(columns: Columns, by: By) -> tuple[np.ndarray, pd.Index | None]:
    """Return each row's domain code and the domains' labels. Missing is a label like any other."""
    names = column_names(by, columns)
    codes = np.zeros(len(columns.df), int)
    if not names:
        return codes, None
    categories = [columns.category(name) for name in names]
    for category in categories:
        size = len(category.levels) + 1
        crossed = codes * size + category.codes % size
        _, first, codes = np.unique(crossed, return_index=True, return_inverse=True)
    levels = [[[*c.levels, np.nan][code] for code in c.codes[first]] for c in categories]
    labels = pd.MultiIndex.from_arrays(levels, names=names)
    return codes, labels if len(names) > 1 else labels.get_level_values(0)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, with NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


class DomainMeans:
    """What the means of one set of domains share, prepared once for all imputations.

    `codes` (row,) gives each row's domain, and `counted` (row, outcome) the cells that count.
    Every PSU of the design enters each variance, whether or not the domain reaches it.
    """

    def __init__(self, design: Design, codes: np.ndarray, counted: np.ndarray) -> None:
        units, strata = len(design.stratum), int(design.stratum.max()) + 1
        cells, cell = np.unique(codes.astype(np.int64) * units + design.psu, return_inverse=True)
        self._domain, stratum = cells // units, design.stratum[cells % units]
        layers, layer = np.unique(self._domain * strata + stratum, return_inverse=True)
        a, b = design.factors()
        self._to_cell = indicator(cell).multiply(design.weight).tocsr()
        self._to_layer = indicator(layer)
        self._to_domain = indicator(self._domain)
        self._squares = self._to_domain.multiply(a[stratum]).tocsr()
        self._layers_to_domain = indicator(layers // strata)
        self._sums = self._layers_to_domain.multiply(b[layers % strata]).tocsr()
        self._rows_to_domain = indicator(codes)
        self._squared_weights = self._rows_to_domain.multiply(design.weight**2).tocsr()
        self._count(counted)

    def counting(self, counted: np.ndarray) -> "DomainMeans":
        """The same domains, with other cells counted."""
        other = copy(self)
        other._count(counted)
        return other

    def _count(self, counted: np.ndarray) -> None:
        self._counted = counted
        self._cell_weight = self._to_cell @ counted
        self._total = self._to_domain @ self._cell_weight

        reached = (self._cell_weight > 0).astype(float)
        psus = self._to_domain @ reached
        self._estimable = psus > 1
        self.df = psus - self._layers_to_domain @ (self._to_layer @ reached > 0)
        """(domain, outcome): PSUs minus strata, among those that hold a counted cell."""
        self.n = (self._rows_to_domain @ counted).astype(int)
        """(domain, outcome): the number of counted cells."""
        self.kish = ratio(self._total**2, self._squared_weights @ counted)
        """(domain, outcome): the size of an unweighted sample of the same precision."""

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The means (domain, outcome) of `values` (row, outcome)."""
        return ratio(self._to_domain @ self._totals(values), self._total)

    def mean_and_variance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances (domain, outcome). A domain inside one PSU has variance NaN."""
        totals = self._totals(values)
        mean = ratio(self._to_domain @ totals, self._total)
        totals -= np.nan_to_num(mean)[self._domain] * self._cell_weight
        spread = self._squares @ totals**2 - self._sums @ (self._to_layer @ totals) ** 2
        variance = ratio(np.maximum(spread, 0), self._total**2)
        return mean, np.where(self._estimable, variance, np.nan)

    def _totals(self, values: np.ndarray) -> np.ndarray:
        return self._to_cell @ (values * self._counted)
