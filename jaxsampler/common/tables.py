"""Read a table from a file, and find its columns by name."""

import csv
import difflib
import io
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import clevercsv
import pandas as pd

from .errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Strictest first.
_HEADER_SEARCH_ROWS = 50
_DIALECT_SAMPLE_CHARACTERS = 20_000


def read_table(
    path: str | Path, expected: Iterable[str] = (), mend: Callable[[str], str] = str
) -> pd.DataFrame:
    """Read delimited text, .xlsx, .dta, .sav or .parquet.

    Cells of a text file stay text, exactly as written, and an empty cell is missing. `expected`
    names columns that help to find the header below title rows, and the sheet of a workbook.
    `attrs["notes"]` lists, in words for the user, whatever was left out or filled in.
    `mend` corrects the text of a delimited file before it is split.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the name and the folder.")
    names = {fold(name) for name in expected}
    suffix = path.suffix.lower()
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _read_workbook(path, names)
        if suffix == ".parquet":
            # A named index, such as an id, is a column of the file and must not drop out.
            table = pd.read_parquet(path)
            return table.reset_index([n for n in table.index.names if n and n not in table])
        # Codes, not value labels: they are what an analyst's formulas and options refer to.
        if suffix == ".dta":
            return pd.read_stata(path, convert_categoricals=False)
        if suffix == ".sav":
            return pd.read_spss(path, convert_categoricals=False)
        return _read_delimited(mend(read_text(path)), names, path.name)
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise InputError(
            f"Cannot read {path.name} ({error}). Save it again, or export it as CSV."
        ) from error


def read_text(path: Path) -> str:
    """Decode a file saved as UTF-8, UTF-16 or Windows Western text."""
    # The library's own ranking judges prose, and takes short UTF-8 names for Windows text.
    matches = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path.name} is not plain text. Save it as CSV in UTF-8, or as .xlsx.")
    return text


def fold(name: object) -> str:
    """Return a label without its letter case, spaces and underscores, for comparison."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def find_column(df: pd.DataFrame, name: Hashable) -> Hashable:
    """Return the label of column `name`: the exact one, else the only one spelt like it."""
    labels = list(df.columns)
    matches = [label for label in labels if label == name] or [
        label for label in labels if fold(label) == fold(name)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"{name!r} matches {len(matches)} columns: {matches}. "
            "Give the exact name, or rename the columns so that they differ."
        )
    by_fold = {fold(label): label for label in labels}
    if close := difflib.get_close_matches(fold(name), by_fold, n=1):
        raise InputError(f"There is no column {name!r}. Did you mean {by_fold[close[0]]!r}?")
    shown = ", ".join(repr(label)[:60] for label in labels[:20])
    more = f" and {len(labels) - 20} more" if len(labels) > 20 else ""
    raise InputError(f"There is no column {name!r}. The columns are {shown}{more}.")


def _read_delimited(text: str, names: set[str], source: str) -> pd.DataFrame:
    dialect = clevercsv.Detector().detect(text[:_DIALECT_SAMPLE_CHARACTERS], delimiters=",;\t|")
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    try:
        # Tuples of text drop out of garbage collection, which halves the time on a large file.
        rows = list(map(tuple, reader))
    except csv.Error as error:
        raise InputError(
            f"{source}, line {reader.line_num}: {error}. Look for an unpaired quotation mark."
        ) from error
    table = _frame(rows, names, source)
    table.attrs["delimiter"] = delimiter
    return table


def _read_workbook(path: Path, names: set[str]) -> pd.DataFrame:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    rows = {name: sheet.to_numpy().tolist() for name, sheet in sheets.items() if len(sheet)}
    if not rows:
        return _frame([], names, path.name)
    best = max(
        rows, key=lambda name: max(_hits(row, names) for row in rows[name][:_HEADER_SEARCH_ROWS])
    )
    table = _frame(rows[best], names, path.name).infer_objects()
    if len(rows) > 1:
        table.attrs["notes"].append(f"{path.name} has {len(rows)} sheets; read {best!r}.")
    return table


def _filled(row: Sequence[Any]) -> int:
    return sum(1 for cell in row if str(cell).strip())


def _hits(row: Sequence[Any], names: set[str]) -> int:
    return len(names.intersection(map(fold, row)))


def _find_header(rows: Sequence[Sequence[Any]], names: set[str]) -> int:
    """Return the first row with the most expected names, among those too wide to be a title."""
    widest = max(map(_filled, rows))
    return max(
        range(len(rows)), key=lambda i: (_hits(rows[i], names), 2 * _filled(rows[i]) > widest)
    )


def _frame(rows: Sequence[Sequence[Any]], names: set[str], source: str) -> pd.DataFrame:
    """Turn raw rows into a table: find the header, and square the rows below it."""
    kept = [i for i, row in enumerate(rows) if any(str(cell).strip() for cell in row)]
    if not kept:
        raise InputError(f"{source} is empty. It needs a header row and rows of data.")
    titles = _find_header([rows[i] for i in kept[:_HEADER_SEARCH_ROWS]], names)
    header = [str(cell) for cell in rows[kept[titles]]]
    width, lines = len(header), kept[titles + 1 :]
    if not lines:
        raise InputError(f"{source} has a header but no rows of data.")
    if repeated := [name for name, n in Counter(header).items() if n > 1 and name.strip()]:
        raise InputError(f"{source} has more than one column named {repeated[0]!r}. Rename one.")

    body, short = [rows[i] for i in lines], []
    for position, row in enumerate(body):
        if len(row) == width:
            continue
        if _filled(row[width:]):
            raise InputError(
                f"{source}, row {lines[position] + 1}, has {len(row)} cells but the header has "
                f"{width}. Put quotation marks around any cell that contains the separator."
            )
        if _filled(header[len(row) :]):
            short.append(lines[position] + 1)
        body[position] = (*row[:width], *[""] * (width - len(row)))

    table = pd.DataFrame(body, dtype=object)
    table = table.mask(table.to_numpy() == "")
    used = [j for j, name in enumerate(header) if name.strip() or table[j].notna().any()]
    table = table[used].set_axis([header[j] or f"Unnamed: {j}" for j in used], axis=1)

    notes = []
    if titles:
        notes.append(f"Skipped {titles} row(s) above the header of {source}.")
    if empty := lines[-1] - kept[titles] - len(lines):
        notes.append(f"Skipped {empty} empty row(s) in {source}.")
    if short:
        notes.append(
            f"{len(short)} row(s) of {source} end early, the first being row {short[0]}; "
            "their remaining cells count as missing."
        )
    table.attrs["notes"] = notes
    return table
