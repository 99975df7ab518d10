"""From Census files to the input of a whole job: an analysis, or the fit of a GVF."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import fold, read_table

from .acs import read_acs
from .areas import FOCAL, TOTAL, CensusWarning, join_areas, service_areas
from .geography import geography_level
from .variables import find_variables, require_counts

Options = dict[str, Any]


def add_populations(
    sites: pd.DataFrame,
    groups: Mapping[str, Options],
    options: Options,
    census: Sequence[Path],
    areas: Path,
    geography: str,
    share: str | None,
) -> tuple[pd.DataFrame, dict[str, Options], Options]:
    """Add each group's Census columns to the sites.

    `groups` and `options` are arguments of `analyze_groups` whose populations are Census
    variables. They come back naming the new columns.
    """
    site, rows = options["site"], read_acs(census)
    members = read_table(areas, [site, geography])
    blocks, pointed = [], {}
    summed: dict[str, dict[str, str]] = {}
    notes = list(sites.attrs.get("notes", []))
    for name, group in groups.items():
        variables = group["focal_population"], options["population"]
        with warnings.catch_warnings(
            action="ignore", category=CensusWarning
        ):  # They are notes too.
            table = service_areas(
                rows, members, *variables, site=site, geography=geography, share=share
            )
        joined = join_areas(sites, table, site)
        is_focal = joined.columns.str.startswith(FOCAL)
        prefix = f"{name}_" if len(groups) > 1 else ""
        blocks.append(joined.loc[:, is_focal].add_prefix(prefix))
        roles = ("focal_population", "focal_moe", "replicates")
        pointed[name] = group | _point(joined, roles, FOCAL, prefix)
        summed |= {prefix * (key == FOCAL[0]) + key: x for key, x in table.attrs["summed"].items()}
        notes += [note for note in table.attrs["notes"] if note not in notes]
    options = options | _point(
        joined, ("population", "population_moe", "population_replicates"), TOTAL
    )
    added = pd.concat([*blocks, joined.loc[:, ~is_focal]], axis=1)
    if options["method"] is None:
        margins = added.loc[:, added.columns.str.endswith("_moe")]
        if options["b"] is not None:
            options["method"] = (
                "gvf"  # The user asked for b; any margins merely came with the file.
            )
        elif (margins == 0).all(axis=None):
            options["method"] = "exact"
        elif not all("focal_moe" in group for group in pointed.values()):
            raise InputError(
                "The Census files have no margins of error for the group. Download them too, or "
                "give --b published, or a b fitted by jaxreplicate gvf."
            )
    if len(replaced := sites.columns.intersection(added.columns)):
        notes.append(f"The Census figures were used, not the sites' own {', '.join(replaced)}.")
    table = pd.concat([sites.drop(columns=replaced), added], axis=1)
    table.attrs = sites.attrs | {"notes": notes, "summed": summed, "from_census": list(added)}
    return table, pointed, options


def _point(
    areas: pd.DataFrame, roles: Sequence[str], columns: Sequence[str], prefix: str = ""
) -> Options:
    """Name the estimate's column, and its margin's and replicates' where the files had them."""
    had = True, areas[columns[1]].notna().all(), f"{columns[2]}1" in areas
    return {role: prefix + name for role, name, has in zip(roles, columns, had, strict=True) if has}


def variable_rows(file: Path, variable: str | None, level: str | None) -> pd.DataFrame:
    """Return one variable at one geographic level, by default the commonest."""
    census = read_acs(file)
    notes, variables = list(census.attrs["notes"]), census["variable"].unique().tolist()
    if variable is None and len(variables) > 1:
        raise InputError(
            f"{file.name} has {len(variables)} variables, such as {', '.join(variables[:5])}. "
            "Choose one with --variable."
        )
    named = find_variables(census, variable or variables[0])
    require_counts(named, census)
    rows = census[census["variable"].isin(list(named))]
    levels = geography_level(rows["geoid"])
    known = levels.value_counts().index.tolist()
    chosen = [
        name for name in known if fold(level or "") in map(fold, ["", name, *name.split(" or ")])
    ]
    if not chosen:
        raise InputError(f"{file.name} has no level {level!r}. It has {', '.join(known)}.")
    if len(known) > 1:
        notes.append(f"Only the {chosen[0]} rows were fitted; --level chooses another.")
    rows = rows[levels == chosen[0]]
    rows.attrs["notes"] = notes
    return rows
