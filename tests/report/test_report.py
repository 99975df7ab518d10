import json
import re
from dataclasses import replace
from functools import cache

import matplotlib
import numpy as np
import pandas as pd
import pytest

import jaxsampler as js
from jaxsampler.checks.partition import Partition
from jaxsampler.checks.suite import Checks
from jaxsampler.outputs.report.page import render_report

from ..analysis.fits import DESIGN, ITEMS, plain_fit, quiet_fit, survey

SCRIPT = "<script>document.title='run'</script>"
MATHS = r"$\nonsense{$"


@cache
def awkward_fit():
    """Markup and mathematics in names, people's names, and a town of three."""
    df = survey().rename(columns={"s1": SCRIPT, "s2": MATHS})
    df["name"] = [f"Person{k:04d}" for k in range(len(df))]
    df["town"] = df["region"].replace({"west": "<img src=x>", "south": "a $b$ 東京"})
    df.loc[:2, "town"] = "Tinyville"
    df.loc[0, "weight"] = 98.7654
    return quiet_fit(df, [SCRIPT, MATHS, "s3", "s4"], "x1 + x2", suspect="old", **DESIGN)


@pytest.fixture(scope="module")
def page():
    with matplotlib.rc_context({"text.usetex": True}):
        return awkward_fit().report(by="town", composites={"<b>late</b>": ["s3", "s4"]})


def text_of(html):
    return re.sub(r"<style>.*</style>|<[^>]+>", " ", html, flags=re.DOTALL)


def test_in_a_browser(page, browser_page, tmp_path):
    (path := tmp_path / "report.html").write_text(page, encoding="utf-8")
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.goto(path.as_uri())
    fit = awkward_fit()

    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert browser_page.title() == "Imputation report"
    assert browser_page.locator("script, b").count() == 0
    assert browser_page.locator("section").first.get_attribute("id") == "verdict"
    assert browser_page.locator("#verdict p").first.inner_text() == fit.verdict
    row = fit.rates().loc[SCRIPT]
    shown = browser_page.locator("#headline tbody tr").first.locator("th, td").all_inner_texts()
    assert shown[:5] == [
        SCRIPT,
        *(f"{row[c]:.1%}" for c in ("recorded", "estimate", "low", "high")),
    ]
    images = browser_page.evaluate("[...document.images].map(i => [i.naturalWidth, i.alt])")
    assert len(images) == 7
    assert all(width > 0 and alt for width, alt in images)
    assert json.loads(browser_page.locator("#options").inner_text()) == fit.options

    browser_page.set_viewport_size({"width": 375, "height": 700})
    assert browser_page.evaluate("document.documentElement.scrollWidth") <= 375


def test_no_respondent_can_be_picked_out(page):
    text = text_of(page)
    assert not re.search(r"Person\d|Tinyville|98\.7|\bnan\b", text)
    assert "town: other levels" in text
    assert "Person" not in text_of(awkward_fit().report(by="name"))


def test_earlier_checks_save_work_and_change_nothing(page, monkeypatch):
    fit, composites = awkward_fit(), {"<b>late</b>": ["s3", "s4"]}
    earlier = fit.check(composites=composites)
    assert earlier.findings and earlier.hidden
    other = fit.check()
    other.reuse(earlier)
    assert other.hidden is earlier.hidden and other.scan is not earlier.scan

    monkeypatch.delattr("jaxsampler.checks.replication._simulate")
    monkeypatch.delattr("jaxsampler.checks.suite.scan")
    assert fit.report(by="town", composites=composites, checks=earlier) == page
    with pytest.raises(js.InputError, match="same fit"):
        plain_fit().report(checks=earlier)


def test_a_small_subgroup_cannot_be_found_by_subtraction():
    partition = Partition(np.repeat([0, 1, 2], [50, 3, 30]), ["a", "b", "c"])
    merged = partition.merge_small([], 10, "other")
    assert merged.labels == ["a", "other"]
    assert np.bincount(merged.codes).tolist() == [50, 33]


def test_an_item_that_few_answered_is_withheld():
    fit = plain_fit()
    answers, applicable = fit.survey.answers.copy(), fit.survey.applicable.copy()
    answers[9:, 3], applicable[9:, 3] = -1, False
    fit = replace(fit, survey=replace(fit.survey, answers=answers, applicable=applicable))
    checks = Checks(fit, min_rows=10)
    for table in (checks.rates, checks.comparison, checks.simple_and_weighted):
        figures = table.loc["all"].select_dtypes(float)
        assert figures.loc["s4"].isna().all()
        assert figures.loc["s3"].notna().all()
    assert "s4" not in checks.predictive.index.get_level_values("statistic")


@pytest.mark.parametrize("converged", [True, False])
def test_the_verdict_warns_only_after_a_failure(converged):
    fit = plain_fit()
    fit = replace(fit, sampled=replace(fit.run, converged=converged))
    rates = fit.rates()
    most = (rates["estimate"] - rates["recorded"]).idxmax()
    priors = js.checks.prior_sensitivity(fit, {})
    page = render_report(fit, sensitivity=priors)
    verdict = page.partition('id="verdict"')[2].partition("</section>")[0]
    assert ('class="bad"' in verdict) != converged
    assert f"{most} moved most, from {rates.at[most, 'recorded']:.1%}" in verdict
    assert "as fitted" in page


def test_one_item_five_rows_and_no_design():
    fit = quiet_fit(pd.DataFrame({"a": [1, 0, None, 0, 0]}), ["a"])
    text = text_of(fit.report())
    assert "rates are withheld" in text
    assert "Trusted against imputed" not in text
    assert 0 < fit.rates().at["a", "low"] < fit.rates().at["a", "high"] < 1
    assert "reproduces" in repr(fit.check())
    with pytest.raises(js.InputError, match="no suspect rows"):
        _ = fit.check().comparison


def test_a_gated_fit_by_group():
    df = survey(model="cr-probit").assign(half=np.tile(["p", "q"], 1000))
    fit = quiet_fit(df, ITEMS[:3], suspect="old", by="half", model="cr-probit", kernel="gibbs")
    page = fit.report()
    assert all(f"<h3>half = {label}</h3>" in page for label in "pq")
    assert f"{fit.rates(by='half').at[('q', 's1'), 'estimate']:.1%}" in page
    items = fit.check().predictive.xs("item", level="kind").loc["suspect"]
    assert items["observed"].between(items["low"], items["high"]).all()


def test_the_notebook_summary_is_a_fragment_with_the_rates(browser_page):
    fit = awkward_fit()
    html = fit._repr_html_()
    assert "<style" not in html
    browser_page.set_content(html)
    assert browser_page.locator("script").count() == 0
    assert browser_page.locator("tbody th").all_inner_texts() == fit.items
    assert f"{fit.rates().at['s3', 'estimate']:.1%}" in browser_page.inner_text("table")
