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

HEADLINES = {
    "poor": "Poor fit",
    "slight": "Slight misfit",
    "no evidence": "No evidence of poor fit",
    "untested": "No test of fit",
}
_FILES_NAMED = 3


@dataclass(frozen=True)
class Finding:
    verdict: str  # which gives its colour
    headline: str
    text: str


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
    verdicts: Sequence[str] = ()  # of the rows, to colour them by


@dataclass(frozen=True)
class Section:
    heading: str
    text: Sequence[str] = ()
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    notes: Sequence[str] = ()  # in small print, under the tables


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]
    methods: Sequence[str]
    findings: Sequence[Finding] = ()
    conclusion: Sequence[str] = ()  # for a page with no verdict
    details: Mapping[str, object] = field(default_factory=dict)

    def render(self) -> str:
        import jinja2

        source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return str(template.render(page=self, image=_image, zip=zip, version=fastgof.__version__))


def joined(names: Sequence[object]) -> str:
    words = list(map(str, names))
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def what_was_assessed(scores: Sequence[object], outcome: object, source: object) -> str:
    """A sentence that names whichever of these are known. `source` is a list, if it is files."""
    parts = [f"Score{'s' * (len(scores) > 1)} {joined(scores)}"] if scores else []
    parts += [f"outcome {outcome}"] if outcome is not None else []
    if isinstance(source, list):
        files = ["standard input" if path == "-" else path for path in source]
        if len(files) > _FILES_NAMED:
            files[_FILES_NAMED - 1 :] = [f"{len(files) - _FILES_NAMED + 1:,} more files"]
        parts.append(f"from {joined(files)}")
    text = "; ".join(parts)
    return text and f"{text[0].upper()}{text[1:]}."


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
