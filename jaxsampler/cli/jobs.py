"""What each command does. Each returns whether its fit converged."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from ..checks.suite import Checks
from ..common.errors import InputError
from ..common.notices import warn
from ..common.outputs import output_folder, write_sheet
from ..common.tables import read_table
from ..data.simulation import simulate
from ..fits import fitting
from ..fits.result import Fit
from ..run.records import Settings
from . import arguments
from .folder import CHECK, FIT, NAMES, RESCUED, Wanted, held, results_folder, write_results
from .terminal import notes_as_lines, plain, show_checks, show_rates


@notes_as_lines()
def impute(
    file: Path,
    out: Path,
    sheet: str | None,
    imputations: int,
    format: str,
    composite: list[str] | None,
    check_by: str | None,
    overwrite: bool,
    **given: Any,
) -> bool:
    roles = [given[role] for role in ("cluster", "strata", "weight", "by")]
    roles += given["suspect"] or []
    expected = [*arguments.split(given["items"]), *filter(None, roles)]
    df = read_table(file, expected, sheet=sheet)
    options = _fit_options(df, imputations, given)
    wanted = _wanted(df, options["items"], imputations, format, check_by, composite)
    if file.resolve() in [(out / name).resolve() for name in NAMES]:
        raise InputError(f"The results would replace the input, {file}. Choose another --out.")
    with results_folder(out, overwrite) as staging:
        return _deliver(fitting.fit(df, **options), staging, wanted)


@notes_as_lines()
def extend(
    path: Path,
    out: Path | None,
    imputations: int,
    format: str,
    composite: list[str] | None,
    check_by: str | None,
    overwrite: bool,
    **given: Any,
) -> bool:
    if path.is_dir():
        path /= RESCUED if (path / RESCUED).exists() else FIT
    fit, out = fitting.load(path), out or path.parent
    wanted = _wanted(fit.data, fit.items, imputations, format, check_by, composite)
    # The longer fit holds every draw of the shorter, so replacing that alone loses nothing.
    only_itself = [(out / name).resolve() for name in held(out)] == [path.resolve()]
    with results_folder(out, overwrite or only_itself) as staging:
        for note in fit.notes:
            warn(note)
        return _deliver(fit.extend(**given), staging, wanted)


@notes_as_lines()
def check(
    path: Path, out: Path | None, by: str | None, composite: list[str] | None, overwrite: bool
) -> bool:
    path = path / FIT if path.is_dir() else path
    fit = fitting.load(path)
    composites = arguments.composites(fit.data, fit.items, composite)
    columns = arguments.names(fit.data, by) if by else None
    out = out or path.with_name(CHECK)
    if out.suffix.lower() not in (".html", ".htm"):
        out /= "report.html"
    with output_folder(out.parent, [out.name], overwrite) as staging:
        for note in fit.notes:
            warn(note)
        checks = _announce(fit, fit.rates(composites=composites), composites)
        fit.report(staging / out.name, columns, composites, checks=checks)
    print(plain(f"Wrote {out}."))
    return fit.converged


@notes_as_lines()
def demo(out: Path | None, seed: int, progress: bool, overwrite: bool) -> bool:
    survey, population = simulate(
        3000,
        suspect_share=0.6,
        hidden_share=0.05,
        group_hidden_share=0.55,
        learning_share=0.4,
        seed=seed,
    )
    items = list(population.index)
    with results_folder(out, overwrite, ["survey.csv"]) if out else nullcontext() as staging:
        print(
            f"A simulated survey of {len(survey):,} people. {survey['old'].sum():,} of them had an "
            'old questionnaire, in which each "yes"\nbrings follow-up questions. Some learn to say '
            '"no" after their first "yes", and the group\nwith x2 = 1 hides more than the other.\n',
            flush=True,
        )
        fit = fitting.fit(
            survey,
            items,
            "x1 + x2 + x3",
            suspect="old",
            cluster="psu",
            strata="stratum",
            weight="weight",
            seed=seed,
            progress=progress,
        )
        wanted = Wanted(by=["x2"], composites={"any": items})
        checks = _announce(fit, _beside_the_truth(fit, wanted), wanted.composites)
        print('"true" is what these same people would have said with nothing hidden.')
        print(_truly_hidden(survey, items))
        if staging:
            fit.save(staging / FIT)
            write_sheet(survey, staging / "survey.csv")
            write_results(fit, fit.rates(composites=wanted.composites), checks, staging, wanted)
    return fit.converged


def _beside_the_truth(fit: Fit, wanted: Wanted) -> pd.DataFrame:
    """The demo's rates, then "any" in each group, with the sample's own `true` rates."""
    answers = fit.data[[f"true_{item}" for item in fit.items]].set_axis(fit.items, axis=1)
    answers["any"] = answers.any(axis=1)
    weight, group = fit.data["weight"], fit.data["x2"]
    weighted = answers.mul(weight, axis=0)
    whole = fit.rates(composites=wanted.composites).assign(true=weighted.sum() / weight.sum())
    groups = fit.rates("x2", wanted.composites).xs("any", level="item")
    groups["true"] = weighted["any"].groupby(group).sum() / weight.groupby(group).sum()
    return pd.concat([whole, groups.rename("any, x2 = {}".format)])


def _truly_hidden(survey: pd.DataFrame, items: list[str]) -> str:
    """What the demo's suspect rows hid, since its sample may be too small to tell groups apart."""

    def share(rows: pd.DataFrame) -> float:
        told, true = rows[items].sum(axis=1), rows.filter(like="true_").sum(axis=1)
        return 1 - (rows["weight"] @ told) / (rows["weight"] @ true)

    old = survey[survey["old"] == 1]
    groups = " and ".join(f"{share(rows):.0%} where x2 = {x2}" for x2, rows in old.groupby("x2"))
    return f"In truth the suspect rows hid {share(old):.0%}: {groups}."


def _wanted(
    df: pd.DataFrame,
    items: list[str],
    imputations: int,
    format: str,
    check_by: str | None,
    composite: list[str] | None,
) -> Wanted:
    by = arguments.names(df, check_by) if check_by else None
    return Wanted(imputations, format, by, arguments.composites(df, items, composite))


def _deliver(fit: Fit, staging: Path, wanted: Wanted) -> bool:
    """Print and write the results. The fit comes first, so that it outlives a later failure."""
    fit.save(staging / FIT)
    rates = fit.rates(composites=wanted.composites)
    checks = _announce(fit, rates, wanted.composites)
    write_results(fit, rates, checks, staging, wanted)
    return fit.converged


def _fit_options(df: pd.DataFrame, imputations: int, given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `js.fit`. An option that was not given keeps its default."""
    options = dict(given)
    items = options["items"] = arguments.names(df, options["items"])
    for meaning in ("yes", "no", "missing"):
        options[meaning] = arguments.codes(df, items, options[meaning])
    options["not_applicable"] = arguments.skips(
        df, items, options["not_applicable"], options.pop("not_applicable_where")
    )
    suspect = options["suspect"] = arguments.suspect(df, items, options["suspect"])
    doubted = list(suspect) if isinstance(suspect, dict) else items
    options["sensitivity"] = arguments.ranges(df, doubted, options["sensitivity"])
    options["overreported"] = arguments.names(df, ",".join(options["overreported"] or []))
    if options["replicate_weights"] is not None:
        options["replicate_weights"] = arguments.split(options["replicate_weights"])
    options["replicate_scale"] = arguments.replicate_scale(options["replicate_scale"])
    options["prior"] = arguments.prior(options["prior"])
    options = {name: value for name, value in options.items() if value is not None}

    kept = options.setdefault("max_imputations", max(imputations, Settings.max_imputations))
    length = options.get("num_samples", options.get("max_samples", Settings.max_samples))
    most = min(kept, length * options.get("num_chains", Settings.num_chains))
    if imputations > most > 0:
        raise InputError(
            f"--imputations is {imputations}, but this run can keep only {most}. Ask for fewer, "
            "or raise --num-samples or --max-imputations."
        )
    return options


def _announce(fit: Fit, rates: pd.DataFrame, composites: dict[str, list[str]] | None) -> Checks:
    """Print the headline rates, the verdict and the checks' findings. Return the checks."""
    title = f"Population rates, design-based and pooled over {fit.num_imputations} imputations"
    show_rates(title, rates)
    print(plain(fit.verdict), flush=True)
    if not fit.converged:
        print("On the command line: jaxsampler extend, or --num-samples, --max-samples and --thin.")
    show_checks(checks := fit.check(composites=composites))
    return checks
