"""Pictures of a batch's segments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, NullLocator
from scipy.special import gammaincinv

from fastgof._batch.naming import at_level, check_batch, keys_of, segment_names
from fastgof._data.options import check_choice, check_whole
from fastgof.plot._style import (
    GREY,
    IDEAL,
    forest_height,
    legend_above,
    literal,
    log_axis,
    prepare,
    series,
)

MOST_SCORES = 4
MEASURES = {  # each one's name on an axis, and its ideal
    "oe_ratio": ("Observed / expected events", 1.0),
    "auc": ("AUC", None),
    "slope": ("Calibration slope", 1.0),
    "auc_diff": ("AUC less the first score's", 0.0),
}

_DECADES = 30  # an axis whose ends differ by a larger factor is logarithmic
_MANY = 500


def funnel(table: Any, ax: Axes | None = None, *, score: str | Sequence[str] | None = None) -> Axes:
    """Each segment's O/E against its expected events, inside the limits that chance allows.

    The limits are Poisson, so they are a little wide for common outcomes. Segments whose verdict
    is poor stand out. An axis that spans decades is logarithmic. Under a sampling design, each
    segment's own interval takes the limits' place.

    Parameters
    ----------
    table : DataFrame from `assess_batch`
    ax : matplotlib Axes, optional
    score : str or list of str, optional
        By default, the first four.

    Examples
    --------
    >>> data = {"y": [3, 9, 5, 20], "n": [50] * 4, "p": [0.1, 0.2] * 2, "ward": list("aabb")}
    >>> table = fg.assess_batch(pd.DataFrame(data), outcome="y", trials="n", scores="p", by="ward")
    >>> ax = fg.plot.funnel(table)
    """
    rows, styles = rows_of(table, score, "oe_ratio")
    rows = at_level(rows)
    ax = prepare(ax, "Expected events", MEASURES["oe_ratio"][0])
    expected, ratio, many = rows["expected"].clip(lower=1e-3), rows["oe_ratio"], len(rows) > _MANY
    for name, style in styles.items():
        own = (rows["score"] == name) & ~is_poor(rows)
        dots: dict[str, Any] = {"alpha": 0.4 if many else 0.7, "rasterized": many, "linewidths": 0}
        ax.scatter(
            expected[own],
            ratio[own],
            7 if many else 20,
            style["color"],
            label=literal(name),
            **dots,
        )
    mark_poor(ax, expected, ratio, rows, styles)
    span = np.geomspace(0.9 * expected.min(), 1.1 * expected.max(), 200)
    counts = np.geomspace(1e-3, 2 * span[-1] + 20, 2000)
    limits = [(0.95, "--"), (0.998, ":")]
    if "design_df" in rows:  # no one funnel fits every segment's design effect
        limits, ends = [], (rows["oe_ratio_low"], rows["oe_ratio_high"])
        ax.vlines(expected, *ends, color=GREY, linewidth=0.6, zorder=0, rasterized=many)
    for share, dashes in limits:
        for side, label in ((-1, f"{100 * share:g}% limits"), (1, "")):
            means = gammaincinv(counts + 0.5, (1 + side * share) / 2)
            limit = np.interp(span, means, counts) / span
            ax.plot(span, limit, color=GREY, linewidth=1, linestyle=dashes, label=label)
    ax.axhline(1, color=GREY, linewidth=1)
    spread = max(np.abs(ratio.clip(upper=1e6) - 1).max(), 3.5 / np.sqrt(expected.median()))
    ax.set(xlim=span[[0, -1]], ylim=(max(-0.04, 1 - 1.1 * spread), 1 + 1.1 * spread))
    if span[-1] > _DECADES * span[0]:
        log_axis(ax, "x")
    ratio_axis(ax, "y")
    legend_above(ax)
    return ax


def forest(
    table: Any,
    ax: Axes | None = None,
    *,
    measure: str = "oe_ratio",
    score: str | Sequence[str] | None = None,
    most: int = 30,
) -> Axes:
    """A measure and its interval for each segment, in order of the first score's value.

    Parameters
    ----------
    table : DataFrame from `assess_batch`
    ax : matplotlib Axes, optional
    measure : {"oe_ratio", "auc", "slope", "auc_diff"}
    score : str or list of str, optional
        By default, the first four that have the measure.
    most : int
        With more segments, those whose intervals lie farthest from the ideal (or, for the AUC,
        from the median) are drawn.

    Examples
    --------
    >>> data = {"y": [3, 9, 5, 20], "n": [50] * 4, "p": [0.1, 0.2] * 2, "ward": list("aabb")}
    >>> table = fg.assess_batch(pd.DataFrame(data), outcome="y", trials="n", scores="p", by="ward")
    >>> ax = fg.plot.forest(table, measure="auc")
    """
    check_choice("measure", measure, list(MEASURES))
    (rows, styles), (xlabel, ideal) = rows_of(table, score, measure), MEASURES[measure]
    rows = at_level(rows).reset_index(drop=True)
    centre = rows[measure].median() if ideal is None else ideal
    low, high, segment = f"{measure}_low", f"{measure}_high", numbers_of(rows, keys_of(rows))
    clearance = np.fmax(rows[low] - centre, centre - rows[high]).groupby(segment).max()
    chosen = clearance.sort_values(ascending=False).index[: check_whole("most", most, 1, 1000)]
    rows = rows[segment.isin(chosen)]
    line = rows[measure].groupby(segment).first().rank(method="first") - 1
    ax = prepare(ax, xlabel, "", forest_height(len(line)))
    for i, (name, style) in enumerate(styles.items()):
        own = rows[rows["score"] == name]
        at = line[segment[own.index]].to_numpy() + 0.7 * ((i + 0.5) / len(styles) - 0.5)
        ax.hlines(at, own[low], own[high], color=style["color"], linewidth=1.2)
        ax.plot(own[measure], at, "o", color=style["color"], markersize=3.5, label=literal(name))
    named = rows[~segment[rows.index].duplicated()]
    labels = [literal(name) for name in segment_names(named)]
    ax.set_yticks(line[segment[named.index]], labels, fontsize="small")
    ax.set_ylim(len(line) - 0.4, -0.6)
    ax.grid(False, axis="y")
    ax.axvline(centre, **IDEAL)
    if len(line) < len(clearance):
        ax.set_xlabel(f"{xlabel}\n(the {len(line)} most outlying of {len(clearance):,})")
    if measure == "oe_ratio":
        ratio_axis(ax, "x")
    legend_above(ax)
    return ax


def rows_of(table: Any, score: Any, measure: str) -> tuple[Any, dict[Any, dict[str, Any]]]:
    """The rows of these scores that have the measure, and a style for each score."""
    check_batch(table)
    rows = table[table[measure].notna()] if measure in table else table[:0]
    order, present = table["score"].unique().tolist(), rows["score"].unique().tolist()
    wanted = [score] if isinstance(score, str | int) else list(score or present[:MOST_SCORES])
    absent = [f" for score {name!r}" for name in wanted if name not in present]
    if absent or not wanted:
        raise ValueError(f"the table has no {measure}{''.join(absent[:1])}")
    return rows[rows["score"].isin(wanted)], {name: series(order.index(name)) for name in wanted}


def numbers_of(rows: Any, keys: list[Any]) -> Any:
    """A number for each row's combination of these keys."""
    if not keys:
        return 0 * rows["n"]
    return rows.groupby(keys, sort=False, dropna=False, observed=True).ngroup()


def is_poor(rows: Any) -> Any:
    return (
        rows["verdict"].eq("poor").to_numpy(bool)
        if "verdict" in rows
        else np.zeros(len(rows), bool)
    )


def mark_poor(ax: Axes, x: Any, y: Any, rows: Any, styles: dict[Any, dict[str, Any]]) -> None:
    if (poor := is_poor(rows)).any():
        colours = [styles[name]["color"] for name in rows["score"][poor]]
        look: dict[str, Any] = {"marker": "D", "edgecolors": "black", "linewidths": 0.7}
        many = bool(poor.sum() > _MANY)
        ax.scatter(x[poor], y[poor], 10 if many else 24, colours, zorder=3, rasterized=many, **look)
        ax.scatter([], [], 24, "white", label="Poor fit", **look)


def ratio_axis(ax: Axes, which: str) -> None:
    """Logarithmic above 1 if it reaches far, and linear below, as a ratio may be 0."""
    axis = getattr(ax, f"{which}axis")
    high = axis.get_view_interval()[1]
    if high > 6:
        getattr(ax, f"set_{which}scale")("symlog", linthresh=1, linscale=0.5)
        getattr(ax, f"set_{which}lim")(-0.05, 1.1 * high)
        steps = np.outer(10.0 ** np.arange(7), (1, 2, 5) if high < 100 else (1,)).ravel()
        axis.set_major_locator(FixedLocator([0, 0.5, *steps[steps < 1.1 * high]]))
        axis.set_major_formatter("{x:,.7g}")
        axis.set_minor_locator(NullLocator())
