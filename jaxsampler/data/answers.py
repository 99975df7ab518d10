"""Read an item's answers in the user's coding, and write imputed ones back in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..common.cells import is_missing
from ..common.errors import InputError
from ..common.wording import listing, name_rows
from .columns import key
from .spec import Code, Spec

NO, YES, MISSING, NOT_APPLICABLE, _UNKNOWN = 0, 1, -1, -2, -3

_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
VOCABULARY = {word: meaning for pair in _PAIRS for meaning, word in enumerate(pair)}
_OPPOSITE = {word: pair[1 - meaning] for pair in _PAIRS for meaning, word in enumerate(pair)}


@dataclass(frozen=True)
class Coding:
    """The cells that stand for "no" and "yes" in one column."""

    no: Any
    yes: Any

    def write(
        self, column: pd.Series, recorded: np.ndarray, values: np.ndarray, applicable: np.ndarray
    ) -> pd.Series:
        """Return `column` with bool `values` wherever they differ from the `recorded` answers."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            new = [cell for cell in (self.no, self.yes) if cell not in column.cat.categories]
            column = column.cat.add_categories(new) if new else column
        elif column.dtype.kind in "biu" and not applicable.all():
            column = column.convert_dtypes()
        cells = column.array.copy()
        cells[~values & (recorded != NO)] = self.no
        cells[values & (recorded != YES)] = self.yes
        if not applicable.all():
            cells[~applicable] = None
        return pd.Series(cells, index=column.index, name=column.name, dtype=column.dtype)


def read_answers(item: str, column: pd.Series, spec: Spec) -> tuple[np.ndarray, Coding]:
    """Return int8 (row,) of NO, YES, MISSING and NOT_APPLICABLE, and the column's coding."""
    meanings = _meanings(item, spec)
    codes, values = pd.factorize(column)
    cells = values.tolist()
    undeclared = np.where(is_missing(pd.Series(cells, dtype=object)), MISSING, _UNKNOWN)
    meaning = [meanings.get(key(c), other) for c, other in zip(cells, undeclared, strict=True)]
    answers = np.array([*meaning, MISSING], np.int8)[codes]
    if _UNKNOWN in meaning:
        unknown = [cell for cell, m in zip(cells, meaning, strict=True) if m == _UNKNOWN]
        raise InputError(
            f"The item {item!r} holds {listing(sorted(cells, key=str))}. It is not clear what "
            f"{listing(sorted(unknown, key=str))} means, in "
            f"{name_rows(column.index, answers == _UNKNOWN, most=1)}. Declare the codes with "
            "yes=, no= and missing= (--yes, --no, --missing), for example yes=1, no=2, missing=98."
        )

    # Later entries win, so each answer ends up with its commonest spelling.
    rarest_first = np.argsort(np.bincount(codes[codes >= 0]), kind="stable")
    spelling = {meaning[i]: cells[i] for i in rarest_first if meaning[i] >= 0}
    if not spelling:
        raise InputError(
            f"The item {item!r} has no recorded answer: every cell is missing. "
            "Leave it out of the items."
        )
    for answer, declared in ((NO, spec.no), (YES, spec.yes)):
        if answer not in spelling:
            spelling[answer] = _unseen(column, spelling[1 - answer], declared.get(item), answer)
    return answers, Coding(spelling[NO], spelling[YES])


def _meanings(item: str, spec: Spec) -> dict[str, int]:
    skipped = spec.not_applicable.get(item, [])
    declared: dict[str, int] = {}
    for meaning, codes in (
        (NO, spec.no.get(item, [])),
        (YES, spec.yes.get(item, [])),
        (MISSING, spec.missing.get(item, [])),
        (NOT_APPLICABLE, [] if isinstance(skipped, str) else skipped),
    ):
        for code in codes:
            if declared.setdefault(key(code), meaning) != meaning:
                raise InputError(
                    f"The code {code!r} has two meanings for {item!r}. Declare it under only one "
                    "of yes, no, missing and not_applicable."
                )
    # After yes=2, a 1 is probably "no": digits keep their usual meaning only if none is declared.
    usual = {
        word: meaning
        for word, meaning in VOCABULARY.items()
        if not (word.isdigit() and meaning in declared.values())
    }
    return usual | declared


def _unseen(column: pd.Series, seen: Any, declared: list[Code] | None, answer: int) -> Any:
    """Spell the answer that nobody gave, in the manner of the one that was `seen`."""
    if isinstance(seen, bool):
        return not seen
    code = declared[0] if declared else _OPPOSITE.get(key(seen), answer)
    if isinstance(column.dtype, pd.CategoricalDtype):
        for category in column.cat.categories:
            if key(category) == key(code):
                return category
    if not isinstance(seen, str):
        return type(seen)(float(code)) if key(code).lstrip("-").isdigit() else answer
    if declared:
        return str(code)
    style = str.upper if seen.isupper() else str.lower if seen.islower() else str.title
    return style(str(code))
