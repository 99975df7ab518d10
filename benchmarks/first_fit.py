"""The whole wait for a converged fit in a new process: with no compiled programs, then with them.

    python benchmarks/first_fit.py [--workload probit] [--against OTHER_CHECKOUT]
    python benchmarks/first_fit.py --workload nothing-hidden --processes first
    python benchmarks/first_fit.py --shape 50000 6 6 25000 --cluster

Each seed's processes run in turn, so that both checkouts meet the same machine. Python's bytecode
is compiled beforehand, as an install would have left it.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from speed_workloads import NHANES_COVARIATES, NHANES_ITEMS, SIMULATED, prepare

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = 4864, 13, 33, 76
PROCESSES = "first", "second"
FIT = """
import json, sys
import pandas as pd
import jaxsampler as js
file, items, options = json.loads(sys.argv[1])
fit = js.fit(pd.read_csv(file), items, **options, progress=False)
print(json.dumps([fit.converged, fit.run.info["num_samples"], fit.run.info["compile_seconds"]]))
"""


def job(name, shared, folder, seed, shape=PUBLISHED, cluster=False):
    if name == "nhanes":
        options = {"covariates": NHANES_COVARIATES, "seed": seed}
        return str(shared / "data" / "nhanes_adults.csv"), NHANES_ITEMS, options
    model = "underreport" if name == "nothing-hidden" else name
    own = prepare(model, shared, folder, seed, *shape, cluster)
    if name != model:
        df = pd.read_csv(own.file)
        df.assign(**{item: df[f"true_{item}"] for item in own.items}).to_csv(own.file, index=False)
    return own.file, own.items, {"covariates": own.covariates, "weight": "weight"} | own.roles


def timed(checkout, given, folder, cache):
    """Fit in a new process, which imports jaxsampler from `checkout`."""
    dropped = "JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE"
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    environment |= {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "JAXSAMPLER_CACHE_DIR": cache}
    command = [sys.executable, "-W", "ignore", "-c", FIT, json.dumps(given)]
    began, spent = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output(command, cwd=checkout, env=environment)
    figures = {
        "seconds": time.perf_counter() - began,
        "CPU seconds": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - spent,
    }
    return figures | dict(zip(("converged", "draws", "compile"), json.loads(output), strict=True))


def main(options):
    checkouts = {"this": ROOT} | ({"other": options.against} if options.against else {})
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file, items, _ = job("probit", options.shared, folder, 0)
        for checkout in checkouts.values():
            timed(checkout, (file, items[:2], {"num_samples": 4}), folder, "")
        for seed in options.seeds:
            given = job(
                options.workload, options.shared, folder, seed, options.shape, options.cluster
            )
            for label, checkout in checkouts.items():
                for process in options.processes:
                    figures = timed(checkout, given, folder, str(folder / f"{label}-{seed}"))
                    rows.append({"checkout": label, "process": process, "seed": seed} | figures)
                    print(rows[-1], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).set_index(["checkout", "process", "seed"]).sort_index()
    medians = table[["seconds", "CPU seconds"]].groupby(["checkout", "process"]).median()
    print(f"{table.round(2)}\n\nMedians:\n{medians.round(2)}")
    if options.against:
        ratios = medians.loc["other"] / medians.loc["this"]
        print(f"\nTimes as fast as the other:\n{ratios.round(2)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--workload", choices=[*SIMULATED, "nothing-hidden", "nhanes"], default="probit"
    )
    sizes = "ROWS", "ITEMS", "COVARIATES", "CLUSTERS"
    parser.add_argument("--shape", type=int, nargs=4, metavar=sizes, default=PUBLISHED)
    parser.add_argument("--cluster", action="store_true", help="give probit its clusters too")
    parser.add_argument("--processes", nargs="+", choices=PROCESSES, default=PROCESSES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23])
    parser.add_argument("--against", type=Path, help="the root of another checkout")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    main(parser.parse_args())
