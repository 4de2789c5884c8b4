"""Pictures of where a model errs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from truewood.display import shortened
from truewood.pictures.style import (
    BLUE,
    BLUES,
    GREY,
    INK,
    ORANGE,
    as_percent,
    legend,
    numbered,
    picture,
)

_MOST_CLASSES_WITH_COUNTS = 10


@picture
def predicted_against_actual(
    ax: Axes, cells: Mapping[str, Any], band: Mapping[str, Any], target: str
) -> tuple[float, float]:
    """A dot for each cell of rows, larger for more; and any band of intervals."""
    weights = np.sqrt(np.divide(cells["rows"], max(cells["rows"])))
    sizes = 3 + weights * min(30, 8 * max(cells["rows"]))
    dots = ax.scatter(cells["predicted"], cells["actual"], sizes, BLUE, alpha=0.5, linewidths=0)
    ends = [min(cells["predicted"]), max(cells["predicted"])]
    entries = {dots: "rows", ax.plot(ends, ends, color=INK, linewidth=0.9)[0]: "no error"}
    if band:
        for end in "low", "high":
            (line,) = ax.plot(band["predicted"], band[end], "--", color=ORANGE, linewidth=1.3)
        entries[line] = "90% interval"
    ax.set(xlabel=f"predicted {shortened(target, 30)}", ylabel="actual")
    numbered(ax.xaxis, ax.yaxis, most=4)
    legend(ax, entries)
    return 4.8, 4.0


@picture
def confusion(ax: Axes, counts: Any, classes: Sequence[object]) -> tuple[float, float]:
    """Rows by actual and predicted class. With many classes only the mistakes are shaded."""
    counts, count = np.array(counts), len(classes)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    is_few = count <= _MOST_CLASSES_WITH_COUNTS
    shaded = shares if is_few else np.where(np.eye(count), np.nan, shares)
    edges, top = np.arange(count + 1) - 0.5, 1 if is_few else np.nanmax(shaded) or 1
    shades = BLUES.with_extremes(bad="#d9dde1")
    mesh = ax.pcolormesh(edges, edges, shaded, cmap=shades, vmin=0, vmax=top)
    if is_few:
        for (row, column), number in np.ndenumerate(counts):
            shade, size = "white" if shares[row, column] > 0.6 else INK, min(11, 70 / count)
            ax.text(column, row, f"{number:,}", ha="center", va="center", color=shade, size=size)
    else:
        bar = ax.figure.colorbar(mesh, ax=ax, aspect=30)
        as_percent(bar.ax.yaxis)
        bar.set_label("mistakes, as a share of the actual class")
        bar.ax.spines[:].set_visible(False)
        assert bar.solids
        bar.solids.set_rasterized(False)
    names = [shortened(name, 14) for name in classes]
    is_long = sum(map(len, names)) + count > 60
    ax.set_xticks(range(count), names, rotation=90 * is_long)
    ax.set_yticks(range(count), names)
    ax.tick_params(length=0, labelsize=min(9, 210 / count))
    ax.spines[:].set_visible(False)
    ax.set(xlabel="predicted", ylabel="actual", ylim=(count - 0.5, -0.5))
    return 4.8, 3.2 if count < 5 else 4.2


@picture
def calibration(ax: Axes, bins: Mapping[str, Any], event: str) -> None:
    """How often something happened, against the probability that it was given."""
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    ax.vlines(bins["predicted"], bins["low"], bins["high"], color=BLUE, linewidth=1, alpha=0.6)
    ax.plot(bins["predicted"], bins["observed"], "o-", color=BLUE, markersize=4)
    ax.set(xlabel=f"probability given to {event}", ylabel="how often it was so")
    numbered(ax.xaxis, ax.yaxis, most=6)
    for axis in ax.xaxis, ax.yaxis:
        as_percent(axis)
