"""Read how the sample was drawn: weights, strata, clusters and groups."""

from typing import Any

import numpy as np
import pandas as pd

from ..common.cells import to_numbers
from ..common.errors import InputError
from ..common.wording import counted, name_rows
from .columns import Category, Columns
from .limits import MAX_LEVELS


def read_weight(name: str, columns: Columns, allow_missing: bool = False) -> np.ndarray:
    weight = to_numbers(columns.cells(name)).to_numpy()
    for problem, rows in (
        ("missing", np.isnan(weight) & (not allow_missing)),
        ("negative", weight < 0),
        ("infinite", np.isinf(weight)),
    ):
        if rows.any():
            raise InputError(
                f"The weight {name!r} is {problem} in {name_rows(columns.df.index, rows)}. "
                "Correct them, or give weight 0 to rows that should count in no rate."
            )
    return weight


def read_sampling_weight(name: str | None, columns: Columns) -> np.ndarray:
    """Read the weights of a whole sample, which are ones if it has none."""
    weight = np.ones(len(columns.df)) if name is None else read_weight(name, columns)
    if not weight.any():
        raise InputError(f"The weight {name!r} is 0 in every row. Some must be above 0.")
    return weight


def read_labels(role: str, name: str, columns: Columns) -> Category:
    """Read a column of strata or groups, which must be complete."""
    require(role, name, columns, columns.gaps(name))
    return columns.category(name)


def read_clusters(name: str, strata: np.ndarray | None, columns: Columns) -> np.ndarray:
    """Return codes from 0, in order of first appearance and nested within `strata`."""
    require("cluster", name, columns, columns.gaps(name))
    labels = columns.raw(name)
    # Identifiers can differ by letter case alone, so only stray spaces are ignored.
    codes = pd.factorize(labels if labels.dtype.kind in "iu" else labels.astype(str).str.strip())[0]
    if strata is not None:
        codes = pd.factorize(codes * (int(strata.max()) + 1) + strata)[0]
    return codes.astype(np.int32)


def read_groups(name: str, columns: Columns) -> dict[Any, np.ndarray]:
    """Return the positions of the rows in each group."""
    groups = read_labels("by", name, columns)
    if len(groups.levels) > MAX_LEVELS:
        raise InputError(
            f"by={name!r} makes {counted(len(groups.levels), 'group')}, and the limit is "
            f"{MAX_LEVELS}. Merge groups, or pass the column as the cluster."
        )
    return {label: np.flatnonzero(groups.codes == i) for i, label in enumerate(groups.levels)}


def require(role: str, name: str, columns: Columns, gaps: np.ndarray) -> None:
    if gaps.any():
        raise InputError(
            f"{role}={name!r} is missing in {name_rows(columns.df.index, gaps)}. "
            "Fill in those cells, or remove the rows."
        )
