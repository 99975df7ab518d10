"""Pieces for your own JAX, NumPyro and Optax programs. Each loads its library on first use."""

from ..common.lazy import exporter

_EXPORTS = {
    "probit_log_prob": ".likelihood:probit_log_prob",
    "MultivariateProbit": ".densities:MultivariateProbit",
    "TruncatedNormal": ".densities:TruncatedNormal",
    "ProbitKernel": ".mcmc:ProbitKernel",
    "point_estimate": ".estimate:point_estimate",
    "Estimate": ".estimate:Estimate",
    "stack_models": ".stacking:stack_models",
}
__all__, __getattr__, __dir__ = exporter(__name__, _EXPORTS)
