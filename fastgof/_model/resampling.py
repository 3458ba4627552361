"""A model's subjects in an order of their own, and bootstrap resamples and folds of them.

A resample is a count for each *cell*: the subjects who share a row's values and an outcome.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fastgof._data.outcomes import NO_BYTES
from fastgof._data.sampling import Sampling
from fastgof._kernels.jit import Bytes, Floats, Ints, Matrix
from fastgof._model.problem import Problem

SUBJECTS_PER_CELL = 20  # beyond this, drawing each cell's count beats drawing subjects


class Cells(NamedTuple):
    rows: Ints  # of the model, one for each cell
    y: Bytes
    sizes: Floats  # times any sampling weights
    clusters: Ints | None  # numbered from 0
    each: Floats  # the sampling weight of one subject
    strata: Ints

    @property
    def subjects(self) -> Floats:
        return np.rint(self.sizes / self.each)

    @classmethod
    def of(cls, problem: Problem, sampling: Sampling | None, keys: list[Ints]) -> "Cells":
        """Sorted by their values, so that neither the rows' order nor their layout matters.

        With `keys`, which stand for any other values that rows have, no rows are pooled.
        """
        counts = np.r_[problem.events, problem.trials - problem.events]
        filled = np.flatnonzero(counts)
        rows, y = filled % problem.rows, filled < problem.rows
        lines = [*problem.columns, problem.offset, *keys, *(problem.counts if keys else ())]
        lines += [sampling.each, sampling.units] if sampling else []
        values = np.array([y, *(line[rows] for line in lines if line.size)], np.float64)
        # Units come last in the order, as their numbers may depend on that of the rows.
        order = np.lexsort(np.roll(values, int(bool(sampling and sampling.units.size)), axis=0))
        values = values[:, order]
        starts = np.flatnonzero(np.r_[True, np.diff(values).any(axis=0) | bool(keys)])
        sizes, first = np.add.reduceat(counts[filled[order]], starts), order[starts]
        rows, clusters, each, strata = rows[first], None, np.ones(sizes.size), 0 * first
        if sampling and sampling.each.size:
            each = sampling.each[rows]
        if sampling and sampling.units.size:
            strata = _in_order_seen(sampling.strata.of_unit[sampling.units[rows]])
            clusters = (
                _in_order_seen(sampling.units[rows]) if sampling.strata.is_clustered else None
            )
        return cls(rows, y[first].astype(np.uint8), sizes, clusters, each, strata)

    def counted(self, problem: Problem, sizes: Floats, at: Ints | slice = slice(None)) -> Problem:
        """A problem whose rows are the cells `at`, with so many subjects in each."""
        return replace(problem, y=NO_BYTES, counts=np.stack([sizes * self.y[at], sizes]))

    def resamples(self, rng: Generator, count: int) -> Matrix:
        """Subjects, or else whole clusters, drawn with replacement within strata."""
        if self.clusters is None:
            return _draw_within(rng, self.subjects, self.strata, count) * self.each
        strata = np.zeros(self.clusters.max() + 1, np.int64)
        strata[self.clusters] = self.strata
        drawn = _draw_within(rng, np.ones(strata.size), strata, count)
        return drawn[:, self.clusters] * self.sizes

    def folds(self, rng: Generator, count: int) -> Matrix:
        """Subjects dealt out evenly within each outcome; or else whole clusters."""
        if self.clusters is not None:
            fold = rng.permutation(self.clusters.max() + 1)[self.clusters] % count
            return np.asarray((fold == np.arange(count)[:, None]) * self.sizes)
        if _is_crowded(subjects := self.subjects):
            dealt = rng.multinomial(subjects.astype(np.int64), np.full(count, 1 / count))
            return dealt.T.astype(np.float64, "C") * self.each
        cells = rng.permutation(_subjects(subjects))
        cells = cells[np.argsort(self.y[cells], kind="stable")]
        return _tally(cells, np.arange(cells.size) % count, count, self.sizes.size) * self.each


def _in_order_seen(codes: Ints) -> Ints:
    _, firsts, ranks = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(firsts.argsort().argsort()[ranks])


def _draw_within(rng: Generator, sizes: Floats, strata: Ints, count: int) -> Matrix:
    """As Rao and Wu do, one fewer from each stratum: small ones would else vary too little."""
    if not strata.any():
        return _draw(rng, sizes, count, int(sizes.sum()))
    drawn = np.empty((count, sizes.size))
    for own in np.split(strata.argsort(kind="stable"), np.bincount(strata).cumsum()[:-1]):
        total = int(sizes[own].sum())
        drawn[:, own] = _draw(rng, sizes[own], count, total - 1) * total / (total - 1)
    return drawn


def _draw(rng: Generator, sizes: Floats, count: int, draws: int) -> Matrix:
    total = int(sizes.sum())
    if _is_crowded(sizes):
        return rng.multinomial(draws, sizes / total, count).astype(np.float64)
    drawn = _subjects(sizes)[rng.integers(total, size=(count, draws))]
    return _tally(drawn, np.arange(count)[:, None], count, sizes.size)


def _is_crowded(sizes: Floats) -> bool:
    return bool(sizes.sum() > SUBJECTS_PER_CELL * sizes.size)


def _subjects(sizes: Floats) -> Ints:
    """The cell of each."""
    return np.arange(sizes.size).repeat(sizes.astype(np.int64))


def _tally(cells: Ints, samples: Ints, count: int, width: int) -> Matrix:
    places = (samples * width + cells).ravel()
    return np.bincount(places, minlength=count * width).reshape(count, width).astype(np.float64)
