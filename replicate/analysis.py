"""From a table of sites to metrics, bounds and ranks."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxsampler.common.errors import InputError

from .census.columns import Columns
from .findings import bounds, chance, idea, ranks
from .result import GroupResults, Result
from .tables.check import check_variation
from .tables.percentiles import order_tables
from .tables.replication import choose_method, replicate_sites, with_target_margins
from .tables.settings import Settings
from .tables.sites import Sites, read_sites

_GROUP_REQUIRES = ("focal_clients", "focal_population")
_GROUP_MAY_HAVE = ("focal_moe", "replicates", "b", "reference_risk")
_SHARED_COLUMNS = ("clients", "population", "population_moe", "population_replicates")
_COUNTS = ("focal_clients", "clients", "focal_population", "population")


def analyze(
    sites: pd.DataFrame,
    site: str = "site",
    focal_clients: Columns = "focal_clients",
    clients: Columns = "clients",
    focal_population: Columns = "focal_population",
    population: Columns = "population",
    focal_moe: str | None = None,
    population_moe: str | None = None,
    b: float | str | None = None,
    replicates: Any = None,
    method: str | None = None,
    num_tables: int | None = None,
    seed: int = 0,
    *,
    population_replicates: Any = None,
    **options: Any,
) -> Result:
    """Ask whether each site enrols a focal group more or less than its area suggests.

    Args:
        sites: One row a site.
        site: The column of names.
        focal_clients, clients, focal_population, population: Columns of counts. A list of
            columns, or `"a + b"`, is added up.
        focal_moe, population_moe: Columns of 90% margins of error.
        b: A GVF parameter from `fit_gvf`, or `"published"` for the paper's 105.56.
        replicates, population_replicates: The Census's 80 variance replicates: a (site, 80)
            array, a DataFrame indexed by site, or the prefix of 80 columns, such as `"Var_Rep"`.
        method: `"vre"`, `"moe"`, `"gvf"`, `"distance"`, or `"exact"` for a full count. By default
            the first of these whose input is given.
        num_tables: 10,000 by default, and 1 for a full count. The paper used 30.
        seed: Fixes the random numbers.

    Options:
        percentiles: The levels of both kinds of bounds, `(10, 90)`.
        top: The lengths of the tallied lists, `(5, 10)`.
        scenarios: `{name: (focal, other)}` clients to add at every site, in place of the paper's.
        fdr: The false discovery rate for `discovery`, 0.05.
        min_cell_size, min_n_size: IDEA's minimum clients and residents in a group, 10 and 30.
        reference_risk: The state's comparison risk, in percent. By default that of all the sites.
        e_formula_errors: The standard errors that the E-formula allows, 1.
    """
    columns = {
        "focal_clients": focal_clients,
        "clients": clients,
        "focal_population": focal_population,
        "population": population,
        "focal_moe": focal_moe,
        "population_moe": population_moe,
        "replicates": replicates,
        "population_replicates": population_replicates,
    }
    settings = _settings(b=b, method=method, num_tables=num_tables, seed=seed, **options)
    result = _run(sites, site, columns, read_sites(sites, site, **columns), settings, 0)
    _mark_discoveries([result])
    return result


def analyze_groups(
    sites: pd.DataFrame,
    groups: Mapping[str, Mapping[str, Any]],
    site: str = "site",
    clients: Columns = "clients",
    population: Columns = "population",
    **options: Any,
) -> GroupResults:
    """Analyse several focal groups, with weighted risk ratios and one false discovery rate.

    `groups` maps each name to its `focal_clients` and `focal_population` and, at will, its
    `focal_moe`, `replicates`, `b` and `reference_risk`. Other arguments are those of `analyze`.
    """
    if not isinstance(groups, Mapping) or not groups:
        raise InputError("groups must be a dict from each group's name to a dict of its columns.")
    plans = {}
    for name, own in groups.items():
        if not set(_GROUP_REQUIRES) <= set(own) <= {*_GROUP_REQUIRES, *_GROUP_MAY_HAVE}:
            raise InputError(
                f"Group {name!r} has {list(own)}. It needs {_GROUP_REQUIRES}, "
                f"and may have {_GROUP_MAY_HAVE}."
            )
        given = {"clients": clients, "population": population, **options, **own}
        roles = (*_GROUP_REQUIRES, "focal_moe", "replicates", *_SHARED_COLUMNS)
        columns = {role: given.pop(role, None) for role in roles}
        settings = _settings(**given)
        settings.count_tables(len(groups) * len(sites))
        plans[name] = columns, read_sites(sites, site, **columns), settings
    results = {
        name: _run(sites, site, *plan, stream) for stream, (name, plan) in enumerate(plans.items())
    }
    weighted = idea.weighted_risk_ratios([plan[1] for plan in plans.values()])
    for result, ratios in zip(results.values(), weighted, strict=True):
        result.metrics["weighted_risk_ratio"] = ratios
        if np.isnan(weighted).all():
            result.notes.append(
                "There is no weighted risk ratio. It needs groups that do not overlap, and "
                "clients outside the focal group."
            )
    _mark_discoveries(list(results.values()))
    return GroupResults(results)


def _settings(**options: Any) -> Settings:
    known = [field.name for field in fields(Settings)]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"There is no option {unknown[0]!r}. The options are {', '.join(known)}.")
    return Settings(**options)


def _run(
    df: pd.DataFrame,
    site: str,
    columns: dict[str, Any],
    sites: Sites,
    settings: Settings,
    stream: int,
) -> Result:
    method, unused = choose_method(sites, settings)
    settings = replace(settings, method=method)
    num_tables = settings.count_tables(len(sites.names))
    settings = replace(settings, num_tables=num_tables)
    sites = with_target_margins(sites, settings)
    tables = replicate_sites(sites, settings, stream)

    low, high = (percentile / 100 for percentile in settings.percentiles)
    tail = chance.tail_level(num_tables, low, high)
    share, focal, other = order_tables(tables, [0, tail, low, 0.5, high])
    tallies = ranks.tally_ranks(sites, tables, share, settings)
    metrics = {
        **dict(zip(_COUNTS, sites.counts, strict=True)),
        **bounds.point_metrics(sites),
        **bounds.population_bounds(sites, share, focal, other, low, high),
        **chance.chance_bounds(sites, share, low, high),
        **ranks.mark_stability(sites, tallies, settings, num_tables),
        **idea.idea_measures(sites, settings),
        "p_value": chance.p_values(sites, share, low, high),
    }
    return Result(
        metrics=pd.DataFrame(metrics, sites.names).astype({"focal_clients": int, "clients": int}),
        ranks=tallies,
        tables=tables.focal.T,
        population_tables=np.broadcast_to(tables.population, tables.focal.shape).T,
        check=check_variation(sites, tables),
        settings=settings,
        columns={"site": site} | {role: x for role, x in columns.items() if x is not None},
        notes=[*df.attrs.get("notes", []), *unused, *_implausible(sites)],
    )


def _mark_discoveries(results: list[Result]) -> None:
    q = chance.q_values(np.stack([result.metrics["p_value"].to_numpy() for result in results]))
    for result, row in zip(results, q, strict=True):
        result.metrics["q_value"] = row
        result.metrics["discovery"] = row <= result.settings.fdr


def _implausible(sites: Sites) -> list[str]:
    f, n, F, N = sites.counts
    if not (over := (f > F) | (n - f > N - F)).any():
        return []
    return [
        f"{over.sum()} site(s), the first being {sites.names[over].tolist()[0]!r}, have more "
        "clients from a group than it has residents. Check their service areas."
    ]
