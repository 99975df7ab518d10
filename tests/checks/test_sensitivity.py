from dataclasses import replace

import pytest

import jaxsampler as js

from ..analysis.fits import plain_fit

pytestmark = pytest.mark.filterwarnings("ignore::jaxsampler.FitWarning")


def test_a_prior_that_forbids_hiding_pulls_rates_down_to_the_recorded_ones():
    fit = plain_fit()
    honest = js.BlockPrior(intercept_mean=3.5, level_variance=0.001, intercept_variance=0.001)
    # Any of these terms could bring the hiding back, however high the intercept.
    honest = replace(honest, history_variance=0, tie_scale=0, effect_scale=0)
    table = js.checks.prior_sensitivity(fit, {"honest": honest})
    rates = fit.rates()
    assert (table.loc["as fitted", "estimate"] == rates["estimate"]).all()
    assert (table.loc["honest", "shift"] < 0).all()
    assert (table.loc["honest", "estimate"] - rates["recorded"]).between(0, 0.005).all()


def test_the_default_alternatives_move_a_well_informed_rate_little():
    table = js.checks.prior_sensitivity(plain_fit()).xs("s1", level="item")
    assert table.index.tolist()[1:] == ["more hiding", "less hiding", "vaguer", "less correlated"]
    assert table["estimate"].is_unique
    assert (table["shift_in_se"].abs() < 1).all()


def test_what_cannot_be_varied_is_refused():
    fit = plain_fit()
    with pytest.raises(js.InputError, match="no report block"):
        js.checks.prior_sensitivity(replace(fit, options=fit.options | {"model": "probit"}))
    with pytest.raises(js.InputError, match="BlockPrior"):
        js.checks.prior_sensitivity(fit, {"a": js.Prior()})
