"""How often each site is among the highest and the lowest, and whether a scenario changes that."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from jaxsampler.common.cores import in_threads, pieces

from .. import metrics
from ..maths.arrays import divide
from ..tables.percentiles import Ordered
from ..tables.replication import Replicated
from ..tables.settings import UNADJUSTED, Settings
from ..tables.sites import Sites

ENDS = {"top": 1, "bottom": -1}
_FIRST_TABLES = 64
_CROWD = 6  # Contenders for each place, from which a bar saves time.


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
            contending = _contenders(reach.min(0), reach.max(0), max(settings.top))
            rows = ranked[contending]
            counts = np.zeros((len(settings.top), len(f)), int)
            race = _Race(name, f[rows], n[rows], tables, rows, sign)
            counts[:, rows] = _count(race, reach.max(0)[contending], settings.top)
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


@dataclass(frozen=True)
class _Race:
    """The sites at `rows` of the tables, contending for one end of one metric."""

    metric: str
    f: np.ndarray
    n: np.ndarray
    tables: Replicated
    rows: np.ndarray
    sign: int

    def scores(self, runners: np.ndarray, tables: np.ndarray) -> np.ndarray:
        """The score, lowest first, of these contenders in these tables. The two broadcast."""
        cells = self.rows[runners] * self.tables.focal.shape[1] + tables
        totals = self.rows[runners] if self.tables.fixed_totals else cells
        populations = self.tables.focal.take(cells), self.tables.population.take(totals)
        metric = metrics.COMPARED[self.metric][0]
        return -self.sign * metric(self.f[runners], self.n[runners], *populations)

    def may_beat(self, runners: np.ndarray, score: float) -> tuple[np.ndarray, np.ndarray]:
        """Find every (contender, table) below `score`, and a few more, from the area's share."""
        f, n, value = self.f[runners], self.n[runners], -self.sign * score
        others = n * (value + 1) if self.metric == "relative_difference" else f + (n - f) * value
        limits = np.nan_to_num(divide(f, others), nan=1)[:, None] * (1 + self.sign * 1e-5)
        focal, compare = self.tables.focal, np.less if self.sign > 0 else np.greater
        found = [np.zeros(0, int)]
        for piece in pieces(len(runners), focal.shape[1]):
            rows = self.rows[runners[piece]]
            limit = (limits[piece] * self.tables.population[rows]).astype(focal.dtype)
            found.append(np.flatnonzero(compare(focal[rows], limit)) + piece.start * focal.shape[1])
        position, tables = np.divmod(np.concatenate(found), focal.shape[1])
        return runners[position], tables


def _count(race: _Race, best: np.ndarray, lengths: Sequence[int]) -> np.ndarray:
    """To be in a list of k is to beat place k + 1, so ties share the least extreme rank."""
    num_tables, everyone = race.tables.focal.shape[1], np.arange(len(race.rows))
    counts = np.zeros((len(lengths), len(everyone)), int)
    counts[np.array(lengths) >= len(everyone)] = num_tables
    contested = [k for k in lengths if k < len(everyone)]
    if not contested:
        return counts
    longest = contested[-1]

    def tally(scores: np.ndarray, runners: np.ndarray) -> np.ndarray:
        """Count tables of scores, one a row, and return the last deciding place's score."""
        places = np.sort(np.partition(scores, longest)[:, : longest + 1])
        for i, k in enumerate(contested):
            listed = np.broadcast_to(runners, scores.shape)[scores < places[:, k, None]]
            counts[i] += np.bincount(listed, minlength=len(everyone))
        return places[:, longest]

    def tally_everyone(tables: np.ndarray) -> np.ndarray:
        batches = (tables[piece, None] for piece in pieces(len(tables), len(everyone), 2**16))
        return np.concatenate([[], *(tally(race.scores(everyone, x), everyone) for x in batches)])

    # Many sites may reach a list, yet few come near it in any one table. The first tables give a
    # bar that enough sites nearly always beat, and in the others only those that do are scored.
    first = _FIRST_TABLES if len(everyone) > _CROWD * longest else num_tables
    bar = tally_everyone(np.arange(min(first, num_tables))).max()
    if first >= num_tables:
        return counts
    runners, tables = race.may_beat(np.flatnonzero(-best < bar), bar)
    scores = race.scores(runners, tables)
    beats = np.flatnonzero((scores < bar) & (tables >= first))
    beats = beats[np.argsort(tables[beats].astype(np.min_scalar_type(num_tables)), kind="stable")]
    runners, tables, scores = runners[beats], tables[beats], scores[beats]
    sizes = np.bincount(tables, minlength=num_tables)
    place = np.arange(len(tables)) - (sizes.cumsum() - sizes)[tables]
    shape = num_tables, max(sizes.max(), longest + 1)
    table_scores, table_runners = np.full(shape, np.inf), np.zeros(shape, int)
    table_scores[tables, place], table_runners[tables, place] = scores, runners
    settled = sizes > longest
    tally(table_scores[settled], table_runners[settled])
    tally_everyone(first + np.flatnonzero(~settled[first:]))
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
