"""Correct and impute binary survey answers with Bayesian multivariate probit models."""

from .common.lazy import exporter

__version__ = "0.2.0"

_EXPORTS = {
    "fit": ".fits.fitting:fit",
    "load": ".fits.fitting:load",
    "Fit": ".fits.result:Fit",
    "simulate": ".data.simulation:simulate",
    "read_table": ".common.tables:read_table",
    "FitWarning": ".common.notices:FitWarning",
    "ConvergenceWarning": ".common.notices:ConvergenceWarning",
    "InputError": ".common.errors:InputError",
    "Prior": ".model.prior:Prior",
    "BlockPrior": ".model.prior:BlockPrior",
    "pool": ".results.analysis.pooling:pool",
    "Pooled": ".results.analysis.pooling:Pooled",
    "survey_mean": ".results.analysis.means:survey_mean",
    "survey_logit": ".results.analysis.regression:survey_logit",
    "checks": ".checks",
    "export": ".export",
    "plots": ".outputs.report.plots",
    "conditionals": ".conditionals",
    "build_model": ".model.build:build_model",
    "truncated_normal": ".numerics.normal:truncated_normal",
    "kernels": ".kernels",
    "compose": ".compose",
}
__all__, __getattr__, __dir__ = exporter(__name__, _EXPORTS)
