"""The pure functions work on what users pass, or name the shape that they want."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jaxtyping import jaxtyped
from numpy.testing import assert_allclose

import jaxsampler as js

KEY, RNG, DRAW = jax.random.key(0), np.random.default_rng(0), js.conditionals
ANSWERS = np.where(RNG.random((30, 2)) < 0.1, np.nan, RNG.random((30, 2)) < 0.4)
ROWS = np.arange(30)


def assert_trees_close(first, second):
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=2e-3), first, second)


def test_constant_numpy_data_give_what_arguments_do():
    """JAX 0.7.2 scrambles a gather that it folds, which once spoiled the cluster factors."""
    model = js.build_model(pd.DataFrame(ANSWERS).astype("Int64"), cluster=ROWS % 7)
    state, tuning = jax.device_get((js.kernels.init(KEY, model), js.kernels.tuning.untuned(model)))
    tuning = tuning._replace(root=0.1 * tuning.root)
    for step, given in (
        (js.kernels.gibbs.step, (state, model)),
        (js.kernels.collapsed.step, (state, model, tuning)),
    ):
        constant = jax.jit(lambda key, step=step, given=given: step(key, *given))(KEY)
        assert_trees_close(constant, jax.jit(step)(KEY, *given))
    assert js.kernels.identify(state, model).coef.shape == (1, 3, 2)


def test_factors_of_constant_data():
    given = (
        RNG.normal(size=(2, 30)),
        RNG.normal(size=(2, 2)),
        np.eye(2),
        DRAW.index_clusters(ROWS % 4),
    )
    constant = jax.jit(lambda key: DRAW.draw_factors(key, *given))(KEY)
    assert_trees_close(constant, DRAW.draw_factors(KEY, *given))


def test_latents_from_numpy_lists_and_frames():
    zeros = np.zeros((1, 2, 30))
    [latents] = DRAW.draw_latents(KEY, zeros, zeros, [[[1, 0], [0, 1]]], pd.DataFrame(ANSWERS).T)
    answered = ~np.isnan(ANSWERS.T)
    assert ((latents > 0) == ANSWERS.T)[answered].all()
    assert (DRAW.draw_item_latents(KEY, [[0, 0]], [True, False]) > 0).tolist() == [[True, False]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DRAW.draw_item_latents(KEY, np.zeros(5), np.ones(5)), r"eta .*\(block, row\)"),
        (
            lambda: DRAW.draw_coefficients(KEY, np.ones((30, 1)), ANSWERS, np.eye(2), [1]),
            r"latents has shape \(30, 2\), beside design \(30, 1\). Make it \(item, row\)",
        ),
        (lambda: DRAW.index_clusters([1, 2, 2, 3]), "runs from 1 to 3.*np.unique"),
        (lambda: DRAW.index_clusters([0, 2]), "no gaps"),
        (lambda: DRAW.index_clusters(["a", "b"]), "np.unique"),
        (lambda: js.kernels.init(KEY, ANSWERS), "model is a ndarray. Give a Model"),
        (lambda: js.build_model(ANSWERS[:, 0]), r"\(row, item\)"),
        (lambda: js.build_model(ANSWERS, cluster=ROWS[:5]), r"cluster .*\(30,\)"),
    ],
)
def test_a_wrong_shape_is_named(call, message):
    with pytest.raises(js.InputError, match=message):
        call()


def test_the_fields_of_models_and_states_have_their_annotated_shapes():
    model = js.build_model(ANSWERS, model="cr-probit", suspect=ANSWERS == 0, cluster=ROWS % 7)
    model = jax.tree.map(jnp.asarray, model)
    state = js.kernels.init(KEY, model)

    def misshapen(*records):
        with jaxtyped("context"):
            return [
                name
                for record in records
                for name, hint in record.__annotations__.items()
                if isinstance(x := getattr(record, name), jax.Array) and not isinstance(x, hint)
            ]

    assert not misshapen(model, model.prior, model.cells, model.clusters, state)
    assert misshapen(model, state._replace(latents=state.latents.mT)) == ["latents"]


def test_annotations_are_enforced_in_the_tests():
    from jaxsampler.numerics.products import combine

    with pytest.raises(TypeError, match="matrix"):
        combine(jnp.ones(3), jnp.ones((4, 3)))
