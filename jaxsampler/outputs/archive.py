"""The file format of a saved fit. docs/fitting.md describes it."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import __version__
from ..common.errors import InputError
from ..common.outputs import replacing
from ..run.records import Run
from .frames import pack_frame, unpack_frame

FORMAT = 1
_NAME = "jaxsampler fit"


class Part(NamedTuple):
    """One run: the only one, or one group's."""

    options: dict[str, Any]
    terms: list[str]
    run: Run | None


class Archive(NamedTuple):
    data: pd.DataFrame
    options: dict[str, Any]
    parts: list[Part]


def write_archive(path: Path, archive: Archive) -> None:
    """Write `archive`; an earlier file at `path` survives any failure."""
    arrays: dict[str, Any] = {}
    manifest = {
        "name": _NAME,
        "format": FORMAT,
        "version": __version__,
        "options": archive.options,
        "data": pack_frame(archive.data, arrays),
        "parts": [
            {
                "options": part.options,
                "terms": part.terms,
                "run": _pack(part.run and vars(part.run), f"run{number}", arrays),
            }
            for number, part in enumerate(archive.parts)
        ],
    }
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def read_archive(path: Path) -> Archive:
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name the saved fit in it, such as fit.npz.")
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the name and the folder.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"{path.name} has format {manifest['format']}, and this version of jaxsampler "
                    f"reads up to {FORMAT}. Upgrade to {manifest['version']} or later."
                )
            parts = []
            for part in manifest["parts"]:
                stored = _unpack(part["run"], arrays)
                run = stored and Run(
                    **{f.name: stored[f.name] for f in fields(Run) if f.name in stored}
                )
                parts.append(Part(part["options"], part["terms"], run))
            return Archive(unpack_frame(manifest["data"], arrays), manifest["options"], parts)
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path.name} is damaged, or is not a fit saved by jaxsampler ({error}). "
            "Give the file that fit.save or jaxsampler impute wrote."
        ) from error


def _pack(value: Any, name: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return {"fields": {k: _pack(v, f"{name}/{k}", arrays) for k, v in value.items()}}
    if isinstance(value, np.ndarray | np.generic):
        arrays[name] = np.asarray(value)
        return {"array": name}
    return {"value": value}


def _unpack(packed: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    if "fields" in packed:
        return {name: _unpack(value, arrays) for name, value in packed["fields"].items()}
    return arrays[packed["array"]] if "array" in packed else packed["value"]
