"""Geweke's joint-distribution test of every model under both kernels.

    python benchmarks/geweke.py [--chains 4000] [--steps 200]

Each chain starts from an exact draw of parameters, latents and answers, made with SciPy. It then
alternates sweeps of the kernel with fresh data given its parameters. If the kernel is right, every
state is again such a draw. Chains are independent, so the z-scores need no autocorrelation.
"""

import argparse
import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import jaxsampler as js
from jaxsampler.conditionals.hierarchy import DEVIATION, EFFECT_SCALES, MAX_SLOPE_SCALE
from jaxsampler.kernels import tuning
from jaxsampler.kernels.algorithm import step
from jaxsampler.model.arrays import MAX_INFLATION, State
from jaxsampler.model.build import arrange
from jaxsampler.model.catalogue import describe
from jaxsampler.model.description import Room
from jaxsampler.model.gap_arrays import Lookup
from jaxsampler.model.gaps import Sizes
from jaxsampler.model.problem import Covariate, Design, Incomplete, Link, Missing, Problem
from jaxsampler.model.room import room_of

KERNELS = ("gibbs", "collapsed")
ROWS, ITEMS, CLUSTERS, RANK = 14, 3, 4, 2
SIZES = (6, 3, 2, 3)
"""The numbers of values that the incomplete covariates have."""
# Weak and off centre, so that every term of every conditional matters.
PRIOR = js.Prior(
    use=js.BlockPrior(1, 0, 0.3, 0, 0.8, 0.4, 0.7, 0.5),
    report=js.BlockPrior(5, 0.5, 0.6, 0.4, 0.3, 0.1, 0.5, 0.4, 0.3, 3, 1),
    gate=js.BlockPrior(12, 0.7, 0.7, 0, 0.2, slope_spread=0.9),
)
CASES = {
    "probit": {"model": "probit"},
    "underreport": {"model": "underreport"},
    # Rows, terms and clusters that only fill a shared shape.
    "cr-probit, padded": {"model": "cr-probit", "room": Room(ROWS + 3, 4, 1, CLUSTERS + 2, 2)},
    # No clusters, suspect rows for each item, a predictor of hiding, and outside studies.
    "other designs": {"model": "underreport", "other": True},
    # A follow-up of the first item, and a last item that either of the others can rule out.
    "skips": {"model": "underreport", "skips": True},
    "probit, skips": {"model": "probit", "skips": True},
    # A number, an ordinal, a yes/no and a nominal covariate, each with missing cells.
    "covariates": {"model": "underreport", "gaps": True},
}


def missing_covariates(rng, x):
    """Two terms move: `log(number) x + ordinal²`, and `binary × level 2 − level 3`.

    Every row is tabulated, since the observed cells are redrawn too.
    """
    covariates = []
    for name, size in zip(("number", "ordinal", "binary", "level"), SIZES, strict=True):
        ordered = len(covariates) < 2
        values = rng.permutation(np.r_[1 + np.arange(ROWS - 6) % size, [-1] * 6]).astype(np.int32)
        numbers = np.arange(1.0, 7) if name == "number" else None
        covariates.append(
            Incomplete(name, values, ordered, np.arange(size), numbers, [*"abc"[:size]])
        )
    tables = [[1], np.log(np.arange(1, 7)), [0, 0.4, 1.6], [0, 1.5], [0, 1, 0], [0, 0, 1]]
    every = np.ones(ROWS, int)
    lookup = Lookup(
        table=np.concatenate(tables),
        source=np.array([[0], [0], [1], [2], [3], [3]]),
        parts=np.array([[1, 0], [2, 0], [3, 4], [5, 0]]),
        offset=np.outer([0, 0, 6, 9, 11, 14], every),
        stride=np.outer([0, 1, 1, 1, 1, 1], every)[:, None],
        base=np.stack([x, every, every, every]),
        typical=np.full((4, ROWS), 0.5),
    )
    to_design = np.array([[0, 1, 0], [0, 1, 0], [0, 0, 1], [0, 0, -1.5]])
    return Missing(tuple(covariates), np.arange(ROWS), lookup, to_design)


def small_model(model, room=None, other=False, skips=False, gaps=False):
    """A model with suspect rows and missing answers. Observed answers are redrawn."""
    rng = np.random.default_rng(0)
    x, rows = np.column_stack([np.ones(ROWS), rng.normal(size=(ROWS, 3))]), np.arange(ROWS)
    suspect = np.tile(rows[:, None] % 3 > 0, ITEMS)
    problem = Problem(
        items=("a", "b", "c"),
        answers=np.where(rng.random((ROWS, ITEMS)) < 0.15, -1, rng.random((ROWS, ITEMS)) < 0.5),
        applicable=np.ones((ROWS, ITEMS), bool),
        design=Design(x[:, :3], np.eye(3), ("1", "x", "y"), (Covariate((1, 2)),)),
        weight=np.ones(ROWS),
        suspect=suspect & (rng.random(suspect.shape) < 0.7) if other else suspect,
        cluster=None if other else np.minimum(rows // 3, CLUSTERS - 1),
        report_design=Design(x[:, [0, 3]], np.eye(2), ("1", "z")) if other else None,
        sensitivity={"a": (0.5, 0.9), "b": (0.1, 0.6), "c": (0.6, 0.9)} if other else {},
        missing=missing_covariates(rng, x[:, 3]) if gaps else None,
        filters=(Link(1, 0, 1),) * skips,
        exclusions=(Link(2, 1, 1), Link(2, 0, 0)) * skips,
    )
    description = describe(problem, model, PRIOR, RANK)
    if gaps:
        # Padding on every axis but those of the rows and the covariates, which are redrawn whole.
        sizes = Sizes._make(size + 1 for size in room_of(problem, description).gaps)
        sizes = sizes._replace(covariate=len(SIZES), incomplete=ROWS, moving=4)
        room = replace(room_of(problem, description), gaps=sizes)
    description = replace(description, room=room)
    centres = [term.centre for block in description.blocks for term in block.cells]
    arrays = arrange(problem, description)
    if arrays.tie_centre is not None:
        # Only a strong tie lets so few rows say much about a true answer.
        arrays.prior.effect_scale[1, -1], arrays.prior.level_mean[1, -1] = 0, -3
        arrays.prior.level_variance[1, -1] = 0.3
    if gaps:
        # A firmer prior keeps every value likely enough to be seen.
        equations = arrays.gaps.equations
        equations.precision[:] = 2
        equations.root[:] = (
            0.5 * np.eye(len(equations.precision)) * equations.root.any(axis=2)[:, None]
        )
    return arrays, np.array(centres, np.float32)


def draw_block(rng, model, prior, count, firmness=None):
    """Draw one block's parameters from their prior."""
    spare = 2 if firmness is None else 40
    covariance = stats.invwishart(float(prior.df), prior.scale).rvs(spare * count, random_state=rng)
    precision = np.linalg.inv(covariance)
    allowed = np.einsum("cjj,cjj->cj", covariance, precision).max(axis=1) < MAX_INFLATION
    if firmness is not None:
        root = np.sqrt(np.einsum("cjj->cj", precision))
        scores = firmness * precision / root[:, None] / root[:, :, None]
        allowed &= rng.random(len(root)) < np.exp(-0.5 * (scores**2).sum(axis=(1, 2)))
    covariance, precision = covariance[allowed][:count], precision[allowed][:count]
    spread, size = prior.slope_spread, len(prior.variance)
    tau = 1 / rng.gamma(spread**-2, spread**2, 2 * count) if spread else np.ones(count)
    tau = tau[tau < MAX_SLOPE_SCALE][:count]
    scale = np.zeros((count, size))
    for t in np.flatnonzero(prior.effect_scale):
        weights = stats.halfcauchy(scale=prior.effect_scale[t]).pdf(EFFECT_SCALES) * EFFECT_SCALES
        scale[:, t] = rng.choice(EFFECT_SCALES, count, p=weights / weights.sum())
    scale = scale[:, prior.covariate]
    level = rng.normal(prior.level_mean, np.sqrt(prior.level_variance + scale**2))
    variances = prior.variance + (DEVIATION * scale) ** 2
    variances[:, 1 : len(model.design)] *= tau[:, None]
    coef = np.sqrt(variances)[:, :, None] * rng.normal(size=(count, size, ITEMS))
    coef = level[:, :, None] + coef @ np.linalg.cholesky(covariance).swapaxes(1, 2)
    shape = (0, 0) if model.clusters is None else (RANK, model.clusters.tables[-1].shape[1])
    latents = np.zeros((count, *model.answers.shape))
    return latents, coef, covariance, precision, rng.normal(size=(count, *shape)), level, tau, scale


def draw_parameters(rng, model, count):
    """Draw `count` states from the prior, with latents left at 0."""
    priors = map(model.prior._make, zip(*model.prior, strict=True))
    blocks = [
        draw_block(rng, model, prior, count, None if k else model.firmness)
        for k, prior in enumerate(priors)
    ]
    stacked = [np.stack(x, axis=1) for x in zip(*blocks, strict=True)]
    coef, level = np.zeros((count, 0, ITEMS)), np.zeros((count, 0))
    if cells := model.cells:
        level = np.sqrt(cells.level_variance) * rng.normal(size=(count, len(cells.mean)))
        noise = level[:, :, None] + rng.normal(size=(count, *cells.mean.shape))
        sd = np.sqrt(np.einsum("cjj->cj", stacked[2][:, 1]))
        coef = sd[:, None] * (cells.mean + cells.sd * noise)
    values, equations = np.zeros((count, 0, 0), np.int32), np.zeros((count, 0, 1))
    if model.gaps:
        own = model.gaps.equations
        values, sd = np.ones((count, *own.values.shape), np.int32), own.precision**-0.5
        equations = sd * rng.normal(size=(count, *own.mode.shape))
        stretch = stats.truncnorm(-1 / sd[-1], np.inf, 1, sd[-1])
        equations[..., -1] = stretch.rvs(equations.shape[:2], random_state=rng)
        equations = np.where(own.root.any(axis=2), equations, own.mode)
    return State(*map(jnp.asarray, (*stacked, coef, level, values, equations)))


def draw_covariates(key, state, equations):
    """Draw every cell in turn, from each value's probability."""
    values, coef = state.gap_values, state.gap_coef
    for covariate, own in enumerate(jax.random.split(key, len(values))):
        features = jnp.take_along_axis(equations.features, values[equations.feature_owner], 1)
        eta = (coef[:, :-1] @ jnp.concatenate([equations.known, features]))[:, :, None]
        low, high = (
            jax.nn.sigmoid((coef[:, -1:] * cuts)[:, None, 1:] - eta)
            for cuts in (equations.lower, equations.upper)
        )
        chances = jnp.where((equations.owner == covariate)[:, None, None], high - low, 1).prod(0)
        chances = jnp.where(jnp.arange(chances.shape[1]) < SIZES[covariate], chances, 0)
        values = values.at[covariate].set(1 + jax.random.categorical(own, jnp.log(chances)))
    return state._replace(gap_values=values)


def dense_design(state, model):
    """The design at this state's covariates, by the formula that `missing_covariates` tabulates."""
    if model.gaps is None:
        return model.design
    number, ordinal, binary, level = state.gap_values
    terms = [
        jnp.log(number) * model.gaps.lookup.base[0],
        0.4 * (ordinal - 1) ** 2,
        1.5 * (binary == 2) * (level == 2),
        1.0 * (level == 3),
    ]
    return model.design + model.gaps.to_design.T @ (jnp.stack(terms) - 0.5)


def is_true(latents, model):
    """Where a question is truly "yes". The report block is the second."""
    others = [own > 0 for k, own in enumerate(latents) if k != 1]
    return jnp.stack(others).all(axis=0)


def means(state, model):
    """The latents' means, written out densely. Those of the report block need the others' signs."""
    parts = [dense_design(state, model)]
    if model.clusters is not None:
        parts.append(state.factors[:, :, model.clusters.codes])
    parts.append(model.own)
    if model.tie_centre is not None:
        count = is_true(state.latents, model).sum(axis=0, keepdims=True)
        parts.append(jnp.log(jnp.maximum(count, 1)) - model.tie_centre)
    parts = [jnp.broadcast_to(x, (len(state.coef), *x.shape[-2:])) for x in parts]
    mean = jnp.einsum("kpj,kpn->kjn", state.coef, jnp.concatenate(parts, 1), precision="highest")
    if model.cells is None:
        return mean
    if model.cells.follows is not None:
        follow_up = is_true(state.latents, model)[1] * model.active[1]
        mean = mean.at[1, 0].add(state.cell_coef[-1, 0] * follow_up)
    return mean.at[1].add((state.cell_coef.T[:, :, None] * model.cells.values).sum(axis=1))


def draw_data(key, state, model, centres):
    """Draw latents and answers given the parameters, item by item where history matters."""
    if model.gaps is not None:
        state = draw_covariates(jax.random.fold_in(key, 1), state, model.gaps.equations)
    noise = jnp.linalg.cholesky(state.covariance) @ jax.random.normal(key, state.latents.shape)
    active = model.active[:, None]
    state = state._replace(latents=means(state, model) + noise)
    for _ in range(1 if model.cells is None else ITEMS):
        latents = jnp.where(active, means(state, model) + noise, 0)
        passes = (latents > 0) | ~active
        if model.exempt is not None:
            passes = passes.at[1].set(passes[1] | model.exempt)
        if model.excludes is not None:
            true = is_true(latents, model)
            passes = passes.at[0, 2].set(passes[0, 2] & true[0] & ~true[1])
        answers = jnp.where(model.answers < 0, -1, passes.all(axis=0)).astype(model.answers.dtype)
        model = model._replace(answers=answers)
        if model.cells is not None:
            # Each pass settles one more item, and with it the next one's history.
            earlier = jnp.cumsum(answers == 1, axis=0) - (answers == 1)
            history = jnp.stack([earlier > 0, jnp.log(jnp.maximum(earlier, 1))], axis=1)
            values = model.cells.values.at[:, :2].set(
                (history - centres[:2].T[:, :, None]) * active[1]
            )
            model = model._replace(cells=model.cells._replace(values=values))
    return state._replace(latents=latents), model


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
        state.factors.sum(axis=2) / CLUSTERS,
        state.factors.prod(axis=1).sum(axis=1) / CLUSTERS,
        state.effect_scale,
        state.cell_coef / sd[min(1, len(sd) - 1)],
        state.cell_level / 3,
        residual.mean(axis=2),
        residual.mean(axis=1).std(axis=1),
        (residual**2).mean(axis=2),
        (residual[:, upper[0]] * residual[:, upper[1]]).mean(axis=2),
        (positive & (model.answers == 0)).mean(axis=2),
        (positive & (model.answers < 0)).mean(axis=2),
        coef[:, 0] * (model.answers == 1).mean(axis=1),
        # An error in the tie leaves the report latents' residuals related to the true answers.
        (residual * (is_true(state.latents, model).sum(axis=0) - 1.5)).mean(axis=(1, 2)),
    ]
    if model.excludes is not None:
        true = is_true(state.latents, model)
        parts += [
            (true[upper[0]] & true[upper[1]]).mean(axis=1),
            (true & (model.answers == 0)).mean(axis=1),
            # A "yes" to the last item that the others rule out, which no right state has.
            ((model.answers[2] == 1) & (~true[0] | true[1])).mean(keepdims=True),
        ]
        parts.append(
            (residual * (true[1] - 0.5)).mean(axis=2)
            * jnp.sign(coef[:, 0] + state.cell_coef[-1:, 0].sum())
        )
    if model.gaps is not None:
        # A cell that ignored its row would fit the row's latents, and later covariates, too badly.
        empty, values = model.gaps.shares, state.gap_values
        centred = values - (jnp.array(SIZES)[:, None] + 1) / 2
        pairs = (centred * empty) @ centred.T
        parts += [
            state.gap_coef,
            (centred * empty).sum(axis=1),
            pairs,
            empty @ (residual**2).mean(axis=1).T,
        ]
        slopes = state.gap_coef[:, len(model.gaps.equations.known) : -1]
        parts.append(
            slopes * pairs[model.gaps.equations.feature_owner][:, model.gaps.equations.owner].T
        )
    flat = jnp.tanh(jnp.concatenate([part.ravel() for part in parts]))
    return jnp.concatenate([flat, flat**2])


def z_scores(name, kernel, chains, steps, seed=0):
    """Return each statistic's departure from its mean under the joint distribution."""
    rng = np.random.default_rng(seed)
    template, centres = small_model(**CASES[name])
    model = jax.tree.map(jnp.asarray, template)
    direct_key, chain_key = jax.random.split(jax.random.key(seed))
    count = 10 * chains
    fresh = jax.jit(jax.vmap(lambda key, state: draw_data(key, state, model, centres)))
    direct = fresh(jax.random.split(direct_key, count), draw_parameters(rng, template, count))
    expected = np.asarray(jax.jit(jax.vmap(statistics))(*direct), float)

    tuned = None
    if kernel == "collapsed":
        some = jax.tree.map(lambda x: x[:200], direct)
        measured = jnp.mean(jax.jit(jax.vmap(tuning.curvature))(*some), axis=0)
        first = tuning.untuned(model)
        tuned = jax.jit(tuning.retune)(first, measured, jnp.ones(ITEMS), tuning.Window(1, 1, 0.25))

    def chain(key, state):
        def cycle(state, key):
            data_key, *step_keys = jax.random.split(key, 3)
            state, data = draw_data(data_key, state, model, centres)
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
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    failed = False
    for name in options.cases:
        for kernel in KERNELS:
            scores = z_scores(name, kernel, options.chains, options.steps, options.seed)
            worst = np.abs(scores).max()
            failed |= not worst < limit(scores)
            print(
                f"{name:18} {kernel:10} {len(scores)} statistics, worst |z| {worst:.2f} "
                f"(limit {limit(scores):.2f})",
                flush=True,
            )
    sys.exit(int(failed))
