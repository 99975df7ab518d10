"""Turn a function into a program: from memory, from disk, or else through XLA."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import lru_cache, wraps
from typing import Any

import jax

from ..common.cores import in_background
from ..common.lazy import collector_paused
from . import program_files
from .fingerprint import of_code, of_setting

CPU_OPTIONS: dict[str, Any] = {
    # Every core has a chain of its own, so splitting one operation among cores only costs time.
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
"""Options that any platform accepts, and only a CPU heeds."""

_SKIPPED = (
    # It drops barriers before XLA fuses, which then copies what they guard into each of its users.
    "cse_barrier_expander",
    # What it lifts out of a loop is too small to matter, and becomes one more kernel to compile.
    "while-loop-invariant-code-motion",
)
_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": CPU_OPTIONS
    | {
        "xla_disable_hlo_passes": ",".join([CPU_OPTIONS["xla_disable_hlo_passes"], *_SKIPPED]),
        # Loops are vectorised at this level too, and the higher ones make no sweep faster.
        "xla_backend_optimization_level": 1,
    },
    # Autotuning picks kernels by timing them, and so changes the rounding from run to run.
    # Without it, cuBLAS runs faster than Triton's products, and halves the compile time.
    "gpu": {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False},
}


def compiling(function: Callable[..., Any], arguments: Any, shardings: Any) -> Future[Any]:
    """Compile `function` in the background, once for arguments of these shapes and places."""
    leaves, tree = jax.tree.flatten(arguments)
    shapes = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding) for x in leaves)
    places, layout = jax.tree.flatten(shardings)
    code = of_code(function)
    find = _compile if code else _compile.__wrapped__
    return find(function, (tree, shapes), (layout, tuple(places)), code)


# A program holds hundreds of the system's memory maps, of which a process has only 65,530.
@lru_cache(maxsize=24)
def _compile(
    function: Callable[..., Any], inputs: Any, outputs: Any, code: str | None
) -> Future[Any]:
    sharding = inputs[1][0].sharding
    devices = sorted(sharding.device_set, key=lambda device: device.id)
    options = _OPTIONS.get(devices[0].platform)
    # Hosts would have to agree on what each had found.
    shared = code is not None and jax.process_count() == 1
    key = repr((code, of_setting(devices), options, inputs, outputs))
    if shared and (kept := program_files.load(key, devices)):
        done: Future[Any] = Future()
        done.set_result(kept)
        return done

    # JAX keeps a program for as long as its function lives, so it gets one that dies with it.
    program = jax.jit(
        wraps(function)(lambda *x: function(*x)), out_shardings=jax.tree.unflatten(*outputs)
    )
    with collector_paused():
        lowered = program.lower(*jax.tree.unflatten(*inputs))

    def finish() -> Any:
        compiled = lowered.compile(options)
        if shared:
            program_files.save(key, compiled)
        return compiled

    return in_background(finish)
