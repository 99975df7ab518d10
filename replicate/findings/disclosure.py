"""What may be published when small counts must stay private.

A site with a small count is left out of the published analysis altogether, so no other site's
figure depends on it. Only the overall finding can still use it, rounded and without its totals.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..tables.sites import Sites
from .record import Findings

_MOST_WITHHELD = 1 / 3


def withhold_small(groups: Sequence[Sites], limit: int) -> list[Sites]:
    """Withhold, in every group, each site where a count under `limit` could be worked out."""
    n, N = groups[0].clients, groups[0].population
    clients = _parts([group.focal_clients for group in groups], n)
    residents = _parts([group.focal_population for group in groups], N)

    def small(counts: np.ndarray) -> np.ndarray:
        return np.asarray(((counts > 1e-6) & (counts < limit)).any(0))

    areas = small(residents)
    hidden = areas | small(clients) | small(residents - clients)
    hidden |= np.any([group.withheld for group in groups], axis=0)
    return [group.withhold(hidden, areas) for group in groups]


def public_findings(whole: Findings, shown: Findings, joins: bool) -> Findings:
    """Complete the analysis of the sites `shown`, from that of the `whole` where it `joins`."""
    overall, metrics = shown.overall, shown.metrics
    # The sites left are those with many clients from the group or none, which is no fair sample.
    if shown.withheld.mean() > _MOST_WITHHELD:
        overall = (overall * np.nan).fillna({"sites": 0})
        metrics = metrics.assign(**dict.fromkeys(metrics.filter(like="pooled"), np.nan))
    overall = rounded_overall(whole.overall) if joins else overall
    return replace(shown, overall=overall, metrics=metrics)


def can_join_overall(groups: Sequence[Sites], hidden: np.ndarray, limit: int) -> bool:
    """Whether the `hidden` sites are enough to cover for each other in a figure for all sites.

    Such a figure gives away about their sum. That says nothing of one site's count if the others
    could take up a change of `limit` either way, twice over, and still be withheld.
    """
    mixed = [(g.focal_population > 0) & (g.focal_population < g.population) for g in groups]
    used = hidden & np.all(mixed, axis=0)
    n = groups[0].clients[used]

    def room(falling: np.ndarray, rising: np.ndarray) -> float:
        ceiling = np.where(rising < limit, limit - 1 - rising, limit)
        return np.clip(np.minimum(falling - 1, ceiling), 0, limit // 2).sum()

    parts = _parts([group.focal_clients[used] for group in groups], n)[1:]
    rooms = [min(room(part, n - part), room(n - part, part)) for part in parts if part.any()]
    return min(rooms, default=0) >= 2 * limit


def rounded_overall(overall: pd.Series) -> pd.Series:
    """Drop the totals, and the digits from which a search could work back to the counts."""
    rounded = overall.map(lambda x: float(f"{x:.2g}"))
    tests = overall.index.str.contains("p_value")
    rounded[tests] = overall[tests].clip(lower=0.001).map(lambda x: float(f"{x:.1g}"))
    rounded[["observed", "expected", "sites"]] = np.nan, np.nan, overall["sites"]
    return rounded


def _parts(groups: list[np.ndarray], total: np.ndarray) -> np.ndarray:
    """The total, each group, those outside each group, and those in none of the groups."""
    rest = np.maximum(total - sum(groups), 0)
    return np.stack([total, *groups, *(total - group for group in groups), rest])
