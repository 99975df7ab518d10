"""Fit a generalized variance function: relative variance = a + b / X."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jaxsampler.common.errors import InputError

from ..maths.margins import Z90, variance
from .codes import census_numbers

PUBLISHED_B = 105.56


@dataclass(frozen=True, eq=False)
class GvfFit:
    """A fitted GVF.

    Attributes:
        b: The no-intercept fit, with each estimate's error taken relative to its fitted value.
        b_least_squares: The same by ordinary least squares, which the smallest counts dominate.
        intercept_form: `(a, b)`, weighted like `b`. It can give negative variances.
        points: The `estimate`, `moe` and `fitted_moe` of each row used.
        left_out: How many rows were not used, by reason.
    """

    b: float
    b_least_squares: float
    intercept_form: tuple[float, float]
    points: pd.DataFrame = field(repr=False)
    left_out: dict[str, int]

    def summary(self) -> pd.DataFrame:
        """Percentiles of the fitted margin over the published one, by size of estimate."""
        ratio = self.points["fitted_moe"] / self.points["moe"]
        size = (10 ** np.floor(np.log10(self.points["estimate"].clip(lower=1)))).astype(int)
        bands = ratio.groupby(size.rename("estimate_from"))
        levels = {"ratio_p10": 0.1, "ratio_median": 0.5, "ratio_p90": 0.9}
        return pd.DataFrame(
            {"rows": bands.size(), **{name: bands.quantile(q) for name, q in levels.items()}}
        )


def fit_gvf(estimates: Any, moes: Any, minimum: float = 0) -> GvfFit:
    """Fit a GVF to estimates of at least `minimum` and their 90% margins, paired by position."""
    x, moe = _numbers(estimates, "estimates"), _numbers(moes, "moes")
    if len(x) != len(moe):
        raise InputError(f"There are {len(x)} estimates but {len(moe)} margins. Give one of each.")
    reasons = {
        "no estimate or no margin": np.isnan(x) | np.isnan(moe),
        "estimate of 0": x == 0,
        "controlled (no sampling error)": moe == 0,
        "below the minimum": x < minimum,
    }
    used, left_out = np.ones(len(x), bool), {}
    for reason, applies in reasons.items():
        if count := int((used & applies).sum()):
            left_out[reason] = count
        used &= ~applies
    if not used.any():
        raise InputError(
            f"No row can be fitted (left out: {left_out}). Give estimates and margins above 0."
        )
    x, moe = x[used], moe[used]
    # The scatter of a relative variance grows with its size, b / X. Dividing through by that
    # gives every row the same say, and leaves variance / X = a X + b.
    each_b = variance(moe) / x
    a, b = np.polyfit(x, each_b, 1) if np.ptp(x) else (np.nan, np.nan)
    return GvfFit(
        b=float(each_b.mean()),
        b_least_squares=float(np.average(each_b, weights=x**-2.0)),
        intercept_form=(float(a), float(b)),
        points=pd.DataFrame(
            {"estimate": x, "moe": moe, "fitted_moe": Z90 * np.sqrt(each_b.mean() * x)}
        ),
        left_out=left_out,
    )


def _numbers(values: Any, role: str) -> np.ndarray:
    cells = values if isinstance(values, pd.Series) else pd.Series(np.ravel(values))
    cells = cells.rename(role) if cells.name is None else cells
    numbers = census_numbers(cells, margins=role == "moes").to_numpy()
    if (bad := (numbers < 0) | np.isinf(numbers)).any():
        i = int(bad.argmax())
        raise InputError(
            f"Column {cells.name!r}, data row {i + 1}: {numbers[i]:g} is not a count. Correct it."
        )
    return numbers
