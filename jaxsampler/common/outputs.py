"""Write results without losing earlier ones, mixing two runs or leaving half a file."""

import os
import re
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
import pandas as pd
import psutil

from .errors import InputError

# In plain sight, so that whoever opens the folder of a killed run sees what it left.
UNFINISHED = "unfinished-run.partial"
_LOCK = ".run.lock"

# What a spreadsheet would evaluate: a leading operator, unless the cell is only a signed number.
_SIGNED_NUMBER = r" *[+-] *(?:[\d.,][\d.,'’ \u00a0\u202f]*(?:e[+-]?\d+)?%?|inf|infinity)? *\Z"
_FORMULA = re.compile(rf"(?!{_SIGNED_NUMBER})(?:\s*[=+\-@]|[\t\r])", re.IGNORECASE)


def writable_folder(path: str | Path) -> Path:
    """Create a folder, and check before any work that files can be written in it."""
    folder = Path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in the folder {folder} ({error.strerror}). Choose another."
        ) from error
    return folder


@contextmanager
def output_folder(
    path: str | Path, names: Iterable[str], overwrite: bool = False
) -> Iterator[Path]:
    """Yield a folder to write in, whose files all move to `path` if the block succeeds.

    `names` is every file that the caller can write. Those of an earlier run go, even if this run
    writes fewer, and other files stay. What a killed run left is undone first.
    """
    folder, names = writable_folder(path), tuple(names)
    with _held(folder):
        _undo(folder)
        _refuse_earlier(folder, names, overwrite)
        try:
            staging = folder / UNFINISHED / "new"
            staging.mkdir(parents=True)
            yield staging
            with _interrupt_deferred():
                _publish(staging, folder, names)
        finally:
            with _interrupt_deferred():
                _undo(folder)


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """Hold the folder by a lock that the system releases when its process dies."""
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / _LOCK, blocking=False))
            if not (folder / _LOCK).exists():  # A run that was just ending removed it under us.
                raise filelock.Timeout(_LOCK)
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing in {folder}. Wait for it, or choose another folder."
            ) from None
        if os.name == "posix":  # On Windows, releasing the lock removes its file.
            stack.callback((folder / _LOCK).unlink, missing_ok=True)
        yield


def _refuse_earlier(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    existing = [name for name in names if (folder / name).exists()]
    for name in existing:
        _refuse_folder(folder / name)
    if existing and not overwrite:
        raise InputError(
            f"{folder} already holds {', '.join(existing)}. "
            "Choose another folder, or pass --overwrite (overwrite=True in Python)."
        )


def _refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Move it, or name another place to write.")


def _publish(staging: Path, folder: Path, names: tuple[str, ...]) -> None:
    """Move all old files out before any new one in, recording each move for `_undo`."""
    written = sorted(file.name for file in staging.iterdir())
    if undeclared := set(written) - set(names):
        raise ValueError(f"{sorted(undeclared)} were written, but are not among {names}.")
    swap = folder / UNFINISHED / "swap"
    (swap / "moved-out").mkdir(parents=True)
    (swap / "moved-in").mkdir()
    for name in names:
        if (folder / name).exists():
            (folder / name).replace(swap / "moved-out" / name)
    for name in written:
        (swap / "moved-in" / name).touch()
        (staging / name).replace(folder / name)
    swap.replace(swap.with_name("done"))  # One atomic step, after which nothing is undone.


def _undo(folder: Path) -> None:
    """Reverse a swap that did not end, and clear the rest. It can itself be killed and repeated."""
    work = folder / UNFINISHED
    for record in list(work.glob("swap/moved-in/*")):
        (folder / record.name).unlink(missing_ok=True)
        record.unlink()
    for earlier in list(work.glob("swap/moved-out/*")):
        earlier.replace(folder / earlier.name)
    if work.exists():
        shutil.rmtree(work)


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends. Only the main thread ever receives it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    handler = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds.

    What a killed writer of the same path left is removed.
    """
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {str(path.parent)!r}. Create it first.")
    _refuse_folder(path)
    for left in path.parent.glob("*partial-*"):
        writer = re.fullmatch(rf"\.?partial-(\d{{1,9}})-{re.escape(path.name)}", left.name)
        if writer and not psutil.pid_exists(int(writer[1])):
            left.unlink(missing_ok=True)
    partial = path.with_name(f"partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_sheet(df: pd.DataFrame, path: str | Path) -> None:
    """Write an inert CSV for people to open in a spreadsheet, with the index if it is named."""
    named = any(name is not None for name in df.index.names)
    sheet, _ = inert(df.reset_index(drop=not named, allow_duplicates=True))
    with replacing(path) as partial:
        sheet.to_csv(partial, index=False)


def inert(df: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Put an apostrophe before text that a spreadsheet would run, in cells and headers.

    Returns the table and the number of cells changed. Numbers, however spelt, are left alone.
    """
    headers = {name: f"'{name}" for name in df.columns if _runs(name)}
    sheet, changed = df.rename(columns=headers), int(df.columns.isin(headers).sum())
    for position, dtype in enumerate(df.dtypes):
        if dtype.kind in "biufcmM":
            continue
        column = df.iloc[:, position]
        try:
            distinct = column.unique()
        except (TypeError, NotImplementedError):  # Cells such as lists cannot be hashed.
            distinct = column
        if formulas := {cell for cell in distinct if _runs(cell)}:
            cells = column.to_numpy(object, copy=True)
            found = pd.Series(cells, dtype=object).isin(formulas).to_numpy()
            cells[found] = "'" + cells[found]
            sheet.isetitem(position, cells)
            changed += int(found.sum())
    return sheet, changed


def _runs(cell: object) -> bool:
    return isinstance(cell, str) and _FORMULA.match(cell) is not None
