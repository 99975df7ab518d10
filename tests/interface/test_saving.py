import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import ndtr

import jaxsampler as js
from jaxsampler.data import survey

pytestmark = pytest.mark.filterwarnings("ignore::jaxsampler.ConvergenceWarning")


@pytest.mark.parametrize("name", ["corrected", "grouped"])
def test_a_loaded_fit_predicts_and_extends_like_the_original(request, tmp_path, name):
    fit = request.getfixturevalue(name)
    fit.save(tmp_path / "saved")
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]
    loaded = js.load(tmp_path / "saved")
    assert (loaded.options, loaded.notes, loaded.verdict) == (fit.options, fit.notes, fit.verdict)
    pd.testing.assert_frame_equal(loaded.data, fit.data)
    pd.testing.assert_frame_equal(loaded.predict(), fit.predict())
    pd.testing.assert_frame_equal(loaded.imputations(2)[1], fit.imputations(2)[1])
    longer = loaded.extend(50, progress=False)
    pd.testing.assert_frame_equal(longer.summary(), fit.extend(50, progress=False).summary())
    assert all(part.draws["rate"].shape[1] == 150 for part in longer.groups.values() or [longer])


def test_a_failed_save_keeps_the_earlier_file(plain, tmp_path, monkeypatch):
    def full_disk(file, **_):
        file.write(b"half")
        raise OSError

    (tmp_path / "fit.npz").write_text("earlier")
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError):
        plain.save(tmp_path / "fit.npz")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_edited_files_are_refused_and_run_nothing(plain, tmp_path):
    path, marker = tmp_path / "fit.npz", tmp_path / "marker"
    plain.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    manifest = json.loads(arrays["manifest"].tobytes())

    def edited(**changes):
        return {"manifest": np.frombuffer(json.dumps(manifest | changes).encode(), np.uint8)}

    formula = f"I(open({str(marker)!r}, 'w'))"
    parts = json.loads(json.dumps(manifest["parts"]))
    parts[0]["reading"]["fields"]["factors"]["value"][0].update(text=formula, is_column=False)
    for change, message in [
        (edited(format=99), "format 99.*Upgrade"),
        (edited(parts=parts), "only functions"),
        (edited(options=manifest["options"] | {"suspect": formula}), "only functions"),
        ({"run0/completed": np.array([Touch(marker)])}, "damaged"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(js.InputError, match=message):
            js.load(path)
    assert not marker.exists()

    for content in (path.read_bytes()[:5000], b"", b"a,b\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(js.InputError, match="damaged, or is not a fit"):
            js.load(path)


def test_a_fit_saved_in_format_1_still_loads():
    """The file is from version 0.1.0, on simulated data. Never write it again."""
    fit = js.load(Path(__file__).with_name("format_1.npz"))
    df = fit.data
    assert (fit.model, fit.items, df.index.name) == ("cr-probit", ["s1", "s2"], "id")
    assert set(fit.imputations(2)[1]["s1"]) == {"Yes", "No"}
    mean = fit.summary().loc["coef[x1, s2]", "mean"]
    assert mean == pytest.approx(fit.draws["coef"][:, :, 1, 1].mean())

    filled = df["x1"].fillna(df["x1"].mean())
    x = np.column_stack([filled**0, filled, df["x2"] == "b", df["x1"].isna(), np.log(df["weight"])])
    draws = {name: values.astype(float) for name, values in fit.draws.items()}
    use = ndtr(x @ draws["coef"] / np.sqrt(1 + draws["cluster_sd"][:, :, None] ** 2))
    expected = (ndtr(draws["gate_mean"][:, :, None]) * use).mean(axis=(0, 1))
    np.testing.assert_allclose(fit.predict(), expected, atol=1e-5)

    longer = fit.extend(3, progress=False)
    count = fit.draws["coef"].shape[1]
    np.testing.assert_array_equal(longer.draws["coef"][:, :count], fit.draws["coef"])
    assert longer.draws["coef"].shape[1] == count + 3 and np.isfinite(longer.draws["coef"]).all()


def rewrite_format_1(path, change):
    with np.load(Path(__file__).with_name("format_1.npz")) as file:
        arrays = dict(file)
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, arrays)
    np.savez(path, **arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})
    return path


def test_format_1_is_refused_if_its_terms_cannot_be_learnt_again(tmp_path):
    path = rewrite_format_1(tmp_path / "fit.npz", lambda m, _: m["options"].update(covariates="x1"))
    with pytest.raises(js.InputError, match="do not match"):
        js.load(path)


def test_an_arrow_dictionary_that_format_1_saved_loads(tmp_path):
    rows = len(js.load(Path(__file__).with_name("format_1.npz")).data)
    cells = np.resize(["north", "south"], rows).tolist()

    def add_column(manifest, arrays):
        file, column = io.BytesIO(), pa.array(cells).dictionary_encode()
        pd.DataFrame({"values": pd.arrays.ArrowExtensionArray(column)}).to_feather(file)
        arrays["data/extra"] = np.frombuffer(file.getvalue(), np.uint8)
        names = js.load(Path(__file__).with_name("format_1.npz")).data.columns
        manifest["data"]["labels"]["levels"] = [{"cells": [*names, "extra"]}]
        manifest["data"]["columns"].append({"arrow": "data/extra"})

    fit = js.load(rewrite_format_1(tmp_path / "fit.npz", add_column))
    assert fit.data["extra"].tolist() == cells


@pytest.mark.filterwarnings("ignore::jaxsampler.FitWarning")
@pytest.mark.parametrize("name", ["gate_and_gaps", "groups_and_skips"])
def test_released_fits_keep_their_results_and_their_uses(shared, tmp_path, name):
    released = js.load(shared / "released" / f"{name}.npz")
    expected = json.loads((shared / "released" / f"{name}.json").read_text())
    released.save(tmp_path / "again.npz")
    again = js.load(tmp_path / "again.npz")
    for fit in (released, again):
        np.testing.assert_allclose(fit.rates()["estimate"], expected["rates"], rtol=1e-12)
        np.testing.assert_allclose(fit.summary()["mean"], expected["summary_means"], atol=1e-6)
        assert fit.completed().sum(axis=(1, 2)).tolist() == expected["yes_in_each_imputation"]
    pd.testing.assert_frame_equal(again.predict(), released.predict())
    assert again.predict().stack().between(0, 1).all()
    assert f"{expected['rates'][0]:.1%}" in again.report()
    assert not again.follows_order and again.options["sensitivity"] == {}
    again.export(tmp_path / "long.csv")
    assert len(pd.read_csv(tmp_path / "long.csv")) == 7 * len(again.data)
    for before, after in zip(released.parts, again.extend(3, progress=False).parts, strict=True):
        np.testing.assert_array_equal(after.draws["coef"][:, :-3], before.draws["coef"])
        assert np.isfinite(after.draws["coef"]).all()
        assert "report_extra_coef" not in after.draws


def test_loading_learns_nothing_again(fit, tmp_path, monkeypatch):
    df = js.simulate(rows=300, items=2).data.assign(site=["b", "a"] * 150)
    df["band"], df["s1"] = pd.cut(df["x3"], 2), df["s1"].map({1: "Yes", 0: "No"})
    df.loc[::9, ["x1", "band", "s1"]] = None
    formula = "bs(x1, 4) + poly(x3, 2) + scale(x3):band + C(x2, ref=1)"
    saved = fit(df, covariates=formula, weight="weight", by="site", num_warmup=5, num_samples=5)
    saved.save(tmp_path / "fit.npz")

    def with_other_codings(*args):
        answers, coding = read_answers(*args)
        return answers, type(coding)(coding.yes, coding.no)

    read_answers = survey.read_answers
    monkeypatch.setattr(survey, "read_answers", with_other_codings)
    monkeypatch.setattr(survey, "learn_design", lambda *_: pytest.fail("It was learnt again."))
    loaded = js.load(tmp_path / "fit.npz")
    assert [(n, n.rows) for n in loaded.notes] == [(n, n.rows) for n in saved.notes] != []
    for ours, theirs in zip([loaded, *loaded.parts], [saved, *saved.parts], strict=True):
        assert ours.terms == theirs.terms
        np.testing.assert_array_equal(ours.survey.design, theirs.survey.design)
        states = [
            [e.expression.learnt for e in f.survey.recipe.predictors.encodings.values()]
            for f in (ours, theirs)
        ]
        np.testing.assert_equal(*states)
    pd.testing.assert_frame_equal(loaded.predict(df[:7]), saved.predict(df[:7]))
    pd.testing.assert_frame_equal(loaded.imputations(1)[0], saved.imputations(1)[0])
