"""The passes over rows in the item loops, each in the form that its platform runs fastest.

A CPU wants plain products, one block at a time: its thin matrix products are ten times slower.
A GPU wants few launches: one product for all blocks, and sums that fuse with their neighbours.
Rows of different blocks stay in separate arrays, since XLA does not vectorise across a stack.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

Rows = Sequence[Float[Array, " row"]] | Float[Array, "_ row"]
"""A vector for each block."""

TILE = 256
"""A GPU runs fastest on a multiple of this many rows."""

_P = ParamSpec("_P")
_T = TypeVar("_T")


def full_precision(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Trace `function` with true float32 matrix products; a GPU's default keeps only 10 bits."""

    @wraps(function)
    def traced(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        # A CPU's default is exact already, and "highest" would stop it vectorising the sums.
        precision = "default" if jax.default_backend() == "cpu" else "highest"
        with jax.default_matmul_precision(precision):
            return function(*args, **kwargs)

    return traced


def by_platform(*arguments: Any, cpu: Callable[..., _T], default: Callable[..., _T]) -> _T:
    """As `lax.platform_dependent`, but where there is only a CPU, the other form is not traced."""
    if jax.default_backend() == "cpu":
        return cpu(*arguments)
    return lax.platform_dependent(*arguments, cpu=cpu, default=default)


def _long_product(left: Array, right: Array) -> Array:
    """Return `left @ right.T` over many rows, in tiles, or one GPU core would do it all."""
    rows = left.shape[-1]
    left, right = (
        x.reshape(*x.shape[:-1], -1, rows if rows % TILE else TILE) for x in (left, right)
    )
    others = "p" if right.ndim == 3 else "kp"
    ours = "k" if left.ndim == 3 else "kj"
    return jnp.einsum(f"{ours}tn,{others}tn->t{ours}p", left, right).sum(axis=0)


def fused(weights: Float[Array, " term"], matrix: Float[Array, "term row"]) -> Array:
    """Return a weighted sum of very few rows, as arithmetic that joins its neighbours' pass."""
    return sum((weights[k] * matrix[k] for k in range(1, len(weights))), weights[0] * matrix[0])


def combine(weights: Float[Array, " term"], matrix: Float[Array, "term row"]) -> Array:
    """Return a weighted sum of a few rows."""
    return by_platform(weights, matrix, cpu=jnp.matmul, default=fused)


def correlate(values: Float[Array, " row"], matrix: Float[Array, "term row"]) -> Array:
    """Return the dot product of `values` with each of the matrix's rows."""
    return by_platform(matrix, values, cpu=jnp.matmul, default=lambda m, v: jnp.sum(m * v, axis=1))


def weigh(weights: Float[Array, " term"], matrix: Float[Array, "term row"]) -> Array:
    """Return a weighted sum of many short rows."""
    return by_platform(
        weights, matrix, cpu=jnp.matmul, default=lambda w, m: jnp.sum(w[:, None] * m, axis=0)
    )


def combine_shared(weights: Float[Array, "block term"], matrix: Float[Array, "term row"]) -> Rows:
    """As `combine`, for each block, with one matrix that all blocks and chains share."""
    return by_platform(
        weights,
        matrix,
        cpu=lambda w, m: [jnp.matmul(own, m) for own in w],
        default=lambda w, m: list(jnp.matmul(w, m)),
    )


def _with_intercepts(products: Array, values: Sequence[Array] | Array) -> Array:
    """Append the products of blocks that use only the design's first row, which is of ones."""
    if not len(values):
        return products
    sums = jnp.stack([jnp.sum(own, axis=-1, keepdims=True) for own in values])
    return jnp.concatenate([products, jnp.where(jnp.arange(products.shape[-1]) == 0, sums, 0)])


def correlate_shared(values: Rows, design: Float[Array, "term row"]) -> Float[Array, "block term"]:
    """As `correlate`, for each block, with the design that all chains share."""
    return by_platform(
        values,
        design,
        cpu=lambda v, m: jnp.stack([jnp.matmul(m, own) for own in v]),
        default=lambda v, m: _long_product(jnp.stack(v), m),
    )


def correlate_own(values: Rows, matrices: Sequence[Array]) -> list[Array]:
    """As `correlate`, for each of several vectors, with a matrix of its own."""

    def one_launch(v: Rows, m: Sequence[Array]) -> list[Array]:
        most = max(map(len, m))
        terms = tuple(jnp.pad(x, [(0, most - len(x)), (0, 0)]) for x in map(jnp.multiply, m, v))
        zeros = (jnp.zeros((), v[0].dtype),) * len(v)
        sums = lax.reduce(terms, zeros, lambda a, b: tuple(map(jnp.add, a, b)), (1,))
        return [total[: len(own)] for total, own in zip(sums, m, strict=True)]

    return by_platform(
        values, matrices, cpu=lambda v, m: list(map(jnp.matmul, m, v)), default=one_launch
    )


def own_pass(values: _T) -> _T:
    """End a fused loop here on a CPU, which cannot vectorise a long formula of many inputs."""
    return by_platform(values, cpu=lax.optimization_barrier, default=lambda x: x)


def over_items(values: Float[Array, "item row"]) -> Array:
    """Sum a few rows. On a CPU, XLA's own sum can take ten times as long as this product."""
    return combine(jnp.ones(len(values), values.dtype), values)


def replace_row(matrix: Array, row: Array, index: Array | int) -> Array:
    """Write one row in place."""
    return lax.dynamic_update_index_in_dim(matrix, row, index, 0, allow_negative_indices=False)


def cross_products(
    values: Float[Array, "block own row"], design: Float[Array, "term row"], sloped: int
) -> tuple[Float[Array, "block own term"], Float[Array, "block own own"]]:
    """Return each block's products of `values` with the design, and with themselves."""

    def by_row(v: Array, m: Array) -> tuple[Array, Array]:
        def block(own: Array, whole: bool) -> tuple[Array | None, Array]:
            return lax.map(lambda row: (m @ row if whole else None, own @ row), own)

        shared, inner = zip(*(block(own, k < sloped) for k, own in enumerate(v)), strict=True)
        return jnp.stack(shared[:sloped]), jnp.stack(inner)

    shared, inner = by_platform(
        values,
        design,
        cpu=by_row,
        default=lambda v, m: (_long_product(v[:sloped], m), _long_product(v, v)),
    )
    return _with_intercepts(shared, values[sloped:]), inner
