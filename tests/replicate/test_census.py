import gzip
import json
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pytest

import jaxreplicate as jr
from jaxreplicate.census.layouts import REPLICATES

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
        ("B02001_003E,B02001_003M,state,county\n12,3,1,1.0\n", "B02001_003"),
        ("#GEO_ID|B02001_003E|B02001_003M\n0500000US01001|12|3\n", "B02001_003"),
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


def one_site(census, geoids, focal="B1_001", total="B1_001", **columns):
    members = pd.DataFrame({"site": "A", "geoid": geoids, **columns})
    return jr.service_areas(census, members, focal, total).iloc[0]


def counts_of(tmp_path, *geoids):
    return read(tmp_path, "GEO_ID,B1_001E,B1_001M\n" + "".join(f"{x},100,10\n" for x in geoids))


def test_packed_downloads(census, shared, tmp_path):
    name = "acs_dp02_stray_quotes.csv"
    content = (shared / "census" / name).read_bytes()
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for member in ("x/A-Column-Metadata.csv", "A-Table-Notes.txt", "__MACOSX/._A-Data.csv"):
            archive.writestr(member, "not,data")
        archive.writestr("../A-Data.csv", content)
    for packed in ("a.csv.gz", "a.zip"):
        pd.testing.assert_frame_equal(jr.read_acs(tmp_path / packed), census(name))
    assert census(name).attrs["labels"]["DP02_0115"].endswith('less than "very well"')
    with pytest.raises(jr.InputError, match="Cannot unpack"):
        read(tmp_path, "cut short", "b.zip")


def test_full_counts_have_no_error(census, tmp_path):
    site = one_site(census("decennial_p2_illinois.csv"), ["17001000100"], "P2_006", "P2_001N")
    assert site.tolist() == ["A", 117, 0, 4644, 0]
    tidy = read(tmp_path, "GEOID,NAME,variable,value\n01001,A,P1_001N,12\n")
    assert tidy[["estimate", "moe"]].to_numpy().tolist() == [[12, 0]]


@pytest.mark.parametrize("geoid", ["01001020100", "G0100010020100", "1400000US01001020100"])
def test_nhgis_extracts(tmp_path, geoid):
    census = read(
        tmp_path,
        "GISJOIN,STATE,GEOID,NAME_E,AQNGE001,AQNGE002,NAME_M,AQNGM001,AQNGM002,U7B001\n"
        "GIS Join Match Code,State,Id,Name,Estimates: Total,Estimates: Black,Name,M,M,Total\n"
        "G0100010020100,Alabama,,T,900,40,T,80,25,950\n",
    )
    assert one_site(census, [geoid], "AQNGE002", "U7B001").tolist() == ["A", 40, 25, 950, 0]


@pytest.mark.parametrize(
    ("row", "moe"),
    [
        ("01001,B02001_001,500,", 0),
        ("01001,hispanic,500,NA", 0),
        ("01001,B02001_003,500,NA", np.nan),
        ("01001,B01001B_001,500,", np.nan),
        ("01001020100,B02001_001,500,NA", np.nan),
    ],
)
def test_a_blank_margin_is_0_only_where_it_can_be_controlled(tmp_path, row, moe):
    census = read(tmp_path, f"GEOID,variable,estimate,moe\n{row}\n01003,B02001_002,9,5\n")
    np.testing.assert_array_equal(census["moe"], [moe, 5])


def test_a_saved_table_keeps_its_unknown_margins(tmp_path):
    census = read(tmp_path, "GEO_ID,B01003_001E,B01003_001M\n01001,500,**\n01003,700,9\n")
    np.testing.assert_array_equal(read(tmp_path, census.to_csv(index=False))["moe"], [np.nan, 9])
    with pytest.raises(jr.InputError, match="-661938534 is negative"):
        one_site(census.assign(moe=-661938534.0), ["01003"], "B01003_001", "B01003_001")


@pytest.mark.parametrize("cell", ["", ",500"])
def test_a_controlled_total_among_variance_replicates(tmp_path, cell):
    header = ",".join(["TBLID,GEOID,NAME,ORDER,ESTIMATE,MOE", *REPLICATES])
    census = read(tmp_path, f"{header}\nB1,05000US01001,A,1,500,{(cell or ',') * 80}\n")
    assert one_site(census, ["01001"])[["focal_moe", "Var_Rep80"]].tolist() == [0, 500]


def test_old_and_new_prefixes_are_one_geography(tmp_path):
    (tmp_path / "old.csv").write_text("GEO_ID,B1_002E,B1_002M\n05000US01001,7,1\n")
    counts_of(tmp_path, "0500000US01001")
    census = jr.read_acs([tmp_path / "old.csv", tmp_path / "acs.csv"])
    for geoid in ("01001", "05000US01001", "0500000US01001"):
        assert one_site(census, [geoid], "B1_002").tolist() == ["A", 7, 1, 100, 10]


@pytest.mark.parametrize(
    ("geoids", "overlap"),
    [
        (["0400000US12", "0400001US12"], True),
        (["0400001US12", "0500000US12086"], True),
        (["0100000US", "310M500US12060"], True),
        (["0400001US12", "0400043US12"], False),
        (["0400000US12", "310M500US12060"], False),
        (["0500000US01001", "9700000US0100190"], False),
    ],
)
def test_overlap_follows_the_level_of_an_id(tmp_path, geoids, overlap):
    census = counts_of(tmp_path, *geoids)
    if overlap:
        with pytest.raises(jr.InputError, match="counted twice"):
            one_site(census, geoids)
    else:
        assert one_site(census, geoids)["population"] == 200


def test_a_bare_id_means_the_whole_geography(tmp_path):
    with pytest.raises(jr.InputError, match="not in the Census data"):
        one_site(counts_of(tmp_path, "0400001US12"), ["12"])


def test_crosswalk_weights(tmp_path):
    census = counts_of(tmp_path, "01001", "01003")
    for weights in ({"RES_RATIO": [1, 0.05]}, {"x": ["1", "0,5"]}, {"pct": ["100%", "5%"]}):
        with pytest.raises(jr.InputError, match=f"'{next(iter(weights))}'.*--share"):
            one_site(census, ["01001", "01003"], **weights)
    site = one_site(census, ["01001", "01001"], zip=[36003, 36006], share=[0.2, 0.5])
    assert site[["population", "population_moe"]].tolist() == pytest.approx([70, 7])


@pytest.mark.parametrize("variable", ["DP05_0038PE", "DP05_0018E", "DP05_0004E"])
@pytest.mark.parametrize("labelled", [True, False])
def test_only_counts_are_summed(census, variable, labelled):
    table = census("acs_dp05_percentages.csv").copy()
    table.attrs = table.attrs if labelled else {}
    assert one_site(table, ["06037"], "DP05_0038E", "DP05_0033E")["focal_population"] == 780_993
    with pytest.raises(jr.InputError, match="percentage"):
        one_site(table, ["06037"], variable, "DP05_0033E")


@pytest.mark.parametrize(
    ("focal", "total", "doubt"),
    [
        ("DP05_0005:0007", "DP05_0001", "ages 0 to 14, but the total covers all ages"),
        ("DP05_0038", "DP05_0033 + DP05_0034E", "DP05_0034 .* is part of DP05_0033"),
    ],
)
def test_labels_that_show_a_mistake(census, focal, total, doubt):
    with pytest.warns(UserWarning, match=doubt):
        one_site(census("acs_dp05_percentages.csv"), ["06037"], focal, total)
