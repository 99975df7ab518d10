"""Do the answers fit the order in which `items` lists the questions?

People who learn to say "no" keep their first "yes". So a question that was asked earlier than its
place in the list takes a larger part of the suspect rows' "yes" answers than the model expects.
"""

import numpy as np
import pandas as pd
from scipy import special

from ..common.errors import InputError
from ..conditionals.reporting import TIE_TERM
from ..data.suspicion import ballots
from ..results.study import Study
from .follow_ups import follow_ups
from .replication import Replicates, given_totals

LATER_ITEMS = "the later items"
# For the trend, and again for the single items together. The model has seen these data, so false
# alarms are far rarer than this.
_ALPHA = 0.05
# A second "yes" then lowers the report latent by a standard deviation.
_STEEP_TIE = -1 / np.log(2)


def mimics_a_wrong_order(fit: Study) -> bool:
    """Whether hiding grows steeply with all of a person's "yes" answers, the later ones included.

    That is how the model fits learning in a wrong order, often well enough to pass `order_check`.
    """
    for part in fit.parts:
        report = part.run.description.report
        if report and TIE_TERM in report.extra_terms:
            tie = part.draws["report_extra_coef"][:, :, report.extra_terms.index(TIE_TERM)].mean(2)
            if tie.mean() < _STEEP_TIE and np.quantile(tie, 0.975) < 0:
                return True
    return False


def order_check(surveys: Replicates) -> pd.DataFrame:
    """Return a row for the trend over the items, and for each item after the first.

    `z` is positive where the item acts as if it had been asked earlier, and `p_value` is one-sided.
    """
    fit, survey = surveys.fit, surveys.fit.survey
    if not (splits := ballots(survey.suspect)) or not fit.follows_order:
        raise InputError(
            "The order is checked only with two items or more, both trusted and suspect rows, and "
            "a model in which hiding depends on earlier answers."
        )
    suspect, kept = splits[0][0], ~follow_ups(survey.answers)
    answered = (survey.answers >= 0) & kept
    arms = np.stack([suspect / suspect.sum(), ~suspect / (~suspect).sum()]).astype(np.float32)
    later = np.flatnonzero(kept)[1:]
    places = np.column_stack([kept.cumsum(), np.eye(len(kept))[:, later]])

    def tally(yes: np.ndarray) -> np.ndarray:
        """(arm, statistic): three totals, then the parts of each row's "yes" answers."""
        admitted = ((yes ^ survey.overreported) & answered).astype(np.float32)
        count = admitted.sum(axis=1, keepdims=True)
        totals = arms @ np.hstack([count, count**2, count > 0])
        return np.hstack([totals, arms @ (admitted / np.maximum(count, 1)) @ places])

    observed = tally(survey.answers == 1)
    excess = np.stack([tally(yes) for yes in surveys]) - observed
    totals, parts = excess[:, :, :3].reshape(len(excess), -1), excess[:, :, 3:]
    pooled = suspect.mean() * parts[:, 0] + (1 - suspect.mean()) * parts[:, 1]
    z, df = np.zeros((2, places.shape[1]))
    for k, gap in enumerate((parts[:, 0] - parts[:, 1]).T):
        held = given_totals(gap[:, None], np.column_stack([totals, pooled[:, k]]))
        # The floor is for an item that no one says "yes" to, in the data or in any simulation.
        z[k], df[k] = -held.expected[0] / max(held.variance[0] ** 0.5, 1 / len(suspect)), held.df
    p = special.stdtr(df, -z)
    limit = _ALPHA / np.r_[1, np.full(len(later), len(later))]
    index = pd.Index([LATER_ITEMS, *(survey.items[j] for j in later)], name="item")
    table = pd.DataFrame({"z": z, "p_value": p, "flagged": p < limit}, index)
    return table if len(later) else table[:0]
