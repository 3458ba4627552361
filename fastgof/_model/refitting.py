"""Fitting one model to many samples of one size, drawn from something like it."""

import math
import threading
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._kernels.jit import Floats, Matrix, OutFloats
from fastgof._kernels.replicates import FITTED, Drawn, Method
from fastgof._kernels.stacks import Rows
from fastgof._model.problem import Problem
from fastgof._model.solve import Solution, Solutions

STACK_CELLS = 1 << 21  # enough that Python's part is small, which matters more than the cache


class Start(NamedTuple):
    """What the fits tend to, and what turns a sample's mean residuals into a step from there."""

    beta: Floats
    gain: Matrix

    @classmethod
    def near(cls, problem: Problem, solution: Solution) -> "Start":
        root = solution.covariance_root()
        return cls(solution.beta, problem.totals[0] * root.T @ root @ problem.basis)

    def search(self, count: int) -> Solutions:
        return Solutions.starting_at(self.beta[None].repeat(count, 0))

    def method(self, n: int, has_offset: bool, groups: int) -> Method:
        """For samples of `n` rows, whose probabilities will be put in at most so many `groups`.

        The error left is about the square of the last step. With several covariates even that can
        swap two rows across a cut, which this tolerance keeps below one sample in 10,000.
        """
        can_swap = self.beta.size + has_offset > 2
        return self.gain, 1e-2 / math.sqrt(max(1e4, n * groups * can_swap))


def samples_per_stack(n: int, columns: int = 0) -> int:
    """For samples of `n` rows, of whose `columns` a stack holds a copy."""
    return max(1, STACK_CELLS // ((n + columns + 16) * (columns + 2)))


class Room(threading.local):
    """Each thread's memory for one stack after another, as fresh pages are slow to come."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, OutFloats] = {}

    def floats(self, use: Hashable, size: int) -> OutFloats:
        if size > STACK_CELLS:  # too much to hold on to
            return np.empty(size)
        if use not in self._kept or self._kept[use].size < size:
            self._kept[use] = np.empty(size + size // 4)
        return self._kept[use][:size]

    def stack(self, count: int, n: int) -> Drawn:
        y = self.floats("y", count * n // 8 + 1).view(np.uint8)[: count * n]
        return y, self.floats("p", y.size), np.empty(count, np.uint8)


def fitted_rows(drawn: Drawn) -> Rows:
    """The outcomes and probabilities of the samples that were fitted."""
    y, p, endings = drawn
    n, kept = y.size // endings.size, endings == FITTED
    if not kept.all():
        y, p = (column.reshape(-1, n)[kept].ravel() for column in (y, p))
    return y, NO_FLOATS, p, np.arange(0, y.size + 1, n)
