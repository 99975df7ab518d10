"""Read a table from a file, and find its columns by name."""

import difflib
import re
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

import pandas as pd

from .cells import fold
from .errors import InputError
from .files.labelled import LABELLED, read_labelled
from .files.packed import PACKED, unpacked
from .files.text import decode, read_delimited
from .files.workbook import read_workbook
from .wording import listing

_WORKBOOKS = (".xlsx", ".xlsm")
_TABLES = (".csv", ".tsv", ".tab", ".dat", ".txt", ".parquet", *_WORKBOOKS, *LABELLED)
_ABOUT_DATA = re.compile(r"read.?me|codebook|dictionary|metadata|licen[cs]e", re.IGNORECASE)


def read_table(
    path: str | Path,
    expected: Iterable[str] = (),
    mend: Callable[[str], str] = str,
    *,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, Excel, Parquet, or a Stata, SPSS or SAS file, packed or not.

    Cells of a text file stay text, exactly as written, and an empty cell is missing. Stata, SPSS
    and SAS files give their codes, with their labels in `attrs`. `expected` names columns that
    help to find the header below title rows, and the sheet of a workbook unless `sheet` names it.
    `attrs["notes"]` lists, in words for the user, whatever was left out or filled in.
    `mend` corrects the text of a delimited file before it is split.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the name and the folder.")
    names = {fold(name) for name in expected}
    suffix = path.suffix.lower()
    try:
        if suffix in PACKED:
            with unpacked(path, lambda members: _one_table(members, path)) as [inner]:
                return read_table(inner, names, mend, sheet=sheet)
        if suffix in _WORKBOOKS:
            return read_workbook(path, names, sheet)
        if sheet is not None:
            raise InputError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")
        if suffix in LABELLED:
            return read_labelled(path)
        if suffix == ".parquet":
            # A named index, such as an id, is a column of the file and must not drop out.
            table = pd.read_parquet(path)
            return table.reset_index([n for n in table.index.names if n and n not in table])
        return read_delimited(mend(read_text(path)), names, path.name)
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise InputError(
            f"Cannot read {path.name} ({error}). Save it again, or export it as CSV."
        ) from error


def read_text(path: Path) -> str:
    """Decode a file saved as UTF-8, UTF-16 or Windows Western text."""
    return decode(path.read_bytes(), path.name)


def _one_table(members: list[str], path: Path) -> list[str]:
    tables = [name for name in members if Path(name).suffix.lower() in _TABLES] or members
    tables = [name for name in tables if not _ABOUT_DATA.search(name)] or tables
    tables = [name for name in tables if Path(name).suffix.lower() != ".txt"] or tables
    if len(tables) != 1:
        raise InputError(
            f"{path.name} must hold one table, but has {listing(tables) or 'nothing'}. "
            "Unpack it, and name the file to read."
        )
    return tables


def find_column(df: pd.DataFrame, name: Hashable) -> Hashable:
    """Return the label of column `name`: the exact one, else the only one spelt like it."""
    labels = df.columns.tolist()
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
