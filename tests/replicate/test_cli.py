import ast
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import jaxreplicate as jr
from jaxreplicate.cli import app
from jaxsampler.common.command import run
from jaxsampler.common.labels import spell_out
from jaxsampler.common.outputs import output_folder
from jaxsampler.common.tables import read_table

EXPECTED = ["check.csv", "metrics.csv", "overall.csv", "ranks.csv", "report.html", "tables.csv"]
FROM_CENSUS = "analyze s.csv --census acs.csv --focal-population B1_001 --population B1_001"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, and return its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        with pytest.raises(SystemExit) as stop:
            run(app, shlex.split(line))
        return stop.value.code, "".join(capsys.readouterr())

    return call


def test_help_loads_nothing_heavy():
    code = "import sys, jaxreplicate.cli; print({'jax', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_version(cli):
    assert cli("--version") == (0, f"jaxreplicate {jr.__version__}\n")


def test_demo_is_reproduced_by_the_command_in_its_report(cli, tmp_path, browser_page):
    assert cli("demo --out .")[0] == 0
    assert sorted(p.name for p in tmp_path.iterdir()) == sorted([*EXPECTED, "sites.csv"])
    assert pd.read_csv("tables.csv", index_col="table").shape == (10_000, 35)
    browser_page.goto((tmp_path / "report.html").as_uri())
    command = browser_page.inner_text("#command").removeprefix("jaxreplicate ")
    assert cli(f"{command} --out again")[0] == 0
    assert (tmp_path / "again/metrics.csv").read_text() == (tmp_path / "metrics.csv").read_text()
    status, said = cli("demo --out .")
    assert status == 2 and "--overwrite" in said


def test_new_york_suspensions(cli, shared):
    black, white = "black_student_suspension_total", "white_student_suspension_total"
    status, _ = cli(
        f"analyze {shared}/census/nyc_school_suspensions.csv --site SCHID --method exact --out out "
        f"--focal-clients {black} --clients {black}+{white} "
        "--focal-population black_student_pop --population black_student_pop+white_student_pop"
    )
    table = pd.read_csv("out/metrics.csv", index_col="site")
    assert (status, len(table), table["clients"].sum()) == (0, 1590, 2358 + 284)
    assert table.loc[2878, "risk_ratio"] == pytest.approx((38 / 300) / (16 / 1275))
    assert table.loc[2878, "discovery"]
    overall = pd.read_csv("out/overall.csv").iloc[0].round(1)
    assert [overall["observed"], *overall.filter(like="risk_ratio")] == [2358, 4.4, 3.8, 5.1]
    assert table["undefined_reason"].str.contains("no clients").sum() == 1000


def test_two_groups_from_a_census_file(cli, tmp_path):
    (tmp_path / "acs.csv").write_text(
        "GEO_ID,B1_001E,B1_001M,B1_002E,B1_002M,B1_003E,B1_003M\n"
        "0500000US01001,9000,*****,900,30,2000,50\n0500000US01003,4000,*****,800,40,100,20\n"
    )
    (tmp_path / "areas.csv").write_text("site;geoid;share\n007;01001;\n007;01003;0,5\nB;01003;1\n")
    (tmp_path / "sites.csv").write_text("Clients, 2024\n\nSite,Clients,x,y\nB,30,9,2\n007,20,5,5\n")
    status, said = cli(
        "analyze sites.csv --census acs.csv --areas areas.csv --population B1_001 --out out "
        "--focal-clients x --focal-population B1_002 --focal-clients y --focal-population B1_003 "
        "--top 1 --scenario ten=10,0 --num-tables 30"
    )
    assert status == 0 and "Skipped 1 row(s) above the header" in said
    table = pd.read_csv("out/metrics.csv", dtype={"site": str})
    assert table[["group", "site", "focal_population", "population"]].to_numpy().tolist() == [
        ["x", "B", 800, 4000],
        ["x", "007", 1300, 11000],
        ["y", "B", 100, 4000],
        ["y", "007", 2050, 11000],
    ]
    targets = 1.645 * pd.read_csv("out/check.csv")["target_se"]
    np.testing.assert_allclose(targets, [40, np.hypot(30, 20), 20, np.hypot(50, 10)])
    assert set(pd.read_csv("out/ranks.csv")["scenario"]) == {"unadjusted", "ten"}
    assert list(pd.read_csv("out/tables.csv")) == ["table", "x: B", "x: 007", "y: B", "y: 007"]


def test_the_papers_job_from_census_files(cli, shared, tmp_path):
    (tmp_path / "a.csv").write_text("site,geoid\nCook,17031\nAutauga,01001\n")
    (tmp_path / "s.csv").write_text(
        "site,focal_clients,clients,staff\nCook,20,50,3\nAutauga,4,30,7\n"
    )
    files = [f"--census {shared}/census/acs_api_b01001{x}_no_margins.json" for x in ("b", "")]
    job = f"analyze s.csv {' '.join(files)} --areas a.csv --num-tables 30 --out out --overwrite "
    job += "--focal-population B01001B_006:010+B01001B_021:025 --population "
    assert "--b published" in cli(f"{job} B01001_006:012+B01001_030:036")[1]
    status, said = cli(f"{job} B01001_006:012+B01001_030:036 --b published")
    assert status == 0 and "ages" not in said
    assert pd.read_csv("out/metrics.csv").iloc[0, 3:5].tolist() == [337_861, 1_490_085]
    assert "Female: 30 to 34 years" in (tmp_path / "out/report.html").read_text()
    said = cli(f"{job} B01001_006:010+B01001_030:034 --b published --suppress 11")[1]
    assert "covers ages 15 to 34, but the total covers ages 15 to 24" in said
    areas = pd.read_csv("out/areas.csv")
    assert areas["site"].tolist() == ["Cook"] and "staff" not in areas


def test_a_held_folder_stops_every_command(cli, make_sites, tmp_path):
    make_sites((1, 2, 30, 40)).to_csv("s.csv", index=False)
    with output_folder("o", []):
        for line in ("demo", "analyze s.csv --b 1", "gvf s.csv --estimate clients --moe clients"):
            assert "Another run" in cli(f"{line} --out o --overwrite")[1]
        with pytest.raises(jr.InputError, match="Another run"):
            jr.analyze(pd.read_csv("s.csv"), method="exact").save("o")
    assert not list((tmp_path / "o").iterdir())


def test_gvf_leaves_a_state_out_of_its_tracts(cli, shared, tmp_path):
    status, said = cli(
        f"gvf {shared}/census/acs_b03002_miami_dade.csv --variable B03002_004 --out o"
    )
    assert status == 0 and "Only the tract rows" in said
    assert pd.read_csv("o/gvf.csv")["estimate"].max() < 20_000
    assert (tmp_path / "o/gvf.png").read_bytes().startswith(b"\x89PNG")


def test_gvf_on_two_columns(cli, tmp_path):
    (tmp_path / "t.csv").write_text("x;m\n100;32,9\n400;65,8\n")
    assert cli("gvf t.csv --estimate x --moe m")[1].startswith("b = 4.0000, from 2 estimates")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyze absent.csv --b 1", "There is no file"),
        ("analyze s.csv", "Say how precise"),
        ("analyze s.csv --b ten", "b is 'ten'"),
        ("analyze s.csv --b 1 --site sight", "Did you mean 'site'"),
        ("analyze s.csv --b 1 --top five", "Write it like 5,10"),
        ("analyze s.csv --b 1 --scenario x=1", "Scenario 'x'"),
        (
            "analyze s.csv --b 1 --focal-clients a --focal-clients b",
            "once for each of the 2 groups",
        ),
        ("analyze s.csv --census s.csv", "--areas"),
        (f"{FROM_CENSUS} --areas spare.csv", "'a', which is not one of the sites"),
        (f"{FROM_CENSUS} --areas short.csv", "'A' has no service area"),
        (f"{FROM_CENSUS} --areas areas.csv --out . --overwrite", "would replace the input"),
        ("gvf s.csv --estimate clients", "both --estimate and --moe"),
        ("demo --seed -1", "seed is -1"),
    ],
)
def test_mistakes_end_in_one_message(cli, make_sites, tmp_path, line, message):
    (tmp_path / "acs.csv").write_text("GEO_ID,B1_001E,B1_001M\n01,5,1\n02,5,1\n")
    (tmp_path / "spare.csv").write_text("site,geoid\nA,01\na,02\n")
    (tmp_path / "short.csv").write_text("site,geoid\nB,01\n")
    make_sites((1, 2, 30, 40)).to_csv("s.csv", index=False)
    status, said = cli(line)
    assert status == 2 and message in said and said.count("\n") == 1


@pytest.mark.parametrize("page", ["replicated-tables.md", "census.md"])
def test_the_commands_in_the_docs(cli, tmp_path, page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    for name, content in re.findall(r'Path\("(.+?)"\)\.write_text\((".+?")\)\n', text, re.DOTALL):
        (tmp_path / name).write_text(ast.literal_eval(content))
    commands = re.findall(r"^jaxreplicate (.+)", text.replace("\\\n", ""), re.MULTILINE)
    for table in ("B01001", "B01001B"):
        header = ",".join(f"{table}_{line:03}E" for line in range(1, 50))
        rows = "".join(f"0500000US{county}{',900' * 49}\n" for county in ("01001", "01003"))
        with zipfile.ZipFile(f"{table}.zip", "w") as archive:
            archive.writestr("Data.csv", f"GEO_ID,{header}\n{rows}")
    assert {cli(command)[0] for command in commands} == {0}


def test_a_labelled_or_missing_code_is_never_a_count(cli):
    sites = jr.simulate_sites().iloc[:6].reset_index(drop=True)
    sites.loc[0, "focal_clients"] = 99
    pyreadstat.write_sav(sites, "s.sav", missing_ranges={"focal_clients": [99]})
    status, said = cli("analyze s.sav --focal-moe focal_moe")
    assert status == 2 and "gives no number" in said
    pyreadstat.write_sav(
        sites, "s.sav", variable_value_labels={"focal_clients": {99: "Suppressed"}}
    )
    assert spell_out(read_table("s.sav"))["focal_clients"][0] == "Suppressed"
    status, said = cli("analyze s.sav --sheet Sites")
    assert status == 2 and "no sheet 'Sites'" in said
