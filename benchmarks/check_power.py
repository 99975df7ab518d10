"""How often the checks raise a flag, rightly and wrongly.

python benchmarks/check_power.py [--surveys 10] [--rows 2000] [--items 6] [--case NAME ...]
python benchmarks/check_power.py --mechanism quitters [--order reversed] [--source nhanes]
"""

import argparse
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from populations import SOURCES, draw_survey

import jaxsampler as js


def true_model(df, items, rng):
    return df


def omitted_variable(df, items, rng, share):
    """In one region, which the model is not given, the old form hides a further share."""
    rows = ((df["region"] == 0) & (df["old"] == 1)).to_numpy()
    df[items] *= ~(rows[:, None] & (rng.random((len(df), len(items))) < share))
    return df


def never_users(df, items, rng):
    """Half of the people use nothing, and the rest use much, with little to link the items."""
    rates = np.geomspace(0.6, 0.25, len(items))
    true = (rng.random((len(df), len(items))) < rates) & (rng.random((len(df), 1)) < 0.5)
    tells = rng.normal(size=(len(df), 1)) + rng.normal(size=true.shape) > -0.75
    df[items] = (true & (tells | (df[["old"]].to_numpy() == 0))).astype(int)
    return df


SHORT = {"num_chains": 2, "num_warmup": 150, "num_samples": 150, "progress": False}
TIGHT_GATE = js.Prior(gate=js.BlockPrior(correlation=0.97, intercept_mean=0))
# Name: the simulator's model, what is then done to its survey, and the options of the fit.
CASES = {
    "true-model": ("underreport", true_model, {}),
    "omitted-50": ("underreport", partial(omitted_variable, share=0.5), {}),
    "omitted-75": ("underreport", partial(omitted_variable, share=0.75), {}),
    "mild-gate": ("cr-probit", true_model, {}),
    "never-users": ("underreport", never_users, {}),
    "never-users-gate": ("underreport", never_users, {"model": "cr-probit"}),
    "never-users-tight-gate": (
        "underreport",
        never_users,
        {"model": "cr-probit", "prior": TIGHT_GATE},
    ),
}


def study(case, seed, rows, num_items):
    source, change, options = CASES[case]
    simulation = js.simulate(rows, num_items, 3, model=source, seed=seed)
    items, rng = list(simulation.rates.index), np.random.default_rng([seed, 1])
    df = simulation.data.assign(
        region=rng.integers(4, size=rows),
        county=pd.Categorical(rng.integers(20, size=rows)),
        age=rng.integers(18, 90, rows),
    )
    fit = js.fit(
        change(df, items, rng),
        items,
        "x1 + x2 + x3",
        suspect="old",
        weight="weight",
        strata="stratum",
        cluster="psu",
        seed=seed,
        **SHORT,
        **options,
    )
    checks = fit.check()
    scan, missed = checks.scan, checks.predictive.query("flagged")
    return {
        "comparisons": len(scan),
        "scan flags": scan["flagged"].any(),
        "region first": scan["flagged"].iloc[0] and scan.index[0][0] == "region = 0",
        "order flags": checks.order["flagged"].any(),
        "predictive flags": len(missed) > 0,
        "any or count flags": missed.index.isin(["any", "count"], level="kind").any(),
        "joint |z|": checks.predictive.query("kind in ['any', 'count']")["z"].abs().max(),
    }


ORDERS = {
    "asked": lambda items, rng: items,
    "reversed": lambda items, rng: items[::-1],
    "shuffled": lambda items, rng: rng.permutation(items).tolist(),
}


def order_study(source, mechanism, order, seed):
    """Return whether the order is flagged, whether anything is, and each item's errors."""
    recorded, true, population, options = draw_survey(source, mechanism, seed)
    items = options["items"]
    options["items"] = ORDERS[order](items, np.random.default_rng(seed))
    fit = js.fit(recorded, **options, **SHORT | {"num_samples": 300}, seed=seed)
    rates, checks = fit.rates().loc[items], fit.check()
    own = np.average(true[items], axis=0, weights=true["weight"])
    passed = all(finding.passed for finding in checks.findings)
    far = (abs(rates["estimate"] - population[items].mean()) > 3 * rates["se"]).any()
    flags = {"order flags": checks.order["flagged"].any(), "any flag": not passed}
    flags["order named"] = any("order of the items" in found.text for found in checks.findings)
    flags |= {"an item 3 SEs off": far, "and no flag": far and passed}
    return flags, (rates["estimate"] / own - 1).where(own > 0.05)


def report_orders(options):
    seeds = range(options.surveys)
    for case in product(options.source, options.mechanism, options.order):
        flags, errors = zip(*(order_study(*case, seed) for seed in seeds), strict=True)
        counts = [f"{name} {n}" for name, n in pd.DataFrame(flags).sum().items()]
        bias = max(pd.DataFrame(errors).mean(), key=abs)
        print(f"{', '.join(case)}: {', '.join(counts)}, worst item's bias {bias:+.0%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", type=int, default=10)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--items", type=int, default=6)
    parser.add_argument("--case", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--mechanism", nargs="+", help="Study the order of the items instead.")
    parser.add_argument("--order", nargs="+", choices=ORDERS, default=list(ORDERS))
    parser.add_argument("--source", nargs="+", choices=SOURCES, default=["nhanes", "simulated"])
    options = parser.parse_args()
    # The runs are short on purpose: the checks need imputations, not converged correlations.
    warnings.simplefilter("ignore", js.FitWarning)
    if options.mechanism:
        report_orders(options)
        return
    for case in options.case:
        seeds = range(options.surveys)
        results = pd.DataFrame([study(case, s, options.rows, options.items) for s in seeds])
        flags = [f"{name} {n}" for name, n in results.select_dtypes(bool).sum().items()]
        medians = [
            f"median {name} {results[name].median():.1f}" for name in results.columns[[0, -1]]
        ]
        print(f"{case}, {options.surveys} surveys: {', '.join(flags + medians)}", flush=True)


if __name__ == "__main__":
    main()
