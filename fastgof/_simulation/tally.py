"""What a run of replicates leaves behind. Counts add up exactly, however the work was split."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

FIELDS = ("statistic", "df", "pvalue")  # of a result


@dataclass
class Tally:
    """Totals over consecutive replicates of one scenario at one n."""

    rejections: NDArray[np.int64]  # by test and alpha
    failures: list[Counter[str]]  # by test, then cause
    keep: bool
    done: int = 0
    pieces: list[NDArray[np.float64]] = field(default_factory=list)

    @classmethod
    def empty(cls, tests: int, alphas: int, *, keep: bool) -> "Tally":
        return cls(np.zeros((tests, alphas), np.int64), [Counter() for _ in range(tests)], keep)

    def record(self, results: NDArray[np.float64], alphas: tuple[float, ...]) -> None:
        """Count replicates, given by replicate, test and field. A failure has no p-value."""
        self.done += len(results)
        self.rejections += (results[:, :, FIELDS.index("pvalue"), None] <= alphas).sum(axis=0)
        if self.keep:
            self.pieces.append(results)

    def __add__(self, later: "Tally") -> "Tally":
        """A new tally, so that an interrupt never leaves one half updated."""
        return Tally(
            self.rejections + later.rejections,
            [ours + theirs for ours, theirs in zip(self.failures, later.failures, strict=True)],
            self.keep,
            self.done + later.done,
            self.pieces + later.pieces,
        )

    def kept(self) -> NDArray[np.float64]:
        return np.concatenate([np.empty((0, len(self.failures), 3)), *self.pieces])
