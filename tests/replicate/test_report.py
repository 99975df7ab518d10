import re

import pandas as pd
import pytest
from matplotlib.figure import Figure

import jaxreplicate as jr
from jaxreplicate.report.page import render_report

NAMES = ["<script>document.title='x'</script>", "=1+1", r"$\broken$", "診療所"]


def open_report(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_names_stay_text(make_sites, tmp_path, browser_page):
    sites = make_sites(*[(9, 10, 100, 1_000)] * 4, site=NAMES)
    open_report(browser_page, jr.analyze(sites, method="exact").save(tmp_path))
    assert browser_page.locator("script").count() == 0
    assert sorted(browser_page.locator("ul.solid b").all_inner_texts()) == sorted(NAMES)
    for name in ("metrics", "ranks", "check"):
        assert pd.read_csv(tmp_path / f"{name}.csv")["site"][1] == "'=1+1"
    assert pd.read_csv(tmp_path / "tables.csv").columns[2] == "'=1+1"


def test_findings_come_first_and_the_call_reproduces_them(published, tmp_path, browser_page):
    browser_page.set_viewport_size({"width": 400, "height": 800})
    open_report(browser_page, published.save(tmp_path))
    assert browser_page.locator("h2").first.inner_text() == "Findings"
    solid = published.metrics.query("discovery").sort_values("p_value").index.tolist()
    assert browser_page.locator("ul.solid b").all_inner_texts() == solid
    again = eval(browser_page.inner_text("#call"), {"jr": jr, "sites": jr.simulate_sites()})
    pd.testing.assert_frame_equal(again.metrics, published.metrics)


def test_many_sites_make_a_short_page(tmp_path, browser_page):
    result = jr.analyze(jr.simulate_sites(1_500), method="exact")
    open_report(browser_page, result.save(tmp_path))
    assert browser_page.locator("table.sites:visible tbody tr").count() == 1_500
    assert browser_page.evaluate("document.body.scrollHeight") < 7_000


def test_a_report_with_nothing_defined(make_sites, tmp_path):
    page = jr.analyze(make_sites((0, 0, 0, 0)), method="exact").save(tmp_path).read_text()
    assert "no site could be tested" in page and "0 of 1 site could be tested" in page


def test_plots_draw_on_the_given_axes(published):
    axes = Figure().subplots(3)
    assert jr.plot_bounds(published, "risk_ratio", axes[0]) is axes[0]
    order = [label.get_text() for label in axes[0].get_yticklabels()]
    assert published.metrics.loc[order, "risk_ratio"].is_monotonic_increasing and len(order) == 35
    assert jr.plot_ranks(published, ax=axes[1]).collections[0].get_array().max() == 100
    drawn = jr.plot_check(published, axes[2]).lines[1].get_ydata()
    assert list(drawn) == published.check["share_ratio"].tolist()
    with pytest.raises(jr.InputError, match="risk_ratio"):
        jr.plot_bounds(published, "risk")


@pytest.mark.parametrize(
    ("rows", "colour", "words"),
    [
        ([(2, 20, 200, 1_000)] * 35, "warn", "0.44 times as high for Black residents"),
        ([(1, 5, 200, 1_000)] * 3, "unclear", "No clear answer"),
        ([(200, 1_000, 20_000, 100_000)] * 3, "good", "Close to proportional overall"),
        ([(k, 1_000, 20_000, 100_000) for k in (100, 300)], "unclear", "not at every site"),
        ([(0, 20, 200, 1_000)] * 3, "warn", "Under-representation"),
        ([(9, 9, 200, 1_000)] * 3, "warn", "or more"),
    ],
)
def test_only_a_precise_equality_is_green(make_sites, rows, colour, words):
    sites = make_sites(*rows, site=range(len(rows)))
    page = render_report({"": jr.analyze(sites, method="exact", focal_label="Black residents")})
    kind, text = re.search(r'class="headline (\w+)">(.*?)</p>\s*<figure>', page).groups()
    assert kind == colour and words in text
    assert ("show small counts" in page) == (rows[0][0] in (1, 2, 9))


def test_the_summarys_lists_never_overlap(make_sites, tmp_path, browser_page):
    sites = make_sites(*[(k, 100, 300, 1_000) for k in range(10, 80, 10)])
    open_report(
        browser_page, jr.analyze(sites, method="exact", focal_label=NAMES[0]).save(tmp_path)
    )
    ends = [browser_page.locator(f".{x} td.site").all_inner_texts() for x in ("highest", "lowest")]
    assert ends == [list("GFE"), list("ABC")]
    assert NAMES[0] in browser_page.inner_text(".headline")
    assert "flag" not in browser_page.inner_text(".findings")
