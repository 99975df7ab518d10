"""Rules that say where a follow-up question does not apply, as recorded and in each imputation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..common.errors import InputError
from .answers import MISSING, NO, NOT_APPLICABLE, YES, Coding
from .columns import Columns
from .expressions import Expression
from .spec import Spec
from .wording import counted, name_rows


@dataclass(frozen=True)
class OpenRule:
    """A rule that missing answers to other items leave undecided in some rows."""

    item: str
    rule: Expression
    rows: np.ndarray
    inputs: pd.DataFrame
    """The columns that the rule reads, in those rows."""

    def skips(
        self, drawn: np.ndarray, gaps: np.ndarray, codings: dict[str, Coding], spec: Spec
    ) -> np.ndarray:
        """Return bool (imputation, open row), with the `gaps` (row, item) filled from `drawn`."""
        positions = np.tile(np.arange(len(self.rows)), len(drawn))
        frame = self.inputs.iloc[positions].reset_index(drop=True)
        for j, item in enumerate(spec.items):
            if item in frame and item != self.item:
                values = drawn[:, self.rows, j].ravel()
                kept = np.where(gaps[self.rows[positions], j], MISSING, values)
                frame[item] = codings[item].write(frame[item], kept, values, np.ones_like(values))
        return (self.rule.condition(Columns(frame, spec.missing)) == 1).reshape(len(drawn), -1)


def apply_rule(
    item: str, answers: np.ndarray, columns: Columns, spec: Spec, strict: bool
) -> OpenRule | None:
    """Mark the `answers` that the item's rule skips. Return what imputation must still decide."""
    text = spec.not_applicable.get(item)
    if not isinstance(text, str):
        return None
    rule = Expression(text)
    truth = rule.condition(columns, strict)
    skipped, undecided = truth == 1, np.flatnonzero(np.isnan(truth) & (answers == MISSING))
    if (conflict := skipped & (answers == YES)).any():
        raise InputError(
            f'{item!r} is not applicable where {text!r}, yet it is "yes" in '
            f"{name_rows(columns.df.index, conflict)}. Correct those rows, or spare them by "
            f'adding "and isna({item})" to the expression.'
        )
    if dropped := int((skipped & (answers == NO)).sum()):
        columns.notes.append(
            f'{item!r} is "no" in {counted(dropped, "row")} where it is not applicable. '
            "Those answers count in no rate, and are empty in the imputations."
        )
    answers[skipped] = NOT_APPLICABLE
    if not len(undecided):
        return None
    imputed = set(rule.sources) & set(spec.items) - {item}
    fate = "unless the imputed answers skip it" if imputed else "as if it applied"
    columns.notes.append(
        f"Missing values leave {text!r} open in {counted(len(undecided), 'row')}. "
        f"There {item!r} is imputed {fate}."
    )
    if not imputed:
        return None
    # Numbers are taken as already read, since a few rows may not show what a comma means.
    read = {name: None if name in spec.items else columns.as_read(name) for name in rule.sources}
    inputs = {
        name: x[undecided] if isinstance(x, np.ndarray) else columns.raw(name).array[undecided]
        for name, x in read.items()
    }
    return OpenRule(item, rule, undecided, pd.DataFrame(inputs))
