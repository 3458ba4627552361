"""Other libraries' logistic fits as `LogisticFit`s."""

from typing import Any

import numpy as np

from fastgof._data.covariates import named_columns
from fastgof._kernels.jit import Floats
from fastgof._model.conditioning import independent
from fastgof._model.fitted import LogisticFit
from fastgof._model.maximum import maximum
from fastgof._model.solve import evaluate
from fastgof._model.unfitted import UnfittedModel, read_model

_NO_PENALTY = 1e-8  # scikit-learn's strength, from here down
_STOPPED_EARLY = 0.5  # the log-likelihood by which a solver may fall short of the maximum


def as_model(
    estimator: Any,
    y: Any = None,
    X: Any = None,
    *,
    weights: Any = None,
    threads: int | None = None,
) -> LogisticFit:
    """Turn a scikit-learn or statsmodels logistic fit into a `LogisticFit`.

    An unpenalised fit is converged tightly, as the tests need, so its last digits may move. Any
    other keeps its coefficients and is marked in `penalty`; what assumes maximum likelihood then
    refuses it. Standard errors are the ordinary ones, whatever the source used.

    Parameters
    ----------
    estimator
        A fitted ``LogisticRegression``, or the result of a statsmodels ``Logit`` or binomial
        ``GLM``. Functions that take a model also take the statsmodels results directly.
    y, X, weights : array-like
        For scikit-learn, the data that it was fitted to. The event is ``classes_[1]``.
    threads : int, optional

    Returns
    -------
    LogisticFit

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = np.arange(6.0)[:, None], [0, 0, 1, 0, 1, 1]
    >>> fg.as_model(LogisticRegression().fit(X, y), y, X).penalty
    "scikit-learn's regularisation"
    """
    if isinstance(estimator, LogisticFit):
        return estimator
    if is_statsmodels(estimator):
        return _from_statsmodels(estimator, threads)
    if not any(kind.__name__ == "LogisticRegression" for kind in type(estimator).__mro__):
        raise ValueError(
            "a model is needed: the result of fastgof.fit, of a statsmodels Logit or binomial GLM, "
            f"or a scikit-learn LogisticRegression, not {type(estimator).__name__}; for any other "
            "source of probabilities, use the functions that take (y, p)"
        )
    if y is None or X is None:
        raise ValueError("scikit-learn keeps no data: call as_model(estimator, y, X) first")
    return _from_sklearn(estimator, y, X, weights, threads)


def is_statsmodels(value: Any) -> bool:
    return type(value).__module__.startswith("statsmodels.") and hasattr(value, "params")


def maximum_likelihood(model: Any, purpose: str) -> LogisticFit:
    """The model, if it is one that `purpose` is valid for."""
    fitted = as_model(model)
    if fitted.penalty:
        raise ValueError(
            f"{purpose} assumes a maximum-likelihood fit, and this one is penalised: "
            f"{fitted.penalty}; refit without it, or use hosmer_lemeshow or calibration"
        )
    return fitted


def _from_sklearn(estimator: Any, y: Any, X: Any, weights: Any, threads: int | None) -> LogisticFit:
    if len(getattr(estimator, "classes_", ())) != 2:
        raise ValueError("the estimator must be fitted, to an outcome with two classes")
    named = named_columns(X)
    expected = list(getattr(estimator, "feature_names_in_", named or ()))
    if named is not None and list(named) != expected:
        raise ValueError(f"X must have the columns that the estimator was fitted to: {expected}")
    options = {"intercept": estimator.fit_intercept, "weights": weights, "threads": threads}
    unfitted = read_model(y, X, event=estimator.classes_.tolist()[1], **options)
    intercept = np.ravel(estimator.intercept_)[: int(estimator.fit_intercept)]
    return _adopt(unfitted, np.r_[intercept, estimator.coef_[0]], _penalty_of(estimator))


def _penalty_of(estimator: Any) -> str | None:
    if estimator.class_weight is not None:
        return "scikit-learn's class weights"
    # Its strength is alpha from version 1.10, and 1 / C before; a search stores it with a "_".
    for name, power in (("alpha_", 1), ("C_", -1), ("C", -1), ("alpha", 1)):
        value = getattr(estimator, name, "absent")
        if not isinstance(value, str):
            if float(np.ravel(value)[0]) ** power <= _NO_PENALTY:
                return None
            break
    return None if getattr(estimator, "penalty", "l2") is None else "scikit-learn's regularisation"


def _from_statsmodels(results: Any, threads: int | None) -> LogisticFit:
    source, kind = results.model, type(results.model).__name__
    family = getattr(source, "family", None)
    if kind == "GLM":
        kind = f"{type(family).__name__} GLM with a {type(source.family.link).__name__} link"
    if kind.lower() not in ("logit", "binomial glm with a logit link"):
        raise ValueError(f"the statsmodels result must be from a logistic model, not a {kind}")
    if source.exog is None:
        raise ValueError("the statsmodels result has had its data removed")
    trials = np.ones(len(source.endog))
    for name in ("n_trials", "freq_weights", "var_weights"):
        trials = trials * getattr(source, name, 1)
    events = source.endog * trials
    events = np.where(np.abs(events - events.round()) < 1e-6, events.round(), events)
    ones = np.flatnonzero((source.exog == 1).all(axis=0))[:1].tolist()
    others = [c for c in range(source.exog.shape[1]) if c not in ones]
    grouped = np.any(getattr(source, "n_trials", 1) != 1) or not np.isin(source.endog, (0, 1)).all()
    unfitted = read_model(
        events if grouped else source.endog,
        {source.exog_names[c]: source.exog[:, c] for c in others},
        intercept=bool(ones),
        offset=getattr(source, "offset", None),
        threads=threads,
        trials=trials if grouped else None,
        weights=None if grouped or (trials == 1).all() else trials,
    )
    regularised = any(word in type(results).__name__ for word in ("L1", "Regularized"))
    penalty = "statsmodels' regularisation" if regularised else None
    if getattr(results, "constraints", None) is not None:
        penalty = "statsmodels' constraints"
    return _adopt(unfitted, np.asarray(results.params)[ones + others], penalty)


def _adopt(unfitted: UnfittedModel, coef: Floats, penalty: str | None) -> LogisticFit:
    """Another library's coefficients as they are, or the maximum that they aim at."""
    if coef.size != unfitted.problem.rank:
        raise ValueError("X does not have as many columns as the estimator has coefficients")
    to_terms = unfitted.problem.to_terms()[:, -coef.size :]
    given = evaluate(unfitted.problem, np.asarray(np.linalg.solve(to_terms.T, coef), np.float64))
    if penalty is None:
        problem = independent(unfitted.problem, unfitted.covariates)
        best = maximum(problem, unfitted.covariates.names)
        if best.loglik - given.loglik < _STOPPED_EARLY + 1e-5 * abs(best.loglik):
            return unfitted.model(problem, best, None)
        penalty = "its solver stopped far from the maximum, or it was fitted to other data"
    return unfitted.model(unfitted.problem, given, penalty)
