"""The model's description, and the coordinates in which its priors are set."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxsampler as js
from jaxsampler.data.spec import specify
from jaxsampler.data.survey import prepare
from jaxsampler.model.build import arrange
from jaxsampler.model.catalogue import describe
from jaxsampler.model.description import Description
from jaxsampler.results.study import Study

RNG = np.random.default_rng(0)
DF = pd.DataFrame(
    {
        "race": RNG.choice(list("abcd"), 200, p=[0.02, 0.18, 0.3, 0.5]),
        "sex": RNG.choice(list("fm"), 200),
        "year": RNG.integers(1990, 2020, 200),
        **dict(zip(["s1", "s2", "old"], RNG.integers(2, size=(3, 200)), strict=True)),
    }
)


def problem_of(formula):
    survey = prepare(DF, specify(DF, ["s1", "s2"], formula, suspect="old"))
    return Study(DF, {"model": "cr-probit"}, survey).problem


def prior_covariances(formula):
    """For each covariate, how independent priors on its columns make the rows' means covary."""
    problem = problem_of(formula)
    description = describe(problem, "cr-probit", js.Prior(), None)
    firsts = np.array(description.design.covariate)
    design = arrange(problem, description).design[: len(firsts)]
    covariances = [design[firsts == t].T @ design[firsts == t] for t in np.unique(firsts)]
    return sorted(covariances, key=lambda covariance: covariance[0] @ DF["year"] ** 2)


@pytest.mark.parametrize(
    "formula",
    ["{race} + year", "{race} * year + I(year**2)", "{sex} * {race}", "{sex} + {sex}:{race}"],
)
def test_no_prior_depends_on_the_reference_level(formula):
    first = formula.format(race="race", sex="sex")
    second = formula.format(race="C(race, ref='d')", sex="C(sex, ref='m')")
    assert_allclose(prior_covariances(first), prior_covariances(second), atol=1e-3)
    scaled = [problem_of(f).design.values for f in (first, second)]
    assert np.abs(scaled[0] @ scaled[0].T - scaled[1] @ scaled[1].T).max() > 1


def test_numbers_keep_their_scaling_and_every_level_gets_a_column():
    problem = problem_of("year + I(year**2) + race")
    design = arrange(problem, describe(problem, "probit", js.Prior(), None)).design
    assert_allclose(np.abs(design[:3]), np.abs(problem.design.values.T[:3]), atol=1e-4)
    levels = pd.get_dummies(DF["race"]).to_numpy()[:, [1, 2, 3, 0]]
    assert_allclose(design[3:].T, (levels - levels.mean(axis=0)) / levels.std(axis=0), atol=1e-4)


def test_the_description_survives_json():
    description = describe(problem_of("race * year"), "cr-probit", js.Prior(), None)
    assert Description.from_json(description.to_json()) == description


def test_the_papers_model_has_none_of_the_new_terms():
    problem = problem_of("race")
    prior = js.Prior(report=js.BlockPrior(effect_scale=0, history_variance=0, tie_scale=0))
    paper, ours = (
        arrange(problem, describe(problem, "cr-probit", p, None)) for p in (prior, js.Prior())
    )
    assert paper.cells is None and paper.tie_centre is None and not paper.prior.effect_scale.any()
    assert ours.cells is not None and ours.tie_centre is not None and ours.prior.effect_scale.any()
    assert (ours.sloped, len(ours.forms)) == (2, 3)


def test_curvature_is_orthonormal_to_the_formula_and_only_beside_a_report_block():
    problem = problem_of("year + race + sex")
    description = describe(problem, "underreport", js.Prior(), None)
    model, rows = arrange(problem, description), description.curved
    assert rows.stop - rows.start == 1 and model.prior.variance[0, rows] > 0
    assert model.prior.variance[1, rows] == model.prior.effect_scale[1, rows] == 0
    assert_allclose(
        model.design @ model.design[rows.start] / len(DF), np.eye(rows.stop)[-1], atol=1e-4
    )
    assert describe(problem, "probit", js.Prior(), None).curvature is None
    straight = js.Prior(js.BlockPrior(curvature_variance=0))
    assert describe(problem, "underreport", straight, None).curvature is None


def test_few_trusted_rows_firm_the_level_only_beside_many_unknowns():
    def level_variance(formula, trusted):
        suspect = np.tile(np.arange(len(DF))[:, None] >= trusted, 2)
        problem = replace(problem_of(formula), suspect=suspect)
        return describe(problem, "underreport", js.Prior(), None).report.prior.level_variance

    assert level_variance("race * year", 8) < 1
    assert level_variance("race * year", 100) == level_variance(None, 8) == 4
