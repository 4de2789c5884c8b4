"""One HTML file that needs no network."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
import matplotlib as mpl
from markupsafe import Markup
from matplotlib.figure import Figure

from truewood.files import FilePath, replacing
from truewood.pictures.style import RESIZABLE


@dataclass(frozen=True)
class Exhibit:
    """A picture, and what it shows in words. `draw` takes the axes."""

    caption: str
    draw: Callable[[Any], object]
    outline: str = ""  # for a picture too wide for a phone, the same as indented text


@dataclass(frozen=True)
class Section:
    """A question, its answer, and the evidence. A table's first row holds its headings."""

    title: str
    paragraphs: Sequence[str] = ()
    exhibits: Sequence[Exhibit] = ()
    table: Sequence[Sequence[str]] = ()
    code: str = ""


@dataclass(frozen=True)
class Opening:
    """The first screen."""

    subject: str
    headline: str
    tone: str  # "good", "doubtful" or "serious"
    lead: str
    figures: list[tuple[str, str, str]]  # a label, a value and a gloss
    findings: list[str] = field(default_factory=list)


def _as_svg(exhibit: Exhibit) -> Markup:
    figure, text = Figure(layout="constrained"), io.StringIO()
    exhibit.draw(figure.add_subplot(label=RESIZABLE))
    # Text stays text, which the browser sets in a font that has its letters.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": exhibit.caption}
    with mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=unsigned, transparent=True)
    body = re.sub(r'(?s)^.*?<svg[^>]*>|(?<=<g) id="[^"]*"', "", text.getvalue())
    width, height = 72 * figure.get_size_inches()
    opening = Markup('<svg viewBox="0 0 {:.0f} {:.0f}" role="img" aria-label="{}">')
    return opening.format(width, height, exhibit.caption) + Markup(body)


def write_page(path: FilePath, opening: Opening, sections: Sequence[Section]) -> None:
    """Write a report. Whatever the user wrote is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("truewood.pictures", "."), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("page.html").render(top=opening, sections=sections, svg=_as_svg)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
