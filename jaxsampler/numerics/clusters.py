"""Sums within clusters, in an order that is the same on every run.

A scatter-add on a GPU is not. Index tables instead gather up to 16 values of one cluster at a
time, level by level, until one sum a cluster is left.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float, Int

from ..common.errors import InputError

_FAN = 16


class Clusters(NamedTuple):
    """Each row's cluster, and the index tables that sum rows by cluster. −1 adds nothing."""

    codes: Int[Array, " row"]
    tables: tuple[Int[Array, "_ _"], ...]

    @property
    def size(self) -> int:
        """The number of clusters, empty ones included."""
        return self.tables[-1].shape[-1]

    @property
    def occupied(self) -> Bool[Array, " cluster"]:
        """False for the clusters that only pad a model to a shared shape."""
        return self.tables[-1][0] >= 0


def index_clusters(codes: Any) -> Clusters:
    """Prepare each row's cluster code, counted from 0 with no gaps, for `draw_factors`."""
    codes = np.asarray(codes)
    found = np.unique(codes) if codes.ndim == 1 and codes.dtype.kind in "iuf" else None
    if found is None or not len(found) or (found != np.arange(len(found))).any():
        held = f"runs from {found[0]} to {found[-1]}" if found is not None and len(found) else None
        raise InputError(
            f"codes {held or f'is {codes.dtype} of shape {codes.shape}'}, but must number each "
            "row's cluster 0, 1, 2 and so on, with no gaps, since the factors come in that order. "
            "Pass np.unique(labels, return_inverse=True)[1]."
        )
    codes = codes.astype(np.int32)
    return padded_clusters(codes, len(codes), len(found), depth_for(codes))


def depth_for(codes: np.ndarray) -> int:
    """Return the number of tables that the largest cluster needs."""
    return max(-(-(int(np.bincount(codes).max()) - 1).bit_length() // (_FAN - 1).bit_length()), 1)


def padded_clusters(codes: np.ndarray, rows: int, count: int, depth: int) -> Clusters:
    """Index `codes` in arrays whose shapes depend only on the other three arguments."""
    owner, length, tables = codes, rows, []
    for level in range(depth):
        sizes = np.bincount(owner)
        groups = -(-sizes // _FAN)
        order = np.argsort(owner, kind="stable")
        place = np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner[order]]
        group = (np.cumsum(groups) - groups)[owner[order]] + place // _FAN
        length = count if level == depth - 1 else length // _FAN + count
        table = np.full((_FAN, length), -1, np.int32)
        table[place % _FAN, group] = order
        tables.append(table)
        owner = np.repeat(np.arange(len(groups)), groups)
    return Clusters(np.pad(codes.astype(np.int32), (0, rows - len(codes))), tuple(tables))  # type: ignore[arg-type]


def take(values: Array, positions: Array) -> Array:
    """Gather along the last axis, at run time.

    Before JAX 0.8.2, XLA scrambles the result of a gather that it folds into a constant. The
    barrier keeps it from folding one when the data are constants under a user's `jit`.
    """
    return values[..., lax.optimization_barrier(positions)]


def cluster_sums(
    values: Float[Array, "*batch row"], clusters: Clusters
) -> Float[Array, "*batch cluster"]:
    """Sum the last axis within each cluster."""
    for table in clusters.tables:
        values = jnp.sum(jnp.where(table >= 0, take(values, table), 0), axis=-2)
    return values
