"""Run each example, and hold what it found against an answer worked out another way."""

import runpy
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
from scipy import optimize, special, stats

from jaxsampler.run.diagnostics import diagnose

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def both_below(a, b, rho):
    """The bivariate normal CDF, by integrating its density along the correlation."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    a, b, top = (np.asarray(x)[..., None] for x in (a, b, np.arcsin(rho)))
    angle = top * (nodes + 1) / 2
    height = np.exp(-(a * a + b * b - 2 * a * b * np.sin(angle)) / (2 * np.cos(angle) ** 2))
    return (special.ndtr(a) * special.ndtr(b))[..., 0] + (top * height) @ weights / (4 * np.pi)


def exact_log_likelihood(answers, mean, rho):
    """The log probability of two answers, NaN for missing."""
    sign = np.nan_to_num(2 * answers - 1)
    bound = np.where(sign == 0, 30, sign * mean)
    chance = both_below(bound[..., 0], bound[..., 1], rho * sign.prod(axis=-1))
    return np.log(np.maximum(chance, 1e-300))


def mode(log_density, start):
    """Return the mode, and the SDs of the normal that fits there."""
    best = optimize.minimize(lambda x: -log_density(x), start).x
    gradient = lambda x: optimize.approx_fprime(x, log_density, 1e-5)  # noqa: E731
    return best, np.sqrt(np.diag(np.linalg.inv(-optimize.approx_fprime(best, gradient, 1e-4))))


def z_score(draws, expected):
    """The distance of the mean of (chain, draw, ...) from `expected`, in Monte Carlo errors."""
    error = draws.std(axis=(0, 1)) / np.sqrt(diagnose(draws)["ess_bulk"])
    return np.abs(draws.mean(axis=(0, 1)) - expected) / error


def test_numpyro_mcmc_tunes_and_matches_the_posterior_on_a_grid():
    names = run("numpyro_mcmc")
    patterns, counts = np.unique(names["df"][["s1", "s2"]], axis=0, return_counts=True)
    axis = np.linspace(-1.4, 0.2, 41)
    grid = np.stack(np.meshgrid(axis, axis - 0.7, np.linspace(-0.5, 0.97, 50)), -1).reshape(-1, 3)
    mean, rho = grid[:, :2], grid[:, 2]
    log_posterior = exact_log_likelihood(patterns, mean[:, None], rho[:, None]) @ counts
    # The default prior: a uniform correlation, and intercepts N(0, 6.25 R).
    square = (mean**2).sum(axis=1) - 2 * rho * mean.prod(axis=1)
    log_posterior -= 0.5 * (np.log(1 - rho**2) + square / (6.25 * (1 - rho**2)))
    weights = special.softmax(log_posterior)
    draws = names["draws"]
    found = np.concatenate([draws["coef"][:, :, 0, 0], draws["corr"][:, :, 0, 0, 1:]], axis=2)
    centre = weights @ grid
    assert z_score(found, centre).max() < 4.5
    assert z_score((found - centre) ** 2, weights @ (grid - centre) ** 2).max() < 4.5
    assert not names["mcmc"].last_state.tuning.climbing.any()
    assert names["mcmc"].get_extra_fields()["acceptance_rate"].mean() > 0.5
    np.testing.assert_array_equal(az.from_numpyro(names["mcmc"]).posterior["corr"], draws["corr"])


def test_each_data_set_under_vmap_gets_its_own_posterior():
    names = run("many_data_sets")
    draws = names["draws"]
    for k, df in enumerate(names["surveys"]):
        answers, design = df[["s1", "s2"]].to_numpy(), names["to_model"](df).design.T
        np.testing.assert_allclose(draws.rate[k].mean(axis=0), answers.mean(axis=0), rtol=1e-4)
        best, sd = mode(
            lambda x, y=answers, d=design: exact_log_likelihood(
                y, d @ x[:4].reshape(2, 2), np.tanh(x[4])
            ).sum(),
            np.zeros(5),
        )
        coef = np.asarray(draws.coef[k, :, 0, :2]).reshape(-1, 4)
        found = np.column_stack([coef, np.arctanh(draws.corr[k, :, 0, 0, 1])])
        # Priors and clusters move the posterior from the likelihood's mode by under one SD.
        np.testing.assert_array_less(np.abs(found.mean(axis=0) - best), sd)
        np.testing.assert_allclose(found.std(axis=0), sd, rtol=0.4)


def test_numpyro_likelihood_matches_the_exact_one():
    names = run("numpyro_likelihood")
    x, answers, draws = names["x"], names["answers"], names["draws"]

    def log_posterior(p):
        prior = stats.norm.logpdf(p[:3], scale=[2, 2, 1]).sum() + np.log(1 - np.tanh(p[3]) ** 2)
        return prior + exact_log_likelihood(answers, p[:2] + p[2] * x[:, None], np.tanh(p[3])).sum()

    best, _ = mode(log_posterior, np.zeros(4))
    rho = np.arctanh(draws["lower"][:, 1, 0])
    assert z_score(np.column_stack([draws["intercept"], draws["slope"], rho])[None], best).max() < 5


def test_the_first_look_is_close_to_the_exact_maximum():
    names = run("first_look")
    df, estimate = names["df"], names["estimate"]
    answers = df[["s1", "s2"]].to_numpy(float, na_value=np.nan)
    design = np.column_stack([np.ones(len(df)), df[["x1", "x2"]]])
    best, sd = mode(
        lambda x: exact_log_likelihood(answers, design @ x[:6].reshape(3, 2), np.tanh(x[6])).sum(),
        np.zeros(7),
    )
    found = [*estimate.coef.to_numpy().ravel(), np.arctanh(estimate.corr.loc["s1", "s2"])]
    np.testing.assert_array_less(np.abs(found - best), sd / 4)
    assert list(estimate.coef.index) == ["Intercept", "x1", "x2"]


def covers(coef, truth):
    coef = np.asarray(coef)
    assert coef.std(axis=0).max() < 0.15
    np.testing.assert_array_less(np.abs(coef.mean(axis=0) - truth), 4 * coef.std(axis=0))


def test_the_hierarchical_prior_recovers_the_truth():
    names = run("hierarchical_prior")
    covers(names["coef"], names["truth"])


def test_hmc_gibbs_shrinks_the_idle_term():
    names = run("numpyro_gibbs")
    covers(names["coef"], names["truth"])
    scale = np.asarray(names["draws"]["scale"])
    assert np.quantile(scale[:, 2], 0.95) < np.quantile(scale[:, :2], 0.05)


def test_arviz_reads_the_fit():
    names = run("arviz_comparison")
    panels = [ax for ax in plt.gcf().axes if ax.lines]
    plt.close("all")
    assert "coef[x1, s2]" in names["summary"].index
    assert sum(len(ax.lines) for ax in panels) >= 6 * 10
    assert names["comparison"].index[0] == "x1"
    loo = names["loo"]
    assert loo.pareto_k.max() < 0.7
    # Six coefficients and three correlations. With the latents held fixed it would be hundreds.
    assert 6 < (loo.p if hasattr(loo, "p") else loo.p_loo) < 12
