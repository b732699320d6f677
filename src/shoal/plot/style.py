"""What the plots share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = BLUE, RED, *_ = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"
GREY = "#666666"
DASHES = "-", "--", "-.", ":"
MOST_POINTS = 2000


def axes(ax: Axes | None, size: tuple[float, float] = (5, 3.8)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(number: int, size: tuple[float, float], *, share: bool = False) -> Any:
    """A flat array of axes on a new figure, four to a row, each of this `size`."""
    from matplotlib import pyplot

    down, across = -(-number // 4), min(number, 4)
    inches = size[0] * across, size[1] * down + 0.5 * share
    grid = pyplot.subplots(down, across, figsize=inches, sharey=share, layout="constrained", squeeze=False)[1].ravel()
    for ax in grid[number:]:
        ax.remove()
    return grid[:number]


def text(name: Any, most: int = 28) -> str:
    """A user's name as Matplotlib will show it literally: shortened in the middle, and never as mathematics."""
    name = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(name) > most:
        name = f"{name[: most - most // 3 - 1]}…{name[-(most // 3) :]}"
    return name.replace("$", r"\$")


def line_style(number: int) -> dict[str, Any]:
    return {
        "color": COLOURS[number % len(COLOURS)],
        "linestyle": DASHES[(number + number // len(COLOURS)) % len(DASHES)],
    }


def legend(ax: Axes | Figure, handles: list[Any], labels: list[str], **settings: Any) -> None:
    # The space keeps Matplotlib from hiding a label that starts with an underscore.
    ax.legend(
        handles, [f" {label}" for label in labels], fontsize="small", framealpha=0.85, edgecolor="none", **settings
    )
