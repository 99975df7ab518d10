from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jaxsampler as js
from jaxsampler.checks.findings import from_scan
from jaxsampler.checks.multiplicity import flag

from ..analysis.fits import ITEMS, fit_survey, plain_fit, survey


def with_columns(fit, **columns):
    return replace(fit, data=fit.data.assign(**columns))


def test_random_subgroups_are_flagged_no_more_than_chance():
    # Small subgroups of rare items, where a Wald test alone would cry wolf.
    rng, columns = np.random.default_rng(0), 60
    noise = {f"z{k}": rng.choice(list("abcdefghijklmno"), 2000) for k in range(columns)}
    table = js.checks.scan_subgroups(with_columns(plain_fit(), **noise), list(noise), alpha=0.001)
    assert len(table) > 4000
    assert not table["flagged"].any()
    for level in (0.001, 0.01):
        # The six outcomes of a subgroup move together, so count it once.
        limit = 6 * stats.binom.isf(0.001, len(table) // 6, level)
        assert (table["p_value"] < level).sum() <= limit


def test_an_omitted_cause_of_hiding_is_found_and_blamed_on_the_model():
    df = survey(2)
    df.loc[(df["region"] == "west") & (df["old"] == 1), ITEMS] = 0
    checks = fit_survey(df).check()
    first = checks.scan.iloc[0]
    assert first.name[0] == "region = west"
    assert first["flagged"]
    assert first["cause"] == "model"
    assert first["difference"] > 0
    assert "Where region = west" in checks.findings[0].text
    assert "adding 'region' to the covariates" in checks.findings[0].text
    assert not checks.findings[0].passed


@pytest.mark.parametrize(
    ("subgroup", "column", "advice"),
    [("x2 = 1", "x2", "'x2' is already a covariate"), ("all", "", "Overall, s1 is")],
)
def test_no_column_is_advised_that_cannot_be_added(subgroup, column, advice):
    fit = plain_fit()
    scan = fit.check().scan.loc[[(subgroup, "s1")]].assign(flagged=True, cause="model")
    assert scan["column"].item() == column
    text = from_scan(scan, fit.survey).text
    assert advice in text and "adding" not in text


def test_unequal_covariates_are_not_blamed_on_the_model():
    fit = plain_fit()
    risk = fit.predict()["s1"]
    unequal = (risk > risk.median()) == (fit.data["old"] == 1)
    row = js.checks.scan_subgroups(with_columns(fit, g=unequal), "g").loc[("g = True", "s1")]
    assert row["cause"] == "covariates"
    assert row["difference"] < -3 * row["se"]
    assert abs(row["model"]) < 3.5 * row["se_model"]


def test_the_parts_add_up_to_the_comparison():
    checks = plain_fit().check(by="region")
    table = checks.scan.loc[checks.comparison.index]
    assert_allclose(table[["weights", "covariates", "model"]].sum(axis=1), table["difference"])
    assert_allclose(table[["difference", "se"]], checks.comparison[["difference", "se_design"]])
    fit = plain_fit()
    y = pd.Series(fit.completed()[:, :, 0].mean(axis=0)).groupby(fit.data["old"]).mean()
    row = table.loc[("all", "s1")]
    assert_allclose(row["covariates"] + row["model"], y[0] - y[1])


def test_the_average_item_is_the_mean_of_the_items():
    table = plain_fit().check().scan.loc["all", ["trusted", "imputed"]]
    assert_allclose(table.loc["the average item"], table.loc[ITEMS].mean())


def test_columns_that_are_not_scanned_are_named():
    rows = np.arange(2000)
    fit = with_columns(
        plain_fit(),
        name=[f"person {k}" for k in rows],
        lists=[[k] for k in rows],
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rows, "D"),
        mixed=np.where(rows % 5, (rows % 4).astype(str), "refused"),
    )
    table = js.checks.scan_subgroups(fit)
    notes, subgroups = " ".join(table.attrs["notes"]), set(table.index.get_level_values(0))
    assert all(repr(name) in notes for name in ("name", "lists", "true_s1"))
    assert {"day ≤ 2021-05-14", "mixed = refused"} <= subgroups
    assert not any("person" in subgroup or "true_" in subgroup for subgroup in subgroups)


def test_only_a_column_that_separates_the_arms_is_compared_with_all_trusted_rows():
    df = plain_fit().data
    columns = {
        "mode": df["region"].where(df["old"] == 1, "web"),
        "village": pd.Categorical(np.arange(2000) % 60),
        "interviewer": ("i" + df["psu"].astype(str)).where(df["old"] == 1),
    }
    table = js.checks.scan_subgroups(with_columns(plain_fit(), **columns), list(columns))
    assert set(table["column"]) == {"", "mode"}
    row = table.loc[("mode = west", "s1")]
    assert row["trusted"] == pytest.approx(table.at[("all", "s1"), "trusted"])
    assert row["n_suspect"] == (columns["mode"] == "west").sum()


def test_pairs_of_columns_are_crossed_on_request():
    fit = plain_fit()
    table = js.checks.scan_subgroups(fit, ["region", "x2"], pairs=True)
    row = table.loc[("region = west and x2 = 1", "s1")]
    assert row["n_trusted"] == len(fit.data.query("region == 'west' and x2 == 1 and old == 0"))


def test_holm_matches_statsmodels():
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    p = np.random.default_rng(0).uniform(size=50) ** 4
    table = flag(pd.DataFrame({"p_value": p}), 0.05)
    flagged, adjusted, *_ = multitest.multipletests(p, 0.05, "holm")
    assert_allclose(table["p_adjusted"], adjusted)
    assert table["flagged"].tolist() == flagged.tolist()
