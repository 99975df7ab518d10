"""Surveys and fits that the tests of analysis, checks and reports share."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import jaxsampler as js
from jaxsampler.model.catalogue import describe

ITEMS = ["s1", "s2", "s3", "s4"]
DESIGN = {"weight": "weight", "strata": "stratum", "cluster": "psu"}
SHORT = {"num_chains": 2, "num_warmup": 100, "num_samples": 100, "progress": False}


def quiet_fit(df, items, covariates=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", js.FitWarning)
        return js.fit(df, items, covariates, **(SHORT | options))


def survey(seed=0, **options):
    """2,000 simulated rows, with a `region` and an `age` that affect nothing."""
    df = js.simulate(2000, 4, 2, seed=seed, **options).data
    rng = np.random.default_rng([seed, 1])
    return df.assign(
        region=rng.choice(["north", "south", "west"], len(df)), age=rng.integers(18, 90, len(df))
    )


def fit_survey(df, **options):
    """Fits of `survey` frames have one shape, and so share one compilation."""
    return quiet_fit(df, ITEMS, "x1 + x2", suspect="old", **DESIGN, **options)


def forged(fit, draws, loadings, model="cr-probit"):
    """`fit`'s data under `model`, with one draw of chosen parameters."""
    description = describe(fit.problem, model, js.Prior(), None)
    draws = {"rate": np.zeros(len(fit.items))} | draws
    draws, loadings = ({k: x[None, None] for k, x in d.items()} for d in (draws, loadings))
    run = replace(fit.run, draws=draws, loadings=loadings, description=description)
    return replace(fit, sampled=run)


@cache
def plain_fit():
    return fit_survey(survey())


@cache
def messy_fit():
    """Words and codes for answers, blanks, a skipped question, awkward names and a text index."""
    df = survey(1, missing_share=0.08).drop(columns=[f"true_{item}" for item in ITEMS])
    df["s1"] = df["s1"].map({1: "Yes", 0: "No"}).astype(object)
    df["s2"] = df["s2"].map({1: 1, 0: 2}).fillna(98).astype(int)
    df["s3"] = df["s3"].astype("boolean")
    df["s4"] = df["s4"].mask(df["age"] > 75)
    df["id"] = [f"{k:05d}" for k in range(len(df))]
    df["long id"] = [str(10**17 + 7 * k) for k in range(len(df))]
    df.index = pd.Index([f"r{k % 1500}" for k in range(len(df))])
    codes = {"yes": {"s2": 1}, "no": {"s2": 2}, "missing": {"s2": 98}}
    return fit_survey(df, not_applicable={"s4": "age > 75"}, **codes)
