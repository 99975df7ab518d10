"""The results of the checks in plain words."""

from typing import NamedTuple

import pandas as pd

from ..common.wording import counted, listing
from ..data.survey import Survey
from .partition import WHOLE
from .predictive import JOINT

_MOST_NAMED = 3
_CAUSES = {
    "weights": "mostly from a few heavy weights",
    "covariates": "mostly because the two groups differ in their covariates",
    "model": "mostly unexplained by the model",
}
WITHHELD_DOUBT = "Some of the correction rests on too few rows to show here: see fit.check()."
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


def from_scan(scan: pd.DataFrame, survey: Survey) -> Finding:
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
    named = worst.head(_MOST_NAMED)
    details = [
        f"{f'Where {row.subgroup}' if row.subgroup != WHOLE else 'Overall'}, {row.item} is "
        f"{row.trusted:.1%} in the trusted rows and {row.imputed:.1%} as imputed, "
        f"{_CAUSES[row.cause]}."
        for row in named.itertuples()
    ]
    unexplained = named.loc[named["cause"] == "model", "column"]
    # A gap in the whole shows in every large subgroup too, and then no column is to blame.
    overall = ((flagged["cause"] == "model") & (flagged["column"] == "")).any()
    columns = [unexplained.iloc[0], ""] if overall and len(unexplained) else unexplained
    details += dict.fromkeys(_advice(column, survey, scan.attrs["arms"]) for column in columns)
    verb = "needs" if len(worst) == 1 else "need"
    return Finding(False, " ".join([f"{counted(len(worst), 'subgroup')} {verb} a look.", *details]))


def _advice(column: str, survey: Survey, modes: list[str]) -> str:
    """What to do about a gap that the model leaves in a column's subgroup, or else overall."""
    spec = survey.spec
    if not column:
        doubts = ["suspect marks the right rows"]
        doubts += ["items lists the questions in the order asked"] * (len(survey.items) > 1)
        doubts += ["the sensitivity holds for this survey"] * bool(spec.sensitivity)
        return f"Check that {', and that '.join(doubts)}."
    if column in (spec.by, spec.weight):
        return f"The model already allows for {column!r}, so look for what else differs there."
    if column in survey.sources:
        return (
            f"{column!r} is already a covariate, so try it in another form (a category, a curve or "
            "an interaction), or fit its groups apart with by."
        )
    if column in survey.report_sources:
        return (
            f"{column!r} already predicts hiding, so the people there may truly differ: add "
            "covariates that describe how."
        )
    if column in modes:
        return (
            f"Consider adding {column!r} to report_covariates. If it reaches different people, "
            "add covariates that describe how they differ instead."
        )
    return f"Consider adding {column!r} to the covariates."


def from_order(table: pd.DataFrame, items: list[str], mimicked: bool) -> Finding:
    taken = f"the list of items ({listing(items)}) is taken as the order asked"
    if mimicked and not table["flagged"].any():
        return Finding(
            None,
            'The order of the items may be wrong: people hide much more when they have other "yes" '
            f"answers, even later ones, and {taken}. Compare it with the questionnaire, since a "
            "wrong order can put single rates off. If it is right, heavy users simply hide more.",
        )
    if not table["flagged"].any():
        return Finding(
            True,
            f"Hiding may depend on earlier answers, so {taken}. The answers do not contradict "
            "that, but some wrong orders leave no trace: compare it with the questionnaire.",
        )
    item = table["z"].iloc[1:].idxmax()
    return Finding(
        False,
        f"The order of the items looks wrong: {taken}, but {item!r} is hidden as little as if it "
        "had come earlier. A wrong order can put single rates far off, so list the items as they "
        f"were asked and fit again. If the order is right, {item!r} may be corrected too much.",
    )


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
