"""Whether probabilities of several classes were fitted to their own outcomes, as in `origin`."""

from typing import Any

import numpy as np
from scipy.special import chdtr, ndtri

from fastgof._data.classes import ClassRows
from fastgof._errors import InputError
from fastgof._kernels.jit import Floats, Matrix
from fastgof._measures.class_tables import pearson
from fastgof._measures.origin import check_sample

_BY_CHANCE = 0.01  # how often validation data may match their levels as closely as a fit does
_PLAINLY_UNFITTED = 0.9  # the same share, beyond which no link would bring them to a match
_FLAT = 0.3  # a standardised score of the slope, under which it counts as fitted
_LEAST = 1e-12


def fitted_class_terms(
    rows: ClassRows, fit: Any, ordinal: bool, stated: str | None
) -> tuple[int, str]:
    """How many of the classes' levels and slopes a fit has matched (0, 1 or 2), and why."""
    check_sample(stated)
    if fit is not None:
        _check_fit(fit, ordinal)
    if stated:
        return 2 * (stated == "development"), "as stated"
    if fit is not None and "L1" not in type(fit).__name__:
        return 2, "the model was fitted to these outcomes"
    weights = rows.outcomes.weights if rows.outcomes.weights.size else np.ones(rows.codes.size)
    count, expected = len(rows.classes), np.einsum("ki,i", rows.lines, weights)
    observed = np.bincount(rows.codes, weights, count)
    chance = chdtr(count - 1, pearson(observed[None], expected[None]))
    if ordinal and _BY_CHANCE <= chance < _PLAINLY_UNFITTED:
        chance = chdtr(count - 1, _threshold_gap(rows, weights))
    if not chance < _BY_CHANCE:
        return 0, "the probabilities miss the classes' totals by more than a fit would"
    if ordinal or _slope_gap(rows, weights, observed - expected) < _FLAT**2:
        return 2, "the probabilities match each class's total, as after a fit"
    return 1, "the probabilities match each class's total, but their slope was not fitted"


def _slope_gap(rows: ClassRows, weights: Floats, misses: Floats) -> float:
    """The score statistic for scaling all the log-odds, beyond that for shifting each class's."""
    logs = np.log(np.maximum(rows.lines, _LEAST))
    logs -= (rows.lines * logs).sum(axis=0)
    mass = rows.lines * weights
    levels = np.diag(mass.sum(axis=1)) - mass @ rows.lines.T
    shared = (mass * logs).sum(axis=1)
    explained = np.linalg.lstsq(levels[1:, 1:], shared[1:])[0]
    score = weights @ logs[rows.codes, np.arange(weights.size)] - explained @ misses[1:]
    return float(score**2 / max((mass * logs**2).sum() - explained @ shared[1:], _LEAST))


def _threshold_gap(rows: ClassRows, weights: Floats) -> float:
    """The lesser score statistic for moving the thresholds of an ordered logit, or probit.

    Such a fit makes it zero, but only comes near to each class's total.
    """
    below = np.cumsum(rows.lines[:-1], axis=0).clip(0, 1)
    inverse = 1 / np.maximum(rows.lines, _LEAST)
    hits = (rows.codes == np.arange(len(rows.lines))[:, None]) * inverse

    def gap(density: Matrix) -> float:
        weighted = weights * density
        score = (weighted * (hits[:-1] - hits[1:])).sum(axis=1)
        own = (weighted * density * (inverse[:-1] + inverse[1:])).sum(axis=1)
        shared = (weighted[:-1] * density[1:] * inverse[1:-1]).sum(axis=1)
        information = np.diag(own) - np.diag(shared, 1) - np.diag(shared, -1)
        return float(score @ np.linalg.lstsq(information, score)[0])

    return min(gap(below * (1 - below)), gap(np.exp(-np.square(ndtri(below)) / 2)))


def _check_fit(fit: Any, ordinal: bool) -> None:
    if (type(fit.model).__name__ == "MNLogit") == ordinal:
        other = "multinomial_hl_test" if ordinal else "ordinal_hl_test"
        raise ValueError(f"this test has the wrong degrees of freedom for that model; use {other}")
    if not fit.cov_type.upper().startswith(("NONROBUST", "HC")):
        raise InputError(
            f"this test assumes independent subjects, and the model's covariance ({fit.cov_type}) "
            "does not",
            code="dependent_subjects",
        )
