"""Predicted against observed, where risks span decades and linear axes would hide most of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgof._measures.calibration import Calibration
from fastgof.plot._style import BLUE, IDEAL, ORANGE, legend, literal, log_axis, prepare, series

_CROWDED = 1 / 20  # of the highest tenth's risk
_LEAST_RISK = 1e-12


def spans_decades(result: Calibration) -> bool:
    """Whether half of the tenths would lie in one corner of linear axes."""
    risks = result.grouped.predicted
    return bool(_LEAST_RISK < np.median(risks) < _CROWDED * risks[-1])


def draw_on_log_axes(named: Mapping[str, Calibration], ax: Axes | None) -> Axes:
    ax, is_alone = prepare(ax, "Predicted probability", "Observed event rate"), list(named) == [""]
    risks = np.concatenate([result.grouped.predicted for result in named.values()])
    rates = np.concatenate([result.grouped.observed for result in named.values()])
    floor = max(np.min([*risks[risks > 0], *rates[rates > 0], 1]) / 2.5, _LEAST_RISK)
    top = min(1.0, 4 * max(risks.max(), rates.max(), floor))
    ax.plot([floor, 1], [floor, 1], **IDEAL, label="Ideal")
    for i, (name, result) in enumerate(named.items()):
        groups: Any = result.grouped
        line, colour = ({"color": BLUE}, ORANGE) if is_alone else (series(i), series(i)["color"])
        # The curve is straight over the first hundredth of the range, so it says little there.
        x, y = result.smooth.predicted[1:], result.smooth.observed[1:]
        label = "Smooth (lowess)" if is_alone else literal(name)
        ax.plot(x, np.where(y > 0, y, np.nan), label=label, **line)
        at, seen = np.maximum(groups.predicted, 1.15 * floor), groups.observed > 0
        ax.vlines(at, np.maximum(groups.low, floor), groups.high, color=colour, linewidth=1)
        dots: dict[str, Any] = {"color": colour, "markersize": 4, "zorder": 3}
        ax.plot(at[seen], groups.observed[seen], "o", label="Tenths of risk" * is_alone, **dots)
        if not seen.all():
            foot = np.full((~seen).sum(), 1.15 * floor)
            ax.plot(at[~seen], foot, "v", label="No events" * is_alone, **dots)
    ax.set(xlim=(floor, top), ylim=(floor, top))
    log_axis(ax, "x")
    log_axis(ax, "y")
    legend(ax, "lower right")
    return ax
