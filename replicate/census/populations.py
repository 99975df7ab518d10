"""From Census files to the input of a whole job: an analysis, or the fit of a GVF."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import fold, read_table

from .acs import find_variable, read_acs
from .areas import FOCAL, TOTAL, join_areas, service_areas
from .geography import geography_level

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
    for name, group in groups.items():
        variables = group["focal_population"], options["population"]
        summed = service_areas(
            rows, members, *variables, site=site, geography=geography, share=share
        )
        joined = join_areas(sites, summed, site)
        is_focal = joined.columns.str.startswith(FOCAL)
        prefix = f"{name}_" if len(groups) > 1 else ""
        blocks.append(joined.loc[:, is_focal].add_prefix(prefix))
        roles = ("focal_population", "focal_moe", "replicates")
        pointed[name] = group | _point(joined, roles, FOCAL, prefix)
    options = options | _point(
        joined, ("population", "population_moe", "population_replicates"), TOTAL
    )
    if options["b"] is not None and options["method"] is None:
        options["method"] = "gvf"  # The user asked for b; the margins merely came with the file.
    added = pd.concat([*blocks, joined.loc[:, ~is_focal]], axis=1)
    notes = [*sites.attrs.get("notes", []), *joined.attrs["notes"]]
    if len(replaced := sites.columns.intersection(added.columns)):
        notes.append(f"The Census figures were used, not the sites' own {', '.join(replaced)}.")
    table = pd.concat([sites.drop(columns=replaced), added], axis=1)
    table.attrs = sites.attrs | {"notes": notes}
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
    rows = census[census["variable"] == find_variable(census, variable or variables[0])]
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
