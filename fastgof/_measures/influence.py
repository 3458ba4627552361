"""Residuals, leverage and influence."""

from typing import Any

import numpy as np

from fastgof._data.options import check_choice
from fastgof._kernels.diagnostics import residuals
from fastgof._kernels.jit import Floats
from fastgof._kernels.threads import chunks, run
from fastgof._model.adapters import maximum_likelihood
from fastgof._model.estimates import probabilities
from fastgof._results import data_frame


def influence(model: Any, *, by: str = "pattern") -> Any:
    """How badly each covariate pattern or row is fitted, and how much it moves the fit.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    by : {"pattern", "row"}
        Pool equal rows, as Hosmer and Lemeshow advise, or take the rows as given, as R does.

    Returns
    -------
    DataFrame
        Indexed by row (a pattern's first), with these columns:

        - `trials`, `events`, `fitted`, and the leverage `hat`;
        - the residuals `pearson` and `deviance`; their squares `pearson_contribution` and
          `deviance_contribution`; and their standardised forms `std_pearson` and `std_deviance`;
        - what deleting it would take from the two statistics, `delta_chisq` and `delta_deviance`
          (`delta_deviance_pregibon` is SAS's form), and from the estimates, `delta_beta`, which
          is `cooks` times the rank.

        Where the leverage is 1 the fit rests wholly on that row, and the last two kinds are NaN.

    Examples
    --------
    >>> model = fg.fit([2, 5, 4, 8], [0, 1, 2, 3], trials=[10] * 4)
    >>> fg.influence(model)[["hat", "pearson", "delta_beta"]].round(2).loc[2].tolist()
    [0.34, -1.04, 0.86]
    """
    check_choice("by", by, ("pattern", "row"))
    fitted = maximum_likelihood(model, "influence")
    rows, problem = fitted._patterns if by == "pattern" else (None, fitted._problem)
    events, trials, eta = problem.events, problem.trials, problem.log_odds(fitted._solution.beta)
    p, variance, pearson, deviance = residuals_of(events, trials, eta, problem.threads)
    if problem.link:
        variance = problem.row_scores(fitted._solution.beta)[1]
    hat = variance * problem.variances(fitted._covariance_root)
    inflation = 1 / np.where(hat < 1 - 1e-7, 1 - hat, np.nan)
    root, pearson_part, deviance_part = np.sqrt(inflation), pearson**2, deviance**2
    delta_chisq = pearson_part * inflation
    delta_beta = delta_chisq * hat * inflation
    columns = {
        "trials": trials.astype(np.int64),
        "events": events.astype(np.int64),
        "fitted": p,
        "hat": hat,
        "pearson": pearson,
        "deviance": deviance,
        "pearson_contribution": pearson_part,
        "deviance_contribution": deviance_part,
        "std_pearson": pearson * root,
        "std_deviance": deviance * root,
        "delta_chisq": delta_chisq,
        "delta_deviance": deviance_part * inflation,
        "delta_deviance_pregibon": deviance_part + delta_chisq * hat,
        "delta_beta": delta_beta,
        "cooks": delta_beta / max(1, fitted.rank),
    }
    index = fitted._input_rows(np.arange(problem.rows) if rows is None else rows)
    table = data_frame(columns, index, copy=False)
    table.index.name = "first_row" if by == "pattern" else "row"
    return table


def residuals_of(
    events: Floats, trials: Floats, eta: Floats, threads: int | None
) -> tuple[Floats, ...]:
    """Each row's probability, variance, Pearson residual and deviance residual."""
    variance, pearson, deviance = np.empty((3, eta.size))

    def fill(part: slice) -> None:
        residuals(
            events[part], trials[part], eta[part], (variance[part], pearson[part], deviance[part])
        )

    run(fill, chunks(eta.size), threads)
    return probabilities(eta, threads), variance, pearson, deviance
