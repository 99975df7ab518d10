"""How far the rates rest on the report block's prior."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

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
            prior SD lower, and higher, which moves the ranges of any `sensitivity`; four times
            the variances; and half the correlation.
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
    given = {name: {"prior": prior} for name, prior in (priors or {}).items()}
    for name, change in (_alternatives(fit) if priors is None else given).items():
        if not isinstance(report := change["prior"], BlockPrior):
            raise InputError(f"The prior {name!r} is {report!r}. Give a js.BlockPrior.")
        prior = {"prior": replace(fit.settings.prior, report=report)}
        tables[name] = compare(refit(fit.data, **(fit.options | options | change | prior)))
    return pd.concat(tables, names=["prior"])


def _alternatives(fit: Fit) -> dict[str, dict[str, Any]]:
    """Each one's `prior` for the report block, and any other argument that it changes."""
    given = fit.settings.prior.report
    report: Any = describe(fit.parts[0].problem, fit.model, fit.settings.prior, None).report
    used, ranges = report.prior, fit.survey.spec.sensitivity

    def moved(step: float) -> dict[str, Any]:
        if not ranges:
            mean = used.intercept_mean + step * max(used.level_variance**0.5, 0.5)
            return {"prior": replace(given, intercept_mean=mean)}
        # A range is the prior of the level. Its ends lie about two SDs from its middle.
        ends = {item: special.ndtri(np.minimum(range_, 0.999)) for item, range_ in ranges.items()}
        shifted = {item: special.ndtr(z + step * np.ptp(z) / 4) for item, z in ends.items()}
        return {"prior": given, "sensitivity": shifted}

    variances = ("level_variance", "intercept_variance", "slope_variance", "history_variance")
    vaguer = {name: 4 * getattr(used, name) for name in variances}
    vaguer |= {name: 2 * getattr(used, name) for name in ("effect_scale", "tie_scale")}
    changes = {
        "more hiding": moved(-1),
        "less hiding": moved(1),
        "vaguer": {"prior": replace(given, **vaguer)},
    }
    if len(fit.items) > 1:
        changes["less correlated"] = {"prior": replace(given, correlation=used.correlation / 2)}
    return changes
