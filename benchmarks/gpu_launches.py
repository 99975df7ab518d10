"""Count the kernel launches in a sweep at the published size, by compiling for an absent GPU.

    pip install --no-deps jax-cuda12-plugin jax-cuda12-pjrt nvidia-cuda-nvcc-cu12
    JAX_PLATFORMS=cpu python benchmarks/gpu_launches.py h100_sxm.txtpb [--shared ../shared]

The plugin's version must be JAX's. The file describes the GPU: openxla/xla has one for each in
xla/backends/gpu/target_config/specs. A call of cuBLAS or cuSOLVER counts once, though it may launch
more. A wait is a loop's test that the host must read before it can launch anything else.
"""

import argparse
import re
import runpy
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np
import pandas as pd
from jax.experimental import topologies

import jaxsampler as js
from jaxsampler.kernels.tuning import untuned
from jaxsampler.run import compiling, programs

CHAINS = 10
STEPS = 3
"""The trips of a loop whose count is not static. Only an item's trajectory has one."""
FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier"}


def optimised(df: pd.DataFrame, name: str, device: jax.Device) -> str:
    """Return the HLO that `advance` compiles to on this device."""
    design = np.c_[np.ones(len(df)), df.filter(regex=r"^x")]
    suspect = None if name == "probit" else df["old"]
    answers = df.filter(regex=r"^s\d")
    model = js.build_model(answers, design, model=name, suspect=suspect, cluster=df["psu"])
    keys = jax.random.split(jax.random.key(0), CHAINS)
    states = jax.eval_shape(jax.vmap(js.kernels.init, (0, None)), keys, model)
    accepted = np.zeros((CHAINS, len(model.answers)), model.design.dtype)
    chains = programs.Chains(np.arange(CHAINS, dtype=np.int32), states, accepted)
    sharding = jax.sharding.SingleDeviceSharding(device)
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
        (model, untuned(model), np.zeros(2, np.uint32), chains, np.zeros(3, np.int32)),
    )
    with patch.object(jax, "default_backend", lambda: "gpu"):
        lowered = jax.jit(programs.advance).lower(*shapes)
    return lowered.compile(compiling._OPTIONS["gpu"]).as_text()


def count(hlo: str) -> tuple[int, int]:
    """Return the launches and the waits in one sweep."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) .*\{\n((?:  .*\n)+)\}", hlo, re.M))

    def operations(name: str) -> Iterator[tuple[str, str]]:
        yield from re.findall(r"^.*? = .*? ([a-z][\w-]*)\((.*)", bodies[name], re.M)

    def part(role: str, line: str) -> str:
        return re.findall(role + r"=%([\w.-]+)", line)[0]

    def total(name: str) -> np.ndarray:
        found = np.zeros(2, int)
        for kind, line in operations(name):
            if kind != "while":
                found[0] += kind not in FREE
            elif trips := re.search(r'"known_trip_count":\{"n":"(\d+)', line):
                found += int(trips[1]) * total(part("body", line))
            else:
                test = total(part("condition", line)) + np.array([0, 1])
                found += STEPS * total(part("body", line)) + (STEPS + 1) * test
        return found

    # A sweep is the body of the loop over thinning, which is inside the loop over draws.
    name = re.findall(r"^ENTRY %(\S+)", hlo, re.M)[0]
    for _ in range(2):
        (name,) = (part("body", line) for kind, line in operations(name) if kind == "while")
    launches, waits = total(name)
    return launches, waits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("spec", type=Path)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    options = parser.parse_args()
    simulate = runpy.run_path(str(options.shared / "survey.py"))["simulate"]
    (gpu,) = topologies.get_topology_desc(
        platform="cuda", target_config=options.spec.read_text(), topology="1x1x1"
    ).devices

    print(gpu.device_kind, "with JAX", jax.__version__, "\n")
    print("| model | launches a sweep | waits a sweep |\n|---|---|---|")
    for model in ("probit", "underreport", "cr-probit"):
        launches, waits = count(optimised(simulate(model)[0], model, gpu))
        print(f"| {model} | {launches:,} | {waits} |", flush=True)
