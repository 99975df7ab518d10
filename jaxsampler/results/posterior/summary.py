"""One row for each identified quantity."""

import numpy as np
import pandas as pd

from ...common.errors import InputError
from ...run.records import Run


def summarise(run: Run, level: float) -> pd.DataFrame:
    """Return means, central intervals and diagnostics, indexed by names like `coef[age, er]`."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    tables = []
    for name, draws in run.draws.items():
        low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=(0, 1))
        columns = {
            "mean": draws.mean(axis=(0, 1), dtype=float),
            "sd": draws.std(axis=(0, 1), dtype=float),
            "low": low,
            "high": high,
            **run.diagnostics[name],
        }
        places = run.description.labelled(name)
        at = tuple(np.array(list(places.values()), int).reshape(-1, low.ndim).T)
        chosen = {column: values[at] for column, values in columns.items()}
        tables.append(pd.DataFrame(chosen, pd.Index(list(places), name="quantity"), dtype=float))
    return pd.concat(tables)


def quantities(run: Run) -> pd.DataFrame:
    """Return where each quantity is in the draws, with its diagnostics, the worst R-hat first."""
    rows = {
        label: (name, at, figures["r_hat"][at], figures["ess_bulk"][at])
        for name, figures in run.diagnostics.items()
        for label, at in run.description.labelled(name).items()
    }
    table = pd.DataFrame(rows.values(), list(rows), ["name", "position", "r_hat", "ess_bulk"])
    return table.sort_values("r_hat", ascending=False, kind="stable")
