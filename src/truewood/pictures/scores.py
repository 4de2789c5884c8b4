"""Pictures of scores, their differences and their luck."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from truewood.display import shortened
from truewood.pictures.style import BLUE, GREY, INK, colour, legend, listed, numbered, picture

_MOST_DOTS = 200


def _defined(scores: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.array(own)[np.isfinite(own)] for name, own in scores.items()}


def _swarm(ax: Axes, at: int, values: Any, shade: str) -> None:
    if len(values) > 2 and 1e150 > np.ptp(values) > max(1e-150, 1e-9 * np.abs(values).max()):
        parts: Any = ax.violinplot(
            [values], [at], orientation="horizontal", widths=0.8, showextrema=False
        )
        parts["bodies"][0].set(facecolor=shade, alpha=0.22)
    shown = values[:_MOST_DOTS]
    heights = at + np.random.default_rng(0).uniform(-0.16, 0.16, len(shown))
    ax.scatter(shown, heights, 7, shade, alpha=0.6, linewidths=0)
    ax.plot([values.mean()] * 2, [at - 0.3, at + 0.3], color=shade)


@picture
def violins(
    ax: Axes, scores: Mapping[str, Any], title: str, baseline: str | None = None
) -> tuple[float, float]:
    """A row for each model: its score on each split, and their mean."""
    for at, (name, own) in enumerate(_defined(scores).items()):
        _swarm(ax, at, own, GREY if name == baseline else BLUE)
        if name == baseline:
            ax.axvline(own.mean(), color=GREY, linestyle=":", linewidth=1)
    ax.set_xlabel(title)
    return listed(ax, list(scores))


@picture
def histograms(
    ax: Axes,
    scores: Mapping[str, Any],
    title: str,
    baseline: str | None = None,
    counted: str = "splits",
) -> None:
    """Each one's scores, overlaid on shared bins."""
    scores, entries = _defined(scores), {}
    levels = np.unique(np.concatenate(list(scores.values())).round(12))
    edges = np.histogram_bin_edges(levels, 40)
    if len(levels) > 1 and (count := np.ptp(levels) / (step := np.diff(levels).min())) < 400:
        # Scores such as accuracy move in steps, and every bin must hold as many of those.
        width = step * np.ceil(count / 50)
        edges = np.arange(levels[0] - step / 2, levels[-1] + width, width)
    for at, (name, own) in enumerate(scores.items()):
        shade, counts = GREY if name == baseline else colour(at), np.histogram(own, edges)[0]
        ax.stairs(counts, edges, color=shade, fill=True, alpha=0.2)
        entries[ax.stairs(counts, edges, color=shade, linewidth=1.2)] = name
    ax.set(xlabel=title, ylabel=counted)
    numbered(ax.xaxis, ax.yaxis)
    if len(entries) > 1:
        legend(ax, entries)


@picture
def differences(ax: Axes, verdicts: Sequence[Any], title: str) -> tuple[float, float]:
    """Each verdict's difference and interval. A dot is filled if the difference is real."""
    for at, verdict in enumerate(verdicts):
        is_real = verdict.outcome in ("better", "worse")
        shade = BLUE if is_real else GREY
        ax.plot([verdict.low, verdict.high], [at, at], color=shade)
        ax.plot(verdict.difference, at, "o", color=shade, mfc=shade if is_real else "white")
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_xlabel(f"difference in {title}, with 95% interval")
    return listed(ax, [f"{shortened(v.first, 10)} vs {shortened(v.second, 10)}" for v in verdicts])


@picture
def luck(ax: Axes, moves: Mapping[str, Any], title: str) -> tuple[float, float]:
    """How far a score strays from its mean, for each cause."""
    for at, own in enumerate(_defined(moves).values()):
        _swarm(ax, at, own, colour(at))
    ax.set_xlabel(f"{title}, less its mean")
    return listed(ax, list(moves))


@picture
def curves(ax: Axes, steps: Any, scores: Mapping[str, Any], stepped: str, title: str) -> None:
    """Scores along a number of trees, or of seconds."""
    lines = {
        ax.plot(steps, own, color=colour(at), linestyle=["-", "--", ":"][at % 3])[0]: name
        for at, (name, own) in enumerate(scores.items())
    }
    ax.set(xlabel=stepped, ylabel=title)
    numbered(ax.xaxis, ax.yaxis)
    legend(ax, lines)
