"""Read a column as numbers or as a category, whatever its dtype."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..common.cells import is_missing, to_numbers
from ..common.errors import InputError
from ..common.tables import find_column
from ..common.wording import counted, listing, name_rows
from .notes import Note
from .spec import Code

_WHOLE_NUMBER = re.compile(r"\A([+-]?\d+)[.,]00?\Z")
# Wider than what can be read, so that "$1,200" or "12%" is refused and not made into a level.
_MEANT_AS_NUMBER = re.compile(r"[\s+\-−(<>$€£]*[.,]?\d[\d.,'’\s]*(?:[eE][+-]?\d+)?[\s)%$€£]*")
# "1.5-" or "70 kg". A few such levels can be labels, as "5th grade" is; many are measurements.
_NUMBER_WITH_SUFFIX = re.compile(r"\s*[+\-−]?[.,]?\d[\d.,]*\D*")
_MOST_NUMBERED_LEVELS = 20


def key(value: object) -> str:
    """Return what all spellings of a value share: `" Yes"` and `"yes"`, or `1` and `"1.0"`."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    return _WHOLE_NUMBER.sub(r"\1", text)


@dataclass(frozen=True)
class Category:
    """A categorical variable."""

    codes: np.ndarray
    """int (row,): positions in `levels`, and -1 where missing."""
    levels: list[object]

    def where(self, values: Sequence[object]) -> np.ndarray:
        """Mark the rows that hold any of `values`."""
        keys = set(map(key, values))
        return np.array([*(key(level) in keys for level in self.levels), False])[self.codes]

    def rarest(self, values: Sequence[object]) -> int:
        """Count the rows of the rarest of `values` that occurs, or all rows if none does."""
        counts = (int(self.where([value]).sum()) for value in values)
        return min(filter(None, counts), default=len(self.codes))


Variable = np.ndarray | Category
"""Numbers are float64 (row,), with NaN where missing."""


class Columns:
    """The columns of a frame, each read once. `notes` gathers what was done to them.

    With `strict`, as for a new fit, a column of measurements with suffixes is refused too.
    """

    def __init__(
        self, df: pd.DataFrame, missing: Mapping[str, Sequence[Code]], strict: bool = False
    ) -> None:
        self.df, self._strict = df, strict
        self.notes: list[Note] = []
        self.mentions: dict[str, int] = {}
        """For each expression that names a value: the rows that hold its rarest."""
        self._missing = missing
        self._variables: dict[str, Variable] = {}
        self._categories: dict[str, Category] = {}

    def note(self, text: str, rows: int | np.integer) -> None:
        """Add a note, whose counts and values each rest on `rows` rows or more."""
        self.notes.append(Note(text, rows))

    def name(self, name: str) -> str:
        """Return the exact name of the column that `name` stands for."""
        return str(find_column(self.df, name))

    def raw(self, name: str) -> pd.Series:
        """Return a column as the user gave it."""
        series = self.df[find_column(self.df, name)]
        if series.dtype == object and not all(kind.__hash__ for kind in set(map(type, series))):
            raise InputError(f"Column {name!r} holds lists or other objects. Use numbers or text.")
        return series

    def cells(self, name: str) -> pd.Series:
        """Return a column with its declared missing codes emptied."""
        series = self.raw(name)
        if not (declared := self._missing.get(name)):
            return series
        codes, values = pd.factorize(series)
        return series.mask(Category(codes, values.tolist()).where(declared))

    def gaps(self, name: str) -> np.ndarray:
        """Mark a column's missing cells."""
        return is_missing(self.cells(name)).to_numpy()

    def variable(self, name: str) -> Variable:
        """Return numbers, unless the column is categorical or mostly words."""
        if name not in self._variables:
            series = self.cells(name)
            if series.dtype.kind in "mMc":
                raise InputError(
                    f"Column {name!r} has the type {series.dtype}. Turn it into plain numbers, "
                    "such as years, first."
                )
            is_category = isinstance(series.dtype, pd.CategoricalDtype)
            self._variables[name] = self.category(name) if is_category else self._read(name, series)
        return self._variables[name]

    def category(self, name: str) -> Category:
        """Return a column's levels, whatever their letter case and stray spaces."""
        if name not in self._categories:
            self._categories[name], merged = to_category(self.cells(name))
            if merged:
                self.note(
                    f"In {name!r}, {counted(len(merged), 'level')} had several spellings, which "
                    f"were read as one, such as {listing(merged[0])}.",
                    min(merged[0].values()),
                )
            if alike := _differ_by_a_stop(self._categories[name].levels):
                self.note(
                    f"In {name!r}, the levels {listing(alike)} differ only by a full stop, and are "
                    "kept apart. If they are the same, correct the spelling.",
                    self._categories[name].rarest(alike),
                )
        return self._categories[name]

    def as_read(self, name: str) -> Variable:
        """Return a column in the form that it has been read in, as numbers if in both."""
        return self._variables[name] if name in self._variables else self.category(name)

    def _read(self, name: str, series: pd.Series) -> Variable:
        try:
            numbers = to_numbers(series).to_numpy()
        except InputError as error:
            if not (_mostly_numbers(series) or (self._strict and _measurements(series))):
                return self.category(name)
            raise InputError(
                f"{error} To declare a code for missing, pass missing={{{name!r}: CODE}} "
                f"(--missing '{name}=CODE'). If the column is a category, write C({name})."
            ) from None
        if (infinite := np.isinf(numbers)).any():
            raise InputError(
                f"Column {name!r} is infinite in {name_rows(series.index, infinite)}. "
                "Correct those cells, or empty them."
            )
        return numbers


def to_category(series: pd.Series) -> tuple[Category, list[dict[object, int]]]:
    """Return the category, each level in its commonest spelling, and the merged spellings' rows."""
    codes, values = pd.factorize(series.mask(is_missing(series).to_numpy()))
    cells = values.tolist()
    spellings: dict[str, list[int]] = defaultdict(list)
    counts = np.bincount(codes[codes >= 0])
    for position in np.argsort(-counts, kind="stable").tolist():
        spellings[key(cells[position])].append(position)

    if isinstance(series.dtype, pd.CategoricalDtype):
        order = [k for k in dict.fromkeys(map(key, series.cat.categories)) if k in spellings]
    else:
        order = sorted(spellings, key=_numbers_first)
    recoded = np.full(len(cells) + 1, -1)
    for level, name in enumerate(order):
        recoded[spellings[name]] = level
    commonest = [cells[spellings[name][0]] for name in order]
    levels = [level.strip() if isinstance(level, str) else level for level in commonest]
    merged = [
        {cells[i]: counts[i] for i in group} for group in spellings.values() if len(group) > 1
    ]
    return Category(recoded[codes], levels), merged


def _numbers_first(text: str) -> tuple[float, str]:
    return (float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else np.inf), text


def _mostly_numbers(series: pd.Series) -> bool:
    counts = series[~is_missing(series).to_numpy()].value_counts()
    numeric = np.array([bool(_MEANT_AS_NUMBER.fullmatch(str(cell))) for cell in counts.index], bool)
    return bool(2 * numeric.sum() > len(counts) or 2 * counts[numeric].sum() >= counts.sum())


def _measurements(series: pd.Series) -> bool:
    cells = series.dropna().unique()
    numbered = sum(bool(_NUMBER_WITH_SUFFIX.fullmatch(str(cell))) for cell in cells)
    return numbered > max(_MOST_NUMBERED_LEVELS, len(cells) / 2)


def _differ_by_a_stop(levels: list[object]) -> list[object]:
    spelt = {key(level): level for level in levels if isinstance(level, str)}
    return next(([spelt[k[:-1]], spelt[k]] for k in spelt if k[-1:] == "." and k[:-1] in spelt), [])
