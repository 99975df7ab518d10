"""How options name columns: of sites, of sums and of variance replicates."""

from collections.abc import Hashable, Sequence

import pandas as pd

from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import find_column, fold

from ..maths.margins import NUM_REPLICATES

Columns = str | Sequence[str]  # One column, or several to add up: a list, or "a + b".


def site_names(df: pd.DataFrame, site: str) -> pd.Index:
    """Return the labels in a column (or the index) of site names, without stray spaces."""
    in_index = site not in df.columns and site == df.index.name
    cells = df.index.to_series() if in_index else df[find_column(df, site)]
    names = [cell.strip() if isinstance(cell, str) else cell for cell in cells.tolist()]
    for row, name in enumerate(names, 1):
        if pd.isna(name) or name == "":
            raise InputError(f"Column {site!r}, data row {row}, is empty. Name the site.")
    return pd.Index(names, name="site", tupleize_cols=False)


def split_terms(source: Columns) -> list[str]:
    """Return the names in a sum."""
    if isinstance(source, str):
        return [term.strip() for term in source.split("+")]
    return list(source) if isinstance(source, Sequence) else [source]


def terms(df: pd.DataFrame, source: Columns) -> list[Hashable]:
    """Return the columns in a sum. A column whose own name has a plus sign comes first."""
    whole = isinstance(source, str) and fold(source) in map(fold, df.columns)
    return [find_column(df, name) for name in ([source] if whole else split_terms(source))]


def replicate_columns(prefix: str) -> list[str]:
    """Return the names of a set of variance replicates, such as Var_Rep1 to Var_Rep80."""
    return [f"{prefix}{number}" for number in range(1, NUM_REPLICATES + 1)]
