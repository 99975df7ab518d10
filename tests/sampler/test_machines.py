"""Cores, devices, hosts, precision and size: each needs a process of its own."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsampler as js
from jaxsampler.run import driver
from jaxsampler.run.records import Monitor, Settings

from .job import make_problem
from .montecarlo import same_posterior

# Few sweeps, so that rounding differences between layouts have no time to grow.
BRIEF = {"num_chains": 5, "num_warmup": 0, "num_samples": 3}


def launch(out, environment=(), **options):
    command = [sys.executable, Path(__file__).with_name("job.py"), out, json.dumps(options)]
    return psutil.Popen(command, env={**os.environ, "JAX_PLATFORMS": "cpu", **dict(environment)})


def finish(process, out):
    try:
        assert process.wait(600) == 0
    finally:
        if process.is_running():
            process.kill()
    return dict(np.load(out))


def job(folder, environment=(), **options):
    return finish(launch(folder / "out.npz", environment, **options), folder / "out.npz")


def here(**settings):
    return driver.sample(make_problem(), Settings(**settings), Monitor(False))


def assert_close(found, run):
    assert found["completed"].shape == run.completed.shape
    for name, draws in run.draws.items():
        assert_allclose(found[name], draws, atol=5e-3)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cannot limit the cores")
def test_one_core_and_all_cores_give_the_same_draws(tmp_path):
    options = {"rows": 6000, "items": 13, "num_chains": 2, "num_warmup": 10, "num_samples": 10}
    one, every = job(tmp_path, cores=1, **options), job(tmp_path, **options)
    for name, values in one.items():
        assert_array_equal(values, every[name])


def test_chains_shard_over_devices(tmp_path):
    found = job(tmp_path, {"JAX_NUM_CPU_DEVICES": "4"}, **BRIEF)
    assert found["device"] == "4 x cpu"
    assert_close(found, here(**BRIEF))


def test_rows_shard_when_the_data_outgrow_a_device(tmp_path):
    options = {"num_chains": 4, "num_samples": 1000}
    found, run = (
        job(tmp_path, {"JAX_NUM_CPU_DEVICES": "2"}, split_rows=True, **options),
        here(**options),
    )
    # Padding the rows changes the random stream, so compare posteriors.
    assert all(same_posterior(found[name], draws) for name, draws in run.draws.items())
    answers = make_problem().answers
    completed = np.unpackbits(found["completed"], axis=2, count=3)
    assert (completed == answers)[:, answers >= 0].all()


@pytest.mark.parametrize(("devices", "chains"), [(1, 5), (2, 2)], ids=["shared", "one host spare"])
def test_two_hosts(tmp_path, devices, chains):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    outs, options = [tmp_path / f"{rank}.npz" for rank in range(2)], BRIEF | {"num_chains": chains}
    each = {"JAX_NUM_CPU_DEVICES": str(devices)}
    hosts = [launch(out, each, host=[port, rank], **options) for rank, out in enumerate(outs)]
    first, second = map(finish, hosts, outs)
    assert first["device"] == f"{2 * devices} x cpu"
    assert_array_equal(first["coef"], second["coef"])
    assert_close(first, here(**options))


def test_a_run_killed_while_writing_resumes_to_the_same_draws(tmp_path, monkeypatch):
    options = {"num_chains": 2, "num_samples": 2000, "kernel": "gibbs"}
    platform = {"JAX_PLATFORMS": os.environ.get("JAX_PLATFORMS", "")}
    assert launch(tmp_path / "out.npz", platform, kill=str(tmp_path), **options).wait(600) == 9
    whole = here(**options)
    monkeypatch.setattr(driver.Engine, "start", None)
    resumed = driver.sample(
        make_problem(), Settings(**options), Monitor(False, checkpoint=tmp_path)
    )
    assert_array_equal(resumed.draws["coef"], whole.draws["coef"])
    assert_array_equal(resumed.completed, whole.completed)


@pytest.mark.parametrize("dtype", [None, "float32"])
def test_x64(tmp_path, dtype):
    options = {"num_chains": 4, "num_samples": 1000}
    found, run = job(tmp_path, {"JAX_ENABLE_X64": "1"}, dtype=dtype, **options), here(**options)
    assert found["corr"].dtype == (dtype or "float64")
    assert all(same_posterior(found[name], draws) for name, draws in run.draws.items())
    firmer = here(prior=js.Prior(js.BlockPrior(slope_variance=0.03)), **options)
    assert not same_posterior(found["coef"], firmer.draws["coef"])


def test_200_000_rows_keep_no_latents_for_each_draw(tmp_path):
    options = {"rows": 200_000, "items": 10, "num_chains": 2, "num_warmup": 10, "num_samples": 100}
    process, peak = launch(tmp_path / "out.npz", **options), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    assert np.isfinite(finish(process, tmp_path / "out.npz")["coef"]).all()
    # The latents of every draw would alone take 1.6 GB.
    assert peak < 1.5e9


def test_import_starts_no_backend_and_changes_no_setting():
    script = (
        "import jax; before = dict(jax.config.values)\n"
        "import jaxsampler as js; js.fit, js.kernels, js.conditionals\n"
        "from jax._src import xla_bridge\n"
        "assert not xla_bridge.backends_are_initialized()\n"
        "assert all(jax.config.values[name] == value for name, value in before.items())"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
