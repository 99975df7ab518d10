"""The Gibbs conditionals: pure functions of a key, for one chain, with rows on the last axis."""

from ..numerics.clusters import index_clusters
from .factors import draw_factors
from .hierarchy import draw_level, update_slope_scale
from .latents import draw_item_latents, draw_latents
from .regression import draw_coefficients, draw_covariance, draw_loadings, draw_regression

__all__ = [
    "draw_coefficients",
    "draw_covariance",
    "draw_factors",
    "draw_item_latents",
    "draw_latents",
    "draw_level",
    "draw_loadings",
    "draw_regression",
    "index_clusters",
    "update_slope_scale",
]
