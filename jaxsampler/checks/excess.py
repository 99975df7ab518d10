"""Find suspect rows that say "yes" more often than comparable trusted rows, as hiding never does.

The test needs no sampling. Each cell's score is its answer less what the covariates predict, times
its being suspect less what they predict of that. The scores add up to 0 if either prediction is
right, so unbalanced arms are safe.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..common.cores import one_blas_thread
from ..common.errors import InputError
from ..common.wording import listing
from ..data.notes import Note
from ..data.survey import Survey, about_group
from ..results.analysis.pooling import p_value
from ..results.analysis.replication import ReplicateDesign
from .fitted import fitted_values
from .follow_ups import follow_ups

_FALSE_REFUSALS, _FALSE_ALARMS = 0.0005, 0.01
# In a very large survey, an excess can be certain and yet too small to matter.
_LEAST_LOG_ODDS = 0.1


class _Cells(NamedTuple):
    """Arrays (row, item), with 0 where no answer is compared."""

    suspect: np.ndarray
    admitted: np.ndarray
    contrast: np.ndarray
    """Being suspect, less its chance given the covariates."""
    residual: np.ndarray
    spread: np.ndarray
    """The standard deviation of the answer given the covariates."""


class _Excess(NamedTuple):
    p_value: float
    p_shortfall: float
    """That of the opposite: suspect rows say "yes" less often."""
    suspect_rate: float
    trusted_rate: float
    answers: int
    """Those of the smaller arm."""


_Test = tuple[tuple[object, ...], list[str], _Excess]
"""The label of a group (none for the whole), some items, and their excess."""


def refuse_excess(survey: Survey) -> None:
    """Raise an error where under-reporting cannot explain the data."""
    if note := find_excess(survey):
        raise InputError(note)


@one_blas_thread()
def find_excess(survey: Survey) -> Note | None:
    """Describe an excess that is certain enough to refuse the data."""
    tests = list(_tests(survey))
    return _clearest(survey, [t for t in tests if t[2].p_value < _FALSE_REFUSALS / len(tests)])


@one_blas_thread()
def find_likely_excess(survey: Survey) -> Note | None:
    """Describe an excess that is clear enough to fail the checks, as every refused one is."""
    tests = list(_tests(survey))
    if not tests:
        return None
    # A reversed `suspect` shows best over all items and rows, so that test gets half of the level.
    levels = np.full(len(tests), _FALSE_ALARMS / 2 / len(tests))
    levels[sum(not group for group, _, _ in tests) - 1] += _FALSE_ALARMS / 2
    clear = [test for test, level in zip(tests, levels, strict=True) if test[2].p_value < level]
    return _clearest(survey, clear)


def _clearest(survey: Survey, clear: list[_Test]) -> Note | None:
    if not clear:
        return None
    group, items, excess = min(clear, key=lambda test: test[2].p_value)
    said = survey.spec.admission(items)
    other_way = (
        "the item does not belong in overreported"
        if set(items) <= set(survey.spec.overreported)
        else 'a suspect "yes" can be false (list the item in overreported)'
    )
    text = (
        f"Suspect rows say {said} to {listing(items)} more often than comparable trusted rows: "
        f"{excess.suspect_rate:.1%} against {excess.trusted_rate:.1%}. Hiding cannot cause that. "
        "The likely causes: suspect is reversed (it must be true in the rows that are in doubt); "
        f"yes and no are swapped in the coding; {other_way}; or the two kinds of row differ in "
        "something that the covariates lack. To leave an item uncorrected, give suspect as a "
        "mapping without it."
    )
    return Note(about_group(survey.spec.by, group[0], text) if group else text, excess.answers)


def shows_no_shortfall(survey: Survey) -> bool:
    """Whether the arms can be compared, and over all items give no sign of hiding."""
    whole = [excess for group, _, excess in _tests(survey) if not group]
    return bool(whole) and whole[-1].p_shortfall > 0.025


def _tests(survey: Survey) -> Iterator[_Test]:
    """Test each item and then all together, first in the whole and then in each group."""
    if survey.suspect is None:
        return
    # Who is asked a follow-up depends on who hid, so its arms are not comparable.
    usable = ~follow_ups(survey.answers)
    parts = {(label,): (group.rows, group.survey) for label, group in survey.groups.items()}
    whole = np.zeros((len(_Cells._fields), *survey.answers.shape))
    everyone = np.arange(len(survey.answers))
    for rows, part in parts.values() or [(everyone, survey)]:
        whole[:, rows] = _cells(part, usable)
    units = everyone if survey.cluster is None or not survey.cluster.any() else survey.cluster
    resampled = (
        survey.replicates and ReplicateDesign(survey.weight, *survey.replicates).unweighted()
    )
    scopes: dict[tuple[object, ...], np.ndarray] = {(): everyone}
    for group, rows in (scopes | {label: rows for label, (rows, _) in parts.items()}).items():
        cells = whole[:, rows]
        compared = np.flatnonzero(_Cells(*cells).contrast.any(axis=0))
        for items in [*compared[:, None], *[compared] * (len(compared) > 1)]:
            excess = _test(_Cells(*cells[:, :, items]), units[rows], resampled, rows)
            yield group, [survey.items[j] for j in items], excess


def _cells(survey: Survey, usable: np.ndarray) -> _Cells:
    suspect, answered = survey.doubted, survey.answers >= 0
    counted = answered & usable & suspect.any(axis=0) & (answered & ~suspect).any(axis=0)
    admitted = survey.admissions == 1
    chance = fitted_values(survey.design, admitted, counted)
    contrast = suspect - fitted_values(survey.design, suspect, counted)
    # Residuals are smaller than errors, by the terms that were fitted.
    size = counted.sum(axis=0)
    room = np.maximum(size - survey.design.shape[1], 1) / np.maximum(size, 1)
    parts = suspect, admitted, contrast, admitted - chance, np.sqrt(chance * (1 - chance) / room)
    return _Cells(*(part * counted for part in parts))


def _test(
    cells: _Cells, units: np.ndarray, resampled: ReplicateDesign | None, rows: np.ndarray
) -> _Excess:
    """Take the weaker evidence of two variances: the clusters' own, and that of independent rows.

    The first collapses where a small arm happens to hold no "yes". Replicate weights, of which
    the cells are `rows`, stand in for the clusters.
    """
    scores = (cells.contrast * cells.residual).sum(axis=1)
    used = cells.contrast.any(axis=1)
    totals = np.bincount(np.unique(units[used], return_inverse=True)[1], scores[used])
    clustered = len(totals) * totals.var(ddof=1) if len(totals) > 1 else 0
    df = len(totals) - 1
    if resampled is not None and used.any():
        centred = np.zeros(len(resampled.weight))
        centred[rows[used]] = scores[used] - scores[used].mean()
        clustered, df = resampled.variance(resampled.replicates @ centred), resampled.df(rows[used])
    norms = np.maximum(np.linalg.norm(cells.residual, axis=0), 1e-12)
    correlation = cells.residual.T @ cells.residual / np.outer(norms, norms)
    scaled = cells.contrast * cells.spread
    independent = (correlation * (scaled.T @ scaled)).sum()
    total, suspect = scores.sum(), cells.suspect.sum()
    p = p_value(total, np.sqrt([clustered, independent]), [max(df, 1), np.inf]).max()

    rate = (cells.suspect * cells.admitted).sum() / suspect
    gap = total / (cells.contrast**2).sum()
    large = gap > _LEAST_LOG_ODDS * rate * (1 - rate)
    fewer = min(cells.suspect.any(axis=1).sum(), (cells.contrast < 0).any(axis=1).sum())
    return _Excess(
        p / 2 if large else 1, p / 2 if total < 0 else 1, rate, max(rate - gap, 0), fewer
    )
