"""Read an item's answers in the user's coding, and write imputed ones back in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..common.cells import is_missing, key, nullable
from ..common.errors import InputError
from ..common.labels import Labels, Sense, labels_of, sense_of, words
from ..common.wording import counted, listing, name_rows
from .columns import Columns
from .spec import Code, Spec

NO, YES, MISSING, NOT_APPLICABLE, _UNKNOWN = 0, 1, -1, -2, -3

_PAIRS = [
    *[("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")],
    *[("unchecked", "checked"), ("not selected", "selected"), ("not mentioned", "mentioned")],
]
_SENSES = {Sense.MISSING: MISSING, Sense.SKIPPED: NOT_APPLICABLE, Sense.EITHER: _UNKNOWN}
_IN_WORDS = {NO: '"no"', YES: '"yes"', MISSING: "missing", NOT_APPLICABLE: "not applicable"}
_VOCABULARY = {word: meaning for pair in _PAIRS for meaning, word in enumerate(pair)}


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
        elif not applicable.all():
            column = nullable(column)
        cells = column.array.copy()
        # An empty cell that was declared an answer is spelt out, or an analysis would drop it.
        blank = is_missing(column).to_numpy()
        changed = np.flatnonzero((recorded != values) | blank)
        cells[changed[~values[changed]]] = self.no
        cells[changed[values[changed]]] = self.yes
        if not applicable.all():
            cells[~applicable] = None
        written = pd.Series(cells, index=column.index, name=column.name, dtype=column.dtype)
        return without_letters(written, labels_of(column, column.name))


def without_letters(column: pd.Series, labels: Labels) -> pd.Series:
    """Return numbers as numbers again, once no code such as `.a` is left among them."""
    lettered = labels.letters and column.dtype == object
    if lettered and pd.api.types.infer_dtype(column) in (
        "integer",
        "floating",
        "mixed-integer-float",
    ):
        return column.astype(float)
    return column


def plain_answer(cell: object) -> int | None:
    """Return YES or NO for a cell or a label that plainly says so, as `1. Yes` does."""
    text = words(cell)
    return _VOCABULARY.get(key(cell) if text.isdigit() else text)


def read_answers(item: str, columns: Columns, spec: Spec) -> tuple[np.ndarray, Coding]:
    """Return int8 (row,) of NO, YES, MISSING and NOT_APPLICABLE, and the column's coding."""
    column, labels = columns.raw(item), columns.labels(item)
    declared = _declared(item, spec, labels)
    codes, values = pd.factorize(column)
    cells, counts = values.tolist(), np.bincount(codes[codes >= 0])
    blank = is_missing(pd.Series(cells, dtype=object)).to_numpy()
    named = _named_answers(labels, declared)
    meaning = [
        declared.get(key(cell), MISSING if gap else _undeclared(cell, labels, named, declared))
        for cell, gap in zip(cells, blank, strict=True)
    ]
    answers = np.array([*meaning, declared.get("", MISSING)], np.int8)[codes]
    if _UNKNOWN in meaning:
        unknown = [cell for cell, m in zip(cells, meaning, strict=True) if m == _UNKNOWN]
        raise InputError(
            f"The item {item!r} holds {_quote(cells, labels)}. It is not clear what "
            f"{_quote(unknown, labels)} means, in "
            f"{name_rows(column.index, answers == _UNKNOWN, most=1)}. Declare the codes with "
            "yes=, no= and missing= (--yes, --no, --missing), for example yes=1, no=2, missing=98, "
            "or with not_applicable= (--not-applicable)."
        )
    taken = [
        i
        for i, cell in enumerate(cells)
        if not (key(cell) in declared or key(cell) in named or blank[i])
        and (meaning[i] < 0 or labels.label(cell))
    ]
    if taken:
        readings = (
            f"{labels.quote(cells[i])} as {_IN_WORDS[meaning[i]]} in {counted(counts[i], 'row')}"
            for i in sorted(taken, key=lambda i: key(cells[i]))
        )
        columns.note(
            f"In {item!r}, undeclared codes were read: {'; '.join(readings)}.", min(counts[taken])
        )

    if not (answers >= 0).any():
        raise InputError(
            f"The item {item!r} has no recorded answer: every cell is missing. "
            "Leave it out of the items."
        )
    # Later entries win, so each answer ends up with its commonest spelling.
    rarest_first = np.argsort(counts, kind="stable")
    spelling = {meaning[i]: cells[i] for i in rarest_first if meaning[i] >= 0 and key(cells[i])}
    seen = next(iter(spelling.values()), 0.0 if column.dtype.kind == "f" else "No")
    for answer, given in ((NO, spec.no), (YES, spec.yes)):
        if answer not in spelling:
            means = named | declared
            labelled = [code for code in labels.values if means.get(key(code)) == answer]
            choices = [*labelled, *filter(key, given.get(item, []))]
            spelling[answer] = _unseen(column, seen, choices, answer)
    return answers, Coding(spelling[NO], spelling[YES])


def note_unused_codes(columns: Columns, spec: Spec) -> None:
    """Note each declared code that is in none of the columns that it was declared for."""
    for option in ("yes", "no", "missing", "not_applicable"):
        where: dict[Code, list[str]] = {}
        for name, codes in getattr(spec, option).items():
            for code in [] if isinstance(codes, str) else codes:
                where.setdefault(code, []).append(name)
        for code, names in where.items():
            if not any(columns.holds(name, [code]).any() for name in names):
                columns.note(
                    f"{option} declares {code!r}, which no cell of {listing(names)} holds. "
                    "Check how the file spells it.",
                    len(columns.df),
                )


def _declared(item: str, spec: Spec, labels: Labels) -> dict[str, int]:
    skipped = spec.not_applicable.get(item, [])
    declared: dict[str, int] = {}
    for meaning, codes in (
        (NO, spec.no.get(item, [])),
        (YES, spec.yes.get(item, [])),
        (MISSING, spec.missing.get(item, [])),
        (NOT_APPLICABLE, [] if isinstance(skipped, str) else skipped),
    ):
        for code in codes:
            if any(declared.setdefault(k, meaning) != meaning for k in labels.keys(code)):
                raise InputError(
                    f"The code {code!r} has two meanings for {item!r}. Declare it under only one "
                    "of yes, no, missing and not_applicable."
                )
    return declared


def _named_answers(labels: Labels, declared: dict[str, int]) -> dict[str, int]:
    """The codes labelled as yes and no, unless the user has turned one of them round."""
    named = {
        key(code): answer
        for code, label in labels.values.items()
        if not words(label).isdigit() and (answer := plain_answer(label)) is not None
    }
    return {} if any(declared.get(k) == 1 - answer for k, answer in named.items()) else named


def _undeclared(cell: Any, labels: Labels, named: dict[str, int], declared: dict[str, int]) -> int:
    if sense := labels.sense(cell) or sense_of(cell):
        return _SENSES[sense]
    if key(cell) in named:
        return named[key(cell)]
    answer = plain_answer(cell)
    # After yes=2, a 1 is probably "no": a digit keeps its usual meaning only if no code has it.
    others = {*named.values(), *(meaning for code, meaning in declared.items() if code)}
    return _UNKNOWN if answer is None or (key(cell).isdigit() and answer in others) else answer


def _quote(cells: list[Any], labels: Labels) -> str:
    cells = sorted(cells, key=str)
    return ", ".join(map(labels.quote, cells[:12])) if labels.values else listing(cells)


def _unseen(column: pd.Series, seen: Any, declared: list[Code], answer: int) -> Any:
    """Spell the answer that nobody gave, in the manner of the one that was `seen`."""
    if isinstance(seen, bool):
        return bool(answer)
    pair = next((pair for pair in _PAIRS if words(seen) in pair), None)
    code = declared[0] if declared else (pair or _PAIRS[0 if key(seen).isdigit() else 2])[answer]
    if isinstance(column.dtype, pd.CategoricalDtype):
        for category in column.cat.categories:
            if key(category) == key(code):
                return category
    if not isinstance(seen, str):
        return type(seen)(float(code)) if key(code).lstrip("-").isdigit() else answer
    if declared:
        return str(code)
    style = str.upper if seen.isupper() else str.lower if seen.islower() else str.capitalize
    return style(str(code))
