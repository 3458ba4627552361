"""Likelihood-ratio, score and Wald tests of a model against a smaller one inside it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastgof._kernels.jit import Matrix
from fastgof._measures.tails import chi2_fields
from fastgof._model.adapters import as_model, maximum_likelihood
from fastgof._model.fitted import LogisticFit
from fastgof._model.nested import check_same_data, embedding
from fastgof._model.solve import Solution, evaluate, solve
from fastgof._results import HypothesisTest


def likelihood_ratio_test(model: Any, reduced: Any = None) -> HypothesisTest:
    """Test the terms that `reduced` lacks, by twice the log-likelihood that they add.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    reduced : LogisticFit or statsmodels result, optional
        A model nested in `model`, on the same rows. By default, the intercept and offset alone.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> data = {"e": [2, 5, 4, 8], "n": [10] * 4, "x": [0, 1, 2, 3]}
    >>> fg.likelihood_ratio_test(fg.fit("e/n ~ C(x)", data), fg.fit("e/n ~ x", data)).df
    2
    """
    full, smaller, restated = _pair(model, reduced)
    return _result("Likelihood-ratio", 2 * (full.loglik - smaller.loglik), full, restated)


def score_test(model: Any, reduced: Any = None) -> HypothesisTest:
    """Test the terms that `reduced` lacks, by the likelihood's slope where they are zero.

    Parameters
    ----------
    model, reduced
        As in `likelihood_ratio_test`.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> fg.score_test(fg.fit([188, 816], [0, 1], trials=[1356, 4019]))
    Score test: chi2 = 27.6766, df = 1, p = 1.434e-07
    """
    full, smaller, restated = _pair(model, reduced)
    whitened_score = evaluate(full._problem, np.r_[smaller.beta, 1] @ restated).factor[-1, :-1]
    return _result("Score", float(whitened_score @ whitened_score), full, restated)


def wald_test(model: Any, reduced: Any = None) -> HypothesisTest:
    """Test the terms that `reduced` lacks, by their estimates against their standard errors.

    Parameters
    ----------
    model, reduced
        As in `likelihood_ratio_test`.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> fg.wald_test(fg.fit([188, 816], [0, 1], trials=[1356, 4019]))
    Wald test: chi2 = 27.3361, df = 1, p = 1.71e-07
    """
    full, _, restated = _pair(model, reduced, _with_own_covariance)
    tested = np.linalg.svd(restated[:-1])[2][len(restated) - 1 :]  # what the reduced model lacks
    estimate = tested @ (full._solution.beta - restated[-1])
    # The estimate's length in the metric of its covariance.
    distance, _, rank, _ = np.linalg.lstsq(
        tested @ full._covariance_root.T, estimate, 1e-7 if full.covariance else None
    )
    if rank < len(tested):
        raise ValueError(
            "the model's covariance is singular: it has too few clusters for these terms"
        )
    return _result("Wald", distance @ distance, full, restated)


def _with_own_covariance(model: Any, purpose: str) -> LogisticFit:
    fitted = as_model(model)
    fitted._require_unpenalised(purpose)
    return fitted


def _pair(
    model: Any, reduced: Any, read: Callable[[Any, str], LogisticFit] = maximum_likelihood
) -> tuple[LogisticFit, Solution, Matrix]:
    full = read(model, "this test")
    if reduced is None:
        if not full.intercept:  # a factor's full set of columns may still add up to one
            constant = replace(full._problem, basis=np.eye(1, len(full.terms) + 1))
            if (restated := embedding(constant, full._problem)) is not None:
                return full, solve(constant), restated
        restated = np.zeros((full.intercept + 1, full.rank))
        restated[:-1, :1] = 1
        return full, full._null_solution, restated
    inner = read(reduced, "this test")
    check_same_data(full, inner)
    restated = embedding(inner._problem, full._problem)
    if restated is None:
        raise ValueError(
            "the models are swapped: the larger one comes first"
            if embedding(full._problem, inner._problem) is not None
            else "the models are not nested: reduced has a column or offset that model cannot "
            "make; compare them with compare_models"
        )
    return full, inner._solution, restated


def _result(name: str, statistic: float, full: LogisticFit, restated: Matrix) -> HypothesisTest:
    df = full.rank - len(restated[:-1])
    if df < 1:
        raise ValueError("there is nothing to test: the model has no terms beyond the reduced one")
    return HypothesisTest(name=f"{name} test", _of_fit=False, **chi2_fields(max(statistic, 0), df))
