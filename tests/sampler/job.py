"""One small run, for tests that need a process of their own: `job.py OUT.npz [JSON options]`."""

import json
import os
import sys
from pathlib import Path

import jax
import numpy as np

from jaxsampler.model.problem import Design, Problem
from jaxsampler.run import checkpoint, driver, memory
from jaxsampler.run.records import Monitor, Settings


def make_problem(rows=301, items=3, seed=0):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    latent = 0.5 * design[:, 1:] + rng.normal(size=(rows, 1)) + rng.normal(size=(rows, items))
    answers = np.where(rng.random((rows, items)) < 0.1, -1, latent > 0.5).astype(np.int8)
    return Problem(
        answers=answers,
        applicable=np.ones((rows, items), bool),
        design=Design(design, np.eye(2), ("Intercept", "x")),
        weight=np.ones(rows),
        cluster=np.arange(rows, dtype=np.int32) % 7,
        items=tuple(f"s{j}" for j in range(items)),
    )


def main(out, rows=301, items=3, cores=None, host=None, split_rows=False, kill=None, **settings):
    if cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    if host:
        jax.distributed.initialize(
            f"127.0.0.1:{host[0]}", 2, host[1], coordinator_bind_address=f"127.0.0.1:{host[0]}"
        )
    if split_rows:
        # Devices so small that the data alone do not fit on one.
        memory.working_memory = lambda *_: (100, 0, 0)
        memory.device_memory = lambda _: 60
    if kill:
        write, checkpoint.INTERVAL = np.savez, 0

        def die_in_the_third_write(file, **arrays):
            if next(writes) == 2:
                file.write(b"half a checkpoint")
                file.flush()
                os._exit(9)
            write(file, **arrays)

        writes, np.savez = iter(range(3)), die_in_the_third_write
    monitor = Monitor(False, checkpoint=kill and Path(kill))
    run = driver.sample(make_problem(rows, items), Settings(**settings), monitor)
    np.savez(out, completed=run.completed, device=run.info["device"], **run.draws)


if __name__ == "__main__":
    main(sys.argv[1], **json.loads(sys.argv[2]))
