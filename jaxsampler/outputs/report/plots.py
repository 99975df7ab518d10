"""Plots of a fit and its checks. Each draws on `ax`, or on a new figure, and returns the axes.

`source` is a fit, or `fit.check(by=..., composites=...)` for subgroups and composites.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...checks.partition import WHOLE
from ...checks.scan import PARTS
from ...checks.suite import Checks
from ...common.axes import open_axes
from ...common.errors import InputError
from ...common.wording import listing
from ...results.posterior.summary import quantities
from ...results.study import Study

__all__ = [
    "comparison",
    "correlations",
    "counts",
    "covariate",
    "discrepancies",
    "rates",
    "trace",
    "weights",
]

_BLUE, _GREY, _ORANGE = "#1f5fa8", "#9aa3ae", "#d9822b"
_LONGEST_LABEL, _LONGEST_TITLE = 36, 54
_MOST_ANNOTATED = 8


def rates(source: Study | Checks, subgroup: str = WHOLE, ax: Axes | None = None) -> Axes:
    """Pooled rates with their 95% intervals, beside the recorded rates."""
    table, ax = _part(_checks(source).rates, subgroup), open_axes(ax)
    y = _name_rows(ax, map(plain, table.index))
    ax.hlines(y, table["low"], table["high"], color=_BLUE, linewidth=2)
    ax.plot(table["estimate"], y, "o", color=_BLUE, label="imputed, with 95% interval")
    ax.plot(table["recorded"], y, "D", color=_ORANGE, markersize=4, label="recorded")
    return _finish_rates(ax)


def comparison(source: Study | Checks, subgroup: str = WHOLE, ax: Axes | None = None) -> Axes:
    """Bars of the trusted rows' rates, and of the suspect rows' as recorded and as imputed."""
    table, ax = _part(_checks(source).comparison, subgroup), open_axes(ax)
    y = _name_rows(ax, map(plain, table.index))
    for offset, column, label, colour in (
        (-0.27, "trusted", "trusted", _GREY),
        (0, "imputed", "suspect, imputed", _BLUE),
        (0.27, "recorded", "suspect, recorded", _ORANGE),
    ):
        ax.barh(y + offset, table[column], 0.27, color=colour, label=label)
    return _finish_rates(ax)


def covariate(source: Study | Checks, name: str | None = None, ax: Axes | None = None) -> Axes:
    """Bars of an imputed covariate's values, as observed and as imputed, with a 95% range."""
    table = _checks(source).covariates
    if table.empty:
        raise InputError("This fit imputes no covariate, so there is none to plot.")
    table, ax = _part(table, table.index[0][0] if name is None else name), open_axes(ax)
    y = _name_rows(ax, map(plain, table.index))
    ax.barh(y - 0.2, table["observed"], 0.4, color=_GREY, label="observed")
    ax.barh(y + 0.2, table["imputed"], 0.4, color=_BLUE, label="imputed")
    ax.hlines(y + 0.2, table["low"], table["high"], color="black", linewidth=1)
    ax.set_xlabel("share of cells")
    return _finish(ax, ax.xaxis)


def weights(
    source: Study | Checks, item: str | None = None, subgroup: str = WHOLE, ax: Axes | None = None
) -> Axes:
    """Box plots of the weights by arm and recorded answer to `item` (default: the last outcome).

    Whiskers reach the 5th and 95th percentiles and a triangle marks the mean. No single weight is
    drawn, so a mean far above its box is the sign of a few very heavy ones.
    """
    checks = _checks(source)
    outcomes = checks.outcomes
    item = outcomes.names[-1] if item is None else item
    j = _position(item, outcomes.names, "item")
    members = {name: p.codes == k for p in checks.partitions for k, name in enumerate(p.labels)}
    _position(subgroup, list(members), "subgroup")
    rows = members[subgroup] & outcomes.answered[:, j]
    arms: dict[str, Any] = {"all": True}
    if checks.has_arms:
        arms = {"trusted": ~outcomes.suspect[:, j], "suspect": outcomes.suspect[:, j]}

    ax, labels = open_axes(ax), []
    for arm, in_arm in arms.items():
        for answer, word in enumerate(("no", "yes")):
            values = outcomes.design.weight[rows & in_arm & (outcomes.recorded[:, j] == answer)]
            # A whisker lies beyond a twentieth of the rows, so it takes more of them to blur one.
            shown = len(values) > 2 * checks.min_rows
            labels.append(f"{arm}\n{word}" + ("" if shown else "\n(too few)"))
            if shown:
                _box(ax, values, len(labels))
    ax.set_xticks(range(1, len(labels) + 1), labels)
    ax.set_xlim(0.5, len(labels) + 0.5)
    ax.set_xlabel(plain(item))
    ax.set_ylabel("weight")
    return ax


def discrepancies(source: Study | Checks, count: int = 10, ax: Axes | None = None) -> Axes:
    """The scan's `count` most significant gaps, each split into its three parts."""
    table, ax = _checks(source).scan.head(count), open_axes(ax)
    y = _name_rows(ax, [f"{plain(subgroup)}: {plain(item)}" for subgroup, item in table.index])
    left, right = np.zeros(len(table)), np.zeros(len(table))
    ax.use_sticky_edges = False
    for part, colour in zip(PARTS, (_GREY, _ORANGE, _BLUE), strict=True):
        size = table[part].to_numpy()
        ax.barh(y, size, 0.6, np.where(size < 0, left, right), color=colour, label=part)
        left, right = left + size.clip(max=0), right + size.clip(min=0)
    ax.plot(table["difference"], y, "k|", markersize=12, markeredgewidth=2, label="total")
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_xlabel("trusted minus imputed rate")
    return _finish(ax, ax.xaxis)


def counts(source: Study | Checks, group: str | None = None, ax: Axes | None = None) -> Axes:
    """How many "yes" answers rows have, less what the model expects, in a `group` of rows."""
    table = _checks(source).predictive
    table = table[table.index.get_level_values("kind") == "count"].droplevel("kind")
    if table.empty:
        raise InputError("Counts are checked only with 3 items or more, and enough rows.")
    group = table.index[0][0] if group is None else group
    table, ax = _part(table, group), open_axes(ax)
    x, expected = table.index.astype(int), table["expected"]
    low, high = table["low"] - expected, table["high"] - expected
    # Before the zero line, which fixes the limits: the longest bar would else look cut off.
    ax.use_sticky_edges = False
    ax.bar(x, high - low, 0.6, low, color=_GREY, alpha=0.5, label="simulated, 95%")
    ax.plot(x, table["observed"] - expected, "o", color=_BLUE, label="recorded")
    ax.axhline(0, color="black", linewidth=0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(f'number of "yes" answers, {group} rows')
    ax.set_ylabel("share of rows, less expected")
    return _finish(ax, ax.yaxis)


def correlations(
    fit: Study, name: str = "corr", ax: Axes | None = None, items: list[str] | None = None
) -> Axes:
    """The posterior mean of the latent correlations: `corr`, `report_corr` or `gate_corr`.

    `items` chooses some of the items.
    """
    _position(name, [key for key in fit.draws if key.endswith("corr")], "correlation matrix")
    items = fit.items if items is None else items
    chosen = [_position(item, fit.items, "item") for item in items]
    mean, ax = fit.draws[name].mean(axis=(0, 1), dtype=float)[np.ix_(chosen, chosen)], open_axes(ax)
    image = ax.imshow(mean, cmap="RdBu_r", vmin=-1, vmax=1)
    ticks = _name_rows(ax, map(plain, items))
    ax.set_xticks(ticks, map(plain, items), rotation=45, ha="right", rotation_mode="anchor")
    if len(mean) <= _MOST_ANNOTATED:
        for (i, j), value in np.ndenumerate(mean):
            colour = "white" if abs(value) > 0.6 else "black"
            ax.text(j, i, f"{value:.2f}", ha="center", va="center", fontsize=8, color=colour)
    ax.figure.colorbar(image, ax=ax, shrink=0.8)
    return ax


def trace(fit: Study, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """Each chain's draws of a row of `fit.summary()`. The default has the worst R-hat."""
    table = quantities(fit.run)
    quantity = table.index[0] if quantity is None else quantity
    row = table.iloc[_position(quantity, list(table.index), "quantity")]
    draws, ax = fit.draws[row["name"]], open_axes(ax)
    # More chains than this only hide one another.
    values = draws[(slice(20), slice(None), *row["position"])]
    ax.plot(np.arange(1, values.shape[1] + 1), values.T, linewidth=0.5, alpha=0.7)
    figures = f"R-hat {row['r_hat']:.3f}, ESS {row['ess_bulk']:.0f}"
    ax.set_title(plain(quantity, _LONGEST_TITLE), loc="left", fontsize=10)
    ax.set_xlabel(f"draw ({figures})")
    return ax


def _checks(source: Study | Checks) -> Checks:
    return source if isinstance(source, Checks) else Checks(source)


def _position(name: str, choices: list[str], kind: str) -> int:
    if name not in choices:
        raise InputError(f"There is no {kind} {name!r}. Choose from {listing(choices)}.")
    return choices.index(name)


def _part(table: pd.DataFrame, label: str) -> pd.DataFrame:
    _position(label, list(table.index.unique(0)), str(table.index.names[0]))
    return table.xs(label)


def plain(label: object, longest: int = _LONGEST_LABEL) -> str:
    """Shorten a user's label, and keep matplotlib from reading it as mathematics."""
    text = " ".join(str(label).split())
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def _name_rows(ax: Axes, labels: Iterable[str]) -> np.ndarray:
    texts = list(labels)
    ax.set_yticks(range(len(texts)), texts)
    ax.set_ylim(max(len(texts), 1) - 0.5, -0.5)
    return np.arange(len(texts))


def _box(ax: Axes, values: np.ndarray, position: int) -> None:
    quantiles = np.percentile(values, [5, 25, 50, 75, 95])
    box = dict(zip(("whislo", "q1", "med", "q3", "whishi"), quantiles, strict=True))
    ax.bxp(
        [{**box, "mean": values.mean()}],
        [position],
        widths=0.5,
        showfliers=False,
        showmeans=True,
        manage_ticks=False,
        medianprops={"color": _BLUE},
        meanprops={"markerfacecolor": _ORANGE, "markeredgecolor": _ORANGE},
    )


def _finish_rates(ax: Axes) -> Axes:
    ax.set_xlim(left=0)
    ax.set_xlabel('weighted share of "yes"')
    return _finish(ax, ax.xaxis)


def _finish(ax: Axes, shares: Any) -> Axes:
    shares.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    shares.set_major_formatter(lambda share, _: f"{round(100 * share, 6):zg}%")
    shares.grid(color="#e6e9ee")
    ax.set_axisbelow(True)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=8)
    return ax
