"""A survey together with what the sampler drew for it. Everything after sampling reads this."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..common.cells import nullable
from ..common.errors import InputError, check_whole
from ..common.labels import labels_of
from ..common.tables import find_column
from ..common.wording import counted, listing
from ..data.answers import without_letters
from ..data.evidence import left_to_the_prior
from ..data.notes import Note
from ..data.settling import Filled, Imputed, needs_spares, obey_rules
from ..data.survey import Survey, about_group
from ..model.catalogue import blocks_of
from ..model.problem import Problem
from ..run.records import Run

_NOT_SAMPLED = (
    "The fit was interrupted before this group was sampled. To finish it, call fit.extend() or "
    "run jaxsampler extend."
)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The data, their design and their imputations. With `by`, arrays join the groups' rows."""

    data: pd.DataFrame
    """The input, untouched."""
    options: dict[str, Any]
    """The arguments of `js.fit` as JSON: `js.fit(fit.data, **fit.options)` repeats the fit."""
    survey: Survey
    sampled: Run | None = None
    """None with `by`, where each group has its own, and in a group that is yet to be sampled."""
    groups: Mapping[Any, "Study"] = field(default_factory=dict)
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
    def corrects(self) -> bool:
        """Whether the model doubts any recorded answer."""
        return not all(b.truthful for b in blocks_of(self.model, self.survey.suspect is not None))

    @property
    def follows_order(self) -> bool:
        """Whether hiding depends on earlier answers in the fitted model, so that order matters."""
        reports = (part.run.description.report for part in self.parts)
        return any(report and report.prior.history_variance for report in reports)

    @cached_property
    def problem(self) -> Problem:
        """The arrays that the sampler is given."""
        survey, report = self.survey, self.survey.report_recipe
        problem = Problem(
            items=survey.items,
            answers=survey.skips.implied,
            applicable=survey.applicable,
            design=survey.recipe.describe(survey.design, survey.unknown),
            weight=survey.weight,
            cluster=survey.cluster,
            missing=survey.missing,
            filters=survey.skips.filters,
            exclusions=survey.skips.exclusions,
        )
        if not self.corrects:
            return problem
        own = survey.report_design
        return replace(
            problem,
            suspect=survey.suspect,
            report_design=None if report is None or own is None else report.describe(own),
            arms_only=not survey.spec.report_covariates,
            overreported=tuple(survey.spec.overreported),
            sensitivity={item: (a, b) for item, (a, b) in survey.spec.sensitivity.items()},
        )

    @property
    def parts(self) -> list["Study"]:
        """What has a run of its own: each group, or else the whole."""
        return list(self.groups.values()) or [self]

    @property
    def run(self) -> Run:
        """The sampler's whole output."""
        if self.groups:
            raise InputError(
                f"Each group of {self.options['by']!r} has draws of its own. "
                f"Use fit.groups[label], where the labels are {listing(self.groups)}."
            )
        if self.sampled is None:
            raise InputError(_NOT_SAMPLED)
        return self.sampled

    @property
    def draws(self) -> dict[str, np.ndarray]:
        """Arrays (chain, draw, ...), on the identified scale and in the covariates' own units."""
        return self.run.draws

    @property
    def notes(self) -> list[Note]:
        """What was done to the data, and where they say little, in plain sentences."""
        ignored = not self.corrects and self.survey.suspect is not None
        warning = "The probit model corrects no suspect answer; it imputes only the missing ones."
        return [*self.survey.notes, *[Note(warning, len(self.data))] * ignored, *self.assumed]

    @property
    def assumed(self) -> list[Note]:
        """The notes that say where the prior, rather than the data, decides the correction."""
        return left_to_the_prior(self.survey) if self.corrects else []

    @property
    def converged(self) -> bool:
        """Whether every monitored quantity passed, in every group."""
        return all(part.sampled is not None and part.sampled.converged for part in self.parts)

    @property
    def verdict(self) -> str:
        """Converged or not, in plain words, with what to do."""
        if not self.groups:
            return _NOT_SAMPLED if self.sampled is None else self.sampled.verdict
        by = self.options["by"]
        return "\n".join(about_group(by, label, g.verdict) for label, g in self.groups.items())

    @property
    def num_imputations(self) -> int:
        """How many imputations the fit keeps."""
        return min(len(part.run.completed) for part in self.parts)

    def completed(self, m: int | None = None) -> np.ndarray:
        """Return the true answers in `m` imputations (default: all) as bool (m, row, item)."""
        return self.imputed(m).answers

    def applicable(self, m: int | None = None) -> np.ndarray:
        """Return where each item applies in those imputations, as bool (m, row, item)."""
        return self.imputed(m).applies

    def settle(self, m: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return both `completed(m)` and `applicable(m)`, evaluating the skip rules once."""
        return self.imputed(m)[:2]

    def imputed(self, m: int | None = None) -> Imputed:
        """Return what `settle` does, and where each imputed covariate's cells are copied from."""
        kept = self.num_imputations
        m = kept if m is None else m
        check_whole("m", m, 1)
        if m > kept:
            raise InputError(
                f"This fit keeps {counted(kept, 'imputation')}, so it cannot give {m}. For more, "
                "fit with a larger max_imputations, and with at least that many draws."
            )
        drawn = self._drawn(kept if needs_spares(self.survey) else m)
        return obey_rules(self.survey, *drawn).first(m)

    def _drawn(self, m: int) -> tuple[np.ndarray, dict[str, Filled]]:
        if not self.groups:
            run, missing, covariates, first = self.run, self.survey.missing, {}, 0
            for covariate in missing.covariates if missing else ():
                rows = np.flatnonzero(covariate.values < 0)
                values, first = run.covariates[:m, first : first + len(rows)], first + len(rows)
                covariates[covariate.name] = Filled(rows, covariate.donors[values - 1])
            bits = np.unpackbits(run.completed[:m], axis=-1, count=len(self.items))
            return bits.view(bool), covariates
        joined, parts = np.empty((m, *self.survey.answers.shape), bool), defaultdict(list)
        for label, group in self.groups.items():
            rows = self.survey.groups[label].rows
            joined[:, rows], covariates = group._drawn(m)
            for name, own in covariates.items():
                parts[name].append(rows[np.vstack(own)])
        cells = {name: np.hstack(own) for name, own in parts.items()}
        cells = {name: own[:, own[0].argsort()] for name, own in cells.items()}
        return joined, {name: Filled(own[0], own[1:]) for name, own in cells.items()}

    def completed_design(self, k: int = 0) -> np.ndarray:
        """Return the design (row, term) with the covariates of imputation `k`."""
        missing, design = self.survey.missing, self.survey.design
        return design if missing is None else missing.complete(design, self.run.covariates[k])

    def imputations(self, m: int | None = None) -> list[pd.DataFrame]:
        """Return `m` copies of the input (default: all kept), items and covariates completed."""
        return list(self.iter_imputations(m))

    def iter_imputations(self, m: int | None = None) -> Iterator[pd.DataFrame]:
        """As `imputations`, but one at a time, so that memory holds only one."""
        yield from self.frames(self.imputed(m))

    def frames(self, imputed: Imputed) -> Iterator[pd.DataFrame]:
        """Yield a completed copy of the input for each imputation in a result of `imputed`."""
        survey = self.survey
        for k, (answers, applies) in enumerate(zip(imputed.answers, imputed.applies, strict=True)):
            frame = self.data.copy()
            for j, item in enumerate(self.items):
                label = find_column(frame, item)
                frame[label] = survey.codings[item].write(
                    frame[label], survey.answers[:, j], answers[:, j], applies[:, j]
                )
            for name in dict.fromkeys([*imputed.covariates, *survey.skipped]):
                label = find_column(frame, name)
                frame[label] = _copy_cells(frame[label], self._sources(name, imputed, k))
            yield frame

    def _sources(self, name: str, imputed: Imputed, k: int) -> np.ndarray:
        """Return the row whose cell of a column each row has in imputation `k`, or −1 for none."""
        rows = np.arange(len(self.data))
        if filled := imputed.covariates.get(name):
            rows[filled.rows] = filled.donors[k]
        return np.where(self.survey.skipped.get(name, False), -1, rows)


def _copy_cells(column: pd.Series, rows: np.ndarray) -> pd.Series:
    column = nullable(column) if (rows < 0).any() else column
    cells = column.array.take(rows, allow_fill=True)
    written = pd.Series(cells, column.index, column.dtype, column.name)
    return without_letters(written, labels_of(column, column.name))
