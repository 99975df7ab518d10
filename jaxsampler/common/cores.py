"""The cores that this process may use, and work shared out among them."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
import threadpoolctl

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def count_cores() -> int:
    """Return the number of cores, within the process's affinity where the system has one."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  JAX calls SciPy's BLAS, which is found only once loaded.

    return threadpoolctl.ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Give BLAS no threads of its own, within a block or a decorated function.

    OpenBLAS splits even a tiny triangular solve, and its idle threads then spin on our cores.
    """
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


def in_threads(
    work: Callable[[Item], Answer], items: Iterable[Item], most: int | None = None
) -> list[Answer]:
    """Map `work` over `items` on every core, or on `most`, keeping their order.

    It gains where `work` is in JAX or NumPy, which release the GIL. An error or Ctrl-C drops the
    items that have not begun.
    """
    with ThreadPoolExecutor(min(count_cores(), most or count_cores())) as pool:
        return list(pool.map(work, items))


def in_background(work: Callable[[], Answer]) -> Future[Answer]:
    """Begin `work` in a thread of its own."""
    thread = ThreadPoolExecutor(1)
    future = thread.submit(work)
    thread.shutdown(wait=False)
    return future


def pieces(length: int, cells_each: int, cells: int = 2**17) -> list[slice]:
    """Cut `length` items into slices of about `cells` cells, by default a cache's worth."""
    step = max(1, cells // max(1, cells_each))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def in_batches(work: Callable[[np.ndarray], None], length: int, width: int) -> None:
    """Call `work` on every core with up to `width` positions at a time, until `length` are done.

    The last batch repeats a position to keep its shape, so that nothing is compiled twice.
    """
    offsets = np.arange(min(width, length))
    batches = [np.minimum(first + offsets, length - 1) for first in range(0, length, width)]
    for first in batches[:1]:  # Alone, so that one thread compiles.
        work(first)
    in_threads(work, batches[1:])
