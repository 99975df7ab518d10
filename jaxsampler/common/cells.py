"""What typed cells mean: which are missing, and which number each of the others spells."""

import re
import unicodedata

import numpy as np
import pandas as pd

from .errors import InputError

# "None" is absent on purpose: in a survey it is usually an answer.
MISSING = frozenset({"", ".", "-", "–", "—", "na", "n/a", "n.a.", "#n/a", "nan", "null", "<na>"})


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    return re.compile(
        rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII
    )


_POINT, _COMMA = _spelling(".", ","), _spelling(",", ".")
_WHOLE_NUMBER = re.compile(r"\A([+-]?\d+)[.,]00?\Z")
_READ_POINT = str.maketrans("", "", ", '’")
_READ_COMMA = str.maketrans(",", ".", ". '’")


def fold(name: object) -> str:
    """Return a label without its letter case, spaces and underscores, for comparison."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def key(value: object) -> str:
    """Return what all spellings of a value share: `" Yes"` and `"yes"`, or `1` and `"1.0"`."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    return _WHOLE_NUMBER.sub(r"\1", text)


def to_float(value: object) -> float | None:
    """Return the number that one cell or code is, or None."""
    try:
        return float(key(value))
    except ValueError:
        return None


def is_missing(series: pd.Series) -> pd.Series:
    """Mark cells that are empty or spell "missing": NA, N/A, NaN, null, a dot or a dash."""
    if pd.api.types.is_numeric_dtype(series):
        # To Arrow, a NaN is a number and not a null.
        return (series.astype(float) if series.dtype.kind == "f" else series).isna()
    codes, values = pd.factorize(series)
    spelt = [str(value).strip().casefold() in MISSING for value in values.tolist()]
    # Empty cells have code -1, which picks the extra last entry.
    return pd.Series(np.array([*spelt, True])[codes], index=series.index, name=series.name)


def nullable(series: pd.Series) -> pd.Series:
    """Let a column of integers or booleans hold empty cells, which would turn its 1 into 1.0."""
    whole = isinstance(series.dtype, np.dtype) and series.dtype.kind in "biu"
    return series.convert_dtypes() if whole else series


def to_numbers(series: pd.Series, *, counts: bool = False) -> pd.Series:
    """Return a column as float64, with NaN where it is missing.

    One decimal mark holds for the whole column, and cells such as `0,5` or `1,234.5` settle which.
    Where none does, `1,234` has a thousands separator and `1.234` a decimal point. Both are refused
    in a semicolon-separated file, which often has the opposite convention. With `counts=True`,
    `1,234` is always 1234 and `1.234` is refused.
    """
    if pd.api.types.is_numeric_dtype(series):
        return series.astype("float64")
    codes, values = pd.factorize(series)
    cells = values.tolist()

    def refuse(position: int, problem: str) -> InputError:
        row = describe_row(series, int(np.argmax(codes == position)))
        return InputError(f"Column {series.name!r}, {row}: {cells[position]!r} {problem}")

    numbers = np.full(len(cells) + 1, np.nan)
    texts: dict[int, str] = {}
    for position, cell in enumerate(cells):
        if isinstance(cell, int | float | np.number):
            numbers[position] = cell
            continue
        text = str(cell)
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).replace("−", "-")
        if (text := text.strip()).casefold() not in MISSING:
            texts[position] = text

    not_point = [i for i, text in texts.items() if not _POINT.fullmatch(text)]
    for position in not_point:
        if not _COMMA.fullmatch(texts[position]):
            raise refuse(position, "is not a number. Type the number, or empty a missing cell.")
    not_comma = next((i for i, text in texts.items() if not _COMMA.fullmatch(text)), None)
    if not_point and not_comma is not None:
        raise refuse(
            not_point[0],
            f"has a decimal comma, but {texts[not_comma]!r} has a decimal point. "
            "Use one decimal mark in the whole column.",
        )
    if not not_point and not_comma is None:
        doubtful = "." if counts else ".," if series.attrs.get("delimiter") == ";" else ""
        for position, text in texts.items():
            if any(mark in text and len(text.rpartition(mark)[2]) == 3 for mark in doubtful):
                raise refuse(
                    position,
                    "could have a decimal mark or a thousands separator. Remove thousands "
                    "separators from the column, or show a fourth decimal place.",
                )

    reading = _READ_COMMA if not_point else _READ_POINT
    numbers[list(texts)] = [float(text.translate(reading)) for text in texts.values()]
    return pd.Series(numbers[codes], index=series.index, name=series.name)


def describe_row(series: pd.Series, position: int) -> str:
    """Name a row for a message: by its label if the index has a name, else counting from 1."""
    if series.index.name is None:
        return f"data row {position + 1}"
    return f"{series.index.name} {series.index[[position]].tolist()[0]!r}"
