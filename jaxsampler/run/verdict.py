"""Whether a run converged, in words."""

import math

from ..common.wording import counted
from ..model.description import Description
from .convergence import MIN_ESS, Assessment
from .records import Settings


def verdict(
    found: Assessment,
    names: list[str],
    description: Description,
    settings: Settings,
    interrupted: bool,
) -> str:
    """Judge a full assessment of the draws with these `names`, and say what to do if it failed."""
    text = "Interrupted; what was drawn is kept. " * interrupted
    chains = "one chain" if settings.num_chains == 1 else f"each of {settings.num_chains} chains"
    size = f"{counted(found.count, 'draw')} in {chains}"
    if math.isnan(found.worst_ess):
        text += f"Not converged: with {size} it is too soon to tell."
    else:
        text += (
            f"{'Converged' if found.passed else 'Not converged'} after {size}: the worst R-hat is "
            f"{found.worst_r_hat:.3f} (limit {found.limit:.3f}) and the smallest bulk ESS is "
            f"{math.floor(found.worst_ess):,} (needs {MIN_ESS})."
        )
        if not found.passed:
            labels = [label for name in sorted(names) for label in description.labelled(name)]
            worst = [labels[place] for place in found.worst(3) if found.shortfall[place] > 1]
            text += f" The worst quantities are {'; '.join(worst)}."
    if not found.passed:
        text += (
            " Do not rely on these results yet. Run longer: call fit.extend(), or raise "
            "num_samples, max_samples or thin."
        )
        if settings.kernel == "gibbs":
            text += ' The "collapsed" kernel converges much sooner.'
    return text
