"""Census cells as numbers. The Bureau's codes become 0 or NaN here and never enter arithmetic."""

import pandas as pd

from jaxsampler.common.cells import describe_row, to_numbers
from jaxsampler.common.errors import InputError

from ..maths.margins import CONTROLLED

_CONTROLLED = "*****"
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
    numbers = numbers.mask(numbers == CONTROLLED, 0.0 if margins else float("nan"))
    if margins and (negative := (numbers < 0).to_numpy()).any():
        i = int(negative.argmax())
        raise InputError(
            f"Column {cells.name!r}, {describe_row(cells, i)}: {numbers.iloc[i]:.12g} is negative, "
            "and not a code of the Bureau's. Give the margin, or 0 for a controlled estimate."
        )
    return numbers
