"""Bounds and p-values that also allow for chance in a site's few clients.

The clients' focal share has its exact (Clopper-Pearson) interval, and the area's share has its
percentiles over tables. The two errors are independent, so they add in squares: their half-widths
are the axes of an ellipse around the two shares, and a metric's bounds are its extremes on that
ellipse. With no error in the population this is the exact interval; with very many clients it is
the published one. Both metrics flag a site when the ellipse misses the line of equal shares.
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


def tail_level(num_tables: int, low: float, high: float) -> float:
    """The most extreme level that the tables estimate well: ten of them lie beyond it."""
    return min(10 / num_tables, low, 1 - high)


def chance_bounds(sites: Sites, share: Ordered, low: float, high: float) -> dict[str, np.ndarray]:
    """Return the chance bounds and flags of both compared metrics."""
    f, n = sites.focal_clients, sites.clients
    observed, area = divide(f, n), share.quantile(0.5)
    least = np.where(f > 0, special.betaincinv(f, n - f + 1, low), observed)
    most = np.where(f < n, special.betaincinv(f + 1, n - f, high), observed)

    def arc(client_end: np.ndarray, area_level: float) -> tuple[np.ndarray, int, np.ndarray, int]:
        clients = observed + (client_end - observed) * np.cos(_ANGLES)
        return clients, 1, area + (share.quantile(area_level) - area) * np.sin(_ANGLES), 1

    columns: dict[str, np.ndarray] = {}
    for name, (metric, reference) in metrics.COMPARED.items():
        # At the end of the lower arc an all-focal site has no risk ratio; `fmin` passes over it.
        lower = np.fmin.reduce(metric(*arc(least, 1 - low)))
        upper = metric(*arc(most, 1 - high)).max(0)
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
    observed, area = divide(f, n), share.quantile(0.5)
    over = observed > area
    gap = abs(observed - area)

    def reach(level_over: float, level_under: float) -> tuple[np.ndarray, np.ndarray]:
        end = np.where(over, share.quantile(1 - level_over), share.quantile(level_under))
        return -special.ndtri(np.where(over, level_over, level_under)), abs(end - area)

    tail = tail_level(share.num_tables, low, high)
    (near_z, near), (far_z, far) = reach(low, 1 - high), reach(tail, tail)
    slope = np.where(far_z > near_z + 1e-9, divide(far - near, far_z - near_z), near / near_z)

    below, above = np.zeros_like(gap), np.full_like(gap, _LARGEST_Z)
    for _ in range(45):
        z = (below + above) / 2
        area_axis = np.where(z < near_z, near * z / near_z, near + slope * (z - near_z))
        client_axis = np.sqrt(np.maximum(gap**2 - area_axis**2, 0))
        chance = np.where(
            over,
            special.betainc(f, n - f + 1, np.clip(observed - client_axis, 0, 1)),
            special.betainc(n - f, f + 1, np.clip(1 - observed - client_axis, 0, 1)),
        )
        misses = chance < special.ndtr(-z)
        below, above = np.where(misses, z, below), np.where(misses, above, z)
    testable = (n > 0) & (area > 0) & (area < 1)
    return np.where(testable, 2 * special.ndtr(-below), np.nan)


def q_values(p: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg adjusted p-values, over the sites that could be tested."""
    # Not scipy.stats.false_discovery_control: importing it takes longer than a whole analysis.
    q = np.full(p.size, np.nan)
    order = np.argsort(p, axis=None)[: np.count_nonzero(~np.isnan(p))]
    scaled = p.ravel()[order] * len(order) / np.arange(1, len(order) + 1)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q.reshape(p.shape)
