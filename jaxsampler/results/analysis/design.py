"""A sampling design, and variances by linearisation under it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...common.errors import InputError
from ...common.notices import warn
from ...data.columns import Columns
from ...data.sampling_design import read_clusters, read_labels, read_sampling_weight


@dataclass(frozen=True)
class Design:
    """Primary sampling units (PSUs) drawn with replacement within strata."""

    weight: np.ndarray
    """float64 (row,)."""
    psu: np.ndarray
    """int (row,): codes from 0."""
    stratum: np.ndarray
    """int (psu,): codes from 0."""
    notes: tuple[str, ...]
    """Where the design as given could not yield a variance, and what was done instead."""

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


def indicator(codes: np.ndarray, size: int | None = None) -> sparse.csr_array:
    """The sparse matrix (code, position) whose product with an array sums it by code."""
    shape = (int(codes.max(initial=-1)) + 1 if size is None else size, len(codes))
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))), shape=shape)


def make_design(
    weight: np.ndarray, cluster: np.ndarray | None = None, strata: np.ndarray | None = None
) -> Design:
    """Build a design from integer codes. Cluster codes are nested within the strata."""
    rows = len(weight)
    strata = np.zeros(rows, int) if strata is None else np.unique(strata, return_inverse=True)[1]
    notes = []
    psu = np.arange(rows)
    if cluster is not None:
        codes = np.unique(cluster, return_inverse=True)[1]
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
    return Design(np.asarray(weight, float), psu, stratum, tuple(notes))


def read_design(
    columns: Columns, weight: str | None, strata: str | None, cluster: str | None
) -> Design:
    """Build a design from the named columns, and warn of its notes."""
    if not len(columns.df):
        raise InputError("The data have no rows. Check the file and any filter.")
    weights = read_sampling_weight(weight, columns)
    layers = None if strata is None else read_labels("strata", strata, columns).codes
    clusters = None if cluster is None else read_clusters(cluster, layers, columns)
    design = make_design(weights, clusters, layers)
    for note in design.notes:
        warn(note)
    return design
