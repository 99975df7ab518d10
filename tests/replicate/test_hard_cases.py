from fractions import Fraction

import numpy as np
import pytest

import jaxreplicate as jr

PLAIN = (6, 20, 1_000, 10_000)
EDGES = [
    PLAIN,
    (0, 0, 500, 5_000),
    (0, 9, 500, 5_000),
    (9, 9, 500, 5_000),
    (1, 9, 0, 0),
    (1, 9, 0, 5_000),
    (8, 9, 300, 300),
    (1, 9, 2, 2),
]
OPTIONS = {
    "gvf": {"b": 105.56},
    "moe": {"focal_moe": "moe"},
    "moe with totals": {"focal_moe": "moe", "population_moe": "moe"},
    "exact": {"method": "exact"},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", OPTIONS)
def test_edge_sites(make_sites, case, tmp_path):
    result = jr.analyze(make_sites(*EDGES, moe=[90, 60, 60, 60, 15, 15, 40, 3]), **OPTIONS[case])
    table, nan = result.metrics, np.nan
    np.testing.assert_allclose(
        table["relative_difference"], [2, nan, -1, 9, nan, nan, -1 / 9, -8 / 9]
    )
    np.testing.assert_allclose(table["risk_ratio"], [27 / 7, nan, 0, nan, nan, nan, nan, nan])
    assert table["undefined_reason"].tolist() == [
        *(
            "",
            "no clients",
            "",
            "all clients are focal",
            "population is 0",
            "focal population is 0",
        ),
        *["all residents are focal"] * 2,
    ]
    assert not np.isinf(table.select_dtypes("number")).any(axis=None)
    assert table.loc["D", "risk_ratio_chance_flag"] and table.loc["D", "discovery"]

    # With fewer sites than places, a list holds exactly the sites that have a rank.
    ranks = result.ranks.query("scenario == 'unadjusted' and metric == 'relative_difference'")
    expected = len(result.tables) * table["relative_difference"].notna()
    assert ranks["top5"].tolist() == ranks["bottom10"].tolist() == expected.tolist()

    assert (result.tables >= 0).all() and (result.tables <= result.population_tables).all()
    zero = result.tables[:, 5]
    if "moe" in case:
        assert (zero > 0).all() and zero.mean() > 15 / 3 - 0.25
    else:
        assert not zero.any()
    if case == "gvf":
        assert result.check.loc["G", "clipped"] == (result.tables[:, 6] > 299.989).sum() > 0
    page = result.save(tmp_path).read_text()
    assert "Only focal clients, so no risk ratio (1 site): D." in page


@pytest.mark.parametrize("code", ["*****", -555555555, "-555555555"])
def test_a_controlled_margin_is_no_variance(make_sites, code):
    big = 2**24 + 1
    sites = make_sites(PLAIN, (1, 3, big, 3 * big), moe=[90, code])
    result = jr.analyze(sites, focal_moe="moe")
    assert (result.tables[:, 1] == big).all()
    assert result.check.loc["B", ["target_se", "replicate_se"]].tolist() == [0, 0]
    assert not result.metrics.loc["B", "relative_difference_flag"]


def test_point_metrics_are_exact_for_large_populations(make_sites):
    f, n, F, N = 7, 23, 41_234_567, 331_449_281
    row = jr.analyze(make_sites(PLAIN, (f, n, F, N), moe=90), focal_moe="moe").metrics.loc["B"]
    assert row["risk_ratio"] == float(Fraction(f, F) / Fraction(n - f, N - F))
    assert row["area_composition"] == float(Fraction(100 * F, N))


def test_counts_typed_with_separators(make_sites):
    table = jr.analyze(make_sites(("6", "20", "12,345", "1,000,000")), method="exact").metrics
    assert table.loc["A", ["focal_population", "population"]].tolist() == [12_345, 1_000_000]


@pytest.mark.parametrize(
    ("row", "columns", "message"),
    [
        ((9, 5, 1, 2), {}, "Site 'B' has 9 in 'focal_clients' but only 5"),
        ((1, 5, 3, 2), {}, "Site 'B' has 3 in 'focal_population' but only 2"),
        ((1, 5, -3, 2), {}, "site 'B': -3 is negative"),
        ((1.5, 5, 1, 2), {}, "site 'B': 1.5 is not a whole number"),
        (("few", 5, 1, 2), {}, "'focal_clients', site 'B': 'few' is not a number"),
        ((-1, 5, 1, 2), {}, "site 'B': -1 is negative"),
        (PLAIN, {"moe": [1, -7]}, "site 'B': -7 is negative"),
        ((None, 5, 1, 2), {}, "site 'B': an empty cell"),
        ((1, 5, 1, np.inf), {}, "site 'B': inf is past the limit"),
        ((1, 5, "1.000", 2_000), {}, "thousands separator"),
        (PLAIN, {"moe": [1, "**"]}, r"site 'B': '\*\*' gives no number"),
        (PLAIN, {"site": ["A", "A "]}, "Site 'A' has more than one row"),
        (PLAIN, {"site": ["A", None]}, "data row 2, is empty"),
        (PLAIN, {"site": ["A", "Total"]}, "'Total' is the sum of the other rows"),
    ],
)
def test_bad_sites_are_named(make_sites, row, columns, message):
    with pytest.raises(jr.InputError, match=message):
        jr.analyze(make_sites(PLAIN, row, **{"moe": 1, **columns}), focal_moe="moe")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say how precise"),
        ({"b": 1_500}, "total, 1,000, is not above b, 1,500"),
        ({"b": -1}, "b is -1"),
        ({"b": 1, "method": "moe"}, "needs focal_moe"),
        ({"b": 1, "method": "boot"}, "one of"),
        ({"b": 1, "num_tables": 10**9}, "past the limit"),
        ({"b": 1, "num_tables": 0}, "num_tables is 0"),
        ({"b": 1, "percentiles": (0.1, 0.9)}, "such as 10 and 90"),
        ({"b": 1, "scenarios": {"x": (-1, 0)}}, "Scenario 'x'"),
        ({"b": 1, "clients": "client"}, "Did you mean 'clients'"),
        ({"b": 1, "suppress": 1}, "suppress is 1"),
        ({"b": 1, "tops": 3}, "no option 'tops'"),
        ({"replicates": np.ones((1, 79))}, "80 variance replicates"),
    ],
)
def test_bad_options(make_sites, options, message):
    with pytest.raises(jr.InputError, match=message):
        jr.analyze(make_sites(PLAIN), **options)


def test_a_column_of_percentages_is_refused(make_sites):
    with pytest.raises(jr.InputError, match="'pct_black' holds percentages"):
        jr.analyze(make_sites(PLAIN, pct_black=10.0), focal_population="pct_black", method="exact")
