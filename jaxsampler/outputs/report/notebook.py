"""The compact summary that a fit shows in a notebook."""

from typing import TYPE_CHECKING

from ...common.page import render
from ...results.analysis.rates import pooled_rates
from .tables import rates_table

if TYPE_CHECKING:
    from ...fits.result import Fit


def summary_html(fit: "Fit") -> str:
    """Return an HTML fragment: the verdict, the pooled rates and the notes."""
    rates = pooled_rates(fit)
    notes = [*fit.notes, *rates.attrs["notes"]]
    return render(__package__, "notebook.html", fit=fit, rates=rates_table(rates), notes=notes)
