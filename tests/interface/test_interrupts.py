"""Ctrl-C in a fit with `by` stops it all, and loses no draw."""

import numpy as np
import pytest

import jaxsampler as js

pytestmark = pytest.mark.filterwarnings("ignore::jaxsampler.ConvergenceWarning")


@pytest.mark.parametrize(("label", "iteration"), [("a", 130), ("b", 20), ("b", 130)])
def test_an_interrupted_fit_is_finished_later(fit, grouped, ctrl_c, tmp_path, label, iteration):
    begun = ctrl_c(f"site = {label}", iteration)
    with pytest.raises(KeyboardInterrupt) as caught:
        fit(grouped.data, by="site")
    assert list(caught.value.groups) == (["a"] if label == "b" else [])
    assert begun == ["site = a", "site = b"][: 1 + (label == "b")]

    caught.value.fit.save(tmp_path / "fit.npz")
    stopped = js.load(tmp_path / "fit.npz")
    assert not stopped.finished and not stopped.converged
    if stopped.groups["b"].sampled is None:
        with pytest.raises(js.InputError, match=r"fit\.extend"):
            stopped.rates()
    with pytest.raises(js.InputError, match="Finish it first"):
        stopped.extend(10)

    begun.clear()
    whole = stopped.extend(progress=False)
    assert begun == ["site = a", "site = b"][label == "b" :]
    assert whole.finished and whole.options == grouped.options
    for name, group in grouped.groups.items():
        np.testing.assert_array_equal(whole.groups[name].draws["coef"], group.draws["coef"])


def test_an_interrupted_extension_is_finished_later(grouped, ctrl_c):
    expected = grouped.extend(60, progress=False)
    begun = ctrl_c("site = a", 201)
    with pytest.raises(KeyboardInterrupt) as caught:
        grouped.extend(60, progress=False)
    assert begun == ["site = a"]
    assert 100 < caught.value.fit.groups["a"].draws["coef"].shape[1] < 160
    whole = caught.value.fit.extend(progress=False)
    for name, group in expected.groups.items():
        np.testing.assert_array_equal(whole.groups[name].draws["coef"], group.draws["coef"])
