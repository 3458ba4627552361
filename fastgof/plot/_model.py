"""Pictures of a fitted model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgof._data.covariates import column_named
from fastgof._data.options import check_choice
from fastgof._errors import InputError, Option
from fastgof._measures.influence import influence as influence_table
from fastgof._model.adapters import as_model
from fastgof._model.fitted import LogisticFit
from fastgof._model.layout import curved_variables, layout_of
from fastgof.plot._style import (
    BLUE,
    IDEAL,
    ORANGE,
    forest_height,
    intervals_by_row,
    legend,
    literal,
    log_axis,
    prepare,
    series,
    shade,
)

_MEASURES = {
    "delta_chisq": "Change in Pearson's chi-square",
    "delta_deviance": "Change in deviance",
    "delta_beta": "Change in the coefficients",
    "cooks": "Cook's distance",
    "hat": "Leverage",
}
_MOST_POINTS = 1500
_NAMED_POINTS = 3


def influence(result: Any, ax: Axes | None = None, *, measure: str = "delta_chisq") -> Axes:
    """Each pattern's effect on the fit against its probability, larger the more it moves the model.

    Of many patterns, it draws an even sample and the most extreme. The worst show their row.

    Parameters
    ----------
    result : DataFrame from `fastgof.influence`, or a model
    ax : matplotlib Axes, optional
    measure : {"delta_chisq", "delta_deviance", "delta_beta", "cooks", "hat"}

    Examples
    --------
    >>> ax = fg.plot.influence(fg.fit([2, 5, 4, 8], [0, 1, 2, 3], trials=[10] * 4))
    """
    check_choice("measure", measure, list(_MEASURES))
    table = result if hasattr(result, "columns") else influence_table(result)
    ax = prepare(ax, "Fitted probability", _MEASURES[measure])
    stride = 1 + len(table) // _MOST_POINTS
    rows = np.arange(0, len(table), stride)
    for values in (table[name].to_numpy() for name in (measure, "delta_beta") if stride > 1):
        probe = values[:: 1 + stride // 100]
        extreme = np.flatnonzero(values >= np.nanquantile(probe, 1 - 300 / len(table)))
        rows = np.union1d(rows, extreme[np.argsort(-values[extreme])[:300]])
    shown = table.iloc[rows].dropna()
    if not len(shown):
        raise ValueError("the model is saturated, so no pattern's influence can be measured")
    area = 6 + 200 * shown["delta_beta"] / shown["delta_beta"].max()
    colours = np.where(shown["pearson"] > 0, ORANGE, BLUE)
    style: dict[str, Any] = {"alpha": 0.45, "linewidths": 0, "rasterized": len(shown) > 300}
    ax.scatter(shown["fitted"], shown[measure], area, colours, **style)
    for colour, word in ((ORANGE, "More"), (BLUE, "Fewer")):
        ax.scatter([], [], 30, colour, alpha=0.6, linewidths=0, label=f"{word} events than fitted")
    floor, peak = shown[measure].quantile(0.02), shown[measure].max()
    if shown["fitted"].median() < 0.05 and floor > 0:  # rare events would line the two axes
        ax.set_ylim(floor, peak * (peak / floor) ** 0.2)
        log_axis(ax, "x")
        log_axis(ax, "y")
    else:
        ax.set_ylim(0, 1.25 * peak)
    to_axes, last_height = ax.transScale + ax.transLimits, np.inf
    for row, point in shown.nlargest(_NAMED_POINTS, measure).iterrows():
        where = point["fitted"], point[measure]
        if (height := to_axes.transform(where)[1]) < last_height - 0.04:
            last_height = height
            ax.annotate(f"row {row}", where, (7, 4), textcoords="offset points", fontsize="small")
    legend(ax, "upper right")
    return ax


def odds_ratios(
    result: Any,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    reference: float | None = None,
    at: Mapping[str, Any] | None = None,
) -> Axes:
    """Odds ratios with their intervals: a row per term, or a curve along a covariate.

    Parameters
    ----------
    result : a model, or a DataFrame from its `odds_ratios` or its `contrast`
    ax : matplotlib Axes, optional
    x : str, optional
        A model's numeric variable, such as a spline's, to draw along its fitted range.
    reference : float, optional
        The value of `x` that the others are compared with; by default, about its median.
    at : dict, optional
        Values of the variables that interact with `x`.

    Examples
    --------
    >>> data = {"e": [9, 5, 4, 6, 11, 16], "n": [30] * 6, "age": [30, 40, 50, 60, 70, 80]}
    >>> ax = fg.plot.odds_ratios(fg.fit("e/n ~ ns(age, 3)", data), x="age", reference=50)
    """
    if x is None and (reference is not None or at):
        raise InputError("name the variable to draw along with ", Option("x"))
    if hasattr(result, "columns") and x is None:
        table = result
    else:
        model = as_model(result)
        if x is None and len(layout_of(model)) == 1:
            x = next(iter(curved_variables(model)), None)
        if x is not None:
            return _along_variable(model, ax, x, reference, at)
        table = model.odds_ratios()
    varied = [
        c for c in table.columns[: table.columns.get_loc("odds_ratio")] if table[c].nunique() > 1
    ]
    if varied and table[varied[0]].dtype.kind in "iuf":
        return _curves(table, prepare(ax, literal(varied[0]), "Odds ratio"), *varied)
    if table["odds_ratio"].isna().all():
        raise InputError("no term has a single odds ratio; draw a curve with ", Option("x"))
    ax = prepare(ax, "Odds ratio", "", forest_height(len(table)))
    limits = (table[key].clip(1e-30, 1e30) for key in ("odds_ratio", "low", "high"))
    intervals_by_row(ax, table[varied[0]] if varied else table.index, *limits)
    ax.axvline(1, **IDEAL)
    log_axis(ax, "x")
    return ax


def _along_variable(
    model: LogisticFit, ax: Axes | None, x: str, reference: Any, at: Mapping[str, Any] | None
) -> Axes:
    seen = column_named(model._variables, x)
    if seen.is_factor or not isinstance(seen.values[0], int | float):
        raise ValueError(f"x must be a numeric variable; for {x!r}, plot the model's contrast")
    reference = seen.values[0] if reference is None else reference
    along = np.union1d(np.linspace(min(seen.values), max(seen.values), 200), [reference])
    table = model.contrast({x: along}, {x: reference}, at=at)
    ax = prepare(ax, literal(x), f"Odds ratio against {literal(x)} = {reference:.4g}")
    ax.plot(reference, 1, "o", color=BLUE, markersize=4)
    return _curves(table, ax, table.columns[0])


def _curves(table: Any, ax: Axes, x: str, *others: str) -> Axes:
    """A curve along `x`; or, if its values repeat, one for each setting of the `others`."""
    several = bool(others) and table[x].duplicated().any()
    for i, (key, rows) in enumerate(table.groupby(list(others)) if several else [((), table)]):
        label = ", ".join(f"{name} = {value}" for name, value in zip(others, key, strict=False))
        rows = rows.sort_values(x)
        ax.plot(rows[x], rows["odds_ratio"], label=literal(label), **series(i))
        shade(ax, rows[x], rows["low"], rows["high"], series(i)["color"])
    ax.axhline(1, **IDEAL)
    log_axis(ax, "y")
    if several:
        legend(ax, "best")
    return ax


def predicted(
    model: Any,
    ax: Axes | None = None,
    *,
    x: str,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    offset: float | None = None,
    confidence_level: float = 0.95,
) -> Axes:
    """Predicted probability against a covariate, with its confidence band.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    ax : matplotlib Axes, optional
    x : str
        A numeric variable, drawn over the range that was fitted.
    by : str, optional
        A line for each level of this variable, or for its lowest, typical and highest values.
    at : dict, optional
        Values of other variables, or a list of them for `x` or `by`. Any others are held at a
        typical value (about the median) or at their first level.
    offset : float, optional
        Needed if the model was fitted with ``offset=``.
    confidence_level : float

    Examples
    --------
    >>> data = {"e": [3, 6, 5, 14], "n": [20] * 4, "drug": [0, 0, 1, 1], "age": [40, 60] * 2}
    >>> ax = fg.plot.predicted(fg.fit("e/n ~ drug * age", data), x="age", by="drug")
    """
    fitted, given = as_model(model), dict(at or {})
    seen = {name: variable.values for name, variable in fitted._variables.items()}
    for name in [x, *given, *([by] if by else [])]:
        column_named(seen, name)
    if fitted._variables[x].is_factor or x == by:
        raise ValueError(f"x must be a numeric variable, and by another one; {x!r} will not do")
    along = np.asarray(given.get(x, np.linspace(min(seen[x]), max(seen[x]), 100)))
    setting = {name: values[0] for name, values in seen.items()} | given | {x: along}
    shift = None if offset is None else np.full(along.size, offset)
    ax = prepare(ax, literal(x), "Predicted probability")
    for i, level in enumerate(np.atleast_1d(given.get(by, sorted(set(seen[by])))) if by else [0]):
        data = setting | ({by: level} if by else {})
        table = fitted.predict(data, offset=shift, interval=True, confidence_level=confidence_level)
        value = f"{level:.4g}" if isinstance(level, float) else level
        ax.plot(along, table["probability"], label=literal(f"{by} = {value}"), **series(i))
        shade(ax, along, table["low"], table["high"], series(i)["color"])
    ax.set_ylim(bottom=0)
    if by:
        legend(ax, "best")
    return ax
