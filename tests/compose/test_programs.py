"""The kernels inside other programs. The examples' tests cover the collapsed kernel there."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from numpyro.infer import MCMC

import jaxsampler as js
from jaxsampler.numerics.clusters import cluster_sums

KEY = jax.random.key(0)


def test_stacked_clusters_keep_their_sums():
    rng, rows = np.random.default_rng(0), 600
    labels = [np.arange(rows) % 100, np.arange(rows) % 7, np.arange(rows) // 500]
    models = [js.build_model(np.ones((rows, 2)), cluster=own) for own in labels]
    assert len({len(model.clusters.tables) for model in models}) == 3
    values = rng.normal(size=rows)
    stacked = js.compose.stack_models(models).clusters
    sums = jax.jit(jax.vmap(cluster_sums, (None, 0)))(values, stacked)
    np.testing.assert_allclose(sums, [np.bincount(own, values, 100) for own in labels], atol=1e-4)


def test_bad_input():
    small, large = (js.build_model(np.ones((rows, 2))) for rows in (3, 4))
    kernel, df = js.kernels.build_kernel(small), js.simulate(50).data
    mcmc = MCMC(js.compose.ProbitKernel(), num_warmup=1, num_samples=1)
    for words, call in {
        "Model 1 has 4 rows": lambda: js.compose.stack_models([small, large]),
        "no models": lambda: js.compose.stack_models([]),
        "needs a key": lambda: kernel.init(None),
        "position is a dict": lambda: kernel.init({}, KEY),
        "num_warmup is -1": lambda: js.kernels.warm_up(KEY, small, -1),
        "kernel is 'nuts'": lambda: js.compose.ProbitKernel("nuts"),
        "given ndarray": lambda: mcmc.run(KEY, np.ones(3)),
        "does not take suspect": lambda: js.compose.point_estimate(df, ["s1"], suspect="old"),
        "num_steps is 0": lambda: js.compose.point_estimate(df, ["s1"], num_steps=0),
    }.items():
        with pytest.raises(js.InputError, match=words):
            call()


def test_numpyro_can_warm_up_apart_and_go_on():
    model = js.build_model(js.simulate(30).data[["s1", "s2"]])
    mcmc = MCMC(js.compose.ProbitKernel("gibbs"), num_warmup=5, num_samples=5, progress_bar=False)
    mcmc.warmup(KEY, model=model)
    mcmc.run(KEY, model=model, extra_fields=["iteration"])
    assert list(mcmc.get_extra_fields()["iteration"]) == [6, 7, 8, 9, 10]
    assert mcmc.get_samples()["corr"].shape == (5, 1, 2, 2)


def test_numpyro_and_optax_load_only_when_used():
    code = (
        "import sys, jaxsampler as js; js.fit, js.compose.probit_log_prob; "
        "from jax._src import xla_bridge; assert not xla_bridge.backends_are_initialized(); "
        "assert not {'numpyro', 'optax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
