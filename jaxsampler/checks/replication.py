"""Simulate the recorded answers of the same respondents afresh from posterior draws."""

from collections.abc import Iterator

import numpy as np

from ..results.study import Study


def replicates(fit: Study, count: int, seed: int) -> Iterator[np.ndarray]:
    """Yield `count` surveys as bool (row, item), each from its own draw and new cluster effects."""
    rng = np.random.default_rng(seed)
    if not fit.groups:
        yield from _simulate(fit, count, rng)
        return
    groups = {label: _simulate(group, count, rng) for label, group in fit.groups.items()}
    for _ in range(count):
        answers = np.empty(fit.survey.answers.shape, bool)
        for label, surveys in groups.items():
            answers[fit.survey.groups[label].rows] = next(surveys)
        yield answers


def _simulate(fit: Study, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    # NumPy, because a few hundred draws take less time here than JAX would take to compile.
    survey, draws = fit.survey, fit.draws
    everyone = np.arange(len(survey.design))
    x = survey.design.astype(np.float32)
    to_design = np.linalg.inv(survey.recipe.scaling.to_original)
    blocks = [("use", everyone, x, "coef", "corr")]
    if "report_coef" in draws and survey.suspect is not None:
        rows = everyone[survey.suspect]
        blocks.append(("report", rows, x[rows], "report_coef", "report_corr"))
    if "gate_mean" in draws:
        blocks.append(("gate", everyone, x[:, :1], "gate_mean", "gate_corr"))

    chains, length = draws["coef"].shape[:2]
    for position in np.linspace(0, chains * length - 1, count).round().astype(int):
        at = divmod(position, length)
        answers = np.ones(survey.answers.shape, bool)
        for block, rows, predictors, coef, corr in blocks:
            mean = draws[coef][at]
            mean = to_design @ mean if mean.ndim == 2 else mean[None]
            # An eigendecomposition, unlike Cholesky's, survives correlations that round to 1.
            values, vectors = np.linalg.eigh(draws[corr][at])
            root = (vectors * np.sqrt(values.clip(0))).T.astype(np.float32)
            latent = rng.standard_normal((len(rows), len(root)), np.float32) @ root
            latent += predictors @ mean.astype(np.float32)
            if survey.cluster is not None and block in fit.run.loadings:
                loadings = fit.run.loadings[block][at]
                factors = rng.standard_normal((survey.cluster.max() + 1, len(loadings)))
                latent += (factors @ loadings).astype(np.float32)[survey.cluster[rows]]
            answers[rows if block == "report" else slice(None)] &= latent > 0
        yield answers
