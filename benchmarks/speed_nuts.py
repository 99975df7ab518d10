"""One chain of NumPyro's NUTS on the multivariate probit model, for `speed.py`.

The model is the exact GHK form: each latent is the quantile, within the half line that its answer
allows, of a free parameter. It has every advantage that we know how to give: normal rather than
logistic free parameters, none for the last item, our own polynomial tails with closed-form
derivatives, our compiler options, and a start and mass matrix from item-wise probit fits.
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import NUTS, init_to_value
from scipy import special, stats

from jaxsampler.model.prior import defaults
from jaxsampler.numerics.tails import DENSITY_AT_ZERO, scaled_tail, tail_quantile

NUM_WARMUP = 100


def _cdf(x):
    """Return `Φ(x)`, `Φ(−x)` and the density."""
    bell = jnp.exp(-0.5 * jnp.minimum(x * x, 80))
    small = scaled_tail(jnp.abs(x)) * bell
    sides = jnp.where(x < 0, small, 1 - small), jnp.where(x < 0, 1 - small, small)
    return *sides, DENSITY_AT_ZERO * bell


def _below_forward(free, bound):
    (u, not_u, du), (p, not_p, dp) = _cdf(free), _cdf(bound)
    left, right = u * p, not_u + u * not_p
    size = tail_quantile(jnp.log(jnp.minimum(left, right)))
    stretch = jnp.exp(0.5 * size * size) / DENSITY_AT_ZERO
    slopes = du * p * stretch, u * dp * stretch, dp / p
    return (jnp.where(left < right, -size, size), jnp.log(p)), slopes


@jax.custom_vjp
def below(free, bound):
    """Return the `z < bound` with `Φ(z) = Φ(free) Φ(bound)`, and `log Φ(bound)`."""
    return _below_forward(free, bound)[0]


below.defvjp(_below_forward, lambda s, g: (g[0] * s[0], g[0] * s[1] + g[1] * s[2]))


def model(design, signs, prior_sd):
    items, rows = signs.shape
    coef = numpyro.sample("coef", dist.Normal(0, prior_sd).expand((items, len(design))))
    lower = numpyro.sample("lower", dist.LKJCholesky(items))
    free = numpyro.sample("free", dist.Normal().expand((items - 1, rows)))
    scale = jnp.diag(lower)[:, None]
    mean, weights = (coef / scale) @ design, lower / scale

    def item(centres, inputs):
        j, own, sign, column = inputs
        z, log_chance = below(own, sign * centres[j])
        return centres - column[:, None] * (sign * z), log_chance.sum()

    steps = jnp.arange(items - 1), free, signs[:-1], weights.T[:-1]
    centres, parts = jax.lax.scan(item, mean, steps)
    numpyro.factor("answers", parts.sum() + below(0 * mean[0], signs[-1] * centres[-1])[1].sum())


def first_guess(design, signs, prior_sd):
    """Return starting values, and rough variances of the unconstrained parameters."""
    coef, variance = np.zeros((2, len(signs), len(design)))
    coef[:, 0] = special.ndtri(((signs > 0).sum(axis=1) + 0.5) / (signs.shape[1] + 1))
    for _ in range(6):
        eta = signs * (coef @ design)
        right, wrong = (np.exp(stats.norm.logpdf(x) - special.log_ndtr(x)) for x in (eta, -eta))
        score, weight = signs * right, right * wrong
        for j in range(len(signs)):
            inverse = np.linalg.inv((design * weight[j]) @ design.T + np.diag(prior_sd**-2))
            coef[j] += inverse @ (design @ score[j] - coef[j] / prior_sd**2)
            variance[j] = np.diag(inverse)
    corr = (score @ score.T) / np.maximum(score**2 @ score.T**2, weight @ weight.T)
    np.fill_diagonal(corr, 1)
    while np.linalg.eigvalsh(corr)[0] < 0.1:
        corr = 0.95 * corr + 0.05 * np.eye(len(corr))
    information = np.sqrt((score**2 @ score.T**2) * (weight @ weight.T)) + len(signs)
    pairs = 1 / information[np.tril_indices(len(signs), -1)]
    free = np.ones((len(signs) - 1) * signs.shape[1])
    values = {"coef": coef, "lower": np.linalg.cholesky(corr)}
    return values, np.concatenate([variance.ravel(), free, pairs])


def run(file, items, covariates, seed, budget, out):
    """Sample for `budget` seconds. Save the identified draws, and when each iteration ended."""
    df = pd.read_csv(file)
    x = df[covariates].to_numpy(float)
    centre, sd = x.mean(axis=0), x.std(axis=0)
    design = np.vstack([np.ones(len(df)), ((x - centre) / sd).T])
    signs = 2.0 * df[items].to_numpy().T - 1
    use = defaults(df[items].to_numpy(), len(covariates)).use
    prior_sd = np.sqrt([use.intercept_variance] + [use.slope_variance] * len(covariates))
    values, variances = first_guess(design, signs, prior_sd)
    values["free"] = np.random.default_rng(seed).normal(size=(len(items) - 1, len(df)))

    began = time.perf_counter()
    data, values, variances = jax.tree.map(
        jnp.asarray, ((design, signs, prior_sd), values, variances)
    )
    kernel = NUTS(
        model,
        step_size=0.1,
        inverse_mass_matrix=variances,
        # A short warm-up estimates the mass worse than the first guess does.
        adapt_mass_matrix=False,
        target_accept_prob=0.7,
        max_tree_depth=7,
        init_strategy=init_to_value(values=values),
    )
    state = jax.jit(lambda key: kernel.init(key, NUM_WARMUP, None, data, {}))(jax.random.key(seed))

    def iterate(state, data):
        state = kernel.sample(state, data, {})
        lower = dist.biject_to(dist.constraints.corr_cholesky)(state.z["lower"])
        return state, (state.z["coef"], (lower @ lower.T)[np.triu_indices(len(items), 1)])

    lowered = jax.jit(iterate).lower(state, data)
    on_cpu = jax.default_backend() == "cpu"
    iterate = lowered.compile({"xla_cpu_prefer_vector_width": 512} if on_cpu else None)
    compile_seconds = time.perf_counter() - began

    draws, times, steps, began = [], [0.0], [], time.perf_counter()
    while times[-1] < budget:
        state, draw = iterate(state, data)
        coef, corr = jax.device_get(draw)
        slopes = coef[:, 1:] / sd
        draws.append(np.concatenate([coef[:, 0] - slopes @ centre, slopes.ravel(), corr]))
        steps.append(int(state.num_steps))
        times.append(time.perf_counter() - began)
    np.savez(out, draws=draws, times=times, steps=steps, warmup=NUM_WARMUP, compile=compile_seconds)


if __name__ == "__main__":
    run(**json.loads(sys.argv[1]))
