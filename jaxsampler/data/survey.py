"""A survey as checked arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.wording import counted
from .answers import MISSING, NO, NOT_APPLICABLE, YES, Coding, read_answers
from .columns import Columns
from .coverage import Coverage
from .design import Recipe, learn_design
from .sampling_design import (
    read_clusters,
    read_groups,
    read_labels,
    read_sampling_weight,
    read_suspect,
)
from .skips import OpenRule, apply_rule
from .spec import Spec


@dataclass(frozen=True)
class Survey:
    """A survey as arrays, in the input's row order."""

    items: tuple[str, ...]
    answers: np.ndarray
    """int8 (row, item): 1 yes, 0 no, -1 missing or not applicable."""
    applicable: np.ndarray
    """bool (row, item): false where the answer stays empty and counts in no rate."""
    suspect: np.ndarray | None
    """bool (row,): true where a "no" may be false."""
    weight: np.ndarray
    """float64 (row,): ones if the survey has no weights."""
    cluster: np.ndarray | None
    """int32 (row,): codes from 0, nested within the strata."""
    strata: np.ndarray | None
    """int32 (row,): codes from 0."""
    design: np.ndarray
    """float64 (row, term): a column of ones, then centred and scaled predictors."""
    spec: Spec
    recipe: Recipe
    codings: dict[str, Coding]
    open_rules: tuple[OpenRule, ...]
    groups: dict[Any, "Group"]
    """Empty without `by`."""
    changes: tuple[str, ...]
    """What was done to the data in reading them."""
    cautions: tuple[str, ...]
    """Where the data leave the model little to go on."""

    @property
    def terms(self) -> tuple[str, ...]:
        return self.recipe.terms

    @property
    def notes(self) -> tuple[str, ...]:
        return self.changes + self.cautions

    @property
    def settled(self) -> np.ndarray:
        """bool (row, item): the cells that apply, whatever is imputed."""
        cells = self.applicable.copy()
        for rule in self.open_rules:
            cells[rule.rows, self.items.index(rule.item)] = False
        return cells

    def applies(self, drawn: np.ndarray) -> np.ndarray:
        """Return where the items apply in each imputation of `drawn`, bool (m, row, item)."""
        cells = np.broadcast_to(self.applicable, drawn.shape)
        # One rule can rest on another, so each pass settles a further link of the chain.
        for _ in self.open_rules:
            before, cells = cells, cells.copy()
            for rule in self.open_rules:
                skips = rule.skips(
                    drawn, cells, self.answers, self.applicable, self.codings, self.spec
                )
                cells[:, rule.rows, self.items.index(rule.item)] = ~skips
            if np.array_equal(before, cells):
                break
        return cells


@dataclass(frozen=True)
class Group:
    """The rows that share one value of `by`, as a survey of their own."""

    rows: np.ndarray
    """Their positions in the whole."""
    data: pd.DataFrame
    survey: Survey


def prepare(df: pd.DataFrame, spec: Spec, strict: bool = True) -> Survey:
    """Check and encode `df`. Unless `strict`, it may lack levels that `spec` mentions."""
    columns = Columns(df, spec.missing, strict)
    columns.notes += df.attrs.get("notes", [])
    weight = read_sampling_weight(spec.weight, columns)
    if zeros := int((weight == 0).sum()):
        columns.notes.append(
            f"The weight is 0 in {counted(zeros, 'row')}. They inform the model and are imputed, "
            "but count in no rate."
        )

    read = {item: _read_item(item, columns, spec, weight, strict) for item in spec.items}
    answers = np.column_stack([answer for answer, _, _ in read.values()])
    suspect = None if spec.suspect is None else read_suspect(spec.suspect, columns, strict)
    strata = read_labels("strata", spec.strata, columns).codes if spec.strata else None
    cluster = read_clusters(spec.cluster, strata, columns) if spec.cluster else None
    recipe, design, cautions = learn_design(spec, columns, weight, strict)

    groups = {}
    if spec.by:
        cautions = []
        for label, rows in read_groups(spec.by, columns).items():
            part = df.iloc[rows]
            with in_group(spec.by, label):
                groups[label] = Group(rows, part, prepare(part, replace(spec, by=None), False))
            cautions += [about_group(spec.by, label, c) for c in groups[label].survey.cautions]
    else:
        coverage = Coverage({name: columns.as_read(name) for name in recipe.predictors.sources})
        cautions += _thin_spots(spec.items, answers, suspect, coverage)

    return Survey(
        items=tuple(spec.items),
        answers=np.maximum(answers, MISSING),
        applicable=answers != NOT_APPLICABLE,
        suspect=suspect,
        weight=weight,
        cluster=cluster,
        strata=None if strata is None else strata.astype(np.int32),
        design=design,
        spec=spec,
        recipe=recipe,
        codings={item: coding for item, (_, coding, _) in read.items()},
        open_rules=tuple(rule for _, _, rule in read.values() if rule),
        groups=groups,
        changes=tuple(dict.fromkeys(columns.notes)),
        cautions=tuple(cautions),
    )


def about_group(by: str | None, label: object, sentence: str) -> str:
    return f"Group {by} = {label!r}: {sentence}"


@contextmanager
def in_group(by: str | None, label: object) -> Iterator[None]:
    """Name the group in any error about its rows."""
    try:
        yield
    except InputError as error:
        raise InputError(about_group(by, label, str(error))) from None


def _read_item(
    item: str, columns: Columns, spec: Spec, weight: np.ndarray, strict: bool
) -> tuple[np.ndarray, Coding, OpenRule | None]:
    answers, coding = read_answers(item, columns.raw(item), spec)
    rule = apply_rule(item, answers, columns, spec, strict)
    if not (answers >= 0).any() or not weight[answers != NOT_APPLICABLE].any():
        raise InputError(
            f"The item {item!r} has no recorded answer that applies and has a weight above 0. "
            "Leave it out of the items, or check not_applicable."
        )
    return answers, coding, rule


def _thin_spots(
    items: list[str], answers: np.ndarray, suspect: np.ndarray | None, coverage: Coverage
) -> Iterator[str]:
    for item, column in zip(items, answers.T, strict=True):
        counts = {"yes": int((column == YES).sum()), "no": int((column == NO).sum())}
        rarer = min(counts, key=counts.__getitem__)
        if counts[rarer] <= 1:
            yield (
                f'{item!r} has {"only one" if counts[rarer] else "no"} "{rarer}" answer, '
                "so its coefficients and correlations come mostly from the prior."
            )
        for gap in coverage.gaps(column >= 0, column == MISSING):
            yield f"{item!r} is never observed {gap}, so its imputations there extrapolate."
        if suspect is not None and not (column[~suspect] >= 0).any():
            yield f"No trusted row answers {item!r}, so its correction comes from the prior."
    if suspect is not None:
        if not suspect.any():
            yield "No row is suspect, so no answer is corrected."
        for gap in coverage.gaps(~suspect, suspect):
            yield f"No row is trusted {gap}, so the corrections there extrapolate."
