"""The axes that a plot draws on."""

from matplotlib.axes import Axes


def open_axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Return `ax`, or those of a new figure, with no frame above or to the right."""
    if ax is None:
        from matplotlib import pyplot  # It picks a backend, which a report must not do.

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax
