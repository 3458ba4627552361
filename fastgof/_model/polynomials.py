"""Regressions of a stack's outcomes on polynomials in the log-odds of its scores."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from fastgof._data.columns import Mask
from fastgof._engine.nodes import STEEPEST, condensed
from fastgof._engine.stack import Stack, once
from fastgof._engine.variance import unit_weight
from fastgof._kernels.jit import Bytes, Floats, Matrix, OutCube
from fastgof._kernels.newton import SINGULAR
from fastgof._kernels.polynomial import LogOddsSums, accumulate_powers, sum_log_odds
from fastgof._model.fits import as_rows, own_rate_loglik
from fastgof._model.solve import TOLERANCE, Solutions, maximise, tolerance_for

_SHORT_STEP = 0.5


class LogOdds(NamedTuple):
    """Of each sample's subjects with 0 < p < 1. A polynomial is in (log-odds - centre) / scale."""

    sums: LogOddsSums
    centre: Floats
    scale: Floats
    has_both: Mask  # outcomes

    def curve(self, beta: Floats) -> Polynomial:
        """The fitted log-odds against the given ones, for a stack of one."""
        centre, scale = self.centre[0], self.scale[0]
        domain = [centre - scale, centre + scale]
        return Polynomial(beta, domain) + Polynomial([centre, scale], domain)


@once
def log_odds_sums(stack: Stack) -> LogOddsSums:
    return LogOddsSums(*stack.add_up(sum_log_odds))


@once
def log_odds(stack: Stack) -> LogOdds:
    sums = log_odds_sums(stack)
    centre = sums.first / np.maximum(sums.variance, 5e-324)
    spread = np.sqrt(np.fmax(sums.second / sums.variance - centre**2, 0))
    scale = np.maximum(spread, 1e-7 * (1 + np.abs(centre)))
    return LogOdds(sums, centre, scale, (sums.events > 0) & (sums.events < sums.n))


@once
def polynomial_fits(stack: Stack, degree: int) -> Solutions:
    """The polynomials that are best added to each sample's log-odds."""
    given = log_odds(stack)
    sums, start = given.sums, np.zeros((stack.count, degree + 1))
    # The first Newton step needs no pass, as the information is diagonal. A long one is not safe.
    step = (
        np.array((sums.miss, (sums.tilt - given.centre * sums.miss) / given.scale)) / sums.variance
    )
    start[:, :2] = np.where(np.abs(step).sum(axis=0) < _SHORT_STEP, step, 0).T[:, : degree + 1]
    # Scores that do worse than a constant are no place to start from.
    wild = given.has_both & (sums.loglik < own_rate_loglik(sums.events, sums.n))
    if wild.any():
        level = np.log(sums.events / (sums.n - sums.events)) - given.centre
        start[wild, :2] = np.c_[level, -given.scale][wild, : degree + 1]
    return fit_powers(stack, start, given.has_both)


def fit_powers(stack: Stack, start: Matrix, wanted: Mask) -> Solutions:
    """Fit the samples that are `wanted`, from polynomials of the degree of `start`."""
    given, few = log_odds(stack), condensed(stack) if start.shape[1] <= 2 else None
    rows = few and as_rows(few.events, few.trials, few.scores, np.array((0, few.scores.size)))

    def sums_at(beta: Matrix, done: Bytes) -> OutCube:
        arguments = given.centre, given.scale, beta, done
        if rows and abs(1 + beta[0, 1:].sum() / given.scale[0]) <= STEEPEST:
            return accumulate_powers(rows, *arguments)
        sums: OutCube = stack.add_up(accumulate_powers, *arguments)
        return sums

    status = np.uint8(SINGULAR) * ~wanted
    if stack.sampling is None:
        return maximise(sums_at, start, tolerance_for(given.sums.n), status=status)
    # Newton's tolerances count subjects, and sampling weights may be on any scale.
    unit = unit_weight(stack)[:, None, None]
    fits = maximise(lambda *at: sums_at(*at) / unit, start, TOLERANCE, status=status)
    return fits._replace(loglik=fits.loglik * unit[:, 0, 0], factor=fits.factor * np.sqrt(unit))
