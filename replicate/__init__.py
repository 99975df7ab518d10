"""Replicated tables and disproportionality metrics."""

from jaxsampler import __version__ as __version__
from jaxsampler.common.lazy import exporter

_EXPORTS = {
    "InputError": "jaxsampler.common.errors:InputError",
    "analyze": ".analysis:analyze",
    "analyze_groups": ".analysis:analyze_groups",
    "Result": ".result:Result",
    "GroupResults": ".result:GroupResults",
    "replicate_table": ".contingency:replicate_table",
    "fit_gvf": ".gvf:fit_gvf",
    "PUBLISHED_B": ".gvf:PUBLISHED_B",
    "read_acs": ".acs:read_acs",
    "geography_level": ".geography:geography_level",
    "service_areas": ".areas:service_areas",
    "margin_of_sum": ".margins:margin_of_sum",
    "margin_of_proportion": ".margins:margin_of_proportion",
    "simulate_sites": ".simulate:simulate_sites",
    "plot_bounds": ".plots:plot_bounds",
    "plot_ranks": ".plots:plot_ranks",
    "plot_check": ".plots:plot_check",
    "plot_gvf": ".plots:plot_gvf",
    "generators": ".generators",
    "metrics": ".metrics",
}
__all__, __getattr__, __dir__ = exporter(__name__, _EXPORTS)
