"""The file format of a saved fit. docs/fitting.md describes it."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..common.errors import InputError
from ..common.outputs import replacing
from ..data.spec import to_spec
from ..data.survey import prepare
from ..model.description import Description
from ..results.study import Study
from ..run.records import Run
from .frames import pack_frame, unpack_frame
from .migrations import FORMAT, Contents, migrate
from .readings import pack_reading, unpack_reading

_NAME = "jaxsampler fit"


def write_archive(path: Path, study: Study) -> None:
    """Write `study`; an earlier file at `path` survives any failure."""
    arrays: dict[str, Any] = {}
    manifest = {
        "name": _NAME,
        "format": FORMAT,
        "version": __version__,
        "options": study.options,
        "data": pack_frame(study.data, arrays),
        "reading": _pack(pack_reading(study.survey) if study.groups else None, "reading", arrays),
        "parts": [
            {
                "options": part.options,
                "reading": _pack(pack_reading(part.survey), f"reading{number}", arrays),
                "run": _pack(part.sampled and _from_run(part.sampled), f"run{number}", arrays),
            }
            for number, part in enumerate(study.parts)
        ],
    }
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def read_archive(path: Path) -> Study:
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
            contents = _unpack_all(manifest, arrays)
        return _to_study(migrate(contents))
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path.name} is damaged, or is not a fit saved by jaxsampler ({error}). "
            "Give the file that fit.save or jaxsampler impute wrote."
        ) from error


def _to_study(contents: Contents) -> Study:
    data, options, parts = contents["data"], contents["options"], contents["parts"]
    readings = tuple(unpack_reading(part["reading"]) for part in parts)
    whole = contents["reading"]
    reading = unpack_reading(whole)._replace(groups=readings) if whole else readings[0]
    survey = prepare(data, to_spec(options), strict=False, reading=reading)
    if not survey.groups:
        return Study(data, options, survey, _to_run(parts[0]["run"]))
    groups = {
        label: Study(group.data, part["options"], group.survey, _to_run(part["run"]))
        for (label, group), part in zip(survey.groups.items(), parts, strict=True)
    }
    return Study(data, options, survey, groups=groups)


def _from_run(run: Run) -> dict[str, Any]:
    return vars(run) | {"description": run.description.to_json()}


def _to_run(stored: dict[str, Any] | None) -> Run | None:
    if stored is None:
        return None
    read: dict[str, Any] = {"description": Description.from_json(stored["description"])}
    return Run(**stored | read)


def _unpack_all(manifest: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Contents:
    def unpacked(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {k: _unpack(entry[k], arrays) for k in ("reading", "run") if k in entry}

    data = unpack_frame(manifest["data"], arrays)
    return unpacked(manifest) | {"data": data, "parts": list(map(unpacked, manifest["parts"]))}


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
