"""A site's clients and its area's survey sample, as two samples with a given ratio of odds."""

from .arrays import Values, floats


def fitted_shares(
    client_share: Values, area_share: Values, weight: Values, ratio: Values
) -> tuple[Values, Values]:
    """The likeliest focal shares of clients and area, if their odds have this `ratio`.

    `weight` is the number of clients over the size of the area's sample, and 0 for a full count.
    The fit keeps the focal total of both samples, which makes it the root of a quadratic.
    """
    xp, client_share, area_share, weight, ratio = floats(client_share, area_share, weight, ratio)
    focal = area_share + weight * client_share
    other = 1 - area_share + weight * (1 - client_share)
    linear = 1 - focal + ratio * (focal + weight)
    root = xp.sqrt((1 - focal + ratio * (weight - focal)) ** 2 + 4 * ratio * focal * other)
    # The two forms of the same root, each used where it subtracts nothing.
    top = xp.where(linear > 0, 2 * ratio * focal, root - linear)
    clients = xp.minimum(top / xp.where(linear > 0, linear + root, 2 * weight * (1 - ratio)), 1)
    return clients, xp.clip(focal - weight * clients, 0, 1)
