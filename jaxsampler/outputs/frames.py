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
    "timedelta": (
        pd.Timedelta | np.timedelta64,
        lambda cell: str(pd.Timedelta(cell)),
        pd.Timedelta,
    ),
    "days": (
        datetime.timedelta,
        lambda cell: [cell.days, cell.seconds, cell.microseconds],
        lambda cell: datetime.timedelta(*cell),
    ),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "number": (np.integer | np.bool_, lambda cell: cell.item(), lambda cell: cell),
    "float": (np.floating, float, float),
    "complex": (complex | np.complexfloating, lambda cell: str(complex(cell)), complex),
    "list": (list | np.ndarray, lambda cell: write_cells(cell), lambda cell: read_cells(cell)),
    "tuple": (tuple, lambda cell: write_cells(cell), lambda cell: tuple(read_cells(cell))),
    "dict": (dict, lambda cell: write_cells(cell.items()), lambda cell: dict(read_cells(cell))),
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
    packed = {"names": write_cells(index.names)}
    if isinstance(index, pd.RangeIndex):
        return packed | {"range": [index.start, index.stop, index.step]}
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return packed | {"levels": [_pack(pd.Series(x, dtype=x.dtype), arrays) for x in levels]}


def _unpack_index(packed: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> pd.Index:
    names = read_cells(packed["names"])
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
        fill = write_cells([column.dtype.fill_value])
        return {"sparse": _pack(column.sparse.to_dense(), arrays), "fill": fill}
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {
            "categories": _pack_index(column.cat.categories, arrays),
            "codes": store(column.cat.codes.to_numpy()),
            "ordered": bool(column.cat.ordered),
        }
    if column.dtype == object:
        return {"cells": write_cells(column.tolist())}
    if isinstance(column.dtype, np.dtype):
        return {"numpy": store(column.to_numpy())}
    sink = pa.BufferOutputStream()
    if isinstance(column.dtype, pd.ArrowDtype):
        # Arrow's own schema, since pandas cannot read back its names for many of these types.
        table = pa.table({"values": pa.array(column.array)})
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        return {"stream": store(np.frombuffer(sink.getvalue(), np.uint8))}
    frame = column.to_frame("values").reset_index(drop=True)
    frame.attrs = {}
    frame.to_feather(sink, compression="uncompressed")
    packed = {"arrow": store(np.frombuffer(sink.getvalue(), np.uint8))}
    if isinstance(column.dtype, pd.StringDtype) and column.dtype.na_value is pd.NA:
        packed["dtype"] = f"string[{column.dtype.storage}]"
    return packed


def _unpack(packed: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> pd.Series:
    if "sparse" in packed:
        dense, (fill,) = _unpack(packed["sparse"], arrays), read_cells(packed.get("fill", [None]))
        return pd.Series(pd.arrays.SparseArray(dense, fill_value=fill))
    if "categories" in packed:
        levels, codes = _unpack_index(packed["categories"], arrays), arrays[packed["codes"]]
        if not levels.is_unique:  # Objects that were saved as the same text.
            merged, levels = levels.factorize()
            codes = np.append(merged, -1)[codes]
        return pd.Series(pd.Categorical.from_codes(codes, levels, packed["ordered"]))
    if "cells" in packed:
        return pd.Series(read_cells(packed["cells"]), dtype=object)
    if "numpy" in packed:
        return pd.Series(arrays[packed["numpy"]])
    if "stream" in packed:
        return _from_arrow(pa.ipc.open_stream(arrays[packed["stream"]].tobytes()))
    file = arrays[packed["arrow"]].tobytes()
    try:
        column = pd.read_feather(pa.BufferReader(file))["values"]
    except (TypeError, ValueError, NotImplementedError):  # Format 1 kept Arrow's own types so too.
        return _from_arrow(pa.ipc.open_file(file))
    return column.astype(packed.get("dtype", column.dtype))


def _from_arrow(reader: Any) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(reader.read_all()["values"]))


def write_cells(cells: Any) -> list[Any]:
    """Return Python objects as JSON, for `read_cells`."""
    return [cell if type(cell) in _PLAIN else _write_cell(cell) for cell in cells]


def read_cells(cells: list[Any]) -> list[Any]:
    return [_read_cell(cell) if type(cell) is list else cell for cell in cells]


def _write_cell(cell: Any) -> Any:
    if isinstance(cell, np.ndarray) and not cell.ndim:
        return write_cells([cell[()]])[0]
    for tag, (kind, write, _) in _CELLS.items():
        if isinstance(cell, kind):
            return [tag, write(cell)]
    if not isinstance(cell, str):
        warn(f"Cells of the type {type(cell).__name__} are saved as text.")
    return str(cell)


def _read_cell(cell: list[Any]) -> Any:
    tag, written = cell
    return _CELLS[tag][2](written)
