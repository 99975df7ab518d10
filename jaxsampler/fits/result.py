"""The result of `js.fit`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..checks.suite import Checks
from ..common.cores import one_blas_thread
from ..common.errors import check_whole
from ..common.frames import as_frame
from ..common.labels import carry_labels
from ..common.notices import ConvergenceWarning, warn
from ..common.outputs import replacing
from ..common.wording import counted
from ..data.views import Asked
from ..model.description import Room
from ..outputs import export
from ..outputs.archive import write_archive
from ..results.analysis.domains import By
from ..results.analysis.hiding import hidden_shares
from ..results.analysis.outcomes import Composites
from ..results.analysis.pooling import pool_over
from ..results.analysis.rates import pooled_rates
from ..results.posterior.prediction import probabilities
from ..results.posterior.summary import summarise
from ..results.study import Study
from ..run import driver
from ..run.records import Monitor, Settings
from .options import to_monitor, to_settings

if TYPE_CHECKING:
    import xarray as xr


class Fit(Study):
    """A fitted model. With `by`, every array joins the groups in the input's row order."""

    groups: Mapping[Any, "Fit"]

    @property
    def settings(self) -> Settings:
        return to_settings(self.options)

    @property
    def finished(self) -> bool:
        """Whether the sampler made all the draws that it was asked for."""
        if self.sampled is None:
            return False
        asked = self.options["num_samples"]
        return not self.sampled.info["interrupted"] if asked is None else self._length >= asked

    @property
    def _length(self) -> int:
        return int(self.run.info["num_samples"])

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return each quantity's mean, sd, central interval (`low`, `high`) and diagnostics."""
        return summarise(self.run, level)

    def predict(self, new_df: pd.DataFrame | None = None, max_draws: int = 2000) -> pd.DataFrame:
        """Return the probability of a true "yes" for each row and item, from covariates alone.

        It averages over clusters and over up to `max_draws` evenly spaced draws, and takes an
        absent weight as typical. `new_df` defaults to the fitted data.
        """
        df = self.data
        if new_df is not None:
            carry_labels(self.data, df := as_frame(new_df))
        check_whole("max_draws", max_draws, 1)
        return pd.DataFrame(self._predict(df, max_draws), index=df.index, columns=self.items)

    def _predict(self, df: pd.DataFrame, max_draws: int) -> np.ndarray:
        columns, recipe = Asked(df, self.survey.spec), self.survey.recipe
        design, unknown = recipe.design(columns), recipe.unknown(columns)
        for name in recipe.predictors.sources if unknown is not None else ():
            if rows := int((columns.gaps(name) & ~columns.skipped(name)).sum()):
                text = "Their predictions average over what their other covariates suggest for it."
                columns.note(f"{name!r} is missing in {counted(rows, 'row')}. {text}", rows)
        for note in dict.fromkeys(columns.notes):
            if note not in self.survey.notes:
                warn(note)
        return probabilities(self, design, unknown, max_draws)

    def extend(
        self,
        num_samples: int | None = None,
        *,
        max_samples: int | None = None,
        progress: bool = True,
        checkpoint: str | Path | None = None,
    ) -> Self:
        """Return a new fit with `num_samples` more draws a chain, or run on until converged.

        `max_samples` caps the added draws of the latter, and defaults to this fit's own cap.
        A fit with `by` that Ctrl-C stopped gets the draws that its groups still lack.
        """
        if num_samples is not None:
            check_whole("num_samples", num_samples, 1)
            num_samples = int(num_samples)
        extended = self._extend(num_samples, max_samples, to_monitor(progress, checkpoint))
        if not extended.converged:
            warn(extended.verdict, ConvergenceWarning)
        return extended

    def _extend(self, num_samples: int | None, max_samples: int | None, monitor: Monitor) -> Self:
        if num_samples is None and self.converged:
            return self
        settings = self.settings
        if max_samples is not None:
            settings = replace(settings, max_samples=max_samples)
        run = driver.extend(self.problem, settings, self.run, num_samples, monitor)
        length = {name: run.info[name] for name in ("num_warmup", "num_samples")}
        return replace(self, options=self.options | length, sampled=run)

    def _finish(self, monitor: Monitor, room: Room | None = None) -> Self:
        """Make the draws that the options ask for and that are not made yet."""
        if self.finished:
            return self
        if self.sampled is None:
            return replace(self, sampled=driver.sample(self.problem, self.settings, monitor, room))
        asked = self.options["num_samples"]
        owed = None if asked is None else asked - self._length
        run = driver.extend(self.problem, self.settings, self.sampled, owed, monitor)
        return replace(self, sampled=run)

    def to_datatree(
        self, log_likelihood: bool = False, *, max_draws: int = 1000, num_points: int = 64
    ) -> "xr.DataTree":
        """Return the draws and answers for ArviZ. With `by`, each group is a branch.

        `log_likelihood` adds each row's, for `az.loo`, simulated with `num_points` points. The
        whole tree is then thinned to at most `max_draws` draws.
        """
        import xarray as xr

        from ..results.posterior.datatree import datasets, with_log_likelihood

        parts = datasets(self.run, self.survey)
        if log_likelihood:
            parts = with_log_likelihood(parts, self, max_draws, num_points)
        return xr.DataTree.from_dict(parts)

    @one_blas_thread()
    def rates(
        self,
        by: By = None,
        composites: Composites = None,
        m: int | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return the population's rates, design-based and pooled over imputations.

        `by` names columns whose groups get rates of their own, and `composites` adds rates of any
        of several items: `{"any care": ["counsel", "er"]}`.
        """
        return pooled_rates(self, by, composites, m, level)

    @one_blas_thread()
    def hiding(self, by: By = None, level: float = 0.95) -> pd.DataFrame:
        """Return the weighted share of true "yes" that suspect rows hid, indexed like `rates`.

        The columns are `estimate`, `se`, `low`, `high` and `n`, the suspect answers. For an
        overreported item, it is the share of true "no" that they gave as "yes".
        """
        return hidden_shares(self, by, level)

    def pool(self, function: Callable[[pd.DataFrame], Any], m: int | None = None) -> pd.DataFrame:
        """Call `function` on each completed data frame, and pool its results by Rubin's rules."""
        return pool_over(self, function, m)

    def export(self, path: str | Path, m: int | None = None, style: str | None = None) -> None:
        """Write imputations for mice (.csv, .parquet), Stata (.dta), SPSS (.sav) or SAS (.xpt)."""
        export.write(self, path, m, style)

    def check(self, by: By = None, composites: Composites = None) -> Checks:
        """Check the imputations, overall and in the subgroups of `by`."""
        return Checks(self, by, composites)

    @one_blas_thread()
    def report(
        self,
        path: str | Path | None = None,
        by: By = None,
        composites: Composites = None,
        sensitivity: pd.DataFrame | None = None,
        *,
        checks: Checks | None = None,
    ) -> str:
        """Return the report as one self-contained HTML page, and write it to `path` if given.

        `sensitivity` is a result of `js.checks.prior_sensitivity` to include. `checks` is a result
        of `check`, whose work is then not repeated. The page is the same without it.
        """
        from ..outputs.report.page import render_report

        page = render_report(self, by, composites, sensitivity, checks)
        if path is not None:
            with replacing(path) as partial:
                partial.write_text(page, encoding="utf-8")
        return page

    def _repr_html_(self) -> str:
        from ..outputs.report.notebook import summary_html

        return summary_html(self)

    def save(self, path: str | Path) -> None:
        """Write the fit and its input data to one file, for `js.load`."""
        write_archive(Path(path), self)

    def __repr__(self) -> str:
        rows, items = self.survey.answers.shape
        sizes = [counted(rows, "row"), counted(items, "item"), counted(len(self.terms), "term")]
        sizes += [counted(len(self.groups), "group")] if self.groups else []
        state = "converged" if self.converged else "not converged"
        return f"<Fit: {self.model}, {', '.join(sizes)}, {state}>"
