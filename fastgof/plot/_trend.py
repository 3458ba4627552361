"""A batch's figures over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgof._batch.naming import (
    LEVEL,
    at_level,
    key_words,
    keys_of,
    label_text,
    period_key,
    segment_names,
)
from fastgof._data.options import check_choice
from fastgof.plot._segments import MEASURES, mark_poor, numbers_of, ratio_axis, rows_of
from fastgof.plot._style import IDEAL, PALETTE, legend_above, literal, prepare, series, shade

_MOST_BANDS = 3
_TICK_CHARACTERS = 62  # that fit along the axis
_MOST_MARKERS = 60


def trend(
    table: Any,
    ax: Axes | None = None,
    *,
    measure: str = "oe_ratio",
    score: str | Sequence[str] | None = None,
    x: str | None = None,
) -> Axes:
    """A measure over the periods, with its intervals: a line for each score and other segment.

    If the table has a total for each period, those are drawn. More than seven lines give way to
    the median and the middle half of each score's segments.

    Parameters
    ----------
    table : DataFrame from `assess_batch`
    ax : matplotlib Axes, optional
    measure : str
        Any column of figures, such as "auc" or "ks".
    score : str or list of str, optional
        By default, the first four that have the measure.
    x : str, optional
        The key to go along. By default, the last that holds periods or dates.

    Examples
    --------
    >>> days = pd.date_range("2024-01-01", periods=90)
    >>> data = {"day": days, "y": [3, 9, 5] * 30, "n": [50] * 90, "p": [0.1, 0.2, 0.1] * 30}
    >>> table = fg.assess_batch(data, outcome="y", trials="n", scores="p", by="day:month")
    >>> ax = fg.plot.trend(table)
    """
    (rows, styles), keys = rows_of(table, score, measure), keys_of(table)
    if x is None and (x := period_key(table)) is None:
        raise ValueError('a trend needs a key of dates, such as by="day:month"; or name one as x')
    check_choice("x", x, keys)
    rows = rows[rows[x].notna()]  # which leaves out the totals over all periods too
    if not len(rows):
        raise ValueError(f"the table has no {measure} for any {x}")
    rows = at_level(rows, rows[LEVEL].max() if LEVEL in rows else None).reset_index(drop=True)
    ylabel, ideal = MEASURES.get(measure, (literal(measure), None))
    ax = prepare(ax, literal(key_words(x)), ylabel)
    at = _lay_out(ax, rows[x])
    rows, at = rows.iloc[at.argsort(kind="stable")], np.sort(at)
    periods = rows.groupby(x, observed=True)
    others = [key for key in keys if periods[key].nunique(dropna=False).max() > 1]
    line = numbers_of(rows, [*others, "score"]).to_numpy()
    if line.max() < len(PALETTE):
        for i in range(line.max() + 1):
            own = rows[line == i]
            name, style = own["score"].iloc[0], series(i)
            names = segment_names(own[:1][[*others, "score"]]) if others else []
            label = ", ".join(names + [str(name)] * (len(styles) > 1 or not others))
            limits = [own[measure + end] for end in ("_low", "_high") if measure + end in own]
            band = limits if line.max() < _MOST_BANDS else []
            _draw(ax, at[line == i], own[measure], band, label, style if others else styles[name])
        if not others and measure == "oe_ratio":
            mark_poor(ax, at, rows[measure], rows, styles)
    else:
        for name, style in styles.items():
            own = (rows["score"] == name).to_numpy()
            figures = rows[measure][own].groupby(at[own])
            median, *band = (figures.quantile(share) for share in (0.5, 0.25, 0.75))
            _draw(ax, median.index, median, band, name, style)
        ax.set_xlabel(f"{ax.get_xlabel()} (the median segment, and the middle half)")
    if ideal is not None:
        ax.axhline(ideal, **IDEAL)
    if measure == "oe_ratio":
        ratio_axis(ax, "y")
    legend_above(ax)
    return ax


def _draw(ax: Axes, at: Any, value: Any, band: list[Any], name: Any, style: dict[str, Any]) -> None:
    marker = "o" if len(at) <= _MOST_MARKERS else ""
    ax.plot(at, value, marker=marker, markersize=3, label=literal(name), **style)
    if band:
        shade(ax, at, band[0], band[1], style["color"])


def _lay_out(ax: Axes, key: Any) -> Any:
    """Each row's place along the axis, which gets its ticks. Times keep their spacing."""
    codes, values = key.factorize(sort=True)
    places = np.asarray(getattr(values, "asi8", np.arange(len(values))), float)
    places = places - places[0]
    step = -(-len(values) // (_TICK_CHARACTERS // (len(label_text(values[-1])) + 3) or 1))
    texts = [literal(label_text(value)) for value in values[::step]]
    ax.set_xticks(places[::step], texts, fontsize="small")
    return places[codes]
