"""Time the public calls on a small and a large input, and print a Markdown table.

    python benchmarks/calls.py [--only survey census] [--rows 50000]

Each call runs once, so its time includes any compiling and importing that it causes. The fits are
far too short to trust: they only feed what follows the sampler. A command is a new process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

import jaxreplicate as jr
import jaxsampler as js
from jaxsampler.common.cores import one_blas_thread
from jaxsampler.data.spec import specify
from jaxsampler.data.survey import prepare
from jaxsampler.model.build import arrange
from jaxsampler.model.catalogue import describe
from jaxsampler.results.study import Study

SURVEYS = [
    {"rows": 2000, "items": 4, "covariates": 3},
    {"rows": 200_000, "items": 10, "covariates": 10},
]
CENSUSES = [{"tracts": 500, "sites": 35}, {"tracts": 85_000, "sites": 3000}]
DESIGN = {"weight": "weight", "strata": "stratum", "cluster": "psu"}


def simulated(rows, items, covariates, missing_share=0.05):
    """Return a survey, its items and its covariates."""
    df = js.simulate(rows, items, covariates, missing_share=missing_share).data
    return df, *(list(df.filter(regex=rf"^{letter}\d")) for letter in "sx")


def short(sweeps):
    """The options of the shortest fit that keeps `sweeps` imputations."""
    return {"kernel": "gibbs", "num_chains": 2, "num_warmup": 0, "num_samples": sweeps // 2}


def fitted(df, items, terms, sweeps, **options):
    return js.fit(df, items, terms, suspect="old", **options, **short(sweeps), progress=False)


def preparation(df, items, terms, **options):
    """Return a call that does what `js.fit` does to the data before the sampler."""

    @one_blas_thread()
    def call():
        survey = prepare(df, specify(df, items, terms, **{"suspect": "old"} | options))
        problem = Study(df, {"model": "underreport"}, survey).problem
        return arrange(problem, describe(problem, "underreport", js.Prior(), None))

    return call


def command(program, *words, **options):
    """Return a call that runs one of the two programs."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    line = [sys.executable, "-c", f"from {program}.cli import main; main()", *words, *flags]

    def call():
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode in (0, 3), done.stderr  # 3 is "not converged".

    return call


def survey_calls(folder, rows, items, covariates):
    """Calls on a fit with 100 imputations."""
    df, names, terms = simulated(rows, items, covariates)
    fit, formula = fitted(df, names, terms, 100, **DESIGN), f"s1 ~ {' + '.join(terms)}"
    exports = {
        f"export, {m} imputations, .{x}": partial(fit.export, folder / f"long.{x}", m)
        for x, m in {"csv": 10, "parquet": 10, "dta": 2, "sav": 2, "xpt": 2}.items()
    }
    checks = fit.check()
    return {
        "preparation": preparation(df, names, terms, **DESIGN),
        "imputations(10)": lambda: fit.imputations(10),
        "rates": fit.rates,
        "rates, by stratum": lambda: fit.rates(by="stratum"),
        "hiding": fit.hiding,
        "summary": fit.summary,
        "predict": fit.predict,
        "survey_mean": lambda: js.survey_mean(df, "s1", **DESIGN),
        "survey_logit": lambda: js.survey_logit(df, formula, **DESIGN),
        "pool of 100 means": lambda: fit.pool(lambda d: js.survey_mean(d, "s1", **DESIGN)),
        "check, findings": lambda: checks.findings,
        "check, hidden": lambda: checks.hidden,
        "report, given those checks": lambda: fit.report(folder / "report.html", checks=checks),
        "save": lambda: fit.save(folder / "fit.npz"),
        "load": lambda: js.load(folder / "fit.npz"),
        **exports,
        "to_datatree": fit.to_datatree,
        "to_datatree, log likelihood at 2 draws": lambda: fit.to_datatree(True, max_draws=2),
        "point_estimate": lambda: js.compose.point_estimate(df, names, terms),
    }


def file_calls(folder, rows, items, covariates):
    """Calls that read a survey, whose items have labels and a missing code where a format can."""
    df, names, terms = simulated(rows, items, covariates)
    labels = {key: {0: "No", 1: "Yes", 9: "Refused"} for key in names}
    coded, arrow = df.fillna(dict.fromkeys(names, 9)).astype(float), pa.table(df)
    df.to_parquet(folder / "survey.parquet")
    df.to_csv(folder / "survey.csv", index=False)
    with zipfile.ZipFile(folder / "survey.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.write(folder / "survey.csv", "survey.csv")
    pyreadstat.write_dta(coded, folder / "survey.dta", variable_value_labels=labels)
    declared = {"variable_value_labels": labels, "missing_ranges": {key: [9] for key in names}}
    pyreadstat.write_sav(coded, folder / "survey.sav", **declared)
    pyreadstat.write_xport(df, folder / "survey.xpt")
    return {
        **{
            f"read_table, .{suffix}": partial(js.read_table, folder / f"survey.{suffix}")
            for suffix in ("csv", "zip", "parquet", "dta", "sav", "xpt")
        },
        "preparation, labelled": preparation(
            js.read_table(folder / "survey.sav"), names, terms, **DESIGN
        ),
        "survey_mean, Arrow table": lambda: js.survey_mean(arrow, "s1", **DESIGN),
    }


def replicate_calls(folder, rows, items, covariates):
    """Calls on a fit with 80 replicate weights and 10 imputations."""
    df, names, terms = simulated(rows, items, covariates)
    factors = 1 + 0.5**0.5 * np.random.default_rng(0).choice([-1, 0, 0, 1], (rows, 80))
    df = df.join(pd.DataFrame(factors * df[["weight"]].to_numpy()).add_prefix("repw"))
    design = {"weight": "weight", "replicate_weights": "repw*", "replicate_type": "sdr"}
    fit, formula = fitted(df, names, terms, 10, **design), f"s1 ~ {' + '.join(terms)}"
    calls = {
        "preparation": preparation(df, names, terms, **design),
        "rates": fit.rates,
        "rates, by stratum": lambda: fit.rates(by="stratum"),
        "hiding": fit.hiding,
        "survey_mean": lambda: js.survey_mean(df, "s1", **design),
        "survey_logit": lambda: js.survey_logit(df, formula, **design),
        "pool of 10 means": lambda: fit.pool(lambda d: js.survey_mean(d, "s1", **design)),
        "pool of 10 logits": lambda: fit.pool(lambda d: js.survey_logit(d, formula, **design)),
        "check, scan": lambda: fit.check().scan,
    }
    return {f"replicates: {name}": call for name, call in calls.items()}


def imputation_calls(folder, rows, items, covariates):
    """Calls on a fit with 10 imputations of a tenth of three covariates, and with a follow-up."""

    def incomplete(covariates, gapped):
        df, names, terms = simulated(rows, items, covariates)
        gaps = np.random.default_rng(0).random((rows, gapped)) < 0.1
        df[terms[:gapped]] = df[terms[:gapped]].mask(gaps)
        return df.assign(s2=df["s2"].where(df["s1"] == 1)), names, terms

    df, names, terms = incomplete(covariates, 3)
    df.to_csv(folder / "survey.csv", index=False)
    fit, out = fitted(df, names, terms, 10, **DESIGN), folder / "results"
    options = {"items": ",".join(names), "covariates": " + ".join(terms), "suspect": "old"}
    options |= DESIGN | short(10) | {"imputations": 2, "out": out}
    rule = {"suspect": dict.fromkeys(names[2:], "old"), "report_covariates": terms[-1:]}
    rule |= {"sensitivity": {names[2]: (0.6, 0.8)}, "not_applicable": {"s2": "s1 == 0"}}
    calls = {
        "preparation": preparation(df, names, terms, **DESIGN),
        "preparation, with rules by item": preparation(df, names, terms[:-1], **DESIGN, **rule),
        "preparation, 30 incomplete covariates": preparation(*incomplete(30, 30), **DESIGN),
        "imputations(10)": lambda: fit.imputations(10),
        "rates, by an imputed covariate": lambda: fit.rates(by="x2"),
        "hiding, likewise": lambda: fit.hiding(by="x2"),
        "predict": fit.predict,
        "check, covariates": lambda: fit.check().covariates,
        "check, order": lambda: fit.check().order,
        "save and load": lambda: (fit.save(folder / "fit.npz"), js.load(folder / "fit.npz")),
        "jaxsampler impute": command("jaxsampler", "impute", folder / "survey.csv", **options),
        "jaxsampler extend": command(
            "jaxsampler", "extend", out, "--overwrite", num_samples=1, imputations=2
        ),
    }
    return {f"imputed: {name}": call for name, call in calls.items()}


def census_calls(folder, tracts, sites):
    """Calls on a made-up download of ten variables, and on simulated sites."""
    rng = np.random.default_rng(0)
    ids = [f"1400000US01001{tract:06}" for tract in range(tracts)]
    download = {"GEO_ID": ids, "NAME": [f"Census Tract {tract}" for tract in range(tracts)]}
    for line in range(1, 11):
        counts = rng.poisson(4000 / line, tracts)
        download |= {f"B02001_{line:03}E": counts, f"B02001_{line:03}M": (8 * counts**0.5).round()}
    pd.DataFrame(download).to_csv(folder / "acs.csv", index=False)
    pd.DataFrame({"site": np.arange(tracts) % sites, "geoid": ids}).to_csv(
        folder / "areas.csv", index=False
    )
    census, table = jr.read_acs(folder / "acs.csv"), jr.simulate_sites(sites)
    result = jr.analyze(table, b=105.56)
    table.to_csv(folder / "sites.csv", index=False)
    counts = rng.poisson(500, (sites, 2))
    return {
        "read_acs": lambda: jr.read_acs(folder / "acs.csv"),
        "service_areas": lambda: jr.service_areas(
            census, folder / "areas.csv", focal="B02001_003", total="B02001_001"
        ),
        "fit_gvf": lambda: jr.fit_gvf(census["estimate"], census["moe"]),
        "analyze": lambda: jr.analyze(table, focal_moe="focal_moe"),
        "analyze, suppress": lambda: jr.analyze(table, focal_moe="focal_moe", suppress=11),
        "plot_overall": lambda: jr.plot_overall(result),
        "Result.save": lambda: result.save(folder / "sites"),
        "replicate_table": lambda: jr.replicate_table(counts, b=105.56),
        "jaxreplicate analyze": command(
            "jaxreplicate", "analyze", folder / "sites.csv", focal_moe="focal_moe", out=folder / "a"
        ),
        "jaxreplicate gvf": command(
            "jaxreplicate", "gvf", folder / "acs.csv", variable="B02001_003"
        ),
    }


def start_calls(folder):
    """Commands that take no input."""
    return {
        "jaxsampler --help": command("jaxsampler", "--help"),
        "jaxsampler demo": command("jaxsampler", "demo"),
        "jaxreplicate demo": command("jaxreplicate", "demo", out=folder / "demo"),
    }


GROUPS = {
    "survey": (survey_calls, SURVEYS),
    "files": (file_calls, SURVEYS),
    "replicates": (replicate_calls, SURVEYS),
    "imputed": (imputation_calls, SURVEYS),
    "census": (census_calls, CENSUSES),
    "start": (start_calls, [{}]),
}


def measure(calls, size):
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        # Programs that earlier runs left on disk would hide the compiling.
        os.environ["JAXSAMPLER_CACHE_DIR"] = str(Path(folder, "programs"))
        for name, call in calls(Path(folder), **size).items():
            began = time.perf_counter()
            call()
            seconds[name] = time.perf_counter() - began
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--rows", type=int, default=SURVEYS[1]["rows"], help="of the large survey")
    arguments = parser.parse_args()
    SURVEYS[1]["rows"] = arguments.rows
    warnings.simplefilter("ignore", js.FitWarning)
    for calls, sizes in map(GROUPS.get, arguments.only):
        columns = [measure(calls, size) for size in sizes]
        titles = (", ".join(f"{n:,} {unit}" for unit, n in size.items()) for size in sizes)
        print(
            f"\n| seconds | {' | '.join(titles) or 'from the shell'} |\n|---|{'---|' * len(sizes)}"
        )
        for name in columns[0]:
            print(f"| {name} | {' | '.join(f'{x[name]:.2f}' for x in columns)} |", flush=True)
