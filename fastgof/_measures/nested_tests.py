"""Likelihood-ratio, score and Wald tests of a model against a smaller one inside it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import Mask
from fastgof._engine.stack import Stack, once
from fastgof._kernels.jit import Cube, Floats, Ints, Matrix
from fastgof._kernels.score_test import ScoreTest, score_tests
from fastgof._measures.design import FTest, f_columns, rao_scott_columns, wald_columns
from fastgof._measures.measure import (
    Columns,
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
from fastgof._model.jackknife import Jackknife, jackknife
from fastgof._model.nested import check_same_data
from fastgof._model.sandwich import inverse_information
from fastgof._model.solve import Solutions
from fastgof._model.spanning import embedding
from fastgof._results import HypothesisTest, pvalue_text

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
_ONE_CLUSTER = Reason(
    "rests on one cluster",
    "some of these terms rest on a single cluster, so their variance between clusters is unknown",
    ("merge rare levels",),
)


def likelihood_ratio_test(model: Any, reduced: Any = None) -> HypothesisTest:
    """Test the terms that `reduced` lacks, by twice the log-likelihood that they add.

    Under a sampling design that is no likelihood, and it gets Rao and Scott's correction.
    `pvalue` then uses the jackknife's covariance and df, and the other figures the sandwich.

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
    return _result(LikelihoodRatio, model, reduced, _at_maximum_by_design)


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

    Under a sampling design it is the adjusted F that Stata gives, whose p-value is
    `pvalue_asymptotic`. `pvalue` uses the jackknife's covariance and df.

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


def _at_maximum_by_design(model: Any, purpose: str) -> LogisticFit:
    return as_model(model)._at_maximum(purpose, designs=True)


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
    name = "Rao-Scott test" if full.design and kind is LikelihoodRatio else name
    fields = found._replace(design=full.design).test_fields()
    if full.design and not found.reason:
        textbook = pvalue_text(fields["pvalue_asymptotic"])
        fields["note"] = f"p is corrected by the jackknife; this F alone gives {textbook}."
    return HypothesisTest(name=name, _of_fit=False, **fields)


class _Reduced(NamedTuple):
    solutions: Solutions
    restated: Matrix  # as `embedding` gives it

    @property
    def lacking(self) -> Matrix:
        """The directions of the full model's coefficients that this one lacks."""
        return np.linalg.svd(self.restated[:-1])[2][len(self.restated) - 1 :]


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


# The textbook's test, the corrected one, and where `_SINGULAR` and `_ONE_CLUSTER` apply.
_Tests = tuple[Columns, Columns, Mask, Mask]


class _DesignBased(_Nested):
    @abstractmethod
    def design_tests(self, stack: Stack, reduced: _Reduced, found: Jackknife) -> _Tests: ...

    def design_sums(self, stack: Stack) -> tuple[Any, ...]:
        assert stack.sampling is not None
        reduced, every = self.inside or _null_model(stack.fits), np.ones(stack.count, bool)
        if stack.fits.rank == len(reduced.restated[:-1]):
            return FTest(*[every * np.nan] * len(FTest._fields)), every, ~every, ~every
        found = jackknife(stack.fits, stack.sampling)
        textbook, corrected, *faults = self.design_tests(stack, reduced, found)
        textbook |= {key: corrected[key] for key in ("pvalue", "log_pvalue")}
        return FTest(**textbook), ~every, *faults

    def design_finish(self, sums: tuple[Any, ...]) -> Figures:
        reasons = zip((_NO_MORE_TERMS, _SINGULAR, _ONE_CLUSTER), sums[1:], strict=True)
        return Figures(sums[0]._asdict(), dict(reasons))


class LikelihoodRatio(_DesignBased):
    label = "likelihood-ratio test"

    def statistic(self, fits: Fits, reduced: _Reduced) -> Floats:
        return 2 * (fits.loglik - reduced.solutions.loglik)

    def design_tests(self, stack: Stack, reduced: _Reduced, found: Jackknife) -> _Tests:
        gain, lacking = np.maximum(self.statistic(stack.fits, reduced), 0), reduced.lacking
        usual = np.linalg.cholesky(lacking @ inverse_information(stack.fits) @ lacking.T)
        to_effects = np.linalg.solve(usual, lacking[None]).swapaxes(1, 2)
        # Matrices whose eigenvalues are the design effects.
        roots = found.textbook @ to_effects, found.roots @ to_effects
        rough, effects = (root.swapaxes(1, 2) @ root for root in roots)
        total, squares = np.einsum("sii->s", rough), np.square(rough).sum(axis=(1, 2))
        denominator, df = found.design_df + 1 - stack.fits.rank, found.joint_df(lacking)
        textbook = f_columns(gain / total, total**2 / squares, denominator)
        corrected = rao_scott_columns(gain, effects, len(lacking), df, 0 * df)
        return textbook, corrected, denominator < 1, np.isnan(df)


class Score(_Nested):
    label = "score test"

    def statistic(self, fits: Fits, reduced: _Reduced) -> Floats:
        (*moves, shift), k = reduced.restated, fits.rank
        beta = shift + (reduced.solutions.beta[:, :, None] * np.reshape(moves, (-1, k))).sum(axis=1)
        real = np.empty(fits.count * k, np.uint8)
        statistic: Floats = ScoreTest(*score_tests(fits.sums_at(beta), 0, real)).statistic
        return statistic


class Wald(_DesignBased):
    label = "Wald test"

    def statistic(self, fits: Fits, reduced: _Reduced) -> Floats:
        return _distance(fits, reduced, fits.covariance_roots(), fits.given_root is not None)

    def design_tests(self, stack: Stack, reduced: _Reduced, found: Jackknife) -> _Tests:
        terms, df = len(reduced.lacking), found.joint_df(reduced.lacking)
        rough, distance = (
            _distance(stack.fits, reduced, roots, True) for roots in (found.textbook, found.roots)
        )
        textbook = wald_columns(rough, terms, found.design_df)
        corrected = wald_columns(distance, terms, np.maximum(df, terms))
        is_singular = np.isnan(rough + distance) | (found.design_df < terms)
        return textbook, corrected, is_singular, np.isnan(df)


def _distance(fits: Fits, reduced: _Reduced, roots: Cube, may_be_singular: bool) -> Floats:
    """The length of the estimates that `reduced` lacks, in the metric of their covariance."""
    lacking = reduced.lacking
    estimate = (fits.beta - reduced.restated[-1])[:, None] @ lacking.T
    _, spreads, axes = np.linalg.svd(roots @ lacking.T, full_matrices=False)
    distance = np.square((estimate @ axes.swapaxes(1, 2))[:, 0] / spreads).sum(axis=1)
    singular = (spreads.shape[1] < len(lacking)) | (spreads[:, -1] < 1e-7 * spreads[:, 0])
    return np.where(singular & may_be_singular, np.nan, distance)
