"""The check of variation: do the replicated tables spread as much as they should?"""

import math

import numpy as np
import pandas as pd

from jaxsampler.common.cores import in_threads, pieces

from ..generators import ZERO_MEAN
from ..maths import margins
from ..maths.arrays import divide
from .precision import share_margins
from .replication import Replicated
from .sites import Sites


def check_variation(sites: Sites, tables: Replicated) -> pd.DataFrame:
    """Compare the replicates' standard errors with their targets, site by site."""
    num_tables = tables.focal.shape[1]
    counts, totals = sites.focal_population, sites.population

    def spread(rows: slice) -> np.ndarray:
        focal = tables.focal[rows] - counts[rows, None]
        se = _standard_error(focal)
        if tables.fixed_totals:
            return np.stack([se, divide(se, totals[rows])])
        return np.stack([se, _standard_error(divide(tables.focal[rows], tables.population[rows]))])

    se, share_se = np.hstack(in_threads(spread, pieces(len(counts), num_tables)))
    # An estimate of 0 is drawn as exponential, whose standard deviation is its mean.
    z = np.where(counts == 0, 1 / ZERO_MEAN, margins.Z90)
    target, share_target = sites.margins[0] / z, share_margins(sites) / z
    share_ratio = divide(share_se, share_target)
    tolerance = max(0.1, 3 / math.sqrt(2 * num_tables))
    return pd.DataFrame(
        {
            "target_se": target,
            "replicate_se": se,
            "ratio": divide(se, target),
            "share_target_se": share_target,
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
