"""Every check of one fit, each computed when it is first asked for."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ..common.cores import one_blas_thread
from ..common.errors import InputError
from ..common.wording import counted
from ..data.notes import Note
from ..results.analysis.arithmetic import indicator
from ..results.analysis.domains import By, column_names
from ..results.analysis.outcomes import Composites, Outcomes, with_any_item
from ..results.analysis.rates import rate_table
from ..results.study import Study
from .arms import Arms, arm_rows
from .balance import (
    covariate_balance,
    covariates,
    imbalance_regression,
    sample_sizes,
    simple_and_weighted,
    weight_correlations,
)
from .comparison import compare_rates
from .covariates import compare_covariates
from .excess import find_likely_excess
from .findings import WITHHELD_DOUBT, Finding, from_order, from_predictive, from_scan
from .hidden import describe_hiding
from .order import mimics_a_wrong_order, order_check
from .partition import Partition, split, whole
from .predictive import compare_with
from .replication import Replicates
from .scan import MIN_ROWS, scan


def check(fit: Study, by: By = None, composites: Composites = None) -> "Checks":
    """Check a fit's imputations, in the whole sample and in the subgroups of `by`.

    Args:
        fit: The result of `js.fit`.
        by: A column, in the model or not, or a list of columns to take in turn. One with many
            numbers is cut at its quartiles.
        composites: Names, each with its items. "any item" is always among them.
    """
    return Checks(fit, by, composites)


class Checks:
    """The checks of one fit, as data frames whose first index level is the subgroup.

    With `min_rows`, smaller subgroups are merged and figures from fewer rows are left empty.
    """

    def __init__(
        self, fit: Study, by: By = None, composites: Composites = None, min_rows: int = 0
    ) -> None:
        self.fit, self.min_rows, self._fewest = fit, min_rows, max(MIN_ROWS, min_rows)
        self._surveys = Replicates(fit)
        self.composites = with_any_item(fit.items, composites)
        self.outcomes = Outcomes(fit, self.composites)
        spec, arms = fit.survey.spec, arm_rows(fit.survey.suspect, min_rows)
        self.has_arms = bool(arms)
        self.partitions = [whole(len(fit.data))]
        for name in column_names(by, self.outcomes.columns):
            partition = split(self.outcomes.columns, name, name in (spec.by, spec.strata))
            # In the rates, imputed rows join their levels, so they cannot fill up a small one.
            if not (fixed := self.outcomes.fixed(name)).all():
                partition = partition.merge_small([fixed], min_rows, f"{name}: rare levels", True)
            self.partitions.append(partition.merge_small(arms, min_rows, f"{name}: other levels"))

    def reuse(self, earlier: "Checks") -> None:
        """Take over whatever `earlier` checks of the same fit have computed that holds here too."""
        if not isinstance(earlier, Checks) or earlier.fit is not self.fit:
            raise InputError("`checks` must be a result of this same fit's check().")
        names = ["_surveys", "order"]
        if earlier._fewest == self._fewest:
            alike = earlier.composites == self.composites
            alike &= earlier.outcomes.names == self.outcomes.names
            names += ["hidden", "scan"] if alike else ["hidden"]
        vars(self).update({name: x for name, x in vars(earlier).items() if name in names})

    @cached_property
    def arms(self) -> Arms:
        return Arms(self.outcomes)

    @cached_property
    def _row_arms(self) -> Arms:
        return Arms(self.outcomes, by_row=True)

    @cached_property
    def rates(self) -> pd.DataFrame:
        """The pooled, design-based rates, as `fit.rates()` gives them."""
        tables, answered = [], []
        for partition in self.partitions:
            codes = self.outcomes.as_imputed(partition.column, partition.codes)
            present, places = np.unique(codes, return_inverse=True)
            labels = partition.index[present]
            tables.append(rate_table(self.outcomes, places.reshape(codes.shape), labels))
            counted = self.outcomes.answered & self.outcomes.fixed(partition.column)[:, None]
            answered.append((indicator(partition.codes) @ counted)[present])
        table = pd.concat(tables)
        table.attrs = tables[0].attrs
        return self._withhold(table, np.concatenate(answered).ravel())

    @cached_property
    def covariates(self) -> pd.DataFrame:
        """The shares of each imputed covariate's values, as observed and as imputed."""
        return compare_covariates(self.outcomes, self.min_rows)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Trusted, recorded and imputed rates, with the variance bound and the design's error."""
        return self._by_outcome(compare_rates)

    @cached_property
    def sample_sizes(self) -> pd.DataFrame:
        """Rows and effective sample sizes."""
        table = self._each(sample_sizes, self._row_arms)
        # Either arm's size follows from the other's and the total.
        small = table[["n_trusted", "n_suspect"]].min(axis=1) < self.min_rows
        if small.any():
            table = table.astype(dict.fromkeys(table.select_dtypes(int), "Int64"))
            table.loc[small, table.columns != "n"] = np.nan
        return table

    @cached_property
    def balance(self) -> pd.DataFrame:
        """Weighted means of the model's predictors in each arm."""
        table = self._each(partial(covariate_balance, x=self._covariates), self._row_arms)
        smallest = self.sample_sizes[["n_trusted", "n_suspect"]].fillna(0).min(axis=1).to_numpy()
        return self._withhold(table, smallest.repeat(self._covariates.shape[1]))

    @cached_property
    def weight_correlations(self) -> pd.DataFrame:
        """The correlation of the weights with each recorded outcome, in each arm."""
        return self._by_outcome(weight_correlations)

    @cached_property
    def simple_and_weighted(self) -> pd.DataFrame:
        """Each arm's recorded rates without and with weights."""
        return self._by_outcome(simple_and_weighted)

    @cached_property
    def regression(self) -> pd.DataFrame:
        """The pooled logistic regression of the last outcome on the least balanced predictors."""
        gaps = self.balance["standardised"].dropna().abs()
        sizes = self.sample_sizes["n_eff"].reindex(gaps.index.get_level_values(0)).to_numpy()
        imbalance = (gaps * np.sqrt(sizes)).groupby(level="term").max()
        last = len(self.outcomes.names) - 1
        return imbalance_regression(self.outcomes, last, self._covariates, imbalance, self.min_rows)

    @cached_property
    @one_blas_thread()
    def scan(self) -> pd.DataFrame:
        """The scan of every column's subgroups, the most significant first."""
        return scan(self.outcomes, min_rows=self._fewest)

    @cached_property
    @one_blas_thread()
    def predictive(self) -> pd.DataFrame:
        """The posterior predictive checks."""
        table = compare_with(self._surveys, self.composites)
        return table[table["n"] >= self.min_rows]

    @cached_property
    @one_blas_thread()
    def order(self) -> pd.DataFrame:
        """Whether any item acts as if it had been asked earlier than `items` says."""
        return order_check(self._surveys)

    @cached_property
    def findings(self) -> list[Finding]:
        """What the checks found, in plain words. The predictive checks come last."""
        fit, survey = self.fit, self.fit.survey
        found = [from_scan(self.scan, survey)] if self.has_arms else []
        if self.has_arms and fit.follows_order and len(self.order):
            found.append(from_order(self.order, fit.items, mimics_a_wrong_order(fit)))
        doubts: list[tuple[bool | None, Note]] = [(None, note) for note in fit.assumed]
        # The model answers an excess by hiding almost nothing, which the other checks can pass.
        if fit.corrects and (excess := find_likely_excess(survey)):
            doubts.append((False, excess))
        found += dict.fromkeys(
            Finding(passed, note if note.rows >= self.min_rows else WITHHELD_DOUBT)
            for passed, note in doubts
        )
        return [*found, from_predictive(self.predictive, fit.parts[0].run.description.gated)]

    @cached_property
    @one_blas_thread()
    def hidden(self) -> list[str]:
        """The share hidden over all items, and where it differs, in plain words."""
        return describe_hiding(self.outcomes, self._fewest) if self.fit.corrects else []

    def __repr__(self) -> str:
        title = f"Checks of {counted(len(self.outcomes.names), 'outcome')}:"
        return "\n".join([title, *(f"- {finding.text}" for finding in self.findings)])

    @cached_property
    def _covariates(self) -> pd.DataFrame:
        return covariates(self.fit.survey, self.min_rows)

    def _each(self, table: Callable[[Arms, Partition], pd.DataFrame], arms: Arms) -> pd.DataFrame:
        return pd.concat([table(arms, partition) for partition in self.partitions])

    def _by_outcome(self, table: Callable[[Arms, Partition], pd.DataFrame]) -> pd.DataFrame:
        counts = [self.arms.sum(p, self.outcomes.answered).min(axis=0) for p in self.partitions]
        return self._withhold(self._each(table, self.arms), np.concatenate(counts).ravel())

    def _withhold(self, table: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        small = rows < self.min_rows
        if small.any():
            table.loc[small, table.select_dtypes(float).columns] = np.nan
        return table
