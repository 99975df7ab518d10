"""Replicated tables for any contingency table."""

from typing import Any

import jax
import numpy as np

from jaxsampler.common.errors import InputError

from .. import generators
from .replication import require_concentration
from .settings import Settings

_GENERATORS = {
    "gvf": generators.draw_gvf,
    "distance": generators.draw_distance,
    "moe": generators.draw_moe,
}


def replicate_table(
    table: Any,
    *,
    b: float | str | None = None,
    moes: Any = None,
    method: str | None = None,
    num_tables: int | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Return replicates, (table, ...), of an array or DataFrame of estimated counts.

    Give `b`, or `moes` of the same shape. `method` is "gvf", "moe" or "distance".
    """
    settings = Settings(b=b, method=method, num_tables=num_tables, seed=seed)
    method = method or ("gvf" if moes is None else "moe")
    if method not in _GENERATORS or (not settings.b if method == "gvf" else moes is None):
        raise InputError("Give a b above 0 for method 'gvf', or moes for 'moe' and 'distance'.")
    counts = _cells(table, "table")
    if hasattr(moes, "reindex_like") and hasattr(table, "reindex_like"):
        moes = moes.reindex_like(table)
    spread = settings.b if method == "gvf" else _cells(moes, "moes")
    if method != "gvf" and spread.shape != counts.shape:
        raise InputError(f"moes has shape {spread.shape}, but the table has {counts.shape}.")
    count = settings.count_tables(counts.size)
    require_concentration(method, counts, spread, settings.b)
    draw = jax.jit(_GENERATORS[method], static_argnums=3)
    return np.array(draw(jax.random.key(np.uint32(seed)), counts, spread, count))


def _cells(values: Any, name: str) -> np.ndarray:
    try:
        cells = np.atleast_1d(np.asarray(values, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers: {error}.") from error
    if not cells.size:
        raise InputError(f"{name} has no cells.")
    if (bad := np.argwhere(~np.isfinite(cells) | (cells < 0))).size:
        cell = tuple(bad[0].tolist())
        raise InputError(f"{name} has {cells[cell]} at {cell}. Every cell must be 0 or more.")
    return cells
