"""Likelihood-ratio, score and Wald tests of a model against a smaller one inside it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastgof._engine.stack import Stack, once
from fastgof._kernels.jit import Floats, Ints, Matrix
from fastgof._kernels.score_test import ScoreTest, score_tests
from fastgof._measures.measure import (
    Effect,
    Figures,
    Measure,
    Need,
    Reason,
)
from fastgof._measures.scored import model_stack
from fastgof._measures.tails import chi2_columns
from fastgof._model.adapters import as_model, maximum_likelihood
from fastgof._model.fits import Fits
from fastgof._model.fitted import LogisticFit
from fastgof._model.nested import check_same_data
from fastgof._model.solve import Solutions
from fastgof._model.spanning import embedding
from fastgof._results import HypothesisTest

_NO_MORE_TERMS = Reason(
    "nothing to test",
    "there is nothing to test: the model has no terms beyond the reduced one",
    effect=Effect.RESULT,
)
_SINGULAR = Reason(
    "singular covariance",
    "the model's covariance is singular: it has too few clusters for these terms",
    effect=Effect.RESULT,
)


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
    return _result(LikelihoodRatio, model, reduced)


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
    return _result(Score, model, reduced)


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
    return _result(Wald, model, reduced, _with_own_covariance)


def _with_own_covariance(model: Any, purpose: str) -> LogisticFit:
    fitted = as_model(model)
    fitted._require_unpenalised(purpose)
    return fitted


def _result(
    kind: type["_Nested"],
    model: Any,
    reduced: Any,
    read: Callable[[Any, str], LogisticFit] = maximum_likelihood,
) -> HypothesisTest:
    full, inside = read(model, "this test"), None
    if reduced is not None:
        inner = read(reduced, "this test")
        check_same_data(full, inner)
        if full.link != inner.link:
            raise ValueError(
                f"the models are not nested: one has the {full.link} link and the other "
                f"{inner.link}; compare them with compare_models"
            )
        restated = embedding(inner._problem, full._problem)
        if restated is None:
            raise ValueError(
                "the models are swapped: the larger one comes first"
                if embedding(full._problem, inner._problem) is not None
                else "the models are not nested: reduced has a column or offset that model cannot "
                "make; compare them with compare_models"
            )
        inside = _Reduced(inner._fits.solutions, restated)
    found = kind(inside=inside).on(model_stack(full)).only()
    name = kind.label[0].upper() + kind.label[1:]
    return HypothesisTest(name=name, _of_fit=False, **found.test_fields())


class _Reduced(NamedTuple):
    solutions: Solutions
    restated: Matrix  # as `embedding` gives it


@once
def _null_model(fits: Fits) -> _Reduced:
    """The intercept and offset alone."""
    if not fits.intercept:  # a factor's full set of columns may still add up to one
        problem = fits.at(0).problem
        constant = replace(problem, basis=np.eye(1, problem.basis.shape[1]))
        if (restated := embedding(constant, problem)) is not None:
            return _Reduced(fits.null(True), restated.round(12))
    restated = np.zeros((fits.intercept + 1, fits.rank))
    restated[:-1, :1] = 1
    return _Reduced(fits.null(fits.intercept), restated)


@dataclass(frozen=True, kw_only=True)
class _Nested(Measure):
    needs = Need.FIT
    inside: _Reduced | None = None  # by default, the null model

    @abstractmethod
    def statistic(self, fits: Fits, reduced: _Reduced) -> Floats: ...

    def sums(self, stack: Stack) -> tuple[Floats, Ints]:
        reduced = self.inside or _null_model(stack.fits)
        df = stack.fits.rank - len(reduced.restated[:-1])
        statistic = self.statistic(stack.fits, reduced) if df > 0 else np.zeros(stack.count)
        return statistic, np.full(stack.count, df)

    def finish(self, sums: tuple[Floats, Ints]) -> Figures:
        statistic, df = sums
        columns = chi2_columns(np.maximum(statistic, 0), df)
        return Figures(columns, {_NO_MORE_TERMS: df < 1, _SINGULAR: np.isnan(statistic)})


class LikelihoodRatio(_Nested):
    label = "likelihood-ratio test"

    def statistic(self, fits: Fits, reduced: _Reduced) -> Floats:
        return 2 * (fits.loglik - reduced.solutions.loglik)


class Score(_Nested):
    label = "score test"

    def statistic(self, fits: Fits, reduced: _Reduced) -> Floats:
        (*moves, shift), k = reduced.restated, fits.rank
        beta = shift + (reduced.solutions.beta[:, :, None] * np.reshape(moves, (-1, k))).sum(axis=1)
        real = np.empty(fits.count * k, np.uint8)
        statistic: Floats = ScoreTest(*score_tests(fits.sums_at(beta), 0, real)).statistic
        return statistic


class Wald(_Nested):
    label = "Wald test"

    def statistic(self, fits: Fits, reduced: _Reduced) -> Floats:
        restated = reduced.restated
        lacking = np.linalg.svd(restated[:-1])[2][len(restated) - 1 :]
        estimate = (fits.beta - restated[-1])[:, None] @ lacking.T
        # The estimate's length in the metric of its covariance.
        _, spreads, axes = np.linalg.svd(fits.covariance_roots() @ lacking.T, full_matrices=False)
        distance = np.square((estimate @ axes.swapaxes(1, 2))[:, 0] / spreads).sum(axis=1)
        singular = fits.given_root is not None and (
            spreads.shape[1] < len(lacking) or spreads[0, -1] < 1e-7 * spreads[0, 0]
        )
        return np.asarray(distance * np.nan if singular else distance)
