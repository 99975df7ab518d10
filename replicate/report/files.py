"""The files of a saved analysis."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from jaxsampler.common.outputs import write_sheet

from ..census.gvf import GvfFit
from ..findings.record import Findings, stack

_SHEETS = ("overall", "metrics", "ranks", "check")
FILES = (*(f"{name}.csv" for name in _SHEETS), "tables.csv", "report.html")
FIT_FILES = ("gvf.csv", "gvf.png")


def write_files(groups: Mapping[str, Findings], folder: Path, command: str) -> None:
    """Write each named group's findings into `folder`, as far as they may be published."""
    from .page import render_report  # Loads matplotlib, which an analysis alone does not need.

    groups = {name: findings.public or findings for name, findings in groups.items()}
    for name in _SHEETS:
        write_sheet(stack(groups, name), folder / f"{name}.csv")
    _write_tables(groups, folder / "tables.csv")
    (folder / "report.html").write_text(render_report(groups, command), encoding="utf-8")


def write_fit(fit: GvfFit, folder: Path) -> None:
    """Write a fitted GVF's points, and their plot, into `folder`."""
    from matplotlib.figure import Figure

    from .plots import plot_gvf

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    plot_gvf(fit, figure.subplots())
    write_sheet(fit.points, folder / "gvf.csv")
    figure.savefig(folder / "gvf.png", dpi=144)


def _write_tables(groups: Mapping[str, Findings], path: Path) -> None:
    """Write a row for each table. Arrow formats the millions of numbers far faster than pandas."""
    names, columns = ["table"], [np.arange(1, 1 + max(len(r.tables) for r in groups.values()))]
    for group, result in groups.items():
        names += [f"{group}: {site}" if group else site for site in result.metrics.index]
        columns += [pa.array(column, from_pandas=True) for column in result.tables.T]
    write_sheet(pd.DataFrame(columns=names), path)
    with path.open("ab") as file:
        table = pa.table(columns, names=[str(i) for i in range(len(columns))])
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
