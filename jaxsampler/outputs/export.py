"""Hand imputations on to mice, Stata, SPSS and SAS."""

from collections.abc import Collection, Hashable
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.notices import warn
from ..common.outputs import inert, replacing
from ..common.tables import find_column
from ..common.wording import counted
from ..results.analysis.outcomes import imputed_cells
from ..results.study import Study
from .formats import as_numbers, write_labelled, write_parquet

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
    `<item>_recorded`. Block 0, which "sas" lacks, holds the original data with every imputed cell
    empty: these tools discard an imputation of a cell that is not. "mice" keeps the input's
    coding; "stata", "spss" and "sas" get 1 and 0 in place of words.
    """
    if style not in _INDEX_COLUMNS:
        raise InputError(f"`style` is {style!r}. Choose from {', '.join(_INDEX_COLUMNS)}.")
    first = int(style == "sas")
    frames = study.imputations(m)
    rows, numbers = len(study.data), np.arange(first, len(frames) + 1)
    table = pd.concat([frames[0], *frames][first:], ignore_index=True)
    table.attrs = {}
    completed, applies = study.settle(m)
    empty = ~applies.reshape(-1, len(study.items))
    if not first:
        empty = np.vstack([~study.survey.applicable | imputed_cells(study), empty])

    truth = completed[np.maximum(numbers - 1, 0)]
    recorded: dict[Hashable, pd.Series] = {}
    for j, item in enumerate(study.items):
        label = find_column(study.data, item)
        column = table[label]
        if style != "mice":
            codes = as_numbers(column.mask(empty[:, j]))
            column = pd.Series(truth[:, :, j].ravel(), dtype="Int8") if codes is None else codes
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu":
            column = column.convert_dtypes()  # Blanks would otherwise turn 1 into 1.0.
        table[label] = column.mask(empty[:, j])
        name = _unused(f"{item}_recorded", [*table.columns, *recorded])
        recorded[name] = pd.concat([study.data[label]] * len(numbers), ignore_index=True)

    block, row = _INDEX_COLUMNS[style]
    taken = [*table.columns, *recorded]
    table = table.rename(columns={n: _unused(n, taken) for n in (block, row) if n in taken})
    index = {block: np.repeat(numbers, rows), row: np.tile(np.arange(1, rows + 1), len(numbers))}
    return pd.concat([pd.DataFrame(index), table, pd.DataFrame(recorded)], axis=1)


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
        if suffix == ".csv":
            if style == "mice":
                _spell_out_blanks(table, [find_column(study.data, item) for item in study.items])
            table, changed = inert(table)
            if changed:
                warn(
                    f"In {path.name}, an apostrophe now starts {counted(changed, 'cell')} of text "
                    "that a spreadsheet would run as a formula. A .parquet export keeps them exact."
                )
            _format_floats_once(table)
            table.to_csv(partial, index=False)
        elif suffix == ".parquet":
            write_parquet(table, partial)
        else:
            write_labelled(table, partial)


def _format_floats_once(table: pd.DataFrame) -> None:
    """Every block repeats the input's numbers, and formatting them is most of the time to write."""
    for position, (_, column) in enumerate(table.items()):
        if column.dtype == np.float64:
            codes, bits = pd.factorize(column.to_numpy().view(np.int64))  # −0.0 is not 0.0.
            values = bits.view(float)
            text = np.where(np.isnan(values), "", values.astype(str)).astype(object)
            table.isetitem(position, pd.Series(text[codes], dtype=object))


def _spell_out_blanks(table: pd.DataFrame, items: list[Hashable]) -> None:
    """R reads an empty cell among words as the word "", and mice would then impute nothing."""
    for label in items:
        if as_numbers(table[label]) is None:
            table[label] = table[label].astype(object).where(table[label].notna(), "NA")


def _unused(name: str, taken: Collection[Hashable]) -> str:
    free = name
    while free in taken:
        free += "_"
    if free != name:
        warn(f"The export would have two columns named {name!r}, so the second is {free!r}.")
    return free
