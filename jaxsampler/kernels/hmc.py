"""Hamiltonian Monte Carlo that makes no error on a normal target of the expected curvature.

A rotation by `h` is three shears: `tan(h/2)`, `sin h`, `tan(h/2)`. Leapfrog with those as its kick
and drift is still reversible and keeps volume, but now only the target's departure from that
normal causes rejections. Two or three steps then do for a quarter turn, an independent draw.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ..numerics.products import Rows, correlate, own_pass, weigh


class Point(NamedTuple):
    """A position, with its log likelihood by row, its posterior's gradient and its predictors.

    The rows are differenced before they are summed: a float32 sum over a million rows is too
    coarse for a Metropolis test.
    """

    position: Array
    log_terms: Array
    gradient: Array
    eta: Rows


def propose(
    evaluate: Callable[[Array], Point],
    position: Array,
    momentum: Array,
    root: Array,
    angle: Array,
    num_steps: Array | int,
) -> tuple[Point, Point, Array, Array]:
    """Return a trajectory's start and end, and its gains in log likelihood and in kinetic energy.

    `root rootᵀ` is the expected covariance, and `angle` the rotation in each step.
    """
    kick, drift = jnp.tan(angle / 2), jnp.sin(angle)

    def leapfrog(step: Array, carry: tuple[Point, Array]) -> tuple[Point, Array]:
        point, velocity = carry
        point = evaluate(point.position + drift * correlate(velocity, root))
        # A step's last kick and the next step's first are made as one.
        kicks = jnp.where(step + 1 < num_steps, 2 * kick, kick)
        return point, velocity + kicks * weigh(point.gradient, root)

    start = evaluate(position)
    velocity = momentum + kick * weigh(start.gradient, root)
    end, velocity = lax.fori_loop(0, num_steps, leapfrog, (start, velocity))
    gain = jnp.sum(own_pass(end.log_terms - start.log_terms))
    return start, end, gain, 0.5 * jnp.sum(velocity**2 - momentum**2)
