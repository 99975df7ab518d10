"""A few sweeps of each model at the stated limits, in a process that is killed if it hangs."""

import subprocess
import sys

import pytest

from jaxsampler.data.limits import MAX_ITEMS, MAX_TERMS

SCRIPT = """
import sys, warnings
import numpy as np
import jaxsampler as js

warnings.simplefilter("ignore")
model, (rows, items, covariates, clusters) = sys.argv[1], map(int, sys.argv[2:])
df = js.simulate(rows, items, covariates, model=model, clusters=clusters).data
fit = js.fit(
    df, list(df.filter(regex=r"^s\\d")), list(df.filter(regex=r"^x\\d")), model=model,
    suspect=None if model == "probit" else "old", cluster="psu",
    num_chains=2, num_warmup=1, num_samples=3, progress=False,
)
assert all(np.isfinite(draws).all() for draws in fit.draws.values())
assert (fit.draws["coef"][:, 0] != fit.draws["coef"][:, 1]).any()
"""
SHAPES = {
    "items": (300, MAX_ITEMS, 2, 10),
    "terms": (700, 2, MAX_TERMS, 10),
    "clusters": (26_000, 5, 2, 25_000),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("model", ["probit", "underreport", "cr-probit"])
def test_the_run_ends(model, shape):
    command = [sys.executable, "-c", SCRIPT, model, *map(str, SHAPES[shape])]
    subprocess.run(command, check=True, timeout=240)
