"""Bounds and p-values that also allow for chance in a site's few clients.

The clients' focal share has its exact (Clopper-Pearson) interval, and the area's share has the beta
interval of its sample (see `precision`). The two errors are independent, so they add in squares:
their half-widths are the axes of an ellipse around the two shares, and a metric's bounds are its
extremes on that ellipse. With no error in the population this is the exact interval. Both metrics
flag a site when the ellipse misses the line of equal shares.
"""

import numpy as np
from scipy import special

from .. import metrics
from ..maths.arrays import divide
from ..tables.percentiles import Ordered
from ..tables.sites import Sites
from .bounds import excludes

_ANGLES = np.linspace(0, np.pi / 2, 65)[:, None]
_LARGEST_Z = 37.0  # Its normal tail is near the smallest float64.

_KNOTS = np.array([0, 1.2, 2.5, 4.5, 7.5])[:, None]  # Normal scores beyond that of the bounds.
_NEUTRAL = 1 / 3  # The prior count that leaves a beta distribution's median at the estimate.


def _area_reach(
    sites: Sites, upward: np.ndarray, scores: np.ndarray, published: np.ndarray
) -> np.ndarray:
    """How far each area's share may lie from its estimate, at normal `scores`, (score, site).

    The first score is that of the bounds, which reach at least to the `published` share.
    """
    area, size = divide(sites.focal_population, sites.population), sites.sample_size
    start = np.where(upward, area, 1 - area)
    sampled = np.isfinite(size) & sites.testable
    seen, unseen = start[sampled] * size[sampled], (1 - start[sampled]) * size[sampled]
    reach = np.zeros(scores.shape)
    tails = special.ndtr(-scores[:, sampled])
    reach[:, sampled] = (
        special.betainccinv(seen + _NEUTRAL, unseen + _NEUTRAL, tails) - start[sampled]
    )
    reach[0] = np.fmax(reach[0], np.where(upward, published - area, area - published))
    return np.maximum.accumulate(np.clip(reach, 0, 1 - start))


def chance_bounds(sites: Sites, share: Ordered, low: float, high: float) -> dict[str, np.ndarray]:
    """Return the chance bounds and flags of both compared metrics."""
    f, n = sites.focal_clients, sites.clients
    observed, area = divide(f, n), divide(sites.focal_population, sites.population)
    least = np.where(f > 0, special.betaincinv(f, n - f + 1, low), observed)
    most = np.where(f < n, special.betaincinv(f + 1, n - f, high), observed)

    def arc(client_end: np.ndarray, level: float) -> tuple[np.ndarray, int, np.ndarray, int]:
        upward, score = np.full(len(f), level > 0.5), np.full((1, len(f)), special.ndtri(level))
        reach = np.sign(score) * _area_reach(sites, upward, abs(score), share.quantile(level))
        clients = observed + (client_end - observed) * np.cos(_ANGLES)
        return clients, 1, area + reach * np.sin(_ANGLES), 1

    lower_arc, upper_arc = arc(least, 1 - low), arc(most, 1 - high)
    columns: dict[str, np.ndarray] = {}
    for name, (metric, reference) in metrics.COMPARED.items():
        # At the end of the lower arc an all-focal site has no risk ratio; `fmin` passes over it.
        lower = np.fmin.reduce(metric(*lower_arc))
        upper = metric(*upper_arc).max(0)
        columns |= {
            f"{name}_chance_low": lower,
            f"{name}_chance_high": upper,
            f"{name}_chance_flag": excludes(lower, upper, reference),
        }
    return columns


def p_values(sites: Sites, share: Ordered, low: float, high: float) -> np.ndarray:
    """Return the two-sided level at which each site's ellipse first touches equal shares.

    With no error in the population, this is twice the exact binomial tail.
    """
    f, n = sites.focal_clients, sites.clients
    observed, area = divide(f, n), divide(sites.focal_population, sites.population)
    over = observed > area
    gap = abs(observed - area)

    scores = _KNOTS + special.ndtri(np.where(over, 1 - low, high))
    published = np.where(over, share.quantile(1 - low), share.quantile(1 - high))
    reach = np.vstack([np.zeros(len(f)), _area_reach(sites, over, scores, published)])
    scores = np.vstack([np.zeros(len(f)), scores])
    slopes, widths = np.diff(reach, axis=0) / np.diff(scores, axis=0), np.diff(scores, axis=0)
    widths[-1] = np.inf
    seen, unseen = np.where(over, f, n - f), np.where(over, n - f, f)

    below, above = np.zeros_like(gap), np.full_like(gap, _LARGEST_Z)
    for _ in range(45):
        z = (below + above) / 2
        area_axis = (slopes * np.clip(z - scores[:-1], 0, widths)).sum(0)
        client_axis = np.sqrt(np.maximum(gap**2 - area_axis**2, 0))
        chance = special.betainc(seen, unseen + 1, np.clip(divide(seen, n) - client_axis, 0, 1))
        misses = chance < special.ndtr(-z)
        below, above = np.where(misses, z, below), np.where(misses, above, z)
    return np.where(sites.testable, 2 * special.ndtr(-below), np.nan)


def q_values(p: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg adjusted p-values, over the sites that could be tested."""
    # Not scipy.stats.false_discovery_control: importing it takes longer than a whole analysis.
    q = np.full(p.size, np.nan)
    order = np.argsort(p, axis=None)[: np.count_nonzero(~np.isnan(p))]
    scaled = p.ravel()[order] * len(order) / np.arange(1, len(order) + 1)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q.reshape(p.shape)
