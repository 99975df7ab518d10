"""Read American Community Survey downloads, in each layout that the Bureau has used."""

import json
import re
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from jaxsampler.common.cells import is_missing
from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import find_column, fold, read_table, read_text

from .codes import census_numbers
from .columns import replicate_columns
from .geography import geography_level

REPLICATES = replicate_columns("Var_Rep")

_IDS = ("GEO_ID", "GEO.id", "GEOID", "ucgid")
_NAMES = ("NAME", "GEO.display-label")
_LABEL_ROW = ("id", "geography")
# The API's columns for an id, when GEO_ID was not asked for.
_ID_PARTS = {
    ("state",): "0400000US",
    ("state", "county"): "0500000US",
    ("state", "county", "county subdivision"): "0600000US",
    ("state", "county", "tract"): "1400000US",
    ("state", "county", "tract", "block group"): "1500000US",
    ("state", "place"): "1600000US",
    ("zip code tabulation area",): "8600000US",
}
# An estimate's column, then the variable's name and the margin's column made from it.
_WIDE = [
    (r"(\w+_\d{3,4}P?)E", r"\1", r"\1M"),  # data.census.gov and the API
    (r"(\w+)_E(\d{3})", r"\1_\2", r"\1_M\2"),  # The table-based summary file
    (r"HD01_(VD\d+)", r"\1", r"HD02_\1"),  # American FactFinder: detailed tables,
    (r"(HC\d+)_EST_(VC\d+)", r"\1_\2", r"\1_MOE_\2"),  # subject tables
    (r"HC01_(VC\d+)", r"\1", r"HC02_\1"),  # and profiles
]


def read_acs(path: str | Path | Iterable[str | Path]) -> pd.DataFrame:
    """Read one or more Census files into columns `geoid`, `name`, `variable`, `estimate`, `moe`.

    A controlled estimate has a margin of 0; whatever the Bureau withholds is NaN. A file of
    variance replicates adds `Var_Rep1` to `Var_Rep80`. Rows of every geographic level are kept,
    and `attrs["notes"]` says so where there are several.
    """
    paths = [Path(path)] if isinstance(path, str | Path) else [Path(each) for each in path]
    frames = [_read_file(each) for each in paths]
    notes = [note for frame in frames for note in frame.attrs.pop("notes")]
    census = pd.concat(frames, ignore_index=True)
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
    census.attrs["notes"] = notes
    return census


def find_variable(census: pd.DataFrame, name: str) -> str:
    """Return the variable that `name` means, with or without the E of an estimate's column."""
    known = pd.DataFrame(columns=census["variable"].unique())
    if name not in known.columns and re.fullmatch(r".*\dP?E", name, re.IGNORECASE):
        name = name[:-1]
    return str(find_column(known, name))


def _read_file(path: Path) -> pd.DataFrame:
    table = _read_json(path) if path.suffix.lower() == ".json" else read_table(path, _IDS + _NAMES)
    notes = table.attrs.pop("notes", [])
    geoid = _geoids(table, path)
    # Besides the data there can be a row of labels, and rows for a table's title and universe.
    is_data = ~is_missing(geoid) & ~geoid.map(fold).isin(_LABEL_ROW)
    name = _column(table, _NAMES)
    base = pd.DataFrame({"geoid": geoid, "name": geoid if name is None else table[name]})
    if _column(table, ["TBLID"]) is None and (lost := int(is_missing(geoid).sum())):
        notes.append(f"Skipped {lost} row(s) of {path.name} that have no geography id.")
    base = base[is_data].reset_index(drop=True)
    table = table[is_data].set_axis(pd.Index(base["geoid"], name="geography"))

    if _column(table, ["TBLID"]) is not None:
        parts = [_replicate_rows(table)]
    elif _column(table, ["variable"]) is not None:
        parts = _tidy_rows(table)
    else:
        parts = _wide_rows(table)
    if not parts or base.empty:
        raise InputError(
            f"{path.name} has no Census estimates: no rows under a column such as B02001_003E. "
            "Use the file as downloaded, with its row of codes."
        )
    frames = [base.assign(**{key: np.asarray(x) for key, x in part.items()}) for part in parts]
    census = pd.concat(frames).sort_index(kind="stable").dropna(subset="variable")
    census.attrs["notes"] = notes
    return census


def _read_json(path: Path) -> pd.DataFrame:
    try:
        header, *rows = json.loads(read_text(path))
        table = pd.DataFrame(rows, columns=header, dtype=object)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{path.name} is not a reply of the Census API, which is a list of rows with the "
            f"header first ({error})."
        ) from error
    return table.loc[:, ~table.columns.duplicated()]  # The API repeats a column asked for twice.


def _column(table: pd.DataFrame, names: Iterable[str]) -> Hashable | None:
    present = set(map(fold, table.columns))
    return next((find_column(table, name) for name in names if fold(name) in present), None)


def _geoids(table: pd.DataFrame, path: Path) -> pd.Series:
    def text(label: Hashable) -> pd.Series:
        return table[label].astype(object).map(lambda x: "" if pd.isna(x) else str(x).strip())

    if (label := _column(table, _IDS)) is not None:
        return text(label).map(lambda x: x if fold(x) in _LABEL_ROW else x.upper())
    # Variables have digits in their names. Any other column may be a geography not listed here.
    words = {fold(label) for label in table.columns if not re.search(r"\d", str(label))}
    for parts, prefix in reversed(_ID_PARTS.items()):
        labels = [_column(table, [part]) for part in parts]
        if None not in labels and words <= set(map(fold, [*parts, "state", "name"])):
            return prefix + pd.concat(map(text, labels), axis=1).agg("".join, axis=1)
    raise InputError(
        f"{path.name} has no column of geography ids ({', '.join(_IDS)}). On data.census.gov, "
        "download the ZIP, not the table as displayed, and use the file that ends in -Data.csv. "
        "From the API, ask for GEO_ID."
    )


def _pair(table: pd.DataFrame, estimate: Hashable, moe: Hashable | None) -> dict[str, pd.Series]:
    estimates = census_numbers(table[estimate], margins=False)
    if moe is None:
        return {"estimate": estimates, "moe": estimates * np.nan}
    return {"estimate": estimates, "moe": census_numbers(table[moe], margins=True)}


def _tidy_pair(table: pd.DataFrame, estimate: str, moe: str) -> dict[str, pd.Series]:
    """tidycensus writes the margin of a controlled estimate as NA."""
    label = find_column(table, moe)
    pair = _pair(table, find_column(table, estimate), label)
    controlled = is_missing(table[label]).to_numpy() & pair["estimate"].notna().to_numpy()
    return pair | {"moe": pair["moe"].mask(controlled, 0.0)}


def _tidy_rows(table: pd.DataFrame) -> list[dict[str, pd.Series]]:
    variable = table[find_column(table, "variable")].astype(object).str.strip()
    parts = [{"variable": variable, **_tidy_pair(table, "estimate", "moe")}]
    if _column(table, ["summary_est"]) is not None:
        # The file does not say which variable this is, so it keeps a name of its own.
        once = pd.Series("summary", table.index, dtype=object).mask(table.index.duplicated())
        parts.append({"variable": once, **_tidy_pair(table, "summary_est", "summary_moe")})
    return parts


def _replicate_rows(table: pd.DataFrame) -> dict[str, pd.Series]:
    def numbers(name: str) -> pd.Series:
        return census_numbers(table[find_column(table, name)], margins=False)

    lines = zip(table[find_column(table, "TBLID")], numbers("ORDER"), strict=True)
    pair = _pair(table, find_column(table, "estimate"), find_column(table, "moe"))
    variable = pd.Series([f"{str(name).strip()}_{line:03.0f}" for name, line in lines])
    return {"variable": variable, **pair, **{name: numbers(name) for name in REPLICATES}}


def _wide_rows(table: pd.DataFrame) -> list[dict[str, pd.Series]]:
    labels = {str(label).strip().upper(): label for label in table.columns}
    from_tidycensus = "GEOID" in labels
    parts = []
    for text, label in labels.items():
        if from_tidycensus and text.endswith("E") and f"{text[:-1]}M" in labels:
            variable, pair = str(label).strip()[:-1], _tidy_pair(table, label, f"{text[:-1]}M")
            parts.append({"variable": variable, **pair})
            continue
        for pattern, variable, moe in _WIDE:
            if match := re.fullmatch(pattern, text):
                pair = _pair(table, label, labels.get(match.expand(moe)))
                parts.append({"variable": match.expand(variable), **pair})
                break
    return parts
