"""The data sets that `speed.py` fits, each written to a CSV file that every sampler reads."""

import runpy
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

SIMULATED = ("probit", "underreport", "cr-probit")
NAMES = (*SIMULATED, "six-cities", "scotch", "nhanes-complete", "nhanes")
NHANES_ITEMS = [
    *("Diabetes", "SleepTrouble", "PhysActive", "Alcohol12PlusYr", "Smoke100", "Marijuana"),
    *("HardDrugs", "Depressed", "LittleInterest", "FairPoorHealth", "BadPhysDays", "BadMentDays"),
]
NHANES_COVARIATES = ["Gender", "Age", "Race1", "Education", "MaritalStatus", "Poverty", "BMI"]


@dataclass(frozen=True)
class Workload:
    file: str
    rows: int
    items: list[str]
    covariates: list[str]
    roles: dict[str, str] = field(default_factory=dict)
    """Further arguments of `js.fit`."""
    peers: tuple[str, ...] = ("gibbs", "bayesm", "nuts")

    @property
    def options(self):
        formula = {"covariates": " + ".join(self.covariates)} if self.covariates else {}
        return formula | self.roles


def prepare(
    name, shared: Path, folder: Path, seed, rows, items, covariates, clusters, cluster=False
):
    """Write the workload's file in `folder`. The seed and the shape apply to simulated ones.

    Unless `cluster`, `probit` has no clusters, since its peers cannot fit them.
    """

    def written(df, *fields):
        file = folder / f"{name}-{len(df)}.csv"
        df.to_csv(file, index=False)
        return Workload(str(file), len(df), *fields)

    if name in SIMULATED:
        simulate = runpy.run_path(str(shared / "survey.py"))["simulate"]
        clusters *= cluster or name != "probit"
        df, _ = simulate(name, rows, items, covariates, clusters, seed)
        columns = [f"s{j + 1}" for j in range(items)], [f"x{k + 1}" for k in range(covariates)]
        if name == "probit" and not clusters:
            return written(df, *columns)
        roles = {"model": name} | ({} if name == "probit" else {"suspect": "old"})
        roles |= {"cluster": "psu"} if clusters else {}
        return written(df, *columns, roles, ("gibbs",))
    if name == "six-cities":
        df = pd.read_csv(shared / "data" / "six_cities.csv")
        return written(df, [f"wheeze{age}" for age in range(7, 11)], ["smoke"])
    if name == "scotch":
        df = pd.read_csv(shared / "data" / "scotch.csv")
        return written(df, list(df), [])

    df = pd.read_csv(shared / "data" / "nhanes_adults.csv", dtype={"psu": str})
    if name == "nhanes":
        roles = {"cluster": "psu", "weight": "WTINT2YR"}
        return written(df, NHANES_ITEMS, NHANES_COVARIATES, roles, ())
    # bayesm drops incomplete rows, so the comparison does too.
    df = df[NHANES_ITEMS + NHANES_COVARIATES].dropna()
    design = pd.get_dummies(df[NHANES_COVARIATES], drop_first=True, dtype=float)
    design.columns = [f"x{k + 1}" for k in range(design.shape[1])]
    return written(df[NHANES_ITEMS].astype(int).join(design), NHANES_ITEMS, list(design))
