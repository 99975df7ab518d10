"""From a table of sites to metrics, bounds and ranks."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxsampler.common.errors import InputError
from jaxsampler.common.frames import as_frame
from jaxsampler.common.labels import spell_out

from .census.columns import Columns
from .findings import bounds, chance, disclosure, idea, ranks
from .findings.overall import overall_finding
from .findings.pooling import start_pooling
from .findings.record import WITHHELD
from .result import GroupResults, Result
from .tables.check import check_variation
from .tables.percentiles import order_tables
from .tables.precision import with_sample_sizes
from .tables.replication import choose_method, replicate_sites, with_target_margins
from .tables.settings import Settings
from .tables.sites import Sites, read_sites

_GROUP_REQUIRES = ("focal_clients", "focal_population")
_GROUP_MAY_HAVE = (
    "focal_moe",
    "replicates",
    "b",
    "reference_risk",
    "reference_share",
    "focal_label",
)
_SHARED_COLUMNS = ("clients", "population", "population_moe", "population_replicates")
_COUNTS = ("focal_clients", "clients", "focal_population", "population")


class _Plan(NamedTuple):
    columns: dict[str, Any]
    sites: Sites
    settings: Settings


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
        focal_label: What the report calls the group, such as "Black residents".
        suppress: Keep counts under this, and whatever would reveal them, out of the saved files.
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
    sites = spell_out(as_frame(sites), site)
    settings = _settings(b=b, method=method, num_tables=num_tables, seed=seed, **options)
    if settings.reference_share is not None:
        raise InputError("reference_share weights several groups. Use analyze_groups, or --group.")
    plan = _Plan({"site": site, **columns}, read_sites(sites, site, **columns), settings)
    return _analyze({"": plan}, sites.attrs)[""]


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
    `focal_moe`, `replicates`, `b`, `focal_label`, `reference_risk` and `reference_share`, which is
    its percentage of the state. Other arguments are those of `analyze`.
    """
    if not isinstance(groups, Mapping) or not groups:
        raise InputError("groups must be a dict from each group's name to a dict of its columns.")
    sites, plans = spell_out(as_frame(sites), site), {}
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
        plans[name] = _Plan({"site": site, **columns}, read_sites(sites, site, **columns), settings)
    return GroupResults(_analyze(plans, sites.attrs))


def _settings(**options: Any) -> Settings:
    known = [field.name for field in fields(Settings)]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"There is no option {unknown[0]!r}. The options are {', '.join(known)}.")
    return Settings(**options)


def _analyze(plans: dict[str, _Plan], attrs: Mapping[Any, Any]) -> dict[str, Result]:
    """Analyse every site, and under `suppress` analyse again without those that are withheld."""
    results = _run_groups(plans, attrs)
    if (limit := next(iter(plans.values())).settings.suppress) is None:
        return results
    groups = [plan.sites for plan in plans.values()]
    shown = disclosure.withhold_small(groups, limit)
    public = _run_groups(
        {name: plans[name]._replace(sites=x) for name, x in zip(plans, shown, strict=True)}, attrs
    )
    joins = disclosure.can_join_overall(groups, shown[0].withheld, limit)
    return {
        name: replace(result, public=disclosure.public_findings(result, public[name], joins))
        for name, result in results.items()
    }


def _run_groups(plans: dict[str, _Plan], attrs: Mapping[Any, Any]) -> dict[str, Result]:
    make_up = _make_up(plans)
    results = {name: _run(plans[name], attrs, stream) for stream, name in enumerate(plans)}
    _mark_discoveries(list(results.values()))
    if list(plans) == [""]:
        return results
    weighted = idea.weighted_risk_ratios([plan.sites for plan in plans.values()], make_up)
    for result, ratios in zip(results.values(), weighted, strict=True):
        result.metrics["weighted_risk_ratio"] = ratios
        if np.isnan(weighted).all():
            result.notes.append(
                "There is no weighted risk ratio. It needs groups that do not overlap, and "
                "clients outside the focal group."
            )
    return results


def _make_up(plans: dict[str, _Plan]) -> list[float] | None:
    shares = [x for plan in plans.values() if (x := plan.settings.reference_share) is not None]
    if shares and (len(shares) < len(plans) or not 1 < sum(shares) <= 100.5):
        raise InputError(
            f"reference_share is {shares}. Give every group's percentage of the state, such as "
            "15 for 15%. Together they are at most 100."
        )
    return shares or None


def _run(plan: _Plan, attrs: Mapping[Any, Any], stream: int) -> Result:
    method, unused = choose_method(plan.sites, plan.settings)
    settings = replace(plan.settings, method=method)
    num_tables = settings.count_tables(len(plan.sites.names))
    settings = replace(settings, num_tables=num_tables)
    sites = with_sample_sizes(with_target_margins(plan.sites, settings), settings)
    # A withheld site's area takes part in the draws, so that the others' tables do not change.
    every, hidden = sites, sites.withheld
    sites = sites.withhold(hidden, hidden)
    low, high = (percentile / 100 for percentile in settings.percentiles)
    pooled_ratios = start_pooling(sites, low, high)
    tables = replicate_sites(every, settings, stream)
    check = check_variation(every, tables)

    share, focal, other = order_tables(tables, [0, low, high])
    tallies = ranks.tally_ranks(sites, tables, share, settings)
    metrics = {
        **dict(zip(_COUNTS, sites.counts, strict=True)),
        **bounds.point_metrics(sites),
        **bounds.population_bounds(sites, share, focal, other, low, high),
        **chance.chance_bounds(sites, share, low, high),
        **pooled_ratios(),
        **ranks.mark_stability(sites, tallies, settings, num_tables),
        **idea.idea_measures(sites, settings),
        "p_value": chance.p_values(sites, share, low, high),
    }
    table = _blank(pd.DataFrame(metrics, sites.names), hidden)
    table.loc[hidden, "undefined_reason"] = WITHHELD
    tables.focal[hidden] = np.nan
    totals = (
        np.where(hidden[:, None], np.nan, tables.population) if hidden.any() else tables.population
    )
    columns = {role: x for role, x in plan.columns.items() if x is not None}
    return Result(
        overall=overall_finding(sites),
        metrics=table.astype(dict.fromkeys(_COUNTS[:2], "Int64" if hidden.any() else int)),
        ranks=tallies,
        tables=tables.focal.T,
        population_tables=np.broadcast_to(totals, tables.focal.shape).T,
        check=_blank(check, hidden).assign(ok=check["ok"] | hidden),
        settings=settings,
        columns=columns,
        notes=[*attrs.get("notes", []), *unused, *_implausible(sites)],
        summed={
            role: variables
            for name, variables in attrs.get("summed", {}).items()
            for role in _COUNTS[2:]
            if columns[role] == name
        },
    )


def _blank(table: pd.DataFrame, hidden: np.ndarray) -> pd.DataFrame:
    """Empty the numbers of the hidden rows, and clear their flags."""
    if not hidden.any():
        return table
    numbers, flags = (table.select_dtypes(kind) for kind in ("number", "bool"))
    return table.assign(
        **{name: column.mask(hidden) for name, column in numbers.items()},
        **{name: column & ~hidden for name, column in flags.items()},
    )


def _mark_discoveries(results: list[Result]) -> None:
    # Withheld sites count as tests that found nothing: it was their counts that left them out.
    hidden = np.stack([result.withheld for result in results])
    p = np.where(hidden, 1, np.stack([result.metrics["p_value"] for result in results]))
    q = np.where(hidden, np.nan, chance.q_values(p))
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
