"""Check the settings, and fill in those that were left to us."""

from dataclasses import replace

import jax
import numpy as np

from ..common.errors import InputError, check_whole
from .records import Settings

# Warm-up for one, two and three blocks: several times the slowest autocorrelation seen with each.
_WARMUP = {"collapsed": (50, 150, 200), "gibbs": (2000, 2000, 2000)}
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


def check_settings(settings: Settings) -> None:
    """Refuse settings that no run could have."""
    for name, smallest in _SMALLEST.items():
        value = getattr(settings, name)
        if value is not None or getattr(Settings, name) is not None:
            check_whole(name, value, smallest)
    if settings.kernel not in _WARMUP:
        raise InputError(f"kernel is {settings.kernel!r}. Choose {' or '.join(_WARMUP)}.")
    chains, superchains = settings.num_chains, settings.num_superchains
    if superchains and 2 * superchains > chains:
        raise InputError(
            f"num_superchains is {superchains}, but each needs two of the {chains} chains. "
            f"Set num_chains to {2 * superchains} or more."
        )
    if settings.dtype not in (None, "float32", _widest()):
        raise InputError(
            f'dtype is {settings.dtype!r}. Use "float32", or "float64" after setting the '
            "environment variable JAX_ENABLE_X64=1."
        )


def complete(settings: Settings, blocks: int) -> Settings:
    """Return the settings with the warm-up, the superchains and the dtype filled in."""
    warmup, many = settings.num_warmup, settings.num_chains >= _MANY_CHAINS
    return replace(
        settings,
        num_warmup=_WARMUP[settings.kernel][blocks - 1] if warmup is None else warmup,
        num_superchains=settings.num_superchains or (10 if many else None),
        dtype=settings.dtype or _widest(),
    )


def _widest() -> str:
    return np.dtype(jax.dtypes.canonicalize_dtype(float)).name
