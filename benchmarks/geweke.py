"""Geweke's joint-distribution test of every model under both kernels.

    python benchmarks/geweke.py [--chains 4000] [--steps 200]

Each chain starts from an exact draw of parameters, latents and answers, made with SciPy. It then
alternates sweeps of the kernel with fresh data given its parameters. If the kernel is right, every
state is again such a draw. Chains are independent, so the z-scores need no autocorrelation.
"""

import argparse
import sys

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import jaxsampler as js
from jaxsampler.kernels import tuning
from jaxsampler.kernels.algorithm import step
from jaxsampler.model.arrays import MAX_INFLATION, MAX_SLOPE_SCALE, State

MODELS = ("probit", "underreport", "cr-probit")
KERNELS = ("gibbs", "collapsed")
ROWS, ITEMS, CLUSTERS, RANK = 14, 3, 4, 2
# Weak and off centre, so that every term of every conditional matters.
PRIOR = js.Prior(
    use=js.BlockPrior(1, 0, 0.3, 0, 0.8, 0.4, 0.7, 0.5),
    report=js.BlockPrior(5, 0.5, 0.6, 0.4, 0.3, 0.3, 0, 0.4),
    gate=js.BlockPrior(12, 0.7, 0.7, 0, 0.2, slope_spread=0.9),
)


def small_model(name):
    """A model with clusters, suspect rows and missing answers. Observed answers are redrawn."""
    rng = np.random.default_rng(0)
    return js.build_model(
        np.where(rng.random((ROWS, ITEMS)) < 0.15, -1, 0),
        np.column_stack([np.ones(ROWS), rng.normal(size=(ROWS, 2))]),
        model=name,
        suspect=np.arange(ROWS) % 3 > 0,
        cluster=np.minimum(np.arange(ROWS) // 3, CLUSTERS - 1),
        cluster_rank=RANK,
        prior=PRIOR,
    )


def draw_parameters(rng, model, count):
    """Draw `count` states from the prior, with latents left at 0."""
    blocks = []
    for df, scale, variance, level_mean, level_variance, spread in zip(*model.prior, strict=True):
        covariance = stats.invwishart(float(df), scale).rvs(2 * count, random_state=rng)
        precision = np.linalg.inv(covariance)
        allowed = np.einsum("cjj,cjj->cj", covariance, precision).max(axis=1) < MAX_INFLATION
        covariance, precision = covariance[allowed][:count], precision[allowed][:count]
        level = level_mean + np.sqrt(level_variance) * rng.normal(size=count)
        tau = 1 / rng.gamma(spread**-2, spread**2, 2 * count) if spread else np.ones(count)
        tau = tau[tau < MAX_SLOPE_SCALE][:count]
        variances = np.tile(variance, (count, 1))
        variances[:, 1 : len(model.design)] *= tau[:, None]
        coef = np.sqrt(variances)[:, :, None] * rng.normal(size=(count, len(variance), ITEMS))
        coef = coef @ np.linalg.cholesky(covariance).swapaxes(1, 2)
        coef[:, 0] += level[:, None]
        factors = rng.normal(size=(count, RANK, CLUSTERS))
        latents = np.zeros((count, ITEMS, ROWS))
        blocks.append(State(latents, coef, covariance, precision, factors, level, tau))
    return jax.tree.map(lambda *x: jnp.asarray(np.stack(x, axis=1)), *blocks)


def means(state, model):
    design = jnp.broadcast_to(model.design, (len(state.coef), *model.design.shape))
    predictors = jnp.concatenate([design, state.factors[:, :, model.clusters.codes]], axis=1)
    return jnp.einsum("kpj,kpn->kjn", state.coef, predictors, precision="highest")


def draw_data(key, state, model):
    """Draw latents and answers given the parameters."""
    noise = jnp.linalg.cholesky(state.covariance) @ jax.random.normal(key, state.latents.shape)
    active = model.active[:, None]
    latents = jnp.where(active, means(state, model) + noise, 0)
    said = jnp.all((latents > 0) | ~active, axis=0)
    answers = jnp.where(model.answers < 0, -1, said).astype(model.answers.dtype)
    return state._replace(latents=latents), model._replace(answers=answers)


def statistics(state, model):
    """Bounded functions of parameters, latents and answers, and their squares."""
    sd = jnp.sqrt(jnp.diagonal(state.covariance, axis1=1, axis2=2))
    coef = state.coef / sd[:, None]
    residual = (state.latents - means(state, model)) / sd[:, :, None] * model.active[:, None]
    upper = np.triu_indices(ITEMS, 1)
    positive = state.latents > 0
    parts = [
        coef,
        (state.covariance / sd[:, None] / sd[:, :, None])[:, upper[0], upper[1]],
        jnp.log(sd),
        jnp.log(jnp.diagonal(state.precision, axis1=1, axis2=2)),
        state.level,
        jnp.log(state.slope_scale),
        state.factors,
        state.factors.mean(axis=2),
        (state.factors[:, 0] * state.factors[:, 1]).mean(axis=1),
        residual.mean(axis=2),
        residual.mean(axis=1).std(axis=1),
        (residual**2).mean(axis=2),
        (residual[:, upper[0]] * residual[:, upper[1]]).mean(axis=2),
        (positive & (model.answers == 0)).mean(axis=2),
        (positive & (model.answers < 0)).mean(axis=2),
        coef[:, 0] * (model.answers == 1).mean(axis=1),
    ]
    flat = jnp.tanh(jnp.concatenate([part.ravel() for part in parts]))
    return jnp.concatenate([flat, flat**2])


def z_scores(name, kernel, chains, steps, seed=0):
    """Return each statistic's departure from its mean under the joint distribution."""
    rng = np.random.default_rng(seed)
    template = small_model(name)
    model = jax.tree.map(jnp.asarray, template)
    direct_key, chain_key = jax.random.split(jax.random.key(seed))
    count = 10 * chains
    fresh = jax.jit(jax.vmap(lambda key, state: draw_data(key, state, model)))
    direct = fresh(jax.random.split(direct_key, count), draw_parameters(rng, template, count))
    expected = np.asarray(jax.jit(jax.vmap(statistics))(*direct), float)

    tuned = None
    if kernel == "collapsed":
        some = jax.tree.map(lambda x: x[:200], direct)
        measured = jnp.mean(jax.jit(jax.vmap(tuning.curvature))(*some), axis=0)
        first = tuning.untuned(model)
        tuned = jax.jit(tuning.retune)(first, measured, jnp.ones(ITEMS), 0.25)

    def chain(key, state):
        def cycle(state, key):
            data_key, *step_keys = jax.random.split(key, 3)
            state, data = draw_data(data_key, state, model)
            # A second sweep lets an error in the latents reach the parameters.
            state, _ = jax.lax.scan(
                lambda s, k: step(k, s, data, tuned), state, jnp.stack(step_keys)
            )
            return state, statistics(state, data)

        return jax.lax.scan(cycle, state, jax.random.split(key, steps))[1].mean(axis=0)

    batch = None if jax.default_backend() == "cpu" else chains
    run = jax.jit(lambda *inputs: jax.lax.map(lambda one: chain(*one), inputs, batch_size=batch))
    found = np.asarray(
        run(jax.random.split(chain_key, chains), draw_parameters(rng, template, chains)), float
    )
    error = np.sqrt(found.var(axis=0) / chains + expected.var(axis=0) / count)
    # A fixed parameter has no Monte Carlo error, only float32 rounding.
    return (found.mean(axis=0) - expected.mean(axis=0)) / np.maximum(error, 1e-5)


def limit(scores):
    """The |z| that a correct kernel exceeds in 1 test in 1,000."""
    return stats.norm.isf(0.0005 / len(scores))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chains", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    failed = False
    for name in MODELS:
        for kernel in KERNELS:
            scores = z_scores(name, kernel, options.chains, options.steps, options.seed)
            worst = np.abs(scores).max()
            failed |= not worst < limit(scores)
            print(
                f"{name:12} {kernel:10} {len(scores)} statistics, worst |z| {worst:.2f} "
                f"(limit {limit(scores):.2f})",
                flush=True,
            )
    sys.exit(int(failed))
