import numpy as np
import pandas as pd
import pytest

from jaxsampler import InputError
from jaxsampler.common.cells import is_missing, to_numbers


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12,345", "7"], [12345, 7]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "2"], [1.234, 2]),
        (["1.234", "1.234.567,5"], [1234, 1234567.5]),
        (["1\u00a0234", "−2", " 1e3 ", "１２"], [1234, -2, 1000, 12]),
        (["NA", None, " n/a", ".", "3"], [np.nan] * 4 + [3]),
        ([1.234, "0,5"], [1.234, 0.5]),
        (pd.array([1, None], dtype="Int64"), [1, np.nan]),
        (pd.Categorical(["2", None]), [2, np.nan]),
    ],
)
def test_spellings_of_numbers(cells, numbers):
    np.testing.assert_array_equal(to_numbers(pd.Series(cells)), numbers)


@pytest.mark.parametrize("cell", ["<5", "12 kg", "inf", "1,2,3", "1,5"])
def test_a_stray_cell_is_named(cell):
    with pytest.raises(InputError, match=f"Column 'x', data row 3: '{cell}'"):
        to_numbers(pd.Series(["2.5", "2.5", cell], name="x"))


def test_ambiguous_separators_are_refused():
    with pytest.raises(InputError, match="thousands separator"):
        to_numbers(pd.Series(["1.000", "20"]), counts=True)
    series = pd.Series(["1,234", "2"])
    series.attrs["delimiter"] = ";"
    with pytest.raises(InputError, match="thousands separator"):
        to_numbers(series)
    assert to_numbers(series, counts=True).tolist() == [1234, 2]


def test_is_missing():
    cells = pd.Series([None, " ", "N/A", "null", "None", "no", "0"])
    assert is_missing(cells).tolist() == [True] * 4 + [False] * 3
