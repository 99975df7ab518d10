import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxreplicate as jr
from jaxreplicate import metrics

SITE = (6, 20, 1_000, 10_000)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_values_worked_by_hand(wrap):
    assert wrap(metrics.composition)(6, 20) == pytest.approx(30)
    assert wrap(metrics.relative_difference)(*SITE) == pytest.approx(2)
    assert wrap(metrics.risk)(6, 1_000) == pytest.approx(0.6)
    assert wrap(metrics.comparison_risk)(*SITE) == pytest.approx(14 / 90)
    assert wrap(metrics.risk_ratio)(*SITE) == pytest.approx(27 / 7)
    assert wrap(metrics.alternate_risk_ratio)(6, 1_000, 0.2) == pytest.approx(3)
    assert wrap(metrics.e_formula)(10, 100, 2) == pytest.approx(16)
    # Risks of 10, 5 and 2 percent: the first is 0.5 × 10 / (0.3 × 5 + 0.2 × 2).
    weighted = wrap(metrics.weighted_risk_ratio)(
        np.array([10, 10, 1]), np.array([100, 200, 50]), np.array([0.5, 0.3, 0.2])
    )
    np.testing.assert_allclose(weighted, [5 / 1.9, 3.5 / 5.4, 1.6 / 6.5], rtol=1e-6)


def test_an_absent_group_is_left_out_of_the_weighted_ratio():
    ratios = metrics.weighted_risk_ratio([10, 10, 0], [100, 200, 0], [0.5, 0.3, 0.2])
    np.testing.assert_allclose(ratios, [2, 0.5, np.nan])


def test_gradients_are_not_spoilt_by_an_undefined_site():
    def total(F):
        values = jax.vmap(metrics.relative_difference, (None, None, 0, None))(6, 20, F, 10_000)
        return jnp.nansum(values)

    np.testing.assert_allclose(jax.jit(jax.grad(total))(jnp.array([1e3, 0])), [-0.003, 0], 1e-6)


def test_large_integers_do_not_overflow():
    assert jax.jit(metrics.risk_ratio)(600, 2_000, 10**8, 10**9) == pytest.approx(27 / 7)


def test_margin_of_a_sum_counts_one_zero():
    assert jr.margin_of_sum([0, 0, 0, 41], [22, 22, 22, 37]) == pytest.approx(43.05, abs=0.005)


def test_a_code_is_never_squared():
    assert jr.margin_of_sum([9, 41], [-555555555, 37]) == 37
    assert np.isnan(jr.margin_of_sum([9, 41], [-222222222, 37]))
    assert jr.margin_of_proportion(10, 3, 100, -555555555) == 0.03


def test_margin_of_a_proportion():
    total = [466_037, 97_360, 67_101]
    total_moe = jr.margin_of_sum(total, [391, 572, 459])
    assert jr.margin_of_proportion(203_119, 5_070, sum(total), total_moe).round(3) == 0.008
    assert jr.margin_of_proportion(2, 3, 2, 3).round(2) == 2.12
