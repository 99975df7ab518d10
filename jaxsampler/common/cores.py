"""The cores that this process may use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def count_cores() -> int:
    """Return the number of cores, within the process's affinity where the system has one."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_batches(work: Callable[[np.ndarray], None], length: int, width: int) -> None:
    """Call `work` on every core with `width` positions at a time, until `length` are done.

    The last batch repeats a position to keep its shape, so that nothing is compiled twice.
    """
    batches = [
        np.minimum(first + np.arange(width), length - 1) for first in range(0, length, width)
    ]
    for first in batches[:1]:  # Alone, so that one thread compiles.
        work(first)
    with ThreadPoolExecutor(count_cores()) as pool:
        list(pool.map(work, batches[1:]))
