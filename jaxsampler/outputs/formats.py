"""Write a table in the typed formats of other programs, without changing any value."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api import types

from ..common.cells import is_missing
from ..common.notices import warn

_NAME_LENGTH = 32
_RESERVED = {
    ".dta": re.compile(
        r"aggregate|array|boolean|break|byte|case|catch|class|colvector|complex|const|continue"
        r"|default|delegate|delete|do|double|else|eltypedef|end|enum|explicit|export|external"
        r"|float|for|friend|function|global|goto|if|in|inline|int|local|long|NULL|pragma"
        r"|protected|quad|rowvector|short|typedef|typename|using|virtual|with|strL|str\d+"
    ),
    ".sav": re.compile(r"all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", re.IGNORECASE),
}
# Text that a float64 holds in full: not an id such as 00123, nor one of 18 digits.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]\d\d)?", re.ASCII)


def as_numbers(column: pd.Series) -> pd.Series | None:
    """Return the column as numbers, or None if it holds anything but plain numbers and blanks."""
    codes, values = pd.factorize(column)
    if types.is_float_dtype(column):
        return column
    blank = is_missing(pd.Series(values, dtype=object)).to_numpy()
    texts = ["nan" if gap else str(v) for v, gap in zip(values.tolist(), blank, strict=True)]
    if not all(text == "nan" or _PLAIN_NUMBER.fullmatch(text) for text in texts):
        return None
    numbers = np.array([*map(float, texts), np.nan])[codes]
    return pd.Series(numbers, index=column.index).convert_dtypes()


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    """Write Parquet, in which a column that mixes types becomes text."""
    table = table.copy()
    for position, (_, column) in enumerate(table.items()):
        if column.dtype == object and types.infer_dtype(column).startswith("mixed"):
            table.isetitem(position, column.astype("string"))
    table.rename(columns=str).to_parquet(path, index=False)


def write_labelled(table: pd.DataFrame, path: Path) -> None:
    """Write .dta, .sav or .xpt. A name that the format forbids becomes its variable's label."""
    import pyreadstat  # Slow to import, and only these formats need it.

    suffix = path.suffix.lower()
    names = _legal_names(table.columns, suffix)
    labels: dict[str, str | None] = {
        name: str(old)[:80] for name, old in zip(names, table.columns, strict=True) if name != old
    }
    if labels:
        changes = ", ".join(f"{old!r} is {name}" for name, old in labels.items())
        warn(f"To suit the rules for names in {suffix} files, {changes}.")
    plain = pd.DataFrame(
        {name: _plain(column) for name, (_, column) in zip(names, table.items(), strict=True)}
    )
    if suffix == ".dta":
        plain.to_stata(path, write_index=False, version=118, variable_labels=labels)
    elif suffix == ".sav":
        pyreadstat.write_sav(plain, str(path), column_labels=labels, row_compress=True)
    else:
        pyreadstat.write_xport(plain, str(path), column_labels=labels, table_name="IMPUTED")


def _plain(column: pd.Series) -> pd.Series:
    """Return the column as float64, as dates or as text: the types that all three formats have."""
    if types.is_datetime64_dtype(column):
        return column.astype("datetime64[ns]")
    is_boolean = types.infer_dtype(column) == "boolean"
    numbers = column.astype("boolean") if is_boolean else as_numbers(column)
    if numbers is None:
        return column.astype(object).map(str).where(column.notna(), "").astype(object)
    return pd.Series(numbers.to_numpy(float, na_value=np.nan))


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
    if not starts_well or (suffix in _RESERVED and _RESERVED[suffix].fullmatch(stem)):
        stem = f"v{stem}" if stem.startswith("_") else f"v_{stem}"
    return stem[:_NAME_LENGTH]
