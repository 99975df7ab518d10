import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jaxsampler as js

from ..analysis.fits import ITEMS, plain_fit


@pytest.fixture(scope="module")
def checks():
    return plain_fit().check(by="region")


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_rates(ax):
    assert js.plots.rates(plain_fit(), ax=ax) is ax
    rates = plain_fit().rates()
    assert [label.get_text() for label in ax.get_yticklabels()][:4] == ITEMS
    assert_allclose(ax.lines[0].get_xdata()[:4], rates["estimate"])
    assert_allclose(np.array(ax.collections[0].get_segments())[:4, :, 0], rates[["low", "high"]])


def test_comparison(checks, ax):
    js.plots.comparison(checks, "region = west", ax)
    table = checks.comparison.loc["region = west"]
    for bars in ax.containers:
        assert_allclose(bars.datavalues, table[bars.get_label().split()[-1]])
    assert len(ax.containers) == 3


def test_weights_draws_no_extreme_weight(checks, ax):
    js.plots.weights(checks, "s1", ax=ax)
    df = plain_fit().data
    drawn = np.concatenate([line.get_ydata() for line in ax.lines])
    assert df["weight"].min() < drawn.min() < drawn.max() < df["weight"].quantile(0.99)
    for median in df.groupby(["old", "s1"])["weight"].median():
        assert np.isclose(drawn, median).any()


def test_discrepancies(checks, ax):
    js.plots.discrepancies(checks, 3, ax)
    parts = np.sum([bars.datavalues for bars in ax.containers], axis=0)
    assert_allclose(parts, checks.scan["difference"][:3])


def test_counts(checks, ax):
    js.plots.counts(checks, "suspect", ax)
    table = checks.predictive.xs(("suspect", "count"), level=[0, 1])
    assert_allclose(ax.lines[0].get_ydata(), table["observed"] - table["expected"])
    assert ax.get_ylim()[0] < 1.01 * (table["low"] - table["expected"]).min()


def test_correlations(ax):
    js.plots.correlations(plain_fit(), "report_corr", ax)
    expected = plain_fit().draws["report_corr"].mean(axis=(0, 1))
    assert_allclose(ax.images[0].get_array(), expected, rtol=1e-5)


def test_trace_names_quantities_as_the_summary_does(ax):
    fit = plain_fit()
    js.plots.trace(fit, "coef[x1, s3]", ax)
    assert_allclose([line.get_ydata() for line in ax.lines], fit.draws["coef"][:, :, 1, 2])
    worst = js.plots.trace(fit, ax=Figure().add_subplot()).get_title("left")
    assert worst == fit.summary()["r_hat"].idxmax()


def test_unknown_names_list_the_choices(checks, ax):
    with pytest.raises(js.InputError, match="'region = north'"):
        js.plots.comparison(checks, "north", ax)
    with pytest.raises(js.InputError, match="'report_corr'"):
        js.plots.correlations(plain_fit(), "gate_corr", ax)
