from itertools import product

import geweke
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsampler.conditionals import exclusion, hierarchy, latents, regression, reporting
from jaxsampler.kernels import centres, gaps, gibbs, item, sweep


def passes(model, kernel):
    scores = geweke.z_scores(model, kernel, chains=600, steps=15)
    assert np.isfinite(scores).all()
    return np.abs(scores).max() < geweke.limit(scores)


# The kernels share what these cases add, so each runs under one. The long form runs all.
ELSEWHERE = {("skips", "gibbs"), ("probit, skips", "collapsed"), ("covariates", "collapsed")}


@pytest.mark.parametrize(
    ("model", "kernel"),
    [pair for pair in product(geweke.CASES, geweke.KERNELS) if pair not in ELSEWHERE],
)
def test_joint_distribution(model, kernel):
    assert passes(model, kernel)


def test_independent_truncated_normals_are_caught(monkeypatch):
    exact = latents.latent_quantiles

    def independent(uniform, eta, answers, tilt):
        eta = [jnp.minimum(x, 50) for x in eta]
        return [exact(u[None], [x], answers)[0] for u, x in zip(uniform, eta, strict=True)]

    monkeypatch.setattr(latents, "latent_quantiles", independent)
    assert not passes("underreport", "gibbs")


def test_a_wrong_degree_of_freedom_is_caught(monkeypatch):
    exact = regression.bartlett_factor
    monkeypatch.setattr(
        regression, "bartlett_factor", lambda u, df: exact(u, df + (len(u) == geweke.ITEMS))
    )
    assert not passes("probit", "gibbs")


def test_a_collapsed_step_with_a_wrong_prior_mean_is_caught(monkeypatch):
    exact = item.prior_precision
    monkeypatch.setattr(
        item,
        "prior_precision",
        lambda model, state: exact(model, state._replace(level=-2 * state.level)),
    )
    assert not passes("probit", "collapsed")


def test_latents_ranked_under_the_wrong_mean_are_caught(monkeypatch):
    exact = sweep.latent_ranks
    monkeypatch.setattr(
        sweep, "latent_ranks", lambda z, eta, *more: exact(z, [0.7 * x for x in eta], *more)
    )
    assert not passes("probit", "collapsed")


def test_ignoring_what_the_tie_says_of_a_true_answer_is_caught(monkeypatch):
    monkeypatch.setattr(reporting, "tie_odds", lambda steps, *_: jnp.ones_like(steps[0]))
    assert not passes("underreport", "gibbs")


def test_an_item_that_ignores_its_rivals_is_caught(monkeypatch):
    exact = exclusion.restrict

    def free(*given):
        answers, yes, no = exact(*given)
        return answers, yes & False, no

    monkeypatch.setattr(exclusion, "restrict", free)
    assert not passes("probit, skips", "gibbs")


def test_covariates_that_ignore_the_answers_are_caught(monkeypatch):
    exact = gaps.update_values

    def deaf(key, state, model):
        return exact(key, state._replace(precision=0 * state.precision), model)

    monkeypatch.setattr(gaps, "update_values", deaf)
    assert not passes("covariates", "gibbs")


def test_history_that_does_not_scale_with_the_item_is_caught(monkeypatch):
    exact = item.cell_terms

    def unscaled(*given):
        gamma, stretch, growth = exact(*given)
        return gamma, stretch**0, 0 * growth

    monkeypatch.setattr(item, "cell_terms", unscaled)
    assert not passes("underreport", "collapsed")


def test_a_covariance_that_ignores_the_cell_prior_is_caught(monkeypatch):
    monkeypatch.setattr(gibbs, "_cell_prior", lambda *_: jnp.zeros(()))
    assert not passes("other designs", "gibbs")


def test_centres_that_ignore_the_hidden_answers_are_caught(monkeypatch):
    exact = centres.interval_chance
    monkeypatch.setattr(centres, "interval_chance", lambda low, high: exact(low, 0 * high + 1e9))
    assert not passes("underreport", "collapsed")


def test_a_wrong_prior_for_the_shared_effects_is_caught(monkeypatch):
    exact = hierarchy.scale_log_prior
    monkeypatch.setattr(hierarchy, "scale_log_prior", lambda typical: exact(2 * typical))
    assert not passes("other designs", "gibbs")
