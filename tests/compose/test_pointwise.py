from types import SimpleNamespace

import numpy as np
import pytest

import jaxsampler as js
from jaxsampler.model.build import block_names
from jaxsampler.results.posterior import pointwise
from jaxsampler.run.records import Problem

ANSWERS = np.array([[0, 0, 0], [0, 1, 0], [1, 1, 1], [0, -1, 1], [-1, 0, 0]] * 2, np.int8)
X = np.linspace(8, 12, len(ANSWERS))
SUSPECT = np.arange(len(ANSWERS)) < 5


def made_up(rng, model):
    """Two draws of every parameter, with a covariate whose own units are far from standard."""
    draws, loadings = {}, {}
    for block in block_names(model, model != "probit"):
        prefix = "" if block == "use" else f"{block}_"
        root = rng.normal(0.5, 1, (1, 2, 3, 5))
        root /= np.linalg.norm(root, axis=3, keepdims=True)
        draws[f"{prefix}corr"] = root @ root.swapaxes(2, 3)
        level, slope = rng.normal(0.4, 0.3, (2, 1, 2, 3))
        if block == "gate":
            draws["gate_mean"] = level
        else:
            draws[f"{prefix}coef"] = np.stack([level - 5 * slope, slope / 2], axis=2)
            loadings[block] = rng.normal(0, 0.6, (1, 2, 2, 3))
    return SimpleNamespace(draws=draws, loadings=loadings)


def brute_force(rng, run, draw, count):
    """Simulate respondents from new clusters, and count those who give each row's answers."""
    said = np.ones((count, *ANSWERS.shape), bool)
    for block, prefix in [("use", ""), ("report", "report_"), ("gate", "gate_")]:
        own = {
            name.removeprefix(prefix): x[0, draw]
            for name, x in run.draws.items()
            if name.startswith(prefix)
        }
        if not own:
            continue
        noise = rng.multivariate_normal(np.zeros(3), own["corr"], count)
        if block != "gate":
            noise += rng.normal(size=(count, 2)) @ run.loadings[block][0, draw]
        mean = own["mean"] if block == "gate" else own["coef"][0] + X[:, None] * own["coef"][1]
        said &= (mean + noise[:, None] > 0) | (~SUSPECT[:, None] & (block == "report"))
    return ((said == ANSWERS) | (ANSWERS < 0)).all(axis=2).mean(axis=0)


@pytest.mark.parametrize("model", ["probit", "underreport", "cr-probit"])
def test_it_matches_brute_force(model, monkeypatch):
    rng, count, points = np.random.default_rng(0), 200_000, 2**14
    # A few rows a batch, and a last batch that is short.
    monkeypatch.setattr(pointwise, "_VALUES_AT_ONCE", {"cpu": 28 * points})
    run = made_up(rng, model)
    problem = Problem(
        answers=ANSWERS,
        applicable=ANSWERS >= 0,
        design=np.column_stack([np.ones(len(X)), (X - 10) / 2]),
        to_original=np.array([[1, -5], [0, 0.5]]),
        weight=np.ones(len(X)),
        suspect=None if model == "probit" else SUSPECT,
        cluster=None,
        items=("a", "b", "c"),
        terms=("Intercept", "x"),
    )
    found = np.exp(pointwise.pointwise_log_likelihood(run, problem, model, slice(None), points)[0])
    expected = [brute_force(rng, run, draw, count) for draw in range(2)]
    np.testing.assert_array_less(np.abs(found - expected), 4.5 * np.sqrt(found / count) + 1 / count)


@pytest.mark.filterwarnings("ignore:Group half")
def test_a_fit_by_groups_gives_each_a_thinned_tree():
    df = js.simulate(80, items=2, covariates=0, missing_share=0.01).data.assign(half=[0, 1] * 40)
    df.loc[[4, 7], ["s1", "s2"]] = None
    with pytest.warns(js.ConvergenceWarning):
        fit = js.fit(
            df,
            ["s1", "s2"],
            by="half",
            kernel="gibbs",
            num_chains=2,
            num_warmup=20,
            num_samples=30,
            progress=False,
        )
    tree = fit.to_datatree(log_likelihood=True, max_draws=20)
    for label, empty in [("0", 2), ("1", 3)]:
        values = tree[label]["log_likelihood"]["answers"]
        assert values.dims == ("chain", "draw", "row")
        assert list(values["draw"]) == list(tree[label]["posterior"]["draw"]) == [*range(0, 30, 3)]
        assert set(range(40)) - set(values["row"].values) == {empty}
        assert (values < 0).all()
    with pytest.raises(js.InputError, match="max_draws is 1"):
        fit.to_datatree(log_likelihood=True, max_draws=1)
