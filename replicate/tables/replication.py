"""Choose a method and draw the sites' replicated populations with it."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsampler.common.cores import in_threads
from jaxsampler.common.errors import InputError

from .. import generators
from ..maths import margins
from .settings import Settings
from .sites import Sites

_GAP = 0.01  # How near to 0 or to its total a replicate may come, in people.
_BATCH_CELLS = 2**21
_MOST_THREADS = 4  # Each holds its own batch.


@dataclass(frozen=True)
class Replicated:
    """Replicated populations as (site, table). Fixed totals have one column."""

    focal: np.ndarray
    population: np.ndarray
    clipped: np.ndarray

    @property
    def fixed_totals(self) -> bool:
        return self.population.shape[1] == 1


def choose_method(sites: Sites, settings: Settings) -> tuple[str, list[str]]:
    """Return the method, and a note on any input that it leaves unused."""
    given = {
        "replicates": sites.replicates,
        "focal_moe": sites.focal_moe,
        "b": settings.b,
        "population_moe": sites.population_moe,
        "population_replicates": sites.population_replicates,
    }
    have = [name for name, value in given.items() if value is not None]
    needs = {"vre": "replicates", "moe": "focal_moe", "gvf": "b", "distance": "focal_moe"}
    method = settings.method or next((name for name in needs if needs[name] in have), None)
    if method is None:
        raise InputError(
            "Say how precise the focal populations are. Give their margins of error (focal_moe, "
            "--focal-moe), variance replicates (replicates, --replicates) or a GVF parameter "
            "(b, --b). For a full count, set method='exact' (--method exact)."
        )
    if method != "exact" and needs[method] not in have:
        raise InputError(
            f"Method {method!r} needs {needs[method]} (--{needs[method].replace('_', '-')})."
        )
    used = {"exact": [], "vre": [name for name in given if name != "b"]}.get(
        method, [needs.get(method, ""), "population_moe"]
    )
    unused = [name for name in have if name not in used]
    return method, [f"Method {method!r} does not use {' or '.join(unused)}."] if unused else []


def with_target_margins(sites: Sites, settings: Settings) -> Sites:
    """Return `sites` with the two margins that the method aims at, and only replicates it uses."""
    none = np.zeros(len(sites.names))
    if settings.method != "vre":
        sites = replace(sites, replicates=None, population_replicates=None)

    def margin(given: Any, estimates: np.ndarray, replicates: Any) -> np.ndarray:
        if given is None:
            given = (
                0 if replicates is None else margins.margin_from_replicates(estimates, replicates)
            )
        return np.where((sites.population > 0) & (settings.method != "exact"), given, none)

    focal_moe = sites.focal_moe
    if settings.method == "gvf":
        focal_moe = margins.Z90 * np.sqrt(settings.b * sites.focal_population)
    return replace(
        sites,
        focal_moe=margin(focal_moe, sites.focal_population, sites.replicates),
        population_moe=margin(sites.population_moe, sites.population, sites.population_replicates),
    )


def require_concentration(method: str | None, counts: np.ndarray, moes: Any, b: Any) -> None:
    """Refuse a table for which the Dirichlet distribution does not exist."""
    if method == "gvf" and counts.sum() <= b:
        raise InputError(
            f"The table's total, {counts.sum():,.10g}, is not above b, {b:,.10g}. "
            "Fit a b that suits counts this small, or give margins of error."
        )
    if method == "distance" and not (
        counts.any() and jax.jit(generators.fit_distance)(counts, moes)[1] > 0
    ):
        raise InputError(
            "The margins are too wide beside the estimates for method 'distance'. Use 'moe'."
        )


def replicate_sites(sites: Sites, settings: Settings, stream: int) -> Replicated:
    """Draw the tables for sites with target margins. Each `stream` has its own random numbers."""
    focal_moe, total_moe = sites.margins
    num_sites, num_tables = len(sites.names), settings.count_tables(len(sites.names))
    counts, totals = sites.focal_population, sites.population
    still = focal_moe == 0
    if settings.method == "distance":
        still = still | (counts == 0)
    if focal_moe.any() or settings.b:
        require_concentration(settings.method, counts, focal_moe, settings.b)
    clipped = np.zeros(num_sites, int)
    if still.all() and not total_moe.any():
        return Replicated(np.repeat(counts[:, None], num_tables, 1), totals[:, None], clipped)

    # Tables stay in the precision they were drawn in, unless that would round a known count.
    known = np.concatenate([counts[still], totals[(total_moe == 0) & total_moe.any()]])
    dtype = np.dtype(jnp.result_type(float) if (known.astype("f4") == known).all() else float)
    focal = np.empty((num_sites, num_tables), dtype)
    population = np.empty_like(focal) if total_moe.any() else totals[:, None]
    replicates = [
        None if values is None else values - values.mean(1, keepdims=True)  # Centred in float64.
        for values in (sites.replicates, sites.population_replicates)
    ]
    arguments = jax.device_put(
        {
            "seed": np.uint32(settings.seed),
            "counts": counts,
            "moes": focal_moe,
            "totals": totals,
            "total_moes": total_moe if total_moe.any() else None,
            "replicates": replicates[0],
            "total_replicates": replicates[1] if total_moe.any() else None,
            "b": settings.b,
            "still": still,
        }
    )
    num_batches = math.ceil(num_tables * num_sites / _BATCH_CELLS)
    size = math.ceil(num_tables / num_batches)
    flat = replicates[0] is not None and bool((~replicates[0].any(1) & ~still).any())
    method = "moe" if still.all() else settings.method
    draw = _draw_batch.lower(np.zeros(2, "u4"), method, size, flat, **arguments).compile()

    def fill(start: int) -> np.ndarray:
        batch = slice(start, min(start + size, num_tables))
        drawn = jax.tree.map(
            lambda x: np.asarray(x)[:, : batch.stop - start],
            draw(np.array([stream, start], "u4"), **arguments),
        )
        focal[:, batch] = drawn[0]
        if drawn[1] is not None:
            population[:, batch] = drawn[1]
        return np.count_nonzero(drawn[2], axis=1)

    clipped += sum(in_threads(fill, range(0, num_tables, size), _MOST_THREADS))
    focal[still] = counts[still, None]
    if total_moe.any():
        population[total_moe == 0] = totals[total_moe == 0, None]
    return Replicated(focal, population, clipped)


@partial(jax.jit, static_argnums=(1, 2, 3))
def _draw_batch(
    position: Array,
    method: str,
    size: int,
    some_flat: bool,
    *,
    seed: Array,
    counts: Array,
    moes: Array,
    totals: Array,
    total_moes: Array | None,
    replicates: Any,
    total_replicates: Array | None,
    b: Any,
    still: Array,
) -> tuple[Array, Array | None, Array]:
    """Return focal populations, totals (if drawn) and which were clipped, each (site, table)."""
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), position[0]), position[1])
    key, total_key, flat_key = jax.random.split(key, 3)
    if method == "moe":
        focal, total = generators.draw_parts(key, counts, moes, totals, total_moes, size)
    else:
        if method == "gvf":
            focal = generators.draw_gvf(key, counts, b, size)
        elif method == "distance":
            focal = generators.draw_distance(key, counts, moes, size)
            # The totals must follow the spread that the parts have, not the one they aimed at.
            fitted = generators.dirichlet_margins(counts, *generators.fit_distance(counts, moes))
            moes = jnp.where(still, 0, fitted)
        else:
            focal = generators.draw_vre(key, counts, replicates, moes, size)
        if some_flat:  # The replicates of a 0 are all 0, though its margin is not.
            own = generators.draw_moe(flat_key, counts, moes, size)
            focal = jnp.where(replicates.any(1), focal, own)
        total = totals
        if total_moes is not None:
            total = generators.draw_totals(total_key, focal, counts, moes, totals, total_moes)
        if total_moes is not None and total_replicates is not None:
            # The same key gives the same combinations, which keeps part and total correlated.
            joint = generators.draw_vre(key, totals, total_replicates, total_moes, size)
            total = jnp.where(total_replicates.any(1), joint, total)

    gap = jnp.minimum(_GAP, totals / 4)
    kept_total = jnp.maximum(total, jnp.where(still, counts, 4 * gap))
    ceiling = jnp.minimum(kept_total - gap, kept_total * (1 - 4 * jnp.finfo(focal.dtype).eps))
    kept = jnp.clip(focal, gap, ceiling)
    clipped = (kept_total != total) | ((kept != focal) & ~still)
    return kept.T, None if total_moes is None else kept_total.T, clipped.T
