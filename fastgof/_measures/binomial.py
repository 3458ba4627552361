"""The exact binomial test of a count of events against the number expected."""

import numpy as np
from scipy.special import betainc, betaincc, betaln, xlog1py, xlogy

from fastgof._kernels.jit import Floats
from fastgof._measures.tails import Tail


def binomial_tail(events: Floats, n: Floats, expected: Floats) -> Tail:
    """Twice the smaller tail, so that it rejects just where the exact O/E interval excludes 1.

    Risks that differ make the count vary less than a binomial, so the test errs on the safe side.
    """
    rate, others = np.clip(expected / n, 0, 1), n - events
    above = np.where(events > 0, betainc(events, others + 1, rate), 1.0)
    below = np.where(others > 0, betaincc(events + 1, others, rate), 1.0)
    pvalue = np.minimum(2 * np.minimum(above, below), 1)
    if not np.count_nonzero(tiny := pvalue < 1e-290):
        return pvalue, np.log(pvalue)
    with np.errstate(all="ignore"):  # this far out, the terms fall as a geometric series does
        first = xlogy(events, rate) + xlog1py(others, -rate) - betaln(events + 1, others + 1)
        odds = rate / (1 - rate)
        ratio = np.fmin(odds * others / (events + 1), events / (odds * (others + 1)))
        return pvalue, np.where(tiny, first + np.log(2 / (n + 1) / (1 - ratio)), np.log(pvalue))
