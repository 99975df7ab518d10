"""How much was hidden over all items, and where that differs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..results.analysis.arithmetic import indicator, ratio
from ..results.analysis.hiding import pooled_shares, tallies
from ..results.analysis.outcomes import Outcomes
from ..results.analysis.pooling import p_value, rubin
from .excess import shows_no_shortfall
from .multiplicity import flag
from .partition import Partition, split

_MOST_NAMED = 3
_LEAST_DIFFERENCE = 0.05
_ALIKE = "That share shows no clear difference between subgroups, which does not rule one out."
_SENSES = {
    False: 'hid {:.0%} of their true "yes" answers',
    True: 'gave {:.0%} of their true "no" answers as "yes"',
}


def describe_hiding(outcomes: Outcomes, min_rows: int) -> list[str]:
    """Return sentences on the share hidden, from no fewer than `min_rows` suspect rows."""
    survey, sentences = outcomes.survey, []
    for turned, sense in _SENSES.items():
        members = (survey.overreported == turned)[:, None]
        rows = (survey.doubted @ members)[:, 0]
        if rows.sum() < max(min_rows, 1):
            continue
        whole = pooled_shares(outcomes, members, np.zeros(len(rows), int))
        share, low, high = (whole[name].item() for name in ("estimate", "low", "high"))
        if np.isnan(high):
            continue
        which = " to the overreported items" if turned and not members.all() else ""
        sentences.append(
            f"Suspect rows {sense.format(share)}{which} (95% interval {low:.0%} to {high:.0%})."
        )
        partitions = list(_partitions(outcomes, rows, min_rows))
        if not partitions:
            continue
        table = _differences(outcomes, members, partitions)
        large = table["flagged"] & (abs(table["here"] - table["elsewhere"]) >= _LEAST_DIFFERENCE)
        # Of a column's subgroups, the one that hides most tells the story.
        clear = table[large].sort_values("here", ascending=False).drop_duplicates("column")
        clear = clear.assign(gap=abs(clear["here"] - clear["elsewhere"]))
        sentences += [
            f"Where {row.subgroup} it is {row.here:.0%}, against {row.elsewhere:.0%} elsewhere."
            for row in clear.nlargest(_MOST_NAMED, "gap").itertuples()
        ] or [_ALIKE]
    if sentences and shows_no_shortfall(survey):
        sentences.append(
            "Yet where there are trusted rows to compare, the suspect rows do not clearly fall "
            "short of them. The share hidden there rests on the model, and may be 0. If you "
            "expected hiding, check that suspect is not reversed."
        )
    return sentences


def _partitions(outcomes: Outcomes, rows: np.ndarray, min_rows: int) -> Iterator[Partition]:
    """The subgroups of the model's columns: it cannot tell others apart."""
    survey = outcomes.survey
    for name in dict.fromkeys([*survey.sources, *survey.report_sources]):
        partition = split(outcomes.columns, name, coded=name == survey.spec.by)
        partition = partition.merge_small([rows], min_rows, f"{name}: other levels", spare=True)
        if len(np.unique(partition.codes[rows])) > 1:
            yield partition


def _differences(
    outcomes: Outcomes, members: np.ndarray, partitions: list[Partition]
) -> pd.DataFrame:
    """Test each subgroup's share hidden against that of the other rows."""
    weight = outcomes.design.weight[:, None]
    # (row, imputation), in bytes, since a count is at most the number of items.
    counts = [np.hstack(pair).astype(np.uint8) for pair in tallies(outcomes, members)]
    hidden, true = np.stack(counts, axis=2).swapaxes(0, 1)
    hidden, squares, true = weight * hidden, (weight * true) ** 2, weight * true
    tables = []
    for partition in partitions:
        inside = np.stack([indicator(partition.codes) @ x for x in (hidden, true, squares)])
        lost, total, square = np.stack([inside, inside.sum(axis=1, keepdims=True) - inside], axis=1)
        shares = ratio(lost, total)
        # As if each row hid all or nothing, which errs on the large side.
        variance = (shares * (1 - shares) * ratio(square, total**2)).sum(axis=0)
        gap = rubin((shares[0] - shares[1]).T, variance.T, np.inf)
        here, elsewhere = shares.mean(axis=2)
        columns = {"here": here, "elsewhere": elsewhere, "column": partition.column}
        columns |= {"subgroup": partition.labels, "p_value": p_value(gap.estimate, gap.se, gap.df)}
        tables.append(pd.DataFrame(columns))
    return flag(pd.concat(tables).dropna(), 0.05)
