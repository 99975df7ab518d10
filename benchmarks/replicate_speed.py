"""Time `jaxreplicate.analyze` beside a vectorised NumPy version of the published method.

    python benchmarks/replicate_speed.py

Both draw GVF tables, take the bounds of both metrics, check the variation, and tally the top and
bottom 5 and 10 under four scenarios. `analyze` also checks its input and adds the chance bounds,
the overall and pooled ratios and the IDEA measures. Each case has its own process, so its compile
time and memory are its own.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np

import jaxreplicate as jr

B = 105.56
# Dividing the populations by 30 makes them noisy, so that many more sites contend for each list.
CASES = [(35, 30, 1), (35, 10_000, 1), (3_000, 10_000, 1), (3_000, 10_000, 30)]


def numpy_analysis(sites, num_tables):
    """Whole arrays in float32, and one sort for each set of bounds or lists."""
    columns = ["focal_clients", "clients", "focal_population", "population"]
    f, n, F, N = sites[columns].to_numpy(np.float32).T
    rng, total = np.random.default_rng(0), F.sum()
    tables = rng.standard_gamma((total / B - 1) * F / total, (num_tables, len(F)), np.float32)
    totals = rng.normal(total, np.sqrt(B * total), (num_tables, 1)).astype(np.float32)
    tables *= totals / tables.sum(1, keepdims=True)
    np.clip(tables, 0.01, N - 0.01, out=tables)
    ends = np.sort(tables.T.copy())[:, [int(0.9 * num_tables), int(0.1 * num_tables)]].T
    inverse_share = N / tables
    inverse_odds = inverse_share - 1
    tallies = []
    with np.errstate(divide="ignore"):
        bounds = f / n * N / ends - 1, f / (n - f) * (N / ends - 1)
    for focal, other in [(0, 0), (1, 0), (5, 0), (0, 1)]:
        share = (f + focal) / (n + focal + other)
        defined = np.flatnonzero(share < 1)
        odds = share[defined] / (1 - share[defined])
        for values in (share * inverse_share, odds * inverse_odds.take(defined, axis=1)):
            ordered = np.sort(values)
            for k in (5, 10):
                tallies.append((values > ordered[:, -k - 1, None]).sum(0, dtype=np.int32))
                tallies.append((values < ordered[:, k, None]).sum(0, dtype=np.int32))
    return tables, bounds, tables.std(0) / np.sqrt(B * F), tallies


def timed(job):
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    return time.perf_counter() - wall, time.process_time() - cpu


def measure(side, num_sites, num_tables, shrink):
    sites = jr.simulate_sites(num_sites)
    sites[["focal_population", "population"]] /= shrink
    if side == "numpy":
        job = partial(numpy_analysis, sites, num_tables)
    else:
        job = partial(jr.analyze, sites, b=B, num_tables=num_tables)
    first = timed(job)[0]
    wall, cpu = np.min([timed(job) for _ in range(3)], axis=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
    return {"compile": first - wall, "wall": wall, "cpu": cpu, "memory": gigabytes}


def in_new_process(*arguments):
    return json.loads(subprocess.check_output([sys.executable, __file__, *map(str, arguments)]))


def main():
    print("| sites × tables | NumPy s | ours s | speed-up | by CPU time | compile s | peak GB |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES:
        numpy, ours = (in_new_process(side, *case) for side in ("numpy", "ours"))
        print(
            f"| {case[0]:,} × {case[1]:,}{', small areas' * (case[2] > 1)} | {numpy['wall']:.4f} "
            f"| {ours['wall']:.4f} | {numpy['wall'] / ours['wall']:.2f} "
            f"| {numpy['cpu'] / ours['cpu']:.2f} | {ours['compile']:.2f} | {ours['memory']:.2f} |"
        )
    with tempfile.TemporaryDirectory() as folder:
        demo = [sys.executable, "-c", "from jaxreplicate.cli import main; main()", "demo"]
        seconds = timed(partial(subprocess.check_output, [*demo, "--out", folder]))[0]
    print(f"\njaxreplicate demo, from the shell: {seconds:.1f} s")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1], *map(int, sys.argv[2:]))))
    else:
        main()
