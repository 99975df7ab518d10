"""Check a table of sites and turn it into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxsampler.common.cells import to_numbers
from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import find_column, fold

from ..census.codes import census_numbers
from ..census.columns import replicate_columns, site_names, terms
from ..maths.margins import NUM_REPLICATES

_LARGEST_COUNT = 1e12


@dataclass(frozen=True)
class Sites:
    """One focal group's counts, in float64, a value a site. Replicates are (site, 80)."""

    names: pd.Index
    focal_clients: np.ndarray
    clients: np.ndarray
    focal_population: np.ndarray
    population: np.ndarray
    focal_moe: np.ndarray | None = None
    population_moe: np.ndarray | None = None
    replicates: np.ndarray | None = None
    population_replicates: np.ndarray | None = None

    @property
    def counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The four arguments of a metric."""
        return self.focal_clients, self.clients, self.focal_population, self.population

    @property
    def margins(self) -> tuple[np.ndarray, np.ndarray]:
        """The margins of the focal population and of the total, 0 where none was given."""
        none = np.zeros(len(self.names))
        focal, total = self.focal_moe, self.population_moe
        return none if focal is None else focal, none if total is None else total


def read_sites(df: pd.DataFrame, site: str, **columns: Any) -> Sites:
    """Read the fields of `Sites` from `columns`, which says where in `df` each one is."""
    if not isinstance(df, pd.DataFrame) or df.empty:
        raise InputError("sites must be a pandas DataFrame with one row for each site.")
    names = site_names(df, site)
    if names.has_duplicates:
        raise InputError(
            f"Site {names[names.duplicated()].tolist()[0]!r} has more than one row. Add its rows "
            f"together, or use a column other than {site!r} that tells the sites apart."
        )
    table = df.set_axis(names)
    arrays: dict[str, Any] = {}
    for role, source in columns.items():
        if source is None:
            continue
        if role.endswith("replicates"):
            arrays[role] = _read_replicates(table, df.index, source, role)
        else:
            arrays[role] = sum(_read_counts(table[label], role) for label in terms(table, source))
    sites = Sites(names, **arrays)
    for part, whole in (("focal_clients", "clients"), ("focal_population", "population")):
        # A total that was added up from fractions can fall short of its part by rounding.
        if (over := arrays[part] > arrays[whole] * (1 + 1e-12)).any():
            i = int(over.argmax())
            raise InputError(
                f"Site {names.tolist()[i]!r} has {arrays[part][i]:,.10g} in {columns[part]!r} but "
                f"only {arrays[whole][i]:,.10g} in {columns[whole]!r}, which must include them. "
                "Correct the counts, or check that the columns are not swapped."
            )
        arrays[part][:] = np.minimum(arrays[part], arrays[whole])
    _refuse_total_row(sites)
    return sites


def _read_counts(cells: pd.Series, role: str) -> np.ndarray:
    if role.endswith("clients"):
        values = to_numbers(cells, counts=True).to_numpy()
    else:
        values = census_numbers(cells, margins=role.endswith("moe")).to_numpy()
    problems = [
        (np.isnan(values), "gives no number. Fill it in, or remove the site."),
        ((values < 0) & (not role.endswith("replicates")), "is negative. Correct it."),
        (abs(values) > _LARGEST_COUNT, f"is past the limit of {_LARGEST_COUNT:,.0f}. Correct it."),
        (
            (np.round(values) != values) & role.endswith("clients"),
            "is not a whole number. Give a count of people, not a rate.",
        ),
    ]
    for bad, problem in problems:
        if bad.any():
            i = int(bad.argmax())
            cell = "an empty cell" if cells.isna().iloc[i] else repr(cells.tolist()[i])
            site = cells.index.tolist()[i]
            raise InputError(f"Column {cells.name!r}, site {site!r}: {cell} {problem}")
    return values


def _read_replicates(table: pd.DataFrame, rows: pd.Index, source: Any, role: str) -> np.ndarray:
    if isinstance(source, str):
        source = replicate_columns(source)
    if isinstance(source, pd.DataFrame):
        # Row numbers 0, 1, ... can look like site names, so the table's own index is tried first.
        if source.index.name is None and source.index.equals(rows):
            frame = source
        elif source.index.is_unique and table.index.isin(source.index).all():
            frame = source.loc[table.index]
        else:
            raise InputError(f"{role} must have one row for each site, indexed by the site's name.")
    elif isinstance(source, Sequence) and all(isinstance(name, str) for name in source):
        frame = table[[find_column(table, name) for name in source]]
    else:
        frame = pd.DataFrame(np.atleast_2d(source).reshape(len(np.atleast_2d(source)), -1))
        frame = frame.T if frame.shape[1] != NUM_REPLICATES else frame
    if frame.shape != (len(table), NUM_REPLICATES):
        raise InputError(
            f"{role} has shape {frame.shape}. It needs {NUM_REPLICATES} variance replicates for "
            f"each of the {len(table)} sites."
        )
    columns = frame.set_axis(table.index).items()
    return np.column_stack([_read_counts(cells, role) for _, cells in columns])


def _refuse_total_row(sites: Sites) -> None:
    """A row that is the sum of the others would be analysed as one more site."""
    counts = np.stack(sites.counts)
    is_sum = np.isclose(2 * counts, counts.sum(1, keepdims=True), rtol=1e-9).all(0)
    for name in sites.names[is_sum]:
        if "total" in fold(name) or fold(name) in ("all", "allsites", "sum", "overall"):
            raise InputError(f"Site {name!r} is the sum of the other rows. Remove that row.")
