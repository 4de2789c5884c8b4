"""The one style of every picture."""

import functools
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from truewood.display import brief, shortened

Data = ParamSpec("Data")

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE, ORANGE, GREY, INK = "#0072b2", "#d55e00", "#8a9199", "#24292f"
COLOURS = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK]
BLUES = LinearSegmentedColormap.from_list("blues", ["#f7fafc", BLUE])
SIZE = (4.8, 3.2)
RESIZABLE = "truewood"
"""The label of axes whose figure a picture may resize."""

_STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
    "text.color": INK,
    "text.parse_math": False,
}


class Picture(Protocol[Data]):
    """Draws on the axes given, or on new ones, and returns their figure."""

    def __call__(self, ax: Axes | None, /, *data: Data.args, **more: Data.kwargs) -> Any: ...


def picture(draw: Callable[Concatenate[Axes, Data], tuple[float, float] | None]) -> Picture[Data]:
    """`draw` may return the size that a figure of its own should have, in inches."""

    @functools.wraps(draw)
    def styled(ax: Axes | None, /, *data: Data.args, **more: Data.kwargs) -> Any:
        with mpl.rc_context(_STYLE):
            is_own = ax is None or ax.get_label() == RESIZABLE
            if ax is None:
                # pyplot keeps global state, so only a figure that the user will see goes to it.
                from matplotlib import pyplot

                ax = pyplot.figure(layout="constrained").add_subplot()
            quieten(ax)
            size, figure = draw(ax, *data, **more), ax.get_figure(root=True)
        assert figure
        if is_own:
            figure.set_size_inches(size or SIZE)
        for text in ax.findobj(Text):
            text.set_parse_math(False)
        return figure

    return styled


def quieten(ax: Axes) -> None:
    """Take away what carries no information."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#c4c9cf")
    ax.tick_params(color="#c4c9cf", labelcolor=INK, labelsize=9)
    ax.set_axisbelow(True)


def numbered(*axes: Any, most: int = 5) -> None:
    """A few plain numbers along each axis, with a faint line at each."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: brief(value, 10)))
        axis.grid(True, color="#eceff2")


def as_percent(axis: Any) -> None:
    """Write an axis's shares as percentages."""
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))


def listed(ax: Axes, names: Sequence[object]) -> tuple[float, float]:
    """Name a row for each thing, the first at the top; and return a size that fits them."""
    labels = [textwrap.fill(shortened(name, 56), 31) for name in names]
    is_wrapped = any("\n" in label for label in labels)
    ax.set_yticks(range(len(names)), labels, size=7.5 if is_wrapped else 9)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    numbered(ax.xaxis, most=4)
    return SIZE[0], max(
        1.6, 0.8 + len(names) * (0.45 if len(names) < 6 else 0.25 + 0.08 * is_wrapped)
    )


def colour(at: int) -> str:
    """The colour of one of several series."""
    return COLOURS[at % len(COLOURS)]


def legend(ax: Axes, entries: dict[Any, Any]) -> None:
    """Name some artists, above the axes where they hide nothing."""
    names = [shortened(name, 30) for name in entries.values()]
    ax.legend(
        list(entries),
        names,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=max(1, 58 // (6 + max(map(len, names)))),
        borderaxespad=0.2,
        handlelength=1.4,
        columnspacing=1.2,
    )
