"""Where chains and rows go, and whether they fit there."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..common.cores import count_cores
from ..common.errors import InputError
from ..model.arrays import Clusters, Model, State
from ..numerics.products import TILE
from ..numerics.signs import MISSING
from .programs import Chains


@dataclass(frozen=True)
class Layout:
    """A grid of devices, chains by rows, and the groups of chains that each call runs."""

    mesh: Mesh
    groups: tuple[range, ...]
    """Chain numbers. Spare ones at the end fill the grid, and are discarded."""

    def sharding(self, *axes: str | None) -> NamedSharding:
        """Return the sharding with these mesh axes; with none, a copy on every device."""
        return NamedSharding(self.mesh, PartitionSpec(*axes))

    def of_model(self, model: Model) -> Any:
        """Return a sharding for each of the model's arrays."""
        whole, by_row = self.sharding(), self.sharding(None, "rows")
        shardings = jax.tree.map(lambda _: whole, model)
        if model.clusters is not None:
            clusters = shardings.clusters._replace(codes=self.sharding("rows"))
            shardings = shardings._replace(clusters=clusters)
        return shardings._replace(answers=by_row, shares=by_row, design=by_row, active=by_row)

    def of_chains(self) -> Any:
        """Return a sharding for each array of a group of chains."""
        by_chain: Any = self.sharding("chains")
        latents: Any = self.sharding("chains", None, None, "rows")
        return Chains(by_chain, State(latents, *[by_chain] * (len(State._fields) - 1)), by_chain)

    def pad_rows(self, values: np.ndarray, fill: int = 0) -> np.ndarray:
        """Lengthen the last axis so that the devices share it evenly, in whole tiles.

        A CPU's tile is a cache line, and an odd number of them keeps rows in different cache sets.
        """
        first, step = (16, 32) if self.mesh.devices.flat[0].platform == "cpu" else (0, TILE)
        parts = self.mesh.shape["rows"]
        spare = (first * parts - values.shape[-1]) % (step * parts)
        if not spare:
            return values
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, spare)], constant_values=fill)

    def pad_model(self, model: Any) -> Model:
        """Add rows that no block is active in, up to the length that `pad_rows` gives."""
        clusters = model.clusters
        return model._replace(
            answers=self.pad_rows(model.answers, MISSING),
            shares=self.pad_rows(model.shares),
            design=self.pad_rows(model.design),
            active=self.pad_rows(model.active),
            clusters=clusters and Clusters(self.pad_rows(clusters.codes), clusters.tables),  # type: ignore[arg-type]
        )


def put(tree: Any, shardings: Any) -> Any:
    """Copy NumPy arrays to their devices. With several hosts, each passes the same arrays."""
    return jax.tree.map(
        lambda x, sharding: jax.make_array_from_callback(x.shape, sharding, lambda at: x[at]),
        tree,
        shardings,
    )


def host_memory() -> int:
    """Return the bytes of main memory that a run may plan on."""
    return int(0.8 * psutil.virtual_memory().total)


def device_memory(device: Any) -> float:
    """Return the bytes that one device may use."""
    limit = (device.memory_stats() or {}).get("bytes_limit")
    return limit or host_memory() / jax.local_device_count()


def working_memory(model: Model, collapsed: bool) -> tuple[float, float, float]:
    """Estimate the bytes of the data, of one chain at rest, and of one chain at work."""
    blocks, size = model.prior.variance.shape
    items, rows = model.answers.shape
    terms, width = len(model.design), model.design.dtype.itemsize
    position = blocks * (size + items)
    state = width * rows * blocks * items
    work: float = width * rows * blocks * (6 * (size - terms + items) + 12)
    if collapsed:
        work = max(work, 2.5 * width * rows * position) + 3 * width * items * position**2
    # A chain's last state is held until its next is complete, so that Ctrl-C loses nothing.
    return width * rows * (2 * terms + 2 * items + blocks), 2 * state, work


def plan(model: Model, num_chains: int, collapsed: bool) -> Layout:
    """Spread the chains over the devices, and the rows too if that is what makes them fit."""
    devices = np.array(jax.devices())
    data, rest, work = working_memory(model, collapsed)
    # One CPU device runs a chain on each core. That keeps a chain's arrays in its core's cache,
    # and the arithmetic, and so the draws, the same for any number of cores.
    threaded = len(devices) == 1 and devices[0].platform == "cpu"
    limit = device_memory(jax.local_devices()[0])

    def need(chains: int, parts: int) -> float:
        held = math.ceil(chains * parts / len(devices))
        return (
            data + held * rest + (min(held, count_cores()) if threaded else held) * work
        ) / parts

    for parts in (d for d in range(1, len(devices) + 1) if len(devices) % d == 0):
        if need(num_chains, parts) <= limit:
            mesh = Mesh(devices.reshape(-1, parts)[:num_chains], ("chains", "rows"))
            if threaded:
                return Layout(mesh, tuple(range(c, c + 1) for c in range(num_chains)))
            return Layout(mesh, (range(num_chains + -num_chains % mesh.shape["chains"]),))

    fitting = next((c for c in range(num_chains, 1, -1) if need(c, len(devices)) <= limit), None)
    remedy = f"Set num_chains={fitting}" if fitting else "Fit fewer rows at a time with `by`"
    if model.design.dtype == np.float64:
        remedy += ', or set dtype="float32"'
    raise InputError(
        f"{num_chains} chains on {model.answers.shape[1]:,} rows need about "
        f"{need(num_chains, len(devices)) / 1e9:.3g} GB on each device, and "
        f"{limit / 1e9:.3g} GB is available. {remedy}."
    )
