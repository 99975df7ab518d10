"""The overall finding, pooled ratios and small areas, against oracles and by simulation."""

import numpy as np
import pandas as pd
import pytest
import replicate_findings as sim
from scipy import special, stats
from statsmodels.stats.contingency_tables import StratifiedTable

import jaxreplicate as jr
from jaxreplicate.findings.overall import overall_finding
from jaxreplicate.tables.precision import with_sample_sizes
from jaxreplicate.tables.settings import Settings
from jaxreplicate.tables.sites import read_sites

COUNTS = ["focal_clients", "clients", "focal_population", "population"]
POOLED = [f"risk_ratio_pooled{end}" for end in ("_low", "", "_high")]


def measured(table, **more):
    sites = read_sites(table, "site", **{x: x for x in [*COUNTS, "focal_moe"]}, **more)
    return with_sample_sizes(sites, Settings(method="moe"))


def assert_rate(hits, expected):
    assert abs(np.mean(hits) - expected) < 4 * np.sqrt(expected * (1 - expected) / len(hits))


def test_full_counts_match_statsmodels(make_sites):
    rows = [(38, 54, 300, 1_575), (36, 59, 700, 971), (9, 30, 80, 400), (0, 12, 40, 900)]
    overall = jr.analyze(make_sites(*rows), method="exact").overall
    tables = [[[f, F - f], [n - f, N - F - n + f]] for f, n, F, N in rows]
    oracle = StratifiedTable(tables)
    assert overall["risk_ratio"] == pytest.approx(oracle.riskratio_pooled)
    assert overall["p_value"] == pytest.approx(oracle.test_null_odds().pvalue, abs=1e-15)
    assert overall["heterogeneity_p_value"] == pytest.approx(
        oracle.test_equal_odds().pvalue, abs=1e-15
    )
    assert overall["observed"] == 83
    assert overall["expected"] == pytest.approx(sum(n * F / N for _, n, F, N in rows))


@pytest.mark.parametrize(
    ("make", "ratio"), [(sim.small_areas, 1), (sim.small_areas, 3), (sim.rare_events, 1)]
)
def test_the_overall_interval_and_tests_hold_their_level(make, ratio):
    rng = np.random.default_rng(0)
    found = pd.DataFrame(overall_finding(measured(make(rng, ratio))) for _ in range(300))
    assert_rate((found["risk_ratio_low"] > ratio) | (found["risk_ratio_high"] < ratio), 0.05)
    assert_rate(found["heterogeneity_p_value_adjusted"] < 0.05, 0.05)
    assert_rate(found["p_value"] < 0.05, 0.05 if ratio == 1 else 0.999)


def test_sites_that_share_an_area_share_its_error(make_sites):
    def interval(table, **more):
        return overall_finding(measured(table, **more))[["risk_ratio_low", "risk_ratio_high"]]

    whole = interval(make_sites((2_000, 10_000, 4e4, 2e5), focal_moe=4_000))
    same = make_sites(*[(200, 1_000, 4e4, 2e5)] * 10, focal_moe=4_000)
    np.testing.assert_allclose(interval(same), whole, rtol=0.02)
    apart = same.assign(population=2e5 + np.arange(10))
    assert np.ptp(interval(apart)) < np.ptp(whole) / 2
    together = np.tile(np.random.default_rng(0).normal(4e4, 1e3, 80), (10, 1))
    np.testing.assert_allclose(interval(apart, replicates=together), whole, rtol=0.02)


def test_no_focal_client_anywhere_still_has_an_interval(make_sites):
    overall = jr.analyze(make_sites(*[(0, 20, 200, 1_000)] * 5), method="exact").overall
    assert overall["risk_ratio"] == overall["risk_ratio_low"] == 0
    # The score limit for 0 of 100, as odds over the area's.
    assert overall["risk_ratio_high"] == pytest.approx(1.96**2 / 100 / 0.25, rel=1e-3)


def test_pooled_ratios_match_a_dense_sum(make_sites):
    rows = [
        (0, 12, 100, 1e3),
        (9, 20, 200, 1e3),
        (5, 5, 500, 1e3),
        (30, 200, 100, 1e3),
        (2, 40, 300, 1e3),
    ]
    f, n, F, N = np.array(rows).T[..., None]
    logs = np.linspace(-12, 12, 1_201)
    likelihood = stats.binom.pmf(f, n, special.expit(logs + special.logit(F / N)))
    centre, spread = (
        x.reshape(-1, 1) for x in np.meshgrid(np.linspace(-4, 4, 81), np.arange(0.025, 4, 0.05))
    )
    prior = (1 + ((logs - centre) / spread) ** 2 / 4) ** -2.5 / spread
    evidence = prior @ likelihood.T
    weight = evidence.prod(1, keepdims=True) * stats.norm.pdf(centre, 0, 2.5)
    weight *= stats.gamma.pdf(spread**2, 0.75, scale=2) * spread
    mass = (weight / evidence).T @ prior * likelihood
    expected = [np.interp([0.1, 0.5, 0.9], (x.cumsum() - x / 2) / x.sum(), logs) for x in mass]
    table = jr.analyze(make_sites(*rows), method="exact").metrics
    np.testing.assert_allclose(np.log(table[POOLED]), expected, rtol=0.02, atol=0.02)


def test_a_huge_site_keeps_its_own_ratio_and_interval(make_sites):
    sites = make_sites(*[(20, 100, 2e7, 1e8)] * 20, (600_000, 1_000_000, 2e7, 1e8))
    row = jr.analyze(sites, method="exact").metrics.iloc[-1]
    own = row[["risk_ratio_chance_low", "risk_ratio", "risk_ratio_chance_high"]]
    np.testing.assert_allclose(row[POOLED].astype(float), own.astype(float), rtol=3e-3)


@pytest.mark.parametrize("make", [sim.like_the_paper, sim.small_areas])
def test_pooled_ratios_cover_and_halve_the_error(make):
    rng = np.random.default_rng(0)
    truths = rng.lognormal(0.4, 0.3, (40, 35))
    covers, pooled, raw, *_ = np.array([sim.pooling_errors(make(rng, x), x) for x in truths]).T
    assert abs(covers.mean() - 0.8) < 4 * stats.sem(covers)
    assert np.sqrt(pooled.mean() / raw.mean()) < 0.5


def test_sampled_small_areas_hold_the_false_discovery_rate():
    rng, ratio = np.random.default_rng(0), np.where(np.arange(300) < 60, 3, 1)
    drawn = (sim.small_areas(rng, ratio, 200, 300, mean=0.05) for _ in range(30))
    false, flags = np.array([sim.false_share(sites, ratio) for sites in drawn]).T
    assert false.mean() < 0.05 + 3 * stats.sem(false)
    assert flags.mean() < 0.2 + 3 * stats.sem(flags)


@pytest.mark.parametrize(
    ("clients", "ratio", "target"), [(200, 1, 1.7), (30, 1, 0.3), (200, 3, 149)]
)
def test_findings_in_real_tracts(shared, clients, ratio, target):
    rng, tracts = np.random.default_rng(0), pd.read_csv(shared / "census/mecklenburg_tracts.csv")
    runs = (sim.tract_findings(rng, tracts, "asian", clients, ratio) for _ in range(20))
    found = np.array([table["discovery"].sum() for table in runs])
    assert (found.mean() - target) * (1 if ratio == 1 else -1) <= 3 * stats.sem(found)


def test_an_estimate_of_0_is_as_uncertain_as_the_other_areas(make_sites):
    moe = 1.645 * np.sqrt(50 * 400 * 0.9)
    sites = make_sites((4, 200, 0, 4_000), *[(20, 200, 400, 4_000)] * 3, moe=[14, moe, moe, moe])
    result = jr.analyze(sites, focal_moe="moe")
    assert result.tables[:, 0].mean() == pytest.approx(50, abs=5 * 50 / np.sqrt(10_000))
    assert result.check["ok"].all()
    for table in (result.metrics, jr.analyze(sites, b=50).metrics):
        assert table.loc["A", "p_value"] > 0.1
