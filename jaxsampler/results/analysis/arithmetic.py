"""Sums by code, and arithmetic that allows for zeros."""

import numpy as np
from scipy import sparse


def indicator(
    codes: np.ndarray, size: int | None = None, weight: np.ndarray | None = None
) -> sparse.csc_array:
    """The sparse matrix (code, position) whose product with an array sums it by code."""
    shape = (int(codes.max(initial=-1)) + 1 if size is None else size, len(codes))
    entries = np.ones(len(codes)) if weight is None else weight
    # By column, it needs no sorting, and a product reads the array once, from start to end.
    matrix = sparse.csc_array((entries, codes, np.arange(len(codes) + 1)), shape=shape)
    matrix.check_format()
    return matrix


def vanishes(variance: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Whether the variance of a mean may be no more than rounding error."""
    return variance <= 1e-14 * (1 + mean**2)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, with NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)
