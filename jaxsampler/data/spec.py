"""Which column plays which part, and what its codes mean."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.tables import find_column
from .limits import MAX_ITEMS

Code = str | int | float | bool
Codes = Code | Iterable[Code] | Mapping[Any, Code | Iterable[Code]] | None


@dataclass(frozen=True)
class Spec:
    """The data arguments of `js.fit`, as JSON and with each column's exact name."""

    items: list[str]
    covariates: str | list[str] | None
    suspect: str | None
    cluster: str | None
    strata: str | None
    weight: str | None
    by: str | None
    yes: dict[str, list[Code]]
    no: dict[str, list[Code]]
    missing: dict[str, list[Code]]
    not_applicable: dict[str, list[Code] | str]
    """For each item, codes or a row expression."""


def specify(
    df: pd.DataFrame,
    items: Any,
    covariates: Any = None,
    suspect: Any = None,
    cluster: Any = None,
    strata: Any = None,
    weight: Any = None,
    by: Any = None,
    yes: Codes = None,
    no: Codes = None,
    missing: Codes = None,
    not_applicable: Codes = None,
) -> Spec:
    """Check the arguments of `js.fit` against the columns of `df`."""
    check_frame(df)
    if df.empty:
        raise InputError("The data have no rows or no columns. Check the file and any filter.")

    def name(option: str, value: Any) -> str:
        if value is None or not pd.api.types.is_scalar(value):
            raise InputError(
                f"{option} takes the name of a column, not a {type(value).__name__}. "
                "Put the values in a column of the data, and pass its name."
            )
        return str(find_column(df, value))

    def optional(option: str, value: Any) -> str | None:
        return None if value is None else name(option, value)

    items = _as_list(items)
    if not 1 <= len(items) <= MAX_ITEMS:
        raise InputError(f"Name from 1 to {MAX_ITEMS} items; there are {len(items):,}.")
    items = [name("items", item) for item in items]
    if repeated := [item for item, count in Counter(items).items() if count > 1]:
        raise InputError(f"The item {repeated[0]!r} is listed more than once. List it once.")
    if covariates is not None and not isinstance(covariates, str):
        covariates = list(dict.fromkeys(name("covariates", c) for c in _as_list(covariates)))
    if not isinstance(suspect, str):
        suspect = optional("suspect", suspect)

    def by_column(option: str, codes: Codes) -> dict[str, Any]:
        if codes is None:
            return {}
        if not isinstance(codes, Mapping):
            return {item: _codes(option, codes) for item in items}
        declared: dict[str, Any] = {}
        for label, value in codes.items():
            column = name(option, label)
            if column not in items and option != "missing":
                raise InputError(f"{option} names {column!r}, which is not among the items.")
            is_expression = option == "not_applicable" and isinstance(value, str)
            declared[column] = value if is_expression else _codes(option, value)
        return declared

    return Spec(
        items=items,
        covariates=covariates,
        suspect=suspect,
        cluster=optional("cluster", cluster),
        strata=optional("strata", strata),
        weight=optional("weight", weight),
        by=optional("by", by),
        yes=by_column("yes", yes),
        no=by_column("no", no),
        missing=by_column("missing", missing),
        not_applicable=by_column("not_applicable", not_applicable),
    )


def to_spec(options: Mapping[str, Any]) -> Spec:
    """Pick the data arguments out of `fit.options`."""
    return Spec(**{field.name: options[field.name] for field in fields(Spec)})


def check_frame(df: object) -> None:
    if not isinstance(df, pd.DataFrame):
        raise InputError(
            f"The data must be a pandas DataFrame, not a {type(df).__name__}. "
            "Read a file with js.read_table(path)."
        )


def _as_list(value: Any) -> list[Hashable]:
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _codes(option: str, value: Any) -> list[Code]:
    codes = []
    for code in _as_list(value):
        plain = code.item() if isinstance(code, np.generic) else code
        if not isinstance(plain, Code):
            raise InputError(f"{option} takes numbers or text as codes, not {code!r}.")
        if option == "not_applicable" and ("==" in str(plain) or "!=" in str(plain)):
            raise InputError(
                f"not_applicable has {plain!r} among its codes. Give a rule by itself, as "
                f"{{item: {plain!r}}}, and declare any code that goes with it as missing."
            )
        codes.append(plain)
    return codes
