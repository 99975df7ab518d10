"""The covariates' missing cells, and the parameters of their own model."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..conditionals.covariates import draw_values, interval_likelihood
from ..model.arrays import Model, State, choose
from ..model.gap_arrays import Equations, Gaps
from ..numerics.normal import normal_quantile, open_uniform
from . import means
from .hmc import Point, propose

_UNDEFINED = 1e6
"""What the log density loses where a term, such as `log(a - b)`, has no value."""
_STEPS = 2
# The metric is fixed before sampling and can be poor, so some trajectories are always short.
_LEAST_TURN, _MOST_TURN = 0.1 * math.pi, 0.7 * math.pi


def _in_rows(gaps: Gaps, values: Array) -> Array:
    # The barrier is that of `numerics.clusters.take`.
    return values.at[..., lax.optimization_barrier(gaps.rows)].get(mode="fill", fill_value=0)


def completed(model: Model, state: State) -> Model:
    """Return the model with this state's covariates in its design."""
    if (gaps := model.gaps) is None:
        return model
    old, active = _in_rows(gaps, model.design), _in_rows(gaps, model.active)
    change = gaps.to_design.T @ gaps.lookup.changes(state.gap_values)[0]
    half = jnp.where(active[:, None], change, 0) @ (old + change / 2).T
    return model._replace(
        design=model.design.at[:, gaps.rows].set(old + change, mode="drop"),
        gram=model.gram + half + jnp.swapaxes(half, 1, 2),
    )


def _by_value(table: Array, owner: Array, values: Array) -> Array:
    """Look up each row of `table` at its owner's values."""
    return jnp.take_along_axis(table, values[owner], axis=1, mode="clip")


def _bounds(equations: Equations, values: Array) -> tuple[Array, Array]:
    lower, upper = (
        _by_value(x, equations.owner, values) for x in (equations.lower, equations.upper)
    )
    return lower, upper


def _features(equations: Equations, values: Array) -> Array:
    return _by_value(equations.features, equations.feature_owner, values)


def update_gaps(key: Array, state: State, model: Model) -> State:
    """Move the missing cells, then their model. `model` must be `completed` by this state."""
    if model.gaps is None:
        return state
    cell_key, coef_key = jax.random.split(key)
    state = state._replace(gap_values=update_values(cell_key, state, model))
    return state._replace(gap_coef=update_equations(coef_key, state, model.gaps))


def update_values(key: Array, state: State, model: Model) -> Array:
    """Propose each cell from its own equations, and accept by the rest of its row's density."""
    gaps = model.gaps
    assert gaps is not None
    equations, known = gaps.equations, len(gaps.equations.known)
    mean = means.whole_means(model, state)
    residuals, active = _in_rows(gaps, state.latents - mean), _in_rows(gaps, model.active)
    effects = jnp.swapaxes(gaps.to_design @ state.coef[:, : len(model.design)], 1, 2)
    residuals = residuals + effects @ gaps.lookup.changes(state.gap_values)[0]
    slopes, stretch = state.gap_coef[:, known:-1], state.gap_coef[:, -1]
    fixed = state.gap_coef[:, :known] @ _in_rows(gaps, equations.known)

    def batch(values: Array, inputs: tuple[Array, ...]) -> tuple[Array, None]:
        at, covariate, uniform = inputs
        own, lookup = equations.owner == covariate, gaps.lookup.at_rows(at)

        def eta(row: Array) -> Array:
            return fixed[:, at] + slopes @ _features(equations, row)

        def log_density(row: Array) -> Array:
            change, undefined = lookup.changes(row)
            left = jnp.where(active[:, None, at], residuals[:, :, at] - effects @ change, 0)
            later = interval_likelihood(eta(row), stretch[:, None], *_bounds(equations, row))[0]
            items = -0.5 * jnp.sum(left * (state.precision @ left), axis=(0, 1))
            rest = items + jnp.sum(jnp.where(own[:, None], 0, later), axis=0)
            return jnp.where(undefined, -_UNDEFINED, rest)

        old = values[:, at]
        drawn = draw_values(uniform[1:], eta(old), stretch, equations.upper, own)
        before, after = jax.vmap(log_density)(jnp.stack([old, old.at[covariate].set(drawn)]))
        kept = jnp.where(jnp.log(uniform[0]) < after - before, drawn, old[covariate])
        return values.at[covariate, at].set(kept, mode="drop"), None

    count, size = gaps.batches.shape
    uniform = open_uniform(key, (count, 1 + len(stretch), size), stretch.dtype)
    return lax.scan(batch, state.gap_values, (gaps.batches, gaps.batch_owner, uniform))[0]


def update_equations(key: Array, state: State, gaps: Gaps) -> Array:
    """Move each equation's coefficients and stretch by HMC, given the completed covariates."""
    equations = gaps.equations
    values = equations.values.at[:, gaps.rows].set(state.gap_values, mode="drop")
    predictors = jnp.concatenate([equations.known, _features(equations, values)])
    precision = equations.precision
    # The stretch is centred on 1 and the coefficients on 0.
    centre = (jnp.arange(len(predictors) + 1) == len(predictors)).astype(predictors.dtype)

    def move(coef: Array, root: Array, uniform: Array, *bounds: Array) -> Array:
        def evaluate(position: Array) -> Point:
            terms, slope, growth = interval_likelihood(
                position[:-1] @ predictors, position[-1], *bounds
            )
            score = jnp.append(predictors @ slope, jnp.sum(growth))
            return Point(position, terms, score - precision * (position - centre), ())

        momentum = normal_quantile(uniform[2:])
        turn = _LEAST_TURN + (_MOST_TURN - _LEAST_TURN) * jnp.sqrt(uniform[1])
        _, end, gain, kinetic = propose(evaluate, coef, momentum, root, turn / _STEPS, _STEPS)
        new = end.position
        gain -= 0.5 * jnp.sum(precision * (new + coef - 2 * centre) * (new - coef))
        return choose((jnp.log(uniform[0]) < gain - kinetic) & (new[-1] > 0), new, coef)

    uniform = open_uniform(key, (len(state.gap_coef), len(centre) + 2), centre.dtype)
    given = equations.root, uniform, *_bounds(equations, values)
    return jax.vmap(move)(state.gap_coef, *given)


def gap_quantities(state: State, model: Model) -> tuple[Array, Array]:
    """Return the equations' parameters, and the mean of each summary over the imputed cells."""
    if (gaps := model.gaps) is None:
        return state.gap_coef, state.gap_coef[:, 0]
    summaries = _by_value(gaps.summaries, gaps.summary_owner, state.gap_values)
    return state.gap_coef, jnp.sum(summaries * gaps.shares[gaps.summary_owner], axis=1)
