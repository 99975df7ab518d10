"""Write results without losing earlier ones or leaving half a file."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from .errors import InputError

# What a spreadsheet would evaluate: a leading operator, unless the cell is only a signed number.
_FORMULA = re.compile(r"(?![+-]\d*\.?\d*\Z)(?:\s*[=+\-@]|[\t\r])")


def claim_folder(path: str | Path, names: Iterable[str], overwrite: bool = False) -> Path:
    """Create the output folder, and check before any work that `names` can be written in it."""
    folder = Path(path)
    existing = [name for name in names if (folder / name).exists()]
    if existing and not overwrite:
        raise InputError(
            f"{folder} already holds {', '.join(existing)}. "
            "Choose another folder, or pass --overwrite (overwrite=True in Python)."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in the folder {folder} ({error.strerror}). Choose another."
        ) from error
    return folder


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {str(path.parent)!r}. Create it first.")
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name a file to write.")
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_sheet(df: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV for people to open in a spreadsheet. The index is written only if it is named.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    named = any(name is not None for name in df.index.names)
    sheet = df.reset_index(drop=not named, allow_duplicates=True)
    for position, dtype in enumerate(sheet.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            sheet.isetitem(position, sheet.iloc[:, position].astype(object).map(_as_text))
    with replacing(path) as partial:
        sheet.rename(columns=_as_text).to_csv(partial, index=False)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
