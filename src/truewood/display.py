"""Results as text for a terminal, and as HTML for a notebook."""

import html
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from truewood.errors import escape_controls

Block: TypeAlias = str | list[list[str]]
"""A paragraph, or the rows of a table."""


def known(value: float) -> float | None:
    """A number for JSON, which has no NaN."""
    return None if math.isnan(value) else float(value)


def formatter(width: float, size: float) -> Callable[[float], str]:
    """Write numbers with enough decimals to show two digits of an interval's width."""
    scale = width if width > 0 else abs(size) or 1.0
    decimals = max(
        0, 1 - math.floor(math.log10(scale)), 2 - math.floor(math.log10(max(abs(size), scale)))
    )
    return (f"{{:,.{decimals}f}}" if decimals < 10 and abs(size) < 1e15 else "{:.3g}").format


def number_format(result: dict[str, Any]) -> Callable[[float], str]:
    """How to write a score, its interval and its baseline's score."""
    low, high = ("difference_low", "difference_high") if result["low"] is None else ("low", "high")
    return formatter(result[high] - result[low], result["baseline"])


def brief(value: float, digits: int = 3) -> str:
    """A number to so many digits, or to its units. Years get no thousands mark."""
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value + 0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:{',' * bool(abs(value) >= 2200)}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def shortened(value: object, most: int) -> str:
    """A user's name or value, on one line of limited length."""
    text = brief(value, 6) if isinstance(value, float) else "blank" if value is None else str(value)
    text = "".join(c if c.isprintable() else " " for c in text.removesuffix(" 00:00:00"))
    # The end of a long name often tells it from its neighbours.
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def _as_text(block: Block) -> str:
    """A paragraph or an aligned table, safe to print on a terminal."""
    if isinstance(block, str):
        return escape_controls(block)
    # A name may hold a line break, or a code that would drive the terminal.
    block = [[text if text.isprintable() else repr(text) for text in row] for row in block]
    widths = [max(map(len, column)) for column in zip(*block, strict=True)]
    return "\n".join("  ".join(["", *map(str.ljust, row, widths)]).rstrip() for row in block)


def _as_html(block: Block) -> str:
    if isinstance(block, str):
        return "<p>{}</p>".format(html.escape(block).replace("\n", "<br>"))
    cell = '<td style="text-align: left">{}</td>'.format
    rows = ("".join(cell(html.escape(text)) for text in row) for row in block)
    return "<table>{}</table>".format("".join(f"<tr>{row}</tr>" for row in rows))


class Displayed:
    """A result that describes itself in paragraphs and tables."""

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, filter(None, self._blocks())))

    def _repr_html_(self) -> str:
        # Notebooks would set text between two dollar signs as mathematics.
        body = "".join(map(_as_html, filter(None, self._blocks())))
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
