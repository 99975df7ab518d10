"""Which Census variables a sum names, and what their labels say about it."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise, permutations

import pandas as pd

from jaxsampler.common.errors import InputError
from jaxsampler.common.tables import find_column

from .columns import Columns, split_terms

_RANGE = re.compile(r"(.*?)(\d+)(P?[EN]?) *: *(?:\1)?(\d+)(?:P?[EN]?)", re.IGNORECASE)
_NOT_A_COUNT = re.compile(
    r"(?:^|: )(?:percent(?! of (?:the )?poverty)|(?:median|mean|average|per capita|gini)\b)"
    r"|\b(?:ratio|rate)(?: \(|:|$)",
    re.IGNORECASE,
)
_AGES = re.compile(r"(under )?(\d+)(?: (?:to|and) (\d+))? years( and over)?", re.IGNORECASE)
_OLDEST = 115
# Sex by age comes unlabelled from the API, and one line number means different ages by race.
_FIRST_AGES = {
    "B01001": (0, 5, 10, 15, 18, 20, 21, 22, *range(25, 61, 5), 62, 65, 67, 70, 75, 80, 85),
    "B01001[A-I]": (0, 5, 10, 15, 18, 20, 25, 30, 35, 45, 55, 65, 75, 85),
}


def find_variables(census: pd.DataFrame, source: Columns) -> dict[str, str]:
    """Return each variable in a sum with its label, which is "" where it is not known."""
    known = pd.DataFrame(columns=census["variable"].unique())
    names = [_find(known, name) for term in split_terms(source) for name in _expand(term)]
    if len(set(names)) < len(names) or not names:
        raise InputError(f"{source!r} must name each Census variable once.")
    labels = census.attrs.get("labels", {})
    return {name: _sex_and_age(name) or _plain(labels.get(name, "")) for name in names}


def require_counts(labels: Mapping[str, str], census: pd.DataFrame) -> None:
    """Refuse a variable that its name, its label or its values show not to be a count."""
    for name, label in labels.items():
        values = census.loc[census["variable"] == name, "estimate"].dropna()
        fractions = not label and (values % 1 != 0).any() and values.max() <= 100
        if re.search(r"_\d+P$", name) or _NOT_A_COUNT.search(label) or fractions:
            raise InputError(
                f"{name}{f' ({label})' if label else ''} is a percentage, a rate or an average. "
                "Name a variable that counts people, such as DP05_0038E and not DP05_0038PE."
            )


def doubts(focal: Mapping[str, str], total: Mapping[str, str]) -> list[str]:
    """What the labels of the two sums suggest is wrong."""
    said = [
        f"{inner} ({labels[inner]}) is part of {outer}, so their sum counts those people twice."
        for labels in (focal, total)
        for outer, inner in permutations(labels, 2)
        if outer.rpartition("_")[0] == inner.rpartition("_")[0]
        and labels[inner].startswith(f"{labels[outer]}: ")
    ][:1]
    if all([*focal.values(), *total.values()]):
        ages = [set().union(*map(_ages, labels.values())) for labels in (focal, total)]
        if ages[0] != ages[1]:
            said.append(
                f"The group covers {_span(ages[0])}, but the total covers {_span(ages[1])}. "
                "Unless age is what defines the group, choose lines that cover the same ages."
            )
    return said


def _find(known: pd.DataFrame, name: str) -> str:
    """A variable can be named with or without the last letter of its column."""
    if name not in known.columns and f"{name.upper()}N" in known.columns:
        name += "N"
    elif name not in known.columns and re.fullmatch(r".*\dP?E", name, re.IGNORECASE):
        name = name[:-1]
    return str(find_column(known, name))


def _expand(term: str) -> list[str]:
    if not (match := _RANGE.fullmatch(term)):
        return [term]
    stem, first, suffix, last = match.groups()
    if not 0 <= int(last) - int(first) < 1000:
        raise InputError(f"{term!r} is not a range of lines. Write it like B01001B_006:010.")
    return [f"{stem}{line:0{len(first)}}{suffix}" for line in range(int(first), int(last) + 1)]


def _plain(label: str) -> str:
    steps = (step.strip(" :") for step in re.split(r"!!|; |: ", label))
    return ": ".join(step for step in steps if step not in ("", "Estimate", "Estimates"))


def _sex_and_age(name: str) -> str:
    for table, firsts in _FIRST_AGES.items():
        if match := re.fullmatch(rf"{table}_(\d{{3}})", name):
            spans = [f"{a} to {b - 1}" if b > a + 1 else f"{a}" for a, b in pairwise(firsts)]
            ages = ["", *(f": {span} years" for span in spans), f": {firsts[-1]} years and over"]
            lines = ["Total", *(f"Total: {sex}{age}" for sex in ("Male", "Female") for age in ages)]
            return dict(enumerate(lines, 1)).get(int(match[1]), "")
    return ""


def _ages(label: str) -> set[int]:
    """The ages of the last step of a label that names any, and all ages if none does."""
    matches = [match for step in label.split(": ") if (match := _AGES.search(step))]
    if not matches:
        return set(range(_OLDEST))
    under, first, last, over = matches[-1].groups()
    if under:
        return set(range(int(first)))
    return set(range(int(first), _OLDEST if over else int(last or first) + 1))


def _span(ages: Iterable[int]) -> str:
    runs = [
        [age for _, age in run]
        for _, run in groupby(enumerate(sorted(ages)), lambda x: x[1] - x[0])
    ]
    ends = [
        f"{run[0]} and over" if run[-1] == _OLDEST - 1 else f"{run[0]} to {run[-1]}" for run in runs
    ]
    return "all ages" if ends == ["0 and over"] else "ages " + ", ".join(ends)
