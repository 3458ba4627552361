"""One self-contained web page from plain text, tables and plots. Everything is escaped."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import fastgof

Cells = Mapping[str, Sequence[str]]  # columns of text, by heading


@dataclass(frozen=True)
class Plot:
    caption: str
    draw: Callable[[Any], object]  # on a matplotlib Axes
    height: float = 4.0  # inches
    width: float = 5.2  # a wider plot gets the whole page


@dataclass(frozen=True)
class Table:
    cells: Cells
    words: int = 1  # how many leading columns are words, set flush left
    folded: str = ""  # if given, the table hides behind this line, and is not printed


@dataclass(frozen=True)
class Section:
    heading: str
    text: Sequence[str] = ()
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    conclusion: Sequence[str]
    sections: Sequence[Section]
    methods: Sequence[str]
    details: Mapping[str, object] = field(default_factory=dict)

    def render(self) -> str:
        import jinja2

        source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return str(template.render(page=self, image=_image, zip=zip, version=fastgof.__version__))


def _image(plot: Plot) -> str:
    """An SVG as a data URL. Inside <img> it can run nothing, and cannot clash with the others."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    picture = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastgof"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure = Figure(figsize=(plot.width, plot.height), layout="constrained")
        plot.draw(figure.add_subplot())
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(picture, format="svg", dpi=200, metadata=blank)
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
