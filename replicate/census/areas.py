"""Build service areas from Census geographies."""

import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxsampler.common.cells import is_missing, to_numbers
from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import find_column, fold, read_table

from ..maths.margins import margin_from_replicates, margin_of_sum
from .acs import REPLICATES, find_variable, read_acs
from .columns import Columns, replicate_columns, site_names, split_terms
from .geography import find_nested, match_geographies

# The columns of a site table: estimate, margin, and the prefix of the replicates.
FOCAL = ("focal_population", "focal_moe", "Var_Rep")
TOTAL = ("population", "population_moe", "Pop_Rep")


def service_areas(
    census: Any,
    areas: pd.DataFrame | str | Path,
    focal: Columns,
    total: Columns,
    *,
    site: str = "site",
    geography: str = "geoid",
    share: str | None = None,
) -> pd.DataFrame:
    """Add up Census geographies into one row for each site.

    Args:
        census: The result of `read_acs`, or what it takes.
        areas: A row for each site and geography, as a DataFrame or a file.
        focal, total: Census variables. A list, or `"a + b"`, is added up.
        site, geography: Columns of `areas`.
        share: The column with the fraction of each geography that the site serves. By default
            the one named "share", if there is one. An empty cell means all of it.

    Returns `site`, `focal_population`, `focal_moe`, `population` and `population_moe`, and from
    variance replicates also `Var_Rep1`... for the focal group and `Pop_Rep1`... for the total.
    """
    if not isinstance(census, pd.DataFrame):
        census = read_acs(census)
    if not isinstance(areas, pd.DataFrame):
        areas = read_table(areas, [site, geography])
    if areas.empty:
        raise InputError("The list of service areas has no rows.")
    notes = [*census.attrs.get("notes", []), *areas.attrs.get("notes", [])]
    first_seen: dict[str, Any] = {}
    names = [first_seen.setdefault(_spelling(name), name) for name in site_names(areas, site)]
    areas = areas.set_axis(pd.Index(names, name="site"))
    geoids = match_geographies(areas[find_column(areas, geography)], census["geoid"].unique())
    members = pd.DataFrame({"site": areas.index, "geoid": geoids, "share": _shares(areas, share)})
    _refuse_double_counting(members)
    table = pd.concat(
        [_add_up(census, members, focal, *FOCAL), _add_up(census, members, total, *TOTAL)], axis=1
    )
    first = [*FOCAL[:2], *TOTAL[:2]]
    table = table[[*first, *table.columns.drop(first)]].copy().rename_axis(site).reset_index()
    table.attrs["notes"] = notes
    return table


def join_areas(sites: pd.DataFrame, areas: pd.DataFrame, site: str) -> pd.DataFrame:
    """Return the rows of `areas` in the order of `sites`, with its index. Names match as text."""
    wanted, known = (site_names(table, site).map(_spelling) for table in (sites, areas))
    if len(absent := wanted[~wanted.isin(known)]):
        raise InputError(
            f"Site {absent[0]!r} has no service area. Add its geographies to the list."
        )
    # Not merely unused: if it is a misspelling, some site has lost part of its area.
    if len(spare := known[~known.isin(wanted)]):
        raise InputError(
            f"The service areas list {spare[0]!r}, which is not one of the sites. "
            "Correct the name, or remove its rows."
        )
    joined = areas.drop(columns=site).set_axis(known).loc[wanted].set_axis(sites.index)
    joined.attrs = areas.attrs
    return joined


def _spelling(name: object) -> str:
    """A name without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def _shares(areas: pd.DataFrame, column: str | None) -> np.ndarray:
    if column is None and "share" not in map(fold, areas.columns):
        return np.ones(len(areas))
    cells = areas[find_column(areas, column or "share")]
    shares = to_numbers(cells).to_numpy()
    shares = np.where(is_missing(cells), 1, shares)
    if (bad := ~((shares >= 0) & (shares <= 1))).any():
        i = int(bad.argmax())
        raise InputError(
            f"Column {cells.name!r}, site {cells.index.tolist()[i]!r}: {shares[i]:g} is not a "
            "share. Give a fraction from 0 to 1, not a percentage."
        )
    return shares


def _refuse_double_counting(members: pd.DataFrame) -> None:
    if repeats := members[members.duplicated(["site", "geoid"])].to_dict("records"):
        raise InputError(
            f"Site {repeats[0]['site']!r} lists {repeats[0]['geoid']!r} twice. Keep one row."
        )
    for site, geoids in members.groupby("site", sort=False)["geoid"]:
        if nested := find_nested(geoids):
            raise InputError(
                f"Site {site!r} lists {nested[0]!r} and {nested[1]!r}, which lies inside it and "
                "would be counted twice. Remove one."
            )


def _add_up(
    census: pd.DataFrame,
    members: pd.DataFrame,
    variables: Columns,
    estimate: str,
    moe: str,
    prefix: str,
) -> pd.DataFrame:
    names = [find_variable(census, name) for name in split_terms(variables)]
    if len(set(names)) < len(names) or not names:
        raise InputError(f"{variables!r} must name each Census variable once.")
    cells = members.merge(pd.DataFrame({"variable": names}), how="cross").merge(
        census[census["variable"].isin(names)], how="left", on=["geoid", "variable"]
    )
    for column, what in (("estimate", "estimate"), ("moe", "margin of error")):
        if absent := cells[cells[column].isna()].head(1).to_dict("records"):
            raise InputError(
                f"Site {absent[0]['site']!r}: the Census data have no {what} of "
                f"{absent[0]['variable']} for {absent[0]['geoid']!r}. Use another table."
            )
    replicated = REPLICATES[0] in cells and cells[REPLICATES].notna().all(axis=None)
    values = cells[["estimate", "moe", *(REPLICATES if replicated else [])]].to_numpy(float)
    values = values * cells[["share"]].to_numpy()
    sums = []
    groups = cells.groupby("site", sort=False).indices
    order = members["site"].unique()
    for site in order:
        rows = values[groups[site]]
        total = rows.sum(0)
        total[1] = margin_of_sum(rows[:, 0], rows[:, 1])
        # Replicates that do not vary are of a controlled estimate, or of a 0 with its own margin.
        if replicated and np.ptp(total[2:]):
            total[1] = margin_from_replicates(total[0], total[2:])
        sums.append(total)
    columns = [estimate, moe, *(replicate_columns(prefix) if replicated else [])]
    return pd.DataFrame(sums, order, columns)
