"""True answers for the calibration study, simulated or from NHANES, and the hiding of them.

Each function returns a sample and a population that it was drawn from, with the items `s1`.. in
the order asked, the `group` whose rates are compared with the others', and a `weight`.
"""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).parents[2] / "shared"
_SIX = ("Smoke100", "SleepTrouble", "Depressed", "FairPoorHealth", "Diabetes", "BadMentDays")
_COVARIATES = ("Gender", "Age", "Race1", "Education", "Poverty", "BMI")
_POPULATION = 100_000


def _simulated(rng, rows, items, covariates, clusters, rates):
    """Two row factors and logistic noise, which is not our model. Each seed is a new population."""
    slopes = 0.8 * rng.normal(size=(covariates, 1)) + 0.6 * rng.normal(size=(covariates, items))
    slopes *= 0.55 / np.sqrt(covariates)
    loadings = np.stack([rng.uniform(0.45, 0.8, items), rng.uniform(-0.3, 0.3, items)])
    own = np.sqrt(1 - (loadings**2).sum(axis=0))

    def people(count, psu):
        common = rng.normal(size=(count, 1))
        x = 0.45 * common + 0.89 * rng.normal(size=(count, covariates))
        x[:, 1::2] = ((x[:, 1::2] > 0.5) - 0.31) / 0.46
        latent = x @ slopes + rng.normal(size=(count, 2)) @ loadings
        latent += (
            own * rng.logistic(0, 0.55, latent.shape) + 0.15 * rng.normal(size=(count, 1))[psu]
        )
        df = pd.DataFrame(x).rename(columns=lambda k: f"x{k + 1}")
        weight = np.exp(0.2 * common[:, 0] + 0.6 * rng.normal(size=count))
        return df.assign(group=x[:, 1] > 0, psu=psu, weight=weight), latent

    population, everyone = people(_POPULATION, np.arange(_POPULATION))
    sample, latent = people(rows, rng.permutation(rows) % clusters)
    for j, share in enumerate(rng.permutation(np.geomspace(*rates, items))):
        cut = np.quantile(everyone[:, j], 1 - share)
        population[f"s{j + 1}"], sample[f"s{j + 1}"] = everyone[:, j] > cut, latent[:, j] > cut
    options = {
        "covariates": list(sample.filter(regex=r"^x\d")),
        "weight": "weight",
        "cluster": "psu",
    }
    return sample, population, options


@cache
def _adults(items, covariates):
    df = pd.read_csv(SHARED / "data/nhanes_adults.csv")[[*covariates, *items]].dropna()
    answers = {f"s{j + 1}": df.pop(item) == 1 for j, item in enumerate(items)}
    return df.assign(group=df["Race1"] == "Black", weight=1.0, **answers)


def _nhanes(rng, items=_SIX, covariates=_COVARIATES):
    """The complete cases are the population, and a sample is drawn with replacement."""
    population = _adults(items, covariates)
    sample = population.sample(4800, replace=True, random_state=rng).reset_index(drop=True)
    return sample, population, {"covariates": list(covariates)}


SOURCES = {
    "simulated": lambda rng: _simulated(rng, 2400, 6, 6, 40, (0.3, 0.02)),
    "nhanes": _nhanes,
    "published": lambda rng: _simulated(rng, 4864, 13, 33, 76, (0.18, 0.016)),
    "nhanes-3": lambda rng: _nhanes(
        rng, _SIX[:3], (*_COVARIATES, "MaritalStatus", "HomeOwn", "Work")
    ),
}


@cache
def hiding():
    """The mechanisms of hiding, and `hide`, from the shared folder."""
    return runpy.run_path(str(SHARED / "hiding.py"))


def draw_survey(source, mechanism, seed, trusted=None):
    """Return a recorded sample, the same with true answers, the population and `js.fit`'s options.

    A quarter of the rows are trusted, unless `trusted` gives their number.
    """
    numbers = list(SOURCES).index(source), list(hiding()["MECHANISMS"]).index(mechanism)
    rng = np.random.default_rng([seed, *numbers])
    true, population, options = SOURCES[source](rng)
    items = list(true.filter(regex=r"^s\d"))
    true["old"] = rng.permutation(len(true)) >= (trusted or len(true) // 4)
    hidden = hiding()["hide"](true[items], mechanism, rng, true["group"].to_numpy())
    recorded = true.copy()
    recorded[items] = np.where(true[["old"]], hidden, true[items])
    return recorded, true, population, options | {"items": items, "suspect": "old"}
