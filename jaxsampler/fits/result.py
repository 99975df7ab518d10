"""The result of `js.fit`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.notices import ConvergenceWarning, warn
from ..common.outputs import replacing
from ..common.tables import find_column
from ..common.wording import counted, listing
from ..data.columns import Columns, key
from ..data.sampling_design import read_groups
from ..data.spec import check_frame
from ..data.survey import Survey, about_group, in_group
from ..outputs import export
from ..outputs.archive import Archive, Part, write_archive
from ..results.analysis.domains import By
from ..results.analysis.outcomes import Composites
from ..results.analysis.pooling import pool_over
from ..results.analysis.rates import pooled_rates
from ..results.posterior.prediction import probabilities
from ..results.posterior.summary import summarise
from ..run import driver
from ..run.records import Problem, Run, Settings
from .options import to_monitor, to_settings

if TYPE_CHECKING:
    import xarray as xr

    from ..checks.suite import Checks


def to_problem(survey: Survey, model: str) -> Problem:
    return Problem(
        answers=survey.answers,
        applicable=survey.applicable,
        design=survey.design,
        to_original=survey.recipe.scaling.to_original,
        weight=survey.weight,
        suspect=None if model == "probit" else survey.suspect,
        cluster=survey.cluster,
        items=survey.items,
        terms=survey.terms,
    )


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. With `by`, every array joins the groups in the input's row order."""

    data: pd.DataFrame
    """The input, untouched."""
    options: dict[str, Any]
    """The arguments of `js.fit` as JSON: `js.fit(fit.data, **fit.options)` repeats the fit."""
    survey: Survey
    _run: Run | None = None
    groups: dict[Any, "Fit"] = field(default_factory=dict)
    """With `by`, the fit of each group."""

    @property
    def items(self) -> list[str]:
        return list(self.survey.items)

    @property
    def terms(self) -> list[str]:
        return list(self.survey.terms)

    @property
    def model(self) -> str:
        return self.options["model"]

    @property
    def settings(self) -> Settings:
        return to_settings(self.options)

    @property
    def problem(self) -> Problem:
        """The arrays that the sampler was given."""
        return to_problem(self.survey, self.model)

    @property
    def run(self) -> Run:
        """The sampler's whole output."""
        if self._run is None:
            raise InputError(
                f"Each group of {self.options['by']!r} has draws of its own. "
                f"Use fit.groups[label], where the labels are {listing(self.groups)}."
            )
        return self._run

    @property
    def draws(self) -> dict[str, np.ndarray]:
        """Arrays (chain, draw, ...), on the identified scale and in the covariates' own units."""
        return self.run.draws

    @property
    def notes(self) -> list[str]:
        """What was done to the data, and where they say little, in plain sentences."""
        return notes_on(self.survey, self.model)

    @property
    def converged(self) -> bool:
        """Whether every monitored quantity passed, in every group."""
        return all(part.run.converged for part in self._parts)

    @property
    def verdict(self) -> str:
        """Converged or not, in plain words, with what to do."""
        if not self.groups:
            return self.run.verdict
        by = self.options["by"]
        return "\n".join(about_group(by, label, g.verdict) for label, g in self.groups.items())

    @property
    def num_imputations(self) -> int:
        """How many imputations the fit keeps."""
        return min(len(part.run.completed) for part in self._parts)

    @property
    def _parts(self) -> list["Fit"]:
        return list(self.groups.values()) or [self]

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return each quantity's mean, sd, central interval (`low`, `high`) and diagnostics."""
        if self.groups:
            tables = {label: group.summary(level) for label, group in self.groups.items()}
            return pd.concat(tables, names=[self.options["by"]])
        return summarise(self.run, self.terms, self.items, level)

    def completed(self, m: int | None = None) -> np.ndarray:
        """Return the true answers in `m` imputations (default: all) as bool (m, row, item)."""
        return self.settle(m)[0]

    def applicable(self, m: int | None = None) -> np.ndarray:
        """Return where each item applies in those imputations, as bool (m, row, item)."""
        return self.settle(m)[1]

    def settle(self, m: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return both `completed(m)` and `applicable(m)`, evaluating the skip rules once."""
        drawn = self._drawn(m)
        applies = self.survey.applies(drawn)
        drawn &= applies
        return drawn, applies

    def _drawn(self, m: int | None) -> np.ndarray:
        kept = self.num_imputations
        m = kept if m is None else m
        if not isinstance(m, int | np.integer) or not 1 <= m <= kept:
            raise InputError(
                f"This fit keeps {counted(kept, 'imputation')}, so it cannot give {m!r}. For more, "
                "fit with a larger max_imputations, and with at least that many draws."
            )
        if not self.groups:
            return np.unpackbits(self.run.completed[:m], axis=-1, count=len(self.items)).view(bool)
        joined = np.empty((m, *self.survey.answers.shape), bool)
        for label, group in self.groups.items():
            joined[:, self.survey.groups[label].rows] = group._drawn(m)
        return joined

    def imputations(self, m: int | None = None) -> list[pd.DataFrame]:
        """Return `m` copies of the input (default: all kept), each with its items completed."""
        return list(self.iter_imputations(m))

    def iter_imputations(self, m: int | None = None) -> Iterator[pd.DataFrame]:
        """As `imputations`, but one at a time, so that memory holds only one."""
        survey = self.survey
        for answers, applies in zip(*self.settle(m), strict=True):
            frame = self.data.copy()
            for j, item in enumerate(self.items):
                label = find_column(frame, item)
                frame[label] = survey.codings[item].write(
                    frame[label], survey.answers[:, j], answers[:, j], applies[:, j]
                )
            yield frame

    def predict(self, new_df: pd.DataFrame | None = None, max_draws: int = 2000) -> pd.DataFrame:
        """Return the probability of a true "yes" for each row and item, from covariates alone.

        It averages over clusters and over up to `max_draws` evenly spaced draws, and takes an
        absent weight as typical. `new_df` defaults to the fitted data.
        """
        df = self.data if new_df is None else new_df
        check_frame(df)
        if not isinstance(max_draws, int | np.integer) or max_draws < 1:
            raise InputError(f"max_draws must be a whole number from 1, not {max_draws!r}.")
        return pd.DataFrame(self._predict(df, max_draws), index=df.index, columns=self.items)

    def _predict(self, df: pd.DataFrame, max_draws: int) -> np.ndarray:
        columns = Columns(df, self.survey.spec.missing)
        if not self.groups:
            recipe = self.survey.recipe
            design = recipe.design(columns)
            for note in columns.notes:
                if note not in self.survey.notes:
                    warn(note)
            return probabilities(self.run, design, recipe.scaling.to_original, max_draws)
        by, fitted = self.options["by"], {key(label): fit for label, fit in self.groups.items()}
        result = np.empty((len(df), len(self.items)))
        for label, rows in read_groups(by, columns).items():
            with in_group(by, label):
                if key(label) not in fitted:
                    raise InputError(f"It has no fit. The groups are {listing(self.groups)}.")
                result[rows] = fitted[key(label)]._predict(df.iloc[rows], max_draws)
        return result

    def extend(
        self,
        num_samples: int | None = None,
        *,
        max_samples: int | None = None,
        progress: bool = True,
        checkpoint: str | Path | None = None,
    ) -> "Fit":
        """Return a new fit with `num_samples` more draws a chain, or run on until converged.

        `max_samples` caps the added draws of the latter, and defaults to this fit's own cap.
        """

        def longer(fit: Fit, group: tuple[int, str] | None) -> Fit:
            if num_samples is None and fit.converged:
                return fit
            settings = fit.settings
            if max_samples is not None:
                settings = replace(settings, max_samples=max_samples)
            monitor = to_monitor(progress, checkpoint, group)
            run = driver.extend(fit.problem, settings, fit.run, num_samples, monitor)
            length = {name: run.info[name] for name in ("num_warmup", "num_samples")}
            return Fit(fit.data, fit.options | length, fit.survey, run)

        if self.groups:
            by = self.options["by"]
            groups = {
                label: longer(fit, (number, f"{by} = {label}"))
                for number, (label, fit) in enumerate(self.groups.items())
            }
            lengths = {fit.options["num_samples"] for fit in groups.values()}
            shared = {"num_samples": lengths.pop() if len(lengths) == 1 else None}
            extended = replace(self, options=self.options | shared, groups=groups)
        else:
            extended = longer(self, None)
        if not extended.converged:
            warn(extended.verdict, ConvergenceWarning)
        return extended

    def to_datatree(
        self, log_likelihood: bool = False, *, max_draws: int = 1000, num_points: int = 64
    ) -> "xr.DataTree":
        """Return the draws and answers for ArviZ. With `by`, each group is a branch.

        `log_likelihood` adds each row's, for `az.loo`, simulated with `num_points` points. The
        whole tree is then thinned to at most `max_draws` draws.
        """
        import xarray as xr

        from ..results.posterior.datatree import datasets, with_log_likelihood

        if not self.groups:
            parts = datasets(self.run, self.survey)
            if log_likelihood:
                fitted = self.run, self.problem, self.model
                parts = with_log_likelihood(parts, *fitted, max_draws, num_points)
            return xr.DataTree.from_dict(parts)
        # A slash would start a deeper branch.
        names = [str(label).replace("/", "∕") for label in self.groups]
        size = {"max_draws": max_draws, "num_points": num_points}
        trees = [group.to_datatree(log_likelihood, **size) for group in self.groups.values()]
        return xr.DataTree(children=dict(zip(names, trees, strict=True)))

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

    def pool(self, function: Callable[[pd.DataFrame], Any], m: int | None = None) -> pd.DataFrame:
        """Call `function` on each completed data frame, and pool its results by Rubin's rules."""
        return pool_over(self, function, m)

    def export(self, path: str | Path, m: int | None = None, style: str | None = None) -> None:
        """Write imputations for mice (.csv, .parquet), Stata (.dta), SPSS (.sav) or SAS (.xpt)."""
        export.write(self, path, m, style)

    def check(self, by: By = None, composites: Composites = None) -> "Checks":
        """Check the imputations, overall and in the subgroups of `by`."""
        from ..checks.suite import check

        return check(self, by, composites)

    def report(
        self,
        path: str | Path | None = None,
        by: By = None,
        composites: Composites = None,
        sensitivity: pd.DataFrame | None = None,
    ) -> str:
        """Return the report as one self-contained HTML page, and write it to `path` if given.

        `sensitivity` is a result of `js.checks.prior_sensitivity` to include.
        """
        from ..outputs.report.page import render_report

        page = render_report(self, by, composites, sensitivity)
        if path is not None:
            with replacing(path) as partial:
                partial.write_text(page, encoding="utf-8")
        return page

    def _repr_html_(self) -> str:
        from ..outputs.report.notebook import summary_html

        return summary_html(self)

    def save(self, path: str | Path) -> None:
        """Write the fit and its input data to one file, for `js.load`."""
        parts = [Part(part.options, part.terms, part.run) for part in self._parts]
        write_archive(Path(path), Archive(self.data, self.options, parts))

    def __repr__(self) -> str:
        rows, items = self.survey.answers.shape
        sizes = [counted(rows, "row"), counted(items, "item"), counted(len(self.terms), "term")]
        sizes += [counted(len(self.groups), "group")] if self.groups else []
        state = "converged" if self.converged else "not converged"
        return f"<Fit: {self.model}, {', '.join(sizes)}, {state}>"


def notes_on(survey: Survey, model: str) -> list[str]:
    ignored = model == "probit" and survey.suspect is not None
    warning = "The probit model corrects no suspect answer; it imputes only the missing ones."
    return [*survey.notes, *[warning] * ignored]
