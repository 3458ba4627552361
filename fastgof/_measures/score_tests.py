"""Tests of fit that ask whether some extra columns would improve the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgof._data.covariates import check_width
from fastgof._data.options import check_choice
from fastgof._engine.stack import Stack
from fastgof._kernels.jit import Bytes, Floats, Matrix, OutCube
from fastgof._kernels.newton import CONVERGED
from fastgof._kernels.score_test import Extra, ScoreTest, accumulate_extended, score_tests
from fastgof._measures.measure import Effect, Figures, Measure, Need, Reason
from fastgof._measures.reasons import NOTHING_ADDED
from fastgof._measures.scored import as_scored, model_stack
from fastgof._measures.tails import chi2_columns, z_columns
from fastgof._model.adapters import maximum_likelihood
from fastgof._model.fits import Fits
from fastgof._model.links import require_logit
from fastgof._model.polynomials import polynomial_fits
from fastgof._model.solve import TOLERANCE, maximise
from fastgof._results import HypothesisTest

_INFINITE_SQUARE = Reason(
    "no finite estimate", "the square has no finite estimate", (), Effect.FIGURES
)


class Extended:
    """A stack's fits with `count` extra columns, and the score test of those."""

    def __init__(self, fits: Fits, kind: Extra, count: int) -> None:
        check_width(fits.rank + count, "use hosmer_lemeshow, which adds none")
        self.fits, self.kind = fits, int(kind)
        self.start = np.zeros((fits.count, fits.rank + count))
        self.start[:, : fits.rank] = fits.beta
        self.sums = self._sums_at(self.start, np.zeros(fits.count, np.uint8))
        self.real = np.zeros((fits.count, count), np.uint8)  # which columns add to the rank
        self.test = ScoreTest(*score_tests(self.sums, fits.rank, self.real.ravel()))

    def _sums_at(self, beta: Matrix, done: Bytes) -> OutCube:
        fits = self.fits
        sums: OutCube = fits.add_up(
            accumulate_extended, fits.beta, self.kind, beta, done, width=beta.shape[1]
        )
        return sums

    def loglik(self) -> Floats:
        """After a refit with the extra columns."""
        samples, spanned = np.nonzero(self.real == 0)
        spanned += self.fits.rank

        def sums_at(beta: Matrix, done: Bytes) -> OutCube:
            sums = self._sums_at(beta, done)
            sums[samples, spanned] = sums[samples, :, spanned] = 0  # which holds them at zero
            sums[samples, spanned, spanned] = 1
            return sums

        return maximise(sums_at, self.start, TOLERANCE).loglik


@dataclass(frozen=True, kw_only=True)
class _OfExtraColumns(Measure):
    needs = Need.FIT

    def finish(self, sums: ScoreTest) -> Figures:
        return Figures(chi2_columns(sums.statistic, sums.df), {NOTHING_ADDED: sums.df == 0})


@dataclass(frozen=True, kw_only=True)
class SumOfSquares(_OfExtraColumns):
    label = "sum-of-squares test"

    def sums(self, stack: Stack) -> ScoreTest:
        return Extended(stack.fits, Extra.LEAN, 1).test

    def finish(self, sums: ScoreTest) -> Figures:
        z = np.copysign(np.sqrt(sums.statistic), sums.score)
        return Figures(z_columns(z), {NOTHING_ADDED: sums.df == 0})


@dataclass(frozen=True, kw_only=True)
class Stukel(_OfExtraColumns):
    label = "Stukel test"
    method: str = "score"

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("score", "lr"))

    def sums(self, stack: Stack) -> ScoreTest:
        tails = Extended(stack.fits, Extra.TAILS, 2)
        if self.method == "score":
            return tails.test
        gain = tails.loglik() - tails.sums[:, -1, -1]
        return tails.test._replace(statistic=np.maximum(2 * gain, 0))


@dataclass(frozen=True, kw_only=True)
class Link(_OfExtraColumns):
    label = "link test"
    method: str = "score"

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("score", "wald"))

    def sums(self, stack: Stack) -> ScoreTest:
        if self.method == "wald":
            require_logit(stack.fits.link, "the link test's Wald form", "its score form")
        test = Extended(stack.fits, Extra.SQUARE, 1).test
        if self.method == "score":
            return test
        status, beta, _, factor = polynomial_fits(stack, 2)
        return test._replace(
            statistic=np.where(status == CONVERGED, beta[:, 2] * factor[:, 2, 2], np.nan)
        )

    def finish(self, sums: ScoreTest) -> Figures:
        if self.method == "score":
            return super().finish(sums)
        reasons = {_INFINITE_SQUARE: np.isnan(sums.statistic), NOTHING_ADDED: sums.df == 0}
        return Figures(z_columns(sums.statistic), reasons)


@dataclass(frozen=True, kw_only=True)
class InformationMatrix(_OfExtraColumns):
    label = "information matrix test"
    full: bool = False

    def sums(self, stack: Stack) -> ScoreTest:
        require_logit(stack.fits.link, "the information matrix test", "link_test or stukel_test")
        k = stack.fits.rank
        kind, count = (Extra.PAIRS, k * (k + 1) // 2) if self.full else (Extra.DIAGONAL, k)
        return Extended(stack.fits, kind, count).test


def _test(model: Any, test: Measure, name: str, symbol: str = "chi2") -> HypothesisTest:
    found = test.on(model_stack(maximum_likelihood(model, f"the {test.label}"))).only()
    return HypothesisTest(name=name, _symbol=symbol, **found.test_fields())


def sum_of_squares_test(model: Any) -> HypothesisTest:
    """Le Cessie, van Houwelingen, Copas and Hosmer's test of the summed squared errors.

    It needs no groups, and is what R's ``rms::residuals.lrm(type="gof")`` gives.

    Parameters
    ----------
    model : LogisticFit or statsmodels result

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> fg.sum_of_squares_test(fg.fit([10, 20, 40, 90], [0, 1, 2, 3], trials=[100] * 4))
    Unweighted sum-of-squares test: z = ..., p = ... (evidence of poor fit)
    """
    return _test(model, SumOfSquares(), "Unweighted sum-of-squares test", "z")


def stukel_test(model: Any, *, method: str = "score") -> HypothesisTest:
    """Stukel's test of whether either tail of the logistic curve has the wrong shape.

    The two tails are tested jointly, on one degree of freedom if all probabilities lie on one side
    of a half.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    method : {"score", "lr"}
        The score test, or the likelihood ratio from a refit.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> fg.stukel_test(fg.fit([10, 20, 40, 90], [0, 1, 2, 3], trials=[100] * 4)).df
    2
    """
    return _test(model, Stukel(method=method), "Stukel test")


def link_test(model: Any, *, method: str = "score") -> HypothesisTest:
    """Pregibon's test of whether the squared linear predictor adds anything.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    method : {"score", "wald"}
        The score test; or, as Stata's ``linktest``, the z of the square in a fit to the log-odds
        and its square alone.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> fg.link_test(fg.fit([10, 20, 40, 90], [0, 1, 2, 3], trials=[100] * 4)).pvalue < 0.05
    True
    """
    if (test := Link(method=method)).method == "score":
        return _test(model, test, "Link test")
    found = as_scored(maximum_likelihood(model, "the link test"), None).find(test)
    return HypothesisTest(name="Link test", _symbol="z", **found.test_fields())


def information_matrix_test(model: Any, *, full: bool = False) -> HypothesisTest:
    """White's test of whether two estimates of the information agree, as they do in a right model.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    full : bool
        Compare the whole matrices, not just their diagonals. Unlike the diagonal test, this does
        not change when covariates are centred, but its cost grows as the fourth power of the rank.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> model = fg.fit([10, 20, 40, 70, 90], [0, 1, 2, 3, 4], trials=[100] * 5)
    >>> fg.information_matrix_test(model).df, fg.information_matrix_test(model, full=True).df
    (2, 3)
    """
    return _test(model, InformationMatrix(full=full), "Information matrix test")
