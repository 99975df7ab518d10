"""Census cells as numbers. The Bureau's codes become 0 or NaN here and never enter arithmetic."""

import pandas as pd

from jaxsampler.common.cells import to_numbers

_CONTROLLED, _CONTROLLED_API = "*****", -555555555
# The last two are medians in an open-ended bracket, such as "250,000+" and "2,500-".
_ABSENT = r"\*{2,3}|N|\(X\)|[\d,.]+\+|[\d,.]+-"
_ABSENT_API = [-222222222, -333333333, -666666666, -888888888, -999999999]


def census_numbers(cells: pd.Series, *, margins: bool) -> pd.Series:
    """Read estimates or margins: a controlled margin is 0, and every other code is NaN."""
    if not pd.api.types.is_numeric_dtype(cells):
        text = cells.astype(object)
        meanings = pd.Series(text.dropna().unique(), dtype=object)
        meanings.index = pd.Index(meanings, dtype=object)
        spelt = meanings.astype(str).str.strip()
        meanings = meanings.mask(spelt.str.fullmatch(_ABSENT))
        if margins:
            meanings = meanings.mask(spelt == _CONTROLLED, "0")
            sign = r"^(?:\+/-|±)"
            meanings = meanings.mask(spelt.str.match(sign), spelt.str.replace(sign, "", regex=True))
        cells = text.map(meanings)
    numbers = to_numbers(cells, counts=True)
    numbers = numbers.mask(numbers.isin(_ABSENT_API))
    return numbers.mask(numbers == _CONTROLLED_API, 0.0 if margins else float("nan"))
