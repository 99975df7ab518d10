"""Census geography ids: their level, and finding them in a file."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from jaxsampler.common.errors import InputError

_LEVELS = {
    "010": "nation",
    "040": "state",
    "050": "county",
    "060": "county subdivision",
    "100": "block",
    "140": "tract",
    "150": "block group",
    "160": "place",
    "310": "metro area",
    "860": "ZIP area",
}
# Bare codes, by length. Five digits could also be a ZIP or metro area.
_BARE = {2: "040", 5: "050", 7: "160", 11: "140", 12: "150", 15: "100"}
# For each level: the length of its code, and the levels whose codes start with it.
_IN_COUNTY = {"060", "067", "070", "100", "140", "150"}
_IN_STATE = _IN_COUNTY | {
    "050",
    "155",
    "160",
    "320",
    "500",
    "610",
    "620",
    "795",
    "950",
    "960",
    "970",
}
_HOLDS = {
    "040": (2, _IN_STATE),
    "050": (5, _IN_COUNTY),
    "140": (11, {"100", "150"}),
    "150": (12, {"100"}),
}
_WHOLE = "00"
_DISJOINT = ({"01", "43"}, {"A0", "G0"}, {"C0", "H0"})  # Urban and rural; in and outside metros.
# The id of NHGIS puts a 0 after the state and after the county.
_GISJOIN = {
    r"G(\d\d)0": "040",
    r"G(\d\d)0(\d{3})0": "050",
    r"G(\d\d)0(\d{3})0(\d{6})": "140",
    r"G(\d\d)0(\d{3})0(\d{7})": "150",
    r"G(\d\d)0(\d{3})0(\d{10})": "100",
    r"G(\d\d)0(\d{5})": "160",
}


class Geography(NamedTuple):
    """What an id means, whichever prefix it was written with. A bare id has no `level`."""

    level: str
    part: str  # The Bureau's component, such as an area's urban part.
    code: str


def parse_id(geoid: str) -> Geography:
    """Read 0500000US01001, its older form 05000US01001, 01001, or NHGIS's G0100010."""
    prefix, found, code = geoid.rpartition("US")
    if found:
        return Geography(prefix[:3], prefix[3:][-2:] or _WHOLE, code)
    if geoid.startswith("G"):
        for pattern, level in _GISJOIN.items():
            if match := re.fullmatch(pattern, geoid):
                return Geography(level, _WHOLE, "".join(match.groups()))
    return Geography("", _WHOLE, geoid.removeprefix("G"))


def geography_level(geoids: Iterable[str]) -> pd.Series:
    """Name the level of each id, such as "state" or "tract"."""
    return pd.Series(geoids, dtype=object).map(_level_name)


def _level_name(geoid: str) -> str:
    level, part, code = parse_id(geoid)
    if not level and len(code) == 5:
        return "county or ZIP area"
    if not (level := level or _BARE.get(len(code), "")):
        return f"{len(code)}-digit code"
    return "part of a " * (part != _WHOLE) + _LEVELS.get(level, f"summary level {level}")


def find_overlap(geoids: Iterable[str]) -> tuple[str, str] | None:
    """Return a geography and another that the ids show to lie in it, if there is such a pair."""
    listed = defaultdict(list)
    for geoid in geoids:
        level, part, code = parse_id(geoid)
        listed[level or _BARE.get(len(code), ""), code].append((part, geoid))
    for (level, code), parts in listed.items():
        around = [(outer, code[:n]) for outer, (n, inner) in _HOLDS.items() if level in inner]
        for key in {("010", ""), *around, (level, code)} & listed.keys():
            for outer_part, outer in listed[key]:
                for part, inner in parts:
                    if inner != outer and {part, outer_part} not in _DISJOINT:
                        return outer, inner
    return None


def match_geographies(wanted: pd.Series, available: Iterable[str]) -> list[str]:
    """Return the file's id for each one wanted, full or bare. The index names the sites."""
    by_code = defaultdict(list)
    for geoid in available:
        place = parse_id(geoid)
        by_code[place.code].append((geoid, place))
    matched = []
    for site, cell in wanted.items():
        if pd.isna(cell):
            raise InputError(f"Site {site!r} has a row with no geography. Fill it in or remove it.")
        text = str(cell).strip().upper()
        level, part, code = parse_id(text)
        # A spreadsheet drops the leading zero of the file's bare ids.
        bare = [x for x in by_code.get(code.removeprefix("0"), []) if not x[1].level]
        found = [
            geoid
            for geoid, place in by_code.get(code, bare)
            if place.part == part and (place.level == level or not (level and place.level))
        ]
        found = [text] if text in found else found
        if len(found) > 1:
            raise InputError(f"Site {site!r}: geography {text!r} is one of {found}. Say which.")
        if not found:
            short = text.removesuffix(".0")
            padded = next((c for c in by_code if c != text and c.lstrip("0") == short), None)
            example = by_code.get(code, next(iter(by_code.values())))[0][0]
            hint = (
                f"Did you mean {padded!r}? Keep ids as text, with their leading zeros."
                if padded
                else f"Its ids look like {example!r}. Correct the id, or add the file that has it."
            )
            raise InputError(f"Site {site!r}: geography {text!r} is not in the Census data. {hint}")
        matched.append(found[0])
    return matched
