"""Pictures of what a model makes of each column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from truewood.display import shortened
from truewood.pictures.style import (
    BLUE,
    INK,
    ORANGE,
    as_percent,
    colour,
    legend,
    listed,
    numbered,
    picture,
)


@picture
def bars(
    ax: Axes, names: Sequence[str], sizes: Any, title: str, ends: Any = None
) -> tuple[float, float]:
    """A bar for each name, and any (low, high) ends of its interval."""
    shades = np.where(np.less(sizes, 0), ORANGE, BLUE)
    ax.barh(range(len(names)), sizes, 0.66, color=shades, alpha=0.75)
    if ends is not None:
        ax.hlines(range(len(names)), ends[0], ends[1], color=INK, linewidth=1)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_xlabel(title)
    return listed(ax, names)


def _places(summary: Mapping[str, Any]) -> Any:
    """Each category's row, with the highest prediction at the top."""
    return np.argsort(np.negative(next(iter(summary["curves"].values()))), kind="stable").argsort()


def _over_categories(ax: Axes, summary: Mapping[str, Any], individual: Any) -> dict[Any, object]:
    places, lines = _places(summary), {}
    if len(individual):
        ax.plot(individual.T, places, "|", color=BLUE, alpha=0.15)
    elif len(summary["curves"]) == 1:
        ax.hlines(places, summary["low"], summary["high"], color=BLUE, alpha=0.22, linewidth=7)
    for at, (name, curve) in enumerate(summary["curves"].items()):
        lines[ax.plot(curve, places, "osD^v"[at % 5], color=colour(at), markersize=5.5)[0]] = name
    return lines


def _over_values(ax: Axes, summary: Mapping[str, Any], individual: Any) -> dict[Any, object]:
    is_date, lines = summary["kind"] == "date", {}
    grid = np.array(summary["grid"], "M8[us]" if is_date else float)
    if len(individual):
        ax.plot(grid, individual.T, color=BLUE, alpha=0.12, linewidth=0.7)
    elif len(summary["curves"]) == 1:
        ax.fill_between(grid, summary["low"], summary["high"], color=BLUE, alpha=0.13, linewidth=0)
    for at, (name, curve) in enumerate(summary["curves"].items()):
        marker = "osD^v"[at % 5]
        lines[ax.plot(grid, curve, color=colour(at), marker=marker, markersize=3)[0]] = name
    numbered(ax.xaxis, ax.yaxis)
    if is_date:
        any_dates: Any = dates
        ax.xaxis.set_major_locator(locator := any_dates.AutoDateLocator(minticks=3, maxticks=6))
        ax.xaxis.set_major_formatter(any_dates.ConciseDateFormatter(locator))
    elif len(grid) < 8 and np.array_equal(grid, grid[0] + np.arange(len(grid))):
        ax.set_xticks(grid)
    return lines


@picture
def dependence(
    ax: Axes, summary: Mapping[str, Any], individual: Any = ()
) -> tuple[float, float] | None:
    """The mean prediction at each value; with the `individual` rows' curves, or else their band."""
    is_category, size = summary["kind"] == "category", None
    lines = (_over_categories if is_category else _over_values)(ax, summary, individual)
    along, across = (ax.yaxis, ax.xaxis) if is_category else (ax.xaxis, ax.yaxis)
    along.set_label_text(shortened(summary["column"], 40))
    across.set_label_text(summary["title"])
    if is_category:
        width, height = listed(ax, [summary["grid"][at] for at in _places(summary).argsort()])
        size = width, max(height, 2.2)
    if summary["is_share"]:
        as_percent(across)
    if len(lines) > 1:
        legend(ax, lines)
    return size
