"""Checks of whether the imputations can be trusted."""

from ..common.lazy import exporter

_EXPORTS = {
    "check": ".suite:check",
    "Checks": ".suite:Checks",
    "scan_subgroups": ".scan:scan_subgroups",
    "predictive_check": ".predictive:predictive_check",
    "prior_sensitivity": "..fits.sensitivity:prior_sensitivity",
}
__all__, __getattr__, __dir__ = exporter(__name__, _EXPORTS)
