"""The options of an analysis, checked before any work."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from jaxsampler.common.errors import InputError, check_whole

from ..census.gvf import PUBLISHED_B

METHODS = ("gvf", "distance", "moe", "vre", "exact")
UNADJUSTED = "unadjusted"
SCENARIOS = {"plus_1_focal": (1, 0), "plus_5_focal": (5, 0), "plus_1_other": (0, 1)}
DEFAULT_TABLES = 10_000
MOST_CELLS = 10**8


@dataclass
class Settings:
    """Everything that decides a result apart from the data. `analyze` describes each field."""

    b: Any = None
    method: str | None = None
    num_tables: int | None = None
    seed: int = 0
    percentiles: Sequence[float] = (10, 90)
    top: Sequence[int] = (5, 10)
    scenarios: Mapping[str, tuple[int, int]] = field(default_factory=SCENARIOS.copy)
    fdr: float = 0.05
    min_cell_size: int = 10
    min_n_size: int = 30
    reference_risk: float | None = None
    reference_share: float | None = None
    e_formula_errors: float = 1
    suppress: int | None = None
    focal_label: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.b, str) and self.b == "published":
            self.b = PUBLISHED_B
        if self.b is not None:
            _require("b", self.b, _within(self.b, 0), "a number, 0 or more, or 'published'")
            self.b = float(self.b)
        _require("method", self.method, self.method in (None, *METHODS), f"one of {METHODS}")
        if self.num_tables is not None:
            check_whole("num_tables", self.num_tables, 1)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        pair = self.percentiles = _as_tuple(self.percentiles)
        _require(
            "percentiles",
            pair,
            len(pair) == 2
            and all(_within(x, 0) for x in pair)
            and 0 < pair[0] < 50 < pair[1] < 100,
            "one number between 0 and 50 and one between 50 and 100, such as 10 and 90",
        )
        _require("top", self.top, bool(_as_tuple(self.top)), "one or more list lengths")
        for length in _as_tuple(self.top):
            check_whole("top", length, 1)
        self.top = tuple(sorted({int(length) for length in _as_tuple(self.top)}))
        _require("scenarios", self.scenarios, isinstance(self.scenarios, Mapping), "a dict")
        self.scenarios = {UNADJUSTED: (0, 0), **self.scenarios}
        for name, added in self.scenarios.items():
            pair = _as_tuple(added)
            _require(
                f"Scenario {name!r}",
                added,
                len(pair) == 2
                and all(_within(x, 0, 0 if name == UNADJUSTED else 1e9) for x in pair),
                "0, 0" if name == UNADJUSTED else "the focal and other clients to add, as in 3, 0",
            )
        _require("fdr", self.fdr, _within(self.fdr, 0, 1), "between 0 and 1, such as 0.05")
        check_whole("min_cell_size", self.min_cell_size, 0)
        check_whole("min_n_size", self.min_n_size, 0)
        for name in ("reference_risk", "reference_share"):
            if (percent := getattr(self, name)) is not None:
                _require(name, percent, _within(percent, 0, 100) and percent > 0, "a percentage")
        if self.suppress is not None:
            check_whole("suppress", self.suppress, 2)
        label = self.focal_label
        _require("focal_label", label, isinstance(label, str | None), "text")
        errors = self.e_formula_errors
        _require("e_formula_errors", errors, _within(errors, 0), "a number, 0 or more")

    def count_tables(self, num_cells: int) -> int:
        """Return the number of tables to draw, refusing more than fits in memory."""
        count = self.num_tables or (1 if self.method == "exact" else DEFAULT_TABLES)
        if count * num_cells > MOST_CELLS:
            raise InputError(
                f"{count:,} tables of {num_cells:,} cells are past the limit of {MOST_CELLS:,} "
                f"in all. Set num_tables (--num-tables) to {MOST_CELLS // num_cells:,} or fewer."
            )
        return int(count)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if hasattr(value, "__iter__") else (value,)


def _within(value: Any, least: float, most: float = math.inf) -> bool:
    return isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most


def _require(name: str, value: Any, holds: bool, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name} is {value!r}. It must be {wanted}.")
