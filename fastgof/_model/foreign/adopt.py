"""A model from given coefficients, which stay as they are whatever the rows say."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastgof._kernels.jit import Floats, Matrix
from fastgof._model.conditioning import independent
from fastgof._model.fitted import LogisticFit
from fastgof._model.maximum import maximum
from fastgof._model.sandwich import lower_root
from fastgof._model.solve import evaluate
from fastgof._model.spanning import embedding
from fastgof._model.unfitted import UnfittedModel

MOST_SHORTFALL = 1.0  # of the deviance: every estimate is then within a standard error of the best


def as_given(unfitted: UnfittedModel, coef: Floats, penalty: str) -> LogisticFit:
    """A model that does not maximise the likelihood of these rows, for the reason `penalty`."""
    if coef.size != unfitted.problem.rank:
        raise ValueError("X does not have as many columns as the estimator has coefficients")
    beta = coef @ _from_terms(unfitted)
    return unfitted.model(unfitted.problem, evaluate(unfitted.problem, beta), penalty)


def at_maximum(
    unfitted: UnfittedModel,
    given: LogisticFit,
    is_close: Callable[[float, int], bool],
    cov: Matrix | None = None,
) -> LogisticFit:
    """`given` with no penalty, if its shortfall in deviance `is_close` for its rank.

    The exact maximum is kept beside the coefficients, for the tests that assume it.
    """
    problem = independent(unfitted.problem, unfitted.covariates)
    best = maximum(problem, unfitted.covariates.names)
    shortfall = 2 * (best.loglik - given.loglik)
    if not (shortfall < MOST_SHORTFALL and is_close(shortfall, problem.rank)):
        return given
    solution, to_working = given._solution, _from_terms(unfitted)
    if not np.array_equal(problem.basis, unfitted.problem.basis):
        if (restated := embedding(unfitted.problem, problem)) is None:
            return replace(given, penalty="its columns are too nearly dependent to be refitted")
        solution = evaluate(problem, solution.beta @ restated[:-1])
        to_working = to_working @ restated[:-1]
    root = None if cov is None else lower_root(_root(cov) @ to_working)
    return replace(
        given, penalty=None, _problem=problem, _solution=solution, _maximum=best, _given_root=root
    )


def _from_terms(unfitted: UnfittedModel) -> Matrix:
    """Maps the user's coefficients to working ones."""
    to_terms = unfitted.problem.to_terms()
    return np.asarray(np.linalg.inv(to_terms[:, to_terms.shape[1] - len(to_terms) :]), np.float64)


def _root(cov: Matrix) -> Matrix:
    """R such that R'R is `cov`, which is singular if there are fewer clusters than terms."""
    if np.isfinite(cov).all() and (cov.diagonal() >= 0).all():
        scale = np.where(cov.diagonal() > 0, np.sqrt(cov.diagonal()), 1.0)
        values, vectors = np.linalg.eigh(cov / scale / scale[:, None])
        if values[0] > -1e-6:
            return np.asarray(np.sqrt(values.clip(0))[:, None] * vectors.T * scale)
    raise ValueError(
        "the model's covariance gives some contrasts a negative or undefined variance; fit it "
        "with another cov_type, or use the functions that take (y, p)"
    )
