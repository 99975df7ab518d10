"""Made-up sites for the demo, the docs and the benchmark."""

import numpy as np
import pandas as pd

from ..maths.margins import Z90


def simulate_sites(num_sites: int = 35, seed: int = 0) -> pd.DataFrame:
    """Simulate sites like the paper's: about 22 clients each, and a fifth with no focal client.

    A fifth of the sites enrol the focal group at several times the rate of others, and the rest
    in proportion. `true_risk_ratio` says which.
    """
    rng = np.random.default_rng(seed)
    population = np.round(rng.lognormal(12.3, 0.8, num_sites))
    share = np.sort(0.01 + 0.6 * rng.beta(1.2, 4, num_sites))
    clients = 4 + rng.multinomial(18 * num_sites, rng.dirichlet(np.full(num_sites, 3.0)))
    fifth = num_sites // 5
    ratio = np.ones(num_sites)
    ratio[rng.choice(np.arange(fifth, num_sites), fifth, replace=False)] = rng.uniform(4, 10, fifth)
    focal = rng.binomial(clients, ratio * share / (ratio * share + 1 - share))
    # The areas with the smallest focal share are the ones given no focal client.
    focal = np.where(np.arange(num_sites) < fifth, 0, np.maximum(focal, 1))
    true_count = share * population
    se = np.sqrt(12 * true_count) * rng.lognormal(0, 0.25, num_sites)
    estimate = np.round(rng.gamma((true_count / se) ** 2, se**2 / true_count))
    table = pd.DataFrame(
        {
            "focal_clients": focal,
            "clients": clients,
            "focal_population": np.minimum(estimate, population).astype(int),
            "population": population.astype(int),
            "focal_moe": np.round(Z90 * se).astype(int),
            "true_risk_ratio": ratio.round(2),
        }
    ).iloc[rng.permutation(num_sites)]
    table.insert(0, "site", [f"Site {i:0{len(str(num_sites))}}" for i in range(1, num_sites + 1)])
    return table.reset_index(drop=True)
