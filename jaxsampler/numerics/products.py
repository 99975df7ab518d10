"""The passes over rows in the item loops, each in the form that its platform runs fastest.

A CPU wants plain products, one block at a time: its thin matrix products are ten times slower.
A GPU wants few launches: one product for all blocks, and sums that fuse with their neighbours.
Rows of different blocks stay in separate arrays, since XLA does not vectorise across a stack.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

Rows = Sequence[Float[Array, " row"]]
"""A vector for each block."""

TILE = 256
"""A GPU runs fastest on a multiple of this many rows."""


def _long_product(left: Array, right: Array) -> Array:
    """Return `left @ right.T` over many rows, in tiles, or one GPU core would do it all."""
    rows = left.shape[-1]
    left, right = (
        x.reshape(*x.shape[:-1], -1, rows if rows % TILE else TILE) for x in (left, right)
    )
    others = "p" if right.ndim == 3 else "kp"
    ours = "k" if left.ndim == 3 else "kj"
    return jnp.einsum(f"{ours}tn,{others}tn->t{ours}p", left, right).sum(axis=0)


def combine(weights: Float[Array, " term"], matrix: Float[Array, "term row"]) -> Array:
    """Return a weighted sum of a few rows."""

    def fused(w: Array, m: Array) -> Array:
        return sum((w[k] * m[k] for k in range(1, len(w))), w[0] * m[0])

    return lax.platform_dependent(weights, matrix, cpu=jnp.matmul, default=fused)


def correlate(values: Float[Array, " row"], matrix: Float[Array, "term row"]) -> Array:
    """Return the dot product of `values` with each of the matrix's rows."""
    return lax.platform_dependent(
        matrix, values, cpu=jnp.matmul, default=lambda m, v: jnp.sum(m * v, axis=1)
    )


def weigh(weights: Float[Array, " term"], matrix: Float[Array, "term row"]) -> Array:
    """Return a weighted sum of many short rows."""
    return lax.platform_dependent(
        weights, matrix, cpu=jnp.matmul, default=lambda w, m: jnp.sum(w[:, None] * m, axis=0)
    )


def combine_shared(weights: Float[Array, "block term"], matrix: Float[Array, "term row"]) -> Rows:
    """As `combine`, for each block, with one matrix that all blocks and chains share."""
    return lax.platform_dependent(
        weights,
        matrix,
        cpu=lambda w, m: [jnp.matmul(own, m) for own in w],
        default=lambda w, m: list(jnp.matmul(w, m)),
    )


def correlate_shared(values: Rows, matrix: Float[Array, "term row"]) -> Float[Array, "block term"]:
    """As `correlate`, for each block, with one matrix that all blocks and chains share."""
    return lax.platform_dependent(
        values,
        matrix,
        cpu=lambda v, m: jnp.stack([jnp.matmul(m, own) for own in v]),
        default=lambda v, m: _long_product(jnp.stack(v), m),
    )


def correlate_own(values: Rows, matrices: Sequence[Array]) -> Float[Array, "block term"]:
    """As `correlate`, for each block, with a matrix of its own."""

    def one_launch(v: Rows, m: Sequence[Array]) -> Sequence[Array]:
        terms = tuple(map(jnp.multiply, m, v))
        zeros = (jnp.zeros((), v[0].dtype),) * len(v)
        return list(lax.reduce(terms, zeros, lambda a, b: tuple(map(jnp.add, a, b)), (1,)))

    return jnp.stack(
        lax.platform_dependent(
            values, matrices, cpu=lambda v, m: list(map(jnp.matmul, m, v)), default=one_launch
        )
    )


def own_pass(values: Array) -> Array:
    """End a fused loop here on a CPU, which cannot overlap rows across a very long formula."""
    return lax.platform_dependent(values, cpu=lax.optimization_barrier, default=lambda x: x)


def replace_row(matrix: Array, row: Array, index: Array) -> Array:
    """Write one row in place."""
    return lax.dynamic_update_index_in_dim(matrix, row, index, 0, allow_negative_indices=False)


def cross_products(
    values: Float[Array, "block own row"], matrix: Float[Array, "term row"]
) -> tuple[Float[Array, "block own term"], Float[Array, "block own own"]]:
    """Return each block's products of `values` with the shared matrix, and with themselves."""

    def by_row(v: Array, m: Array) -> tuple[Array, Array]:
        blocks = [lax.map(lambda row, own=own: (m @ row, own @ row), own) for own in v]  # type: ignore[misc]
        shared, inner = zip(*blocks, strict=True)
        return jnp.stack(shared), jnp.stack(inner)

    return lax.platform_dependent(
        values, matrix, cpu=by_row, default=lambda v, m: (_long_product(v, m), _long_product(v, v))
    )
