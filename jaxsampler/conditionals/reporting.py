"""How reporting depends on a person's other answers.

The *history* is what was recorded before an item. It is observed, so it only offsets each cell.
The *tie* is the log of the person's number of true "yes" answers, a predictor of the report block
that is not observed. So an item's true answer also moves the other items' report latents, and they
are evidence on it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from ..numerics.signs import MISSING, NO, Tilt, all_positive

HISTORY_TERMS = ("any earlier yes", "log earlier yes")
TIE_TERM = "log true yes"
LIFT = 30
"""Added to a report latent's `η`, it makes that latent's sign certain, as in a trusted cell."""


class Reporting(NamedTuple):
    """What sets the report block apart when latents are drawn."""

    block: int
    exempt: Bool[Array, "item row"] | None
    """The cells of suspect rows that are trusted."""
    tie: Float[Array, " item"] | None
    """Each item's coefficient on the tie."""


def log_count(count: Any) -> Any:
    """Return the log of a count of "yes" answers, taking none as one. For NumPy or JAX."""
    xp = count.__array_namespace__()
    return xp.log(xp.maximum(count, 1))


def count_earlier(yes: Any) -> Any:
    """Return the number of "yes" before each item, from floats with items on the last axis."""
    return yes.cumsum(axis=-1) - yes


def history(earlier: Any) -> list[Any]:
    """Return the `HISTORY_TERMS` of a float count of earlier recorded "yes" answers."""
    return [(earlier > 0).astype(earlier.dtype), log_count(earlier)]


def true_yes(latents: Sequence[Array] | Array, block: int) -> Array:
    """Return 1 for a true "yes", and 0 otherwise.

    An unanswered question counts too. If it did not, a follow-up would raise the tie only where its
    filter was reported, and so seem to explain that.
    """
    return all_positive([own for k, own in enumerate(latents) if k != block]).astype(
        latents[0].dtype
    )


def as_conditioned(
    answers: Int[Array, " row"], exempt: Array | None, tied: Array | None
) -> tuple[Int[Array, " row"], Array | int]:
    """Return one item's answers as the sign rule is to take them, and what to add to report `η`.

    In the rows that are `tied`, a missing answer acts as a "no" that reporting always explains,
    which leaves the truth open to the tie's evidence.
    """
    lift = 0 if exempt is None else LIFT * exempt
    if tied is None:
        return answers, lift
    unanswered = tied & (answers == MISSING)
    return jnp.where(unanswered, NO, answers), jnp.where(unanswered, -LIFT, lift)


def tie_if_yes(others: Float[Array, " row"]) -> tuple[Float[Array, " row"], Float[Array, " row"]]:
    """Return the tie if this item is a true "yes", and how much lower it is if not."""
    value = log_count(others + 1)
    return value, value - log_count(others)


def tie_weights(precision: Array, tie: Array, item: Array) -> Float[Array, " item"]:
    """Return `a = Σ₋ⱼ⁻¹ λ₋ⱼ`, with 0 for the item itself."""
    row = precision[item]
    weights = precision @ tie - row * (row @ tie) / row[item]
    return jnp.where(jnp.arange(len(tie)) == item, 0, weights)


def tilt(block: int, step: Array, evidence: Array, strength: Array) -> Tilt:
    """Return the odds that the other items' report latents give for a true "yes".

    `evidence` is `aᵀe`, for their residuals `e` if it is one, and `strength` is `aᵀλ`.
    """
    return Tilt(block, jnp.exp(step * (evidence + 0.5 * step * strength)))
