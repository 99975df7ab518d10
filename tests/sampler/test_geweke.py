import geweke
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsampler.conditionals import hierarchy, latents, regression, reporting
from jaxsampler.kernels import collapsed, gibbs, item


def passes(model, kernel):
    scores = geweke.z_scores(model, kernel, chains=600, steps=15)
    assert np.isfinite(scores).all()
    return np.abs(scores).max() < geweke.limit(scores)


@pytest.mark.parametrize("kernel", geweke.KERNELS)
@pytest.mark.parametrize("model", geweke.CASES)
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
    exact = collapsed.latent_ranks
    monkeypatch.setattr(
        collapsed, "latent_ranks", lambda z, eta, *more: exact(z, [0.7 * x for x in eta], *more)
    )
    assert not passes("probit", "collapsed")


@pytest.mark.parametrize("kernel", geweke.KERNELS)
def test_ignoring_what_the_tie_says_of_a_true_answer_is_caught(monkeypatch, kernel):
    exact = reporting.tilt
    monkeypatch.setattr(reporting, "tilt", lambda block, step, *more: exact(block, 0 * step, *more))
    assert not passes("underreport", kernel)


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


def test_a_wrong_prior_for_the_shared_effects_is_caught(monkeypatch):
    exact = hierarchy.scale_log_prior
    monkeypatch.setattr(hierarchy, "scale_log_prior", lambda typical: exact(2 * typical))
    assert not passes("other designs", "gibbs")
