"""The `jaxreplicate` command. The work is imported late, so that `--help` answers at once."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jaxsampler import __version__
from jaxsampler.common.command import run
from jaxsampler.common.lazy import collector_paused

app = typer.Typer(
    help="Do sites enrol a group more or less than their areas suggest?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[Path, Option(help="Folder for the results.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
Seed = Annotated[int, Option(help="Fixes the random numbers.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook to read.")]
Texts = list[str] | None


def _show_version(asked: bool) -> None:
    if asked:
        print(f"jaxreplicate {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


@app.command()
def analyze(
    context: typer.Context,
    sites: Annotated[Path, Argument(help="One row a site: CSV, Excel, Parquet, Stata, SPSS, SAS.")],
    sheet: Sheet = None,
    site: Annotated[str, Option(help="Column of site names.")] = "site",
    focal_clients: Annotated[
        Texts, Option(help="Column of focal clients. Repeat it for several groups.")
    ] = None,
    clients: Annotated[str, Option(help="Column of all clients, or a sum: 'a+b'.")] = "clients",
    focal_population: Annotated[
        Texts, Option(help="Column of focal residents, or Census variables. One a group.")
    ] = None,
    population: Annotated[
        str, Option(help="Column of all residents, or with --census variables: 'B01001_006:012'.")
    ] = "population",
    focal_moe: Annotated[Texts, Option(help="Column of 90% margins. One a group.")] = None,
    population_moe: Annotated[str | None, Option(help="Column of the total's margins.")] = None,
    b: Annotated[str | None, Option(help="GVF parameter, or 'published' for 105.56.")] = None,
    replicates: Annotated[
        Texts, Option(help="Prefix of 80 variance replicate columns, such as Var_Rep. One a group.")
    ] = None,
    population_replicates: Annotated[str | None, Option(help="The same for the total.")] = None,
    group: Annotated[Texts, Option(help="Name for each group.")] = None,
    focal_label: Annotated[
        Texts, Option(help="What the report calls the group: 'Black residents'. One a group.")
    ] = None,
    suppress: Annotated[
        int | None, Option(help="Withhold counts under this, such as 11, from every file.")
    ] = None,
    census: Annotated[
        list[Path] | None, Option(help="Census download to take populations from. Can be repeated.")
    ] = None,
    areas: Annotated[
        Path | None, Option(help="With --census: a row for each site and geography.")
    ] = None,
    geography: Annotated[str, Option(help="Column of Census ids in --areas.")] = "geoid",
    share: Annotated[
        str | None, Option(help="Column of fractions served in --areas; by default 'share'.")
    ] = None,
    method: Annotated[
        str | None, Option(help="vre, moe, gvf, distance, or exact for a full count.")
    ] = None,
    num_tables: Annotated[int | None, Option(help="10,000 by default; the paper used 30.")] = None,
    seed: Seed = 0,
    percentiles: Annotated[str, Option(help="Levels of the bounds.")] = "10,90",
    top: Annotated[str, Option(help="Lengths of the tallied lists.")] = "5,10",
    scenario: Annotated[
        Texts,
        Option(help="NAME=FOCAL,OTHER clients to add, replacing the paper's. Can be repeated."),
    ] = None,
    fdr: Annotated[float, Option(help="False discovery rate of the findings.")] = 0.05,
    min_cell_size: Annotated[int, Option(help="IDEA: least clients in a group.")] = 10,
    min_n_size: Annotated[int, Option(help="IDEA: least residents in a group.")] = 30,
    reference_risk: Annotated[
        list[float] | None,
        Option(help="IDEA: the state's comparison risk in percent. One a group."),
    ] = None,
    reference_share: Annotated[
        list[float] | None, Option(help="IDEA: the group's percentage of the state. One a group.")
    ] = None,
    e_formula_errors: Annotated[float, Option(help="IDEA: standard errors allowed.")] = 1,
    out: Out = Path("jaxreplicate-results"),
    overwrite: Overwrite = False,
) -> None:
    """Analyse a table of sites, and write CSV files and a report."""
    with collector_paused():
        from .commands import analyze_files

    analyze_files(context.params)


@app.command()
def gvf(
    file: Annotated[
        Path, Argument(help="A Census download, or any table with --estimate and --moe.")
    ],
    variable: Annotated[str | None, Option(help="Census variable, such as B02001_003.")] = None,
    level: Annotated[
        str | None, Option(help="Geographic level, such as county. By default the commonest.")
    ] = None,
    estimate: Annotated[str | None, Option(help="Column of estimates.")] = None,
    moe: Annotated[str | None, Option(help="Column of 90% margins of error.")] = None,
    sheet: Sheet = None,
    minimum: Annotated[float, Option(help="Leave out smaller estimates.")] = 0,
    out: Annotated[Path | None, Option(help="Folder for gvf.csv and gvf.png.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the GVF parameter b to published margins of error, and show how well it fits."""
    with collector_paused():
        from .commands import fit_file

    fit_file(file, variable, level, estimate, moe, sheet, minimum, out, overwrite)


@app.command()
def demo(
    out: Out = Path("jaxreplicate-demo"), seed: Seed = 0, overwrite: Overwrite = False
) -> None:
    """Analyse 35 simulated sites."""
    with collector_paused():
        from .commands import run_demo

    run_demo(out, seed, overwrite)


def main() -> None:
    run(app)
