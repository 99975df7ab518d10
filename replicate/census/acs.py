"""Read Census downloads into one long table."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from jaxsampler.common.errors import InputError

from .downloads import open_download
from .geography import Geography, geography_level, parse_id
from .layouts import long_rows


def read_acs(path: str | Path | Iterable[str | Path]) -> pd.DataFrame:
    """Read one or more Census files into columns `geoid`, `name`, `variable`, `estimate`, `moe`.

    A controlled estimate or a full count has a margin of 0; whatever is unknown is NaN. A file of
    variance replicates adds `Var_Rep1` to `Var_Rep80`. `attrs["labels"]` maps variables to their
    labels. Rows of every geographic level are kept, and `attrs["notes"]` says so.
    """
    paths = [Path(path)] if isinstance(path, str | Path) else [Path(each) for each in path]
    files = [long_rows(table, name) for each in paths for name, table in open_download(each)]
    census = pd.concat([rows for rows, _, _ in files], ignore_index=True)
    notes = [note for _, _, said in files for note in said]
    first_seen: dict[Geography, str] = {}
    spelling = {x: first_seen.setdefault(parse_id(x), x) for x in census["geoid"].unique()}
    census["geoid"] = census["geoid"].map(spelling)
    keys = ["geoid", "variable"]
    if census.duplicated(keys).any():
        census = census.drop_duplicates([*keys, "estimate", "moe"], ignore_index=True)
        if len(clash := census[census.duplicated(keys)]):
            raise InputError(
                f"Geography {clash['geoid'].iloc[0]!r} has two different values of "
                f"{clash['variable'].iloc[0]}. Use data from one survey period."
            )
    levels = geography_level(census["geoid"].unique()).value_counts()
    if len(levels) > 1:
        mix = ", ".join(f"{level} ({count:,})" for level, count in levels.items())
        notes.append(f"The Census data mix geographic levels: {mix}.")
    labels = {name: str(label) for _, labels, _ in files for name, label in labels.items()}
    census.attrs = {"notes": notes, "labels": labels}
    return census
