"""The folder of results: one run's files, all or none, and never a lost fit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..checks.suite import Checks
from ..common.notices import warn
from ..common.outputs import output_folder, write_sheet
from ..fits.groups import Interrupted
from ..fits.result import Fit
from .terminal import plain

FIT, RESCUED, CHECK = "fit.npz", "rescued.npz", "check.html"
_EXPORTS = {"stata": "imputations.dta", "spss": "imputations.sav", "sas": "imputations.xpt"}
NAMES = (
    *(FIT, "summary.csv", "rates.csv", "imputations.csv", "report.html"),
    *(*_EXPORTS.values(), CHECK, RESCUED),
)


@dataclass(frozen=True)
class Wanted:
    """What the files should hold, besides the fit."""

    imputations: int = 10
    format: str = "mice"
    by: list[str] | None = None
    composites: dict[str, list[str]] | None = None


def held(out: Path) -> list[str]:
    """The results that a folder holds now."""
    return [name for name in NAMES if (out / name).exists()]


@contextmanager
def results_folder(out: Path, overwrite: bool, more: Sequence[str] = ()) -> Iterator[Path]:
    """Yield where to write the results, and `more` files. If the block fails, keep its fit."""
    with output_folder(out, [*NAMES, *more], overwrite) as staging:
        try:
            yield staging
        except BaseException as error:
            if isinstance(error, Interrupted) and any(part.sampled for part in error.fit.parts):
                error.fit.save(staging / FIT)
                print(f"Stopped with {len(error.groups)} of {len(error.fit.groups)} groups done.")
            _rescue(staging / FIT, out)
            raise
        written = [name for name in (*NAMES, *more) if (staging / name).exists()]
    print(plain(f"Wrote {', '.join(written)} in {out}."))


def write_results(
    fit: Fit, rates: pd.DataFrame, checks: Checks, staging: Path, wanted: Wanted
) -> None:
    m = min(wanted.imputations, fit.num_imputations)
    if m < wanted.imputations:
        warn(f"The run ended with only {m} imputations, and all are written.")
    write_sheet(fit.summary(), staging / "summary.csv")
    write_sheet(rates, staging / "rates.csv")
    fit.export(staging / "imputations.csv", m)
    if wanted.format in _EXPORTS:
        fit.export(staging / _EXPORTS[wanted.format], m)
    fit.report(staging / "report.html", wanted.by, wanted.composites, checks=checks)


def _rescue(saved: Path, out: Path) -> None:
    """Keep the fit under a name that cannot be taken for part of an earlier run's results."""
    if not saved.exists():
        return
    kept = saved.replace(out / (RESCUED if held(out) else FIT))
    command = f"jaxsampler extend {kept}{'' if kept.name == FIT else ' --overwrite'}"
    print(plain(f"The fit is kept as {kept}. To finish it and write its results: {command}"))
