"""Read replicate weights, and notice where they do not fit what was declared."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..common.cells import to_numbers
from ..common.errors import InputError
from ..common.wording import name_rows
from .columns import Columns
from .replicate_options import ReplicateOptions

_SAMPLED_ROWS = 4000
_USUAL_RHO = 0.5
_NUMBERED = re.compile(r"(.*\D)\d+")
_WEIGHT_WORDS = re.compile(r"wt|wgt|weight|repw|bsw|fstr|fsturw", re.IGNORECASE)
_FEWEST_BY_VALUE, _FEWEST_BY_NAME = 4, 10


class Replicates(NamedTuple):
    """A variance is `scale` times the replicates' squared distances from the full estimate."""

    weights: np.ndarray
    """float64 (replicate, row). Some can be negative, as in the American Community Survey."""
    scale: np.ndarray
    """float64 (replicate,)."""


def read_replicates(
    options: ReplicateOptions, weight: np.ndarray, columns: Columns, whole: bool = True
) -> Replicates | None:
    """Read the declared replicates. Only a `whole` sample can show that they are amiss."""
    names, kind, given = options
    rows = spread_out(np.flatnonzero(weight > 0), _SAMPLED_ROWS)
    if names is None:
        for text in _undeclared(weight[rows], rows, columns) if whole else ():
            columns.note(text, len(weight))
        return None
    weights = np.empty((len(names), len(weight)))
    for replicate, name in zip(weights, names, strict=True):
        replicate[:] = _read(name, weight, columns)
    sample, full = weights[:, rows], weight[rows]
    rho = _fay_coefficient(sample / full) if kind == "fay" and given is None else _USUAL_RHO
    scale = np.full(len(names), _usual_scale(kind, len(names), rho) if given is None else given)
    if whole:
        _check_totals(names, weights.mean(axis=1))
        notes = list(_mismatch(sample, full))
        if given is None and not notes:
            notes += _doubt_of_scale(kind, sample, full, scale[0], rho)
        for text in notes:
            columns.note(text, len(weight))
    return Replicates(weights, scale)


def spread_out(rows: np.ndarray, most: int) -> np.ndarray:
    """Return at most `most` of `rows`, always the same ones, and at no regular step."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False, shuffle=False))


def _read(name: str, weight: np.ndarray, columns: Columns) -> np.ndarray:
    values = to_numbers(columns.cells(name)).to_numpy()
    if (known := np.isfinite(values)).all():
        return values
    if (rows := ~known & (weight > 0)).any():
        raise InputError(
            f"The replicate weight {name!r} is missing or infinite in "
            f"{name_rows(columns.df.index, rows)}. Give 0 where a replicate leaves a row out."
        )
    return np.where(known, values, 0)


def _usual_scale(kind: str | None, count: int, rho: float) -> float:
    return {
        "jackknife": (count - 1) / count,
        "brr": 1 / count,
        "fay": 1 / (count * (1 - rho) ** 2),
        "bootstrap": 1 / (count - 1),
        "sdr": 4 / count,
    }[str(kind)]


def _fay_coefficient(factors: np.ndarray) -> float:
    """Fay's method multiplies each weight by ρ or by 2 − ρ, which later adjustments blur."""
    low, middle, high = np.quantile(abs(factors - 1), [0.25, 0.5, 0.75])
    if not 0.02 < middle < 0.98 or high - low > 0.4 * middle:
        return _USUAL_RHO
    rho = 1 - float(middle)
    blurred = high - low > 1e-4 and abs(rho - round(rho, 1)) < 0.025
    return round(rho, 1 if blurred else 4)


def _check_totals(names: list[str], means: np.ndarray) -> None:
    usual = np.median(means)
    if (odd := ~((means > usual / 20) & (means < usual * 20))).any():
        raise InputError(
            f"The replicate weight {names[odd.argmax()]!r} averages {means[odd.argmax()]:.4g}, "
            f"where the usual one averages {usual:.4g}. Name only replicate weights, with a list "
            'or a narrower pattern such as "repw[0-9]*".'
        )


def _mismatch(sample: np.ndarray, full: np.ndarray) -> Iterator[str]:
    """A row's replicates average to its full weight, apart from their own scatter."""
    replicates, weight = sample / sample.mean(), full / full.mean()
    distance = ((replicates.mean(axis=0) - weight) ** 2).mean()
    if distance <= 0.01 + 10 * replicates.var(axis=0).mean() / len(sample):
        return
    if np.ptp(full) == 0:
        raise InputError(
            "The replicate weights are those of a weighted sample, but the weight is the same in "
            "every row. Pass the full sample's weight as weight."
        )
    if abs(sample.mean() - 1) < 0.1 and abs(full.mean() - 1) > 0.5:
        raise InputError(
            f"The replicate weights average {sample.mean():.2f} and the weight {full.mean():.4g}, "
            "so they seem to be multipliers. Multiply each by the weight first."
        )
    yield (
        "A row's replicate weights do not average to its weight, which inflates the standard "
        "errors. Check that they belong to this weight, and that they are not multipliers."
    )


def _doubt_of_scale(
    kind: str | None, sample: np.ndarray, full: np.ndarray, scale: float, rho: float
) -> Iterator[str]:
    """Under each method, a row's squared relative changes add up to about 1 / scale."""
    if rho != _USUAL_RHO:
        yield f"The replicate weights show a Fay coefficient of {rho:g}, which is used."
    changes = (sample * (full.mean() / sample.mean()) - full) ** 2
    size = scale * changes.sum() / (full**2).sum()
    if not 0.6 < size < 1.6:
        yield (
            f"The replicate weights vary {size:.2g} times as much as is usual for {kind!r}, and so "
            f"will the variances, at its scale of {scale:.4g}. Check replicate_type against the "
            "survey's documentation, or pass replicate_scale, as a stratified jackknife needs."
        )


def _undeclared(weight: np.ndarray, rows: np.ndarray, columns: Columns) -> Iterator[str]:
    families = defaultdict(list)
    for name in map(str, columns.df.columns):
        if match := _NUMBERED.fullmatch(name):
            families[match[1]].append(name)
    for stem, names in families.items():
        named = len(names) >= _FEWEST_BY_NAME and _WEIGHT_WORDS.search(stem)
        if named or (len(names) >= _FEWEST_BY_VALUE and _averages_to(weight, names, rows, columns)):
            yield (
                f"The {len(names)} columns from {names[0]!r} to {names[-1]!r} look like replicate "
                "weights, and the standard errors do not use them. If they are, pass "
                f'replicate_weights="{stem}[0-9]*" and replicate_type.'
            )


def _averages_to(weight: np.ndarray, names: list[str], rows: np.ndarray, columns: Columns) -> bool:
    if not np.ptp(weight) > 0:
        return False
    total = np.zeros(len(rows))
    with suppress(InputError):
        for name in names:
            cells = columns.raw(name)
            plain = isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf"
            total += cells.to_numpy()[rows] if plain else to_numbers(cells.take(rows)).to_numpy()
            if not np.isfinite(total).all():
                return False
        return bool(((total / len(names) - weight) ** 2).mean() < weight.var() / 4)
    return False
