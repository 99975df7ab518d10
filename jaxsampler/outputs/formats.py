"""Write a table in the typed formats of other programs. Any change to a value is announced."""

import os
import re
import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from ..common.cells import is_missing
from ..common.cores import pieces
from ..common.errors import InputError
from ..common.labels import Labels, labels_of
from ..common.notices import warn
from ..common.wording import listing
from .codes import for_spss, for_stata

_NAME_LENGTH = 32
_STATA_TITLE, _TITLE_BYTES, _SPSS_LABEL_BYTES = 80, 255, 120
_LARGEST = {".dta": 8.98e307, ".sav": 1.79e308, ".xpt": 7.2e75}
_RESERVED = {
    ".dta": re.compile(
        r"aggregate|array|boolean|break|byte|case|catch|class|colvector|complex|const|continue"
        r"|default|delegate|delete|do|double|else|eltypedef|end|enum|explicit|export|external"
        r"|float|for|friend|function|global|goto|if|in|inline|int|local|long|NULL|pragma"
        r"|protected|quad|rowvector|short|typedef|typename|using|virtual|with|strL|str\d+"
    ),
    ".sav": re.compile(r"all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", re.IGNORECASE),
    ".xpt": re.compile(r"_(?:n|error|numeric|character|all)_", re.IGNORECASE),
}
# Text that a float64 holds in full: not an id such as 00123, nor one of 18 digits.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]\d\d)?", re.ASCII)
_QUOTED = re.compile(r'[,"\r\n]')
_CELLS_AT_ONCE = 2**20


def as_numbers(column: pd.Series) -> pd.Series | None:
    """Return the column as numbers, or None if it holds anything but plain numbers and blanks."""
    if types.is_float_dtype(column):
        return column
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Cells such as lists cannot be hashed.
        return None
    blank = is_missing(pd.Series(values, dtype=object)).to_numpy()
    texts = ["nan" if gap else str(v) for v, gap in zip(values.tolist(), blank, strict=True)]
    if not all(text == "nan" or _PLAIN_NUMBER.fullmatch(text) for text in texts):
        return None
    numbers = np.array([*map(float, texts), np.nan])[codes]
    return pd.Series(numbers, index=column.index).convert_dtypes()


def spellings(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return the column's distinct cells as text, and which of them each row holds.

    Every block of an export repeats the input, and spelling cells is most of the time to write.
    """
    if column.dtype.kind == "f" and (numbers := column.to_numpy(na_value=np.nan)).itemsize <= 8:
        codes, bits = pd.factorize(numbers.view(f"i{numbers.itemsize}"))  # −0.0 is not 0.0.
        numbers = bits.view(numbers.dtype)
        return codes, np.where(np.isnan(numbers), "", numbers.astype(str)).tolist()
    # Among objects, 1 equals True and a list has no hash.
    mixed = column.dtype == object and types.infer_dtype(column) != "string"
    loose = mixed or isinstance(column.dtype, pd.ArrowDtype)
    codes, cells = pd.factorize(_text(column) if loose else column)
    cells = pd.Index(np.asarray(cells)) if isinstance(cells, pd.CategoricalIndex) else cells
    texts = cells.astype(str) if cells.dtype.kind in "mM" else map(str, cells.tolist())
    return codes + 1, ["", *texts]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write what `to_csv` would. Arrow's writer spells numbers otherwise, and quotes all text."""
    table[:0].to_csv(path, index=False)
    columns, text = [], pa.large_string()
    for _, column in table.items():
        codes, texts = spellings(column)
        if column.dtype.kind not in "biuf":
            texts = ['"' + x.replace('"', '""') + '"' if _QUOTED.search(x) else x for x in texts]
        columns.append((codes.astype(np.min_scalar_type(len(texts))), pa.array(texts, text)))
    with path.open("a", encoding="utf-8", newline="") as file:
        for rows in pieces(len(table), len(columns), _CELLS_AT_ONCE):
            cells = [own.take(codes[rows]) for codes, own in columns]
            lines = pc.binary_join_element_wise(*cells, pa.scalar(",", text))
            file.write(os.linesep.join([*lines.to_pylist(), ""]))


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    """Write Parquet, in which a column that it has no type for becomes text."""
    table = table.copy(deep=False)
    for position, (_, column) in enumerate(table.items()):
        if isinstance(column.dtype, pd.SparseDtype):
            table.isetitem(position, column := column.sparse.to_dense())
        if _is_arrow_dictionary(column):
            table.isetitem(position, column := column.astype(object).astype("category"))
        if not _suits_arrow(column):
            table.isetitem(position, column.astype(object).map(str).where(column.notna(), None))
    table.rename(columns=str).to_parquet(path, index=False)


def _is_arrow_dictionary(column: pd.Series) -> bool:
    """pandas writes such a column, but cannot read it back."""
    return isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(
        column.dtype.pyarrow_dtype
    )


def _suits_arrow(column: pd.Series) -> bool:
    if isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex):
        return False
    try:
        pa.array(column)
    except (pa.ArrowException, TypeError, OverflowError):
        return False
    return column.dtype != object or types.infer_dtype(column) != "mixed"


def write_labelled(table: pd.DataFrame, path: Path) -> None:
    """Write .dta, .sav or .xpt. A forbidden name labels its variable, if nothing else does."""
    import pyreadstat  # Slow to import, and only these formats need it.

    suffix = path.suffix.lower()
    names = _legal_names(table.columns, suffix)
    changes: dict[str, list[str]] = {}
    cells, book = {}, {}
    for name, (old, column) in zip(names, table.items(), strict=True):
        labels = labels_of(table, old)
        labels = replace(labels, title=labels.title or (str(old) if name != old else ""))
        cells[name], book[name], done = _fit_to_format(column, labels, suffix)
        for change in done:
            changes.setdefault(change, []).append(name)
    if renamed := [f"{a!r} is {b}" for a, b in zip(table.columns, names, strict=True) if a != b]:
        warn(f"To suit the rules for names in {suffix} files, {', '.join(renamed)}.")
    for change, where in changes.items():
        warn(f"To suit {suffix} files, {change}, in {listing(where)}.")

    plain = pd.DataFrame(cells)
    titles: dict[str, Any] = {name: x.title for name, x in book.items() if x.title}
    values = {name: x.values for name, x in book.items() if x.values}
    try:
        if suffix == ".dta":
            letters = {name: [a for a, _ in x.missing] for name, x in book.items() if x.missing}
            pyreadstat.write_dta(plain, path, "", titles, 14, values, missing_user_values=letters)
        elif suffix == ".sav":
            ranges: dict[str, Any] = {
                name: [{"lo": low, "hi": high} for low, high in x.missing]
                for name, x in book.items()
            }
            options: dict[str, Any] = {"variable_value_labels": values, "missing_ranges": ranges}
            pyreadstat.write_sav(plain, path, "", titles, row_compress=True, **options)
        else:
            pyreadstat.write_xport(plain, path, "", titles, table_name="IMPUTED")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"A {suffix} file cannot hold these data ({error}). Export them as .parquet."
        ) from error


def _fit_to_format(
    column: pd.Series, labels: Labels, suffix: str
) -> tuple[pd.Series, Labels, list[str]]:
    """Return a column and its labels as the format can hold them, and what that changed."""
    lettered = column.isin(labels.letters) if labels.letters else np.zeros(len(column), bool)
    codes = [*labels.values, *(low for low, _ in labels.missing)]
    is_text = any(isinstance(code, str) and code not in labels.letters for code in codes)
    cells, done = _text(column) if is_text else _plain(column.mask(lettered)), []
    is_number = cells.dtype.kind == "f"
    if is_number and (huge := cells.abs() > _LARGEST[suffix]).any():
        cells = cells.mask(huge)
        done.append("numbers that are infinite or too large are empty")

    kept = Labels(labels.title)
    if suffix == ".sav" and is_text:
        kept = labels
    elif suffix == ".sav" and is_number:
        cells, kept = for_spss(cells, column, labels)
        done += ["missing codes such as .a are negative numbers"] * bool(labels.letters)
    elif suffix == ".dta" and is_number:
        cells, kept = for_stata(cells, column, labels)
        done += ["missing codes are letters such as .a"] * (
            len(labels.missing) > len(labels.letters)
        )
    elif lettered.any():
        done.append("missing codes such as .a are empty")
    if len(kept.values) < len(labels.values):
        done.append("value labels are left out")

    # Stata counts characters, and the others bytes.
    title = labels.title[:_STATA_TITLE] if suffix == ".dta" else _cut(labels.title, _TITLE_BYTES)
    values = {
        c: _cut(x, _SPSS_LABEL_BYTES) if suffix == ".sav" else x for c, x in kept.values.items()
    }
    done += ["long labels are cut short"] * (title != labels.title or values != kept.values)
    return cells, Labels(title, values, kept.missing), done


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def _plain(column: pd.Series) -> pd.Series:
    """Return the column as float64, as dates or as text: the types that all three formats have."""
    kind = types.infer_dtype(column)
    if kind in ("date", "datetime", "datetime64") and (dates := _dates(column)) is not None:
        return dates
    numbers = column.astype("boolean") if kind == "boolean" else as_numbers(column)
    if numbers is None:
        return _text(column)
    return pd.Series(numbers.astype("Float64").to_numpy(float, na_value=np.nan, copy=True))


def _dates(column: pd.Series) -> pd.Series | None:
    """Days where no cell has a time, and None for what the formats lack, such as a time zone."""
    codes, cells = pd.factorize(column)
    if any(getattr(cell, "tzinfo", None) or not 1 <= cell.year <= 9999 for cell in cells):
        return None
    times = np.array([*cells, None], "datetime64[us]")
    days = times.astype("datetime64[D]")
    return pd.Series((days.astype(object) if (days == times)[:-1].all() else times)[codes])


def _text(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str).where(column.notna(), "").astype(object)


def _legal_names(labels: Iterable[Hashable], suffix: str) -> list[str]:
    """Names of ASCII letters, digits and underscores that differ in more than letter case."""
    given = list(map(str, labels))
    stems = [_legal_stem(name, suffix) for name in given]
    names, taken = list(stems), set()
    # Names that are legal already choose first, so that they stay as they are.
    for k in sorted(range(len(given)), key=lambda k: stems[k] != given[k]):
        number = 1
        while names[k].lower() in taken:
            number += 1
            names[k] = f"{stems[k][: _NAME_LENGTH - 1 - len(str(number))]}_{number}"
        taken.add(names[k].lower())
    return names


def _legal_stem(name: str, suffix: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    stem = re.sub(r"\W", "_", letters, flags=re.ASCII)
    starts_well = stem[:1].isalpha() or (suffix == ".xpt" and stem.startswith("_"))
    if not starts_well or _RESERVED[suffix].fullmatch(stem):
        stem = f"v{stem}" if stem.startswith("_") else f"v_{stem}"
    return stem[:_NAME_LENGTH]
