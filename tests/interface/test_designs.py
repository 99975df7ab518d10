"""Each design, on logistic answers hidden by coin flips, which the model does not generate."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import jaxsampler as js
from jaxsampler.export import long_table

from ..analysis.fits import quiet_fit

ROWS, ITEMS = 4000, ["a", "b"]
RUN = {"num_warmup": 200, "num_samples": 300}
HIDDEN = {"web": 0, "phone": 0.15, "visit": 0.5}
Z = 4

pytestmark = pytest.mark.filterwarnings("ignore::jaxsampler.FitWarning")


@pytest.fixture(scope="module")
def true():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"x": rng.normal(size=ROWS), "mode": rng.choice(list(HIDDEN), ROWS)})
    trait = 0.6 * df["x"] + 0.7 * rng.normal(size=ROWS)
    for item, level in zip(ITEMS, (-0.2, -1), strict=True):
        df[item] = (rng.random(ROWS) < special.expit(level + trait)).astype(int)
    return df


def hide(true, share, items=ITEMS):
    kept = np.random.default_rng(1).random((ROWS, len(items))) >= np.reshape(share, (-1, 1))
    return true.assign(**(true[items] * kept))


@pytest.fixture(scope="module")
def modes(true):
    recorded = hide(true, true["mode"].map(HIDDEN).to_numpy())
    return quiet_fit(recorded, ITEMS, "x", suspect="mode != 'web'", **RUN)


def near(table, expected):
    return (abs(table["estimate"] - expected) < Z * table["se"]).all()


def test_arms_that_hide_unequally_get_the_same_rate(true, modes):
    assert near(modes.rates(by="mode"), true.groupby("mode")[ITEMS].mean().stack())
    gap = modes.rates(by="mode").xs("a", level="item").loc[["phone", "visit"]]
    assert abs(np.ptp(gap["estimate"])) < 0.5 * np.ptp(gap["recorded"])
    assert "mode = visit" in modes.check().scan.index.get_level_values("subgroup")
    assert "Where mode = visit it is" in " ".join(modes.check().hidden)


def test_the_share_hidden(modes):
    table = modes.hiding(by="mode")
    assert table.index.equals(modes.rates(by="mode").index)
    assert table.loc["web", ["estimate", "low", "high"]].isna().all(axis=None)
    assert all(near(table.loc[mode], HIDDEN[mode]) for mode in ("phone", "visit"))
    rows = (modes.data["mode"] == "visit").to_numpy()
    shares = 1 - modes.data["a"][rows].sum() / modes.completed()[:, rows, 0].sum(axis=1)
    row = table.loc[("visit", "a")]
    assert row["estimate"] == pytest.approx(shares.mean())
    coin = shares.mean() * (1 - shares.mean()) / modes.completed()[:, rows, 0].sum(axis=1).mean()
    assert row["se"] ** 2 == pytest.approx(1.01 * shares.var(ddof=1) + coin, rel=0.02)
    assert 3.9 < (row["high"] - row["low"]) / row["se"] < 4.6


def test_an_arm_that_the_model_lacks_is_found(modes):
    df = modes.data.assign(old=modes.data["mode"] != "web")
    finding = quiet_fit(df, ITEMS, "x", suspect="old", **RUN).check().findings[0]
    assert finding.passed is False
    assert "Consider adding 'mode' to report_covariates." in finding.text


def test_an_overreported_item_mirrors_an_underreported_one(modes, tmp_path):
    df = modes.data.assign(b=modes.data["b"].map({0: "Yes", 1: "No"}))
    mirror = quiet_fit(df, ITEMS, "x", suspect="mode != 'web'", overreported=["b"], **RUN)
    mirror.save(tmp_path / "fit.npz")
    mirror = js.load(tmp_path / "fit.npz")
    turn = np.array([False, True])
    np.testing.assert_array_equal(mirror.completed() ^ turn, modes.completed())
    np.testing.assert_allclose(abs(turn - mirror.rates()["estimate"]), modes.rates()["estimate"])
    np.testing.assert_allclose(abs(turn - mirror.predict()), modes.predict(), atol=1e-6)
    pd.testing.assert_frame_equal(mirror.hiding(), modes.hiding())
    assert ((mirror.imputations(1)[0]["b"] == "No") == modes.completed(1)[0, :, 1]).all()
    blank = long_table(mirror, 1)["b"][:ROWS].isna()
    assert blank.equals((df["b"] == "Yes") & (df["mode"] != "web"))
    assert 'of their true "no" answers as "yes" to the overreported' in mirror.check().hidden[-2]
    assert mirror.extend(2, progress=False).draws["report_extra_coef"].shape[1:] == (302, 4, 2)


def test_a_tight_sensitivity_divides_the_recorded_rate(true):
    fit = quiet_fit(hide(true, 0.3), ["a"], "x", sensitivity=(0.695, 0.705), **RUN)
    rate, recorded = fit.draws["rate"], fit.data["a"].mean()
    assert (
        abs(rate.mean() - recorded / 0.7) < Z * rate.std() / fit.summary()["ess_bulk"].min() ** 0.5
    )
    assert near(fit.hiding(), 0.3)
    assert [finding.passed for finding in fit.check().findings] == [None, True]
    page = fit.report()
    assert "rests on the given sensitivity" in page and 'class="good"' not in page

    wide = quiet_fit(fit.data, **fit.options | {"sensitivity": (0.6, 0.8)})
    assert wide.rates().at["a", "high"] > recorded / 0.63
    shift = js.checks.prior_sensitivity(wide, progress=False)["shift_in_se"].xs("a", level="item")
    assert shift["more hiding"] > 0.4 and shift["less hiding"] < -0.4


def test_items_with_opposite_suspect_rows(true):
    web = (true["mode"] == "web").to_numpy()
    df = hide(hide(true, 0.4 * web, ["a"]), 0.4 * ~web, ["b"])
    fit = quiet_fit(df, ITEMS, "x", suspect={"a": "mode == 'web'", "b": "mode != 'web'"}, **RUN)
    assert near(fit.rates(), true[ITEMS].mean()) and near(fit.hiding(), 0.4)
    changed = (fit.completed() != df[ITEMS].to_numpy()).any(axis=0)
    assert not changed[~web, 0].any() and not changed[web, 1].any()
    table = fit.check().comparison.loc["all"]
    np.testing.assert_allclose(table["trusted"][:2], [df["a"][~web].mean(), df["b"][web].mean()])
    assert table.at["any item", "n_trusted"] == 0
    assert "Trusted against imputed" in fit.report(by="x")


def test_no_rate_depends_on_the_reference_level(true):
    df = true.assign(race=np.resize(["p", "q", "r", "s", "t"], ROWS), old=true["mode"] != "web")
    df = hide(df, (df["old"] * np.where(df["race"] == "p", 0.55, 0.1)).to_numpy())
    run = RUN | {"num_samples": 1000, "max_imputations": 400, "suspect": "old"}
    fits = [quiet_fit(df, ITEMS, f"C(race, ref='{level}')", **run) for level in "pt"]
    first, second = (fit.completed()[:, df["race"] == "p"].mean(axis=1) for fit in fits)
    size = min(400, *(fit.summary()["ess_bulk"].filter(like="rate").min() for fit in fits))
    error = np.sqrt((first.var(axis=0) + second.var(axis=0)) / size)
    assert (abs(first.mean(axis=0) - second.mean(axis=0)) < Z * error).all()


def test_a_validation_subsample_corrects_the_self_report(true):
    rng = np.random.default_rng(2)
    said = np.where(true["a"], rng.random(ROWS) < 0.6, rng.random(ROWS) < 0.05)
    # Those who said "yes" are measured more often, so the measured rows alone would mislead.
    measured = true["a"].where(rng.random(ROWS) < np.where(said, 0.4, 0.1))
    df = true.assign(said=said, measured=measured)
    rates = quiet_fit(df, ["said", "measured"], "x", **RUN).rates().loc[["measured"]]
    assert near(rates, true["a"].mean())
    assert not near(rates, measured.mean()) and not near(rates, said.mean())
