"""Is there a disparity over all sites together, and is it the same at each?

With full counts these are Mantel and Haenszel's risk ratio and test, and Breslow and Day's test.
The error of an estimated population is added to each, judged at the ratio being tested.
"""

import numpy as np
import pandas as pd
from scipy import special

from ..maths.arrays import divide
from ..maths.two_samples import fitted_shares
from ..tables.precision import variance_of_sum
from ..tables.sites import Sites

_Z95 = float(special.ndtri(0.975))
_WIDEST = 20.0  # The log of a ratio that stands for 0, or for no limit.


def overall_finding(sites: Sites) -> pd.Series:
    """Return the common risk ratio with its 95% interval, and both tests."""
    used, peopled = sites.testable, sites.population > 0
    f, n, F, N = (values[used] for values in sites.counts)
    size, area = sites.sample_size[used], F / N
    # Clients can be told from the other residents only in a full count that has room for them.
    counted = np.isinf(size) & (f <= F) & (n - f <= N - F) & (N > 1)
    for_focal, for_other = (f * (1 - area)).sum(), ((n - f) * area).sum()

    def variance(ratio: float, of_counted: np.ndarray) -> float:
        """That of `for_focal - ratio * for_other`, which is centred on 0 at the true ratio."""
        clients, fitted = fitted_shares(f / n, area, n / size, ratio)
        spread, errors = fitted * (1 - fitted), np.zeros(len(used))
        errors[used] = n * (clients + ratio * (1 - clients)) * np.sqrt(spread / size)
        chance = ratio * np.where(counted, of_counted, n * spread).sum()
        return chance + variance_of_sum(sites, errors)

    binomial = n * area * (1 - area)
    greenland_robins = binomial - f * (n - f) / N
    hypergeometric = binomial * (N - n) / np.maximum(N - 1, 1)
    ratio = divide(for_focal, for_other)

    def limit(side: int) -> float:
        """The furthest ratio that is not rejected, which exists even with no focal client."""
        far, near = side * _WIDEST, np.log((for_focal + 1e-6) / (for_other + 1e-6))
        for _ in range(30):
            middle = (far + near) / 2
            gap = for_focal - np.exp(middle) * for_other
            rejected = gap**2 > _Z95**2 * variance(np.exp(middle), greenland_robins)
            far, near = (middle, near) if rejected else (far, middle)
        return float(np.exp(far)) if abs(far) < _WIDEST else 0.0 if side < 0 else np.inf

    score = divide(for_focal - for_other, np.sqrt(variance(1, hypergeometric)))
    rest = np.where(counted, N - n, size)
    rest_share = np.where(counted, divide(F - f, rest), area)
    breslow_day, adjusted = _heterogeneity(f, n, rest_share, rest)
    return pd.Series(
        {
            "observed": sites.focal_clients[peopled].sum(),
            "expected": divide(sites.clients * sites.focal_population, sites.population)[
                peopled
            ].sum(),
            "risk_ratio": ratio,
            "risk_ratio_low": limit(-1) if used.any() else np.nan,
            "risk_ratio_high": limit(1) if used.any() else np.nan,
            "p_value": 2 * special.ndtr(-abs(score)),
            "heterogeneity_p_value": breslow_day,
            "heterogeneity_p_value_adjusted": adjusted,
            "sites": used.sum(),
        },
        dtype=float,
    )


def _heterogeneity(
    f: np.ndarray, n: np.ndarray, share: np.ndarray, size: np.ndarray
) -> tuple[float, float]:
    """Compare each site's clients with `size` others, at the ratio of odds common to all sites.

    Returns Breslow and Day's p-value, and one that allows for sites with few expected clients of a
    group, whose terms vary more than the chi-square distribution has it.
    """
    weight = divide(n, size)
    both = (size > 0) & ((f > 0) | (share > 0)) & ((f < n) | (share < 1))
    f, n, share, weight = f[both], n[both], share[both], weight[both]
    ratio = divide((f * (1 - share) / (1 + weight)).sum(), ((n - f) * share / (1 + weight)).sum())
    if len(f) < 2 or not ratio > 0:
        return np.nan, np.nan
    clients, others = fitted_shares(f / n, share, weight, ratio)
    variance = n / (1 / (clients * (1 - clients)) + weight / (others * (1 - others)))
    statistic, freedom = ((f - n * clients) ** 2 / variance).sum(), len(f) - 1
    scale = max(1, 1 + (1 / variance - 6 / n).sum() / (2 * freedom))
    return special.chdtrc(freedom, statistic), special.chdtrc(freedom / scale, statistic / scale)
