"""Size and power curves, in as many panels as a study has factors for."""

import math
from collections.abc import Sequence
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fastgof._simulation.study import Study
from fastgof._simulation.tables import check_keys, label, levels_of, select, text_of, varying
from fastgof.plot._style import IDEAL, PALETTE, SIZE, literal, prepare

MOST_PANELS = 60
_MARKERS = "os^Dv<>Ph"  # open, so that lines that coincide both show
_COLOURS = (*PALETTE, "#882255", "#999933")
_DASHES = ("-", "--", ":", "-.")
_MOST_TICKS = 8
_AXIS_NAMES = {
    "n": "Sample size",
    "event_rate": "Event rate",
    "rejection_rate": "Rejection rate",
    "adjusted_rate": "Size-adjusted power",
}
_POINTS = {"markersize": 5, "fillstyle": "none"}
_LEGEND: dict[str, Any] = {"fontsize": "small", "frameon": False, "handlelength": 3}


def power(
    study: Study,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    colour: str = "test",
    panels: str | Sequence[str] | None = None,
    adjusted: bool = False,
    **only: Any,
) -> Axes:
    """Rejection rates against any factor of a study, with 95% Monte Carlo bands.

    Every row of the table is drawn: a factor with no other place tells lines apart by their dashes.

    Parameters
    ----------
    study : Study
    ax : matplotlib Axes, optional
        With `panels`, it must be alone in its figure, and becomes the first of them.
    x : str, optional
        By default n, or else the varied number that has the most levels.
    colour : str
    panels : str or list of str, optional
        The last one goes across, and the others down. By default, if there is no `ax`, all the
        factors that are left of the scenarios, and n and alpha.
    adjusted : bool
        Draw size-adjusted power; see `Study.size_adjusted`.
    **only
        Keep one level of a factor, or a list of them. Tests that have no groups always stay.

    Returns
    -------
    Axes
        The first panel. Its ``figure`` has the rest.

    Examples
    --------
    >>> curved = fg.Scenario({"x": "normal()"}, "x + b*x**2", parameters={"b": 0})
    >>> study = fg.simulate(curved, n=[100, 400], vary={"b": [0, 0.2, 0.4]}, replications=100)
    >>> len(fg.plot.power(study, x="b", panels="n").figure.axes)
    2
    """
    y = "adjusted_rate" if adjusted else "rejection_rate"
    table, factors = require_study(study)._with(y)
    table = select(table, only)
    if adjusted:
        reach = 1.96 * table["adjusted_se"]
        table = table.assign(low=table[y] - reach, high=table[y] + reach)
    x = default_x(table, factors) if x is None else check_keys("x", [x], factors)[0]
    check_keys("colour", [colour], factors)
    if panels is None:
        panels = [] if ax else default_panels(table, factors, x, colour)
    panels = check_keys("panels", panels, [key for key in factors if key != x])
    dashed = [key for key in varying(table, factors) if key not in (x, colour, *panels)]
    places = [
        dict(zip(panels, levels, strict=True))
        for levels in product(*(levels_of(table, key) or [None] for key in panels))
    ]
    shape = panel_shape(table, panels)
    axes = _make_axes(ax, shape, len(places))
    named = [key for key in dict.fromkeys([colour, *dashed]) if key != x] or ["test"]
    table = table.assign(_line=[label(row, named) for row in table.to_dict("records")])
    styles = _styles(table, colour if colour != x else None, dashed, named)
    for panel, place in zip(axes, places, strict=True):
        rows = table
        for key, level in place.items():
            rows = rows[rows[key].isna() | (rows[key] == level)]
        _draw_panel(panel, rows, x, y, levels_of(table, x), styles)
        in_title = panels or [key for key in ["scenario"] if not varying(table, [key])]
        panel.set_title(_name({"scenario": table["scenario"].iloc[0], **place}, in_title), size=10)
        panel.set_ylim(0, min(1.02, 1.25 * np.fmax(table["high"].max(), table["alpha"].max())))
    _label_axes(axes, shape[1], _AXIS_NAMES.get(x) or literal(x), _AXIS_NAMES[y])
    if ax is None:
        axes[0].figure.set_size_inches(figure_size(shape, len(styles)))  # type: ignore[union-attr]
    _add_legend(axes[0], table, y, styles, is_alone=len(axes[0].figure.axes) == len(axes))
    return axes[0]


def require_study(study: Any) -> Study:
    if not isinstance(study, Study):
        raise ValueError("this plot takes the Study that simulate returns")
    return study


def default_x(table: Any, factors: list[str]) -> str:
    of_data = varying(table, factors[1 : factors.index("n")])
    numbers = [key for key in of_data if _are_numbers(levels_of(table, key))]
    return max(["n", *numbers], key=lambda key: len(levels_of(table, key)))


def default_panels(table: Any, factors: list[str], *taken: str) -> list[str]:
    keys = ["alpha", *factors[: factors.index("test")]]
    return [key for key in varying(table, keys) if key not in taken]


def panel_shape(table: Any, panels: Sequence[str]) -> tuple[int, int]:
    counts = [len(levels_of(table, key)) or 1 for key in panels] or [1]
    if (count := math.prod(counts)) > MOST_PANELS:
        raise ValueError(
            f"panels: {', '.join(panels)} make {count:,}, and the limit is {MOST_PANELS}; keep one "
            f"level of a factor, as in {panels[0]}={levels_of(table, panels[0])[0]!r}"
        )
    across = counts[-1] if counts[1:] else math.ceil(count / math.ceil(count / 4))
    return math.ceil(count / across), across


def figure_size(shape: tuple[int, int], lines: int) -> tuple[float, float]:
    """In inches, with room for the legend."""
    width = max(SIZE[0], 0.6 + 2.5 * shape[1])
    return width, max(3.6, 0.5 + 2.2 * shape[0]) + 0.2 * (1 + lines // _legend_columns(width))


def _legend_columns(width: float) -> int:
    return max(1, int(width / 2.8))


def _are_numbers(levels: list[Any]) -> bool:
    return all(isinstance(level, Real) and not isinstance(level, bool) for level in levels)


def _name(row: dict[str, Any], keys: Sequence[str]) -> str:
    return ", ".join(literal(words) for key in keys if (words := label(row, [key])))


def _make_axes(ax: Axes | None, shape: tuple[int, int], count: int) -> list[Axes]:
    first = prepare(ax, "", "")
    if count == 1:
        return [first]
    if len(first.figure.axes) > 1:
        raise ValueError("panels need a figure of their own, so leave out ax")
    grid = first.figure.add_gridspec(*shape)
    first.set_subplotspec(grid[0])
    return [first, *(prepare(first.figure.add_subplot(grid[i]), "", "") for i in range(1, count))]


def _styles(
    table: Any, colour: str | None, dashed: list[str], named: list[str]
) -> dict[str, dict[str, Any]]:
    """By the name of each line."""
    hues: dict[str, int] = {}
    patterns: dict[str, int] = {}
    styles: dict[str, dict[str, Any]] = {}
    has_hues = bool(colour and varying(table, [colour]))
    for row in table.drop_duplicates("_line").to_dict("records"):
        hue = hues.setdefault(label(row, [colour] if colour else []), len(hues))
        pattern = patterns.setdefault(words, len(patterns)) if (words := label(row, dashed)) else 0
        if not has_hues:
            hue, pattern = len(styles), 0  # colours are free to tell the lines apart
        lap, hue = divmod(hue, len(_COLOURS))
        style = {"color": _COLOURS[hue], "linestyle": _DASHES[(lap + pattern) % len(_DASHES)]}
        marker = _MARKERS[(pattern if dashed and has_hues else hue + lap) % len(_MARKERS)]
        styles[row["_line"]] = style | _POINTS | {"marker": marker, "label": _name(row, named)}
    return styles


def _draw_panel(
    ax: Axes, table: Any, x: str, y: str, levels: list[Any], styles: dict[str, dict[str, Any]]
) -> None:
    is_scale = _are_numbers(levels) and len(levels) > 1
    levels = sorted(levels) if is_scale else levels or [None]
    positions = np.array(levels if is_scale else range(len(levels)), float)
    for at, (name, style) in enumerate(styles.items()):
        rows = table[table["_line"] == name]
        if not len(rows):
            continue
        places = {level: row for row, level in enumerate(rows[x].tolist())}
        # A test that has no groups is the same at any number of them.
        wanted = [places.get(level, 0 if rows[x].isna().all() else -1) for level in levels]
        rate, low, high = np.r_[rows[[y, "low", "high"]], [[np.nan] * 3]][wanted].T
        if is_scale:
            ax.plot(positions, rate, linewidth=1.3, clip_on=False, **style)
            ax.fill_between(positions, low, high, color=style["color"], alpha=0.15, linewidth=0)
        else:
            beside = positions + 0.7 * ((at + 0.5) / len(styles) - 0.5)
            ax.plot(beside, rate, linewidth=0, clip_on=False, **style)
            ax.vlines(beside, low, high, color=style["color"])
    if x == "alpha":
        ax.plot(positions, levels, **IDEAL, marker="_")
    for alpha in levels_of(table, "alpha") if x != "alpha" else []:
        ax.axhline(alpha, **IDEAL)
    _mark_levels(ax, positions, levels, is_scale)


def _mark_levels(ax: Axes, positions: Any, levels: list[Any], is_scale: bool) -> None:
    """Ticks at the levels themselves, on a log scale if that spaces them more evenly."""
    names = [literal(text_of(level)) for level in levels]
    if not is_scale:
        slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 24 else {}
        ax.set_xticks(positions, names, **slant)  # type: ignore[arg-type]
        ax.set_xlim(-0.5, len(levels) - 0.5)
        ax.grid(False, axis="x")
        return
    gap = _least_gap(positions)
    if positions[0] > 0 and (log_gap := _least_gap(np.log(positions))) > gap + 1e-9:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(lambda value, _: text_of(float(value)))
        ax.minorticks_off()
        gap = log_gap
    if gap > 1 / _MOST_TICKS:
        ax.set_xticks(positions, names)
    ax.update_datalim([(positions[0], 0), (positions[-1], 0)])
    ax.autoscale(axis="x")


def _least_gap(positions: Any) -> float:
    return float(np.diff(positions).min() / np.ptp(positions))


def _label_axes(axes: list[Axes], across: int, xlabel: str, ylabel: str) -> None:
    for at, ax in enumerate(axes):
        is_left, is_lowest = at % across == 0, at + across >= len(axes)
        ax.set(xlabel=xlabel * is_lowest, ylabel=ylabel * is_left)
        ax.tick_params(labelleft=is_left, labelbottom=is_lowest, labelsize="small")


def _add_legend(
    ax: Axes, table: Any, y: str, styles: dict[str, dict[str, Any]], *, is_alone: bool
) -> None:
    """Below the panels, where it hides nothing."""
    rated = table[y].notna().groupby(table["_line"])
    gaps = {
        name: " (no rate)" if not has.any() else " (not every cell)"
        for name, has in rated
        if not has.all()
    }
    handles = [
        Line2D([], [], **style | {"label": style["label"] + gaps.get(name, "")})
        for name, style in styles.items()
    ]
    alphas = ", ".join(map(text_of, levels_of(table, "alpha")))
    handles.append(Line2D([], [], label=f"nominal level: {alphas}", **IDEAL))
    figure: Any = ax.figure
    if is_alone and hasattr(figure, "set_layout_engine"):
        figure.set_layout_engine("constrained")
        columns = _legend_columns(figure.get_figwidth())
        figure.legend(handles=handles, loc="outside lower center", ncols=columns, **_LEGEND)
    else:
        ax.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.18), **_LEGEND)
