"""A fit with `by`: one `Fit` for each group, sampled in turn and joined."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.wording import listing
from ..data.columns import Columns, key
from ..data.sampling_design import read_groups
from ..data.survey import in_group
from ..model.description import Room
from ..model.room import shared_rooms
from ..run.records import Monitor
from .result import Fit

if TYPE_CHECKING:
    import xarray as xr


class GroupedFit(Fit):
    """What a `Fit` does differently when its groups hold the draws."""

    @property
    def finished(self) -> bool:
        return all(group.finished for group in self.groups.values())

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        tables = {label: group.summary(level) for label, group in self.groups.items()}
        return pd.concat(tables, names=[self.options["by"]])

    def to_datatree(
        self, log_likelihood: bool = False, *, max_draws: int = 1000, num_points: int = 64
    ) -> "xr.DataTree":
        import xarray as xr

        # A slash would start a deeper branch.
        names = [str(label).replace("/", "∕") for label in self.groups]
        size = {"max_draws": max_draws, "num_points": num_points}
        trees = [group.to_datatree(log_likelihood, **size) for group in self.groups.values()]
        return xr.DataTree(children=dict(zip(names, trees, strict=True)))

    def _predict(self, df: pd.DataFrame, max_draws: int) -> np.ndarray:
        by, fitted = self.options["by"], {key(label): fit for label, fit in self.groups.items()}
        result = np.empty((len(df), len(self.items)))
        for label, rows in read_groups(by, Columns(df, self.survey.spec.missing)).items():
            with in_group(by, label):
                if key(label) not in fitted:
                    raise InputError(f"It has no fit. The groups are {listing(self.groups)}.")
                result[rows] = fitted[key(label)]._predict(df.iloc[rows], max_draws)
        return result

    def _finish(self, monitor: Monitor, room: Room | None = None) -> Self:
        fits = list(self.groups.values())
        rooms = dict(zip(fits, shared_rooms([fit.problem for fit in fits]), strict=True))
        return self._in_turn(lambda fit, own: fit._finish(own, rooms[fit]), monitor)

    def _extend(self, num_samples: int | None, max_samples: int | None, monitor: Monitor) -> Self:
        if not self.finished:
            if num_samples is not None:
                raise InputError(
                    "This fit was interrupted, and some groups still lack their draws. Finish it "
                    "first, by extending it without num_samples."
                )
            return self._finish(monitor)
        if num_samples is None:
            return self._in_turn(lambda fit, own: fit._extend(None, max_samples, own), monitor)
        # Each group is first told its new length, so that an interrupted fit knows what it owes.
        owing = {
            label: replace(fit, options=fit.options | {"num_samples": fit._length + num_samples})
            for label, fit in self.groups.items()
        }
        return self._with(owing)._finish(monitor)

    def _in_turn(self, step: Callable[[Fit, Monitor], Fit], monitor: Monitor) -> Self:
        """Take each group through `step`. Ctrl-C ends them all, and keeps what has been drawn."""
        by, groups, done = self.options["by"], dict(self.groups), {}
        try:
            for number, (label, fit) in enumerate(self.groups.items()):
                folder = monitor.checkpoint and monitor.checkpoint / f"group-{number}"
                with in_group(by, label):
                    own = replace(monitor, label=f"{by} = {label}", checkpoint=folder)
                    groups[label] = step(fit, own)
                if groups[label] is not fit and groups[label].run.info["interrupted"]:
                    raise KeyboardInterrupt
                done[label] = groups[label]
        except KeyboardInterrupt:
            raise Interrupted(self._with(groups), done) from None
        return self._with(groups)

    def _with(self, groups: dict[Any, Fit]) -> Self:
        lengths = {fit.options["num_samples"] for fit in groups.values()}
        shared = {"num_samples": lengths.pop() if len(lengths) == 1 else None}
        return replace(self, options=self.options | shared, groups=groups)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in a fit with `by`. `fit` holds all that was drawn, and `fit.extend()` finishes it."""

    def __init__(self, fit: Fit, groups: Mapping[Any, Fit]) -> None:
        self.fit, self.groups = fit, groups
        super().__init__(
            f"{len(self.groups)} of {len(fit.groups)} groups are finished. This exception "
            "(sys.last_value at a prompt) has them as .groups. Its .fit.extend() samples the rest."
        )
