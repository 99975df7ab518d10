"""The cores that this process may use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import threadpoolctl


def count_cores() -> int:
    """Return the number of cores, within the process's affinity where the system has one."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  JAX calls SciPy's BLAS, which is found only once loaded.

    return threadpoolctl.ThreadpoolController()


def one_blas_thread() -> Any:
    """Return a context in which BLAS has no threads of its own.

    OpenBLAS splits even a tiny triangular solve, and its idle threads then spin on our cores.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


def in_batches(work: Callable[[np.ndarray], None], length: int, width: int) -> None:
    """Call `work` on every core with up to `width` positions at a time, until `length` are done.

    The last batch repeats a position to keep its shape, so that nothing is compiled twice.
    """
    offsets = np.arange(min(width, length))
    batches = [np.minimum(first + offsets, length - 1) for first in range(0, length, width)]
    for first in batches[:1]:  # Alone, so that one thread compiles.
        work(first)
    with ThreadPoolExecutor(count_cores()) as pool:
        list(pool.map(work, batches[1:]))
