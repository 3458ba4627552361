"""The design-based errors of calibration's estimates, and the test of its line."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from fastgof._data.sampling import NO_UNITS
from fastgof._engine.stack import Stack, once
from fastgof._engine.variance import Drawn, Variance, drawn_in, variance
from fastgof._kernels.influence import CALIBRATION, Fitted, on_calibration, residuals
from fastgof._kernels.jit import Cube, Floats, Ints
from fastgof._kernels.scan import Totals
from fastgof._kernels.stacks import Rows
from fastgof._kernels.variance import Influence
from fastgof._measures.design import (
    LEAST_OF_USUAL,
    Error,
    FTest,
    implied_variance,
    rao_scott_columns,
    too_few_clusters,
    wald_columns,
    weight_effect,
    working_df,
)
from fastgof._measures.measure import Reason
from fastgof._measures.origin import LineNull
from fastgof._model.polynomials import log_odds, polynomial_fits

_LEAST_EXPECTED = 5
_SPARSE = Reason(
    f"under {_LEAST_EXPECTED} of an outcome expected",
    f"this test needs {_LEAST_EXPECTED} expected events and non-events among the sampled subjects",
)


def error_of(stack: Stack, name: str) -> Error:
    """The standard error of one of `CALIBRATION`."""
    found, drawn, at = calibration_variance(stack), drawn_in(stack), CALIBRATION.index(name)
    supports = found.supports[:, at] - (name in ("intercept", "slope"))  # each costs the other one
    return Error(found.se[:, at], working_df(drawn, supports), drawn)


@once
def calibration_variance(stack: Stack) -> Variance:
    """Of all of `CALIBRATION` at once: finding each row's cluster is the dear part."""
    with np.errstate(all="ignore"):
        return _calibration_variance(stack)


def _calibration_variance(stack: Stack) -> Variance:
    totals, given = stack.totals(), log_odds(stack)
    level, line = polynomial_fits(stack, 0), polynomial_fits(stack, 1)
    root, tilt = line.factor, line.beta[:, 1] / given.scale  # of the line's information
    fitted = Fitted(
        oe_ratio=totals.events / totals.expected,
        shift=level.beta[:, 0],
        level=line.beta[:, 0] - tilt * given.centre,
        tilt=tilt,
        brier=totals.squares / totals.n,
        log_loss=-given.sums.loglik / totals.n,
        centre=given.centre + given.scale * root[:, 1, 0] / root[:, 0, 0],
        lever=(given.scale * root[:, 1, 1] / root[:, 0, 0]) ** 2,
    )
    lines = np.stack(fitted, axis=1)
    found = variance(
        stack, lambda piece: (NO_UNITS, on_calibration(piece.rows, lines)), len(CALIBRATION)
    )
    slopes = totals.expected, level.factor[:, 0, 0] ** 2, *[root[:, 0, 0] ** 2] * 2, *[totals.n] * 2
    scales = 1 / np.stack(slopes, axis=1)
    return found._replace(cov=found.cov * scales[:, None] * scales[..., None])


def line_wald(stack: Stack, intercept: Floats, slope: Floats, terms: Ints) -> Floats:
    """The p-value of the line's distance from the ideal, or with one term of its slope's."""
    at = CALIBRATION.index("intercept")
    (first, both), (_, second) = calibration_variance(stack).cov[:, at : at + 2, at : at + 2].T
    given_slope = (intercept - both / second * (slope - 1)) ** 2 / (first - both * both / second)
    distance = (slope - 1) ** 2 / second + np.where(terms == 2, given_slope, 0)
    return wald_columns(distance, terms, drawn_in(stack).df)["pvalue"]


class ResidualTest(NamedTuple):
    test: FTest
    information: Floats  # as `DesignHl` has it
    totals: Totals
    drawn: Drawn

    def reasons(self) -> dict[Reason, Any]:
        hit, other = self.drawn.typical_weights
        rarer = np.minimum(
            self.totals.expected / hit, (self.totals.n - self.totals.expected) / other
        )
        return too_few_clusters(self.drawn) | {_SPARSE: rarer < _LEAST_EXPECTED - 1e-9}


def residual_test(stack: Stack, line: LineNull | None) -> ResidualTest:
    """That the residuals have no level and no slope in the log-odds, corrected as `design_hl` is.

    Without a `line`, it is of the level alone. Unlike Wald's test, it keeps its size with few
    events, few clusters or uneven weights.
    """
    given, drawn, found = log_odds(stack), drawn_in(stack), _residual_variance(stack)
    of_level, inflation = (line.df == 2, line.inflation) if line else (True, 1.0)
    has_slope = (line is not None) & (given.scale > 1e-6 * (1 + np.abs(given.centre)))
    terms, totals = np.zeros((stack.count, 2, 2)), stack.totals()
    terms[:, 0, 0], terms[:, 1, 1] = of_level, has_slope / given.scale
    terms[:, 1, 0] = -terms[:, 1, 1] * given.centre
    squares = np.square(terms @ found.totals[..., None]).sum(axis=(1, 2)) / inflation
    cov, rank = terms @ found.cov @ terms.swapaxes(1, 2), 1 * of_level + has_slope
    usual = rank * totals.variance * weight_effect(drawn, totals.expected / totals.n)
    implied = np.einsum("sab,sbc,sac->s", terms, _implied_moments(stack), terms)
    least = np.maximum(LEAST_OF_USUAL * usual, implied)
    test = rao_scott_columns(squares, cov, rank, drawn.df, least)
    information = totals.variance * test["df"] / test.pop("trace")
    return ResidualTest(FTest(**test), information, totals, drawn)


@once
def _implied_moments(stack: Stack) -> Cube:
    def powers(rows: Rows) -> Influence:
        x = logit(np.where(rows[2] % 1 > 0, rows[2], 0.5))
        return NO_UNITS, np.stack([np.ones(x.size), x, x * x], axis=1)

    return implied_variance(stack, powers, 3)[:, [[0, 1], [1, 2]]]


@once
def _residual_variance(stack: Stack) -> Variance:
    return variance(stack, lambda piece: (NO_UNITS, residuals(piece.rows, True)), 2, finite=False)
