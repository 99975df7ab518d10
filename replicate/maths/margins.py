"""The Census Bureau's rules for 90% margins of error, on NumPy or JAX arrays."""

from .arrays import Values, divide, floats

Z90 = 1.645
NUM_REPLICATES = 80
CONTROLLED = -555555555  # The code of an estimate that has no sampling error.


def variance(moes: Values) -> Values:
    """The variance behind a margin of error."""
    return (moes / Z90) ** 2


def _decoded(moes: Values) -> Values:
    """A negative margin is a code: 0 for a controlled estimate, and otherwise unknown."""
    xp, moes = floats(moes)
    return xp.where(moes == float(CONTROLLED), 0, xp.where(moes < 0, xp.nan, moes))


def margin_of_sum(estimates: Values, moes: Values) -> Values:
    """The root sum of squares along the last axis. Of the zeros' margins, the largest counts."""
    xp, estimates, moes = floats(estimates, _decoded(moes))
    zero = estimates == 0
    return xp.sqrt(xp.where(zero, 0, moes**2).sum(-1) + xp.where(zero, moes**2, 0).max(-1))


def margin_of_proportion(
    part: Values, part_moe: Values, total: Values, total_moe: Values
) -> Values:
    """The margin of `part / total`; that of a ratio where the usual radicand is not positive."""
    xp, part, part_moe, total, total_moe = floats(
        part, _decoded(part_moe), total, _decoded(total_moe)
    )
    shared = divide(part * total_moe, total) ** 2
    radicand = xp.where(part_moe**2 > shared, part_moe**2 - shared, part_moe**2 + shared)
    return divide(xp.sqrt(radicand), total)


def margin_from_replicates(estimates: Values, replicates: Values) -> Values:
    """The margin given by variance replicates, which run along the last axis."""
    xp, estimates, replicates = floats(estimates, replicates)
    return Z90 * xp.sqrt(4 * ((replicates - estimates[..., None]) ** 2).mean(-1))
