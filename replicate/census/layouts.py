"""Turn each layout that Census tables come in into a row for each geography and variable."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from jaxsampler.common.cells import is_missing
from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import find_column, fold

from ..maths.margins import margin_from_replicates
from .codes import census_numbers
from .columns import replicate_columns
from .geography import geography_level

REPLICATES = replicate_columns("Var_Rep")
COLUMNS = ["geoid", "name", "variable", "estimate", "moe"]
IDS = ("GEO_ID", "#GEO_ID", "GEO.id", "GEOID", "ucgid", "GISJOIN")
NAMES = ("NAME", "GEO.display-label", "NAME_E")

Rows = dict[str, Any]  # Columns of the long table, for one variable or for all.

_LABEL_ROW = ("id", "geography", "gisjoinmatchcode")
# The API's columns for an id, when GEO_ID was not asked for, with the width of each.
_STATE, _COUNTY = {"state": 2}, {"state": 2, "county": 3}
_ID_PARTS = {
    "1500000US": _COUNTY | {"tract": 6, "block group": 1},
    "1400000US": _COUNTY | {"tract": 6},
    "0600000US": _COUNTY | {"county subdivision": 5},
    "0500000US": _COUNTY,
    "1600000US": _STATE | {"place": 5},
    "8600000US": {"zip code tabulation area": 5},
    "3100000US": {"metropolitan statistical area/micropolitan statistical area": 5},
    "0400000US": _STATE,
}
# An estimate's column, then the variable's name and the margin's column made from it.
_WIDE = [
    (r"(\w+_\d{3,4}P?)E", r"\1", r"\1M"),  # data.census.gov and the API
    (r"(\w+)_E(\d{3})", r"\1_\2", r"\1_M\2"),  # The table-based summary file
    (r"HD01_(VD\d+)", r"\1", r"HD02_\1"),  # American FactFinder: detailed tables,
    (r"(HC\d+)_EST_(VC\d+)", r"\1_\2", r"\1_MOE_\2"),  # subject tables
    (r"HC01_(VC\d+)", r"\1", r"HC02_\1"),  # and profiles
]
_NHGIS = [(r"(\w{3,4})E(\d{3})", r"\g<0>", r"\1M\2")]
_DECENNIAL = r"\w+_\d{3}N|DP1_\d{4}[CP]|(?:P|H|PCT|HCT|PCO)\d{3}[A-Z]?\d{3,4}"
_NHGIS_DECENNIAL = r"[A-Z]\w{2}\d{3}"
# The lines that the survey can be weighted to match: totals, age and sex, and Hispanic origin.
_CONTROLLABLE = (
    r"[BC](?:0\d|1[0-8]|2[0-4])\d{3}_001|B01001_\d+|B0300[123]_002|B0300[13]_003|B03002_012"
    r"|DP05_\d+|S0101_C0[135]_\d+|summary"
)


def long_rows(table: pd.DataFrame, source: str) -> tuple[pd.DataFrame, dict[str, str], list[str]]:
    """Return a file's rows, the label of each variable that has one, and notes."""
    notes = table.attrs.pop("notes", [])
    geoid = _geoids(table, source)
    # Besides the data there can be a row of labels, and rows for a table's title and universe.
    is_label = table.get("GISJOIN", geoid).map(fold).isin(_LABEL_ROW)
    is_data = ~is_missing(geoid) & ~is_label
    name = _column(table, NAMES)
    base = pd.DataFrame({"geoid": geoid, "name": geoid if name is None else table[name]})
    if _column(table, ["TBLID"]) is None and (lost := int((~is_data & ~is_label).sum())):
        notes.append(f"Skipped {lost} row(s) of {source} that have no geography id.")
    headings = table[is_label].iloc[0].dropna().to_dict() if is_label.any() else {}
    base = base[is_data].reset_index(drop=True)
    table = table[is_data].set_axis(pd.Index(base["geoid"], name="geography"))

    if _column(table, ["TBLID"]) is not None:
        parts = [_replicate_rows(table)]
    elif _column(table, ["variable"]) is not None:
        parts = _tidy_rows(table)
    else:
        parts = _wide_rows(table, headings)
    if not parts or base.empty:
        raise InputError(
            f"{source} has no Census estimates: no rows under a column such as B02001_003E. "
            "Use the file as downloaded, with its row of codes."
        )
    frames = [base.assign(**{key: np.asarray(x) for key, x in part.items()}) for part in parts]
    census = pd.concat(frames).sort_index(kind="stable").dropna(subset="variable")
    census = census.reset_index(drop=True)
    # In a table saved from `read_acs` a controlled margin is already 0, and a blank is unknown.
    if not set(COLUMNS) <= set(table.columns):
        census["moe"] = census["moe"].mask(_controlled(census), 0.0)
    labelled = (
        census.dropna(subset="label").drop_duplicates("variable") if "label" in census else {}
    )
    labels = dict(zip(labelled.get("variable", []), labelled.get("label", []), strict=True))
    return census.drop(columns=["blank", "label"], errors="ignore"), labels, notes


def _controlled(census: pd.DataFrame) -> np.ndarray:
    """Mark the margins left blank because there is no sampling error, and not for want of one."""
    blank = census[(census["blank"] != "") & (census["estimate"] > 0)]
    variable, from_r = blank["variable"].astype(str), blank["blank"] == "NA"
    renamed = ~variable.str.contains(r"_\d{3}|^\w{3,4}E\d{3}$")
    possible = variable.str.fullmatch(_CONTROLLABLE) | (renamed & from_r)
    possible &= from_r | census["moe"].notna().any()
    possible &= ~geography_level(blank["geoid"]).isin(["tract", "block group", "ZIP area"])
    return census.index.isin(blank.index[possible.to_numpy(bool)])


def _column(table: pd.DataFrame, names: Iterable[str]) -> Hashable | None:
    present = set(map(fold, table.columns))
    return next((find_column(table, name) for name in names if fold(name) in present), None)


def _geoids(table: pd.DataFrame, source: str) -> pd.Series:
    def text(label: Hashable) -> pd.Series:
        cells = table[label].astype(object)
        return cells.map(lambda x: "" if pd.isna(x) else str(x).strip().removesuffix(".0"))

    # NHGIS has a column for the Bureau's id even where it leaves it empty.
    if ids := [text(label) for name in IDS if (label := _column(table, [name])) is not None]:
        return max(ids, key=lambda cells: (cells != "").sum()).str.upper()
    # Variables have digits in their names. Any other column may be a geography not listed here.
    words = {fold(label) for label in table.columns if not re.search(r"\d", str(label))}
    for prefix, widths in _ID_PARTS.items():
        labels = [_column(table, [part]) for part in widths]
        if None not in labels and words <= set(map(fold, [*widths, "state", "name"])):
            parts = pd.concat(map(text, labels), axis=1)
            padded = [parts[x].str.zfill(n) for x, n in zip(labels, widths.values(), strict=True)]
            return (prefix + pd.concat(padded, axis=1).agg("".join, axis=1)).where(
                (parts != "").all(axis=1), ""
            )
    raise InputError(
        f"{source} has no column of geography ids ({', '.join(IDS)}). On data.census.gov, "
        "download the ZIP, not the table as displayed. From the API, ask for GEO_ID."
    )


def _pair(table: pd.DataFrame, estimate: Hashable, moe: Hashable | None) -> Rows:
    """`blank` is "NA" for a margin that R left out, "empty" for another left out, and else ""."""
    estimates = census_numbers(table[estimate], margins=False)
    if moe is None:
        return {"estimate": estimates, "moe": estimates * np.nan, "blank": ""}
    cells, margins = table[moe], census_numbers(table[moe], margins=True)
    blank = np.full(len(cells), "", object)
    if margins.isna().any():
        blank[(is_missing(cells) & ~cells.isin(["-"])).to_numpy()] = "empty"
        blank[cells.isin(["NA"]).to_numpy()] = "NA"
    return {"estimate": estimates, "moe": margins, "blank": blank}


def _tidy_rows(table: pd.DataFrame) -> list[Rows]:
    def pair(estimate: str, moe: str) -> Rows:
        return _pair(table, find_column(table, estimate), _column(table, [moe]))

    variable = table[find_column(table, "variable")].astype(object).str.strip()
    counted = _column(table, ["estimate"]) is None and _column(table, ["value"]) is not None
    rows = pair("value", "moe") | {"moe": 0.0} if counted else pair("estimate", "moe")
    if (label := _column(table, ["label"])) is not None:
        rows["label"] = table[label]
    parts = [{"variable": variable, **rows}]
    if _column(table, ["summary_est"]) is not None:
        # The file does not say which variable this is, so it keeps a name of its own.
        once = pd.Series("summary", table.index, dtype=object).mask(table.index.duplicated())
        parts.append({"variable": once, **pair("summary_est", "summary_moe")})
    return parts


def _replicate_rows(table: pd.DataFrame) -> Rows:
    def numbers(name: str) -> np.ndarray:
        return census_numbers(table[find_column(table, name)], margins=False).to_numpy()

    lines = zip(table[find_column(table, "TBLID")], numbers("ORDER"), strict=True)
    rows = _pair(table, find_column(table, "estimate"), find_column(table, "moe"))
    estimate, replicates = rows["estimate"].to_numpy(), np.column_stack([*map(numbers, REPLICATES)])
    # A controlled estimate has a blank margin, and replicates that are blank or all the same.
    unstated = (rows["blank"] != "") & (estimate > 0)
    flat = np.isnan(replicates).all(1) & (unstated | (rows["moe"] == 0).to_numpy())
    replicates[flat] = estimate[flat, None]
    rows["moe"] = np.where(unstated, margin_from_replicates(estimate, replicates), rows["moe"])
    if (title := _column(table, ["TITLE"])) is not None:
        rows["label"] = table[title]
    variable = [f"{str(name).strip()}_{line:03.0f}" for name, line in lines]
    return {"variable": variable, **rows, **dict(zip(REPLICATES, replicates.T, strict=True))}


def _wide_rows(table: pd.DataFrame, headings: dict[Any, Any]) -> list[Rows]:
    columns = {str(label).strip().upper(): label for label in table.columns}
    from_nhgis = "GISJOIN" in columns
    from_tidycensus = "GEOID" in columns and not from_nhgis

    def read(text: str, column: Hashable) -> Rows | None:
        if from_tidycensus and text.endswith("E") and (moe := f"{text[:-1]}M") in columns:
            return {"variable": str(column).strip()[:-1], **_pair(table, column, columns[moe])}
        for pattern, variable, moe in _WIDE + _NHGIS * from_nhgis:
            if match := re.fullmatch(pattern, text):
                pair = _pair(table, column, columns.get(match.expand(moe)))
                return {"variable": match.expand(variable), **pair}
        if re.fullmatch(_NHGIS_DECENNIAL if from_nhgis else _DECENNIAL, text):
            return {"variable": text, **_pair(table, column, None), "moe": 0.0}
        return None

    parts = {column: read(text, column) for text, column in columns.items()}
    return [rows | {"label": headings.get(column)} for column, rows in parts.items() if rows]
