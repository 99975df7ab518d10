"""Groups of unequal size share a few programs, and old programs are let go."""

import gc
from dataclasses import astuple

import jax
import numpy as np
import pandas as pd
import pytest
from jax.extend.backend import get_backend

import jaxsampler as js
from jaxsampler.model.room import own_room, shared_rooms
from jaxsampler.run import programs

from .job import make_problem
from .montecarlo import same_posterior


@pytest.mark.parametrize(("largest", "most"), [(600, 1), (50_000, 7)])
def test_a_hundred_groups_need_few_rooms(largest, most):
    problems = [make_problem(int(rows)) for rows in np.geomspace(20, largest, 100)]
    rooms = shared_rooms(problems)
    assert len(set(rooms)) <= most
    assert np.less_equal(*([astuple(r) for r in x] for x in (map(own_room, problems), rooms))).all()
    assert sum(room.rows for room in rooms) < 2 * sum(len(p.answers) for p in problems) + 50_000


@pytest.mark.filterwarnings("ignore::jaxsampler.FitWarning")
def test_unequal_groups_share_programs_and_keep_their_posteriors():
    parts = []
    for rows, clusters, levels in [(90, 4, "ab"), (230, 30, "abcd"), (150, 3, "abc")]:
        df = js.simulate(rows, 2, 1, clusters=clusters, seed=rows).data
        parts.append(df.assign(site=rows, kind=np.resize(list(levels), rows)))
    call = {"items": ["s1", "s2"], "covariates": "x1 + kind", "suspect": "old", "cluster": "psu"}
    call |= {"num_chains": 4, "num_samples": 1500, "progress": False}
    before = programs._compile.cache_info().misses
    fit = js.fit(pd.concat(parts), by="site", **call)
    longer = fit.extend(5, progress=False)
    assert programs._compile.cache_info().misses - before <= 4
    assert longer.completed(3).shape == (3, 470, 2)

    padded, alone = fit.groups[90].draws, js.fit(parts[0], **call).draws
    assert list(padded) == list(alone)
    assert all(same_posterior(padded[name], draws) for name, draws in alone.items())
    assert not same_posterior(fit.groups[150].draws["cluster_sd"], alone["cluster_sd"])


def test_programs_are_released():
    def double(x):
        return 2 * x

    def live_after(sizes):
        for size in sizes:
            x = jax.device_put(np.ones(size, np.float32))
            assert programs.compiling(double, (x,), x.sharding).result()(x).shape == x.shape
        gc.collect()
        return len(get_backend().live_executables())

    kept = programs._compile.cache_info().maxsize
    full = live_after(range(1, kept + 1))
    assert live_after(range(100, 100 + kept)) <= full + 2
