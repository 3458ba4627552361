"""Whether scores were fitted to their own outcomes ("development") or not ("validation")."""

from typing import Any

import numpy as np

from fastgof._data.options import check_choice
from fastgof._engine.stack import Stack
from fastgof._kernels.jit import Ints

SAMPLES = (None, "development", "validation")


def check_sample(sample: str | None) -> None:
    check_choice("sample", sample, SAMPLES)


def fitted_terms(stack: Stack, stated: str | None, sums: tuple[Any, Any] | None = None) -> Ints:
    """For each sample, how many of the outcomes' level and slope a fit has matched: 0, 1 or 2.

    `sums` spares a pass if the caller has sum(y - p) and sum p(1 - p).
    """
    terms = 1 if stack.fits and stack.fits.rank == 1 else 2
    if known := _known(stack, stated):
        return np.full(stack.count, terms * (known[0] == "development"))
    if sums is None:
        totals = stack.totals()
        sums = totals.events - totals.expected, totals.variance
    residual, variance = sums
    return np.asarray(terms * (residual * residual < 1e-4 * variance))


def origin_words(stack: Stack, stated: str | None, fitted: int) -> tuple[str, str]:
    """The name for a sample with this many `fitted_terms`, and the evidence for it."""
    if known := _known(stack, stated):
        return known
    if fitted:
        return "development", "the probabilities sum to the events, as after a fit"
    return "validation", "the probabilities do not sum to the events, as they would after a fit"


def _known(stack: Stack, stated: str | None) -> tuple[str, str] | None:
    if stated is not None:
        return stated, "as stated"
    if stack.fits and stack.fits.rank == 0:
        return "validation", "the model has no fitted coefficients"
    if stack.fits and stack.fits.is_own:  # another library's may have been fitted to other data
        return "development", "the model was fitted to these outcomes"
    return None
