import pandas as pd
import pytest

from jaxsampler import InputError
from jaxsampler.common.outputs import claim_folder, replacing, write_sheet


def test_earlier_results_are_kept_unless_asked(tmp_path):
    folder = claim_folder(tmp_path / "a" / "b", ["x.csv"], False)
    (folder / "x.csv").write_text("old")
    with pytest.raises(InputError, match=r"x\.csv.*--overwrite"):
        claim_folder(folder, ["x.csv"], False)
    assert claim_folder(folder, ["x.csv"], True) == folder
    with pytest.raises(InputError, match="Cannot write"):
        claim_folder(folder / "x.csv", [], True)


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
