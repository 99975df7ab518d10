"""Plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from jaxsampler.common.axes import open_axes
from jaxsampler.common.errors import InputError

from ..census.gvf import GvfFit
from ..findings.ranks import describe_scenario
from ..findings.record import Findings
from ..metrics import COMPARED

MOST_LABELS = 60
_BLUE, _PALE, _RED, _GREY = "#1f5fa8", "#b9cde6", "#c2410c", "#5b6572"
_PLAIN = ticker.StrMethodFormatter("{x:,.10g}")


def plot_overall(result: Findings, ax: Axes | None = None) -> Axes:
    """The overall risk ratio with its 95% interval, above each site's partly pooled ratio."""
    ax = open_axes(ax, (8, 2.6))
    table = result.metrics.dropna(subset="risk_ratio_pooled")
    ratios = table["risk_ratio_pooled"].to_numpy()
    overall = result.overall[["risk_ratio_low", "risk_ratio", "risk_ratio_high"]].to_numpy()
    known = np.array([0.6, 1.7, *ratios, *overall[(overall > 0) & np.isfinite(overall)]])
    left, right = known.min() / 1.25, known.max() * 1.25
    low, middle, high = overall.clip(left, right)
    ax.plot([low, high], [1, 1], color=_PALE, lw=12, solid_capstyle="butt", label="95% interval")
    ax.plot(middle, 1, "D", color=_BLUE, ms=8, clip_on=False)
    # Multiples of the golden ratio scatter the sites evenly, and alike on every run.
    heights = 0.7 * (np.arange(len(table)) * 0.618034 % 1) - 0.35
    for solid, colour, label in ((False, _GREY, "Site"), (True, _RED, "Solid finding")):
        if (chosen := table["discovery"].to_numpy() == solid).any():
            size, alpha = 5 if solid or len(table) < 100 else 2.5, 1 if solid else 0.6
            ax.plot(
                ratios[chosen],
                heights[chosen],
                "o",
                ms=size,
                color=colour,
                alpha=alpha,
                label=label,
            )
    ax.axvline(1, color="black", lw=0.8)
    ax.set_xscale("log")
    _plain_log_ticks(ax.xaxis, right / left)
    ax.set_yticks([0, 1], ["Each site,\npartly pooled", "All sites"])
    ax.set(xlim=(left, right), ylim=(-0.6 if len(table) else 0.5, 1.5))
    ax.set_xlabel("Chance of being a client, relative to others in the area (1 is equal)")
    ax.grid(axis="x", alpha=0.25)
    _legend(ax)
    return ax


def plot_bounds(
    result: Findings,
    metric: str = "relative_difference",
    ax: Axes | None = None,
    sites: Sequence[Hashable] | None = None,
) -> Axes:
    """Sites in order, with both kinds of bounds. Names are shown for up to 60 sites."""
    _require_choice("metric", metric, list(COMPARED))
    table = result.metrics if sites is None else result.metrics.loc[list(sites)]
    table = table.dropna(subset=metric).sort_values([metric, f"{metric}_chance_high"])
    named, y = len(table) <= MOST_LABELS, np.arange(len(table))
    ax = open_axes(ax, (8, 1.6 + 0.2 * len(table) if named else 6))
    reference = COMPARED[metric][1]
    ends = table[[f"{metric}_chance_low", f"{metric}_chance_high"]].to_numpy()
    # One enormous bound must not squeeze every site into a corner.
    largest = max(reference + 1, np.nanmax([0, *table[metric]]))
    right = min(np.nanmax([largest, *ends[:, 1]]), 10 * largest) * 1.15
    least, most = np.nan_to_num(ends.T, nan=right)
    ax.hlines(y, least, most, _PALE, lw=6 if named else 0.6, label="Chance bounds")
    if result.settings.method != "exact":
        low, high = table[f"{metric}_low"], table[f"{metric}_high"]
        ax.hlines(y, low, high, _BLUE, lw=2.5 if named else 0.6, label="Population bounds")
    for solid, colour, label in ((False, _GREY, "Estimate"), (True, _RED, "Solid finding")):
        chosen = table["discovery"].to_numpy() == solid
        size = (5 if named or solid else 1.5) + solid * named
        marker = "D" if solid else "o"
        ax.plot(table[metric][chosen], y[chosen], marker, ms=size * 0.7, color=colour, label=label)
    ax.axvline(reference, color="black", lw=0.8)
    ax.set_xscale("symlog", linthresh=reference + 1, linscale=0.6 * (reference + 1))
    steps = (1, 2, 3, 4, 5) if right < 10 else (1, 2, 5) if right < 300 else (1,)
    ticks = {reference - 1, reference, *(m * 10.0**e for e in range(13) for m in steps)}
    ax.set_xticks(sorted(tick for tick in ticks if tick <= right))
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.set(xlim=(reference - 1.08, right), ylim=(-1, len(table)))
    words = metric.replace("_", " ").capitalize()
    ax.set_xlabel(f"{words} ({reference:g} is proportional; log scale above {reference + 1:g})")
    if named:
        _label_sites(ax, table.index)
    else:
        ax.set(yticks=[], ylabel=f"{len(table):,} sites, in order")
    ax.grid(axis="x", alpha=0.25)
    _legend(ax)
    return ax


def plot_ranks(
    result: Findings,
    metric: str = "relative_difference",
    tally: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of tables that put a site in a list, such as `"top10"`, under each scenario."""
    tally = tally or f"top{max(result.settings.top)}"
    _require_choice("metric", metric, list(COMPARED))
    _require_choice("tally", tally, list(result.ranks.columns[3:]))
    shares = result.rank_shares(metric, tally).iloc[:MOST_LABELS][::-1]
    ax = open_axes(ax, (6, 1.6 + 0.22 * len(shares)))
    mesh = ax.pcolormesh(
        np.arange(shares.shape[1] + 1) - 0.5,
        np.arange(len(shares) + 1) - 0.5,
        100 * shares.to_numpy(),
        cmap="Blues",
        vmin=0,
        vmax=100,
    )
    scenarios = [describe_scenario(result.settings.scenarios[name]) for name in shares.columns]
    ax.set_xticks(range(len(scenarios)), scenarios)
    _label_sites(ax, shares.index)
    ax.figure.colorbar(mesh, ax=ax, label=f"% of tables in {tally}")
    return ax


def plot_check(result: Findings, ax: Axes | None = None) -> Axes:
    """The replicates' standard error of each area's focal share, over its target."""
    ax = open_axes(ax, (8, 3.2))
    check = result.check.assign(size=result.metrics["focal_population"]).dropna(
        subset="share_ratio"
    )
    ax.axhline(1, color="black", lw=0.8)
    for ok, colour, label in ((True, _BLUE, "On target"), (False, _RED, "Off target")):
        rows = check[check["ok"] == ok]
        ax.plot(
            rows["size"], rows["share_ratio"], "o" if ok else "x", ms=4, color=colour, label=label
        )
    ax.set_xscale("symlog", linthresh=1)
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.set(xlabel="Focal population", ylabel="Replicate SE / target SE")
    ax.set_ylim(min(0.5, ax.get_ylim()[0]), max(1.5, ax.get_ylim()[1]))
    _legend(ax)
    return ax


def plot_gvf(fit: GvfFit, ax: Axes | None = None) -> Axes:
    """Published margins of error beside the fitted curve."""
    ax = open_axes(ax, (7, 4.5))
    points = fit.points.sort_values("estimate")
    ax.loglog(points["estimate"], points["moe"], ".", color=_BLUE, alpha=0.3, label="Published")
    ax.loglog(points["estimate"], points["fitted_moe"], color=_RED, label=f"b = {fit.b:.4g}")
    for axis, (low, high) in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        _plain_log_ticks(axis, high / low)
    ax.set(xlabel="Estimate", ylabel="Margin of error")
    _legend(ax)
    return ax


def _plain_log_ticks(axis: Axis, span: float) -> None:
    """Label a log axis with round numbers. `span` is the ratio of its ends."""
    steps = (1, 1.5, 2, 3, 5, 7) if span < 20 else (1, 2, 5) if span < 2e3 else (1,)
    axis.set_major_locator(ticker.LogLocator(subs=steps))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(_PLAIN)


def _legend(ax: Axes) -> None:
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, fontsize=9)


def _label_sites(ax: Axes, names: Sequence[Hashable]) -> None:
    labels = [" ".join(str(name).split()) for name in names]
    labels = [text if len(text) <= 32 else f"{text[:20]}…{text[-11:]}" for text in labels]
    ax.set_yticks(range(len(labels)), labels, fontsize=8, parse_math=False)


def _require_choice(name: str, value: str, choices: list[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}. It must be one of {choices}.")
