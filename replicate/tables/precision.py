"""How well each area's focal share is known, as the size of a simple random sample.

A published margin shrinks with its estimate, so an estimate that fell low looks precise. A sample
size does not: it gives the error at whatever share is being tested. An area of `N` residents is
worth a sample of `N / b`, where `b` is the residents that one sampled person stands for.
"""

from dataclasses import replace

import numpy as np

from ..generators import ZERO_MEAN
from ..maths import margins
from ..maths.arrays import divide
from .settings import Settings
from .sites import Sites

_EVEN_WEIGHT = 25  # Sampled focal people at which an area's own b counts as much as the typical.


def share_margins(sites: Sites) -> np.ndarray:
    """The margin of each area's focal share: the replicates' own, or else the Bureau's formula."""
    focal_moe, total_moe = sites.margins
    counts, totals = sites.focal_population, sites.population
    moes = margins.margin_of_proportion(counts, focal_moe, totals, total_moe)
    if sites.replicates is None or sites.population_replicates is None:
        return moes
    correlation = (_direction(sites.replicates) * _direction(sites.population_replicates)).sum(1)
    shared = divide(counts * total_moe, totals)
    square = focal_moe**2 + shared**2 - 2 * correlation * focal_moe * shared
    joint = divide(np.sqrt(np.maximum(square, 0)), totals)
    return np.asarray(np.where(np.isnan(joint), moes, joint))


def with_sample_sizes(sites: Sites, settings: Settings) -> Sites:
    """Add `sample_size`, infinite for a known share, and widen the margin of an estimate of 0."""
    F, N, focal_moe = sites.focal_population, sites.population, sites.margins[0]
    share, share_moe = divide(F, N), share_margins(sites)
    inside = (F > 0) & (F < N)
    own = divide(margins.variance(share_moe) * N, share * (1 - share))
    measured = inside & (share_moe > 0)
    if measured.any():
        # With a controlled total, variance over estimate falls short of b where shares are large.
        small = measured & (share <= np.median(share[measured]))
        of_counts = margins.variance(focal_moe[measured]) / F[measured]
        typical = max(np.median(of_counts), np.median(own[small]))
    else:
        typical = margins.variance(focal_moe)
    if settings.method == "gvf":
        typical = settings.b
    trust = divide(F, F + _EVEN_WEIGHT * typical)
    b = np.where(measured, trust * own + (1 - trust) * typical, 0)
    # A formula gives a share of 0 or 1 no margin, though it was sampled like the others.
    sampled = (share_moe > 0) | (2 * measured.sum() > inside.sum()) | (settings.method == "gvf")
    zero_mean = np.where(F == 0, ZERO_MEAN * focal_moe, 0)
    b = np.where(~inside & sampled & (N > 0), np.maximum(typical, zero_mean), b)
    if settings.method in ("moe", "vre"):
        focal_moe = np.where(F == 0, b / ZERO_MEAN, focal_moe)
    return replace(sites, focal_moe=focal_moe, sample_size=np.where(b > 0, divide(N, b), np.inf))


def variance_of_sum(sites: Sites, errors: np.ndarray) -> float:
    """The variance of a sum over sites, whose terms have these `errors` from their areas' shares.

    Replicates give the correlation between areas. Without them, only sites with the very same
    population figures, which serve the same area, are known to share their error.
    """
    variance = 0.0
    if sites.replicates is not None:
        moves = sites.replicates
        if sites.population_replicates is not None:
            share = divide(sites.focal_population, sites.population)
            moves = moves - share[:, None] * sites.population_replicates
        direction = np.nan_to_num(_direction(moves))
        variance = ((errors[:, None] * direction).sum(0) ** 2).sum()
        errors = np.where(direction.any(1), 0, errors)
    return float(variance + (np.bincount(sites.area_numbers, errors) ** 2).sum())


def _direction(replicates: np.ndarray) -> np.ndarray:
    centred = replicates - replicates.mean(1, keepdims=True)
    return divide(centred, np.linalg.norm(centred, axis=1, keepdims=True))
