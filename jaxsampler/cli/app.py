"""The commands and their options. Each imports its work only when run, so `--help` is quick."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from ..common.command import run
from ..common.lazy import collector_paused

NOT_CONVERGED = 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Format(StrEnum):
    mice = "mice"
    stata = "stata"
    spss = "spss"
    sas = "sas"


def _option(help: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, **more)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"jaxsampler {__version__}")
        raise typer.Exit


Overwrite = Annotated[bool, _option("Replace earlier results.", None, "--overwrite")]
Progress = Annotated[bool, _option("Show a progress bar.")]
Seed = Annotated[int, _option("The same seed gives the same results.", "N")]
Imputations = Annotated[int, _option("Completed data sets to write.", "N", min=1)]
Export = Annotated[Format, _option("Besides the CSV for mice, write a .dta, .sav or .xpt file.")]
Checkpoint = Annotated[Path | None, _option("Save progress here, and resume from it.", "FOLDER")]
SavedFit = Annotated[Path, typer.Argument(help="A saved fit, or the folder that impute wrote.")]
CheckBy = Annotated[
    str | None, _option("Columns whose subgroups the report checks.", "COLUMN,COLUMN")
]
Composite = Annotated[
    list[str] | None, _option("Also give the rate of any of these. Repeatable.", "NAME=ITEM,ITEM")
]


@app.callback()
def _root(
    version: Annotated[
        bool, _option("Show the version.", None, "--version", callback=_show_version)
    ] = False,
) -> None:
    """Correct and impute yes/no survey answers.

    Exit status: 0 done, 2 bad input, 3 finished without converging, 130 stopped by Ctrl-C.
    """


@app.command()
def impute(
    file: Annotated[Path, typer.Argument(help="CSV, Excel, Parquet, Stata, SPSS or SAS.")],
    items: Annotated[str, _option("The yes/no columns, in the order asked.", "COLUMN,COLUMN")],
    out: Annotated[Path, _option("The folder for the results.", "FOLDER")],
    sheet: Annotated[str | None, _option("The sheet of a workbook to read.", "NAME")] = None,
    covariates: Annotated[str | None, _option('Such as "age + C(region)".', "FORMULA")] = None,
    suspect: Annotated[
        list[str] | None,
        _option(
            'A column, or "form == \'old\'": true where a "no" may be false. '
            "Repeat it with ITEM: in front to give items their own.",
            "[ITEM:]EXPRESSION",
        ),
    ] = None,
    report_covariates: Annotated[
        str | None, _option("Predictors of hiding that do not predict the truth.", "FORMULA")
    ] = None,
    overreported: Annotated[
        list[str] | None, _option('Items whose suspect "yes" may be false.', "ITEM,ITEM")
    ] = None,
    sensitivity: Annotated[
        list[str] | None,
        _option(
            'From outside studies: a 95% range for the share of true "yes" that suspect rows '
            "report. Repeatable.",
            "[ITEM=]LOW,HIGH",
        ),
    ] = None,
    model: Annotated[
        str | None, _option("probit, underreport (the default with --suspect), cr-probit.", "NAME")
    ] = None,
    cluster: Annotated[str | None, _option("Sampling units.", "COLUMN")] = None,
    strata: Annotated[str | None, _option("Strata, in which clusters nest.", "COLUMN")] = None,
    weight: Annotated[str | None, _option("Survey weights.", "COLUMN")] = None,
    replicate_weights: Annotated[
        str | None, _option('Their columns, or a pattern in quotes: "repw*".', "COLUMN,COLUMN")
    ] = None,
    replicate_type: Annotated[
        str | None, _option("jackknife, brr, fay, bootstrap or sdr.", "NAME")
    ] = None,
    replicate_scale: Annotated[
        str | None, _option("In place of the type's: one, or one a replicate.", "NUMBER,NUMBER")
    ] = None,
    by: Annotated[str | None, _option("Fit each group separately.", "COLUMN")] = None,
    yes: Annotated[
        list[str] | None, _option('Codes for "yes". Repeatable.', "[ITEM=]CODE,CODE")
    ] = None,
    no: Annotated[
        list[str] | None, _option('Codes for "no"; "" is an empty cell.', "[ITEM=]CODE,CODE")
    ] = None,
    missing: Annotated[
        list[str] | None,
        _option("Codes for missing, in all items or in one column.", "[COLUMN=]CODE,CODE"),
    ] = None,
    not_applicable: Annotated[
        list[str] | None, _option("Codes for a skipped question.", "[COLUMN=]CODE,CODE")
    ] = None,
    not_applicable_where: Annotated[
        list[str] | None,
        _option('Rows that skip a question: "daily: smokes == 0".', "COLUMN:EXPRESSION"),
    ] = None,
    imputations: Imputations = 10,
    format: Export = Format.mice,
    composite: Composite = None,
    check_by: CheckBy = None,
    num_chains: Annotated[int | None, _option("Independent chains (10).", "N")] = None,
    num_warmup: Annotated[int | None, _option("Iterations for tuning.", "N")] = None,
    num_samples: Annotated[
        int | None, _option("Draws a chain. By default, until converged.", "N")
    ] = None,
    max_samples: Annotated[int | None, _option("The cap on draws a chain.", "N")] = None,
    thin: Annotated[int | None, _option("Keep every Nth iteration.", "N")] = None,
    max_imputations: Annotated[
        int | None, _option("Completed data sets to keep in the fit, for the rates.", "N")
    ] = None,
    num_superchains: Annotated[
        int | None, _option("Groups of chains that share a start, for nested R-hat.", "N")
    ] = None,
    kernel: Annotated[str | None, _option("collapsed (the default) or gibbs.", "NAME")] = None,
    prior: Annotated[
        list[str] | None,
        _option("Such as report.intercept_mean=0.5. Repeatable.", "BLOCK.FIELD=NUMBER"),
    ] = None,
    cluster_rank: Annotated[int | None, _option("Factors for each cluster.", "N")] = None,
    dtype: Annotated[str | None, _option("float32 or float64.", "NAME")] = None,
    seed: Seed = 0,
    checkpoint: Checkpoint = None,
    progress: Progress = True,
    overwrite: Overwrite = False,
) -> None:
    """Fit a survey file, and write imputations, rates and a report."""
    options = dict(locals())
    with collector_paused():
        from . import jobs

    _finish(jobs.impute(**options))


@app.command()
def extend(
    fit: SavedFit,
    out: Annotated[
        Path | None, _option("The folder for the results. By default the fit's own.", "FOLDER")
    ] = None,
    num_samples: Annotated[
        int | None, _option("More draws a chain. By default, until converged.", "N")
    ] = None,
    max_samples: Annotated[int | None, _option("The cap on added draws a chain.", "N")] = None,
    imputations: Imputations = 10,
    format: Export = Format.mice,
    composite: Composite = None,
    check_by: CheckBy = None,
    checkpoint: Checkpoint = None,
    progress: Progress = True,
    overwrite: Overwrite = False,
) -> None:
    """Finish a saved fit or run it longer, and write its results."""
    options = dict(locals())
    with collector_paused():
        from . import jobs

    _finish(jobs.extend(options.pop("fit"), **options))


@app.command()
def check(
    fit: SavedFit,
    out: Annotated[
        Path | None, _option("The report. By default check.html, beside the fit.", "FILE")
    ] = None,
    by: CheckBy = None,
    composite: Composite = None,
    overwrite: Overwrite = False,
) -> None:
    """Check the imputations of a saved fit, and write a report."""
    with collector_paused():
        from . import jobs

    _finish(jobs.check(fit, out, by, composite, overwrite))


@app.command()
def demo(
    out: Annotated[
        Path | None, _option("Also write the survey and the results here.", "FOLDER")
    ] = None,
    seed: Seed = 0,
    progress: Progress = True,
    overwrite: Overwrite = False,
) -> None:
    """Correct a simulated survey, and compare with the truth."""
    with collector_paused():
        from . import jobs

    _finish(jobs.demo(out, seed, progress, overwrite))


def _finish(converged: bool) -> None:
    if not converged:
        raise typer.Exit(NOT_CONVERGED)


def main(args: Sequence[str] | None = None) -> None:
    run(app, args)
