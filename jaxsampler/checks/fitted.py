"""What the covariates predict, by a logistic regression that never fails to converge."""

import numpy as np
from scipy import special

from ..results.analysis.newton import Logistic

# A standard normal prior on each standardised slope keeps separated fits finite. The intercept
# is left almost free.
_SLOPE_PRECISION, _INTERCEPT_PRECISION = 1.0, 0.01
# More rows than this would cost time and hardly move the fitted values.
_MOST_FITTED_ROWS = 20_000


def fitted_values(
    x: np.ndarray, y: np.ndarray, counted: np.ndarray, optional: np.ndarray | None = None
) -> np.ndarray:
    """Fit each column of `y` (row, outcome) in its `counted` cells, and predict every row.

    `x` has ones first. `optional`, bool (column, outcome), picks among its last columns.
    """
    used = np.ones((x.shape[1], y.shape[1]), bool)
    if optional is not None:
        used[len(used) - len(optional) :] = optional
    precision = np.r_[_INTERCEPT_PRECISION, np.full(x.shape[1] - 1, _SLOPE_PRECISION)]
    coef = []
    for j, rows in enumerate(map(np.flatnonzero, counted.T)):
        if len(rows) > _MOST_FITTED_ROWS:
            rows = np.random.default_rng(0).choice(rows, _MOST_FITTED_ROWS, replace=False)
        coef.append(Logistic(x[rows]).fit(y[rows, j], np.ones(len(rows)), precision, used[:, j])[0])
    return special.expit(x @ np.column_stack(coef))
