import datetime
import decimal
import json

import numpy as np
import pandas as pd
import pytest

from jaxsampler import FitWarning
from jaxsampler.outputs.frames import pack_frame, unpack_frame


def round_trip(df):
    arrays = {}
    packed = json.loads(json.dumps(pack_frame(df, arrays)))
    assert all(array.dtype != object for array in arrays.values())
    return unpack_frame(packed, arrays)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 4, -2, name="n"),
        pd.Index([3, 3, 1]),
        pd.Index(["b", "a", "b"], name="id"),
        pd.CategoricalIndex(["b", "a", "b"]),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["x", None]),
        pd.to_datetime(["2020-01-01", "2021-01-05", "2020-03-01"]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_a_frame_comes_back_whole(index):
    columns = {
        "id": pd.Series(["00123", "123456789012345678", None], dtype=object),
        "text": ["a", "é", None],
        "string": pd.array(["a", None, "c"], "string"),
        7: np.array([1, 2, 3], "int8"),
        "large": [2**63 - 1, 0, 1],
        "float": np.array([0.1, np.nan, np.inf], "float32"),
        "nullable": pd.array([1, None, 3], "Int16"),
        "flag": pd.array([True, None, False], "boolean"),
        "arrow": pd.array([1, None, 3], "int32[pyarrow]"),
        "sparse": pd.arrays.SparseArray([0, 0, 1]),
        "grade": pd.Categorical([2, None, 1], [3, 2, 1], ordered=True),
        "band": pd.cut([1, 5, 9], [0, 4, 10]),
        "when": pd.to_datetime(["2020-01-01", None, "2021-06-01"]).tz_localize("Europe/Paris"),
        "month": pd.period_range("2020-01", periods=3, freq="M"),
        "mixed": [1, "refused", np.nan],
        "objects": [datetime.date(2020, 1, 2), decimal.Decimal("1.10"), pd.NA],
        "nested": [[1, "a"], {"k": (1, 2)}, b"\x00"],
    }
    df = pd.DataFrame(columns).set_axis(index)
    df.insert(0, "text", 0, allow_duplicates=True)
    df.attrs = {"notes": ["Skipped 1 row."]}
    back = round_trip(df)
    pd.testing.assert_frame_equal(back, df, check_exact=True, check_index_type=True)
    assert back.attrs == df.attrs


def test_an_unknown_object_is_saved_as_text_with_a_warning():
    with pytest.warns(FitWarning, match="range are saved as text"):
        back = round_trip(pd.DataFrame({"a": pd.Series([range(2), None], dtype=object)}))
    assert back["a"].tolist() == ["range(0, 2)", None]
