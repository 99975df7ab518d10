"""The trusted and the suspect rows, and what the covariates predict in each."""

from functools import cached_property

import numpy as np
from scipy import special

from ..common.errors import InputError
from ..results.analysis.design import Design, indicator
from ..results.analysis.domains import DomainMeans, ratio
from ..results.analysis.newton import Logistic
from ..results.analysis.outcomes import Outcomes
from .partition import Partition

# A standard normal prior on each standardised slope keeps separated fits finite. The intercept
# is left almost free.
_SLOPE_PRECISION, _INTERCEPT_PRECISION = 1.0, 0.01
# More rows than this would cost time and hardly move the fitted values.
_MOST_FITTED_ROWS = 20_000


def has_arms(suspect: np.ndarray | None) -> bool:
    """Whether there are both trusted and suspect rows to compare."""
    return suspect is not None and bool(suspect.any())


class Arms:
    """The two arms of a split-ballot survey. Arrays by arm have the trusted one first."""

    def __init__(self, outcomes: Outcomes) -> None:
        suspect = outcomes.survey.suspect
        if suspect is None or not has_arms(suspect):
            raise InputError(
                "This check compares trusted with suspect rows, and the fit has no suspect rows. "
                "Pass suspect= to js.fit."
            )
        self.outcomes, self.suspect = outcomes, suspect

    def cells(self, partition: Partition) -> np.ndarray:
        """int (row,): each row's subgroup and arm, as one code."""
        return partition.codes + len(partition.labels) * self.suspect

    def sum(self, partition: Partition, values: np.ndarray) -> np.ndarray:
        """Total `values` (row, column) into (arm, subgroup, column)."""
        size = len(partition.labels)
        return (indicator(self.cells(partition), 2 * size) @ values).reshape(2, size, -1)

    def mean(self, partition: Partition, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Average `values` (row, column) into (arm, subgroup, column), with like-shaped weights."""
        return ratio(self.sum(partition, weight * values), self.sum(partition, weight))

    def centre(self, partition: Partition, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """`values` less the mean of each row's subgroup and arm."""
        means = np.nan_to_num(self.mean(partition, values, weight))
        return values - means.reshape(-1, means.shape[-1])[self.cells(partition)]

    def effective_size(self, partition: Partition, counted: np.ndarray) -> np.ndarray:
        """`effective_size` (arm, subgroup, column) of the `counted` cells."""
        weight = self.outcomes.design.weight[:, None]
        return effective_size(*(self.sum(partition, counted * weight**k) for k in range(3)))

    def gap_variance(
        self, partition: Partition, values: np.ndarray, design: Design
    ) -> tuple[np.ndarray, np.ndarray]:
        """The design-based variance (subgroup, outcome) of the arms' gap, and its df.

        The arms share clusters, so their two variances do not simply add.
        """
        applicable = self.outcomes.applicable
        weight = design.weight[:, None] * applicable
        totals = self.sum(partition, weight)
        scale = ratio(totals.sum(axis=0), totals) * np.array([1, -1])[:, None, None]
        by_row = np.nan_to_num(scale).reshape(-1, values.shape[1])[self.cells(partition)]
        means = DomainMeans(design, partition.codes, applicable)
        _, variance = means.mean_and_variance(by_row * self.centre(partition, values, weight))
        return np.where(np.isnan(scale).any(axis=0), np.nan, variance), np.maximum(means.df, 1)

    @cached_property
    def from_covariates(self) -> np.ndarray:
        """(row, outcome): fitted values of the suspect rows' imputed answers on the covariates."""
        return self._fitted(self._covariates, self.suspect, np.empty((0, len(self.outcomes.names))))

    @cached_property
    def from_other_items(self) -> np.ndarray:
        """(row, outcome): fitted values of the trusted answers on covariates and other items."""
        members = self.outcomes.members
        items = _standardised(self.outcomes.average[:, : len(members)])
        return self._fitted(np.hstack([self._covariates, items]), ~self.suspect, ~members)

    @cached_property
    def _covariates(self) -> np.ndarray:
        survey = self.outcomes.survey
        groups = np.zeros((len(survey.design), len(survey.groups)))
        for position, group in enumerate(survey.groups.values()):
            groups[group.rows, position] = 1
        return np.hstack([survey.design, _standardised(groups)])

    def _fitted(self, x: np.ndarray, rows: np.ndarray, optional: np.ndarray) -> np.ndarray:
        """Fit each outcome in `rows`. `optional` (column, outcome) picks among x's last columns."""
        rows = np.flatnonzero(rows)
        if len(rows) > _MOST_FITTED_ROWS:
            rows = np.random.default_rng(0).choice(rows, _MOST_FITTED_ROWS, replace=False)
        solver = Logistic(x[rows])
        precision = np.r_[_INTERCEPT_PRECISION, np.full(x.shape[1] - 1, _SLOPE_PRECISION)]
        always = np.ones(x.shape[1] - len(optional))
        y, counted = self.outcomes.average[rows], self.outcomes.applicable[rows]
        coef = [
            solver.fit(y[:, j], counted[:, j], precision, np.r_[always, optional[:, j]])[0]
            for j in range(y.shape[1])
        ]
        return special.expit(x @ np.column_stack(coef))


def effective_size(n: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """`n / (1 + s²/mean²)` of the weights, from their number, their sum and that of squares."""
    mean = ratio(total, n)
    variance = (squares - total * mean) / np.maximum(n - 1, 1)
    return np.nan_to_num(n / (1 + ratio(variance, mean**2)))


def _standardised(x: np.ndarray) -> np.ndarray:
    return np.nan_to_num(ratio(x - x.mean(axis=0), x.std(axis=0)))
