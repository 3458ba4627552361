"""A binomial likelihood over some rows, evaluated on threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._data.outcomes import NO_BYTES, Outcomes
from fastgof._kernels.diagnostics import log_odds_variances
from fastgof._kernels.jit import Bytes, Floats, Ints, Matrix, OutCube, OutMatrix
from fastgof._kernels.links import LOGIT, OBSERVED
from fastgof._kernels.logistic import (
    BLOCK,
    Design,
    Response,
    accumulate,
    accumulate_score,
    predict_log_odds,
    weigh_block,
)
from fastgof._kernels.threads import add_up, chunks, run, span

NO_COUNTS: Matrix = np.empty((2, 0))
CHUNK_WORK = 1 << 24  # rows times (columns + 8) squared: some tenths of a millisecond
NOT_DONE: Bytes = np.zeros(1, np.uint8)  # for a stack of one


@dataclass(frozen=True, eq=False)
class Problem:
    """The arrays of a `Design` and a `Response`. Vary the model with `dataclasses.replace`."""

    columns: Matrix
    centre: Floats
    basis: Matrix
    y: Bytes
    counts: Matrix
    offset: Floats
    threads: int | None = None
    link: int = LOGIT

    @property
    def design(self) -> Design:
        return self.columns, self.centre, self.basis, self.link

    @property
    def searched(self) -> "Problem":
        """The same likelihood, with the observed information that Newton's method wants."""
        return self if self.link == LOGIT else replace(self, link=self.link | OBSERVED)

    @property
    def unweighted(self) -> "Problem":
        """With coefficients of 0, this gives every subject the same information: a quarter."""
        return replace(self, offset=NO_FLOATS, link=LOGIT)

    @property
    def response(self) -> Response:
        return self.y, self.counts, self.offset

    @property
    def rows(self) -> int:
        return int(self.columns.shape[1])

    @property
    def rank(self) -> int:
        return len(self.basis)

    @property
    def events(self) -> Floats:
        return self.counts[0] if self.counts.size else self.y.astype(np.float64)

    @property
    def trials(self) -> Floats:
        return self.counts[1] if self.counts.size else np.ones(self.rows)

    @cached_property
    def totals(self) -> tuple[float, float]:
        """The number of subjects, and of events."""
        if self.counts.size:
            return float(self.counts[1].sum()), float(self.counts[0].sum())
        return float(self.rows), float(np.count_nonzero(self.y))

    def part(self, rows: Any) -> "Problem":
        """The same model on some of the rows."""

        def take(lines: Any) -> Any:
            return np.ascontiguousarray(lines[..., rows]) if lines.shape[-1] else lines

        columns, y, counts, offset = map(take, (self.columns, *self.response))
        return replace(self, columns=columns, y=y, counts=counts, offset=offset)

    def chunk_rows(self, width: int, thinning: int = 1) -> int:
        """The rows in a chunk, which is about the same work whatever the number of columns."""
        return max(BLOCK + 4 * width, CHUNK_WORK // (width + 8) ** 2) * thinning

    def add_up(self, sums_of: Callable[[Ints], Any], width: int, thinning: int = 1) -> Any:
        """The total over chunks of `sums_of(bounds)`, for a pass that works on `width` columns."""
        size = self.chunk_rows(width, thinning)
        return add_up(lambda part: sums_of(span(part)), self.rows, self.threads, size)

    def sums(self, beta: Floats, thinning: int = 1) -> OutMatrix:
        """The information, score and log-likelihood at `beta`, laid out as `new_sums` says."""
        design, response, line = self.design, self.response, beta[None]

        def sums_of(bounds: Ints) -> OutCube:
            return accumulate(design, response, bounds, line, NOT_DONE, thinning)

        sums: OutMatrix = self.add_up(sums_of, self.rank, thinning)[0]
        return sums

    def score(self, beta: Floats) -> Floats:
        """The last line of `sums`, at a cost that grows with the columns and not their square."""
        predictor = self.columns, self.centre, (beta @ self.basis)[None], self.link

        total = self.add_up(
            lambda at: accumulate_score(predictor, self.response, *at), self.rank, 8
        )
        return np.append(self.basis @ total[1:], total[0])

    def log_odds(self, beta: Floats) -> Floats:
        """Of each row's probability, under any link."""
        return self._by_row(partial(predict_log_odds, self.design, self.offset, beta))

    def linear_predictor(self, beta: Floats) -> Floats:
        return replace(self, link=LOGIT).log_odds(beta)

    def row_scores(self, beta: Floats) -> Matrix:
        """Lines of each row's score and information for its linear predictor."""
        eta, lines = self.linear_predictor(beta), np.empty((2, self.rows))

        def fill(part: slice) -> None:
            weigh_block(self.link, self.response, part.start, eta[part], *lines[:, part])

        run(fill, chunks(self.rows), self.threads)
        return lines

    def variances(self, covariance_root: Matrix) -> Floats:
        """The variance of each row's estimated linear predictor."""
        return self._by_row(partial(log_odds_variances, self.design, covariance_root))

    def _by_row(self, fill: Callable[[int, Floats], None]) -> Floats:
        values = np.empty(self.rows)
        parts = chunks(self.rows, self.chunk_rows(self.rank, 2))
        run(lambda part: fill(part.start, values[part]), parts, self.threads)
        return values

    def working_columns(self, rows: np.ndarray | slice) -> Matrix:
        """Some rows of the design as the kernels see it, a line per working column."""
        centred = self.columns[:, rows] - self.centre[:, None]
        return np.asarray(self.basis[:, :1] + self.basis[:, 1:] @ centred)

    def to_terms(self) -> Matrix:
        """M such that beta @ M holds the intercept, then the user's coefficients."""
        mapping = self.basis.copy()
        mapping[:, 0] -= self.basis[:, 1:] @ self.centre
        return mapping


def information(sums: Matrix) -> Matrix:
    """The whole symmetric information matrix, from what `Problem.sums` returns."""
    lower = sums[:-1, :-1]
    return np.asarray(lower + np.tril(lower, -1).T)


def response_of(outcomes: Outcomes) -> tuple[Bytes, Matrix]:
    """A `Problem`'s own copy of the outcomes: its `y` and its `counts`."""
    if outcomes.trials.size:
        return NO_BYTES, np.stack([outcomes.events, outcomes.trials])
    if outcomes.weights.size:
        return outcomes.y.copy(), np.stack([outcomes.weights * outcomes.y, outcomes.weights])
    return outcomes.y.copy(), NO_COUNTS
