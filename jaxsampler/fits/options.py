"""The arguments of `js.fit` as JSON, and the records that they stand for."""

import zlib
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..data.spec import Spec
from ..model.prior import BlockPrior, Prior
from ..run.records import Monitor, Settings


def to_options(spec: Spec, settings: Settings) -> dict[str, Any]:
    return _plain(asdict(spec) | asdict(settings))


def to_settings(options: dict[str, Any]) -> Settings:
    # A setting newer than a saved fit takes its default.
    given = {field.name: options[field.name] for field in fields(Settings) if field.name in options}
    return replace(Settings(**given), prior=to_prior(options["prior"]))


def to_prior(prior: Any) -> Prior:
    """Accept a `Prior`, None, or the mapping that `fit.options` holds."""
    if isinstance(prior, Prior):
        return prior
    try:
        return Prior(**{block: BlockPrior(**values) for block, values in (prior or {}).items()})
    except (TypeError, AttributeError):
        raise InputError(
            f"The prior {prior!r} is not a js.Prior. Its blocks are "
            f"{', '.join(field.name for field in fields(Prior))}, and each can set "
            f"{', '.join(field.name for field in fields(BlockPrior))}."
        ) from None


def group_options(options: dict[str, Any], number: int) -> dict[str, Any]:
    """Return the options of one group's own fit. Groups must not share random numbers."""
    seed = zlib.crc32(f"{options['seed']}/{number}".encode()) % 2**31
    return options | {"by": None, "seed": seed}


def to_monitor(progress: bool, checkpoint: str | Path | None) -> Monitor:
    return Monitor(progress, "", None if checkpoint is None else Path(checkpoint))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    return value.item() if isinstance(value, np.generic) else value
