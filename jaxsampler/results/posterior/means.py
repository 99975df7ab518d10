"""What a block's draws multiply, in well-scaled coordinates."""

import numpy as np

from ...model.draws import BlockDraws
from ...model.problem import Problem


def scaled_regression(draws: BlockDraws, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return the block's predictors (row, term), and their coefficients (draw, term, item).

    In their own units the terms of year and year² nearly cancel, which float32 cannot follow.
    """
    if not draws.block.has_design:
        return problem.design.values[:, :1], draws.coef
    coef = np.linalg.inv(problem.design.to_original) @ draws.coef
    if not (draws.block.own and (own := problem.report_design)):
        return problem.design.values, coef
    extra = np.linalg.inv(own.to_original)[:, 1:] @ draws.own
    return np.hstack([problem.design.values, own.values]), np.concatenate([coef, extra], axis=1)
