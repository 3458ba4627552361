"""Any logistic fit as a `LogisticFit`, and what may be assumed of it."""

from typing import Any

from fastgof._data.design_columns import design_among
from fastgof._data.outcomes import refuse_plain_weights
from fastgof._errors import SEVERAL_CLASSES
from fastgof._model.fitted import LogisticFit
from fastgof._model.foreign.from_sklearn import from_sklearn, steps_of
from fastgof._model.foreign.from_statsmodels import from_statsmodels


def as_model(
    estimator: Any,
    y: Any = None,
    X: Any = None,
    *,
    frequencies: Any = None,
    sampling_weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    fpc: Any = None,
    threads: int | None = None,
    weights: None = None,
) -> LogisticFit:
    """Turn a scikit-learn or statsmodels logistic fit into a `LogisticFit`.

    The model keeps its own probabilities, event and covariance. If it is not at the maximum of
    these rows' likelihood, as when it is penalised or the rows are held out, `penalty` says why,
    and what assumes maximum likelihood refuses it. Otherwise such tests first converge tightly.

    scikit-learn keeps no data. Rows count as its own if their deviance is within 1 of its least,
    and they either meet the solver's `tol` or are nearer than other rows come once in 1,000 times.

    Parameters
    ----------
    estimator
        A fitted ``LogisticRegression``, or a ``Pipeline`` or search that ends in one; or the
        result of a statsmodels ``Logit``, ``Probit`` or binomial ``GLM``, which functions that
        take a model also take directly. One with cluster errors, or an independence ``GEE``, brings
        its clusters with it.
    y, X, frequencies, sampling_weights, cluster, strata, fpc : array-like
        For scikit-learn, the rows to assess: its own, or others. The event is ``classes_[1]``.
    threads : int, optional
    weights
        Refused, as in `fit`.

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
    refuse_plain_weights(weights)
    if isinstance(estimator, LogisticFit):
        return estimator
    of_classes = type(getattr(estimator, "model", None)).__name__ in ("MNLogit", "OrderedModel")
    if of_classes or len(getattr(estimator, "classes_", ())) > 2:
        raise ValueError(f"this takes a model of two classes; {SEVERAL_CLASSES}")
    columns = {"frequencies": frequencies} | design_among(
        {"sampling_weights": sampling_weights, "cluster": cluster, "strata": strata, "fpc": fpc}
    )
    if is_statsmodels(estimator):
        if any(given is not None for given in (y, X, *columns.values())):
            raise ValueError(
                "a statsmodels result brings its own data; to assess it on other rows, pass y "
                "and result.predict(X) to the functions that take (y, p)"
            )
        return from_statsmodels(estimator, threads)
    steps = steps_of(estimator) or [estimator]
    if not any(kind.__name__ == "LogisticRegression" for kind in type(steps[-1]).__mro__):
        raise ValueError(
            "a model is needed: the result of fastgof.fit, of a statsmodels Logit or binomial GLM, "
            f"or a scikit-learn LogisticRegression, not {type(steps[-1]).__name__}; for any other "
            "source of probabilities, use the functions that take (y, p)"
        )
    if y is None or X is None:
        raise ValueError("scikit-learn keeps no data: call as_model(estimator, y, X) first")
    return from_sklearn(steps, y, X, columns, threads)


def is_statsmodels(value: Any) -> bool:
    return type(value).__module__.startswith("statsmodels.") and hasattr(value, "params")


def maximum_likelihood(model: Any, purpose: str) -> LogisticFit:
    """The model exactly at its maximum, if it is one that `purpose` is valid for."""
    return as_model(model)._at_maximum(purpose)
