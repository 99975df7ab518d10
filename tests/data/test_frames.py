import datetime
import decimal
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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


ARROW_VALUES = [
    (pa.int8(), st.integers(-128, 127)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float64(), st.floats(allow_nan=False)),
    (pa.bool_(), st.booleans()),
    (pa.string(), st.text(max_size=3)),
    (pa.large_string(), st.text(max_size=3)),
    (pa.binary(), st.binary(max_size=3)),
    (pa.binary(2), st.binary(min_size=2, max_size=2)),
    (pa.date32(), st.dates()),
    (pa.time64("us"), st.times()),
    (pa.timestamp("ms", "Europe/Paris"), st.integers(0, 10**12)),
    (pa.duration("s"), st.integers(0, 10**6)),
    (pa.decimal128(5, 2), st.decimals(-99, 99, places=2)),
    (pa.null(), st.none()),
    (pa.list_(pa.int32()), st.lists(st.integers(0, 9), max_size=2)),
    (pa.struct({"k": pa.string()}), st.fixed_dictionaries({"k": st.text(max_size=2)})),
    (pa.map_(pa.string(), pa.int8()), st.just([("k", 1)])),
]
PANDAS_DTYPES = [
    *("int8", "uint64", "float16", "float32", "complex128", "bool", "object", "str"),
    *("Int16", "UInt8", "Float32", "boolean", "string[python]", "string[pyarrow]"),
    *("datetime64[s]", "datetime64[ns, Asia/Tokyo]", "timedelta64[ms]"),
    pd.SparseDtype(int, 1),
    pd.SparseDtype(float, 0.0),
]
CELLS = st.recursive(
    st.one_of(
        st.none(),
        st.integers(),
        st.floats(),
        st.text(max_size=2),
        st.datetimes(),
        st.timedeltas(),
        st.sampled_from(
            [np.float32(0.5), np.longdouble(2), np.complex64(1j), np.str_("a"), np.array(1)]
        ),
        st.sampled_from([np.timedelta64(1, "D"), np.timedelta64(1, "ns"), pd.Interval(0, 1)]),
    ),
    lambda cells: st.lists(cells, max_size=2) | st.dictionaries(st.integers(), cells, max_size=2),
    max_leaves=3,
)


def three(cells):
    return st.lists(cells, min_size=3, max_size=3)


@pytest.mark.parametrize(("kind", "values"), ARROW_VALUES, ids=[str(k) for k, _ in ARROW_VALUES])
@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_any_arrow_column_comes_back(kind, values, data):
    chunks = [pa.array(data.draw(three(st.none() | values)), kind) for _ in range(2)]
    forms = (
        [chunks] if pa.types.is_nested(kind) else [chunks, [c.dictionary_encode() for c in chunks]]
    )
    for form in forms:
        column = pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(form)))
        back = round_trip(column.to_frame("a"))["a"]
        assert back.dtype == column.dtype
        assert pa.array(back).to_pylist() == pa.array(column).to_pylist()


@pytest.mark.parametrize("dtype", PANDAS_DTYPES, ids=str)
@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(values=three(st.integers(0, 1)))
def test_any_pandas_column_comes_back(dtype, values):
    column = pd.Series(values).astype(dtype)
    df = column.to_frame("a")
    if dtype not in ("float16", "complex128") and not isinstance(dtype, pd.SparseDtype):
        df = df.assign(b=column.astype("category")).set_axis(pd.Index(column, dtype=column.dtype))
    pd.testing.assert_frame_equal(round_trip(df), df, check_exact=True)


@pytest.mark.filterwarnings("ignore:Cells of the type")
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(cells=three(CELLS))
def test_any_cells_load_and_save_again_as_they_are(cells):
    df = pd.DataFrame({"a": pd.Series([*cells, "text"], dtype=object)})
    back = round_trip(df)
    assert len(back) == 4
    assert str(round_trip(back)["a"].tolist()) == str(back["a"].tolist())


def test_categories_that_share_a_text_are_merged():
    class Same:
        def __str__(self):
            return "same"

    column = pd.Categorical.from_codes([0, 1, 0], pd.Index([Same(), Same()], dtype=object))
    with pytest.warns(FitWarning, match="saved as text"):
        assert round_trip(pd.DataFrame({"a": column}))["a"].tolist() == ["same"] * 3
