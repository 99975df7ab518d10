import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsampler as js
from jaxsampler.export import long_table
from jaxsampler.outputs.formats import write_csv, write_parquet

from .fits import DESIGN, ITEMS, messy_fit

# Run as an analyst would, with R's defaults. Each line of output is one pooled estimate.
ROUND_TRIP = """
suppressMessages({library(mice); library(survey)})
imp <- suppressWarnings(as.mids(read.csv(commandArgs(TRUE)[1])))
designs <- lapply(complete(imp, "all"), function(d)
  svydesign(~psu, strata = ~stratum, weights = ~weight, data = d, nest = TRUE))
pooled <- function(formula, family) {
  fits <- lapply(designs, function(d) svyglm(formula, d, family = family, epsilon = 1e-14))
  summary(pool(as.mira(fits), dfcom = fits[[1]]$df.residual))[c("estimate", "std.error", "df")]
}
write.csv(rbind(
  pooled(as.numeric(s1 == "Yes") ~ 1, gaussian()), pooled(as.numeric(s2 == 1) ~ 1, gaussian()),
  pooled(as.numeric(as.logical(s3)) ~ 1, gaussian()), pooled(s4 ~ 1, gaussian()),
  pooled(as.numeric(s1 == "Yes") ~ x1 + x2, quasibinomial())
), row.names = FALSE)
"""


def test_mice_in_r_pools_to_our_estimates(tmp_path):
    probe = ["Rscript", "-e", "library(mice); library(survey)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("R with mice and survey is absent")
    fit = messy_fit()
    fit.export(tmp_path / "long.csv", 5)
    (tmp_path / "pool.R").write_text(ROUND_TRIP)
    done = subprocess.run(
        ["Rscript", "pool.R", "long.csv"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    rates = fit.rates(m=5)
    regression = fit.pool(lambda df: js.survey_logit(df, "s1 ~ x1 + x2", **DESIGN), 5)
    ours = pd.concat([rates, regression])[["estimate", "se", "df"]]
    assert_allclose(pd.read_csv(io.StringIO(done.stdout)), ours, rtol=1e-6)
    assert (rates["estimate"] > rates["recorded"]).all()


def test_block_0_is_empty_exactly_where_an_answer_can_change():
    fit = messy_fit()
    table, survey = long_table(fit, 2), fit.survey
    recorded = [f"{item}_recorded" for item in ITEMS]
    assert table.columns.tolist() == [".imp", ".id", *fit.data.columns, *recorded]
    blocks = [block.reset_index(drop=True) for _, block in table.groupby(".imp")]
    doubtful = (survey.answers < 0) | ((survey.answers == 0) & survey.suspect)
    assert_array_equal(blocks[0][ITEMS].isna(), doubtful)
    for block, completed in zip(blocks[1:], fit.imputations(2), strict=True):
        assert block[".id"].tolist() == list(range(1, 2001))
        assert block[fit.data.columns].to_csv(index=False) == completed.to_csv(index=False)
    for block in blocks:
        assert block[recorded].to_csv(index=False, header=ITEMS) == fit.data[ITEMS].to_csv(
            index=False
        )


def test_the_probit_model_keeps_suspect_answers_in_block_0():
    fit = messy_fit()
    table = long_table(replace(fit, options=fit.options | {"model": "probit"}), 1)
    assert_array_equal(table[ITEMS].isna()[:2000], fit.survey.answers < 0)


@pytest.mark.parametrize(
    ("suffix", "read", "index", "first"),
    [
        (".dta", pyreadstat.read_dta, "mi_m", 0),
        (".sav", pyreadstat.read_sav, "Imputation_", 0),
        (".xpt", pyreadstat.read_xport, "_Imputation_", 1),
    ],
)
def test_other_programs_files_hold_the_same_values(tmp_path, suffix, read, index, first):
    fit, path = messy_fit(), tmp_path / f"long{suffix}"
    with pytest.warns(js.FitWarning, match="'long id' is long_id"):
        fit.export(path, 2)
    table, about = read(str(path))
    assert table[index].unique().tolist() == list(range(first, 3))
    last, truth = table[table[index] == 2], fit.completed(2)[1]
    assert_array_equal(last[["s1", "s3"]], truth[:, [0, 2]])
    assert_array_equal(last["s2"], 2 - truth[:, 1])
    assert_array_equal(last["s4"], np.where(fit.survey.applicable[:, 3], truth[:, 3], np.nan))
    assert_allclose(last["weight"], fit.data["weight"], rtol=1e-14)
    assert last["id"].tolist() == fit.data["id"].tolist()
    assert last["long_id"].tolist() == fit.data["long id"].tolist()
    assert about.column_names_to_labels["long_id"] == "long id"
    if first == 0:
        assert table.loc[table[index] == 0, "s1"].isna().sum() > 1000


def test_parquet_holds_the_long_table(tmp_path):
    messy_fit().export(tmp_path / "long.parquet", 2)
    assert js.read_table(tmp_path / "long.parquet").to_csv() == long_table(messy_fit(), 2).to_csv()


def test_clashing_and_forbidden_names_lose_no_column(tmp_path):
    fit = messy_fit()
    names = ["s1_recorded", "mi_m", "AGE", "in", "1st", "x" * 40, "x" * 41, "é.t"]
    fit = replace(fit, data=fit.data.assign(**{name: k for k, name in enumerate(names)}))
    with pytest.warns(js.FitWarning):
        fit.export(tmp_path / "long.dta", 1)
    table = pd.read_stata(tmp_path / "long.dta")
    added = table.columns[-len(names) - len(ITEMS) : -len(ITEMS)]
    assert table.loc[0, added].tolist() == list(range(len(names)))
    assert table["mi_m"].unique().tolist() == [0, 1]
    assert table["age"][:2000].tolist() == fit.data["age"].tolist()


def test_bad_destinations_are_refused(tmp_path):
    with pytest.raises(js.InputError, match=r"\.csv"):
        messy_fit().export(tmp_path / "long.docx")
    with pytest.raises(js.InputError, match="no folder"):
        messy_fit().export(tmp_path / "absent" / "long.csv")
    with pytest.raises(js.InputError, match="'r'"):
        messy_fit().export(tmp_path / "long.csv", style="r")
    assert not list(tmp_path.iterdir())


def test_formulas_are_inert_in_a_csv_and_exact_in_parquet(tmp_path):
    fit = messy_fit()
    fit = replace(fit, data=fit.data.assign(**{"=head": "=1+1", "dose": "-1e-5"}))
    with pytest.warns(js.FitWarning, match="apostrophe now starts 6,001 cells"):
        fit.export(tmp_path / "long.csv", 2)
    fit.export(tmp_path / "long.parquet", 2)
    sheet = pd.read_csv(tmp_path / "long.csv", dtype=str)
    assert (set(sheet["'=head"]), set(sheet["dose"])) == ({"'=1+1"}, {"-1e-5"})
    assert set(pd.read_parquet(tmp_path / "long.parquet")["=head"]) == {"=1+1"}


def test_parquet_takes_bands_and_arrow_s_categories(tmp_path):
    words = pd.arrays.ArrowExtensionArray(pa.array(["a", None, "b"]).dictionary_encode())
    write_parquet(
        pd.DataFrame({"x": pd.cut([1, 3, np.nan], [0, 2, 4]), "y": words}), tmp_path / "a.parquet"
    )
    cells = js.read_table(tmp_path / "a.parquet").astype(object).fillna("")
    assert cells.to_dict("list") == {"x": ["(0, 2]", "(2, 4]", ""], "y": ["a", "", "b"]}


@pytest.mark.parametrize("rows", [3, 60_000])
def test_a_csv_file_is_what_pandas_would_write(tmp_path, rows):
    days = pd.to_datetime(["2020-01-02", None, "2021-03-04"])
    columns = {
        "a, b": [0.0, -0.0, np.nan],
        "large": [1e22, np.inf, 1e-7],
        "single": np.float32([0.1, 2, np.nan]),
        "integer": [1, -(2**62), 3],
        "bool": [True, False, True],
        "text": ['a "b"', "c,\né", None],
        "mixed": [1, True, 1.0],
        "objects": [[1, 2], b"x", None],
        "days": days,
        "times": days + pd.Timedelta("90min"),
        "zoned": days.tz_localize("UTC"),
        "spans": days - days[0],
        "months": days.to_period("M"),
        "levels": pd.Categorical([1, None, 2]),
        "bins": pd.cut([1, np.nan, 3], 2),
        "sparse": pd.arrays.SparseArray([0.5, np.nan, 1]),
        "sparse integers": pd.arrays.SparseArray([0, 0, 1]),
        "lists": pd.array([[1], None, [2, 3]], pd.ArrowDtype(pa.list_(pa.int64()))),
    }
    kinds = ["Int8", "Float64", "Float32", "boolean", "int64[pyarrow]", "double[pyarrow]"]
    columns |= {kind: pd.array([1, None, 0], kind) for kind in kinds}
    table = pd.DataFrame(columns).iloc[np.arange(rows) % 3].reset_index(drop=True)
    write_csv(table, tmp_path / "a.csv")
    header, _, body = table[:3].to_csv(index=False).encode().partition(b"\n")
    assert (tmp_path / "a.csv").read_bytes() == header + b"\n" + body * (rows // 3)
