"""Point metrics, and the published bounds, which allow for error in the population only."""

from functools import partial

import numpy as np

from .. import metrics
from ..tables.percentiles import Ordered
from ..tables.sites import Sites

_ROUNDING = 1e-12  # An exactly proportional site must not be flagged for the last bit of a float.


def point_metrics(sites: Sites) -> dict[str, np.ndarray]:
    """Return the six metrics, and why any of them is undefined."""
    f, n, F, N = sites.counts
    reasons = {
        "no clients": n == 0,
        "population is 0": N == 0,
        "focal population is 0": (F == 0) & (N > 0),
        "all residents are focal": (F == N) & (N > 0),
        "all clients are focal": (f == n) & (n > 0),
    }
    applies = np.column_stack(list(reasons.values()))
    return {
        "composition": metrics.composition(f, n),
        "area_composition": metrics.composition(F, N),
        "relative_difference": metrics.relative_difference(f, n, F, N),
        "risk": metrics.risk(f, F),
        "comparison_risk": metrics.comparison_risk(f, n, F, N),
        "risk_ratio": metrics.risk_ratio(f, n, F, N),
        "undefined_reason": np.array(["; ".join(np.array(list(reasons))[row]) for row in applies]),
    }


def population_bounds(
    sites: Sites, share: Ordered, focal: Ordered, other: Ordered, low: float, high: float
) -> dict[str, np.ndarray]:
    """Return each metric's quantiles over tables at the levels `low` and `high`."""
    f, n = sites.focal_clients, sites.clients
    columns = {
        "area_composition_low": 100 * share.quantile(low),
        "area_composition_high": 100 * share.quantile(high),
    }
    falling = {
        "risk": (focal, partial(metrics.risk, f)),
        "comparison_risk": (other, partial(metrics.risk, n - f)),
        **{
            name: (share, partial(metric, f, n, population=1))
            for name, (metric, _) in metrics.COMPARED.items()
        },
    }
    for name, (ordered, function) in falling.items():
        lower, upper = (ordered.quantile(1 - level, function) for level in (low, high))
        columns |= {f"{name}_low": lower, f"{name}_high": upper}
        if name in metrics.COMPARED:
            columns[f"{name}_flag"] = excludes(lower, upper, metrics.COMPARED[name][1])
    return columns


def excludes(lower: np.ndarray, upper: np.ndarray, reference: float) -> np.ndarray:
    """Whether bounds leave out the reference. An undefined bound leaves out nothing."""
    return (lower > reference + _ROUNDING) | (upper < reference - _ROUNDING)
