"""Likelihood summaries: SAS's fit statistics, and tables that compare models."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgof._measures.auc import auc
from fastgof._model.adapters import maximum_likelihood
from fastgof._model.nested import check_same_data
from fastgof._results import data_frame

MEANINGFUL_AIC = 3.0


def fit_statistics(model: Any) -> Any:
    """SAS's "Model Fit Statistics" table.

    Parameters
    ----------
    model : LogisticFit or statsmodels result

    Returns
    -------
    DataFrame
        AIC, SC (the BIC) and -2 Log L for the intercept alone, for the model, and for the model's
        full log-likelihood, which includes binomial coefficients.

    Examples
    --------
    >>> fg.fit_statistics(fg.fit([188, 816], [0, 1], trials=[1356, 4019])).round(3)
              intercept_only  with_covariates  full_log_likelihood
    AIC              5178.51         5151.390               19.242
    SC               5185.10         5164.569               32.421
    -2 Log L         5176.51         5147.390               15.242
    """
    fitted = maximum_likelihood(model, "fit_statistics")
    per_term = np.array([2, math.log(fitted.n), 0])
    columns = {
        "intercept_only": fitted.intercept * per_term - 2 * fitted.loglik_null,
        "with_covariates": fitted.rank * per_term - 2 * fitted.loglik,
        "full_log_likelihood": fitted.rank * per_term - 2 * fitted.loglik_binomial,
    }
    return data_frame(columns, ["AIC", "SC", "-2 Log L"])


def compare_models(models: Any) -> Any:
    """Models of the same data side by side, nested or not.

    Parameters
    ----------
    models : list, or dict by name, of LogisticFit or statsmodels results

    Returns
    -------
    DataFrame
        A row per model, in the order given: `rank`, `loglik`, `aic`, `bic`; `delta_aic` and
        `delta_bic` above the lowest; `meaningful`, where the AIC is worse by more than 3; `auc`.

    Examples
    --------
    >>> data = {"e": [20, 50, 40, 80], "n": [100] * 4, "x": [0, 1, 2, 3]}
    >>> table = fg.compare_models([fg.fit("e/n ~ x", data), fg.fit("e/n ~ C(x)", data)])
    >>> table["meaningful"].to_dict()
    {'e/n ~ x': True, 'e/n ~ C(x)': False}
    """
    if not isinstance(models, Mapping | list | tuple) or not models:
        raise ValueError("models must be a list of fitted models, or a dict of them by name")
    given = models.values() if isinstance(models, Mapping) else models
    fits = [maximum_likelihood(model, "compare_models") for model in given]
    for other in fits[1:]:
        check_same_data(fits[0], other)
    names = [model.formula or f"model {i}" for i, model in enumerate(fits, 1)]
    columns = {
        key: np.array([getattr(m, key) for m in fits]) for key in ("rank", "loglik", "aic", "bic")
    }
    columns |= {f"delta_{key}": columns[key] - columns[key].min() for key in ("aic", "bic")}
    columns["meaningful"] = columns["delta_aic"] > MEANINGFUL_AIC
    columns["auc"] = np.array([auc(model) for model in fits])
    return data_frame(columns, list(models) if isinstance(models, Mapping) else names).rename_axis(
        "model"
    )
