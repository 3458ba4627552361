"""What a formula can call, beside formulaic's own functions. Those from R behave as they do there.

A function with a `_state` fills it when a model is fitted, and reads it for new data.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform
from scipy import special

from fastgof._data.formula.variables import logical

State = dict[str, Any]


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    # Beside text, NumPy would turn a NaN into "nan".
    yes, no = (np.array(side, object) if isinstance(side, str) else side for side in (yes, no))
    return np.where(logical(test), yes, no)


def _log(x: Any, base: float = np.e) -> Any:
    return np.log(x) / np.log(base)


def _extreme(pairwise: np.ufunc, overall: Callable[[Any], Any]) -> Callable[..., Any]:
    """Of one column, its summary as in R; of several, row by row as in a scenario."""
    return lambda *values: reduce(pairwise, values) if values[1:] else overall(values[0])


def _summary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *more, na_rm=True, **named: function(pd.Series(x).dropna(), *more, **named)


def _factor(x: Any, levels: Any = None, labels: Any = None, *, _state: State) -> Any:
    values = pd.Series(x).astype("category")
    if levels is None and labels is None:
        return values
    known = _state.setdefault("levels", values.cat.categories if levels is None else levels)
    if not (listed := values.isin(known) | values.isna()).all() and levels is None:
        raise ValueError(f"the model has no label for {values[~listed].iloc[0]}")
    values = values.cat.set_categories(known)
    return values if labels is None else values.cat.rename_categories(labels)


def _relevel(x: Any, ref: Any, *, _state: State) -> Any:
    """`ref` is a level in quotes, or its position from 1."""
    values = pd.Series(x).astype("category")
    levels = list(values.cat.categories)
    if not _state:
        names = [f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels]
        if str(ref) not in names if isinstance(ref, str | bool) else not 1 <= ref <= len(levels):
            raise ValueError(f"ref must be a level in quotes, such as {names[-1]!r}, not {ref!r}")
        _state["ref"] = levels[names.index(str(ref)) if isinstance(ref, str | bool) else ref - 1]
    return values.cat.reorder_categories(sorted(levels, key=lambda level: level != _state["ref"]))


def _cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    *,
    _state: State,
) -> Any:
    if np.ndim(breaks) == 0 and not _state:
        breaks = np.linspace(np.min(x), np.max(x), int(breaks) + 1)
        breaks[[0, -1]] += np.ptp(breaks) * np.array([-1e-3, 1e-3])
    edges = _state.setdefault("edges", np.sort(np.atleast_1d(breaks).astype(np.float64)))
    if len(edges) < 2 or not np.diff(edges).all():
        raise ValueError("the breaks must be two or more different numbers")
    x = np.asarray(x, np.float64)
    codes = edges.searchsorted(x, "left" if right else "right") - 1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    codes[codes == len(edges) - 1] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    if labels is None:
        written = ([f"{e:.{d}g}".replace("inf", "Inf") for e in edges] for d in range(3, 18))
        ends = next(ends for ends in written if len(set(ends)) == len(ends))
        last = len(edges) - 2
        labels = [
            "(["[not right or (include_lowest and i == 0)]
            + f"{ends[i]},{ends[i + 1]}"
            + ")]"[right or (include_lowest and i == last)]
            for i in range(last + 1)
        ]
    return pd.Series(pd.Categorical.from_codes(codes, labels))


def _natural_spline(
    x: Any, df: int = 1, knots: Any = None, *, Boundary_knots: Any = None, _state: State
) -> Any:
    """Cubic B-splines, mixed so as to be straight at the boundary knots and beyond them."""
    from scipy.interpolate import BSpline

    x = np.asarray(x, np.float64)
    if not _state:
        low, high = (x.min(), x.max()) if Boundary_knots is None else sorted(Boundary_knots)
        if knots is None:
            knots = np.quantile(x[(low <= x) & (x <= high)], np.arange(1, int(df)) / int(df))
        _state["knots"] = np.r_[[float(low)] * 4, np.sort(np.atleast_1d(knots)), [high] * 4]
        if not (np.diff(_state["knots"][3:-3]) > 0).all():
            raise ValueError("its knots must differ, and lie inside the range; use fewer")
        basis, ends = np.eye(len(_state["knots"]) - 4)[:, 1:], _state["knots"][[0, -1]]
        bends = BSpline.construct_fast(_state["knots"], basis.copy(), 3)(ends, nu=2)
        _state["mixing"] = basis @ np.linalg.qr(bends.T, "complete").Q[:, 2:]
    spline = BSpline.construct_fast(_state["knots"], _state["mixing"], 3)
    columns = spline(inside := x.clip(*_state["knots"][[0, -1]]))
    if (beyond := np.flatnonzero(x != inside)).size:
        columns[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], nu=1)
    return dict(enumerate(columns.T, 1))


def _as_numeric(x: Any) -> Any:
    if isinstance(getattr(x, "dtype", None), pd.CategoricalDtype):
        raise ValueError("of a factor, write g.astype(float) for its labels or g.cat.codes")
    if (kind := getattr(getattr(x, "dtype", None), "kind", "")) in ("m", "M"):  # days, as in R
        return (x if kind == "m" else x - pd.Timestamp(0, tz=x.dt.tz)) / pd.Timedelta(days=1)
    return np.asarray(x, np.float64)


_NUMPY = "sqrt abs sign floor round trunc log1p expm1 log2 log10 exp exp2 sin cos tan tanh"

# Each of these gives a row a value that depends on that row alone.
ROW_BY_ROW: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _NUMPY.split()},
    **dict.fromkeys(("expit", "plogis"), special.expit),
    **dict.fromkeys(("logit", "qlogis"), special.logit),
    **dict.fromkeys(("normal_cdf", "pnorm"), special.ndtr),
    **dict.fromkeys(("I", "offset"), lambda x: x),
    **dict.fromkeys(("ifelse", "np.where"), _ifelse),
    **dict.fromkeys(("min", "pmin"), _extreme(np.minimum, np.nanmin)),
    **dict.fromkeys(("max", "pmax"), _extreme(np.maximum, np.nanmax)),
    **{f"np.{name}": getattr(np, name) for name in ("clip", "round", "select", "column_stack")},
    "ceiling": np.ceil,
    "exp10": lambda x: 10.0**x,
    "log": _log,
    "as.Date": lambda x: pd.to_datetime(x, format="ISO8601"),
    "is.na": pd.isna,
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
}
# So does each of these, once it has its state, from its first argument. The rest are settings.
OF_ONE_COLUMN: dict[str, Callable[..., Any]] = {
    **{name: TRANSFORMS[name] for name in ("bs", "cc", "cr", "cs", "poly", "hashed")},
    **{name: TRANSFORMS[name] for name in ("C", "center", "scale", "standardize")},
    **{f"np.{name}": getattr(np, name) for name in ("digitize", "interp", "isin", "nan_to_num")},
    **dict.fromkeys(("np.array", "np.asarray"), np.asarray),
    **dict.fromkeys(("factor", "as.factor"), stateful_transform(_factor)),
    "relevel": stateful_transform(_relevel),
    "cut": stateful_transform(_cut),
    "ns": stateful_transform(_natural_spline),
}
FUNCTIONS: dict[str, Any] = {
    **TRANSFORMS,
    **ROW_BY_ROW,
    **OF_ONE_COLUMN,
    **{f"np.{name}": getattr(np, f"nan{name}") for name in ("median", "quantile", "percentile")},
    "c": lambda *values: list(values),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "sd": _summary(pd.Series.std),
    "quantile": _summary(lambda x, probs=(0, 0.25, 0.5, 0.75, 1): np.quantile(x, probs)),
}
# Names that need not be columns.
CONSTANTS: dict[str, Any] = {
    **{
        name: TRANSFORMS[name]
        for name in ["np", "contr", "Treatment", "Sum", "Helmert", "Poly", "Diff"]
    },
    **{kind.__name__: kind for kind in (bool, int, float, str)},
    "TRUE": True,
    "FALSE": False,
    "NA": np.nan,
    "Inf": np.inf,
    "pi": np.pi,
}
