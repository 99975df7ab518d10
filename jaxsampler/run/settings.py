"""Check the settings, and fill in those that were left to us."""

from dataclasses import replace
from numbers import Integral

import jax
import numpy as np

from ..common.errors import InputError
from ..model.build import block_names
from ..model.prior import resolve
from .records import Problem, Settings

# Warm-up for one, two and three blocks: several times the slowest autocorrelation seen with each.
_WARMUP = {"collapsed": (50, 150, 300), "gibbs": (2000, 2000, 2000)}
_SMALLEST = {
    "num_chains": 1,
    "num_warmup": 0,
    "num_samples": 1,
    "max_samples": 1,
    "thin": 1,
    "max_imputations": 1,
    "num_superchains": 2,
    "cluster_rank": 1,
    "seed": 0,
}
_MANY_CHAINS = 100


def complete(problem: Problem, settings: Settings) -> Settings:
    """Return valid settings with the prior, the warm-up and the dtype filled in."""
    for name, smallest in _SMALLEST.items():
        value = getattr(settings, name)
        if value is None and getattr(Settings, name) is None:
            continue
        if isinstance(value, bool) or not isinstance(value, Integral) or value < smallest:
            raise InputError(f"{name} is {value!r}. Make it a whole number of {smallest} or more.")
    if settings.kernel not in _WARMUP:
        raise InputError(f"kernel is {settings.kernel!r}. Choose {' or '.join(_WARMUP)}.")
    items, chains, superchains = len(problem.items), settings.num_chains, settings.num_superchains
    if (settings.cluster_rank or 0) > items:
        raise InputError(
            f"cluster_rank is {settings.cluster_rank}. Make it at most the {items} items."
        )
    if superchains and 2 * superchains > chains:
        raise InputError(
            f"num_superchains is {superchains}, but each needs two of the {chains} chains. "
            f"Set num_chains to {2 * superchains} or more."
        )
    widest = np.dtype(jax.dtypes.canonicalize_dtype(float)).name
    if settings.dtype not in (None, "float32", widest):
        raise InputError(
            f'dtype is {settings.dtype!r}. Use "float32", or "float64" after setting the '
            "environment variable JAX_ENABLE_X64=1."
        )
    blocks = len(block_names(settings.model, problem.suspect is not None))
    warmup = settings.num_warmup
    return replace(
        settings,
        prior=resolve(settings.prior, problem.answers, len(problem.terms) - 1),
        num_warmup=_WARMUP[settings.kernel][blocks - 1] if warmup is None else warmup,
        num_superchains=superchains or (10 if chains >= _MANY_CHAINS else None),
        dtype=settings.dtype or widest,
    )
