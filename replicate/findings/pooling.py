"""Site ratios that borrow strength from each other, by a hierarchical model.

    log ratio of a site ~ centre + spread × Student t(4)
    centre ~ N(0, 2.5²),  spread² ~ Gamma(3/4, rate 1/2)

Given its ratio, a site's focal clients are binomial, with the area's share known or sampled. The
heavy tails let one site stand far from the rest, and the spread's prior, which vanishes at 0,
keeps a few sites from being taken as identical.

Everything is summed on grids, so no random numbers are drawn: ratios on one grid that is finest
near the overall ratio, and centre and spread on a second, which closes in on their
posterior.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from jaxsampler.common.cores import in_background

from ..maths.two_samples import fitted_shares
from ..tables.sites import Sites

_NODES, _OWN_NODES, _CENTRES, _SPREADS = 256, 64, 20, 16
_REACH, _LARGEST_SPREAD = 12.0, 4.0  # In log ratios.
_ZOOMS = 5
_NEGLIGIBLE = 9.0  # A fall in log density.
_dot = partial(jnp.matmul, precision="highest")


def start_pooling(sites: Sites, low: float, high: float) -> Callable[[], dict[str, np.ndarray]]:
    """Return a call for each site's posterior median, and its quantiles at `low` and `high`.

    Until that is made, the program compiles on another core.
    """
    used, names = sites.testable, [f"risk_ratio_pooled{end}" for end in ("", "_low", "_high")]
    ratios = np.full((3, len(used)), np.nan)
    if not used.any():
        return lambda: dict(zip(names, ratios, strict=True))
    f, n, F, N = (values[used] for values in sites.counts)
    sides = (f * (1 - F / N)).sum() + 0.5, ((n - f) * F / N).sum() + 0.5
    rows = np.stack([f / n, n, F / N, n / sites.sample_size[used]])
    # Sites without clients pad the rows to one of a few sizes, each compiled once.
    step = max(64, 2 ** (len(f).bit_length() - 3))
    padding = np.tile([[0.5], [0], [0.5], [0]], -len(f) % step)
    arguments = (
        np.hstack([rows, padding]),
        np.log(sides[0] / sides[1]),
        np.sqrt(1 / sides[0] + 1 / sides[1]),
        np.array([0.5, low, high]),
    )
    program = in_background(_posterior_quantiles.lower(*arguments).compile)

    def finish() -> dict[str, np.ndarray]:
        ratios[:, used] = np.exp(np.asarray(program.result()(*arguments), float)[: len(f)].T)
        return dict(zip(names, ratios, strict=True))

    return finish


@jax.jit
def _posterior_quantiles(
    rows: Float[Array, "4 site"], middle: Array, error: Array, levels: Float[Array, " level"]
) -> Float[Array, "site level"]:
    """`middle` and `error` are a rough overall log ratio and its standard error."""
    end = jnp.arcsinh(_REACH / error)

    def at(place: Array) -> Array:
        """The log ratio at a place on the grid, from 0 to 1."""
        return middle + error * jnp.sinh((2 * place - 1) * end)

    def slope(place: Array) -> Array:
        return 2 * end * error * jnp.cosh((2 * place - 1) * end)

    places = jnp.asarray(np.linspace(0, 1, _NODES))
    nodes = at(places)
    cell = slope(places) / _NODES
    likelihood = _likelihood(rows, nodes)

    def weigh(window: Array) -> tuple[Array, Array, Array]:
        """Each pair's prior over the nodes, each site's evidence for it, and its log posterior."""
        place = _across(window[0], _CENTRES)[:, None, None]
        root = _across(window[1], _SPREADS)[:, None]
        centre, width = at(place), slope(place) * (window[0, 1] - window[0, 0]) / _CENTRES
        spread = _LARGEST_SPREAD * root**2
        # No narrower than either grid, which would leave gaps between the priors.
        scale = jnp.maximum(spread, 0.5 * jnp.maximum(width, slope(place) / _NODES))
        prior = cell * lax.rsqrt(1 + ((nodes - centre) / scale) ** 2 / 4) ** 5
        prior = (prior / prior.sum(-1, keepdims=True)).reshape(-1, _NODES)
        evidence = _dot(likelihood, prior.T) + 1e-30
        hyper = jnp.log(width * (root + 1e-3) ** 2) - (centre / 2.5) ** 2 / 2 - spread**2 / 2
        return prior, evidence, jnp.log(evidence).sum(0) + hyper.ravel()

    def zoom(_: int, state: tuple[Array, tuple]) -> tuple[Array, tuple]:
        window, weighed = state[0], weigh(state[0])
        kept = (weighed[2] > weighed[2].max() - _NEGLIGIBLE).reshape(_CENTRES, _SPREADS)
        spans = jnp.stack([_span(kept.any(1)), _span(kept.any(0))])
        return jnp.clip(window[:, :1] + spans * jnp.diff(window), 0, 1), weighed

    whole = jnp.array([[0.0, 1], [0, 1]])
    unset = jax.tree.map(jnp.zeros_like, jax.eval_shape(weigh, whole))
    _, (prior, evidence, log_posterior) = lax.fori_loop(0, _ZOOMS, zoom, (whole, unset))
    # What all the other sites say about each site's ratio.
    borrowed = _dot(jax.nn.softmax(log_posterior) / evidence, prior)

    def quantiles(row: Array, borrowed: Array, likelihood: Array) -> Array:
        """Sum again on a grid of the site's own, as its posterior can be narrower than a cell."""
        mass = borrowed * likelihood
        own = _across(jnp.clip(_span(mass > mass.max() * jnp.exp(-_NEGLIGIBLE)), 0, 1), _OWN_NODES)
        node, part = jnp.divmod(own * (_NODES - 1), 1)
        left, right = (borrowed.at[node.astype(int) + i].get(mode="clip") for i in (0, 1))
        density = (left + part * (right - left)) * _likelihood(row, at(own))
        steps = density[1:] + density[:-1]
        # How much of each step lies under each level.
        before = _dot(steps, np.triu(np.ones((len(steps),) * 2), 1))
        under = jnp.clip((levels[:, None] * steps.sum() - before) / (steps + 1e-30), 0, 1)
        return at(own[0] + (own[1] - own[0]) * under.sum(1))

    return jax.vmap(quantiles)(rows.T, borrowed, likelihood)


def _across(ends: Array, count: int) -> Array:
    return ends[0] + (ends[1] - ends[0]) * np.linspace(0, 1, count)


def _span(kept: Array) -> Array:
    """From just before the first point kept to just after the last, on a grid from 0 to 1."""
    places, margin = np.linspace(0, 1, len(kept)), 1.5 / (len(kept) - 1)
    return jnp.stack(
        [jnp.where(kept, places, 1).min() - margin, jnp.where(kept, places, 0).max() + margin]
    )


def _likelihood(
    rows: Float[Array, "4 *site"], log_ratios: Float[Array, " node"]
) -> Float[Array, "*site node"]:
    """The chance of a site's focal clients, given the focal total of clients and sample together.

    Conditioning removes the area's unknown share. The slope of the log is observed less fitted
    clients, and it is summed outward from its peak, as large counts would cancel in float32.
    """
    observed, clients, area, weight = rows[..., None]
    fitted, fitted_area = fitted_shares(observed, area, weight, jnp.exp(log_ratios))
    slope = clients * (observed - fitted)
    rise = (slope[..., 1:] + slope[..., :-1]) / 2 * jnp.diff(log_ratios)
    # Running sums as products, which compile in a fraction of the time.
    later = np.tril(np.ones((rise.shape[-1], len(log_ratios))))
    fall = _dot(jnp.maximum(rise, 0), later) - _dot(jnp.minimum(rise, 0), 1 - later)
    # The saddlepoint factor, without which the ratios of small areas would be biased.
    information = weight * fitted * (1 - fitted) + fitted_area * (1 - fitted_area) + 1e-12
    return jnp.exp(-fall) * jnp.sqrt(information / information.max(-1, keepdims=True))
