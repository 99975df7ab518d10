"""Find where imputations extrapolate: parts of the sample with no answer to learn from."""

from collections.abc import Iterator

import numpy as np

from ..common.wording import counted, listing
from .columns import Category, Variable
from .notes import Note

_FEWEST_ROWS = 5
_CHANCE = 1e-3


class Coverage:
    """The values of the covariates, ready to be searched for gaps."""

    def __init__(self, variables: dict[str, Variable]) -> None:
        self._coded = {name: _code(variable) for name, variable in variables.items()}

    def gaps(self, known: np.ndarray, wanted: np.ndarray) -> Iterator[Note]:
        """Describe each covariate's levels or range that has `wanted` rows but no `known` one."""
        unknown, needy = np.flatnonzero(~known), np.flatnonzero(wanted)
        if len(needy) < _FEWEST_ROWS:
            return
        share = len(needy) / (len(needy) + len(known) - len(unknown))
        for name, (values, codes, sizes) in self._coded.items():
            # Most rows are known, so it is the others that are counted.
            stranded = np.flatnonzero(np.bincount(codes[unknown], minlength=len(sizes)) == sizes)
            stranded = stranded[stranded < len(values)]
            counts = np.bincount(codes[needy], minlength=len(sizes))[stranded]
            if counts.sum() < _FEWEST_ROWS:
                continue
            gap: tuple[Note, int] | None
            if isinstance(values, list):
                levels = listing([values[code] for code in stranded[counts > 0]])
                gap = Note(levels, counts[counts > 0].min()), int(counts.sum())
            elif not (gap := _range(values, stranded, counts, share)):
                continue
            yield Note(f"where {name!r} is {gap[0]} ({counted(gap[1], 'row')})", gap[0].rows)

    def extrapolations(self, name: str, known: np.ndarray, wanted: np.ndarray) -> Iterator[Note]:
        """Put those gaps as notes about the imputations of one column."""
        for gap in self.gaps(known, wanted):
            text = f"{name!r} is never observed {gap}, so its imputations there extrapolate."
            yield Note(text, gap.rows)


def _code(variable: Variable) -> tuple[list[object] | np.ndarray, np.ndarray, np.ndarray]:
    """Return the levels or sorted numbers, each row's code, and each code's number of rows.

    Empty cells have the code after the last value's.
    """
    if isinstance(variable, Category):
        size = len(variable.levels) + 1
        codes = variable.codes.astype(int) % size
        return list(variable.levels), codes, np.bincount(codes, minlength=size)
    values, codes, sizes = np.unique(variable, return_inverse=True, return_counts=True)
    return values[~np.isnan(values)], codes, sizes


def _range(
    values: np.ndarray, stranded: np.ndarray, counts: np.ndarray, share: float
) -> tuple[Note, int] | None:
    """Find the fullest run of the `stranded` codes, which have `counts` of wanted rows."""
    run = stranded - np.arange(len(stranded))
    sizes = np.bincount(run, weights=counts)
    rows = int(sizes.max())
    # Answers missing at random also leave short runs; report one only if chance would not.
    if rows < _FEWEST_ROWS or (len(values) - len(stranded) + 1) * share**rows > _CHANCE:
        return None
    first, last = np.flatnonzero((run == sizes.argmax()) & (counts > 0))[[0, -1]]
    low, high = f"{values[stranded[first]]:.7g}", f"{values[stranded[last]]:.7g}"
    if first == last:
        return Note(low, rows), rows
    if stranded[last] == len(values) - 1:
        return Note(f"{low} or more", counts[first]), rows
    if stranded[first] == 0:
        return Note(f"{high} or less", counts[last]), rows
    return Note(f"from {low} to {high}", counts[[first, last]].min()), rows
