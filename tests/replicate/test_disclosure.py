"""Withheld counts cannot be recovered from what is saved."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxreplicate as jr
from jaxreplicate.findings.disclosure import rounded_overall
from jaxreplicate.findings.overall import overall_finding
from jaxreplicate.tables.sites import Sites

SHOWN = [(20, 60, 900, 4_000), (45, 70, 2_000, 5_000), (0, 30, 300, 6_000), (15, 90, 700, 3_000)]
OPTIONS = {"b": 20, "num_tables": 30, "suppress": 11}


def saved(result, folder):
    result.save(folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_files_are_the_same_whatever_a_withheld_count_is(make_sites, tmp_path):
    hidden = [
        [(1, 40, 500, 4_000), (3, 9, 5, 900)],
        [(10, 55, 500, 4_000), (20, 40, 9, 800)],
        [(38, 40, 500, 4_000), ("<11", 9, 5, 900)],
    ]
    results = [jr.analyze(make_sites(*SHOWN, *rows), **OPTIONS) for rows in hidden]
    first, *others = (saved(x, tmp_path / str(i)) for i, x in enumerate(results))
    assert all(files == first for files in others)
    table = pd.read_csv(tmp_path / "0/metrics.csv", index_col="site")
    assert table["focal_clients"].dropna().to_dict() == {"A": 20, "B": 45, "C": 0, "D": 15}
    assert table.loc[["E", "F"]].select_dtypes("number").isna().all(axis=None)
    assert pd.read_csv(tmp_path / "0/overall.csv")["observed"].tolist() == [80]
    assert results[0].metrics.loc["E", "focal_clients"] == 1


def test_the_sites_shown_keep_their_published_bounds(make_sites):
    result = jr.analyze(make_sites(*SHOWN, (1, 40, 500, 4_000)), **OPTIONS)
    columns = ["risk_ratio", "risk_ratio_low", "risk_ratio_chance_high", "p_value"]
    pd.testing.assert_frame_equal(result.public.metrics[columns][:4], result.metrics[columns][:4])


def test_a_search_cannot_recover_counts_from_the_overall_finding(make_sites, tmp_path):
    """The searcher knows every site's clients and area, and three of the six small counts."""
    small = [(6, 50 + i, 2_100 - 61 * i**2, 9_000) for i in range(6)]
    sites = make_sites(*SHOWN, *small)
    result = jr.analyze(sites, method="exact", suppress=11)
    result.save(tmp_path)
    published = pd.read_csv(tmp_path / "overall.csv").iloc[0]
    assert published["sites"] == 10 and published[["observed", "expected"]].isna().all()
    counts = sites.iloc[:, :4].to_numpy(float).T
    known = Sites(sites.index, np.zeros(10, bool), *counts, sample_size=np.full(10, np.inf))
    fits = []
    for guess in product(range(2, 11, 2), repeat=3):
        overall = overall_finding(replace(known, focal_clients=np.r_[counts[0, :7], guess]))
        if np.allclose(rounded_overall(overall), published, equal_nan=True):
            fits.append(guess)
    assert (6, 6, 6) in fits and (np.ptp(fits, axis=0) >= 4).all()


@pytest.mark.parametrize("counts", [[1] * 12, [10] * 12, [5] * 4])
def test_counts_that_their_sum_would_reveal_stay_out_of_it(make_sites, counts):
    small = [(f, 40, 500, 4_000) for f in counts]
    many, few = (
        jr.analyze(make_sites(*SHOWN * k, *small), method="exact", suppress=11).public
        for k in (6, 1)
    )
    assert many.overall["sites"] == many.metrics["risk_ratio_pooled"].count() == 24
    assert few.overall["sites"] == few.metrics["risk_ratio_pooled"].count() == 0


def test_a_count_left_over_between_groups_is_withheld(make_sites):
    sites = make_sites(*SHOWN, f2=[35, 12, 4, 20], F2=1_000)
    groups = {
        "one": {"focal_clients": "focal_clients", "focal_population": "focal_population"},
        "two": {"focal_clients": "f2", "focal_population": "F2"},
    }
    for result in jr.analyze_groups(sites, groups, method="exact", suppress=11).groups.values():
        assert result.public.withheld.tolist() == [True, False, True, False]
        assert result.public.metrics["weighted_risk_ratio"].notna().tolist() == [False, True] * 2


@pytest.mark.filterwarnings("error")
def test_a_report_with_every_site_withheld(make_sites, tmp_path):
    result = jr.analyze(make_sites(*[(5, 9, 500, 4_000)] * 2), **OPTIONS)
    assert "too few sites can be shown" in result.save(tmp_path).read_text()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column", ["focal_clients", "clients", "focal_population"])
@pytest.mark.parametrize("mark", ["<11", "≤ 5", "n<10", "1-10", "*", "S", -9, "-11", -666666666])
def test_a_suppressed_cell_withholds_its_site(make_sites, column, mark):
    sites = make_sites(*SHOWN)
    rest = jr.analyze(sites[1:], method="exact")
    result = jr.analyze(sites.assign(**{column: [mark, *sites[column][1:]]}), method="exact")
    assert result.withheld.tolist() == [True, False, False, False]
    assert result.metrics.iloc[:1].select_dtypes("number").isna().all(axis=None)
    pd.testing.assert_series_equal(result.overall, rest.overall)
    expected = rest.metrics.assign(
        q_value=stats.false_discovery_control([1, *rest.metrics["p_value"]])[1:]
    )
    pd.testing.assert_frame_equal(result.metrics[1:], expected, check_dtype=False)
