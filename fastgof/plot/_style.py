"""The one look, applied to each Axes rather than through matplotlib's global settings."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

# Okabe and Ito's colours, which stay distinct with any kind of colour blindness.
BLUE, ORANGE, GREEN = COLOURS = ("#0072B2", "#D55E00", "#009E73")
PALETTE = (*COLOURS, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"
IDEAL: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": "--", "zorder": 1}
SIZE = (5.6, 4.4)
_DASHES = ("-", "--", ":", "-.")
_LONGEST_LABEL = 40


def prepare(ax: Axes | None, xlabel: str, ylabel: str, height: float = SIZE[1]) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(SIZE[0], height), layout="constrained").add_subplot()
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#ebebeb", linewidth=0.8)
    return ax


def series(index: int) -> dict[str, Any]:
    """The colour of the index-th line, and dashes once the colours run out."""
    lap, colour = divmod(index, len(PALETTE))
    return {"color": PALETTE[colour], "linestyle": _DASHES[lap % len(_DASHES)]}


def literal(text: object) -> str:
    """The user's words as a label: never read as mathematics, hidden, or endless."""
    words = str(text)
    words = words if len(words) <= _LONGEST_LABEL else words[: _LONGEST_LABEL - 1] + "…"
    return " " * words.startswith("_") + words.replace("$", r"\$")


def legend(ax: Axes, where: Any) -> None:
    ax.legend(loc=where, fontsize="small", edgecolor="none", framealpha=0.8)


def legend_above(ax: Axes) -> None:
    """Where it can cover no data."""
    look: dict[str, Any] = {"columnspacing": 1, "handletextpad": 0.4, "handlelength": 1.5}
    longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
    columns = 5 if longest <= 12 else 3 if longest <= 20 else 2
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        fontsize="small",
        frameon=False,
        **look,
    )


def shade(ax: Axes, x: Any, low: Any, high: Any, colour: str, label: str | None = None) -> None:
    """A confidence band."""
    ax.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0, label=label)


def log_axis(ax: Axes, which: str) -> None:
    """A logarithmic axis labelled in plain numbers. Call it once the data are drawn."""
    getattr(ax, f"set_{which}scale")("log")
    axis = getattr(ax, f"{which}axis")
    low, high = axis.get_view_interval()
    if high < 4 * low:
        axis.set_major_locator(LogLocator(subs="all"))
    elif high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(
        FuncFormatter(lambda x, _: f"{x:,.0f}" if 1 <= x < 1e9 and x % 1 == 0 else f"{x:g}")
    )
    axis.set_minor_formatter(NullFormatter())


def intervals_by_row(ax: Axes, labels: Iterable[object], value: Any, low: Any, high: Any) -> None:
    """A forest: the first row at the top."""
    rows = np.arange(len(value))
    ax.hlines(rows, low, high, color=BLUE, linewidth=1.3)
    ax.plot(value, rows, "o", color=BLUE, markersize=4)
    ax.set_yticks(rows, [literal(label) for label in labels], fontsize="small")
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(False, axis="y")


def forest_height(rows: int) -> float:
    return max(2.2, 1.0 + 0.2 * rows)


def part_of(result: Any, name: str, kind: type | tuple[type, ...]) -> Any:
    """`result` if it is of this kind, or else that part of an `Assessment`."""
    part = result if isinstance(result, kind) else getattr(result, name, None)
    if not isinstance(part, kind):
        wanted = (kind if isinstance(kind, type) else kind[0]).__name__
        raise ValueError(f"this plot takes a {wanted}, or an Assessment that has one")
    return part


def by_name(results: Any) -> Mapping[str, Any]:
    """One result, a list of them or a dict of them, as a dict."""
    if isinstance(results, list | tuple):
        return {f"Score {i}": item for i, item in enumerate(results, 1)}
    return results if isinstance(results, Mapping) else {"": results}
