"""Pictures of a batch's segments."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import gammaincinv

from fastgof._batch.naming import check_batch, segment_names
from fastgof._data.options import check_choice, check_whole
from fastgof.plot._style import (
    BLUE,
    GREY,
    IDEAL,
    ORANGE,
    forest_height,
    intervals_by_row,
    legend,
    literal,
    prepare,
)

_MEASURES = {
    "oe_ratio": ("Observed / expected events", 1.0),
    "auc": ("AUC", None),
    "slope": ("Calibration slope", 1.0),
    "auc_diff": ("AUC less the first score's", 0.0),
}


def funnel(
    table: Any, ax: Axes | None = None, *, score: str | None = None, alpha: float = 0.05
) -> Axes:
    """Each segment's O/E against its expected events, inside the limits that chance allows.

    The limits are Poisson, so they are a little wide for common outcomes. Segments that fail the
    adjusted Hosmer-Lemeshow test stand out.

    Parameters
    ----------
    table : DataFrame from `assess_batch`
    ax : matplotlib Axes, optional
    score : str, optional
        By default, the first.
    alpha : float

    Examples
    --------
    >>> data = {"y": [3, 9, 5, 20], "n": [50] * 4, "p": [0.1, 0.2] * 2, "ward": list("aabb")}
    >>> table = fg.assess_batch(pd.DataFrame(data), outcome="y", trials="n", scores="p", by="ward")
    >>> ax = fg.plot.funnel(table)
    """
    rows = _rows_of(table, score, "oe_ratio")
    ax = prepare(ax, "Expected events", _MEASURES["oe_ratio"][0])
    # Without events the ratio says nothing of the expectation, but its exact upper limit does.
    tail = (1 - table.attrs.get("options", {}).get("confidence_level", 0.95)) / 2
    none_seen = -rows["n"] * np.expm1(np.log(tail) / rows["n"]) / rows["oe_ratio_high"]
    expected = (rows["events"] / rows["oe_ratio"]).where(rows["events"] > 0, none_seen)
    expected = expected.clip(lower=1e-3)
    failed = np.broadcast_to(rows.get("hl_pvalue_adjusted", 1.0) <= alpha, len(rows))
    many = len(rows) > 200
    for chosen, colour, marker, label in [
        (~failed, BLUE, "o", "Segment"),
        (failed, ORANGE, "D", "Poor fit (adjusted test)"),
    ]:
        if chosen.any():
            size, opacity = (7, 0.4) if many and colour == BLUE else (18, 0.9)
            x, y = expected[chosen], rows["oe_ratio"][chosen]
            ax.scatter(
                x,
                y,
                size,
                colour,
                marker=marker,
                alpha=opacity,
                linewidths=0,
                label=label,
                rasterized=many,
            )
    span = np.geomspace(0.9 * expected.min(), 1.1 * expected.max(), 200)
    counts = np.geomspace(1e-3, 2 * span[-1] + 20, 2000)
    for share, dashes in ((0.95, "--"), (0.998, ":")):
        for side, label in ((-1, f"{100 * share:g}% limits"), (1, "")):
            means = gammaincinv(counts + 0.5, (1 + side * share) / 2)
            limit = np.interp(span, means, counts) / span
            ax.plot(span, limit, color=GREY, linewidth=1, linestyle=dashes, label=label)
    ax.axhline(1, color=GREY, linewidth=1)
    spread = max(
        np.abs(rows["oe_ratio"].clip(upper=1000) - 1).max(), 3.5 / np.sqrt(expected.median())
    )
    ax.set(xlim=span[[0, -1]], ylim=(max(-0.03 * spread, 1 - 1.1 * spread), 1 + 1.35 * spread))
    ax.set_title(literal(rows["score"].iloc[0]), fontsize="medium")
    legend(ax, "upper right")
    return ax


def forest(
    table: Any,
    ax: Axes | None = None,
    *,
    measure: str = "oe_ratio",
    score: str | None = None,
    most: int = 30,
) -> Axes:
    """A measure and its interval for each segment, in order of value.

    Parameters
    ----------
    table : DataFrame from `assess_batch`
    ax : matplotlib Axes, optional
    measure : {"oe_ratio", "auc", "slope", "auc_diff"}
    score : str, optional
        By default, the first that has the measure.
    most : int
        With more segments, those whose intervals lie farthest from the ideal (or, for the AUC,
        from the median) are drawn.

    Examples
    --------
    >>> data = {"y": [3, 9, 5, 20], "n": [50] * 4, "p": [0.1, 0.2] * 2, "ward": list("aabb")}
    >>> table = fg.assess_batch(pd.DataFrame(data), outcome="y", trials="n", scores="p", by="ward")
    >>> ax = fg.plot.forest(table, measure="auc")
    """
    check_choice("measure", measure, list(_MEASURES))
    rows, (xlabel, ideal) = _rows_of(table, score, measure), _MEASURES[measure]
    centre = rows[measure].median() if ideal is None else ideal
    low, high = f"{measure}_low", f"{measure}_high"
    clearance = np.maximum(rows[low] - centre, centre - rows[high]).to_numpy()
    shown = rows.iloc[np.argsort(-clearance)[: check_whole("most", most, 1, 1000)]].sort_values(
        measure
    )
    ax = prepare(ax, xlabel, "", forest_height(len(shown)))
    intervals_by_row(ax, segment_names(shown), shown[measure], shown[low], shown[high])
    ax.axvline(centre, **IDEAL)
    which = f": the {len(shown)} most outlying of {len(rows):,}" if len(shown) < len(rows) else ""
    ax.set_title(literal(rows["score"].iloc[0]) + which, fontsize="medium")
    return ax


def _rows_of(table: Any, score: str | None, measure: str) -> Any:
    check_batch(table)
    rows = table[table[measure].notna()] if measure in table else table[:0]
    if len(rows):
        rows = rows[rows["score"] == (rows["score"].iloc[0] if score is None else score)]
    if not len(rows):
        raise ValueError(f"the table has no {measure}" + (f" for score {score!r}" if score else ""))
    return rows
