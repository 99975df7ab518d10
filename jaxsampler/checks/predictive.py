"""Posterior predictive checks: does the model reproduce the recorded answers?"""

import numpy as np
import pandas as pd
from scipy import special

from ..common.errors import check_whole
from ..common.wording import listing
from ..data.suspicion import ballots
from ..results.analysis.outcomes import Composites, membership, with_any_item
from ..results.analysis.pooling import p_value
from ..results.study import Study
from .follow_ups import follow_ups
from .multiplicity import flag
from .partition import WHOLE
from .replication import NUM_REPLICATES, SEED, Replicates, given_totals

JOINT = ("any", "count")
_FEWEST_REPLICATES = 20


def predictive_check(
    fit: Study,
    composites: Composites = None,
    num_replicates: int = NUM_REPLICATES,
    seed: int = SEED,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Compare the recorded answers with surveys simulated from the fitted model.

    Returns:
        A row for each `group` (trusted and suspect, or all), `kind` (item, pair, any, count) and
        `statistic`: the unweighted share of `n` rows `observed` and `expected`, the simulated 95%
        range from `low` to `high`, `z`, `p_value`, `p_adjusted` and `flagged`. "Any" and count
        statistics are judged given the totals of single and of paired "yes" answers, so they
        test what correlations leave open. `attrs["notes"]` names any item that was left out.
    """
    check_whole("num_replicates", num_replicates, _FEWEST_REPLICATES)
    return compare_with(Replicates(fit, num_replicates, seed), composites, alpha)


def compare_with(surveys: Replicates, composites: Composites, alpha: float = 0.05) -> pd.DataFrame:
    """`predictive_check` for simulations that other checks may share."""
    fit = surveys.fit
    answers, suspect = fit.survey.answers, fit.survey.suspect
    follow_up = follow_ups(answers)
    answered = (answers >= 0) & ~follow_up
    names, members = membership(fit.items, with_any_item(fit.items, composites))
    groups = {WHOLE: np.ones(len(answers), bool)}
    if splits := ballots(suspect):
        # A row counts as suspect if it is so for any item that has both kinds of row.
        rows = np.any([rows for rows, _ in splits], axis=0)
        groups = groups if rows.all() else {"trusted": ~rows, "suspect": rows}
    tallies = [_Tally(names, members, answered, rows) for rows in groups.values()]

    simulated = zip(*([tally.count(y) for tally in tallies] for y in surveys), strict=True)
    tables = [
        tally.judge(tally.count(answers == 1), np.array(counts))
        for tally, counts in zip(tallies, simulated, strict=True)
    ]
    table = pd.concat(tables, keys=list(groups), names=["group"])
    table = flag(table[table["n"] > 0], alpha)
    table.attrs["notes"] = []
    if follow_up.any():
        table.attrs["notes"].append(
            f"Left out of the predictive checks: {listing(np.compress(follow_up, fit.items))}. "
            "Whether it is answered depends on another item, which a simulation would not repeat."
        )
    return table


class _Tally:
    """The statistics of one group of rows, as numbers of rows."""

    def __init__(
        self, names: list[str], members: np.ndarray, answered: np.ndarray, rows: np.ndarray
    ) -> None:
        items = len(members)
        self._rows = np.flatnonzero(rows & answered.any(axis=1))
        self._answered = answered[self._rows]
        self._composites = members[:, items:].astype(np.float32)
        self._pairs = np.triu_indices(items, 1)
        # With one or two items, the rates and the pair already fix how many "yes" rows have.
        self._counts = items + 1 if items > 2 else 0
        labels = {
            "item": names[:items],
            "pair": [f"{names[i]} and {names[j]}" for i, j in zip(*self._pairs, strict=True)],
            "any": names[items:],
            "count": [str(count) for count in range(self._counts)],
        }
        self._index = pd.MultiIndex.from_tuples(
            [(kind, name) for kind in labels for name in labels[kind]], names=["kind", "statistic"]
        )
        self._kind = self._index.get_level_values("kind")
        self._n = np.where(self._kind == "count", len(self._rows), self.count(answered))

    def count(self, answers: np.ndarray) -> np.ndarray:
        y = (answers.take(self._rows, axis=0) & self._answered).astype(np.float32)
        together = y.T @ y
        totals = (y @ np.ones(len(together), np.float32)).astype(int)
        return np.concatenate(
            [
                together.diagonal(),
                together[self._pairs],
                np.count_nonzero(y @ self._composites, axis=0),
                np.bincount(totals, minlength=self._counts)[: self._counts],
            ],
            dtype=float,
        )

    def judge(self, observed: np.ndarray, simulated: np.ndarray) -> pd.DataFrame:
        # Most of the noise in a joint statistic comes from the overall numbers of "yes" answers
        # and of pairs, which any of the models fits. Holding them fixed leaves a sharp test.
        joint = self._kind.isin(JOINT)
        totals = np.column_stack([self._kind == "item", self._kind == "pair"])
        controls = (simulated - observed) @ totals
        expected, residuals = np.empty_like(observed), np.empty_like(simulated)
        variance, df = np.empty_like(observed), np.empty_like(observed)
        for chosen, held in ((~joint, controls[:, :0]), (joint, controls)):
            given = given_totals(simulated[:, chosen], held)
            expected[chosen], residuals[:, chosen], variance[chosen], df[chosen] = given

        n = np.maximum(self._n, 1)
        z = _deviate(observed, expected, variance, n)
        low, high = expected + np.quantile(residuals, [0.025, 0.975], axis=0)
        shares = {"observed": observed, "expected": expected, "low": low, "high": high}
        columns = {name: (counts / n).clip(0, 1) for name, counts in shares.items()}
        columns |= {"n": self._n.astype(int), "z": z, "p_value": p_value(z, 1, df)}
        return pd.DataFrame(columns, index=self._index)


def _deviate(
    observed: np.ndarray, expected: np.ndarray, variance: np.ndarray, n: np.ndarray
) -> np.ndarray:
    """A count's signed root deviance, which is near normal even where the count is small."""
    expected = expected.clip(0.25, n - 0.25)
    gap = observed - expected
    corrected = observed - np.sign(gap) * np.minimum(abs(gap), 0.5)
    deviance = 2 * (
        special.kl_div(corrected, expected) + special.kl_div(n - corrected, n - expected)
    )
    # A quarter of a row is the least spread that a few hundred whole-number draws can vouch for.
    dispersion = np.maximum(variance, 0.25) / (expected * (1 - expected / n))
    return np.sign(gap) * np.sqrt(deviance.clip(0) / dispersion)
