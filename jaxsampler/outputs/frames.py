"""A data frame as JSON and arrays, with its dtypes, index and labels intact.

Parquet alone would refuse a column that mixes numbers and text, as spreadsheets give, and would
change categories of numbers, columns of objects and labels that are not text.
"""

import datetime
import decimal
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..common.notices import warn

_PLAIN = {str, int, float, bool, type(None)}
# Each kind of cell that JSON lacks: its type, how it is written, and how it is read.
_CELLS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "NA": (type(pd.NA), str, lambda _: pd.NA),
    "NaT": (type(pd.NaT), str, lambda _: pd.NaT),
    "timestamp": (pd.Timestamp, str, pd.Timestamp),
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda cell: str(pd.Timedelta(cell)), pd.Timedelta),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "number": (np.number | np.bool_, lambda cell: cell.item(), lambda cell: cell),
    "list": (list | np.ndarray, lambda cell: _write_cells(cell), lambda cell: _read_cells(cell)),
    "tuple": (tuple, lambda cell: _write_cells(cell), lambda cell: tuple(_read_cells(cell))),
    "dict": (dict, lambda cell: _write_cells(cell.items()), lambda cell: dict(_read_cells(cell))),
}


def pack_frame(df: pd.DataFrame, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Describe `df` as JSON, and add the arrays that the description names to `arrays`."""
    return {
        "index": _pack_index(df.index, arrays),
        "labels": _pack_index(df.columns, arrays),
        "columns": [_pack(column, arrays) for _, column in df.items()],
        "attrs": _write_cell(df.attrs),
    }


def unpack_frame(packed: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> pd.DataFrame:
    df = pd.concat([_unpack(column, arrays) for column in packed["columns"]], axis=1)
    df.index = _unpack_index(packed["index"], arrays)
    df.columns = _unpack_index(packed["labels"], arrays)
    df.attrs = _read_cell(packed["attrs"])
    return df


def _pack_index(index: pd.Index, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    packed = {"names": _write_cells(index.names)}
    if isinstance(index, pd.RangeIndex):
        return packed | {"range": [index.start, index.stop, index.step]}
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return packed | {"levels": [_pack(pd.Series(x, dtype=x.dtype), arrays) for x in levels]}


def _unpack_index(packed: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> pd.Index:
    names = _read_cells(packed["names"])
    if "range" in packed:
        return pd.RangeIndex(*packed["range"], name=names[0])
    levels = [_unpack(level, arrays) for level in packed["levels"]]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return pd.Index(levels[0], dtype=levels[0].dtype).rename(names[0])


def _pack(column: pd.Series, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    def store(array: np.ndarray) -> str:
        arrays[name := f"data/{len(arrays)}"] = array
        return name

    if isinstance(column.dtype, pd.SparseDtype):
        return {"sparse": _pack(column.sparse.to_dense(), arrays)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {
            "categories": _pack_index(column.cat.categories, arrays),
            "codes": store(column.cat.codes.to_numpy()),
            "ordered": bool(column.cat.ordered),
        }
    if column.dtype == object:
        return {"cells": _write_cells(column.tolist())}
    if isinstance(column.dtype, np.dtype):
        return {"numpy": store(column.to_numpy())}
    sink = pa.BufferOutputStream()
    frame = column.to_frame("values").reset_index(drop=True)
    frame.attrs = {}
    frame.to_feather(sink, compression="uncompressed")
    return {"arrow": store(np.frombuffer(sink.getvalue(), np.uint8))}


def _unpack(packed: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> pd.Series:
    if "sparse" in packed:
        return pd.Series(pd.arrays.SparseArray(_unpack(packed["sparse"], arrays)))
    if "categories" in packed:
        dtype = pd.CategoricalDtype(_unpack_index(packed["categories"], arrays), packed["ordered"])
        return pd.Series(pd.Categorical.from_codes(arrays[packed["codes"]], dtype=dtype))
    if "cells" in packed:
        return pd.Series(_read_cells(packed["cells"]), dtype=object)
    if "numpy" in packed:
        return pd.Series(arrays[packed["numpy"]])
    return pd.read_feather(pa.BufferReader(arrays[packed["arrow"]].tobytes()))["values"]


def _write_cells(cells: Any) -> list[Any]:
    return [cell if type(cell) in _PLAIN else _write_cell(cell) for cell in cells]


def _read_cells(cells: list[Any]) -> list[Any]:
    return [_read_cell(cell) if type(cell) is list else cell for cell in cells]


def _write_cell(cell: Any) -> Any:
    for tag, (kind, write, _) in _CELLS.items():
        if isinstance(cell, kind):
            return [tag, write(cell)]
    if not isinstance(cell, str):
        warn(f"Cells of the type {type(cell).__name__} are saved as text.")
    return str(cell)


def _read_cell(cell: list[Any]) -> Any:
    tag, written = cell
    return _CELLS[tag][2](written)
