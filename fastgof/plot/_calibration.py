"""Predicted against observed."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgof._measures.belt import CalibrationBelt
from fastgof._measures.calibration import Calibration
from fastgof._measures.hosmer_lemeshow import HosmerLemeshow
from fastgof._results import df_text, pvalue_phrase
from fastgof.plot._log_calibration import draw_on_log_axes, spans_decades
from fastgof.plot._style import (
    BLUE,
    GREY,
    IDEAL,
    ORANGE,
    by_name,
    legend,
    literal,
    part_of,
    prepare,
    series,
    shade,
)

_SHOWN = 0.99  # of subjects: the few highest risks would otherwise squeeze the rest into a corner
_STRIP = 0.14  # of the height, for the distribution of risk
_MOST_BARS = 20


def calibration(
    result: Any,
    ax: Axes | None = None,
    *,
    belt: CalibrationBelt | None = None,
    band: bool = True,
    log: bool | None = None,
) -> Axes:
    """Event rates against predicted risk: tenths, the smooth curve, and where the risks lie.

    The axes end just above 99% of the risks, so that rare events can be read.

    Parameters
    ----------
    result : Calibration, Assessment or CalibrationBelt; or a list or dict of the first two
    ax : matplotlib Axes, optional
    belt : CalibrationBelt, optional
        To draw in place of the band.
    band : bool
        Whether to shade the smooth curve's pointwise confidence band.
    log : bool, optional
        Logarithmic axes, with only the tenths and the curve. By default, where the risks span
        decades and there is no belt.

    Examples
    --------
    >>> y, n = [10, 30, 70], [100] * 3
    >>> scores = {"old": [0.2, 0.4, 0.6], "new": [0.1, 0.3, 0.7]}
    >>> ax = fg.plot.calibration({k: fg.calibration(y, p, trials=n) for k, p in scores.items()})
    """
    if isinstance(result, CalibrationBelt):
        belt, named = result, {}
    else:
        named = {k: part_of(v, "calibration", Calibration) for k, v in by_name(result).items()}
    if not named and belt is None:
        raise ValueError("this plot takes at least one Calibration")
    if log and belt:
        raise ValueError("a belt is drawn only on linear axes")
    if log or (log is None and not belt and all(map(spans_decades, named.values()))):
        return draw_on_log_axes(named, ax)
    ax = prepare(ax, "Predicted probability", "Observed event rate")
    ax.plot([0, 1], [0, 1], **IDEAL, label="Ideal")
    if belt:
        curve, label = belt.belt, f"GiViTI {100 * belt.confidence_level:g}% belt"
        shade(ax, curve.predicted, curve.low, curve.high, BLUE, label)
        right, top, floor = curve.predicted[-1], np.max(np.asarray(curve.high)), 0.0
        if not named:
            ax.plot(curve.predicted, curve.observed, color=BLUE, label=f"Degree {belt.degree}")
    if named:
        right = max(map(_right_edge, named.values()))
        top = min(1.0, max(map(_top_edge, named.values())))
        floor = -top * max(_STRIP, min(_STRIP / 2 * len(named), 0.4))
        for i, (name, one) in enumerate(named.items()):
            strip = floor * (i + 1) / len(named), floor * i / len(named)
            if list(named) == [""]:
                _alone(ax, one, band and not belt)
                _risks(ax, one, right, strip, color="#b5b5b5", label="Distribution of risk")
            else:
                _among_others(ax, one, band and not belt, name, series(i))
                _risks(ax, one, right, strip, color=series(i)["color"], alpha=0.55)
        ax.axhline(0, color=GREY, linewidth=0.6)
    ax.set(xlim=(0, right), ylim=(floor, 1.02 * max(top, right)))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= ax.get_ylim()[1]])
    legend(ax, "upper left")
    return ax


def _right_edge(result: Calibration) -> float:
    counts = result.risk_counts
    bulk = result.risk_edges[1 + np.searchsorted(counts.cumsum(), _SHOWN * counts.sum())]
    return float(min(1.0, 1.08 * max(bulk, result.grouped.predicted[-1])))


def _top_edge(result: Calibration) -> float:
    right = _right_edge(result)
    at_right = np.interp(right, result.smooth.predicted, result.smooth.observed)
    return float(max(right, np.max(np.asarray(result.grouped.high)), at_right))


def _alone(ax: Axes, result: Calibration, banded: bool) -> None:
    smooth, groups = result.smooth, result.grouped
    ax.plot(smooth.predicted, smooth.observed.clip(0, 1), color=BLUE, label="Smooth (lowess)")
    if banded and (band := result.band):
        label = f"{100 * result.slope.confidence_level:g}% pointwise band"
        shade(ax, band.predicted, band.low, band.high, BLUE, label)
    reach = np.abs(np.array([groups.low, groups.high]) - groups.observed)
    style: dict[str, Any] = {"color": ORANGE, "markersize": 4, "elinewidth": 1, "zorder": 3}
    ax.errorbar(groups.predicted, groups.observed, reach, fmt="o", label="Tenths of risk", **style)


def _among_others(
    ax: Axes, result: Calibration, banded: bool, name: str, style: dict[str, Any]
) -> None:
    """Its curve ends where its own axes would, as few subjects lie beyond."""
    smooth, groups = result.smooth, result.grouped
    shown = slice(1 + smooth.predicted.searchsorted(_right_edge(result)))
    x = smooth.predicted[shown]
    ax.plot(x, smooth.observed[shown].clip(0, 1), label=literal(name), **style)
    ax.plot(groups.predicted, groups.observed, "o", color=style["color"], markersize=3)
    if banded and (band := result.band):
        low, high = np.array([band.low, band.high])[:, shown]
        shade(ax, x, low, high, style["color"])


def _risks(
    ax: Axes, result: Calibration, right: float, strip: tuple[float, float], **style: Any
) -> None:
    """A histogram between the two heights of a `strip`."""
    edges, counts, (floor, ceiling) = result.risk_edges, result.risk_counts, strip
    shown = min(counts.size, int(np.searchsorted(edges, right)))
    starts = np.arange(0, shown, max(1, int(min(right / edges[1] / 60, shown))))
    bars = np.add.reduceat(counts[:shown], starts)
    heights = floor + (ceiling - floor) * 0.85 * bars / bars.max()
    ax.stairs(heights, edges[[*starts, shown]], baseline=floor, fill=True, **style)


def hosmer_lemeshow(result: Any, ax: Axes | None = None) -> Axes:
    """Observed against expected events in each group; with many groups, their residuals.

    Parameters
    ----------
    result : HosmerLemeshow or Assessment
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> test = fg.hosmer_lemeshow([9, 22, 28, 45], [0.2, 0.4, 0.6, 0.8], trials=[50] * 4)
    >>> ax = fg.plot.hosmer_lemeshow(test)
    """
    test = part_of(result, "hosmer_lemeshow", HosmerLemeshow)
    at, sd = (
        np.arange(1, test.groups + 1),
        np.sqrt(test.expected * (1 - test.expected / test.sizes)),
    )
    sd = sd if test._sd is None else test._sd
    xlabel = "Group" if test.labels else "Group, from lowest to highest risk"
    if test.groups <= _MOST_BARS:
        ax = prepare(ax, xlabel, "Events")
        ax.bar(at - 0.2, test.observed, 0.4, color=ORANGE, label="Observed")
        reach = np.minimum(2 * sd, test.expected), 2 * sd
        ax.bar(
            at + 0.2,
            test.expected,
            0.4,
            yerr=reach,
            color=BLUE,
            ecolor=GREY,
            label="Expected ± 2 SD",
        )
        ax.set_xticks(
            at, [literal(name) for name in test.labels or at], rotation=90 if test.labels else 0
        )
        ax.grid(False, axis="x")
        legend(ax, "upper left")
    else:
        ax = prepare(ax, xlabel, "(Observed - expected) / SD")
        ax.axhspan(-2, 2, color=BLUE, alpha=0.12, linewidth=0, label="Within 2 SD")
        misses = (test.observed - test.expected) / np.where(sd > 0, sd, np.nan)
        ax.plot(at, misses, ".", color=ORANGE, markersize=4, rasterized=at.size > 2000)
        legend(ax, "upper right")
    symbol = "F" if test.design else "C"
    ax.set_title(
        f"{symbol} = {test.statistic:.2f}, df = {df_text(test)}, {pvalue_phrase(test)}",
        fontsize="medium",
    )
    return ax
