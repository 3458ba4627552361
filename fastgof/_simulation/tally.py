"""What a run of replicates leaves behind. It all adds up exactly, however the work was split."""

import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgof._kernels.jit import Floats, Matrix

Counts = NDArray[np.int64]

# A replicate's results are a line of numbers: these for each test, and then those for each measure.
TEST_FIELDS = ("statistic", "df", "pvalue")
MEASURE_FIELDS = ("value", "se", "low", "high", "true_value")
LARGEST_VALUE = 1e140  # so that sums of squares stay finite
MOST_PAIRED_TESTS = 64

# P-values are binned by -log p, with 32 bins to each doubling from 1/16 to 1,024. Stored
# checkpoints rely on that.
BINS = 448
_DROPPED_BITS = 52 - 5
_LAST_BIN = int(np.float64(1024).view(np.int64)) >> _DROPPED_BITS


class Sums(NamedTuple):
    """Of the numbers in a series that are not NaN. Fractions round nothing."""

    size: int = 0
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)

    @classmethod
    def of(cls, series: Floats) -> "Sums":
        values = series[np.abs(series) < 2 * LARGEST_VALUE]
        head = (values.view(np.int64) >> 27 << 27).view(np.float64)  # short enough to square
        squares = np.r_[head * head, (values - head) * (values + head)]
        return cls(values.size, _exact_sum(values), _exact_sum(squares))

    def plus(self, other: "Sums") -> "Sums":
        return Sums(self.size + other.size, self.total + other.total, self.squares + other.squares)

    @property
    def mean(self) -> float:
        return float(self.total / self.size) if self.size else math.nan

    @property
    def sd(self) -> float:
        if self.size < 2:
            return math.nan
        return math.sqrt(max(float(self.squares - self.total**2 / self.size), 0) / (self.size - 1))

    @property
    def error_of_mean(self) -> float:
        return self.sd / math.sqrt(self.size or 1)


class Layout(NamedTuple):
    """What a study asks of each replicate."""

    tests: int
    measures: int
    alphas: tuple[float, ...]
    keep: bool

    @property
    def width(self) -> int:
        return self.tests * len(TEST_FIELDS) + self.measures * len(MEASURE_FIELDS)

    def split(self, results: Any) -> tuple[Any, Any]:
        """Views of the tests' results and the measures', by test or measure, replicate, field."""
        count, edge = len(results), self.tests * len(TEST_FIELDS)
        return (
            results[:, :edge].reshape(count, self.tests, len(TEST_FIELDS)).swapaxes(0, 1),
            results[:, edge:].reshape(count, self.measures, len(MEASURE_FIELDS)).swapaxes(0, 1),
        )


@dataclass(frozen=True)
class Tally:
    """Totals over consecutive replicates of one scenario at one n.

    `pvalues` and `pairs` are None if any replicate lacks them, as those of release 0.1.0 do.
    """

    done: int
    failures: list[Counter[str]]  # by test and then measure, and by cause
    rejections: Counts  # by test and alpha
    pvalues: Counts | None  # by test and bin, from the smallest
    # By alpha, the replicates in which two things both happened. The things are that each test
    # gave a p-value, and then that each test rejected.
    pairs: Counts | None
    estimates: list[dict[str, Sums]]  # by measure and series
    pieces: list[Matrix] = field(default_factory=list)  # the results, if they are kept

    @classmethod
    def of(cls, results: Matrix, failures: list[Counter[str]], layout: Layout) -> "Tally":
        tests, measures = layout.split(results)
        pvalues = tests[:, :, TEST_FIELDS.index("pvalue")]
        rejected = pvalues <= np.array(layout.alphas)[:, None, None]
        return cls(
            len(results),
            failures,
            rejected.sum(axis=2).T,
            _histograms(pvalues),
            _pairs(~np.isnan(pvalues), rejected) if layout.tests <= MOST_PAIRED_TESTS else None,
            [_series(*lines.T) for lines in measures],
            [results] * layout.keep,
        )

    @classmethod
    def empty(cls, layout: Layout) -> "Tally":
        failures = [Counter[str]() for _ in range(layout.tests + layout.measures)]
        return cls.of(np.empty((0, layout.width)), failures, layout)

    def __add__(self, later: "Tally") -> "Tally":
        """A new tally, so that an interrupt never leaves one half updated."""
        return Tally(
            self.done + later.done,
            [ours + theirs for ours, theirs in zip(self.failures, later.failures, strict=True)],
            self.rejections + later.rejections,
            _added(self.pvalues, later.pvalues),
            _added(self.pairs, later.pairs),
            [
                {name: sums.plus(theirs[name]) for name, sums in ours.items()}
                for ours, theirs in zip(self.estimates, later.estimates, strict=True)
            ],
            self.pieces + later.pieces,
        )

    def kept(self) -> Matrix:
        return np.concatenate(self.pieces)


def _histograms(pvalues: Matrix) -> Counts:
    with np.errstate(divide="ignore"):
        surprise = np.abs(np.log(pvalues))
    bins = (_LAST_BIN - 1 - (surprise.view(np.int64) >> _DROPPED_BITS)).clip(0, BINS - 1)
    bins += BINS * np.arange(len(bins))[:, None]
    return np.bincount(bins[~np.isnan(pvalues)], minlength=BINS * len(bins)).reshape(-1, BINS)


def _pairs(answered: Any, rejected: Any) -> Counts:
    happened = np.concatenate([np.broadcast_to(answered, rejected.shape), rejected], axis=1)
    happened = happened.astype(np.int64)
    return np.asarray(np.einsum("air,ajr->aij", happened, happened))


def _series(value: Floats, se: Floats, low: Floats, high: Floats, truth: Floats) -> dict[str, Sums]:
    judged = ~(np.isnan(low) | np.isnan(high) | np.isnan(truth))
    covered = np.where(judged, (low <= truth) & (truth <= high), np.nan)
    series = {"value": value, "se": se, "truth": truth, "error": value - truth, "covered": covered}
    return {name: Sums.of(values) for name, values in series.items()}


def _added(first: Counts | None, second: Counts | None) -> Counts | None:
    return None if first is None or second is None else first + second


def _exact_sum(values: Floats) -> Fraction:
    """Each pass takes what the passes before it rounded away."""
    terms, total = values.tolist(), Fraction(0)
    while part := math.fsum(terms):
        total += Fraction(part)
        terms.append(-part)
    return total
