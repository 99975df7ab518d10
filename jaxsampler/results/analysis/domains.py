"""Weighted means of many outcomes in many domains, with their design-based variances."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd

from ...data.columns import Columns
from .arithmetic import indicator, ratio
from .design import Design

By = str | Sequence[str] | None
# With more degrees of freedom, a variance of zero is the design's doing and not chance.
_FEW_DF = 5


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


def in_each(design: Design, codes: np.ndarray, counted: np.ndarray) -> Iterator["DomainMeans"]:
    """Yield the domains of each imputation. `codes` is (imputation, row), or (row,) for all."""
    if codes.ndim == 1:
        return repeat(DomainMeans(design, codes, counted))
    return (DomainMeans(design, own, counted) for own in codes)


def stacked(parts: Sequence[Sequence[np.ndarray]], codes: np.ndarray) -> Iterator[np.ndarray]:
    """Stack each figure (domain, outcome) over imputations. One may lack the last domains."""
    for figures in zip(*parts, strict=True):
        whole = np.full((len(figures), codes.max() + 1, figures[0].shape[1]), np.nan)
        for own, figure in zip(whole, figures, strict=True):
            own[: len(figure)] = figure
        yield whole


class DomainMeans:
    """What the means of one set of domains share, prepared once for all imputations.

    `codes` (row,) gives each row's domain, and `counted` (row, outcome) the cells that count.
    """

    def __init__(self, design: Design, codes: np.ndarray, counted: np.ndarray) -> None:
        self._domains = design.domains(codes)
        self._codes, self._rows = codes, indicator(codes)
        self._weights = indicator(codes, weight=design.weight)
        self._squared_weights = indicator(codes, weight=design.weight**2)
        self._count(counted)

    def counting(self, counted: np.ndarray) -> Self:
        """The same domains, with other cells counted."""
        other = copy(self)
        vars(other).pop("df", None)
        other._count(counted)
        return other

    def _count(self, counted: np.ndarray) -> None:
        self._domains = self._domains.counting(counted)
        self._counted, cells = counted, counted.astype(float)
        self._total = self._weights @ cells
        self.n = (self._rows @ cells).astype(int)
        """(domain, outcome): the number of counted cells."""
        self.kish = ratio(self._total**2, self._squared_weights @ cells)
        """(domain, outcome): the size of an unweighted sample of the same precision."""

    @cached_property
    def df(self) -> np.ndarray:
        """(domain, outcome): the design's degrees of freedom among the counted cells."""
        return self._domains.df(np.ones(self.n.shape, bool))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The means (domain, outcome) of `values` (row, outcome)."""
        return ratio(self._weights @ (values * self._counted), self._total)

    def mean_and_variance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances (domain, outcome). A domain inside one PSU has variance NaN.

        With no degrees of freedom, or where a few clusters happen to agree exactly, the variance
        is at least that of independent rows.
        """
        mean, variance, doubtful = self._domains.mean_and_variance(values)
        if (thin := self._domains.df(doubtful) < _FEW_DF).any():
            spread = self.mean((values - np.nan_to_num(mean)[self._codes]) ** 2)
            independent = np.nan_to_num(ratio(spread, self.kish - 1))
            variance = np.where(thin, np.maximum(variance, independent), variance)
        return mean, variance
