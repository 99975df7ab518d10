"""The check of variation: do the replicated tables spread as much as they should?"""

import math

import numpy as np
import pandas as pd

from jaxsampler.common.cores import in_threads, pieces

from ..maths import margins
from ..maths.arrays import divide
from .replication import Replicated
from .sites import Sites


def check_variation(sites: Sites, tables: Replicated) -> pd.DataFrame:
    """Compare the replicates' standard errors with their targets, site by site."""
    focal_moe, total_moe = sites.margins
    num_tables = tables.focal.shape[1]
    counts, totals = sites.focal_population, sites.population

    def spread(rows: slice) -> np.ndarray:
        focal = tables.focal[rows] - counts[rows, None]
        se = _standard_error(focal)
        if tables.fixed_totals:
            return np.stack([se, divide(se, totals[rows])])
        return np.stack([se, _standard_error(divide(tables.focal[rows], tables.population[rows]))])

    se, share_se = np.hstack(in_threads(spread, pieces(len(counts), num_tables)))
    share_moe = margins.margin_of_proportion(counts, focal_moe, totals, total_moe)
    if sites.replicates is not None and sites.population_replicates is not None:
        correlation = _correlation(sites.replicates, sites.population_replicates)
        shared = divide(counts * total_moe, totals)
        square = focal_moe**2 + shared**2 - 2 * correlation * focal_moe * shared
        joint = divide(np.sqrt(np.maximum(square, 0)), totals)
        share_moe = np.where(np.isnan(joint), share_moe, joint)
    share_ratio = divide(share_se, share_moe / margins.Z90)
    tolerance = max(0.1, 3 / math.sqrt(2 * num_tables))
    return pd.DataFrame(
        {
            "target_se": focal_moe / margins.Z90,
            "replicate_se": se,
            "ratio": divide(se, focal_moe / margins.Z90),
            "share_target_se": share_moe / margins.Z90,
            "share_replicate_se": share_se,
            "share_ratio": share_ratio,
            "clipped": tables.clipped,
            "ok": ~(abs(share_ratio - 1) > tolerance),
        },
        sites.names,
    )


def _standard_error(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(1, keepdims=True)
    return np.sqrt(np.einsum("st,st->s", centred, centred) / max(1, rows.shape[1] - 1))


def _correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    covariance = ((a - a.mean(1, keepdims=True)) * (b - b.mean(1, keepdims=True))).mean(1)
    return divide(covariance, a.std(1) * b.std(1))
