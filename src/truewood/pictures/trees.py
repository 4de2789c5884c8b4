"""Pictures of one tree, and of boosting's trees in turn."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from truewood.display import shortened
from truewood.pictures.style import BLUES, GREY, INK, ORANGE, numbered, picture, quieten

_LEAF_INCHES, _LEVEL_INCHES, _WIDEST_INCHES = 1.2, 1.35, 60


def _places(nodes: Sequence[Mapping[str, Any]]) -> Any:
    """Leaves stand evenly, and each parent over the middle of its children."""
    places = np.cumsum([not node["children"] for node in nodes]) - 0.5
    for at in reversed(range(len(nodes))):
        if children := nodes[at]["children"]:
            places[at] = places[children].mean()
    return places


@picture
def tree(ax: Axes, nodes: Sequence[Mapping[str, Any]]) -> tuple[float, float]:
    """Boxes from the root down, darker for a higher value. The nodes come depth first."""
    places, leaves = _places(nodes), (len(nodes) + 1) // 2
    levels, tones = 1 + max(node["depth"] for node in nodes), [node["tone"] for node in nodes]
    width = min(max(leaves, 2) * _LEAF_INCHES, _WIDEST_INCHES)
    size = 8.5 * min(1, width / leaves / _LEAF_INCHES)
    for place, node in zip(places, nodes, strict=True):
        for child, answer in zip(node["children"], ["yes", "no"], strict=False):
            ends = [place, places[child]], [-node["depth"], -node["depth"] - 1]
            ax.plot(*ends, color=GREY, linewidth=0.9)
            x, y = np.mean(ends, axis=1)
            backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
            ax.text(x, y, answer, ha="center", va="center", size=size * 0.9, bbox=backing)
        question = textwrap.wrap(node["question"], 26 if node["children"] else 16, max_lines=3)
        tone = 0.45 * (node["tone"] - min(tones)) / (np.ptp(tones) or 1)
        box = {"boxstyle": "round,pad=0.4", "facecolor": BLUES(tone), "edgecolor": "#c4c9cf"}
        text = "\n".join([*question, *node["facts"]])
        ax.text(place, -node["depth"], text, ha="center", va="center", size=size, bbox=box)
    ax.set(xlim=(0, leaves), ylim=(0.65 - levels, 0.35))
    ax.set_axis_off()
    return width, min(levels * _LEVEL_INCHES, _WIDEST_INCHES)


@picture
def stages(
    ax: Axes, along: Any, name: str, rounds: Mapping[int, tuple[Any, Any]]
) -> tuple[float, float]:
    """A panel for each round: the residuals that it met, and the step that its tree took."""
    ax.set_axis_off()
    panels: list[Axes] = []
    for at, (number, (residuals, steps)) in enumerate(rounds.items()):
        place = (at / len(rounds), 0, 0.92 / len(rounds), 1)
        panels.append(panel := ax.inset_axes(place, sharey=panels[0] if at else None))
        quieten(panel)
        numbered(panel.xaxis, panel.yaxis, most=3)
        panel.axhline(0, color=INK, linewidth=0.6)
        panel.scatter(along, residuals, 6, GREY, alpha=0.5, linewidths=0)
        panel.scatter(along, steps, 4, ORANGE, linewidths=0)
        panel.set(title=f"round {number}", xlabel=shortened(name, 20))
        panel.tick_params(labelleft=not at)
    panels[0].set_ylabel("residual, and the tree fitted to it")
    return 1 + 2.1 * len(rounds), 2.8
