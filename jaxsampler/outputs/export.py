"""Hand imputations on to mice, Stata, SPSS and SAS."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.cells import is_missing, nullable
from ..common.errors import InputError
from ..common.labels import Labels, attach, labels_of
from ..common.notices import warn
from ..common.outputs import inert, replacing
from ..common.tables import find_column
from ..common.wording import counted, listing
from ..data.answers import without_letters
from ..results.analysis.outcomes import imputed_cells
from ..results.study import Study
from .codes import declared_missing
from .formats import as_numbers, spellings, write_csv, write_labelled, write_parquet

_INDEX_COLUMNS = {
    "mice": (".imp", ".id"),
    "stata": ("mi_m", "mi_id"),
    "spss": ("Imputation_", "mi_id"),
    "sas": ("_Imputation_", "mi_id"),
}
_STYLE_OF = {".csv": "mice", ".parquet": "mice", ".dta": "stata", ".sav": "spss", ".xpt": "sas"}


def long_table(study: Study, m: int | None = None, style: str = "mice") -> pd.DataFrame:
    """Stack `m` imputations (default: all kept) in the layout that `style` reads.

    The imputation's number and the row's come first, then the input's columns, then each item as
    `<item>_recorded`, and likewise each covariate in which a code was replaced. Block 0, which
    "sas" lacks, holds the original data with every imputed cell empty: these tools discard an
    imputation of a cell that is not. "mice" keeps the input's coding; "stata", "spss" and "sas" get
    1 and 0 in place of words. The labels of a Stata, SPSS or SAS file are in `attrs`.
    """
    if style not in _INDEX_COLUMNS:
        raise InputError(f"`style` is {style!r}. Choose from {', '.join(_INDEX_COLUMNS)}.")
    first = int(style == "sas")
    settled = study.imputed(m)
    frames = list(study.frames(settled))
    rows, numbers = len(study.data), np.arange(first, len(frames) + 1)
    table = pd.concat([frames[0], *frames][first:], ignore_index=True)
    table.attrs = {}
    completed, applies, covariates = settled
    empty = ~applies.reshape(-1, len(study.items))
    if not first:
        empty = np.vstack(
            [~study.survey.applicable | ~applies.all(axis=0) | imputed_cells(study), empty]
        )

    book = {name: labels_of(study.data, name) for name in study.data.columns}
    truth = completed[np.maximum(numbers - 1, 0)]
    recorded: dict[Hashable, pd.Series] = {}

    def keep(label: Hashable) -> str:
        name, labels = _unused(f"{label}_recorded", [*table.columns, *recorded]), book[label]
        recorded[name] = pd.concat([study.data[label]] * len(numbers), ignore_index=True)
        book[name] = replace(labels, title=labels.title and f"As recorded: {labels.title}")
        return name

    for j, item in enumerate(study.items):
        label = find_column(study.data, item)
        column, labels = table[label].mask(empty[:, j]), book[label]
        name = keep(label)
        if style == "mice":
            column = table[label]
        elif (codes := as_numbers(column)) is not None:
            column = codes
        else:
            column = pd.Series(truth[:, :, j].ravel(), dtype="Int8")
            book[label] = labels = Labels(
                labels.title, {} if style == "sas" else {0: "No", 1: "Yes"}
            )
        column = nullable(column).mask(empty[:, j])
        # These two programs can tell a skipped question from an unanswered one, by its code.
        never = ~study.survey.applicable[:, j] & ~applies[:, :, j].any(axis=0)
        skipped = np.tile(never, len(numbers))
        skipped &= declared_missing(recorded[name], labels)
        if style in ("stata", "spss") and skipped.any():
            column = column.astype(object if labels.letters else float).mask(
                skipped, recorded[name]
            )
        table[label] = column

    for name in dict.fromkeys([*covariates, *study.survey.skipped]):
        label, imputed = find_column(study.data, name), np.zeros(len(table), bool)
        imputed[covariates[name].rows if name in covariates else []] = True
        replaced = imputed[:rows] | study.survey.skipped.get(name, False)
        if not is_missing(study.data[label][replaced]).all():
            keep(label)
        if not first:
            table[label] = nullable(table[label]).mask(imputed)

    block, row = _INDEX_COLUMNS[style]
    names: list[Hashable] = [block, row]
    for old in table.columns:
        clashes = str(old) in map(str, names)
        names.append(_unused(str(old), [*names, *table.columns, *recorded]) if clashes else old)
    book = {
        new: book[old]
        for new, old in zip([*names[2:], *recorded], [*table.columns, *recorded], strict=True)
    }
    index = {block: np.repeat(numbers, rows), row: np.tile(np.arange(1, rows + 1), len(numbers))}
    table = pd.concat([pd.DataFrame(index), table, pd.DataFrame(recorded)], axis=1)
    table.columns = pd.Index([*names, *recorded], tupleize_cols=False)
    attach(table, "the export", book)
    return table


def write(study: Study, path: str | Path, m: int | None = None, style: str | None = None) -> None:
    """Write `long_table` as .csv, .parquet, .dta, .sav or .xpt.

    `style` defaults to that of the format's own program, and to "mice" for the first two.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _STYLE_OF:
        raise InputError(f"Cannot write {path.name!r}. End it in one of {', '.join(_STYLE_OF)}.")
    style = style or _STYLE_OF[suffix]
    with replacing(path) as partial:
        table = long_table(study, m, style)
        if suffix not in (".dta", ".sav"):
            _empty_missing_codes(table, 2 + study.data.shape[1], path.name)
        if suffix == ".csv":
            if style == "mice":
                _spell_out_blanks(table)
            table, changed = inert(table)
            if changed:
                warn(
                    f"In {path.name}, an apostrophe now starts {counted(changed, 'cell')} of text "
                    "that a spreadsheet would run as a formula. A .parquet export keeps them exact."
                )
            write_csv(table, partial)
        elif suffix == ".parquet":
            write_parquet(table, partial)
        else:
            write_labelled(table, partial)


def _empty_missing_codes(table: pd.DataFrame, count: int, name: str) -> None:
    """A file that cannot declare 999 missing would pass it on as a value, in `count` columns."""
    emptied = []
    for label in table.columns[:count]:
        labels = labels_of(table, label)
        if (cells := declared_missing(table[label], labels)).any():
            table[label] = without_letters(table[label].mask(cells), labels)
            emptied.append(label)
    if emptied:
        warn(
            f"{name} cannot declare missing codes, so those of {listing(emptied)} are empty. "
            "A .dta or .sav export keeps them."
        )


def _spell_out_blanks(table: pd.DataFrame) -> None:
    """R reads an empty cell among words as the word "", which would be a level and not missing."""
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind in "iuf":
            continue
        codes, texts = spellings(column)
        blank = np.array([not text.strip() for text in texts])[codes]
        if blank.any() and as_numbers(column) is None:
            table.isetitem(position, column.astype(object).mask(blank, "NA"))


def _unused(name: str, taken: Collection[Hashable]) -> str:
    free = name
    while free in map(str, taken):
        free += "_"
    if free != name:
        warn(f"The export would have two columns named {name!r}, so the second is {free!r}.")
    return free
