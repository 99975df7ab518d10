import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxsampler.model.arrays import full_precision
from jaxsampler.numerics.products import TILE, _long_product


@pytest.mark.parametrize("rows", [7, 3 * TILE])
def test_the_gpu_form_of_long_products(rows):
    rng, product = np.random.default_rng(0), full_precision(_long_product)
    values, matrix = rng.normal(size=(2, 3, rows)), rng.normal(size=(4, rows))
    assert_allclose(product(values, matrix), values @ matrix.T, atol=1e-3)
    assert_allclose(product(values[:, 0], matrix), values[:, 0] @ matrix.T, atol=1e-3)
    assert_allclose(product(values, values), values @ values.swapaxes(1, 2), atol=1e-3)
