"""report.html: one self-contained page that holds no respondent's row."""

import platform
from collections.abc import Callable
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from ... import __version__
from ...checks.partition import WHOLE
from ...checks.suite import Checks
from ...common.labels import labels_of
from ...common.page import embed, render
from ...results.analysis.domains import By
from ...results.analysis.hiding import hidden_shares
from ...results.analysis.outcomes import Composites, imputed_cells
from ...results.posterior.summary import quantities
from ...results.study import Study
from . import disclosure, plots
from .disclosure import MIN_CELL
from .tables import Table, rates_table, tabulate, with_questions

_MOST_PLOTTED = 8
_MOST_LISTED = 15
_TRACES = 4
_PACKAGES = ("jax", "jaxlib", "numpy", "scipy", "pandas", "formulaic")
_BLOCKS = {"corr": "true answers", "report_corr": "reporting", "gate_corr": "gate"}


def render_report(
    study: Study,
    by: By = None,
    composites: Composites = None,
    sensitivity: pd.DataFrame | None = None,
    earlier: Checks | None = None,
) -> str:
    """Return the report of a fit, with the subgroups of `by` (default: the fit's own `by`).

    `sensitivity` is a result of `js.checks.prior_sensitivity` to include.
    """
    checks = Checks(study, study.options["by"] if by is None else by, composites, MIN_CELL)
    if earlier is not None:
        checks.reuse(earlier)
    overall = checks.rates.xs(WHOLE)
    large = disclosure.large_groups(study)
    shown = {f"{study.options['by']} = {label}": group for label, group in large.items()}
    if not study.groups and len(study.data) >= MIN_CELL:
        shown = {"": study}
    # The user's own style, such as LaTeX text or a dark theme, must not reach the page.
    with style.context("default"):
        return render(
            __package__,
            "report.html",
            fit=study,
            checks=checks,
            min_cell=MIN_CELL,
            most_listed=_MOST_LISTED,
            most_plotted=_MOST_PLOTTED,
            table=tabulate,
            rates_table=_rates_table,
            overall=overall,
            headline=with_questions(overall, study.data),
            titles=_titles(study),
            movement=_movement(study, overall),
            hiding=_hiding(study),
            sensitivity=sensitivity,
            rows=disclosure.count(len(study.data)),
            imputed_cells=disclosure.count(int(imputed_cells(study).sum())),
            verdict=disclosure.verdict(study),
            notes=disclosure.notes(study),
            figures=_figures(checks),
            runs={name: _run(part) for name, part in _worst_first(shown)},
            options=disclosure.options(study),
            withheld=disclosure.WITHHELD,
            versions=_versions(),
        )


def _movement(study: Study, rates: pd.DataFrame) -> str:
    items = rates.iloc[: len(study.items)]
    change = 100 * (items["estimate"] - items["recorded"]).dropna()
    if not imputed_cells(study).any():
        return "No answer needed imputing, so no rate moved."
    if change.empty:
        return f"No item has {MIN_CELL} answers, so the rates are withheld from this page."
    item = change.abs().idxmax()
    before, after = items.loc[item, ["recorded", "estimate"]]
    moved = f"from {before:.1%} as recorded to {after:.1%}"
    if len(change) == 1:
        return f"Imputation moved {item} {moved}."
    return (
        f"Imputation moved the items' rates by {change.min():+z.1f} to {change.max():+z.1f} "
        f"percentage points. {item} moved most, {moved}."
    )


def _titles(study: Study) -> dict[str, str]:
    """The file's own label for each predictor that has one."""
    names = [*study.survey.sources, *study.survey.report_sources]
    return {name: title for name in names if (title := labels_of(study.data, name).title)}


def _hiding(study: Study) -> pd.DataFrame | None:
    if not study.corrects:
        return None
    table = hidden_shares(study)
    return table[table["n"] >= MIN_CELL]


def _figure(
    draw: Callable[..., Any], panels: dict[str, Any], height: float, alt: str, width: float = 4.9
) -> str:
    """Draw each titled panel, two to a row, as one image."""
    across = min(len(panels), 2)
    down = -(-len(panels) // across)
    figure = Figure((width * across, height * down), layout="constrained")
    for position, (title, argument) in enumerate(panels.items()):
        ax = figure.add_subplot(down, across, position + 1)
        draw(argument, ax)
        if title and not ax.get_title("left"):
            ax.set_title(plots.plain(title), loc="left", fontsize=10, pad=20 if ax.legend_ else 6)
    return embed(figure, alt)


def _figures(checks: Checks) -> dict[str, str]:
    outcomes = len(checks.outcomes.names)
    figures = {
        "rates": _figure(
            lambda _, ax: plots.rates(checks, ax=ax),
            {"": None},
            1.1 + 0.25 * outcomes,
            "Recorded and imputed rates, with intervals",
            width=7.5,
        )
    }
    kinds = checks.predictive.reset_index()
    if groups := list(kinds.loc[kinds["kind"] == "count", "group"].unique()):
        figures["counts"] = _figure(
            lambda group, ax: plots.counts(checks, group, ax),
            {f"{group} rows": group for group in groups},
            3.2,
            'Recorded numbers of "yes" answers against the simulated range',
        )
    if len(checks.covariates):
        sizes = checks.covariates.groupby(level=0, sort=False).size()
        names = sorted(sizes.index, key=lambda name: -len(checks.outcomes.covariates[name].rows))
        figures["covariates"] = _figure(
            lambda name, ax: plots.covariate(checks, name, ax),
            {name: name for name in names[:_MOST_PLOTTED]},
            1.3 + 0.26 * min(sizes.max(), _MOST_LISTED),
            "The observed and the imputed values of each covariate",
        )
    if not checks.has_arms:
        return figures
    largest = checks.sample_sizes["n"].nlargest(_MOST_PLOTTED).index
    subgroups = {name: name for name in checks.sample_sizes.index if name in largest}
    figures["comparison"] = _figure(
        lambda name, ax: plots.comparison(checks, name, ax),
        subgroups,
        1.3 + 0.26 * outcomes,
        "Trusted, imputed and recorded rates in each subgroup",
    )
    if np.ptp(checks.fit.survey.weight) > 0:
        figures["weights"] = _figure(
            lambda name, ax: plots.weights(checks, subgroup=name, ax=ax),
            subgroups,
            2.8,
            "Box plots of the weights by recorded answer",
        )
    if len(checks.scan):
        figures["scan"] = _figure(
            lambda _, ax: plots.discrepancies(checks, ax=ax),
            {"": None},
            1.2 + 0.28 * min(len(checks.scan), 10),
            "The clearest gaps, split into weights, covariates and model",
            width=7.5,
        )
    return figures


def _worst_first(parts: dict[str, Study]) -> list[tuple[str, Study]]:
    return sorted(parts.items(), key=lambda part: part[1].converged)[:_MOST_PLOTTED]


def _run(study: Study) -> dict[str, Any]:
    """The correlations, traces and settings of one run."""
    table = quantities(study.run).dropna(subset="r_hat")
    table = table[~table.index.isin(disclosure.rare_quantities(study))]
    by_ess = table["ess_bulk"].nsmallest(_TRACES // 2).index
    worst = list(dict.fromkeys([*table.index[: _TRACES // 2], *by_ess, *table.index]))[:_TRACES]
    run = {"info": study.run.info, "traces": "", "correlations": ""}
    if worst:
        run["traces"] = _figure(
            lambda quantity, ax: plots.trace(study, quantity, ax),
            {quantity: quantity for quantity in worst},
            2.2,
            "Traces of the quantities that mixed worst",
        )
    common = disclosure.common_items(study)
    if common.sum() > 1:
        items = np.compress(common, study.items).tolist()
        run["correlations"] = _figure(
            lambda name, ax: plots.correlations(study, name, ax, items),
            {title: name for name, title in _BLOCKS.items() if name in study.draws},
            min(3.2 + 0.08 * len(study.items), 4.6),
            "Latent correlations between the items",
        )
    return run


def _rates_table(rates: pd.DataFrame) -> Table:
    return rates_table(rates.assign(n=rates["n"].astype("Int64").where(rates["n"] >= MIN_CELL)))


def _versions() -> dict[str, str]:
    versions = {"jaxsampler": __version__, "Python": platform.python_version()}
    return versions | {name: metadata.version(name) for name in _PACKAGES}
