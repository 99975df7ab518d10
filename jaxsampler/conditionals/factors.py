"""One block's cluster factors, from per-cluster sums."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from ..common.errors import InputError
from ..numerics.arguments import public
from ..numerics.clusters import Clusters, cluster_sums
from ..numerics.linear import canonical_normal


@public
def draw_factors(
    key: Array,
    remainder: Float[Array, "item row"],
    loadings: Float[Array, "rank item"],
    precision: Float[Array, "item item"],
    clusters: Clusters,
    active: Bool[Array, " row"] | Bool[Array, ""] | bool = True,
    overrelax: tuple[Float[Array, "rank cluster"], float] | None = None,
) -> Float[Array, "rank cluster"]:
    """Draw `W_c ~ N(V_c α Ω Σ_i r_i, V_c)`, where `V_c = (I + n_c α Ω αᵀ)⁻¹`.

    `remainder` is `r = Z − Bᵀx`. The sums and counts run over a cluster's active rows.
    With `overrelax=(current, ρ)`, the draw has correlation `−ρ` with the current factors.
    """
    if len(clusters.codes) != remainder.shape[1]:
        raise InputError(
            f"remainder has shape {remainder.shape}, but clusters has {len(clusters.codes)} rows. "
            "Make it (item, row)."
        )
    current, strength = overrelax or (0.0, 0.0)
    weights = loadings @ precision
    rows = jnp.concatenate([weights @ remainder, jnp.ones_like(remainder[:1])])
    sums = cluster_sums(jnp.where(active, rows, 0), clusters).T
    identity = jnp.eye(len(loadings), dtype=loadings.dtype)
    posterior = identity + sums[:, -1, None, None] * (weights @ loadings.T)
    noise = (1 - strength**2) ** 0.5 * jax.random.normal(key, sums[:, :-1].shape, loadings.dtype)
    return canonical_normal(noise, posterior, (1 + strength) * sums[:, :-1]).T - strength * current
