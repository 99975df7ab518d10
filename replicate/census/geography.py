"""Census geography ids: their level, and finding them in a file."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from jaxsampler.common.errors import InputError

_LEVELS = {
    "010": "nation",
    "040": "state",
    "050": "county",
    "060": "county subdivision",
    "140": "tract",
    "150": "block group",
    "160": "place",
    "860": "ZIP area",
}
# Bare codes, by length. Five digits could also be a ZIP area.
_BARE_LEVELS = {2: "state", 5: "county or ZIP area", 7: "place", 11: "tract", 12: "block group"}
# Levels whose code starts the code of everything inside them, and those inner levels.
_CONTAINERS = {"nation", "state", "county", "county or ZIP area", "tract"}


def bare_code(geoid: str) -> str:
    """Return the FIPS code in an id: 01001 from 0500000US01001."""
    return geoid.rpartition("US")[2]


def geography_level(geoids: Iterable[str]) -> pd.Series:
    """Name the level of each id, such as "state" or "tract"."""
    return pd.Series(geoids, dtype=object).map(_level)


def _level(geoid: str) -> str:
    if "US" in geoid:
        return _LEVELS.get(geoid[:3], f"summary level {geoid[:3]}")
    return _BARE_LEVELS.get(len(geoid), f"{len(geoid)}-digit code")


def find_nested(geoids: Iterable[str]) -> tuple[str, str] | None:
    """Return a geography and another that the ids show to be inside it, if there is such a pair."""
    # A ZIP area's code says nothing about where it lies.
    codes = {bare_code(geoid): geoid for geoid in geoids if _level(geoid) != "ZIP area"}
    for code, inner in codes.items():
        for length in (0, 2) if _level(inner) == "place" else (0, 2, 5, 11):
            outer = codes.get(code[:length]) if length < len(code) else None
            if outer is not None and _level(outer) in _CONTAINERS:
                return outer, inner
    return None


def match_geographies(wanted: pd.Series, available: Iterable[str]) -> list[str]:
    """Return the file's id for each one wanted, full or bare. The index names the sites."""
    by_code = defaultdict(list)
    for geoid in available:
        by_code[bare_code(geoid)].append(geoid)
    matched = []
    for site, cell in wanted.items():
        if pd.isna(cell):
            raise InputError(f"Site {site!r} has a row with no geography. Fill it in or remove it.")
        text = str(cell).strip().upper()
        found = [
            geoid
            for geoid in by_code.get(bare_code(text), [])
            if "US" not in text or "US" not in geoid or geoid[:3] == text[:3]
        ]
        found = [text] if text in found else found
        if len(found) > 1:
            raise InputError(f"Site {site!r}: geography {text!r} is one of {found}. Say which.")
        if not found:
            padded = next((c for c in by_code if c.lstrip("0") == text.removesuffix(".0")), None)
            hint = (
                f"Did you mean {padded!r}? Keep ids as text, with their leading zeros."
                if padded
                else f"Its ids look like {next(iter(by_code.values()))[0]!r}. Correct the id, "
                "or add the file that has it."
            )
            raise InputError(f"Site {site!r}: geography {text!r} is not in the Census data. {hint}")
        matched.append(found[0])
    return matched
