"""Replicated tables and disproportionality metrics."""

from jaxsampler import __version__ as __version__
from jaxsampler.common.lazy import exporter

_EXPORTS = {
    "InputError": "jaxsampler.common.errors:InputError",
    "analyze": ".analysis:analyze",
    "analyze_groups": ".analysis:analyze_groups",
    "Result": ".result:Result",
    "GroupResults": ".result:GroupResults",
    "replicate_table": ".tables.contingency:replicate_table",
    "fit_gvf": ".census.gvf:fit_gvf",
    "PUBLISHED_B": ".census.gvf:PUBLISHED_B",
    "read_acs": ".census.acs:read_acs",
    "geography_level": ".census.geography:geography_level",
    "service_areas": ".census.areas:service_areas",
    "margin_of_sum": ".maths.margins:margin_of_sum",
    "margin_of_proportion": ".maths.margins:margin_of_proportion",
    "simulate_sites": ".tables.simulate:simulate_sites",
    "plot_overall": ".report.plots:plot_overall",
    "plot_bounds": ".report.plots:plot_bounds",
    "plot_ranks": ".report.plots:plot_ranks",
    "plot_check": ".report.plots:plot_check",
    "plot_gvf": ".report.plots:plot_gvf",
    "generators": ".generators",
    "metrics": ".metrics",
}
__all__, __getattr__, __dir__ = exporter(__name__, _EXPORTS)
