"""Which answers are suspect."""

import numpy as np

from ..common.errors import InputError
from ..common.wording import listing
from .columns import Columns
from .expressions import Expression
from .sampling_design import require
from .spec import Spec


def read_suspect(spec: Spec, columns: Columns, strict: bool) -> np.ndarray | None:
    """Return bool (row, item): true where an answer may be false."""
    if not spec.doubted:
        return None
    cells = np.zeros((len(columns.df), len(spec.items)), bool)
    if spec.suspect is None:
        return ~cells
    for text, items in spec.suspect_rules.items():
        truth = Expression(text).condition(columns, strict)
        require("suspect", text, columns, np.isnan(truth))
        if truth.all() and (lacking := [item for item in items if item not in spec.sensitivity]):
            raise InputError(
                f"Every row is suspect ({text!r}), so nothing identifies under-reporting of "
                f"{listing(lacking)}. Include trusted rows, give a sensitivity from outside "
                "studies, or leave out suspect to impute only the missing answers."
            )
        cells[:, np.isin(spec.items, items)] = truth[:, None] == 1
    return cells


def ballots(suspect: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each way in which the rows are split into trusted and suspect ones.

    Return the suspect rows, bool (row,), with the columns of `suspect` that share them.
    """
    if suspect is None:
        return []
    splits = {rows.tobytes(): rows for rows in suspect.T if rows.any() and not rows.all()}
    return [(rows, (rows == suspect.T).all(axis=1)) for rows in splits.values()]
