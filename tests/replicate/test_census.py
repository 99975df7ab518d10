import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import jaxreplicate as jr
from jaxreplicate.census.acs import REPLICATES

COUNTIES, MIAMI = "acs_b02001_counties_2018.csv", "acs_b03002_miami_dade.csv"
SE_ERROR = 5 / np.sqrt(2 * 10_000)  # Five Monte Carlo errors of a normal SD.


@pytest.fixture(scope="module")
def census(shared):
    return cache(lambda name: jr.read_acs(shared / "census" / name))


def read(tmp_path, text, name="acs.csv"):
    (tmp_path / name).write_text(text)
    return jr.read_acs(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "rows", "geoid", "variable", "values"),
    [
        (COUNTIES, 32_200, "0500000US01001", "B02001_001", [55200, 0]),
        (COUNTIES, 32_200, "0500000US01001", "B02001_003", [10565, 230]),
        (COUNTIES, 32_200, "0500000US17031", "B02001_003", [1230494, 2618]),
        (MIAMI, 708 * 21, "0400000US12", "B03002_012", [5738283, 0]),
        (MIAMI, 708 * 21, "1400000US12086000107", "B03002_004", [42, 59]),
        (MIAMI, 708 * 21, "1400000US12086990000", "B03002_001", [0, 15]),
        ("acs_api_c27001b.json", 2_000, "0500000US01001", "C27001B_001", [11751, 403]),
        ("acs_api_c27001b.json", 2_000, "0500000US01005", "C27001B_010", [0, 25]),
        ("acs_api_c27001b.json", 2_000, "0500000US06025", "C27001B_001", [3024, 419]),
        ("acs_vre_tracts.csv", 2, "1400000US42101000101", "B01003_001", [1963, 287]),
        ("acs_vre_tracts.csv", 2, "1400000US42101000102", "B01003_001", [3172, 444]),
        ("acs_vre_us_b19001.csv", 17, "01000US", "B19001_001", [118825921, 229026]),
        ("acs_vre_us_b19001.csv", 17, "01000US", "B19001_017", [7465517, 42206]),
        ("acs_tidy_long.csv", 469, "01001", "B03002_004", [11496, 525]),
        ("acs_tidy_long.csv", 469, "01001", "B03002_007", [0, 30]),
        ("acs_tidy_long.csv", 469, "01001", "B03002_012", [1864, 0]),
        ("acs_tidy_long.csv", 469, "01001", "summary", [58761, 0]),
    ],
)
def test_real_downloads(census, name, rows, geoid, variable, values):
    table = census(name)
    assert len(table) == rows
    assert list(table.columns[:5]) == ["geoid", "name", "variable", "estimate", "moe"]
    assert table.query("geoid == @geoid and variable == @variable").iloc[0, 3:5].tolist() == values


FACTFINDER = "GEO.id,GEO.id2,GEO.display-label,{}\nId,Id2,Geography,Estimate,Margin\n{}"
ROW = "0500000US01001,01001,A,12,3\n"


@pytest.mark.parametrize(
    ("text", "variable"),
    [
        (FACTFINDER.format("HD01_VD03,HD02_VD03", ROW), "VD03"),
        (FACTFINDER.format("HC01_EST_VC02,HC01_MOE_VC02", ROW), "HC01_VC02"),
        (FACTFINDER.format("HC01_VC03,HC02_VC03", ROW), "VC03"),
        ("GEO_ID|B02001_E003|B02001_M003\n0500000US01001|12|3\n", "B02001_003"),
        ("GEO_ID,DP05_0038PE,DP05_0038PM\n0500000US01001,12.0,±3\n", "DP05_0038P"),
        ("GEOID,NAME,blackE,blackM\n0500000US01001,A,12,3\n", "black"),
        ("B02001_003E,B02001_003M,state,county\n12,3,01,001\n", "B02001_003"),
    ],
)
def test_other_layouts(tmp_path, text, variable):
    rows = read(tmp_path, text).drop(columns="name").to_numpy().tolist()
    assert rows == [["0500000US01001", variable, 12, 3]]


@pytest.mark.parametrize(
    "cells",
    [
        [["5", "-555555555"], [5, -222222222], ["-666666666", "-333333333"], [-999999999, None]],
        [["5", "*****"], ["5", "**"], ["-", "***"], ["N", "(X)"]],
    ],
)
def test_codes_never_become_numbers(tmp_path, cells):
    rows = [["B1_001E", "B1_001M", "state"], *([*pair, f"0{i}"] for i, pair in enumerate(cells))]
    table = read(tmp_path, json.dumps(rows), "acs.json")
    expected = [[5, 0], [5, np.nan], [np.nan, np.nan], [np.nan, np.nan]]
    np.testing.assert_array_equal(table[["estimate", "moe"]], expected)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("a,b\n1,2\n", "a.csv", "no column of geography ids"),
        ("B1_001E,state,congressional district\n5,01,02\n", "a.csv", "ask for GEO_ID"),
        ("GEO_ID,b\n1,2\n", "a.csv", "no Census estimates"),
        ("GEO_ID,B1_001E\n01,2\n01,3\n", "a.csv", "two different values"),
        ("GEO_ID,B1_001E\n01,few\n", "a.csv", "geography '01': 'few'"),
        ("error: unknown variable", "a.json", "not a reply of the Census API"),
    ],
)
def test_other_files_are_refused(tmp_path, text, name, message):
    with pytest.raises(jr.InputError, match=message):
        read(tmp_path, text, name)


def areas(*rows):
    return pd.DataFrame(rows, columns=["site", "geoid", "share"][: len(rows[0])])


def test_service_areas_add_up_by_the_bureaus_rules(tmp_path):
    lines = [
        f"0500000US0100{i},{x},{m},100,*****" for i, (x, m) in enumerate([(0, 22)] * 3 + [(41, 37)])
    ]
    census = read(tmp_path, "\n".join(["GEO_ID,B1_002E,B1_002M,B1_001E,B1_001M", *lines]))
    members = areas(("Z", "0500000US01003", 0.5), *[("A", f"0100{i}", None) for i in range(4)])
    table = jr.service_areas(census, members, "B1_002E", "B1_001").set_index("site")
    assert table.index.tolist() == ["Z", "A"]
    np.testing.assert_allclose(table, [[20.5, 18.5, 50, 0], [41, np.hypot(22, 37), 400, 0]])


def test_an_invisible_difference_does_not_split_a_site(census):
    members = areas(("Site 1", "01001"), ("Site\u00a01 ", "01003"))
    table = jr.service_areas(census(COUNTIES), members, "B02001_003", "B02001_001")
    assert table[["site", "population"]].to_numpy().tolist() == [["Site 1", 55_200 + 208_107]]


def test_a_state_among_tracts_is_not_summed_in(census):
    assert "state (1)" in census(MIAMI).attrs["notes"][0]
    geoids = census(MIAMI)["geoid"].drop_duplicates()
    tracts = geoids[jr.geography_level(geoids) == "tract"]
    every = pd.DataFrame({"site": "Miami", "geoid": tracts})
    table = jr.service_areas(census(MIAMI), every, "B03002_004 + B03002_014", "B03002_001")
    assert len(tracts) == 707 and 2.6e6 < table.loc[0, "population"] < 2.8e6
    with pytest.raises(jr.InputError, match="counted twice"):
        jr.service_areas(
            census(MIAMI),
            every.reindex(geoids.index).assign(site="M", geoid=geoids),
            "B03002_004",
            "B03002_001",
        )


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (areas(("A", "99999")), "Site 'A': geography '99999' is not in the Census data"),
        (areas(("A", 1001)), "Did you mean '01001'"),
        (areas(("A", "8600000US01001")), "is not in the Census data"),
        (areas(("A", "01001"), ("A", "0500000US01001")), "twice"),
        (areas(("A", "01001", 50)), "not a percentage"),
        (areas(("A", "01003")), "no margin of error of B1_001 for '0500000US01003'"),
    ],
)
def test_bad_service_areas(tmp_path, members, message):
    census = read(tmp_path, "GEO_ID,B1_001E,B1_001M\n0500000US01001,5,1\n0500000US01003,5,**\n")
    with pytest.raises(jr.InputError, match=message):
        jr.service_areas(census, members, "B1_001", "B1_001")


@pytest.mark.parametrize(
    ("minimum", "rows", "b"),
    [
        (0, 3132, 3.945439700885853),
        (100, 2469, 13.181578461580841),
        (1_000, 1532, 10.915762183743873),
        (10_000, 559, 6.085772627482331),
        (100_000, 90, 4.926228230104226),
    ],
)
def test_gvf_least_squares_on_counties(census, minimum, rows, b):
    black = census(COUNTIES).query("variable == 'B02001_003'")
    fit = jr.fit_gvf(black["estimate"], black["moe"], minimum)
    assert (len(fit.points), fit.b_least_squares) == (rows, pytest.approx(b, rel=1e-12))
    assert fit.summary()["rows"].sum() + sum(fit.left_out.values()) == 3220


def test_gvf_recovers_its_curve_and_resists_a_tiny_count():
    x = np.geomspace(100, 1e6, 200)
    fit = jr.fit_gvf(x, 1.645 * np.sqrt(1e-4 * x**2 + 12 * x))
    assert fit.intercept_form == pytest.approx((1e-4, 12))
    fit = jr.fit_gvf([1, *x], [2, *(1.645 * np.sqrt(12 * x))])
    assert fit.b == pytest.approx(12, rel=0.01) and fit.b_least_squares < 2
    with pytest.raises(jr.InputError, match="No row can be fitted"):
        jr.fit_gvf([0, 5], [15, "*****"])


@pytest.mark.parametrize("name", ["acs_vre_tracts.csv", "acs_vre_us_b19001.csv"])
def test_vre_gives_back_the_published_errors(census, name):
    rows = census(name)
    sites = rows.assign(site=rows["geoid"] + rows["variable"], f=1, n=5, N=3 * rows["estimate"])
    replicates = sites.set_index("site")[REPLICATES][::-1]
    result = jr.analyze(sites, "site", "f", "n", "estimate", "N", replicates=replicates)
    np.testing.assert_allclose(1.645 * result.check["target_se"], rows["moe"], atol=0.5)
    np.testing.assert_allclose(1.645 * result.check["replicate_se"], rows["moe"], rtol=SE_ERROR)
    off_centre = (result.tables.astype(float).mean(0) - rows["estimate"]) / (rows["moe"] / 1.645)
    assert abs(off_centre).max() < 5 / np.sqrt(10_000)


def test_replicates_are_summed_before_the_margin_is_taken(census):
    members = areas(("A", "42101000101"), ("A", "42101000102"))
    table = jr.service_areas(census("acs_vre_tracts.csv"), members, "B01003_001", "B01003_001")
    assert table.loc[0, "focal_moe"] == pytest.approx(462.79510371896765)


def test_replicates_of_part_and_total_move_together(census):
    table = jr.service_areas(
        census("acs_vre_us_b19001.csv"),
        areas(("US", "01000US")),
        "B19001_016+B19001_017",
        "B19001_001",
    )
    result = jr.analyze(
        table.assign(focal_clients=1, clients=5),
        replicates="Var_Rep",
        population_replicates="Pop_Rep",
    )
    part, total = (table.filter(like=prefix).to_numpy()[0] for prefix in ("Var_Rep", "Pop_Rep"))
    drawn = np.corrcoef(result.tables[:, 0], result.population_tables[:, 0])[0, 1]
    assert drawn == pytest.approx(np.corrcoef(part, total)[0, 1], abs=5 / np.sqrt(10_000))
    assert result.check.loc["US", "share_ratio"] == pytest.approx(1, abs=SE_ERROR)


def test_a_zero_with_flat_replicates_keeps_its_margin(make_sites):
    sites = make_sites((1, 5, 0, 900), (1, 5, 90, 900), moe=[15, 20])
    replicates = np.stack([np.zeros(80), 90 + np.arange(80) % 7])
    zero = jr.analyze(sites, focal_moe="moe", replicates=replicates).tables[:, 0]
    assert zero.mean() == pytest.approx(5, abs=5 * 5 / np.sqrt(10_000))
