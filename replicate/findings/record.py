"""The findings for one focal group, as a plain value that the report reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..tables.settings import Settings

WITHHELD = "withheld"


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """One focal group's analysis.

    Attributes:
        overall: The finding for all sites together.
        metrics: Counts, metrics, bounds and flags, indexed by site.
        ranks: For each site, scenario and metric, the number of tables that put it in each list.
        tables, population_tables: Replicated focal populations and totals, (table, site).
        check: The replicates' standard error beside its target, indexed by site.
        settings, columns: What reproduces the result.
        notes: What was skipped, unused or odd in the input.
        summed: For each population, the Census variables added up in it, with their labels.
        public: With `suppress`, the findings that may be published, which `save` writes.
    """

    overall: pd.Series
    metrics: pd.DataFrame
    ranks: pd.DataFrame
    tables: np.ndarray
    population_tables: np.ndarray
    check: pd.DataFrame
    settings: Settings
    columns: dict[str, Any]
    notes: list[str]
    summed: dict[str, dict[str, str]]
    public: "Findings | None" = None

    @property
    def withheld(self) -> pd.Series:
        """Marks the sites of which nothing is reported."""
        return self.metrics["undefined_reason"] == WITHHELD

    def rank_shares(self, metric: str, tally: str) -> pd.DataFrame:
        """The share of tables with a site in a list, by scenario, for the sites ever in it."""
        counts = self.ranks.loc[self.ranks["metric"] == metric, tally].to_numpy()
        scenarios = list(self.settings.scenarios)
        shares = counts.reshape(len(scenarios), -1).T / len(self.tables)
        table = pd.DataFrame(shares, self.metrics.index, scenarios)
        return table[shares.any(1)].sort_values(scenarios, ascending=False)


def stack(groups: Mapping[str, Findings], name: str) -> pd.DataFrame:
    """Return one table of each group, with the group in front. A lone group has the name ""."""
    frames = {group: getattr(findings, name) for group, findings in groups.items()}
    if name == "overall":
        return pd.DataFrame(frames).T.rename_axis(None if list(frames) == [""] else "group")
    if list(frames) == [""]:
        return frames[""]
    table = pd.concat(frames, names=["group"])
    return table if table.index.names[1] else table.reset_index("group").reset_index(drop=True)
