"""Simulate a split-ballot survey whose true answers and true rates are known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..common.errors import InputError, check_whole

_MODELS = ("probit", "underreport", "cr-probit")
_STRATA = 4
_CLUSTER_SD = 0.15
_LEARNT_HIDING = 0.9


class Simulation(NamedTuple):
    """A simulated survey, and the truth behind it."""

    data: pd.DataFrame
    """`x1`.. covariates, `old` (1 in suspect rows), `stratum`, `psu`, `weight`, the recorded
    answers `s1`.., and the true answers `true_s1`.."""
    rates: pd.Series
    """The population's share of true "yes" for each item, which weighted estimates aim at."""


def simulate(
    rows: int = 2000,
    items: int = 4,
    covariates: int = 3,
    *,
    model: str = "underreport",
    clusters: int = 40,
    suspect_share: float = 0.75,
    hidden_share: float = 0.3,
    group_hidden_share: float | None = None,
    learning_share: float = 0.0,
    missing_share: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """Draw a weighted, clustered survey in which the old questionnaire hides some "yes" answers.

    Args:
        rows: Respondents.
        items: Questions. Their true rates fall from 30% to 8%.
        covariates: Predictors: odd-numbered ones are normal, even-numbered ones are 0 or 1.
        model: `"probit"` hides nothing, and `"cr-probit"` adds a gate to `"underreport"`.
        clusters: Sampling units, dealt into four strata.
        suspect_share: The chance of getting the old questionnaire.
        hidden_share: The chance that the old questionnaire records a true "yes" as "no", for a
            typical respondent.
        group_hidden_share: What replaces `hidden_share` in the group with `x2` of 1.
        learning_share: The share of people who learn from their first recorded "yes" to avoid the
            follow-up questions, and hide a further 90% of their later ones.
        missing_share: The chance that a recorded answer is missing.
        seed: The same seed gives the same survey.
    """
    _check(model, rows=rows, items=items, clusters=clusters, covariates=covariates, seed=seed)
    shares = {"suspect": suspect_share, "hidden": hidden_share, "missing": missing_share}
    shares |= {"group_hidden": group_hidden_share or 0, "learning": learning_share}
    if group_hidden_share is not None and covariates < 2:
        raise InputError("group_hidden_share is for those with x2 of 1. Ask for 2 covariates.")
    for name, share in shares.items():
        if not 0 <= share < 1:
            raise InputError(f"{name}_share must be at least 0 and below 1, not {share!r}.")
    rng = np.random.default_rng(seed)
    psu = rng.permutation(rows) % clusters

    # Sampling favours people with a high `need`, and the weights undo that: weighting N(0.4, 1)
    # by exp(-0.4 need) gives back the population's N(0, 1). So unweighted rates are too high.
    need = rng.normal(0.4, 1, rows)
    weight = np.exp(-0.4 * need + rng.normal(0, 0.3, rows))
    x = rng.normal(size=(rows, covariates))
    x[:, 1::2] = x[:, 1::2] > 0
    standard = x.copy()
    standard[:, 1::2] = 2 * x[:, 1::2] - 1

    def noise(correlation: float) -> np.ndarray:
        common, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, items))
        return np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own

    def slopes(size: float) -> np.ndarray:
        common, own = rng.normal(size=(covariates, 1)), rng.normal(size=(covariates, items))
        return size * (common + own) / np.sqrt(2 * max(covariates, 1))

    def cluster_effect() -> np.ndarray:
        return _CLUSTER_SD * rng.normal(size=(clusters, 1))[psu]

    beta, open_share = slopes(0.5), 0.7 if model == "cr-probit" else 1.0
    # The variance of the use latent's normal parts: noise, need, clusters and covariates.
    variance = 1 + 0.2**2 + _CLUSTER_SD**2 + (beta[::2] ** 2).sum(axis=0)
    target = np.geomspace(0.3, 0.08, items) / open_share
    intercept = ndtri(target) * np.sqrt(variance + (beta[1::2] ** 2).sum(axis=0))
    true = intercept + standard @ beta + 0.2 * need[:, None] + cluster_effect() + noise(0.4) > 0
    true &= noise(0.7) < ndtri(open_share)
    rates = open_share * _positive_share(intercept, beta[1::2], variance)

    old = rng.random(rows) < suspect_share
    typical = np.full((rows, 1), float(hidden_share))
    if group_hidden_share is not None:
        typical[x[:, 1] == 1] = group_hidden_share
    hides = standard @ slopes(0.25) + cluster_effect() + noise(0.5) < ndtri(typical)
    # A stream of its own, so that the rest of the survey is the same whoever learns.
    hides |= _learning(rng.spawn(1)[0], true & ~hides, learning_share)
    recorded = true & ~(hides & old[:, None] & (model != "probit"))

    names = [f"s{j + 1}" for j in range(items)]
    answers = pd.DataFrame(recorded.astype(int), columns=names)
    if missing_share:
        answers = answers.astype("Int64").mask(rng.random((rows, items)) < missing_share)
    design = {f"x{k + 1}": x[:, k].astype(int) if k % 2 else x[:, k] for k in range(covariates)}
    design |= {"old": old.astype(int), "stratum": psu % _STRATA + 1, "psu": psu + 1}
    design["weight"] = weight / weight.mean()
    truth = pd.DataFrame(true.astype(int), columns=[f"true_{name}" for name in names])
    data = pd.concat([pd.DataFrame(design), answers, truth], axis=1)
    return Simulation(data, pd.Series(rates, index=pd.Index(names, name="item"), name="rate"))


def _learning(rng: np.random.Generator, told: np.ndarray, share: float) -> np.ndarray:
    """bool (row, item): where someone who has `told` of an earlier "yes" now says "no"."""
    learns = rng.random((len(told), 1)) < share
    return learns & (told.cumsum(axis=1) > told) & (rng.random(told.shape) < _LEARNT_HIDING)


def _positive_share(mean: np.ndarray, steps: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return P(N(mean, variance) + Σ ±steps > 0), with fair signs, for each item.

    Inverting the characteristic function (Gil-Pelaez) avoids listing every pattern of signs.
    """
    t = (np.arange(400)[:, None] + 0.5) * 0.025
    envelope = np.exp(-variance * t**2 / 2) * np.cos(t[:, None] * steps).prod(axis=1)
    return 0.5 + 0.025 * (np.sin(mean * t) * envelope / t).sum(axis=0) / np.pi


def _check(model: str, **counts: int) -> None:
    if model not in _MODELS:
        raise InputError(f"model must be one of {', '.join(_MODELS)}, not {model!r}.")
    for name, count in counts.items():
        check_whole(name, count, 0 if name in ("covariates", "seed") else 1)
