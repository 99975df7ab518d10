"""The HTML report."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxsampler import __version__
from jaxsampler.common.page import embed, render
from jaxsampler.common.wording import counted

from ..findings.ranks import ENDS, describe_scenario
from ..findings.record import Findings
from ..metrics import COMPARED
from . import plots, wording

_MOST_NAMED = 12  # Sites named in one sentence.
_MOST_LISTED = 5  # Sites at each end of the summary.
_SMALL = 11
_MOST_NOTABLE = 30  # Sites in the close-up of a large analysis.


def render_report(groups: Mapping[str, Findings], command: str = "") -> str:
    """Return the page for each named result. A single result has the name ""."""
    return render(
        __package__,
        "report.html",
        groups=[_describe(name, result) for name, result in groups.items()],
        command=command,
        call=_python_call(groups),
        version=__version__,
        number=_number,
        counted=counted,
    )


def _describe(name: str, result: Findings) -> dict[str, Any]:
    table, settings = result.metrics[~result.withheld], result.settings
    table = table.astype({"focal_clients": int, "clients": int})
    check = result.check[~result.withheld]
    pooled = table.dropna(subset="risk_ratio_pooled").sort_values(
        "risk_ratio_pooled", ascending=False
    )
    listed = min(_MOST_LISTED, len(pooled) // 2) * wording.sites_differ(result)
    f, n = table["focal_clients"], table["clients"]
    ordered = table.sort_values(["relative_difference", "p_value"], ascending=[False, True])
    ranked = table.dropna(subset="relative_difference")
    notable = None
    if len(ranked) > plots.MOST_LABELS:
        notable = ranked["p_value"].dropna().nsmallest(_MOST_NOTABLE).index

    def bounds(metric: str, sites: Any = None) -> str:
        shown = table[metric].count() if sites is None else len(sites)
        height = 1.3 + 0.19 * shown if shown <= plots.MOST_LABELS else 5
        words = f"{metric.replace('_', ' ')} of each site, with bounds"
        return _image(lambda ax: plots.plot_bounds(result, metric, ax, sites), height, words)

    varies = result.check["share_ratio"].notna().any()
    return {
        "name": name,
        "settings": settings,
        "table": table,
        "check": check,
        "sampled": varies,
        "level": settings.percentiles[1] - settings.percentiles[0],
        "label": wording.group_label(result, name),
        "overall": result.overall,
        "verdict": wording.verdict(result),
        "headline": wording.headline(result, name),
        "picture": result.overall["sites"] > 0
        and _image(lambda ax: plots.plot_overall(result, ax), 2.5, "the overall and site ratios"),
        "about_sites": wording.about_sites(result),
        "sites_differ": wording.sites_differ(result),
        "pooled": _records(pooled),
        "highest": _records(pooled.head(listed)),
        "lowest": _records(pooled[::-1].head(listed)),
        "shows_small": any(x.between(1, _SMALL - 1).any() for x in (f, n - f)),
        "summed": result.summed,
        "cautions": wording.cautions(result),
        "solid": _records(wording.solid_findings(result)),
        "rows": _records(ordered),
        "no_focal": _names(table[(f == 0) & (n > 0)]),
        "all_focal": _names(table[(f == n) & (n > 0)]),
        "undefined": _names(table[table["relative_difference"].isna()]),
        "unstable": _names(table[table["unstable"]]),
        "bounds": {metric: bounds(metric) for metric in COMPARED if len(table)},
        "notable": None if notable is None else bounds("relative_difference", notable),
        "scenarios": [describe_scenario(added) for added in settings.scenarios.values()],
        "tallies": [_tally(result, metric, end) for metric in COMPARED for end in ENDS],
        "check_plot": varies
        and _image(lambda ax: plots.plot_check(result, ax), 3, "replicate SE over its target"),
        "check_rows": _records(check.sort_values("ok", kind="stable")),
    }


def _tally(result: Findings, metric: str, end: str) -> dict[str, Any]:
    lists = [result.rank_shares(metric, f"{end}{k}") for k in reversed(result.settings.top)]
    shown = lists[0].index[lists[0].max(axis=1) >= 0.005]
    shares = np.stack([table.reindex(shown, fill_value=0) for table in lists[::-1]], axis=-1)
    order = np.argsort(-shares[:, 0].sum(-1), kind="stable")
    return {
        "metric": metric.replace("_", " "),
        "end": end,
        "rows": [(shown[i], shares[i].ravel()) for i in order],
    }


def _image(draw: Callable[[Any], Any], height: float, words: str) -> str:
    figure = Figure(figsize=(9, height), layout="constrained")
    draw(figure.subplots())
    return embed(figure, f"Plot: {words}")


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.reset_index().to_dict("records")


def _names(table: pd.DataFrame) -> dict[str, Any]:
    names = ", ".join(str(name) for name in table.index[:_MOST_NAMED])
    more = len(table) - _MOST_NAMED
    return {"count": len(table), "text": f"{names} and {more:,} more" if more > 0 else names}


def _number(value: float, places: int = 2) -> str:
    if np.isnan(value):
        return "–"
    return f"{value:,.{places if abs(value) < 1000 else 0}f}".replace("-", "−")


def _is_names(source: Any) -> bool:
    return isinstance(source, list | tuple) and all(isinstance(name, str) for name in source)


def _python_call(groups: Mapping[str, Findings]) -> str:
    def arguments(result: Findings) -> dict[str, str]:
        given = result.columns | asdict(result.settings)
        # Replicates passed as an array are data, so they appear by name, as the sites do.
        return {
            k: k if k.endswith("replicates") and np.ndim(x) and not _is_names(x) else repr(x)
            for k, x in given.items()
            if x is not None
        }

    each = {name: arguments(result) for name, result in groups.items()}
    first = next(iter(each.values()))
    own = {"focal_clients", "focal_population"} if "" not in each else set()
    own |= {
        key
        for one in each.values()
        for key in one
        if any(o.get(key) != one[key] for o in each.values())
    }
    lines = [f"{key}={value}" for key, value in first.items() if key not in own]
    if "" not in each:
        entries = [
            f"{name!r}: dict({', '.join(f'{k}={x}' for k, x in one.items() if k in own)})"
            for name, one in each.items()
        ]
        lines.insert(
            0, "groups={" + "".join(f"\n        {entry}," for entry in entries) + "\n    }"
        )
    function = "analyze" if "" in each else "analyze_groups"
    return f"jr.{function}(\n    sites,\n" + "".join(f"    {line},\n" for line in lines) + ")"
