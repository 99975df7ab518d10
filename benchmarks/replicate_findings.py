"""How well the findings hold: overall, partly pooled, and in small areas. A few minutes.

    python benchmarks/replicate_findings.py [overall] [pooling] [samples] [tracts]

`tracts` needs ../shared/census/mecklenburg_tracts.csv. The tests use the same simulations.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import jaxreplicate as jr

TRACTS = Path(__file__).resolve().parents[2] / "shared/census/mecklenburg_tracts.csv"
QUICK = {"num_tables": 200, "scenarios": {}}
MARGINS = {"focal_moe": "focal_moe", **QUICK}


def enrol(rng, clients, share, ratio):
    return rng.binomial(clients, ratio * share / (ratio * share + 1 - share))


def simulate(rng, share, clients, ratio, population, b):
    """Sites whose areas are estimated from one resident in `b`, or counted if `b` is 0."""
    population = np.broadcast_to(population, share.shape)
    size = np.round(population / np.maximum(b, 1e-9)).astype(int)
    estimate = rng.binomial(size, share) / size if np.any(b) else share
    moe = 1.645 * population * np.sqrt(estimate * (1 - estimate) / size)
    return pd.DataFrame(
        {
            "site": range(len(share)),
            "focal_clients": enrol(rng, clients, share, ratio),
            "clients": clients,
            "focal_population": estimate * population,
            "population": population,
            "focal_moe": np.where(estimate == 0, 14, moe) * np.any(b),
        }
    )


def like_the_paper(rng, ratio):
    """35 sites of about 22 clients, in large areas."""
    clients = 4 + rng.multinomial(630, rng.dirichlet(np.full(35, 3.0)))
    share = 0.01 + 0.6 * rng.beta(1.2, 4, 35)
    return simulate(rng, share, clients, ratio, rng.lognormal(12.3, 0.8, 35), jr.PUBLISHED_B)


def small_areas(rng, ratio, clients=200, count=35, b=50, mean=0.15):
    """Areas the size of tracts, whose error outweighs that of the clients."""
    share = rng.beta(1.2, 1.2 / mean - 1.2, count).clip(0.002)
    return simulate(rng, share, clients, ratio, rng.uniform(1_500, 6_000, count), b)


def rare_events(rng, ratio):
    """Fully counted schools, most of which have one client or none."""
    share = rng.beta(0.6, 0.8, 300).clip(0.01, 0.99)
    return simulate(rng, share, rng.negative_binomial(0.6, 0.25, 300), ratio, 2_000, 0)


def overall(rng, runs=400):
    print("| sites | ratio | interval covers | p < 0.05 | sites differ | adjusted |")
    for make in (like_the_paper, small_areas, rare_events):
        for ratio in (1, 0.5 if make is like_the_paper else 3):
            found = pd.DataFrame(
                jr.analyze(make(rng, ratio), **MARGINS).overall for _ in range(runs)
            )
            covers = (found["risk_ratio_low"] <= ratio) & (ratio <= found["risk_ratio_high"])
            rates = [covers.mean(), *(found.filter(like="p_value") < 0.05).mean()]
            print(f"| {make.__name__} | {ratio} |", *(f"{rate:.1%} |" for rate in rates))


def pooling_errors(sites, truth):
    """Coverage, then mean squared errors of the pooled and the raw ratio, plain and in logs."""
    table = jr.analyze(sites, **MARGINS).metrics
    f, n, F, N = sites[["focal_clients", "clients", "focal_population", "population"]].to_numpy().T
    # The raw ratio has no log at 0, so it gets the customary half client there.
    half = 0.5 * ((f == 0) | (f == n))
    raw = (f + half) / (n - f + half) * (N - F) / np.where(F > 0, F, np.nan)
    covers = (table["risk_ratio_pooled_low"] <= truth) & (truth <= table["risk_ratio_pooled_high"])
    pooled, defined = table["risk_ratio_pooled"], table["risk_ratio"].notna()
    gaps = pooled - truth, table["risk_ratio"] - truth, np.log(pooled / truth), np.log(raw / truth)
    return [covers.mean(), *((gap[defined] ** 2).mean() for gap in gaps)]


def pooling(rng, runs=200):
    print("| sites | true ratios | 80% interval covers | error over raw | in logs |")
    truths = {
        f"SD {sd} in logs": lambda sd=sd: rng.lognormal(0.4, sd, 35) for sd in (0.1, 0.3, 0.5, 1)
    }
    truths["a fifth at 4 to 10"] = lambda: np.where(rng.random(35) < 0.2, rng.uniform(4, 10, 35), 1)
    for make, name in [
        *((like_the_paper, name) for name in truths),
        (small_areas, "SD 0.5 in logs"),
    ]:
        drawn = (truths[name]() for _ in range(runs))
        covers, *squares = np.mean([pooling_errors(make(rng, x), x) for x in drawn], axis=0)
        plain, logs = np.sqrt(np.divide(squares[::2], squares[1::2]))
        print(f"| {make.__name__} | {name} | {covers:.1%} | {plain:.2f} | {logs:.2f} |")
    ranks = []
    for _ in range(runs):
        sites = like_the_paper(rng, truths["SD 0.5 in logs"]())
        if len(none := sites.index[sites["focal_clients"] == 0]):
            ranks.append(ranks_around_a_first_client(sites, rng.choice(none)))
    before, after = np.moveaxis(ranks, 1, 0)
    print(
        "A first focal client, raw then pooled. Places gained:", (before - after).mean(0).round(1)
    )
    print("Into the top 10:", ((before > 10) & (after <= 10)).mean(0).round(3))


def ranks_around_a_first_client(sites, site):
    """The site's raw and pooled rank from the top, before and after one more focal client."""
    more = sites.copy()
    more.loc[site, ["focal_clients", "clients"]] += 1
    tables = (jr.analyze(x, **MARGINS).metrics for x in (sites, more))
    return [x[["risk_ratio", "risk_ratio_pooled"]].rank(ascending=False).loc[site] for x in tables]


def false_share(sites, ratio):
    """The share of findings that are false, and of proportional sites that the bounds flag."""
    table = jr.analyze(sites, **MARGINS).metrics
    found, null = table["discovery"], np.broadcast_to(ratio == 1, len(table))
    return (found & null).sum() / max(1, found.sum()), table["risk_ratio_chance_flag"][null].mean()


def samples(rng, runs=200):
    print("| mean share | clients | b | FDR, none real | FDR, a fifth real | chance flags |")
    uneven = 50 * rng.lognormal(0, 0.3, 300)
    for mean, clients, b in [
        (0.05, 200, 50),
        (0.05, 30, 50),
        (0.3, 200, 50),
        (0.05, 2_000, 50),
        (0.15, 200, uneven),
    ]:
        none, fifth = (
            np.mean(
                [false_share(small_areas(rng, x, clients, 300, b, mean), x) for _ in range(runs)], 0
            )
            for x in (1, np.where(np.arange(300) < 60, 3, 1))
        )
        rates = (f"{rate:.1%} |" for rate in (none[0], fifth[0], none[1]))
        print(f"| {mean} | {clients} | {'uneven' if np.ndim(b) else b} |", *rates)


def tract_findings(rng, tracts, group, clients, ratio, totals=True):
    """Clients follow the 2020 Census, and the denominator is the ACS."""
    share = tracts[f"census_{group}"] / tracts["census_total"]
    sites = tracts.assign(f=enrol(rng, clients, share, ratio), n=clients)
    columns = "tract", "f", "n", f"acs_{group}", "acs_total", f"acs_{group}_moe"
    return jr.analyze(sites, *columns, "acs_total_moe" if totals else None, **QUICK).metrics


def tracts(rng, runs=100):
    print("| group | total's margin | false, 200 | false, 30 | found at 3 times | chance flags |")
    table = pd.read_csv(TRACTS)
    for group in ("black", "asian", "hispanic"):
        for totals in (True, False):
            cases = [(200, 1), (30, 1), (200, 3)]
            drawn = [
                pd.concat(tract_findings(rng, table, group, *case, totals) for _ in range(runs))
                for case in cases
            ]
            found = (f"{x['discovery'].sum() / runs:.2f} |" for x in drawn)
            flagged = drawn[0]["risk_ratio_chance_flag"].mean()
            print(f"| {group} | {totals} |", *found, f"{flagged:.1%} |")
        zeros = table[table[f"acs_{group}"] == 0]
        bounds = drawn[0].loc[zeros["tract"]].groupby(level=0, sort=False).first()
        share = 100 * (zeros[f"census_{group}"] / zeros["census_total"]).to_numpy()
        held = (bounds["area_composition_low"] <= share) & (
            share <= bounds["area_composition_high"]
        )
        print(f"Estimates of 0 whose 80% bounds hold the Census count: {held.sum()} of {len(held)}")


if __name__ == "__main__":
    for part in (overall, pooling, samples, tracts):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(np.random.default_rng(0))
