"""Correct and impute binary survey answers with Bayesian multivariate probit models."""

from .common.lazy import exporter

__version__ = "0.1.0"

_EXPORTS = {
    "fit": ".fitting:fit",
    "load": ".fitting:load",
    "Fit": ".result:Fit",
    "simulate": ".simulation:simulate",
    "read_table": ".common.tables:read_table",
    "FitWarning": ".common.notices:FitWarning",
    "ConvergenceWarning": ".common.notices:ConvergenceWarning",
    "InputError": ".common.errors:InputError",
    "Prior": ".prior:Prior",
    "BlockPrior": ".prior:BlockPrior",
    "pool": ".analysis.pooling:pool",
    "Pooled": ".analysis.pooling:Pooled",
    "survey_mean": ".analysis.means:survey_mean",
    "survey_logit": ".analysis.regression:survey_logit",
    "checks": ".checks",
    "plots": ".report.plots",
    "conditionals": ".conditionals",
    "build_model": ".models:build_model",
    "truncated_normal": ".distributions.normal:truncated_normal",
    "kernels": ".kernels",
    "compose": ".compose",
}
__all__, __getattr__, __dir__ = exporter(__name__, _EXPORTS)
