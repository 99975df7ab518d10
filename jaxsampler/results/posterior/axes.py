"""The names of each quantity's axes."""

from collections.abc import Sequence

import numpy as np

_BY_SUFFIX = {"coef": ("term", "item"), "corr": ("item", "other_item")}


def axes(name: str) -> tuple[str, ...]:
    """Return the axes of one draw of `name`, such as `report_coef` or `rate`."""
    return _BY_SUFFIX.get(name.rpartition("_")[2], ("item",))


def labelled(name: str, terms: Sequence[str], items: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Map labels like `coef[age, er]` to positions in a draw. A pair of items comes once."""
    names = [terms if axis == "term" else items for axis in axes(name)]
    return {
        f"{name}[{', '.join(own[k] for own, k in zip(names, at, strict=True))}]": at
        for at in np.ndindex(*map(len, names))
        if "other_item" not in axes(name) or at[0] < at[1]
    }
