"""The GPU figures: the three models to convergence, a million rows, and other schedules.

python benchmarks/gpu.py [--shared ../shared] [--rows 1000000] [--brief]
"""

import argparse
import runpy
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxsampler as js

ITEMS = [f"s{j}" for j in range(1, 14)]
COVARIATES = [f"x{k}" for k in range(1, 34)]
MODELS = ("probit", "underreport", "cr-probit")
HEADER = (
    "\n| run | seconds | compile, s | warm-up + draws | worst ESS | converged |\n"
    + "|---" * 6
    + "|"
)


def fit(df, model, **options):
    design = {} if model == "probit" else {"suspect": "old"}
    design |= {"cluster": "psu", "weight": "weight"}
    return js.fit(df, ITEMS, COVARIATES, model=model, progress=False, **design, **options)


def seconds(result):
    return result.run.info["seconds"] - result.run.info["compile_seconds"]


def show(name, result):
    info = result.run.info
    print(
        f"| {name} | {seconds(result):.2f} | {info['compile_seconds']:.1f} | "
        f"{info['num_warmup']} + {info['num_samples']} | {info['worst_ess']:.0f} | "
        f"{'yes' if result.converged else 'no'} |",
        flush=True,
    )


def to_convergence(simulate: Callable) -> None:
    """Fit each model to three surveys. Only the first of a shape compiles."""
    print(HEADER)
    for model in MODELS:
        times = []
        for seed in range(3):
            result = fit(simulate(model, seed=seed)[0], model, seed=seed)
            show(f"{model}, survey {seed}", result)
            times.append(seconds(result))
        print(f"| {model}, median | {np.median(times):.2f} | | | | |", flush=True)
    df, _ = simulate("probit")
    same = np.array_equal(*(fit(df, "probit").draws["coef"] for _ in range(2)))
    print(f"\nThe same seed gave {'the same' if same else 'DIFFERENT'} draws.", flush=True)


def other_schedules(simulate: Callable) -> None:
    """Run the published schedule, and many chains."""
    print(HEADER)
    for model in MODELS:
        published = fit(simulate(model)[0], model, kernel="gibbs", num_samples=400, thin=20)
        show(f"{model}, published schedule", published)
    show("cr-probit, 100 chains", fit(simulate("cr-probit")[0], "cr-probit", num_chains=100))


def bandwidth():
    """Bytes a second, read plus written, in a pass over 1 GB."""
    add = jax.jit(lambda x: x + 1, donate_argnums=0)
    x = add(jnp.zeros(2**28)).block_until_ready()
    began = time.perf_counter()
    for _ in range(20):
        x = add(x)
    x.block_until_ready()
    return 20 * 2 * x.nbytes / (time.perf_counter() - began)


def large(df):
    """Time a sweep of 10 chains, beside the time to move the bytes that it must."""
    start = fit(df, "probit", num_samples=10)
    short, long = start.extend(10, progress=False), start.extend(110, progress=False)
    sweep = (seconds(long) - seconds(short)) / 100
    latents, design = 4 * len(df) * 10 * len(ITEMS), 4 * len(df) * len(start.terms)
    gradients = (start.run.chains["num_steps"] + 1).sum()
    rate = bandwidth()
    print(f"\n{len(df):,} rows: {1000 * sweep:.1f} ms a sweep, at {rate / 1e12:.2f} TB/s.")
    floors = {
        f"reading latents and design once for each of {gradients} gradients": gradients
        * (latents + design),
        "reading and writing the latents once": 2 * latents + design,
    }
    for name, size in floors.items():
        print(f"That is {sweep * rate / size:.1f} times the floor of {name}.", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--brief", action="store_true", help="leave out the other schedules")
    options = parser.parse_args()
    warnings.simplefilter("ignore", js.FitWarning)
    simulate = runpy.run_path(str(options.shared / "survey.py"))["simulate"]

    print(jax.devices()[0].device_kind, "with JAX", jax.__version__)
    to_convergence(simulate)
    large(simulate("probit", rows=options.rows)[0])
    if not options.brief:
        other_schedules(simulate)
