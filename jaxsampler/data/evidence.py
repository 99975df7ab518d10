"""Say where the survey itself cannot tell how much was hidden."""

from collections.abc import Iterator

import numpy as np

from ..common.wording import listing
from .notes import Note
from .survey import Survey, about_group

# With fewer, the trusted rows leave the rates open by about 30% of their size, either way.
_FEWEST_ADMITTING = 40


def left_to_the_prior(survey: Survey) -> list[Note]:
    """Return a sentence for each set of items whose correction too few trusted rows inform."""
    if not survey.groups:
        return list(_uninformed(survey))
    return [
        Note(about_group(survey.spec.by, label, note), note.rows)
        for label, group in survey.groups.items()
        for note in _uninformed(group.survey)
    ]


def _uninformed(survey: Survey) -> Iterator[Note]:
    if survey.suspect is None:
        return
    spec, items = survey.spec, np.array(survey.items)
    trusted = (survey.answers >= 0) & ~survey.suspect
    admitted = trusted & (survey.admissions == 1)
    # Items share the level of hiding, so a rare one can lean on the others if it was asked at all.
    doubted = survey.suspect.any(axis=0)
    enough = admitted[:, doubted].any(axis=1).sum() >= _FEWEST_ADMITTING
    thin = doubted & ~(enough & (trusted.sum(axis=0) >= _FEWEST_ADMITTING))
    ranged = np.isin(items, list(spec.sensitivity))
    if (thin & ~ranged).any():
        word = spec.admission(items[thin & ~ranged])
        yield Note(
            f"The prior, more than the data, decides how far {listing(items[thin & ~ranged])} "
            f"can be corrected: under {_FEWEST_ADMITTING} trusted rows say {word}. Give a "
            "sensitivity from outside studies, or see what other priors give with "
            "js.checks.prior_sensitivity(fit).",
            len(trusted),
        )
    if (thin & ranged).any():
        yield Note(
            f"The correction of {listing(items[thin & ranged])} rests on the given sensitivity, "
            "which this survey has too few trusted answers to check.",
            len(trusted),
        )
