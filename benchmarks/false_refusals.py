"""How often suspect rows' excess of "yes" is refused, or fails the checks. Nothing is sampled.

python benchmarks/false_refusals.py [--surveys 2000] [--case NAME ...]
"""

import argparse

import numpy as np
import pandas as pd
from scipy import special

from jaxsampler.checks.excess import find_excess, find_likely_excess
from jaxsampler.data.spec import specify
from jaxsampler.data.survey import prepare

# Nothing is hidden, which is where chance comes closest to an excess.
CASES = {
    "plain": {},
    "one item": {"items": 1},
    "30 trusted rows": {"trusted": 0.025},
    "30 trusted rows, common items": {"trusted": 0.025, "level": 2.5},
    "rare items": {"level": -4.5},
    "arms by cluster": {"by_cluster": True, "cluster_sd": 0.6},
    "arms by 8 clusters": {"by_cluster": True, "cluster_sd": 0.6, "clusters": 8},
    "unbalanced covariates and weights": {"imbalance": 1.0},
    "4 groups": {"groups": 4},
}
REVERSED = {
    "reversed, 15% against 30%": {"items": 1, "level": -2.15, "excess": 1.1},
    "reversed, three items, mildly": {"excess": 0.4},
}


def survey(
    seed,
    rows=1200,
    items=3,
    trusted=0.25,
    level=-1.5,
    clusters=40,
    cluster_sd=0.2,
    by_cluster=False,
    imbalance=0.0,
    groups=1,
    excess=0.0,
):
    """The answers follow a curve in `x`, which the model is given as a line."""
    rng = np.random.default_rng(seed)
    x, need, trait, noise = rng.normal(size=(4, rows))
    psu = np.arange(rows) % clusters
    order = rng.permutation(clusters)[psu] if by_cluster else noise + imbalance * (x + need) / 2
    old = order > np.quantile(order, trusted)
    mean = level + 0.6 * x + 0.1 * x**2 + 0.4 * need + 0.8 * trait + excess * old
    mean += cluster_sd * rng.normal(size=clusters)[psu]
    df = pd.DataFrame(rng.random((rows, items)) < special.expit(mean)[:, None]).add_prefix("s")
    names = list(df)
    df = df.assign(x=x, old=old, psu=psu, w=np.exp(-0.7 * need), g=rng.integers(groups, size=rows))
    by = "g" if groups > 1 else None
    return prepare(df, specify(df, names, ["x"], "old", cluster="psu", weight="w", by=by))


def alarms(surveys, **options):
    """Return how many surveys are refused, and how many are refused or fail the checks."""
    made = (survey(seed, **options) for seed in range(surveys))
    failing = [own for own in made if find_likely_excess(own)]
    return sum(find_excess(own) is not None for own in failing), len(failing)


def main():
    cases = CASES | REVERSED
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", type=int, default=2000)
    parser.add_argument("--case", nargs="+", choices=cases, default=list(cases))
    options = parser.parse_args()
    for case in options.case:
        refused, failing = alarms(options.surveys, **cases[case])
        print(f"{case}: of {options.surveys}, {refused} refused, {failing} failing", flush=True)


if __name__ == "__main__":
    main()
