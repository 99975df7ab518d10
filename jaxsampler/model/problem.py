"""A survey as arrays: what is observed, apart from any model of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Covariate(NamedTuple):
    """One term of a formula, such as a category or an interaction."""

    columns: tuple[int, ...]
    """Its positions in the design."""
    contains: tuple[int, ...] = ()
    """The positions of the lower terms within it, such as an interaction's main effects."""
    has_reference: bool = False
    """Whether its columns mark the levels of one category, all but a reference level."""


@dataclass(frozen=True)
class Design:
    """Predictors, centred and scaled."""

    values: np.ndarray
    """float64 (row, term), with a column of ones first."""
    to_original: np.ndarray
    """float64 (term, term): `to_original @ coef` is `coef` in the predictors' own units."""
    terms: tuple[str, ...]
    covariates: tuple[Covariate, ...] | None = None
    """None where every term after the intercept is a covariate of its own."""


@dataclass(frozen=True)
class Problem:
    """Everything is in the input's row order, and in the user's sense of "yes"."""

    items: tuple[str, ...]
    """In the order asked."""
    answers: np.ndarray
    """int8 (row, item): 1 yes, 0 no, -1 missing or not applicable."""
    applicable: np.ndarray
    """bool (row, item): false where the answer counts in no rate."""
    design: Design
    weight: np.ndarray
    """float64 (row,)."""
    suspect: np.ndarray | None = None
    """bool (row, item): true where an answer may be false."""
    cluster: np.ndarray | None = None
    """int32 (row,): codes from 0, with no gaps."""
    report_design: Design | None = None
    """What predicts hiding, and not the truth."""
    arms_only: bool = False
    """Whether `report_design` follows from `suspect`, with nothing that the user asked for."""
    overreported: tuple[str, ...] = ()
    """The items whose suspect "yes" may be false, rather than their "no"."""
    sensitivity: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """For some items, a 95% range for the share of true "yes" that suspect rows report."""

    @property
    def suspect_rows(self) -> np.ndarray:
        """bool (row,): true where any answer may be false."""
        cells = np.zeros_like(self.applicable) if self.suspect is None else self.suspect
        return np.asarray(cells.any(axis=1))

    @property
    def reversed(self) -> np.ndarray:
        """bool (item,): true for the overreported items."""
        return np.array([item in self.overreported for item in self.items])

    @property
    def admissions(self) -> np.ndarray:
        """The answers as the model takes them: 1 for the answer that is never false."""
        return admissions(self.answers, self.reversed)


def admissions(answers: np.ndarray, overreported: np.ndarray) -> np.ndarray:
    """Exchange "yes" and "no" in the `overreported` items of `answers` (row, item)."""
    return np.where(overreported & (answers >= 0), 1 - answers, answers)
