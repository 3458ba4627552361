"""Calibration curves: small summaries of sorted blocks, whatever their number."""

import numpy as np
from scipy.special import betaincinv

from fastgof._engine.ordering import Blocks
from fastgof._kernels.jit import Floats
from fastgof._kernels.losses import isotonic
from fastgof._kernels.threads import chunks, run
from fastgof._results import Result, result


@result
class Curve(Result):
    """Event rates against predicted probability, as found in a `Calibration` or `CalibrationBelt`.

    Attributes
    ----------
    predicted, observed : ndarray
    low, high : ndarray or None
        Confidence limits for `observed`, where the curve has them.

    Examples
    --------
    >>> fg.calibration([10, 30, 70], [0.2, 0.4, 0.6], trials=[100] * 3).isotonic.observed
    array([0.1, 0.3, 0.7])
    """

    predicted: Floats
    observed: Floats
    low: Floats | None = None
    high: Floats | None = None

    def __str__(self) -> str:
        return f"Curve of {self.predicted.size:,} points"


def rate_limits(events: Floats, n: Floats, confidence_level: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's limits for a proportion, which hold however few the events."""
    tail = (1 - confidence_level) / 2
    low = np.where(events > 0, betaincinv(np.maximum(events, 1e-9), n - events + 1, tail), 0.0)
    high = np.where(events < n, betaincinv(events + 1, np.maximum(n - events, 1e-9), 1 - tail), 1.0)
    return low, high


def isotonic_pools(blocks: Blocks, threads: int | None) -> Blocks:
    """The best non-decreasing event rates: each pool's highest score, events and trials."""

    def pool(part: slice) -> list[Floats]:
        return [line.copy() for line in isotonic(*blocks.part(part))]

    pieces = run(pool, chunks(blocks.scores.size), threads)
    return Blocks(*isotonic(*Blocks.joined(pieces)))
