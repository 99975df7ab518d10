from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import jaxsampler as js
from jaxsampler.checks.findings import from_order
from jaxsampler.checks.order import mimics_a_wrong_order

from ..analysis.fits import ITEMS, fit_survey, messy_fit, plain_fit, survey


@pytest.fixture(scope="module")
def quitters():
    """Common items, and 60% of people who say "no" to everything after their first "yes"."""
    df, rng = survey(5).assign(old=np.arange(2000) % 2), np.random.default_rng(5)
    true = rng.random((2000, 4)) < special.expit(rng.normal(size=(2000, 1)))
    quits = (rng.random((2000, 1)) < 0.6) & (df[["old"]].to_numpy() == 1)
    df[ITEMS] = (true & ~(quits & (true.cumsum(axis=1) > 1))).astype(int)
    return df


def test_a_wrong_order_is_named_as_the_cause(quitters):
    listed = quitters.rename(columns=dict(zip(ITEMS, ITEMS[::-1], strict=True)))
    fit = fit_survey(listed)
    (finding,) = [finding for finding in fit.check().findings if "looks wrong" in finding.text]
    assert finding.passed is False and "'s4' is hidden as little" in finding.text
    assert 'class="good"' not in fit.report()


def test_the_right_order_passes(quitters):
    for fit in (fit_survey(quitters), plain_fit(), messy_fit()):
        checks = fit.check()
        assert checks.order["p_value"].min() > 0.001
    assert "('s1', 's2', 's3', 's4') is taken as the order asked" in repr(checks)


@pytest.mark.parametrize(("tie", "passed"), [(-2, None), (-1, True), (2, True)])
def test_hiding_that_follows_later_answers_is_not_green(tie, passed):
    fit = plain_fit()
    extra = fit.draws["report_extra_coef"].copy()
    extra[:, :, 0] = tie
    run = replace(fit.run, draws=fit.draws | {"report_extra_coef": extra})
    quiet = fit.check().order.assign(flagged=False)
    assert (
        from_order(quiet, ITEMS, mimics_a_wrong_order(replace(fit, sampled=run))).passed is passed
    )


def test_a_model_without_history_has_no_order(shared):
    checks = js.load(shared / "released" / "gate_and_gaps.npz").check()
    assert "order asked" not in repr(checks)
    with pytest.raises(js.InputError, match="earlier answers"):
        _ = checks.order
