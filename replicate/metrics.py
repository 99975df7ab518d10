"""Disproportionality metrics: pure functions that broadcast, and give NaN where undefined.

JAX arrays give JAX arrays, under `jit`, `vmap` and `grad`. Other input is worked in NumPy's
float64. Each metric divides once, so sites with equal fractions tie exactly.
"""

from .maths.arrays import Values, divide, floats


def composition(focal: Values, total: Values) -> Values:
    """The focal group's percentage of a site's clients, or of an area's residents."""
    _, focal, total = floats(focal, total)
    return divide(100 * focal, total)


def risk(clients: Values, population: Values) -> Values:
    """The percentage of a group's residents who are clients."""
    return composition(clients, population)


def comparison_risk(
    focal_clients: Values, clients: Values, focal_population: Values, population: Values
) -> Values:
    """The risk of everyone outside the focal group."""
    _, f, n, F, N = floats(focal_clients, clients, focal_population, population)
    return risk(n - f, N - F)


def relative_difference(
    focal_clients: Values, clients: Values, focal_population: Values, population: Values
) -> Values:
    """(f/n) / (F/N) − 1: 0 is proportional, 1 is twice the area's share."""
    _, f, n, F, N = floats(focal_clients, clients, focal_population, population)
    return divide(f * N, n * F) - 1


def risk_ratio(
    focal_clients: Values, clients: Values, focal_population: Values, population: Values
) -> Values:
    """Risk over comparison risk: 1 is proportional."""
    _, f, n, F, N = floats(focal_clients, clients, focal_population, population)
    # The last factor leaves the ratio undefined, not 0, where there is nobody to compare with.
    return divide(f * (N - F), (n - f) * F * (F < N))


def alternate_risk_ratio(
    focal_clients: Values, focal_population: Values, reference_risk: Values
) -> Values:
    """Risk over the comparison group's risk, in percent, in a wider region such as the state."""
    return divide(risk(focal_clients, focal_population), reference_risk)


def weighted_risk_ratio(clients: Values, population: Values, weights: Values) -> Values:
    """Each group's risk over the weighted mean risk of the others. Groups are the last axis.

    `weights` is the make-up of the wider region, so this is (1 − wᵢ) Rᵢ / Σⱼ≠ᵢ wⱼ Rⱼ. A group with
    no residents has no risk, and is left out of the others' mean.
    """
    xp, clients, population, weights = floats(clients, population, weights)
    present = population > 0
    risks = risk(clients, xp.where(present, population, 1))
    others = (weights * present)[..., None, :] * (1 - xp.eye(clients.shape[-1]))
    return divide(risks * others.sum(-1), (others * risks[..., None, :]).sum(-1) * present)


def e_formula(area_composition: Values, clients: Values, errors: Values = 1) -> Values:
    """A + k √(A (100 − A) / n): the composition `errors` standard errors above the area's."""
    xp, area, clients, errors = floats(area_composition, clients, errors)
    return area + errors * xp.sqrt(divide(area * xp.maximum(100 - area, 0), clients))


# The metrics that have flags and ranks, with the value that means "proportional".
COMPARED = {"relative_difference": (relative_difference, 0.0), "risk_ratio": (risk_ratio, 1.0)}
