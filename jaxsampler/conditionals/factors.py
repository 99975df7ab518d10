"""One block's cluster factors, from per-cluster sums."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float

from ..model.arrays import Clusters, full_precision

_FAN = 16


def index_clusters(codes: np.ndarray) -> Clusters:
    """Prepare cluster codes (from 0, with no gaps) for `cluster_sums`.

    A scatter-add on a GPU adds in a different order on every run. These tables instead gather up
    to 16 values of one cluster at a time, level by level, until one sum a cluster is left.
    """
    count = int(codes.max()) + 1
    owner, length = np.asarray(codes), len(codes)
    tables: list[np.ndarray] = []
    while not tables or len(owner) > count:
        sizes = np.bincount(owner)
        groups = -(-sizes // _FAN)
        order = np.argsort(owner, kind="stable")
        place = np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner[order]]
        group = (np.cumsum(groups) - groups)[owner[order]] + place // _FAN
        # Padding to the most groups possible keeps the shape the same for similar data.
        length = count if groups.max() == 1 else length // _FAN + count
        table = np.full((_FAN, length), -1, np.int32)
        table[place % _FAN, group] = order
        tables.append(table)
        owner = np.repeat(np.arange(count), groups)
    return Clusters(np.asarray(codes, np.int32), tuple(tables))  # type: ignore[arg-type]


def cluster_sums(
    values: Float[Array, "... row"], clusters: Clusters
) -> Float[Array, "... cluster"]:
    """Sum the last axis within each cluster."""
    for table in clusters.tables:
        values = jnp.sum(jnp.where(table >= 0, values[..., table], 0), axis=-2)
    return values


def draw_canonical(noise: Array, precision: Array, shift: Array) -> Array:
    """Turn standard normal `noise` into a draw from `N(precision⁻¹ shift, precision⁻¹)`."""
    lower = lax.linalg.cholesky(precision, symmetrize_input=False)
    whitened = solve_triangular(lower, shift[..., None], lower=True) + noise[..., None]
    return solve_triangular(lower, whitened, lower=True, trans="T")[..., 0]


@full_precision
def draw_factors(
    key: Array,
    remainder: Float[Array, "item row"],
    loadings: Float[Array, "rank item"],
    precision: Float[Array, "item item"],
    clusters: Clusters,
    active: Array | bool = True,
    overrelax: tuple[Float[Array, "rank cluster"], float] | None = None,
) -> Float[Array, "rank cluster"]:
    """Draw `W_c ~ N(V_c α Ω Σ_i r_i, V_c)`, where `V_c = (I + n_c α Ω αᵀ)⁻¹`.

    `remainder` is `r = Z − Bᵀx`. The sums and counts run over a cluster's active rows.
    With `overrelax=(current, ρ)`, the draw has correlation `−ρ` with the current factors.
    """
    current, reflection = overrelax or (0.0, 0.0)
    weights = loadings @ precision
    rows = jnp.concatenate([weights @ remainder, jnp.ones_like(remainder[:1])])
    sums = cluster_sums(jnp.where(active, rows, 0), clusters).T
    identity = jnp.eye(len(loadings), dtype=loadings.dtype)
    posterior = identity + sums[:, -1, None, None] * (weights @ loadings.T)
    noise = jax.random.normal(key, sums[:, :-1].shape, loadings.dtype)
    draw = draw_canonical(
        (1 - reflection**2) ** 0.5 * noise, posterior, (1 + reflection) * sums[:, :-1]
    )
    return draw.T - reflection * current
