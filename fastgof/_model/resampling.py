"""A model's subjects in an order of their own, and bootstrap resamples and folds of them.

A resample is a count for each *cell*: the subjects who share a row's values and an outcome.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fastgof._data.outcomes import NO_BYTES
from fastgof._kernels.jit import Bytes, Floats, Ints, Matrix
from fastgof._model.problem import Problem

SUBJECTS_PER_CELL = 20  # beyond this, drawing each cell's count beats drawing subjects


class Cells(NamedTuple):
    rows: Ints  # of the model, one for each cell
    y: Bytes
    sizes: Floats
    clusters: Ints | None  # numbered from 0

    @classmethod
    def of(cls, problem: Problem, clusters: Ints | None, keys: list[Ints]) -> "Cells":
        """Sorted by their values, so that neither the rows' order nor their layout matters.

        With `keys`, which stand for any other values that rows have, no rows are pooled.
        """
        counts = np.r_[problem.events, problem.trials - problem.events]
        filled = np.flatnonzero(counts)
        rows, y = filled % problem.rows, filled < problem.rows
        lines = [*problem.columns, problem.offset, *keys, *(problem.counts if keys else ())]
        lines += [] if clusters is None else [clusters]
        values = np.array([y, *(line[rows] for line in lines if line.size)], np.float64)
        order = np.lexsort(values)
        values = values[:, order]
        starts = np.flatnonzero(np.r_[True, np.diff(values).any(axis=0) | bool(keys)])
        sizes, first = np.add.reduceat(counts[filled[order]], starts), order[starts]
        own = None if clusters is None else np.unique(clusters[rows[first]], return_inverse=True)[1]
        return cls(rows[first], y[first].astype(np.uint8), sizes, own)

    def counted(self, problem: Problem, sizes: Floats, at: Ints | slice = slice(None)) -> Problem:
        """A problem whose rows are the cells `at`, with so many subjects in each."""
        return replace(problem, y=NO_BYTES, counts=np.stack([sizes * self.y[at], sizes]))

    def resamples(self, rng: Generator, count: int) -> Matrix:
        """Subjects, or else whole clusters, drawn with replacement."""
        if self.clusters is None:
            return _draw(rng, self.sizes, count)
        drawn = _draw(rng, np.ones(self.clusters.max() + 1), count)
        return drawn[:, self.clusters] * self.sizes

    def folds(self, rng: Generator, count: int) -> Matrix:
        """Subjects dealt out evenly within each outcome; or else whole clusters."""
        if self.clusters is not None:
            fold = rng.permutation(self.clusters.max() + 1)[self.clusters] % count
            return np.asarray((fold == np.arange(count)[:, None]) * self.sizes)
        if _is_crowded(self.sizes):
            dealt = rng.multinomial(self.sizes.astype(np.int64), np.full(count, 1 / count))
            return dealt.T.astype(np.float64, "C")
        cells = rng.permutation(_subjects(self.sizes))
        cells = cells[np.argsort(self.y[cells], kind="stable")]
        return _tally(cells, np.arange(cells.size) % count, count, self.sizes.size)


def _draw(rng: Generator, sizes: Floats, count: int) -> Matrix:
    total = int(sizes.sum())
    if _is_crowded(sizes):
        return rng.multinomial(total, sizes / total, count).astype(np.float64)
    drawn = _subjects(sizes)[rng.integers(total, size=(count, total))]
    return _tally(drawn, np.arange(count)[:, None], count, sizes.size)


def _is_crowded(sizes: Floats) -> bool:
    return bool(sizes.sum() > SUBJECTS_PER_CELL * sizes.size)


def _subjects(sizes: Floats) -> Ints:
    """The cell of each."""
    return np.arange(sizes.size).repeat(sizes.astype(np.int64))


def _tally(cells: Ints, samples: Ints, count: int, width: int) -> Matrix:
    places = (samples * width + cells).ravel()
    return np.bincount(places, minlength=count * width).reshape(count, width).astype(np.float64)
