import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxreplicate as jr
from jaxreplicate.findings import ranks
from jaxreplicate.tables import replication


def naive_metrics(result, added=(0, 0)):
    """Every metric in every table, the obvious way."""
    f = result.metrics["focal_clients"].to_numpy() + added[0]
    n = result.metrics["clients"].to_numpy() + sum(added)
    F, N = result.tables.astype(float), result.population_tables.astype(float)
    with np.errstate(all="ignore"):
        return {
            "area_composition": 100 * F / N,
            "risk": 100 * f / F,
            "comparison_risk": 100 * (n - f) / (N - F),
            "relative_difference": (f / n) / (F / N) - 1,
            "risk_ratio": np.where(f < n, (f / F) / ((n - f) / (N - F)), np.nan),
        }


@pytest.fixture(scope="module", params=["fixed totals", "drawn totals"])
def noisy(request):
    """Small populations, so that many sites contend for each list."""
    sites = jr.simulate_sites(60)
    sites[["focal_population", "population"]] //= 100
    sites.loc[0, "focal_clients"] = sites.loc[0, "clients"]
    sites.loc[1, ["focal_clients", "clients"]] = 0
    sites = sites.assign(focal_moe=8 * sites["focal_population"] ** 0.5, total_moe=100)
    options = {"population_moe": "total_moe"} if request.param == "drawn totals" else {}
    return jr.analyze(
        sites,
        focal_moe="focal_moe",
        num_tables=30,
        percentiles=(5, 90),
        top=(3, 10, 14),
        scenarios={"mine": (2, 7), "five": (5, 0)},
        **options,
    )


def test_bounds_are_percentiles_over_tables(noisy):
    for name, values in naive_metrics(noisy).items():
        bounds = noisy.metrics[[f"{name}_low", f"{name}_high"]].to_numpy().T
        np.testing.assert_allclose(bounds, np.percentile(values, [5, 90], axis=0), 1e-6, 1e-9)
    table = noisy.metrics
    flags = (table["risk_ratio_low"] > 1) | (table["risk_ratio_high"] < 1)
    assert table["risk_ratio_flag"].tolist() == flags.tolist()


def test_tallies_match_a_full_ranking(noisy):
    assert noisy.ranks["scenario"].unique().tolist() == ["unadjusted", "mine", "five"]
    for (scenario, metric), rows in noisy.ranks.groupby(["scenario", "metric"]):
        values = pd.DataFrame(naive_metrics(noisy, noisy.settings.scenarios[scenario])[metric])
        for end in ("top", "bottom"):
            place = values.rank(axis=1, method="max", ascending=end == "bottom")
            for k in (3, 10, 14):
                assert rows[f"{end}{k}"].tolist() == (place <= k).sum().tolist()


@pytest.mark.parametrize("first_tables", [1, 8])
def test_tallies_that_skip_distant_sites_are_the_same(noisy, monkeypatch, first_tables):
    monkeypatch.setattr(ranks, "_CROWD", 0)
    monkeypatch.setattr(ranks, "_FIRST_TABLES", first_tables)
    sites = noisy.metrics.iloc[:, :4].reset_index()
    sites = sites.assign(focal_moe=8 * sites["focal_population"] ** 0.5, total_moe=100)
    again = jr.analyze(sites, **noisy.columns, **vars(noisy.settings))
    pd.testing.assert_frame_equal(again.ranks, noisy.ranks)


def test_equal_fractions_tie(make_sites):
    rows = [(k, 3 * k, 7 * k, 110 * k) for k in (1, 3, 7, 11)]
    result = jr.analyze(make_sites(*rows, (0, 5, 7, 110)), method="exact", top=(3, 4))
    assert not result.ranks.query("scenario == 'unadjusted'")["top3"].any()
    assert result.ranks["top4"][:5].tolist() == [1, 1, 1, 1, 0]


def test_the_demo_is_like_the_paper(published):
    table = published.metrics
    assert (len(table), table["clients"].sum(), published.tables.shape) == (35, 770, (10_000, 35))
    none = table[table["focal_clients"] == 0]
    assert len(none) == 7 and none["unstable"].all()
    assert (none["relative_difference"] == -1).all() and (none["risk_ratio"] == 0).all()
    assert not table["unstable"].all()
    np.testing.assert_allclose(
        published.check["target_se"], (105.56 * table["focal_population"]) ** 0.5
    )
    np.testing.assert_allclose(
        published.check["replicate_se"], published.tables.astype(float).std(0, ddof=1)
    )
    assert published.check["ok"].all()


def test_the_seed_decides_the_tables_whatever_the_threads(published, monkeypatch):
    sites = jr.simulate_sites()
    assert (jr.analyze(sites, b=105.56, seed=1).tables != published.tables).mean() > 0.99
    monkeypatch.setattr(replication, "_BATCH_CELLS", 350_000)
    three_batches = jr.analyze(sites, b=105.56, num_tables=29_999).tables
    assert len(np.unique(three_batches, axis=0)) == 29_999
    monkeypatch.setattr(replication, "_MOST_THREADS", 1)
    np.testing.assert_array_equal(
        jr.analyze(sites, b=105.56, num_tables=29_999).tables, three_batches
    )


def test_the_check_shows_that_one_concentration_does_not_fit():
    sites = jr.simulate_sites().assign(total_moe=500)
    result = jr.analyze(sites, focal_moe="focal_moe", population_moe="total_moe", method="distance")
    assert not result.check["ok"].all()
    assert result.check["ratio"].min() < 0.8 < 1.2 < result.check["ratio"].max()
    error = 5 / np.sqrt(2 * 10_000)
    np.testing.assert_allclose(result.population_tables.astype(float).std(0), 500 / 1.645, error)


def test_a_full_count_has_the_exact_interval_and_test():
    table = jr.analyze(jr.simulate_sites(), method="exact").metrics
    for row in table.itertuples():
        f, n, share = row.focal_clients, row.clients, row.area_composition / 100
        ends = np.array(stats.binomtest(f, n).proportion_ci(0.8))
        bounds = row.relative_difference_chance_low, row.relative_difference_chance_high
        np.testing.assert_allclose(bounds, ends / share - 1, atol=1e-8)
        bounds = row.risk_ratio_chance_low, row.risk_ratio_chance_high
        np.testing.assert_allclose(bounds, ends / (1 - ends) * (1 - share) / share, 1e-7)
        tail = min(stats.binom.cdf(f, n, share), stats.binom.sf(f - 1, n, share))
        assert row.p_value == pytest.approx(min(1, 2 * tail), rel=1e-6, abs=0)
    np.testing.assert_allclose(table["q_value"], stats.false_discovery_control(table["p_value"]))


@pytest.mark.parametrize("clients", [5, 20, 200, 20_000])
def test_false_flags_under_proportional_enrolment(clients):
    rng, size, b = np.random.default_rng(clients), 2_000, 105.56
    share = rng.uniform(0.05, 0.5, size)
    sites = pd.DataFrame(
        {
            "site": range(size),
            "focal_clients": rng.binomial(clients, share),
            "clients": clients,
            "focal_population": rng.gamma(share * 200_000 / b, b),
            "population": 200_000,
        }
    )
    table = jr.analyze(sites, b=b, num_tables=1_000).metrics
    flags = table["relative_difference_chance_flag"]
    error = 4 * np.sqrt(0.2 * 0.8 / size)
    assert flags.mean() <= 0.2 + error
    assert (table["p_value"] < 0.01).mean() <= 0.01 + 4 * np.sqrt(0.01 / size)
    if clients == 20_000:  # Nothing is left of the exact method's caution, and nothing was added.
        assert flags.mean() >= 0.2 - error
    else:
        assert table["relative_difference_flag"].mean() > 0.2 + error
    assert flags.tolist() == table["risk_ratio_chance_flag"].tolist()
    clear = abs(table["p_value"] - 0.2) > 0.001
    assert flags[clear].tolist() == (table["p_value"] < 0.2)[clear].tolist()
    assert (
        table["relative_difference_chance_low"] <= table["relative_difference_low"] + 1e-6
    ).all()


def test_idea_measures(make_sites):
    sites = make_sites((20, 50, 100, 400), (12, 15, 60, 100), (9, 40, 90, 500))
    table = jr.analyze(sites, method="exact").metrics
    pooled = 64 / 750
    np.testing.assert_allclose(table["alternate_risk_ratio"], np.array([0.2, 0.2, 0.1]) / pooled)
    np.testing.assert_allclose(table["idea_risk_ratio"], [2, 0.2 / pooled, np.nan])
    assert table.loc["A", "e_formula_high"] == pytest.approx(25 + (25 * 75 / 50) ** 0.5)
    assert table["e_formula_flag"].tolist() == [True, True, False]
    table = jr.analyze(sites, method="exact", reference_risk=5, min_cell_size=5).metrics
    np.testing.assert_allclose(table["idea_risk_ratio"], [2, 4, 41 / 31])


def test_no_alternate_ratio_without_a_large_enough_region(make_sites):
    sites = make_sites((20, 24, 100, 400), (12, 17, 60, 100))
    table = jr.analyze(sites, method="exact").metrics
    assert table[["alternate_risk_ratio", "idea_risk_ratio"]].isna().all(axis=None)
    assert (
        jr.analyze(sites, method="exact", min_cell_size=9).metrics["idea_risk_ratio"].notna().all()
    )


def test_several_groups(make_sites):
    sites = make_sites((10, 21, 100, 350), (5, 30, 400, 650), f2=[10, 5], F2=[200, 100])
    groups = {
        "one": {"focal_clients": "focal_clients", "focal_population": "focal_population"},
        "two": {"focal_clients": "f2", "focal_population": "F2"},
    }
    result = jr.analyze_groups(sites, groups, method="exact")
    assert result.metrics.loc[("one", "A"), "weighted_risk_ratio"] == pytest.approx(5 / 1.9)
    assert result["two"].metrics.loc["A", "relative_difference"] == pytest.approx(-1 / 6)
    assert result.ranks["group"].value_counts().to_dict() == {"one": 16, "two": 16}
    expected = stats.false_discovery_control(result.metrics["p_value"])
    np.testing.assert_allclose(result.metrics["q_value"], expected)
    state = {name: groups[name] | {"reference_share": x} for name, x in (("one", 20), ("two", 10))}
    weighted = jr.analyze_groups(sites, state, method="exact")["one"].metrics["weighted_risk_ratio"]
    assert weighted["A"] == pytest.approx(0.8 * 10 / (0.1 * 5 + 0.7 * 2))
    with pytest.raises(jr.InputError, match="every group"):
        jr.analyze_groups(sites, groups | {"one": state["one"]}, method="exact")
    overlapping = jr.analyze_groups(sites.assign(F2=300), groups, method="exact")
    assert overlapping.metrics["weighted_risk_ratio"].isna().all()
    assert "overlap" in overlapping["one"].notes[0]


def test_unused_input_is_pointed_out():
    result = jr.analyze(jr.simulate_sites(), focal_moe="focal_moe", b=3, method="exact")
    assert result.notes == ["Method 'exact' does not use focal_moe or b."]


def test_float64(make_sites):
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    try:
        result = jr.analyze(make_sites((1, 5, 900, 9_000), (2, 5, 700, 2_000)), b=10)
    finally:
        jax.config.update("jax_enable_x64", before)
    assert result.tables.dtype == np.float64 and result.check["ok"].all()
