"""How messages list values and rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .cells import describe_row


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few of `values`, and count the rest."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    shown = ", ".join(repr(value)[:80] for value in plain[:most])
    return shown if len(plain) <= most else f"{shown} and {len(plain) - most:,} more"


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def name_rows(index: pd.Index, chosen: np.ndarray, most: int = 5) -> str:
    """Count the `chosen` rows, and name the first few."""
    positions = np.flatnonzero(chosen)
    rows = pd.Series(0, index=index)
    names = [describe_row(rows, int(position)) for position in positions[:most]]
    if index.name is None:
        labels = index[positions[:most]].tolist()
        names = [f"{name} at index {label!r}" for name, label in zip(names, labels, strict=True)]
    more = ", ..." if len(positions) > most else ""
    return f"{counted(len(positions), 'row')} ({', '.join(names)}{more})"
