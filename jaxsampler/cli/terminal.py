"""What the commands print. Names from the user's file are only ever text."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from ..checks.suite import Checks
from ..common.notices import ConvergenceWarning


def plain(text: object) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


@contextmanager
def notes_as_lines() -> Iterator[None]:
    """Print each warning as a line, as it comes. The verdict waits until the end."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.showwarning = lambda message, *_, **__: print(
            f"Note: {plain(message)}", file=sys.stderr
        )
        yield


def show_checks(checks: Checks) -> None:
    """Print the share hidden, and what each check found."""
    marks = {True: "ok", False: "LOOK", None: "note"}
    lines = [*checks.hidden, "", "Checks"] if checks.hidden else ["Checks"]
    lines += [f"  {marks[finding.passed]:<4}  {finding.text}" for finding in checks.findings]
    print(plain("\n".join(["", *lines, ""])), flush=True)


def show_rates(title: str, rates: pd.DataFrame) -> None:
    """Print pooled rates in percent, beside the `true` ones where a simulation knows it."""
    share = "{:.1%}".format
    interval = rates["low"].map(share) + " to " + rates["high"].map(share)
    columns = {
        "recorded": rates["recorded"].map(share),
        "imputed": rates["estimate"].map(share),
        "95% interval": interval.where(rates["low"].notna(), "none"),
    }
    if "true" in rates:
        columns["true"] = rates["true"].map(share)
    table = pd.DataFrame(columns, rates.index).rename(plain).rename_axis(index=None, columns="item")
    print(f"{title}\n\n{table.to_string(col_space=9)}\n")
    for note in rates.attrs.get("notes", []):
        print(plain(note))
