"""When a run checks its convergence, and when it stops."""

import math
from dataclasses import replace

import numpy as np

from ..model.draws import split_loadings
from .convergence import MIN_ESS, Assessment, assess
from .position import Position
from .records import Settings


class Stopping:
    """Decides on a run that goes from draw `first` to draw `last` at most."""

    def __init__(self, settings: Settings, first: int, last: int) -> None:
        self.settings, self.first, self.last = settings, first, last
        self.latest: Assessment | None = None

    @property
    def first_target(self) -> int:
        """The draw of the first check."""
        soonest = max(3 * MIN_ESS // self.settings.num_chains, 16, self.first)
        return self.last if self.settings.num_samples else min(soonest, self.last)

    def assess(self, at: Position, only: np.ndarray | None = None) -> Assessment:
        self.latest = assess(split_loadings(at.draws)[0], self.settings.num_superchains, only)
        return self.latest

    def onward(self, at: Position) -> Position | None:
        """Return `at` with its next target, or None if the run is over.

        The quantities that were worst last time are tried first, and all only if those pass.
        """
        final = at.count >= self.last
        found = None if final or at.watched is None else self.assess(at, at.watched)
        if found is None or found.passed:
            found = self.assess(at)
        if final or found.passed:
            return None
        growth = float(np.clip(1.05 * found.shortfall.max(), 1.1, 1.6))
        target = min(math.ceil(at.count * growth), self.last)
        return replace(at, target=target, watched=found.index[found.worst()])

    def peek(self, at: Position, before: int) -> None:
        """Find an R-hat to show, each time that a run of fixed length doubles."""
        doubled = at.count.bit_length() > before.bit_length()
        if self.settings.num_samples and doubled and 32 <= at.count <= self.last / 2:
            last = self.latest
            self.assess(at, None if last is None or at.count <= 256 else last.index[last.worst()])

    def expected(self, at: Position) -> int:
        """Return the draw at which the run now looks likely to end."""
        if self.latest is None or self.settings.num_samples or at.count >= at.target:
            return at.target
        return int(np.clip(self.latest.count * self.latest.shortfall.max(), at.target, self.last))
