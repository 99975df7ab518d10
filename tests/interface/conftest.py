"""Each new array shape costs a compile, so these tests share two: `plain` and `corrected`."""

import warnings

import pytest

import jaxsampler as js
from jaxsampler.run.progress import Bar


@pytest.fixture(scope="session")
def quick():
    return {"num_chains": 4, "num_warmup": 100, "num_samples": 100, "progress": False}


@pytest.fixture(scope="session")
def fit(quick):
    """`js.fit` with a short run and no warnings; `fit.notes` has them."""

    def fit(df, items=("s1", "s2"), covariates="x1 + x2 + x3", **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", js.FitWarning)
            return js.fit(df, items, covariates, **quick | options)

    return fit


@pytest.fixture
def df():
    return js.simulate(rows=300, items=2).data


@pytest.fixture(scope="session")
def plain(fit):
    return fit(js.simulate(rows=300, items=2).data)


@pytest.fixture(scope="session")
def corrected(fit):
    df = js.simulate(rows=300, items=2, missing_share=0.1).data
    return fit(df, suspect="old", cluster="psu", strata="stratum", weight="weight")


@pytest.fixture(scope="session")
def grouped(fit):
    """Two groups of `plain`'s shape, interleaved. In "b" the first item is mostly "yes"."""
    df = js.simulate(rows=600, items=2, missing_share=0.1).data
    df["site"] = ["b", "a"] * 300
    df["s1"] = df["s1"].where(df["site"] == "a", 1 - df["s1"])
    return fit(df.set_axis(df.index[::-1] // 2), by="site")


@pytest.fixture
def ctrl_c(monkeypatch):
    """Press Ctrl-C once, when the run of a label has passed an iteration. Lists the runs begun."""

    def arm(label, iteration):
        begun, pressed = [], []
        begin, show = Bar.__init__, Bar.show

        def noting(bar, name, *more):
            begun.append(name)
            begin(bar, name, *more)

        def pressing(bar, stage, done, *more):
            if begun[-1] == label and done >= iteration and not pressed:
                pressed.append(True)
                raise KeyboardInterrupt
            show(bar, stage, done, *more)

        monkeypatch.setattr(Bar, "__init__", noting)
        monkeypatch.setattr(Bar, "show", pressing)
        return begun

    return arm
