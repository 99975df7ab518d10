"""Whole fits against references: R's bayesm, the other kernel, and the simulated truth."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxsampler as js

from .montecarlo import z_limit

pytestmark = pytest.mark.filterwarnings("ignore::jaxsampler.FitWarning")


def test_six_cities_matches_bayesm(shared):
    df = pd.read_csv(shared / "data/six_cities.csv")
    items = [f"wheeze{age}" for age in range(7, 11)]

    def worst_gap(slope_variance):
        use = js.BlockPrior(intercept_variance=100, slope_variance=slope_variance, slope_spread=0)
        fit = js.fit(df, items, "smoke", prior=js.Prior(use), num_samples=1000, progress=False)
        gaps = []
        for row in pd.read_csv(shared / "reference/bayesm_six_cities.csv").itertuples():
            labels = list(fit.terms) if row.parameter == "coef" else items
            draws = fit.draws[row.parameter][:, :, labels.index(row.other), items.index(row.item)]
            gaps += [draws.mean() - row.mean, draws.std() - row.sd]
        return np.abs(gaps).max()

    assert worst_gap(25) < 0.02
    assert worst_gap(0.003) > 0.02


def test_kernels_agree():
    df = js.simulate(150, 3, 1, clusters=6, missing_share=0.1, model="cr-probit").data

    def chain_means(kernel, draws, **options):
        fit = js.fit(
            df, ["s1", "s2", "s3"], "x1", model="cr-probit", suspect="old", cluster="psu",
            kernel=kernel, num_chains=20, num_samples=draws, progress=False, **options,
        )  # fmt: skip
        return np.hstack([x.mean(axis=1, dtype=float).reshape(20, -1) for x in fit.draws.values()])

    def agree(first, second):
        varying = np.ptp(first, axis=0) > 0
        chances = stats.ttest_ind(first[:, varying], second[:, varying], equal_var=False).pvalue
        return chances.min() > 0.001 / varying.sum()

    published = chain_means("gibbs", 500, thin=16)
    assert agree(published, chain_means("collapsed", 600))
    other = js.Prior(report=js.BlockPrior(correlation=0.4))
    assert not agree(published, chain_means("collapsed", 600, prior=other))


def test_published_size_recovers_the_hidden_answers(shared):
    df, _ = runpy.run_path(str(shared / "survey.py"))["simulate"]()
    items, old = [f"s{j}" for j in range(1, 14)], df["old"].to_numpy() == 1
    fit = js.fit(
        df, items, [f"x{k}" for k in range(1, 34)], suspect="old", cluster="psu", weight="weight",
        num_chains=4, num_samples=600, max_imputations=200, progress=False,
    )  # fmt: skip
    completed, recorded = fit.completed(), df[items].to_numpy() == 1
    assert completed[:, recorded].all()
    assert (completed[:, ~old] == recorded[~old]).all()

    share = df["weight"].to_numpy()[old] / df["weight"][old].sum()
    imputed = np.log(share @ completed[:, old])

    def covered(answers):
        gap = np.log(share @ answers[old]) - imputed.mean(axis=0)
        return np.abs(gap) < z_limit(1) * imputed.std(axis=0)

    assert covered(df[[f"true_{item}" for item in items]].to_numpy()).all()
    assert not covered(recorded).all()


def test_a_bend_that_the_formula_lacks_is_not_taken_for_hiding():
    """Rates level off with age, and nothing is hidden. The formula has only a line."""
    rng, items = np.random.default_rng(0), ["s1", "s2", "s3"]
    x = rng.normal(size=3000)
    latent = (0.6 * x - 0.3 * x**2)[:, None] + rng.normal(size=(3000, 1)) / 2
    true = latent + rng.normal(size=(3000, 3)) > 0
    df = pd.DataFrame(true, columns=items).assign(x=x, old=np.arange(3000) % 10 > 0)

    def added(**use):
        options = {"num_chains": 2, "num_samples": 400, "prior": {"use": use}, "progress": False}
        return js.fit(df, items, "x", suspect="old", **options).completed().sum(axis=2).mean(axis=1)

    # The trusted rows alone fix the mean count only to within this standard error.
    error = true.sum(axis=1).std() / np.sqrt(300)
    recorded = true.sum(axis=1).mean()
    assert added().mean() - recorded < error < added(curvature_variance=0).mean() - recorded


def test_learning_to_say_no_does_not_inflate_any():
    """Half of the people say "no" to everything after their first "yes"."""
    rng, items = np.random.default_rng(0), [f"s{j}" for j in range(6)]
    true = 0.6 * rng.normal(size=(5000, 1)) + 0.8 * rng.normal(size=(5000, 6)) > 0.7
    old, quits = np.arange(5000) % 4 > 0, rng.random(5000) < 0.5
    recorded = true & ~((old & quits)[:, None] & (true.cumsum(axis=1) > 1))
    df = pd.DataFrame(recorded, columns=items).assign(old=old)

    def z_score(**report):
        options = {"num_chains": 2, "num_samples": 400, "prior": {"report": report}}
        fit = js.fit(df, items, suspect="old", progress=False, **options)
        rate = fit.rates(composites={"any": items}).loc["any"]
        return (rate["estimate"] - true.any(axis=1).mean()) / rate["se"]

    assert abs(z_score()) < z_limit(1) < z_score(history_variance=0, tie_scale=0)
