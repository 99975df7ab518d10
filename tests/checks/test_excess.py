"""Suspect rows that say "yes" more often than trusted ones are refused, or fail the checks."""

from dataclasses import replace

import pandas as pd
import pytest
from false_refusals import CASES, alarms

import jaxsampler as js
from jaxsampler.checks.findings import WITHHELD_DOUBT, Finding
from jaxsampler.checks.suite import Checks
from jaxsampler.cli.terminal import show_checks
from jaxsampler.data.spec import specify
from jaxsampler.data.survey import prepare
from jaxsampler.run import driver

from ..analysis.fits import DESIGN, ITEMS, fit_survey, plain_fit, quiet_fit, survey


class Sampling(Exception):
    pass


@pytest.fixture
def refusal(monkeypatch):
    def stop(*_):
        raise Sampling

    def refusal(df, **options):
        with pytest.raises((js.InputError, Sampling)) as error:
            js.fit(df, ITEMS, "x1 + x2", **{"suspect": "old"} | options)
        return str(error.value)

    monkeypatch.setattr(driver, "sample", stop)
    return refusal


pytestmark = pytest.mark.filterwarnings("ignore::jaxsampler.FitWarning")


def test_a_reversed_suspect_is_refused_before_sampling(refusal):
    df = survey(hidden_share=0.5)
    assert not refusal(df)
    assert "suspect is reversed" in refusal(df, suspect="old == 0")
    assert not refusal(df, suspect="old == 0", model="probit")
    assert "does not belong in overreported" in refusal(df, overreported="s1")
    turned = df.assign(s1=1 - df["s1"])
    assert "say \"yes\" to 's1' more often" in refusal(turned)
    assert not refusal(turned, overreported="s1")


def test_the_group_that_is_reversed_is_named(refusal):
    df = survey(hidden_share=0.7)
    df["old"] ^= df["region"] == "west"
    assert refusal(df, by="region").startswith("Group region = 'west': Suspect rows")


def test_a_follow_up_is_not_compared(refusal):
    # Those who hide the first answer are the ones who would say "no" to the next.
    df = survey(model="probit")
    df["s1"] &= df["s2"] | (1 - df["old"])
    df["s2"] &= df["s1"]
    assert not refusal(df, not_applicable={"s2": "s1 == 0"})


@pytest.mark.parametrize(
    "case", ["30 trusted rows", "arms by 8 clusters", "unbalanced covariates and weights"]
)
def test_chance_and_imbalance_are_not_refused(case):
    # At 1 in 2,000, two of 60 happen in under 1 run in 2,000. So do five at 1 in 100.
    refused, failing = alarms(60, **CASES[case])
    assert refused <= 1 and failing <= 4


def test_a_reversed_suspect_that_is_not_refused_fails_the_checks(capsys):
    # The tutorial's survey, in which these two items have p-values near 0.001.
    df = js.simulate(1500, 3, 2, learning_share=0.4, missing_share=0.03).data
    fit = quiet_fit(df, ["s1", "s2"], "x1 + x2", suspect="old == 0", **DESIGN)
    checks, cause = fit.check(), "suspect is reversed"
    assert [f.passed for f in checks.findings if cause in f.text] == [False]
    assert cause in fit.report(checks=checks)
    show_checks(checks)
    assert "LOOK  Suspect rows say" in capsys.readouterr().out
    # Where the smaller arm is too small to show, the finding still fails, without its figures.
    assert Finding(False, WITHHELD_DOUBT) in Checks(fit, min_rows=500).findings


def test_a_share_hidden_that_the_arms_do_not_show_is_doubted():
    # Everyone answers twice, once in each arm, so the arms cannot differ by chance.
    half = survey(model="probit")[:1000]
    df = pd.concat([half.assign(old=0), half.assign(old=1)], ignore_index=True)
    assert "may be 0" in fit_survey(df).check().hidden[-1]
    assert "may be 0" not in fit_survey(survey(hidden_share=0.6)).check().hidden[-1]


def test_a_saved_fit_of_such_data_loads_and_fails_its_checks(tmp_path):
    df, fit = survey(hidden_share=0.5), plain_fit()
    df["old"] = 1 - df["old"]
    spec = specify(df, ITEMS, "x1 + x2", "old", "psu", "stratum", "weight")
    replace(fit, data=df, survey=prepare(df, spec)).save(tmp_path / "fit.npz")
    failed = [f.text for f in js.load(tmp_path / "fit.npz").check().findings if f.passed is False]
    assert any("suspect is reversed" in text for text in failed)
