"""Sentences about the data that know how few respondents they could point to."""

from typing import Self

import numpy as np


class Note(str):
    """A sentence, with the fewest `rows` behind any count, level or value that it gives."""

    rows: int

    def __new__(cls, text: str, rows: int | np.integer = 0) -> Self:
        note = super().__new__(cls, text)
        note.rows = int(rows)
        return note
