"""How far the rates rest on the report block's prior."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..common.errors import InputError
from ..model.catalogue import describe
from ..model.prior import BlockPrior
from ..results.analysis.outcomes import Composites
from ..results.analysis.rates import pooled_rates
from .fitting import fit as refit
from .result import Fit

FITTED = "as fitted"


def prior_sensitivity(
    fit: Fit,
    priors: Mapping[str, BlockPrior] | None = None,
    composites: Composites = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit again under other priors for the report block, and compare the pooled rates.

    Args:
        fit: A fit of a model with a report block.
        priors: Names, each with a `BlockPrior`. By default: the level of reporting centred a
            prior SD lower, and higher; four times the variances; and half the correlation.
        composites: Outcomes to compare beside the items.
        **options: Arguments of `js.fit` to change in the new fits, such as `progress`.

    Returns:
        A row for each `prior` and `item`: `estimate`, `low`, `high`, the `shift` from the fitted
        estimate, `shift_in_se` of that estimate, and whether the run `converged`.
    """
    if not fit.corrects:
        raise InputError("The probit model has no report block, so no prior of its to vary.")
    if "prior" in options or (priors is not None and FITTED in priors):
        raise InputError(f"Give the alternatives in `priors`, under names other than {FITTED!r}.")
    base = pooled_rates(fit, composites=composites)

    def compare(other: Fit) -> pd.DataFrame:
        rates = pooled_rates(other, composites=composites)[["estimate", "low", "high"]]
        shift = rates["estimate"] - base["estimate"]
        return rates.assign(shift=shift, shift_in_se=shift / base["se"], converged=other.converged)

    tables = {FITTED: compare(fit)}
    for name, report in (_alternatives(fit) if priors is None else priors).items():
        if not isinstance(report, BlockPrior):
            raise InputError(f"The prior {name!r} is {report!r}. Give a js.BlockPrior.")
        options["prior"] = replace(fit.settings.prior, report=report)
        tables[name] = compare(refit(fit.data, **(fit.options | options)))
    return pd.concat(tables, names=["prior"])


def _alternatives(fit: Fit) -> dict[str, BlockPrior]:
    given = fit.settings.prior
    report: Any = describe(fit.problem, fit.model, given, None).report
    used = report.prior
    step = max(used.level_variance**0.5, 0.5)
    changes = {
        "more hiding": {"intercept_mean": used.intercept_mean - step},
        "less hiding": {"intercept_mean": used.intercept_mean + step},
        "vaguer": {
            "level_variance": 4 * used.level_variance,
            "intercept_variance": 4 * used.intercept_variance,
            "slope_variance": 4 * used.slope_variance,
            "effect_scale": 2 * used.effect_scale,
            "history_variance": 4 * used.history_variance,
            "tie_scale": 2 * used.tie_scale,
        },
    }
    if len(fit.items) > 1:
        changes["less correlated"] = {"correlation": used.correlation / 2}
    return {name: replace(given.report, **change) for name, change in changes.items()}
