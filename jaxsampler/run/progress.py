"""The progress bar."""

import math
import time

from tqdm import tqdm


class Bar(tqdm):
    """Shows the phase, the speed, the time left and the worst R-hat so far.

    It is plain text, which terminals and notebooks both redraw without any widget.
    """

    def __init__(self, label: str, shown: bool) -> None:
        self.prefix, self.shown = f"{label}: " if label else "", shown
        self.origin: tuple[float, int] | None = None
        # tqdm puts a comma before `postfix`, so the status stands in for its unit.
        super().__init__(
            desc=f"{self.prefix}compiling",
            bar_format="{desc} {bar:20} {unit}",
            unit="",
            disable=not shown,
            miniters=0,
            mininterval=0.5,
        )

    def show(self, phase: str, done: int, expected: int, r_hat: float | None) -> None:
        """Report `done` iterations of each chain, out of the number now expected."""
        now = time.perf_counter()
        began, first = self.origin = self.origin or (now, done)
        status = [f"{done:,}/{expected:,}"]
        if done > first:
            speed = (done - first) / (now - began)
            minutes, seconds = divmod(round((expected - done) / speed), 60)
            status += [f"{speed:,.0f} it/s", f"{minutes}:{seconds:02} left"]
        if r_hat is not None and not math.isnan(r_hat):
            status.append(f"R-hat {r_hat:.3f}")
        self.desc, self.unit, self.total = self.prefix + phase, ", ".join(status), expected
        self.update(done - self.n)
