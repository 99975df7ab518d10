"""The coordinates in which a design's coefficients get their prior.

Independent priors on indicator columns would treat the reference level unlike the others. So a
category gets a column for every level, each with a learned scale of its own: one group can then
stand out from the rest. Any other covariate is reduced to what it adds to the terms within it, and
given orthonormal columns. Every coding of the levels leads to the same prior on the latents' means.
"""

import numpy as np

from .problem import Covariate, Design

# Shares of a direction's standard deviation that the covariates before it leave unexplained.
EXACT, NEAR = 1e-5, 0.2


def prior_basis(design: Design, rows: np.ndarray | slice) -> tuple[np.ndarray, list[int]]:
    """Return `T`, so that `design.values @ T` has those columns in `rows`, with ones first.

    Also return, for each of them, the first of the columns that share its learned scale.
    """
    values, size = design.values[rows], len(design.terms)
    # The triangular factor has the columns' geometry in a few rows.
    small = np.asarray(np.linalg.qr(values / np.sqrt(len(values)), mode="r"))
    own_units = np.linalg.inv(design.to_original)
    own_units[0, 1:] = 0
    sizes = np.linalg.norm(own_units, axis=0)
    own_units /= sizes
    basis = spanned = own_units[:, :1]
    firsts = [0]
    for columns, contains, has_reference in design.covariates or [
        Covariate((t,)) for t in range(1, size)
    ]:
        added = _beyond(small, own_units[:, list(columns)], own_units[:, [0, *contains]])
        added, spread = _principal(small, added)
        added = added[:, spread > 1e-9] / spread[spread > 1e-9]
        # Merely scaled, year and year² are almost one column, and the prior on their slopes would
        # flatten any curve. What such a direction adds to all before it gets the full prior.
        both, spread = _principal(small, _beyond(small, added, spanned), added)
        new, added = both[:size] / np.maximum(spread, EXACT), both[size:]
        spanned = np.hstack([spanned, new[:, spread > EXACT]])
        if has_reference and len(spread) > 1:
            levels = _beyond(small, own_units[:, list(columns)], own_units[:, :1])
            levels = np.column_stack([levels, -levels @ sizes[list(columns)]])
            sd = np.linalg.norm(small @ levels, axis=0)
            added = levels[:, sd > 1e-9] / sd[sd > 1e-9]
            firsts += range(len(firsts), len(firsts) + added.shape[1])
        else:
            added = np.where((spread > EXACT) & (spread < NEAR), new, added)
            firsts += [len(firsts)] * len(spread)
        basis = np.hstack([basis, added])
    return basis, firsts


def _beyond(small: np.ndarray, columns: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return `columns` less their regression on `others`."""
    return columns - others @ np.linalg.lstsq(small @ others, small @ columns)[0]


def _principal(
    small: np.ndarray, columns: np.ndarray, *carried: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rotate `columns` until they are orthogonal, and `carried` with them. Return their sizes."""
    _, spread, turn = np.linalg.svd(small @ columns, full_matrices=False)
    return np.vstack([columns, *carried]) @ turn.T, spread
