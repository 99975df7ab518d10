"""Turn covariates into predictor columns, the same way for the fitted data and for new data."""

from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from ..common.errors import InputError
from ..common.wording import counted, listing, name_rows
from .columns import Category, Columns, Variable, key
from .expressions import Expression
from .formula import Factor, Term
from .limits import MAX_LEVELS, check_terms


@dataclass(frozen=True)
class Encoding:
    """How one factor becomes columns: its numbers, or an indicator for each level."""

    expression: Expression
    levels: list[object] | None
    """None among the levels stands for a missing cell."""
    centre: np.ndarray
    """What stands in for a missing row: each column's mean."""

    def names(self, contrast: bool) -> list[str]:
        text = self.expression.text
        if self.levels is None:
            size = len(self.centre)
            return [text] if size == 1 else [f"{text}[{k + 1}]" for k in range(size)]
        labels = ["<missing>" if level is None else _label(level) for level in self.levels]
        if contrast:
            return [f"{text}[T.{label}]" for label in labels[1:]]
        return [f"{text}[{label}]" for label in labels]

    def encode(self, value: Variable, columns: Columns) -> np.ndarray:
        """Return float (row, column), with NaN in a missing row that has no level of its own."""
        text = self.expression.text
        if self.levels is None:
            return _finite(text, value, columns)
        assert isinstance(value, Category)
        position = {None if level is None else key(level): i for i, level in enumerate(self.levels)}
        if unseen := [level for level in value.levels if key(level) not in position]:
            raise InputError(
                f"{text!r} is {listing(unseen)} in "
                f"{name_rows(columns.df.index, value.where(unseen))}, but the fit saw only "
                f"{listing([level for level in self.levels if level is not None])}. "
                "Recode those cells, or empty them to predict as for a missing value."
            )
        codes = np.array(
            [*(position[key(level)] for level in value.levels), position.get(None, -1)]
        )
        size = len(self.levels)
        return np.vstack([np.eye(size), np.full(size, np.nan)])[codes[value.codes]]


@dataclass(frozen=True)
class Predictors:
    """The recipe for the predictor columns, in the covariates' own units."""

    terms: list[Term]
    encodings: dict[Factor, Encoding]
    indicated: list[str]
    """Columns whose missing cells have an indicator."""

    @property
    def sources(self) -> list[str]:
        """The columns of the data that the predictors read."""
        encodings = self.encodings.values()
        return list(dict.fromkeys(name for e in encodings for name in e.expression.sources))

    @property
    def names(self) -> list[str]:
        names = [":".join(parts) for term in self.terms for parts in product(*self._parts(term))]
        return names + [f"{name}[missing]" for name in self.indicated]

    @property
    def widths(self) -> list[int]:
        """The number of columns that each term has."""
        return [prod(map(len, self._parts(term))) for term in self.terms]

    def _contrast(self, term: Term, factor: Factor) -> bool:
        """Whether a category drops its first level here, as the rest of the term spans it."""
        rest = set(term) - {factor}
        is_category = self.encodings[factor].levels is not None
        return is_category and (not rest or any(rest == set(other) for other in self.terms))

    def _parts(self, term: Term) -> list[list[str]]:
        return [self.encodings[factor].names(self._contrast(term, factor)) for factor in term]

    def matrix(self, columns: Columns) -> np.ndarray:
        """Return float64 (row, name). Gaps that the fit has no term for are noted in `columns`."""
        rows = len(columns.df)
        encoded = {}
        for factor, encoding in self.encodings.items():
            values = encoding.encode(encoding.expression.evaluate(columns), columns)
            gaps = np.isnan(values[:, 0])
            if gaps.any() and not set(encoding.expression.sources) & set(self.indicated):
                columns.note(
                    f"{factor.text!r} is missing in {counted(gaps.sum(), 'row')}, and was never "
                    "missing in the fit. Those rows are predicted at its average.",
                    gaps.sum(),
                )
            encoded[factor] = np.where(gaps[:, None], encoding.centre, values)
        blocks = [np.empty((rows, 0))]
        for term in self.terms:
            block = np.ones((rows, 1))
            for factor in term:
                part = encoded[factor][:, int(self._contrast(term, factor)) :]
                width = block.shape[1] * part.shape[1]
                block = (block[:, :, None] * part[:, None, :]).reshape(rows, width)
            blocks.append(block)
        return np.column_stack(blocks + [columns.gaps(name) for name in self.indicated])


def learn_predictors(
    terms: list[Term], columns: Columns, strict: bool
) -> tuple[Predictors, list[str]]:
    """Return the recipe for `terms`, and the names of those that have a single level."""
    encodings, indicated = {}, []
    for factor in dict.fromkeys(factor for term in terms for factor in term):
        expression = Expression(*factor)
        value = expression.evaluate(columns, strict)
        if isinstance(value, Category):
            encodings[factor] = _learn_category(expression, value, columns)
            continue
        numbers = _finite(factor.text, value, columns)
        known = ~np.isnan(numbers[:, 0])
        if strict and not known.any():
            raise InputError(f"The covariate {factor.text!r} is missing in every row. Remove it.")
        centre = numbers[known].sum(axis=0) / max(known.sum(), 1)
        encodings[factor] = Encoding(expression, None, centre)
        if not known.all():
            indicated += [name for name in expression.sources if columns.gaps(name).any()]

    predictors = Predictors(terms, encodings, list(dict.fromkeys(indicated)))
    check_terms(sum(predictors.widths))
    for name in predictors.indicated:
        columns.note(
            f"{name!r} is missing in {counted(columns.gaps(name).sum(), 'row')}. They are kept, "
            f"filled with the mean and marked by the term '{name}[missing]'.",
            columns.gaps(name).sum(),
        )
    return predictors, [f.text for f, e in encodings.items() if e.levels and len(e.levels) == 1]


def _learn_category(expression: Expression, category: Category, columns: Columns) -> Encoding:
    levels = list(category.levels)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"The covariate {expression.text!r} has {len(levels):,} levels ({listing(levels, 3)}), "
            f"and the limit is {MAX_LEVELS}. Merge levels, or pass it as the cluster."
        )
    if gaps := int((category.codes < 0).sum()):
        levels.append(None)
        columns.note(
            f"{expression.text!r} is missing in {counted(gaps, 'row')}. They are kept, "
            "as a level of their own.",
            gaps,
        )
    shares = np.bincount(category.codes % len(levels)) / len(category.codes)
    return Encoding(expression, levels, shares)


def _finite(text: str, value: Variable, columns: Columns) -> np.ndarray:
    if isinstance(value, Category):
        raise InputError(
            f"{text!r} held numbers in the fit, but now holds {listing(value.levels)}. "
            "Give it as numbers."
        )
    numbers = value if value.ndim == 2 else value[:, None]
    if (undefined := np.isinf(numbers).sum(axis=1) > 0).any():
        raise InputError(
            f"{text!r} is infinite or undefined in {name_rows(columns.df.index, undefined)}. "
            "Correct those rows, or change the transform, as in log(x + 1)."
        )
    return numbers


def _label(level: object) -> str:
    return key(level) if isinstance(level, float) else str(level)
