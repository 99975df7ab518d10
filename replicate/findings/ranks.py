"""How often each site is among the highest and the lowest, and whether a scenario changes that."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from jaxsampler.common.cores import in_threads, pieces

from .. import metrics
from ..tables.percentiles import Ordered
from ..tables.replication import Replicated
from ..tables.settings import UNADJUSTED, Settings
from ..tables.sites import Sites

ENDS = {"top": 1, "bottom": -1}


def tally_ranks(
    sites: Sites, tables: Replicated, share: Ordered, settings: Settings
) -> pd.DataFrame:
    """Count the tables that put each site in each list, for every scenario and metric."""
    # Widened, so that rounding cannot rule out a site that belongs.
    extremes = np.stack([share.quantile(0) * (1 - 1e-12), share.quantile(1) * (1 + 1e-12)])
    extremes = np.minimum(extremes, 1 - 1e-16)

    def tally(case: tuple[str, str]) -> pd.DataFrame:
        scenario, name = case
        metric, added = metrics.COMPARED[name][0], settings.scenarios[scenario]
        f, n = sites.focal_clients + added[0], sites.clients + sum(added)
        ranked = np.flatnonzero(~np.isnan(metric(f, n, sites.focal_population, sites.population)))
        frame = {"site": sites.names, "scenario": scenario, "metric": name}
        for end, sign in ENDS.items():
            reach = sign * metric(f, n, extremes, 1)[:, ranked]
            rows = ranked[_contenders(reach.min(0), reach.max(0), max(settings.top))]
            counts = np.zeros((len(settings.top), len(f)), int)
            counts[:, rows] = _count(metric, f, n, tables, rows, sign, settings.top)
            frame |= {f"{end}{k}": count for k, count in zip(settings.top, counts, strict=True)}
        return pd.DataFrame(frame)

    frames = in_threads(tally, product(settings.scenarios, metrics.COMPARED))
    return pd.concat(frames, ignore_index=True)


def _contenders(worst: np.ndarray, best: np.ndarray, length: int) -> np.ndarray:
    """Mark the sites that can affect a list: most never come near it in any table."""
    if len(worst) <= length:
        return np.ones(len(worst), bool)
    leaders = np.argsort(worst)[-(length + 1) :]
    keep = best > worst[leaders[0]]
    keep[leaders] = True
    return keep


def _count(
    metric: Callable[..., np.ndarray],
    f: np.ndarray,
    n: np.ndarray,
    tables: Replicated,
    rows: np.ndarray,
    sign: int,
    lengths: Sequence[int],
) -> np.ndarray:
    """To be in a list of k is to beat place k + 1, so ties share the least extreme rank."""
    num_tables = tables.focal.shape[1]
    counts = np.zeros((len(lengths), len(rows)), int)
    counts[np.array(lengths) >= len(rows)] = num_tables
    contested = [k for k in lengths if k < len(rows)]
    if not contested:
        return counts
    f, n, longest = f[rows], n[rows], contested[-1]
    for batch in pieces(num_tables, len(rows), 2**16):
        total = tables.population[rows, slice(None) if tables.fixed_totals else batch]
        focal = tables.focal[rows, batch]
        values = metric(f, n, *(np.ascontiguousarray(x.T, float) for x in (focal, total)))
        values *= -sign
        places = np.sort(np.partition(values, longest)[:, : longest + 1])
        for i, k in enumerate(contested):
            listed = np.flatnonzero(values < places[:, k, None]) % len(rows)
            counts[i] += np.bincount(listed, minlength=len(rows))
    return counts


def mark_stability(
    sites: Sites, ranks: pd.DataFrame, settings: Settings, num_tables: int
) -> dict[str, np.ndarray]:
    """Mark the sites whose standing a scenario changes, and say how.

    A site's standing is whether most tables put its relative difference in the longest top or
    bottom list. With no focal clients, or only focal ones, it is also its side of the reference.
    """
    f, n, F, N = sites.counts
    length = max((k for k in settings.top if k < len(f)), default=settings.top[0])
    rows = ranks[ranks["metric"] == "relative_difference"]
    standing = {name: rows[rows["scenario"] == name] for name in settings.scenarios}
    side = np.sign(metrics.relative_difference(f, n, F, N))
    reasons: list[list[str]] = [[] for _ in f]
    for name, added in settings.scenarios.items():
        changes = {}
        for end in ENDS:
            before, after = (
                2 * standing[scenario][f"{end}{length}"].to_numpy() > num_tables
                for scenario in (UNADJUSTED, name)
            )
            changes[f"enters {end} {length}"] = after & ~before
            changes[f"leaves {end} {length}"] = before & ~after
        moved = metrics.relative_difference(f + added[0], n + sum(added), F, N)
        changes["crosses the reference"] = ((f == 0) | (f == n)) & (side * moved < 0)
        for i in np.flatnonzero(np.any(list(changes.values()), axis=0)):
            how = ", ".join(change for change, applies in changes.items() if applies[i])
            reasons[i].append(f"{describe_scenario(added)}: {how}")
    text = np.array(["; ".join(reason) for reason in reasons])
    return {"unstable": text != "", "unstable_reason": text}


def describe_scenario(added: Sequence[int]) -> str:
    """Put a scenario in words, such as "+5 focal"."""
    parts = [f"+{x:g} {who}" for x, who in zip(added, ("focal", "other"), strict=True) if x]
    return ", ".join(parts) or UNADJUSTED
