"""Take in a user's table, whichever library made it."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .errors import InputError
from .files.text import decode
from .labels import Labels, attach, labels_of

# What pandas.read_sas makes of a zero in a transport file: the smallest IBM float.
_SAS_ZERO = 16.0**-65


def as_frame(data: Any) -> pd.DataFrame:
    """Return a pandas, polars or Arrow table as pandas, with other readers' slips put right."""
    if isinstance(data, pd.DataFrame):
        df = data.copy(deep=False)
    elif hasattr(data, "to_pandas") and hasattr(data, "schema"):
        df = _from_arrow(data)
    else:
        raise InputError(
            f"The data must be a pandas DataFrame, or a polars or Arrow table, not a "
            f"{type(data).__name__}. Read a file with js.read_table(path)."
        )
    for position, (name, column) in enumerate(df.items()):
        kind = infer_dtype(column)
        if kind == "bytes":
            df.isetitem(position, _decoded(column))
        elif kind in ("floating", "string"):
            slip, zero = (_SAS_ZERO, 0.0) if kind == "floating" else (repr(_SAS_ZERO), "0")
            # `isin` would hash every cell, but unlike `==` it is false for pd.NA.
            found = column == slip if column.dtype == np.float64 else column.isin([slip])
            if found.any() and (column[found] != zero).any():
                df.isetitem(position, column.mask(found, zero))
        if _was_recoded(column, labels := labels_of(df, name)):
            attach(df, "recoded columns", {name: Labels(labels.title)})
            note = f"{name!r} holds 0 and 1, which its labels do not describe. They are not used."
            df.attrs["notes"] = [*df.attrs.get("notes", []), note]
    return df


def _from_arrow(table: Any) -> pd.DataFrame:
    df = table.to_pandas(integer_object_nulls=True)  # As floats, long ids would lose digits.
    for position, (_, column) in enumerate(df.items()):
        if column.dtype == object and infer_dtype(column) == "integer":
            df.isetitem(position, pd.array(column.tolist()))
    return df


def _decoded(column: pd.Series) -> pd.Series:
    """Return bytes as text, unless they are not text, as a hash or an image is not."""
    codes, cells = pd.factorize(column)
    try:
        texts = [cell.decode() if cell.isascii() else decode(cell, "") for cell in cells]
    except InputError:
        return column
    return pd.Series(np.array([*texts, np.nan], object)[codes], column.index, object)


def _was_recoded(column: pd.Series, labels: Labels) -> bool:
    """Labels outlive `df["a"] = df["a"] == 2`, and would then give each 1 the wrong meaning."""
    if len(labels.worded) < 2 or labels.label(0) or labels.sense(0):
        return False
    return (
        column.dtype.kind in "biuf"
        and 0 in (held := set(column.dropna().unique()))
        and held <= {0, 1}
    )
