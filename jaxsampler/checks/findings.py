"""The results of the checks in plain words."""

from typing import NamedTuple

import pandas as pd

from ..common.wording import counted
from .predictive import JOINT

_MOST_NAMED = 3
_CAUSES = {
    "weights": "mostly from a few heavy weights",
    "covariates": "mostly because the two groups differ in their covariates",
    "model": "mostly unexplained by the model, so consider adding that column to the covariates",
}
_ADD_GATE = (
    ' Correlations alone do not explain how many "yes" answers people give: try model="cr-probit".'
)
_TIGHTER_GATE = (
    ' If many people could never say "yes" to anything, the gate needs a higher correlation: try '
    "prior=js.Prior(gate=js.BlockPrior(correlation=0.97, intercept_mean=0))."
)


class Finding(NamedTuple):
    passed: bool | None
    """None where nothing could be tested."""
    text: str


def from_scan(scan: pd.DataFrame) -> Finding:
    if scan.empty:
        return Finding(None, "There are too few trusted or suspect rows to check any subgroup.")
    flagged = scan[scan["flagged"]]
    if flagged.empty:
        subgroups = counted(scan.index.get_level_values("subgroup").nunique(), "subgroup")
        return Finding(
            True,
            f"No subgroup needs a look: in {counted(len(scan), 'comparison')} across {subgroups}, "
            "imputed and trusted rates differ no more than chance allows.",
        )
    worst = flagged.reset_index().drop_duplicates("subgroup")
    details = [
        f"Where {row.subgroup}, {row.item} is {row.trusted:.1%} in the trusted rows and "
        f"{row.imputed:.1%} as imputed, {_CAUSES[row.cause]}.".replace("Where all,", "Overall,", 1)
        for row in worst.head(_MOST_NAMED).itertuples()
    ]
    verb = "needs" if len(worst) == 1 else "need"
    return Finding(False, " ".join([f"{counted(len(worst), 'subgroup')} {verb} a look.", *details]))


def from_predictive(table: pd.DataFrame, gated: bool) -> Finding:
    if table.empty:
        return Finding(None, "There are too few rows for the predictive checks.")
    flagged = table[table["flagged"]].sort_values("p_value").reset_index()
    if flagged.empty:
        return Finding(
            True, f"The model reproduces the recorded answers in {counted(len(table), 'check')}."
        )
    worst = flagged.iloc[0]
    subject = {"count": f'exactly {worst.statistic} "yes"'}.get(worst.kind, worst.statistic)
    text = (
        f"The model misses {len(flagged)} of {counted(len(table), 'predictive check')}. The "
        f"clearest is {subject} in {worst.group} rows: {worst.observed:.1%} recorded, "
        f"{worst.expected:.1%} expected."
    )
    if flagged["kind"].isin(JOINT).any():
        text += _TIGHTER_GATE if gated else _ADD_GATE
    return Finding(False, text)
