"""What each command does. Each returns whether its fit converged."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..common.errors import InputError
from ..common.notices import warn
from ..common.outputs import claim_folder, write_sheet
from ..common.tables import read_table
from ..data.simulation import simulate
from ..fits import fitting
from ..fits.result import Fit
from ..run.records import Settings
from . import arguments
from .cache import keep_compiled_programs
from .terminal import notes_as_lines, plain, show_rates

_FIT, _CHECK = "fit.npz", "check.html"
_RESULTS = [_FIT, "summary.csv", "rates.csv", "imputations.csv", "report.html"]
_EXPORTS = {"stata": "imputations.dta", "spss": "imputations.sav", "sas": "imputations.xpt"}


@notes_as_lines()
def impute(
    file: Path,
    out: Path,
    imputations: int,
    format: str,
    composite: list[str] | None,
    check_by: str | None,
    overwrite: bool,
    **given: Any,
) -> bool:
    roles = [given[role] for role in ("suspect", "cluster", "strata", "weight", "by")]
    df = read_table(file, expected=[*arguments.split(given["items"]), *filter(None, roles)])
    options = _fit_options(df, imputations, given)
    composites = arguments.composites(df, options["items"], composite)
    by = arguments.names(df, check_by) if check_by else None

    results = _RESULTS + ([_EXPORTS[format]] if format in _EXPORTS else [])
    if file.resolve() in [(out / name).resolve() for name in results]:
        raise InputError(f"The results would replace the input, {file}. Choose another --out.")
    claim_folder(out, results, overwrite)
    for name in (*_EXPORTS.values(), _CHECK):
        if name not in results and (out / name).exists():
            warn(f"{out / name} is from an earlier run, and will not match these results.")

    keep_compiled_programs()
    fit = fitting.fit(df, **options)
    fit.save(out / _FIT)
    rates = _announce(fit, composites)
    _write_results(fit, rates, out, imputations, by, composites)
    if format in _EXPORTS:
        fit.export(out / _EXPORTS[format], min(imputations, fit.num_imputations))
    print(plain(f"Wrote {', '.join(results)} in {out}."))
    return fit.converged


@notes_as_lines()
def check(
    path: Path, out: Path | None, by: str | None, composite: list[str] | None, overwrite: bool
) -> bool:
    path = path / _FIT if path.is_dir() else path
    fit = fitting.load(path)
    composites = arguments.composites(fit.data, fit.items, composite)
    columns = arguments.names(fit.data, by) if by else None
    out = out or path.with_name(_CHECK)
    if out.suffix.lower() not in (".html", ".htm"):
        out /= "report.html"
    claim_folder(out.parent, [out.name], overwrite)
    for note in fit.notes:
        warn(note)
    _announce(fit, composites)
    fit.report(out, columns, composites)
    print(plain(f"Wrote {out}."))
    return fit.converged


@notes_as_lines()
def demo(out: Path | None, seed: int, progress: bool, overwrite: bool) -> bool:
    survey, truth = simulate(seed=seed)
    results = ["survey.csv", *_RESULTS]
    if out:
        claim_folder(out, results, overwrite)
    print(
        f"A simulated survey of {len(survey):,} people. {survey['old'].sum():,} of them had an old "
        'questionnaire,\nwhich records some true "yes" answers as "no".\n',
        flush=True,
    )
    keep_compiled_programs()
    fit = fitting.fit(
        survey,
        list(truth.index),
        "x1 + x2 + x3",
        suspect="old",
        cluster="psu",
        strata="stratum",
        weight="weight",
        seed=seed,
        progress=progress,
    )
    rates = _announce(fit, truth=truth)
    own = survey["weight"] @ survey.filter(like="true_") / survey["weight"].sum()
    print(
        "The true rates are the population's. With nothing hidden, this sample would have given "
        f"{', '.join(f'{rate:.1%}' for rate in own)}."
    )
    if out:
        fit.save(out / _FIT)
        write_sheet(survey, out / "survey.csv")
        _write_results(fit, rates, out, imputations=10)
        print(plain(f"Wrote {', '.join(results)} in {out}."))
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


def _announce(
    fit: Fit, composites: dict[str, list[str]] | None = None, truth: pd.Series | None = None
) -> pd.DataFrame:
    """Print the headline rates and the verdict, and return the rates."""
    rates = fit.rates(composites=composites)
    title = f"Population rates, design-based and pooled over {fit.num_imputations} imputations"
    show_rates(title, rates, truth)
    print(plain(fit.verdict), flush=True)
    if not fit.converged:
        print("For jaxsampler impute, those options are --num-samples, --max-samples and --thin.")
    return rates


def _write_results(
    fit: Fit,
    rates: pd.DataFrame,
    out: Path,
    imputations: int,
    by: list[str] | None = None,
    composites: dict[str, list[str]] | None = None,
) -> None:
    if imputations > fit.num_imputations:
        warn(f"The run ended with only {fit.num_imputations} imputations, and all are written.")
    write_sheet(fit.summary(), out / "summary.csv")
    write_sheet(rates, out / "rates.csv")
    fit.export(out / "imputations.csv", min(imputations, fit.num_imputations))
    fit.report(out / "report.html", by, composites)
