"""Does `by` take much longer when its groups differ in size?

python benchmarks/groups.py [--groups 100] [--options '{"num_chains": 2}']
"""

import argparse
import json
import time
import warnings

import numpy as np
import pandas as pd

import jaxsampler as js


def seconds(sizes, options):
    """Fit groups of these sizes. Larger ones have more clusters, and more levels of `kind`."""
    parts = []
    for number, rows in enumerate(map(int, sizes)):
        df = js.simulate(rows, 3, 2, clusters=max(rows // 25, 2), seed=number).data
        parts.append(df.assign(site=number, kind=np.resize(list("abcde"[: 2 + rows // 400]), rows)))
    began = time.perf_counter()
    design = {"suspect": "old", "cluster": "psu", "by": "site", "progress": False}
    js.fit(pd.concat(parts), ["s1", "s2", "s3"], "x1 + x2 + kind", **design, **options)
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=100)
    parser.add_argument("--options", type=json.loads, default={}, help="JSON arguments for js.fit")
    given = parser.parse_args()
    warnings.simplefilter("ignore", js.FitWarning)
    sizes = np.geomspace(60, 2000, given.groups)
    unequal = seconds(sizes, given.options)
    equal = seconds(np.full(given.groups, sizes.mean()), given.options)
    print(f"Unequal {unequal:.0f} s, equal {equal:.0f} s: {unequal / equal:.2f} times as long.")
