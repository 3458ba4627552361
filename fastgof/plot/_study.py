"""The distribution of a study's statistics."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv, chdtri

from fastgof._simulation.study import Study
from fastgof._simulation.tables import label, select, varying
from fastgof.plot._power import require_study
from fastgof.plot._style import GREY, IDEAL, legend, literal, prepare, series

_MOST_QUANTILES = 400


def qq(study: Study, ax: Axes | None = None, **only: Any) -> Axes:
    """Simulated statistics against the chi-square quantiles that their p-values assume.

    Where the degrees of freedom vary or do not apply, p-values are drawn instead, as -log10.

    Parameters
    ----------
    study : Study
        Run with ``keep=True``.
    ax : matplotlib Axes, optional
    **only
        As in `power`.

    Examples
    --------
    >>> ax = fg.plot.qq(fg.simulate("strong_quadratic", n=200, replications=100, rng=1, keep=True))
    """
    table = select(require_study(study).statistics, only).dropna(subset="pvalue")
    df = table["df"].iloc[0] if table["df"].notna().all() and table["df"].nunique() == 1 else None
    if df is None:
        ax = prepare(ax, "Expected -log10 p", "Simulated -log10 p")
    else:
        ax = prepare(ax, f"Chi-square quantile, {df:g} df", "Simulated statistic")

    def quantile(tail: Any) -> Any:
        return -np.log10(np.maximum(tail, 1e-300)) if df is None else chdtri(df, tail)

    named = varying(table, study._keys("test")) or ["test"]
    for i, (_, rows) in enumerate(table.groupby(named, sort=False, dropna=False)):
        name = ", ".join(literal(words) for key in named if (words := label(rows.iloc[0], [key])))
        values = np.sort(quantile(rows["pvalue"]) if df is None else rows["statistic"])[::-1]
        count = values.size
        ranks = np.unique(np.geomspace(1, count, _MOST_QUANTILES).round().astype(int))
        expected = quantile((ranks - 0.5) / count)
        ax.plot(
            expected, values[ranks - 1], ".", color=series(i)["color"], markersize=4, label=name
        )
        if i == 0:
            limits = (quantile(betaincinv(ranks, count + 1 - ranks, q)) for q in (0.025, 0.975))
            ax.fill_between(
                expected, *limits, color=GREY, alpha=0.15, linewidth=0, label="95% band"
            )
            ax.plot(expected, expected, **IDEAL)
    legend(ax, "upper left")
    return ax
