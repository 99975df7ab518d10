"""R-hat and effective sample sizes, for thousands of quantities at once.

The definitions are those of R's `posterior` package. Libraries loop over quantities in Python,
which would take longer than the sampling.
"""

from functools import lru_cache

import numpy as np
from scipy import fft, special

from ..common.cores import in_threads

MIN_DRAWS = 4
NAMES = ("r_hat", "r_hat_classic", "ess_bulk", "ess_tail")


def _split(x: np.ndarray) -> np.ndarray:
    half = x.shape[-1] // 2
    return np.concatenate([x[..., :half], x[..., -half:]], axis=1)


@lru_cache(maxsize=4)
def _scores(size: int) -> np.ndarray:
    """The normal score of every whole and half rank."""
    ranks = np.arange(2, 2 * size + 1) / 2
    return special.ndtri((ranks - 3 / 8) / (size + 1 / 4)).astype(np.float32)


def _normal_scores(x: np.ndarray) -> np.ndarray:
    flat = x.reshape(len(x), -1)
    size = flat.shape[1]
    order = np.argsort(flat, axis=1) + size * np.arange(len(x))[:, None]
    ordered = flat.ravel()[order]
    # Ties share the mean of their first and last rank.
    starts = np.ones(flat.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=flat.size)
    scores = np.empty(flat.size, np.float32)
    scores[order.ravel()] = np.repeat(_scores(size)[2 * (first % size) + lengths - 1], lengths)
    return scores.reshape(x.shape)


def _r_hat(x: np.ndarray) -> np.ndarray:
    if x.shape[1] < 2:
        return np.full(len(x), np.nan)
    draws = x.shape[2]
    between = x.mean(axis=2).var(axis=1, ddof=1)
    return np.sqrt((draws - 1) / draws + between / x.var(axis=2, ddof=1).mean(axis=1))


def _nested_r_hat(x: np.ndarray, superchains: int) -> np.ndarray:
    """Margossian and others' R-hat, between groups of chains that share a starting point."""
    groups = [x[:, k::superchains] for k in range(superchains)]
    between = np.var([group.mean(axis=(1, 2)) for group in groups], axis=0, ddof=1)
    within = [
        g.mean(axis=2).var(axis=1, ddof=1) + g.var(axis=2, ddof=1).mean(axis=1) for g in groups
    ]
    return np.sqrt(1 + between / np.mean(within, axis=0))


def _ess(x: np.ndarray) -> np.ndarray:
    """Geyer's initial monotone sequence, on (quantity, chain, draw)."""
    quantities, chains, draws = x.shape
    means = x.mean(axis=2, keepdims=True)
    length = fft.next_fast_len(2 * draws, real=True)
    spectrum = fft.rfft(x - means, length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, length)[:, :draws].astype(float) / draws
    total = covariance[:, :1] + means.var(axis=1, ddof=1)
    rho = 1 - (covariance[:, :1] * draws / (draws - 1) - covariance) / total
    rho[:, 0] = 1

    count = max((draws - 2) // 2, 1)
    even = rho[:, : 2 * count : 2]
    pairs = even + rho[:, 1 : 2 * count : 2]
    ended = pairs <= 0
    ended[:, -1] = True
    last = ended.argmax(axis=1)
    kept = np.where(np.arange(count) < last[:, None], np.minimum.accumulate(pairs, axis=1), 0)
    at = np.arange(quantities), last
    closing = np.where(pairs[at] >= 0, even[at], np.maximum(even[at], 0))
    time = np.maximum(2 * kept.sum(axis=1) - 1 + closing, 1 / np.log10(chains * draws))
    # Chains too short for one pair of lags are credited with one draw each.
    time = np.where(count > 1, time, draws)
    return np.where(total[:, 0] > 0, chains * draws / time, np.nan)


def _diagnose(x: np.ndarray, superchains: int | None, tails: bool) -> np.ndarray:
    ordered = np.sort(x.reshape(len(x), -1), axis=1)
    size = ordered.shape[1]

    def quantile(share: float) -> np.ndarray:
        low, weight = divmod(share * (size - 1), 1)
        a, b = ordered[:, int(low)], ordered[:, int(low) + 1]
        return (a + weight * (b - a))[:, None, None]

    def r_hat(scores: np.ndarray) -> np.ndarray:
        if superchains is None:
            return _r_hat(scores)
        return _nested_r_hat(np.concatenate(np.split(scores, 2, axis=1), axis=2), superchains)

    halves = _split(x)
    with np.errstate(divide="ignore", invalid="ignore"):
        bulk = _normal_scores(halves)
        folded = _normal_scores(np.abs(halves - quantile(0.5)))
        classic = tail = np.full(len(x), np.nan)
        if tails:
            classic = _r_hat(x.astype(float))
            tail = np.fmin(
                *(_ess((halves <= quantile(s)).astype(np.float32)) for s in (0.05, 0.95))
            )
        return np.stack([np.fmax(r_hat(bulk), r_hat(folded)), classic, _ess(bulk), tail])


def diagnose(
    draws: np.ndarray, superchains: int | None = None, tails: bool = True
) -> dict[str, np.ndarray]:
    """Return `r_hat`, `r_hat_classic`, `ess_bulk` and `ess_tail` of (chain, draw, ...).

    They are NaN for a constant, for draws with a NaN, and for fewer than 4 draws.
    With `superchains`, `r_hat` is the
    nested one, and chain c belongs to superchain `c % superchains`. `tails=False` leaves out the
    two figures that the convergence rule does not use.
    """
    chains, count = draws.shape[:2]
    flat = draws.reshape(chains, count, int(np.prod(draws.shape[2:])))
    figures = np.full((len(NAMES), flat.shape[2]), np.nan)
    if count >= MIN_DRAWS:
        varying = np.flatnonzero(flat.max(axis=(0, 1)) > flat.min(axis=(0, 1)))
        # Batches that fit the cache also bound the memory.
        size = max(1, 2**17 // (chains * count))
        batches = [varying[k : k + size] for k in range(0, len(varying), size)]

        def fill(batch: np.ndarray) -> None:
            x = np.ascontiguousarray(np.moveaxis(flat[:, :, batch], 2, 0))
            figures[:, batch] = _diagnose(x, superchains, tails)

        in_threads(fill, batches)
    return {name: row.reshape(draws.shape[2:]) for name, row in zip(NAMES, figures, strict=True)}
