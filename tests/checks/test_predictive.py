from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jaxsampler as js
from jaxsampler.checks.findings import from_predictive
from jaxsampler.checks.replication import Replicates
from jaxsampler.data.spec import specify
from jaxsampler.data.survey import prepare

from ..analysis.fits import ITEMS, fit_survey, forged, messy_fit, plain_fit, survey


def test_replicates_follow_the_blocks_of_the_draw():
    fit, count = plain_fit(), 300
    corr = np.full((4, 4), 0.6) + 0.4 * np.eye(4)
    one_draw = {
        "coef": np.outer([-0.5, 0.7, 0, 0], np.ones(4)),
        "corr": corr,
        "report_coef": np.outer([0.3, 0, 0.4, 0], np.ones(4)),
        "report_corr": np.eye(4),
        "gate_mean": np.full(4, 0.8),
        "gate_corr": np.eye(4),
    }
    one_draw["report_extra_coef"] = np.zeros((3, 4))
    y = np.array(list(Replicates(forged(fit, one_draw, {"use": np.full((1, 4), 0.5)}), count, 0)))

    df = fit.data
    use = (-0.5 + 0.7 * df["x1"].to_numpy()) / np.sqrt(1.25)
    rest = stats.norm.cdf(0.8) * np.where(df["old"], stats.norm.cdf(0.3 + 0.4 * df["x2"]), 1)
    rho = (0.6 + 0.25) / 1.25
    nodes, mass = np.polynomial.hermite_e.hermegauss(40)
    both = stats.norm.cdf((use[:, None] + rho**0.5 * nodes) / (1 - rho) ** 0.5) ** 2 @ mass
    for seen, chance in (
        (y[:, :, 0], stats.norm.cdf(use) * rest),
        (y[:, :, 1] & y[:, :, 2], both / mass.sum() * rest**2),
    ):
        for rows in (df["old"] == 0, df["old"] == 1, df["x1"] > 0):
            shares = seen[:, rows].mean(axis=1)
            assert abs(shares.mean() - chance[rows].mean()) < 4 * shares.std() / count**0.5


def test_replicates_follow_the_history_the_tie_and_each_item_s_suspect_rows():
    df, count = survey().assign(s2=lambda d: d["s2"].mask(d["age"] > 70)), 200
    rules = {"s1": "old", "s2": "old", "s3": "x2 == 1"}
    spec = specify(df, ITEMS, "x1", rules, report_covariates="I(age > 50)", overreported="s3")
    # Being over 50, the tie, any earlier "yes", and their log, each for the four items.
    extra = np.outer([0.6, 0.9, -1.2, -0.8], [1, 0.8, 1.2, 1])
    one_draw = {"coef": np.outer([0.2, 0], np.ones(4)), "report_coef": np.outer([0.4, 0], [1] * 4)}
    one_draw |= {"corr": np.eye(4), "report_corr": np.eye(4), "report_extra_coef": extra}
    fit = forged(replace(plain_fit(), survey=prepare(df, spec)), one_draw, {}, "underreport")
    y = np.array(list(Replicates(fit, count, seed=0))) ^ np.array([0, 0, 1, 0], bool)

    def chance(admitted, old, x2, older, answered):
        """Sum over the true answers. For s3, "no" is what is hidden."""
        total, use = 0, stats.norm.cdf([0.2, 0.2, -0.2, 0.2])
        for true in map(np.array, product([0, 1], repeat=4)):
            p = np.where(true, use, 1 - use).prod()
            for j, suspect in enumerate([old, old, x2, False]):
                earlier = admitted[:j] @ answered[:j]
                terms = [
                    older,
                    np.log(max(sum(true), 1)),
                    earlier > 0,
                    np.log(max(earlier, 1)),
                ]
                tells = true[j] * (stats.norm.cdf(0.4 + terms @ extra[:, j]) if suspect else 1)
                p *= tells if admitted[j] else 1 - tells
            total += p
        return total

    patterns = np.array(list(product([0, 1], repeat=4)))
    for (old, x2, older, asked), rows in df.groupby(
        ["old", "x2", df["age"] > 50, df["age"] <= 70]
    ).indices.items():
        p = np.array([chance(x, old, x2, older, np.array([1, asked, 1, 1])) for x in patterns])
        seen = np.bincount((y[:, rows] @ [8, 4, 2, 1]).ravel(), minlength=16)
        assert stats.chisquare(seen, p * seen.sum()).pvalue > 1e-5


@pytest.mark.parametrize("fit", [plain_fit, messy_fit])
def test_the_true_model_passes(fit):
    table = js.checks.predictive_check(fit(), alpha=0.001)
    assert set(table.index.get_level_values("kind")) == {"item", "pair", "any", "count"}
    assert not table["flagged"].any()


def test_observed_statistics_count_answered_cells():
    fit = messy_fit()
    table = js.checks.predictive_check(fit, num_replicates=20)["observed"]["suspect"]
    answers = fit.survey.answers[fit.data["old"] == 1]
    yes = answers[(answers >= 0).any(axis=1)] == 1
    pair = answers[(answers[:, [0, 3]] >= 0).all(axis=1)]
    assert_allclose(table["pair", "s1 and s4"], (pair[:, 0] * pair[:, 3]).mean())
    assert_allclose(table["any", "any item"], yes.any(axis=1).mean())
    assert_allclose(table["count"], np.bincount(yes.sum(axis=1)) / len(yes))


def test_joint_statistics_are_judged_given_the_totals():
    # Free, the "any" rate would vary at least as much as a binomial share does.
    table = js.checks.predictive_check(plain_fit()).xs("any", level="kind")
    binomial = np.sqrt(table["expected"] * (1 - table["expected"]) / table["n"])
    assert (table["high"] - table["low"] < 2 * 1.96 * binomial).all()


def test_people_who_use_nothing_call_for_a_gate():
    df, rng = survey(3), np.random.default_rng(3)
    users = rng.random((2000, 1)) < 0.5
    tells = (rng.random((2000, 4)) < 0.8) | (df[["old"]].to_numpy() == 0)
    df[ITEMS] = (users & (rng.random((2000, 4)) < 0.7) & tells).astype(int)
    checks = fit_survey(df).check()
    assert checks.predictive.xs("count", level="kind")["flagged"].any()
    assert 'try model="cr-probit"' in checks.findings[-1].text
    assert "higher correlation" in from_predictive(checks.predictive, gated=True).text


def test_a_follow_up_question_is_left_out_aloud():
    df = survey(4)
    df["s4"] = df["s4"].where(df["s1"] == 1)
    fit = fit_survey(df, not_applicable={"s4": "s1 == 0"})
    table = js.checks.predictive_check(fit, alpha=0.001)
    assert "'s4'" in table.attrs["notes"][0]
    assert not table.index.get_level_values("statistic").str.contains("s4").any()
    assert not table["flagged"].any()
