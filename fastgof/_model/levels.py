"""The likelihood of a model with large factors, which stay codes, and its maximum.

The largest factor's information is diagonal, so it is eliminated first. What is left has a line for
each of the `rest`: the ordinary columns, and the levels of any other large factor.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy  # its parts load when first used

from fastgof._kernels.jit import Bytes, Floats, IntMatrix, Matrix, OutCube
from fastgof._kernels.levels import accumulate_levels
from fastgof._kernels.threads import add_up, span
from fastgof._model.problem import Problem, information
from fastgof._model.solve import TOLERANCE, maximise

_CHUNK_ROWS = 1 << 16
_SPANNED = 1e-11  # of a column's sum of squares, left over after the others


class LevelSums(NamedTuple):
    """The information in blocks, the score and the log-likelihood."""

    rest: Matrix
    shared: Matrix  # a line for each of the largest factor's levels
    diagonal: Floats
    score: Floats
    loglik: float

    @property
    def explained(self) -> Matrix:
        """Each level's mean of the rest."""
        return self.shared / self.diagonal[:, None]

    @property
    def left(self) -> Matrix:
        """The information on the rest, once the levels are allowed for."""
        return self.rest - self.shared.T @ self.explained

    def step(self) -> Floats:
        r, explained = len(self.rest), self.explained
        own = self.score[:r] - self.score[r:] @ explained
        own = scipy.linalg.cho_solve(
            scipy.linalg.cho_factor(self.left, check_finite=False), own, check_finite=False
        )
        return np.asarray(np.r_[own, self.score[r:] / self.diagonal - explained @ own])

    def covariance(self) -> tuple[Matrix, Floats]:
        """R and d such that the covariance is R'R + diag(d)."""
        r = len(self.rest)
        root = scipy.linalg.solve_triangular(np.linalg.cholesky(self.left), np.eye(r), lower=True)
        return np.c_[root, -root @ self.explained.T], np.r_[np.zeros(r), 1 / self.diagonal]

    def null_space(self) -> Matrix:
        """A line for each mixture of the columns that is 0 in every row."""
        scale = np.sqrt(self.rest.diagonal())
        values, vectors = np.linalg.eigh(self.left / scale / scale[:, None])
        own = vectors[:, values < _SPANNED].T / scale
        return np.asarray(np.c_[own, -own @ self.explained.T])


@dataclass(frozen=True, eq=False)
class LevelProblem:
    """Coefficients are those of `plain`, then one for each level that has a code above 0.

    Codes count on from each factor to the next, and the largest is last.
    """

    plain: Problem
    codes: IntMatrix
    others: int  # levels, of the factors before the largest
    levels: int

    def without(self, lost: np.ndarray) -> "LevelProblem":
        """The levels that are marked get no coefficient."""
        numbers = np.r_[0, np.where(lost, 0, (~lost).cumsum())]
        others, levels = int((~lost[: self.others]).sum()), int((~lost).sum())
        return LevelProblem(self.plain, numbers[self.codes], others, levels) if lost.any() else self

    def with_plain(self, plain: Problem) -> "LevelProblem":
        return replace(self, plain=plain)

    def linear_predictor(self, beta: Floats) -> Floats:
        eta = self.plain.linear_predictor(beta[: self.plain.rank])
        effects = np.r_[0, beta[self.plain.rank :]]
        for codes in self.codes:
            eta += effects[codes]
        return eta

    def sums(self, beta: Floats) -> LevelSums:
        plain, k, others = self.plain, self.plain.rank, self.others
        shape, effects = (self.levels + 1, k + 3 + others), np.r_[0, beta[k:]]
        cells = shape[0] * shape[1]

        def split(flat: Floats) -> tuple[Matrix, Matrix]:
            return flat[cells:].reshape(k + 1, k + 1), flat[:cells].reshape(shape)

        def sums_of(part: slice) -> Floats:
            flat, model = np.zeros(cells + (k + 1) ** 2), (plain.design, plain.response)
            accumulate_levels(*model, span(part), beta[:k], self.codes, effects, *split(flat))
            return flat

        own, table = split(add_up(sums_of, plain.rows, plain.threads, max(_CHUNK_ROWS, cells)))
        score, diagonal = table[1:, k], table[1:, k + 1]
        shared = np.c_[table[1:, :k], table[1:, k + 3 :]]
        lower = np.zeros((k + others + 1,) * 2)
        lower[:k, :k], lower[k:-1, :-1] = own[:k, :k], shared[:others]
        np.fill_diagonal(lower[k:-1, k:-1], diagonal[:others])
        scores, loglik = np.r_[own[k, :k], score], float(own[k, k])
        return LevelSums(information(lower), shared[others:], diagonal[others:], scores, loglik)


class _Path:
    """Newton's steps laid end to end, as a model whose one coefficient is the distance along them.

    So `maximise` shortens a step, takes it back or stops, just as for any other model.
    """

    def __init__(self, sums_at: Callable[[Floats], LevelSums], start: Floats) -> None:
        self.sums_at = sums_at
        self.base = self.latest = 0.0, start, np.zeros(start.size)  # distance, place and heading

    def place(self, distance: float) -> Floats:
        if distance >= self.latest[0]:  # the search went on from there, and did not turn back
            self.base = self.latest
        return self.base[1] + (distance - self.base[0]) * self.base[2]

    def __call__(self, distances: Matrix, done: Bytes) -> OutCube:
        beta = self.place(distance := float(distances[0, 0]))
        sums = self.sums_at(beta)
        try:
            with np.errstate(all="ignore"):
                step = sums.step()
        except np.linalg.LinAlgError:
            step = np.full(beta.size, np.nan)
        if not np.isfinite(step).all():
            self.latest = distance, beta, self.base[2]
            return np.array([[[0.0, 0.0], [0.0, sums.loglik]]])
        length = max(float(np.abs(step).max(initial=0)), 1e-100)
        gain, self.latest = max(float(step @ sums.score), 1e-250), (distance, beta, step / length)
        return np.array([[[gain / length**2, 0.0], [gain / length, sums.loglik]]])


def solve_levels(problem: LevelProblem, start: Floats) -> tuple[int, Floats, Floats]:
    """A status, the coefficients, and the way that they were last heading."""
    path = _Path(problem.with_plain(problem.plain.searched).sums, start)
    found = maximise(path, np.zeros((1, 1)), TOLERANCE * 100).at(0)
    return found.status, path.place(float(found.beta[0])), path.base[2]
