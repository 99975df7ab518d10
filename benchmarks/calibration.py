"""Is the correction right? Bias, RMSE and coverage of pooled 95% intervals on simulated surveys.

    python benchmarks/calibration.py RESULTS.csv [--surveys 70] [--size moderate]

`--surveys` is the number for each of the three scenarios. Results are appended to RESULTS.csv as
they come, and what is already there is not run again. The truth is the population's rate.
"""

import argparse
import json
import warnings
from pathlib import Path

import mice_peer
import numpy as np
import pandas as pd
from populations import SCENARIOS, SIZES, composites, draw_survey
from scipy import stats

import jaxsampler as js
from jaxsampler.results.analysis.rates import rate_interval

DESIGN = {"weight": "weight", "cluster": "psu"}


def design_based(frames, items):
    """Rates and intervals from one data set, or pooled over several, as `fit.rates` makes them."""
    rows = {}
    for name, parts in ({item: [item] for item in items} | composites(items)).items():
        found = pd.concat(
            js.survey_mean(df.assign(yes=df[parts].max(axis=1)), "yes", **DESIGN) for df in frames
        )
        estimate, se, df = found[["estimate", "se", "df"]].iloc[0]
        if len(frames) > 1:
            pooled = js.pool(found["estimate"].to_numpy(), found["se"].to_numpy() ** 2, df)
            estimate, se, df = pooled.estimate, pooled.se, max(pooled.df, 1)
        low, high = rate_interval(np.array(estimate), se, df, len(frames[0]), 0.95)
        rows[name] = {"estimate": float(estimate), "low": float(low), "high": float(high)}
    return pd.DataFrame(rows).T


def estimate(method, df, seed, options):
    items, covariates = (list(df.filter(regex=rf"^{letter}\d")) for letter in "sx")
    if method == "recorded":
        return design_based([df], items)
    if method == "trusted":
        return design_based([df[~df["old"]]], items)
    if method == "mice":
        blanked = df[items].mask(df[items].eq(0) & df[["old"]].to_numpy())
        given = pd.concat([blanked, df[covariates], np.log(df["weight"])], axis=1)
        return design_based(
            [df.assign(**d[items]) for d in mice_peer.impute(given, items, 5)], items
        )
    fit = js.fit(
        df, items, covariates, suspect="old", **DESIGN, seed=seed, progress=False, **options
    )
    rates = fit.rates(composites=composites(items))
    return rates[["estimate", "low", "high"]].assign(converged=fit.converged)


def summarise(results):
    results = results.assign(
        error=results["estimate"] / results["truth"] - 1,
        covered=results["truth"].between(results["low"], results["high"]),
    )
    for scenario, own in results.groupby("scenario", sort=False):
        print(f"\n## {scenario}: {SCENARIOS[scenario]} ({own['seed'].nunique()} surveys)\n")
        print("Relative bias / relative RMSE / coverage, in percent.\n")
        methods = list(own["method"].unique())
        print(f"| outcome | rate | {' | '.join(methods)} |\n|{'---|' * (len(methods) + 2)}")
        singles = own[~own["outcome"].str.startswith("any")]
        for outcome, rows in [*own.groupby("outcome", sort=False), ("all items", singles)]:
            cells = [
                f"{100 * x['error'].mean():+.1f} / {100 * np.sqrt((x['error'] ** 2).mean()):.1f} / "
                f"{100 * x['covered'].mean():.1f}"
                for x in (rows[rows["method"] == method] for method in methods)
            ]
            print(f"| {outcome} | {100 * rows['truth'].mean():.1f} | {' | '.join(cells)} |")
    ours = results[results["method"] == "jaxsampler"]
    if len(ours):
        fits = ours.groupby(["scenario", "seed"])["converged"].first()
        each = len(fits) // ours["scenario"].nunique()
        floor = 100 * stats.binom.ppf(0.025, each, 0.93) / each
        print(f"\n{fits.astype(bool).sum()} of {len(fits)} fits converged.")
        print(f"With {each} surveys, a true coverage of 93% shows as {floor:.1f}% or more.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--surveys", type=int, default=70)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--size", choices=SIZES, default="moderate")
    parser.add_argument("--methods", default="jaxsampler,recorded,trusted,mice")
    parser.add_argument("--scenarios", default=",".join(SCENARIOS))
    parser.add_argument("--options", type=json.loads, default={}, help="JSON arguments for js.fit")
    given = parser.parse_args()
    warnings.simplefilter("ignore", js.FitWarning)

    keys = ["size", "scenario", "seed", "method"]
    columns = [*keys, "outcome", "truth", "estimate", "low", "high", "converged"]
    if not given.results.exists():
        pd.DataFrame(columns=columns).to_csv(given.results, index=False)
    done = set(pd.read_csv(given.results)[keys].itertuples(index=False, name=None))
    for seed in range(given.first_seed, given.first_seed + given.surveys):
        for scenario in given.scenarios.split(","):
            jobs = [(given.size, scenario, seed, method) for method in given.methods.split(",")]
            if jobs := [job for job in jobs if job not in done]:
                df, truth = draw_survey(scenario, seed, **SIZES[given.size])
            for job in jobs:
                found = estimate(job[-1], df, seed, given.options)
                found = found.assign(
                    truth=truth, outcome=found.index, **dict(zip(keys, job, strict=True))
                )
                found.reindex(columns=columns).to_csv(
                    given.results, mode="a", header=False, index=False
                )
    summarise(pd.read_csv(given.results).query("size == @given.size"))
