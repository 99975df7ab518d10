"""Each product's form for a GPU, run here against its form for a CPU."""

import jax
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

import jaxsampler as js
from jaxsampler.numerics import linear, products

from .test_moves import drawn


def in_both_forms(monkeypatch, function, *arguments):
    results = []
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for form in ("cpu", "default"):
        monkeypatch.setattr(
            lax, "platform_dependent", lambda *x, form=form, **forms: forms[form](*x)
        )
        results.append(jax.jit(products.full_precision(lambda *x: function(*x)))(*arguments))
    return results


@pytest.mark.parametrize("rows", [7, 3 * products.TILE])
@pytest.mark.parametrize("sloped", [2, 3])
def test_products(monkeypatch, rows, sloped):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(3, 5, rows)), rng.normal(size=(3, 4))
    design = np.vstack([np.ones(rows), rng.normal(size=(3, rows))])
    used = (np.arange(3)[:, None] < sloped) | (np.arange(4) == 0)

    def each(values, weights, design):
        return (
            products.combine(weights[0], design),
            products.weigh(weights[0], design),
            products.correlate(values[0, 0], design),
            jax.numpy.stack(products.combine_shared(weights, design)),
            products.correlate_shared(list(values[:, 0]), design),
            *products.correlate_own(list(values[:, 0]), [values[0], design[:1], design]),
            *products.cross_products(values, design, sloped),
        )

    expected = (
        *[weights[0] @ design] * 2,
        design @ values[0, 0],
        weights @ design,
        values[:, 0] @ design.T,
        *map(np.matmul, [values[0], design[:1], design], values[:, 0]),
        values @ design.T * used[:, None],
        values @ values.mT,
    )
    for found in in_both_forms(monkeypatch, each, values, weights, design):
        for one, right in zip(found, expected, strict=True):
            assert_allclose(one, right, atol=2e-3)


@pytest.mark.parametrize("size", [1, 4, 9])
def test_factors_and_their_inverses(monkeypatch, size):
    root = np.random.default_rng(0).normal(size=(2, 3, size, 2 * size + 3))
    lower = np.linalg.cholesky(root @ root.mT)
    both = lambda x: (linear.cholesky(x), linear.invert(linear.cholesky(x)))  # noqa: E731
    for found, inverse in in_both_forms(monkeypatch, both, root @ root.mT):
        assert_allclose(found, lower, atol=1e-4)
        assert_allclose(inverse, np.linalg.inv(lower), atol=1e-4)


def test_a_whole_sweep(monkeypatch):
    (state, model), key = drawn("cr-probit, padded"), jax.random.key(0)
    tuning = js.kernels.tuning.untuned(model)
    tuning = tuning._replace(root=0.02 * tuning.root)
    cpu, gpu = in_both_forms(monkeypatch, js.kernels.collapsed.step, key, state, model, tuning)
    assert cpu[1].acceptance_rate.min() > 0.1
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=5e-3), cpu, gpu)
