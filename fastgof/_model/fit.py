"""`fit`: from the user's arrays or formula to a `LogisticFit`."""

from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np

from fastgof._data.columns import is_pandas
from fastgof._data.covariates import is_table
from fastgof._data.design_columns import design_among
from fastgof._data.outcomes import refuse_plain_weights
from fastgof._errors import InputError, Option
from fastgof._model.coded import fit_coded
from fastgof._model.conditioning import independent
from fastgof._model.firth import FIRTH, solve_firth
from fastgof._model.fitted import LogisticFit
from fastgof._model.links import link_number, require_logit
from fastgof._model.maximum import maximum
from fastgof._model.separation import SeparationError, separating_alone
from fastgof._model.solve import WIDE, along_offset
from fastgof._model.unfitted import read_model


def fit(
    y: Any,
    X: Any = None,
    *,
    data: Any = None,
    intercept: bool = True,
    link: str = "logit",
    offset: Any = None,
    firth: bool = False,
    trials: Any = None,
    frequencies: Any = None,
    sampling_weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    fpc: Any = None,
    event: Any = None,
    missing: str = "raise",
    memory_limit: int | str | None = None,
    threads: int | None = None,
    weights: None = None,
) -> LogisticFit:
    """Fit a logistic model by maximum likelihood: ``fit(y, X)`` or ``fit(formula, data)``.

    Parameters
    ----------
    y : array-like or str
        The outcome; or a formula such as ``"died ~ age * C(ward) + offset(base)"`` or
        ``"events/trials ~ dose"``. As in R, a formula can run code, so never take one from a
        source that you do not trust.
    X, data : array-like, data frame or dict of columns
        The covariates, without a column of ones; or the data that the formula refers to, which
        may be anything that `assess_batch` reads.
    intercept : bool
        Whether to add an intercept. In a formula, ``- 1`` also removes it.
    link : {"logit", "probit", "cloglog", "loglog"}
        Standard errors come from the expected information, as in R. Odds ratios, and the few tests
        that hold only under the logit, refuse the others.
    offset : array-like or str, optional
        Added to the linear predictor with a coefficient of 1. With a formula, this and the next
        six may name columns.
    trials : array-like or str, optional
        The trials in each row; `y` then counts events.
    frequencies : array-like or str, optional
        How many identical subjects each row stands for.
    sampling_weights : array-like or str, optional
        The inverse of each subject's chance of being sampled, on any scale. With this or the next
        three, standard errors and tests are design-based.
    cluster, strata : array-like or str, optional
        Labels of what was drawn whole, such as patients or hospitals; and of strata.
    fpc : array-like or str, optional
        How many clusters, or subjects, the population of each row's stratum has.
    event : optional
        The label of the event, unless `y` is 0/1 or boolean.
    missing : {"raise", "drop"}
        What to do with rows that have a missing value.
    firth : bool
        Use Firth's penalty, which gives finite estimates under separation and less bias in small
        samples. Tests that assume maximum likelihood refuse such a fit.
    memory_limit : int or str, optional
        With a formula, as in `assess_batch`. A fit to more rows than that is still exact, and can
        be assessed. It gives nothing for each row, and takes no sampling design or `firth`.
    threads : int, optional
        Defaults to all cores. Results do not depend on it.
    weights
        Refused, as the kind of weight changes the answer.

    Returns
    -------
    LogisticFit

    Raises
    ------
    SeparationError
        If some terms predict the outcome perfectly.

    Examples
    --------
    >>> data = {"smokes": [188, 816], "students": [1356, 4019], "parent": [0, 1]}
    >>> fg.fit("smokes/students ~ parent", data)
    Logistic model: smokes/students ~ parent
    5,375 subjects, 1,004 events (18.7%)
    <BLANKLINE>
    term           coef       se       z      pvalue
    Intercept  -1.82661  0.07858  -23.24  1.627e-119
    parent     0.459177  0.08782    5.23    1.71e-07
    <BLANKLINE>
    log-likelihood -2573.6948, AIC 5151.3896, BIC 5164.5686
    deviance 0.0000, null deviance 29.1207
    """
    refuse_plain_weights(weights)
    options = {k: v for k, v in locals().items() if k not in ("y", "X", "data")}
    if data is not None and (X is not None or not isinstance(y, str)):
        raise InputError(
            Option("data"), " goes with a formula: call fit(formula, data) or fit(y, X)"
        )
    table = X if data is None else data
    if memory_limit is not None or (isinstance(y, str) and _is_read_in_chunks(table)):
        reader = import_module("fastgof._batch.fit_source")  # sources are a higher layer
        model: LogisticFit = reader.fit_source(y, table, **options)
        return model
    if firth:
        require_logit(
            link_number(link), "Firth's penalty", "the logit, or plain maximum likelihood"
        )
    design = design_among(
        {"sampling_weights": sampling_weights, "cluster": cluster, "strata": strata, "fpc": fpc}
    )
    if firth and design:
        raise InputError(Option("firth"), " has no form for a design with ", Option(min(design)))
    unfitted = read_model(
        y,
        table,
        intercept=intercept,
        link=link,
        offset=offset,
        trials=trials,
        frequencies=frequencies,
        event=event,
        missing=missing,
        threads=threads,
        coded=not (firth or design),
        **design,
    )
    if unfitted.covariates.coded:
        return fit_coded(unfitted)
    # A factor of many small levels would take a long, wide fit to fail. This costs next to nothing.
    names, wide = unfitted.covariates.names, unfitted.problem.rank >= WIDE and not firth
    if wide and (alone := separating_alone(unfitted.problem, unfitted.fields["intercept"])):
        raise SeparationError(tuple(names[c] for c in alone))
    problem = independent(unfitted.problem, unfitted.covariates)
    if firth:
        solution = along_offset(problem, solve_firth)
        return unfitted.model(problem, solution, FIRTH)
    return unfitted.model(problem, maximum(problem, names), None)


def _is_read_in_chunks(data: Any) -> bool:
    """Whether it is neither a table in memory nor a mere array: files, say, or a lazy frame."""
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], str | PathLike)
    if isinstance(data, str | PathLike):
        return True
    is_plain = data is None or isinstance(data, dict | np.ndarray) or is_pandas(data)
    return not is_plain and not is_table(data)
