import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxsampler as js
from jaxsampler.cli import app, main
from jaxsampler.fits import fitting
from jaxsampler.run import driver

RESULTS = {"fit.npz", "summary.csv", "rates.csv", "imputations.csv", "report.html"}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def impute(run, df):
    df.to_csv("survey.csv", index=False)

    def impute(*args, file="survey.csv"):
        model = ["--items", "s1,s2", "--covariates", "x1 + x2 + x3", "--out", "out"]
        return run("impute", file, *model, "--num-chains=4", "--num-warmup=100", *args)

    return impute


@pytest.fixture
def brief(monkeypatch):
    """A report without the plots, which take most of a small run's time."""
    monkeypatch.setattr(js.Fit, "report", lambda fit, path, *_, **__: path.write_text(fit.verdict))


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr(driver, "sample", lambda *_: pytest.fail("Sampling began."))


def test_a_spreadsheet_s_file_gives_the_draws_of_the_clean_frame(impute, run, corrected, tmp_path):
    df = corrected.data.copy()
    df["id"] = np.resize(["00123", "123456789012345678", "1.50", "NA", " =1+1 "], len(df))
    df["s1"] = df["s1"].astype(object).map({1: "Yes", 0: " no"}).fillna("n/a")
    df["s2"] = (2 - df["s2"]).fillna(98)
    text = df.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (tmp_path / "messy.csv").write_bytes(f"\ufeffWave 1\r\n\r\n{text};;\r\n".encode())
    status, printed, notes = impute(
        *["--suspect", "old == 1", "--cluster", "psu", "--strata", "stratum", "--weight", "weight"],
        *["--yes", "s2=1", "--no", "s2=2", "--missing", "98", "--composite", "[red]any=s1,s2"],
        *["--num-samples=100", "--imputations=3", "--format=stata"],
        file="messy.csv",
    )
    assert status == 3
    assert printed.startswith("Population rates")
    assert "[red]any" in printed
    assert corrected.verdict in printed
    assert corrected.check().hidden[0] in printed and "The prior, more than the data" in printed
    assert "Note: Skipped 1 row(s) above the header" in notes
    assert {path.name for path in (tmp_path / "out").iterdir()} == RESULTS | {"imputations.dta"}
    np.testing.assert_array_equal(js.load("out/fit.npz").draws["coef"], corrected.draws["coef"])
    rates = pd.read_csv("out/rates.csv", index_col="item")
    np.testing.assert_allclose(rates["estimate"][:2], corrected.rates()["estimate"])

    long = pd.read_csv("out/imputations.csv", dtype=str, keep_default_na=False)
    assert list(long.columns[: 2 + df.shape[1]]) == [".imp", ".id", *df.columns]
    assert long["id"].tolist() == df["id"].replace(" =1+1 ", "' =1+1 ").tolist() * 4
    assert "Note: In imputations.csv, an apostrophe now starts 240 cells" in notes
    last = long[long[".imp"] == "3"]
    expected = corrected.completed(3)[2]
    np.testing.assert_array_equal(
        last[["s1", "s2"]], np.where(expected, ["Yes", "1"], [" no", "2"])
    )

    assert run("check", "out", "--by", "stratum")[0] == 3
    assert "stratum" in (tmp_path / "out" / "check.html").read_text(encoding="utf-8")
    assert run("check", "out/fit.npz")[0] == 2


def test_a_parquet_file_s_index_is_written_back(impute, df):
    df.set_index("psu").to_parquet("survey.parquet")
    impute("--num-samples=100", "--imputations=2", file="survey.parquet")
    assert pd.read_csv("out/imputations.csv")["psu"].tolist() == df["psu"].tolist() * 3


def test_earlier_results_are_replaced_only_when_asked(impute, tmp_path):
    (tmp_path / "out").mkdir()
    earlier = tmp_path / "out" / "summary.csv"
    earlier.write_text("earlier")
    status, _, error = impute()
    assert (status, earlier.read_text()) == (2, "earlier")
    assert "--overwrite" in error
    assert impute("--overwrite")[0] == 0
    assert earlier.read_text().startswith("quantity,mean,sd")


def test_the_input_is_never_replaced(impute, tmp_path, no_sampling):
    (tmp_path / "survey.csv").rename(tmp_path / "rates.csv")
    status, _, error = impute("--out=.", "--overwrite", file="rates.csv")
    assert status == 2
    assert "would replace the input" in error


def test_the_fit_survives_a_later_failure(impute, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left")

    monkeypatch.setattr(js.Fit, "export", full_disk)
    assert impute("--num-samples=100")[0] == 2
    assert list(contents("out")) == ["fit.npz"]
    assert js.load("out/fit.npz").items == ["s1", "s2"]


def test_a_second_run_on_a_busy_folder_is_refused(impute, brief, monkeypatch):
    sample, second = driver.sample, []

    def with_a_rival(*args):
        monkeypatch.setattr(driver, "sample", sample)
        second.extend(impute("--num-samples=100", "--seed=1", "--overwrite"))
        return sample(*args)

    monkeypatch.setattr(driver, "sample", with_a_rival)
    impute("--num-samples=100")
    assert second[0] == 2 and "Another run" in second[2]
    assert js.load("out/fit.npz").settings.seed == 0


def test_ctrl_c_in_an_overwrite_keeps_the_old_results_and_the_new_fit(
    impute, run, brief, monkeypatch
):
    def ctrl_c(*_, **__):
        raise KeyboardInterrupt

    impute("--num-samples=100", "--format=stata")
    earlier = contents("out")
    with monkeypatch.context() as patch:
        patch.setattr(js.Fit, "report", ctrl_c)
        status, printed, _ = impute("--num-samples=100", "--seed=1", "--overwrite")
    assert status == 130 and "jaxsampler extend" in printed
    now = contents("out")
    assert now.pop("rescued.npz") and now == earlier

    assert run("extend", "out", "--num-samples=20")[0] == 2
    assert run("extend", "out", "--num-samples=20", "--overwrite")[0] in (0, 3)
    assert set(contents("out")) == RESULTS
    longer = js.load("out/fit.npz")
    assert (longer.settings.seed, longer.draws["coef"].shape[1]) == (1, 120)
    rates = pd.read_csv("out/rates.csv")
    np.testing.assert_allclose(rates["estimate"], longer.rates()["estimate"])


def test_a_killed_command_can_be_repeated(run, plain, brief):
    plain.save("saved.npz")
    args = ["extend", "saved.npz", "--out=out", "--num-samples=5"]
    script = (
        "import os, jaxsampler as js; from jaxsampler.cli import main\n"
        "js.Fit.extend, js.Fit.report = lambda fit, **_: fit, lambda *_, **__: os._exit(9)\n"
        "main()"
    )
    assert subprocess.run([sys.executable, "-c", script, *args]).returncode == 9
    assert list(Path("out").rglob("imputations.csv")) and not RESULTS & set(contents("out"))
    assert run(*args)[0] in (0, 3)
    assert {path.name for path in Path("out").rglob("*")} == RESULTS


def test_ctrl_c_saves_the_finished_groups_for_extend(impute, run, grouped, ctrl_c, brief):
    grouped.data.to_parquet("sites.parquet", index=False)
    ctrl_c("site = a", 20)
    assert impute("--num-samples=100", "--by=site", file="sites.parquet")[0] == 130
    assert not contents("out")
    begun = ctrl_c("site = b", 20)
    status, printed, _ = impute("--num-samples=100", "--by=site", file="sites.parquet")
    assert status == 130 and "1 of 2 groups" in printed
    assert list(contents("out")) == ["fit.npz"]
    begun.clear()
    assert run("extend", "out")[0] in (0, 3)
    assert begun == ["site = b"] and set(contents("out")) == RESULTS
    np.testing.assert_array_equal(js.load("out/fit.npz").completed(), grouped.completed())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--weight", "wieght"], "Did you mean 'weight'"),
        (["--check-by", "stratun"], "Did you mean 'stratum'"),
        (["--items", "s1,stratum"], "--yes, --no, --missing"),
        (["--covariates", "x1 +"], "Cannot read the covariates"),
        (["--suspect", "old = 1"], "Compare with =="),
        (["--suspect", "old", "--suspect", "x2"], "given twice for all items"),
        (["--suspect", "x1: old"], "not among the items"),
        (["--sensitivity", "60%,80%"], "Write it like"),
        (["--sensitivity", "s1=0.6,0.8"], "nothing identifies under-reporting of 's2'"),
        (["--overreported", "s1"], "no row is suspect"),
        (["--suspect", "s1 == 1 or x1 > 0"], "more often than comparable trusted rows"),
        (["--not-applicable-where", "s1 == 0"], "Write it like"),
        (["--composite", "any=s1,old"], "only items"),
        (["--prior", "use.slope=1"], "slope_variance"),
        (["--prior", "use.slope_variance=wide"], "takes a number"),
        (["--num-samples=5", "--imputations=50"], "can keep only 20"),
        (["--out", "survey.csv"], "Cannot write in the folder"),
        (["--format", "excel"], "excel"),
    ],
)
def test_mistakes_are_caught_before_sampling(impute, no_sampling, args, message):
    status, _, error = impute(*args)
    assert status == 2
    assert message in error


@pytest.mark.parametrize(
    "args",
    [["--model=logit"], ["--model=underreport"], ["--num-chains=0"], ["--kernel=nuts"]],
)
def test_bad_settings_are_bad_input(impute, args):
    status, _, error = impute(*args)
    assert status == 2
    assert error.startswith("Error: ")


def test_the_designs_reach_the_fit(impute, monkeypatch):
    def stop(df, **options):
        raise js.InputError(repr({name: options[name] for name in wanted}))

    wanted = {
        "suspect": {"s1": "old", "s2": "x3 > 0 or x2 == 'a:b'"},
        "sensitivity": {"s1": [0.5, 0.7], "s2": [0.6, 0.8]},
        "overreported": ["s2"],
        "report_covariates": "x2",
    }
    monkeypatch.setattr(fitting, "fit", stop)
    _, _, error = impute(
        *["--suspect", "S2: x3 > 0 or x2 == 'a:b'", "--suspect", "old", "--overreported", "s2"],
        *["--sensitivity", "s1=0.5,0.7", "--sensitivity", "0.6,0.8", "--report-covariates", "x2"],
    )
    assert repr(wanted) in error


def test_every_argument_of_fit_has_an_option():
    arguments = set(inspect.signature(js.fit).parameters) - {"df"}
    assert arguments <= set(inspect.signature(app.impute).parameters)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "jaxsampler", "impute", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"jax", "numpy", "pandas", "matplotlib"}


def test_the_demo_recovers_the_true_rates(run, tmp_path):
    status, printed, _ = run("demo", "--out", "demo", "--no-progress")
    assert status == 0
    assert {path.name for path in (tmp_path / "demo").iterdir()} == RESULTS | {"survey.csv"}
    rates, survey = pd.read_csv("demo/rates.csv", index_col="item"), pd.read_csv("demo/survey.csv")
    true = survey.filter(like="true_").assign(any=lambda answers: answers.any(axis=1))
    truth = pd.Series(np.average(true.astype(float), 0, survey["weight"]), rates.index)
    assert "any, x2 = 1" in printed and "Suspect rows hid" in printed
    assert all(f"{rate:.1%}" in printed for rate in truth)
    old = survey.query("old == 1 and x2 == 1")
    told, due = (old["weight"] @ old.filter(regex=name) for name in (r"^s\d", "^true_"))
    assert f"{1 - told.sum() / due.sum():.0%} where x2 = 1" in printed
    assert ((rates["estimate"] - truth).abs() < 3.5 * rates["se"]).all()
    assert ((rates["estimate"] - truth).abs().sum()) < (rates["recorded"] - truth).abs().sum()
