import jax
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import jaxreplicate as jr
from jaxreplicate import generators
from jaxreplicate.maths.gamma import draw_log_gamma

T, Z = 100_000, 1.645
KEY = jax.random.key(0)


def draw(generator, *arguments):
    drawn = jax.jit(generator, static_argnums=len(arguments) + 1)(KEY, *arguments, T)
    return jax.tree.map(lambda x: np.asarray(x, float), drawn)


def assert_mean(draws, expected):
    """Within five Monte Carlo standard errors."""
    error = draws.std(0) / np.sqrt(len(draws))
    np.testing.assert_array_less(abs(draws.mean(0) - expected), 5 * error + 1e-12)


def assert_moments(draws, mean, variance):
    assert_mean(draws, mean)
    assert_mean((draws - mean) ** 2, variance)


def test_gamma_has_the_right_distribution_at_every_shape():
    shapes = np.array([1e-4, 0.05, 0.9, 1, 2.5, 40, 1e4, 1e7, 0, np.nan])
    logs = draw(draw_log_gamma, shapes)
    for shape, column in zip(shapes[:-2], logs.T, strict=False):
        assert stats.kstest(column, stats.loggamma(shape).cdf).pvalue > 1e-5, shape
    assert np.isneginf(logs[:, -2]).all() and np.isnan(logs[:, -1]).all()
    uniform = special.gammainc(1, np.exp(logs[:, 3]))
    assert_mean(uniform[1:] * uniform[:-1], 0.25)


def test_gvf_moments_on_a_two_way_table():
    counts, b = np.array([[300.0, 0, 5_000], [40, 20_000, 1_200]]), 105.56
    tables, p = draw(generators.draw_gvf, counts, b), counts / counts.sum()
    assert_moments(tables, counts, b * counts + b**2 * p * (1 - p))
    assert_moments(tables.sum((1, 2)), counts.sum(), b * counts.sum())
    assert not tables[:, 0, 1].any()


def test_a_tiny_concentration_gives_no_nan():
    counts = np.array([[1.0, 0, 2], [3, 4, 10]])
    tables = draw(generators.draw_gvf, counts, 19.99)
    assert np.isfinite(tables).all() and not tables[:, 0, 1].any()
    shares = tables[tables.any((1, 2))]
    assert_mean(shares / shares.sum((1, 2), keepdims=True), counts / 20)


def test_distance_minimises_its_distance_and_has_its_moments():
    counts, moes = np.array([500.0, 4_000, 30_000, 900]), np.array([150.0, 300, 200, 90])
    total, variances = counts.sum(), (moes / Z) ** 2
    p, net = counts / total, variances / counts**2 - variances.sum() / total**2
    assert (net <= 0).any()
    target = p**2 * np.where(net > 0, net, variances / counts**2)
    best = optimize.minimize_scalar(lambda x: (np.log(p * (1 - p) / np.exp(x) / target) ** 2).sum())
    fitted = jax.jit(generators.fit_distance)(counts, moes)
    np.testing.assert_allclose(fitted, [variances.sum(), np.expm1(best.x)], rtol=1e-4)
    expected = p**2 * variances.sum() + (total**2 + variances.sum()) * p * (1 - p) / np.exp(best.x)
    assert_moments(draw(generators.draw_distance, counts, moes), counts, expected)


def test_moe_moments_and_zero_estimates():
    counts, moes = np.array([42.0, 10_565, 77, 0]), np.array([59.0, 230, 0, 15])
    tables = draw(generators.draw_moe, counts, moes)
    assert_moments(tables[:, :3], counts[:3], (moes[:3] / Z) ** 2)
    assert (tables[:, 3] > 0).all()
    assert_mean(tables[:, 3] < 15, 1 - np.exp(-3))


def test_parts_have_the_margin_of_a_proportion():
    counts, moes = np.array([42.0, 1_399, 900, 0]), np.array([59.0, 512, 60, 15])
    totals, total_moes = np.array([3_013.0, 3_013, 1_000, 500]), np.array([610.0, 610, 0, 90])
    parts, drawn = draw(generators.draw_parts, counts, moes, totals, total_moes)
    assert_moments(drawn, totals, (total_moes / Z) ** 2)
    p = counts / totals
    expected = (moes**2 - (p * total_moes) ** 2) / (Z * totals) ** 2
    assert_moments((parts / drawn)[:, :3], p[:3], expected[:3])
    assert (parts[:, 3] > 0).all() and np.quantile(parts[:, 3], 0.9) < 15


def test_totals_have_the_covariance_behind_the_margin_of_a_proportion():
    counts, moes, totals = np.array([500.0, 900]), np.array([80.0, 20]), np.array([1e3, 1e3])
    parts = counts + moes / Z * np.random.default_rng(0).normal(size=(T, 2))
    drawn = np.asarray(jax.jit(generators.draw_totals)(KEY, parts, counts, moes, totals, 100.0))
    assert_moments(drawn.astype(float), totals, (100 / Z) ** 2)
    assert_mean((parts - counts) * (drawn - totals), [0.5 * (100 / Z) ** 2, 0])


def test_vre_is_centred_rescaled_and_correlated():
    noise = np.random.default_rng(0).normal(size=(2, 80))
    counts, moes = np.array([1_000.0, 2_000]), np.array([100.0, 300])
    replicates = counts[:, None] + 50 + 9 * np.array([[1, 0], [-1, 1]]) @ noise
    tables = draw(generators.draw_vre, counts, replicates, moes)
    assert_moments(tables, counts, (moes / Z) ** 2)
    assert_mean(((tables - counts) * Z / moes).prod(1), np.corrcoef(replicates)[0, 1])


def test_vmap_over_keys_and_tables():
    keys, counts = jax.random.split(KEY), np.array([[500.0, 900], [30, 7_000]])
    one = jax.jit(lambda key, table: generators.draw_gvf(key, table, 10.0, 7))
    np.testing.assert_allclose(jax.vmap(one)(keys, counts)[1], one(keys[1], counts[1]), rtol=1e-5)


def test_replicate_table_lines_margins_up_by_label():
    table = pd.DataFrame({"a": [100, 200], "b": [300, 400]})
    moes = pd.DataFrame({"b": [0, 0], "a": [10, 20]})
    tables = jr.replicate_table(table, moes=moes).astype(float)
    assert_moments(tables, table.to_numpy(), (moes[["a", "b"]].to_numpy() / Z) ** 2)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([[1, -2]], {"b": 1}, r"-2.0 at \(0, 1\)"),
        ([1, 2], {"b": 5}, "3, is not above b, 5"),
        ([1, 2], {}, "Give a b"),
        ([1, 2], {"moes": [1]}, "shape"),
        (["x"], {"b": 1}, "only numbers"),
    ],
)
def test_replicate_table_refuses(table, options, message):
    with pytest.raises(jr.InputError, match=message):
        jr.replicate_table(table, **options)
