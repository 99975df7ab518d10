"""Open a download, packed or not, as tables of text."""

import gzip
import json
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import read_table, read_text

from .layouts import IDS, NAMES

_DATA = re.compile(r"[^.].*\.(csv|dat|json)", re.IGNORECASE)
_ABOUT_DATA = re.compile(r"metadata|table-notes|readme", re.IGNORECASE)
_LABEL_LINE = re.compile(r'^"((?:Geography|id)",".*)"(?=,?\r?$)', re.MULTILINE)


def open_download(path: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and cells of a file, or of each data file packed in it."""
    if path.suffix.lower() not in (".zip", ".gz"):
        yield path.name, _read(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, content in _unpack(path):
            Path(folder, name).write_bytes(content)
            yield name, _read(Path(folder, name))


def _unpack(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        if path.suffix.lower() == ".gz":
            yield path.stem, gzip.decompress(path.read_bytes())
            return
        with zipfile.ZipFile(path) as archive:
            names = {member: Path(member).name for member in archive.namelist()}
            data = [
                m
                for m, name in names.items()
                if _DATA.fullmatch(name) and not _ABOUT_DATA.search(name)
            ]
            if not data:
                raise InputError(f"{path.name} holds no CSV of data. Download the table again.")
            yield from ((names[member], archive.read(member)) for member in data)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"Cannot unpack {path.name} ({error}). Download it again.") from error


def _read(path: Path) -> pd.DataFrame:
    if path.suffix.lower() != ".json":
        return read_table(path, IDS + NAMES, _mend_labels)
    try:
        header, *rows = json.loads(read_text(path))
        table = pd.DataFrame(rows, columns=header, dtype=object)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{path.name} is not a reply of the Census API, which is a list of rows with the "
            f"header first ({error})."
        ) from error
    return table.loc[:, ~table.columns.duplicated()]  # The API repeats a column asked for twice.


def _mend_labels(text: str) -> str:
    """Double the quotation marks within labels, which the Bureau often leaves single."""

    def mended(line: re.Match[str]) -> str:
        return ",".join('"{}"'.format(re.sub('"+', '""', x)) for x in line[1].split('","'))

    return _LABEL_LINE.sub(mended, text, count=1)
