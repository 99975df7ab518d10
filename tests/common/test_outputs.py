import functools
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from jaxsampler import InputError
from jaxsampler.common.outputs import UNFINISHED, inert, output_folder, replacing, write_sheet

NAMES = ("a.csv", "b.csv", "c.csv")
OLD = {"a.csv": "old", "b.csv": "old", "c.csv": "old", "mine.txt": "mine"}
NEW = {"a.csv": "new", "b.csv": "new", "mine.txt": "mine"}


def held(folder):
    return {file.name: file.is_file() and file.read_text() for file in folder.iterdir()}


def fill(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def run(folder, overwrite=True):
    with output_folder(folder, NAMES, overwrite) as staging:
        fill(staging, {"a.csv": "new", "b.csv": "new"})


def before_each_move(monkeypatch, act):
    def watched(move, *args, **kwargs):
        act()
        return move(*args, **kwargs)

    for name in ("replace", "unlink", "rmdir"):
        monkeypatch.setattr(os, name, functools.partial(watched, getattr(os, name)))


def test_earlier_results_are_kept_unless_asked(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv.*--overwrite"):
        run(fill(tmp_path, OLD), overwrite=False)
    with pytest.raises(InputError, match="Cannot write"):
        run(tmp_path / "a.csv")
    with pytest.raises(ValueError, match=r"mine\.txt"), output_folder(tmp_path, NAMES, True) as new:
        fill(new, {"a.csv": "new", "mine.txt": "new"})
    assert held(tmp_path) == OLD
    run(tmp_path)
    assert held(tmp_path) == NEW


def test_a_live_run_holds_its_folder_and_a_killed_one_does_not(tmp_path):
    script = """if True:
        import sys
        from jaxsampler.common.outputs import output_folder, replacing
        with output_folder(sys.argv[1], ["a.csv"]) as new, replacing(sys.argv[2]) as partial:
            (new / "a.csv").write_text("half")
            partial.write_text("half")
            print(flush=True)
            sys.stdin.read()
    """
    out, single = fill(tmp_path / "out", {"mine.txt": "mine"}), tmp_path / "x.npz"
    command = [sys.executable, "-c", script, out, single]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="Another run"):
            run(out)
        with replacing(single) as partial:
            partial.touch()
        assert (tmp_path / f"partial-{other.pid}-x.npz").exists()
        other.kill()
    assert (out / UNFINISHED).exists()
    run(out, overwrite=False)
    with replacing(single) as partial:
        partial.touch()
    assert held(out) == NEW
    assert set(held(tmp_path)) == {"out", "x.npz"}


@pytest.mark.parametrize("earlier", [OLD, {"mine.txt": "mine"}])
def test_a_kill_at_any_step_mixes_nothing_and_is_undone(tmp_path, monkeypatch, earlier):
    out, copies = fill(tmp_path / "out", earlier), []
    with monkeypatch.context() as patch:  # A kill leaves the folder as it is at that moment.
        before_each_move(
            patch, lambda: copies.append(shutil.copytree(out, tmp_path / str(len(copies))))
        )
        run(out)
    undone = 0
    for copy in copies:
        assert not {"old", "new"} <= set(held(copy).values())
        with pytest.raises(ZeroDivisionError), output_folder(copy, ["other.csv"]):
            raise ZeroDivisionError
        assert held(copy) in (earlier, NEW)
        undone += held(copy) == earlier
    assert 3 <= undone < len(copies)


def test_ctrl_c_waits_for_the_swap(tmp_path, monkeypatch):
    fill(tmp_path, OLD)
    move = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *paths: (signal.raise_signal(signal.SIGINT), move(*paths))
    )
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path)
    assert held(tmp_path) == NEW


@pytest.mark.parametrize("failing", range(6))
def test_a_file_that_cannot_be_moved_brings_the_earlier_run_back(tmp_path, monkeypatch, failing):
    fill(tmp_path, OLD)
    move, calls = Path.replace, itertools.count()
    monkeypatch.setattr(
        Path, "replace", lambda *paths: 1 / 0 if next(calls) == failing else move(*paths)
    )
    with pytest.raises(ZeroDivisionError):
        run(tmp_path)
    assert held(tmp_path) == OLD


@pytest.mark.parametrize("dtype", [object, "string", "category", "string[pyarrow]"])
def test_only_formulas_are_made_inert(dtype):
    numbers = ["-1e-5", "-1,5", "+3", "-1,234.5", "-", "-.5", "-1 234,5", "-2.5E+3", "-5%", "a=b"]
    formulas = ["=1+1", "=1+1", "-1+1", " +A1", "@x", "\t1", "-1e5*A1", "-e1"]
    df = pd.DataFrame({"=h": pd.Series([*numbers, *formulas, None], dtype=dtype), "n": -1})
    before = df.copy()
    sheet, changed = inert(df)
    assert sheet["'=h"].dropna().tolist() == numbers + [f"'{cell}" for cell in formulas]
    assert changed == len(formulas) + 1
    pd.testing.assert_frame_equal(df, before)


def test_cells_of_mixed_types_are_made_inert():
    sheet, changed = inert(pd.DataFrame({"x": [[1], "=1", -2]}))
    assert (sheet["x"].tolist(), changed) == ([[1], "'=1", -2], 1)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "x"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(path) as partial:
        partial.write_text("half")
        raise ZeroDivisionError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_formulas_stay_text(tmp_path):
    df = pd.DataFrame({"@x": [-1.5, 2], "t": ["-3", "-1+A1"]}, pd.Index(["=1+1", "b"], name="site"))
    write_sheet(df, tmp_path / "s.csv")
    lines = (tmp_path / "s.csv").read_text().splitlines()
    assert lines == ["site,'@x,t", "'=1+1,-1.5,-3", "b,2.0,'-1+A1"]


@pytest.mark.parametrize(("name", "message"), [("absent/x.csv", "no folder"), ("", "is a folder")])
def test_a_path_that_cannot_be_a_file_is_named(tmp_path, name, message):
    with pytest.raises(InputError, match=message), replacing(tmp_path / name):
        pass
