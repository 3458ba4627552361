"""The fastest plain NumPy that we know. It checks nothing, takes no weights, and ignores ties."""

import numpy as np

from benchmarks.rivals import needs

NAME = "tuned NumPy"


def _plain(case):
    needs(not case.weighted and case.outcome != "text" and case.precision == "float64")
    return np.asarray(case.y).astype(np.uint8), np.asarray(case.p)


def _ordered(y, p):
    """One sort of integers orders both columns: the outcome takes the place of the sign bit."""
    packed = p.view(np.uint64) << 1
    packed |= y
    packed.sort()
    return packed


def hosmer_lemeshow(case):
    y, p = _plain(case)
    needs(case.rule == "r")

    def call():
        packed = _ordered(y, p)
        risks = (packed >> 1).view(np.float64)
        quantiles = risks[np.arange(1, case.groups) * (p.size - 1) // case.groups]
        edges = np.unique([0, *risks.searchsorted(quantiles, "right"), p.size])
        events, mass = (np.add.reduceat(column, edges[:-1]) for column in (packed & 1, risks))
        with np.errstate(invalid="ignore"):
            statistic = np.sum((events - mass) ** 2 / (mass - mass**2 / np.diff(edges)))
        return None if case.has_ties or case.groups > 100 else statistic

    return call


def sampled_hl(case):
    """Unweighted, so there is no answer to compare."""
    unweighted = hosmer_lemeshow(case)

    def call():
        unweighted()

    return call


def auc(case):
    y, p = _plain(case)

    def call():
        (positions,) = (_ordered(y, p) & 1).astype(bool).nonzero()
        wins = positions.sum() - positions.size * (positions.size - 1) // 2
        return None if case.has_ties else wins / (positions.size * (p.size - positions.size))

    return call
