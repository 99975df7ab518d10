"""The measures that special-education reporting (IDEA) uses beside the risk ratio."""

from collections.abc import Sequence

import numpy as np

from .. import metrics
from ..tables.settings import Settings
from ..tables.sites import Sites


def idea_measures(sites: Sites, settings: Settings) -> dict[str, np.ndarray]:
    """Return the alternate risk ratio, the E-formula, and the minimum sizes' verdicts."""
    f, n, F, N = sites.counts
    all_f, all_n, all_F, all_N = (x.sum() for x in sites.counts)
    region_enough = all_n - all_f >= settings.min_cell_size and all_N - all_F >= settings.min_n_size
    pooled = metrics.comparison_risk(all_f, all_n, all_F, all_N) if region_enough else np.nan
    reference = settings.reference_risk or pooled
    alternate = metrics.alternate_risk_ratio(f, F, reference)
    focal_enough = (f >= settings.min_cell_size) & (settings.min_n_size <= F)
    others_enough = (n - f >= settings.min_cell_size) & (settings.min_n_size <= N - F)
    applicable = np.where(others_enough, metrics.risk_ratio(f, n, F, N), alternate)
    composition, area = metrics.composition(f, n), metrics.composition(F, N)
    low, high = (metrics.e_formula(area, n, s * settings.e_formula_errors) for s in (-1, 1))
    return {
        "alternate_risk_ratio": alternate,
        "meets_minimum": focal_enough,
        "comparison_meets_minimum": others_enough,
        "idea_risk_ratio": np.where(focal_enough, applicable, np.nan),
        "e_formula_low": low,
        "e_formula_high": high,
        "e_formula_flag": (composition < low) | (composition > high),
    }


def weighted_risk_ratios(groups: Sequence[Sites], make_up: Sequence[float] | None) -> np.ndarray:
    """Return (group, site), or NaN where the groups overlap. People in no group form one more.

    `make_up` is each group's percentage of the state, and by default of all sites' residents.
    """
    hidden = np.any([group.withheld for group in groups], axis=0)
    groups = [group.withhold(hidden, hidden) for group in groups]

    def with_rest(parts: list[np.ndarray], total: np.ndarray) -> np.ndarray:
        rest = total - sum(parts)
        return np.column_stack([*parts, np.where(abs(rest) <= 1e-9 * total, 0, rest)])

    clients = with_rest([group.focal_clients for group in groups], groups[0].clients)
    residents = with_rest([group.focal_population for group in groups], groups[0].population)
    if (clients < 0).any() or (residents < 0).any():
        return np.full((len(groups), len(clients)), np.nan)
    weights = residents.sum(0) if make_up is None else [*make_up, max(0, 100 - sum(make_up))]
    return metrics.weighted_risk_ratio(clients, residents, weights).T[:-1]
