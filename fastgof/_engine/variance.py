"""The one design-based variance, for any stack and any estimate that has influence values.

With z the total over a cluster of weight times influence, and n clusters drawn from a stratum,
that stratum adds (1 - its sampling fraction) n / (n - 1) times the sum of squares of z about its
mean. A segment is a subpopulation: z is 0 outside it, and every cluster still counts in n.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._data.sampling import NO_UNITS, Sampling
from fastgof._engine.large import LargeStack, ShardedStack
from fastgof._engine.neighbours import Neighbourhood, neighbourhoods
from fastgof._engine.shards import Shard, columns_of, size_of
from fastgof._engine.stack import Stack, once
from fastgof._kernels.jit import Cube, Floats, Ints, Matrix, OutCube, OutMatrix
from fastgof._kernels.stacks import Rows
from fastgof._kernels.threads import CHUNK_ROWS, add_up, chunks_of
from fastgof._kernels.variance import (
    Influence,
    add_squares,
    add_totals,
    count_subjects,
    number_within,
)

AMPLE_DF = 50  # a subpopulation that reaches this many has the whole design's
_PIECE_VALUES = 1 << 17  # so that they are still in cache when they are added up
_UNWEIGHTED, _ALL = (NO_FLOATS, NO_FLOATS), slice(None)


class Piece(NamedTuple):
    """Some of a stack's rows, with bounds from 0."""

    rows: Rows
    units: Ints
    each: Floats
    at: slice  # where they are in a stack in memory that has no `neighbourhoods`


_Add = Callable[[Piece, OutMatrix], None]


class Variance(NamedTuple):
    """Of some estimates in each sample."""

    cov: Cube
    totals: Matrix  # of the weighted influence values
    supports: Matrix  # how many clusters of equal influence each estimate's variance rests on

    @property
    def se(self) -> Matrix:
        return np.sqrt(np.maximum(self.cov.diagonal(axis1=1, axis2=2), 0))


class Drawn(NamedTuple):
    """What each sample holds."""

    hits: Floats  # subjects, not counting their sampling weights
    others: Floats
    hit_weight: Floats
    other_weight: Floats
    hit_squares: Floats  # the sum of squared weights
    other_squares: Floats
    clusters: Floats  # or subjects, if they were drawn singly
    strata: Floats
    df: Floats

    @property
    def typical_weights(self) -> tuple[Floats, Floats]:
        """Of an event and of a non-event, averaged by weight; the other's if it is absent."""
        overall = (self.hit_squares + self.other_squares) / self.weight
        with np.errstate(all="ignore"):
            own = self.hit_squares / self.hit_weight, self.other_squares / self.other_weight
        return np.where(self.hits, own[0], overall), np.where(self.others, own[1], overall)

    @property
    def weight(self) -> Floats:
        return self.hit_weight + self.other_weight

    @property
    def to_subjects(self) -> Floats:
        """Makes the weights average 1, or just over, so that rounding cannot decide a rank."""
        is_unweighted = self.hit_squares + self.other_squares == self.weight
        return np.where(is_unweighted, 1.0, (self.hits + self.others) / self.weight * (1 + 1e-10))

    @property
    def effective(self) -> tuple[Floats, Floats]:
        """Kish's effective numbers of events and of non-events."""
        hit, other = self.typical_weights
        return self.hit_weight / hit, self.other_weight / other


def variance(
    stack: Stack,
    influence: Callable[[Piece], Influence],
    width: int,
    *,
    of: str = "scores",
    finite: bool = True,
) -> Variance:
    """The covariance of `width` estimates, from each row's influence on them per unit of weight.

    `influence` sees as scores what they are `of`: "scores", "wins" or "leads", as `Stack` has them.
    Without `finite`, the population is taken to be endless, as a test of a model needs.
    """
    strata, layout = _sampling(stack).strata, _layout(stack)
    factors = strata.sizes / np.maximum(strata.sizes - 1, 1) * (1 - finite * strata.fractions)
    count, cells = stack.count, layout.cell_strata.size
    shape = cells + count * (width + 1), width

    def split(sums: OutMatrix) -> tuple[OutMatrix, OutCube]:
        """Each cell's totals, and each sample's squares."""
        return sums[:cells], sums[cells:].reshape(count, width + 1, width)

    def add_subjects(piece: Piece, sums: OutMatrix) -> None:
        (totals, squares), (_, weights, _, bounds) = split(sums), piece.rows
        add_totals(values := influence(piece), weights, piece.units, totals)
        add_squares(values, (weights, piece.each), (piece.units, cell_factors), bounds, squares)

    def add_to_clusters(piece: Piece, totals: OutMatrix) -> None:
        add_totals(influence(piece), piece.rows[1], piece.units, totals)

    def of_clusters(own: Matrix, at: slice) -> OutMatrix:
        totals, squares = split(sums := np.zeros(shape))
        bounds = np.minimum(layout.bounds, len(own))
        add_squares((NO_UNITS, own), _UNWEIGHTED, (layout.strata[at], factors), bounds, squares)
        add_totals((NO_UNITS, own), NO_FLOATS, layout.cells[at] if cells > 1 else NO_UNITS, totals)
        return sums

    def of_neighbourhood(near: Neighbourhood) -> OutMatrix:
        own, rows = (near.clusters.stop - near.clusters.start, width), near.rows
        rows = rows if of == "scores" else rows | {"p": rows[of]}
        return of_clusters(_tally_shard(rows, add_to_clusters, own), near.clusters)

    if not strata.is_clustered:
        cell_factors = factors[layout.strata]
        sums = _tally(stack, add_subjects, shape, of)
    elif (nearby := neighbourhoods(stack)) and (of == "scores" or of in nearby[0].rows):
        sums = add_up(
            lambda at: of_neighbourhood(nearby[at.start]), len(nearby), _threads(stack), 1
        )
    else:
        sums = of_clusters(_tally(stack, add_to_clusters, (layout.strata.size, width), of), _ALL)
    totals, squares = split(sums)
    means, by_cell = np.zeros_like(squares), (layout.cell_strata, factors / strata.sizes.clip(1))
    add_squares((NO_UNITS, totals), _UNWEIGHTED, by_cell, layout.cell_bounds, means)
    lower = (squares - means)[:, :-1]
    supports = squares.diagonal(axis1=1, axis2=2) ** 2 / squares[:, -1].clip(1e-300)
    totals = np.add.reduceat(totals, layout.cell_bounds[:-1])
    return Variance(lower + np.tril(lower, -1).swapaxes(1, 2), totals, supports)


@once
def drawn_in(stack: Stack) -> Drawn:
    sampling, layout = _sampling(stack), _layout(stack)

    def count(piece: Piece, sums: OutMatrix) -> None:
        sums += count_subjects(piece.rows, piece.each)

    sums = _tally(stack, count, (6, stack.count))
    sums[:2] = sums[:2].round()
    reached = sizes = sampling.strata.sizes[layout.cell_strata]
    if not sampling.is_whole:
        reached = _reached(stack)
    by_cell = reached, reached > 0, np.minimum(reached, sizes - 1).clip(0)
    clusters, strata, df = np.add.reduceat(by_cell, layout.cell_bounds[:-1], axis=1)
    if not sampling.is_whole:
        # The whole design's df would be far too many for a segment that lies in a few clusters.
        df = np.where(df < AMPLE_DF, np.minimum(df, clusters - 1), sampling.strata.df)
    return Drawn._make([*sums, clusters, strata, df])


def unit_weight(stack: Stack) -> Any:
    """The weight that stands for one subject, in rules that count them: the lighter outcome's."""
    return 1.0 if stack.sampling is None else np.minimum(*drawn_in(stack).typical_weights)


def _reached(stack: Stack) -> Floats:
    """How many of each cell's clusters, or single subjects, are in the sample."""

    def count(piece: Piece, sums: OutMatrix) -> None:
        each = piece.each if piece.each.size else np.ones(piece.rows[0].size)
        shares = np.divide(1, each, out=np.zeros(each.size), where=each > 0)
        add_totals((NO_UNITS, shares[:, None]), piece.rows[1], piece.units, sums)

    layout = _layout(stack)
    subjects: Floats = _tally(stack, count, (layout.strata.size, 1))[:, 0].round()
    if not _sampling(stack).strata.is_clustered:
        return subjects
    return np.bincount(layout.cells, subjects > 0, layout.cell_strata.size).astype(np.float64)


def _sampling(stack: Stack) -> Sampling:
    assert stack.sampling is not None
    return stack.sampling


class _Layout(NamedTuple):
    """A stack's own numbering of units, and of cells, which are a stratum's part of a sample."""

    units: Ints  # of each row
    strata: Ints  # of each unit
    bounds: Ints  # of each sample's units
    cells: Ints  # of each unit
    cell_strata: Ints
    cell_bounds: Ints


@once
def _layout(stack: Stack) -> _Layout:
    (of_unit, sizes, *_), units = _sampling(stack)[:2]
    if stack.count == 1:
        bounds, cell_bounds = np.array([[0, of_unit.size], [0, sizes.size]])
        cells = of_unit if _sampling(stack).strata.is_clustered else NO_UNITS
        strata = np.arange(sizes.size) if cells.size else of_unit
        return _Layout(units, of_unit, bounds, cells, strata, cell_bounds if cells.size else bounds)
    units, behind, bounds = number_within(units, _rows(stack, "scores")[3], of_unit.size)
    strata = of_unit[behind]
    return _Layout(units, strata, bounds, *number_within(strata, bounds, sizes.size))


def _rows(stack: Any, of: str) -> Rows:
    """The rows of a stack in memory."""
    if isinstance(stack, LargeStack):
        y, weights, p, bounds = stack.sample.rows_within(np.array((0, stack.sample.y.size)))
    else:
        y, weights, p, bounds = stack.rows
    if of != "scores":
        p = stack.wins() - stack.rival.wins() if of == "leads" else stack.wins()
    return y, weights, p, bounds


def _threads(stack: Stack) -> int | None:
    return stack.sample.threads if isinstance(stack, LargeStack) else 1


def _tally(stack: Stack, add: _Add, shape: tuple[int, int], of: str = "scores") -> OutMatrix:
    """What `add` puts in a table, from every piece of a stack."""
    if isinstance(stack, ShardedStack):
        with stack.scored_by(of) as shards:
            return np.asarray(shards.total(lambda rows: _tally_shard(rows, add, shape)))
    rows, design = _rows(stack, of), (_layout(stack).units, _sampling(stack).each)
    size = rows[0].size
    if stack.count > 1:
        add(Piece(rows, *design, slice(0, size)), sums := np.zeros(shape))
        return sums
    # Each run of rows fills a table of its own, so a large table allows only two.
    run_rows = max(CHUNK_ROWS, min(16 * shape[0] * shape[1], size // 2 + 1))
    of_run = partial(_tally_run, (*rows[:3], *design), add, shape)
    return np.asarray(add_up(of_run, size, _threads(stack), run_rows))


def _tally_shard(rows: Shard, add: _Add, shape: tuple[int, int]) -> OutMatrix:
    design = rows.get("units", NO_UNITS), rows.get("each", NO_FLOATS)
    return _tally_run((*columns_of(rows), *design), add, shape, slice(0, size_of(rows)))


def _tally_run(
    columns: tuple[Any, ...], add: _Add, shape: tuple[int, int], run: slice
) -> OutMatrix:
    sums = np.zeros(shape)
    for at in chunks_of(run, _PIECE_VALUES // min(shape[1], 4)):
        y, weights, p, units, each = (column[at] for column in columns)
        add(Piece((y, weights, p, np.array((0, y.size))), units, each, at), sums)
    return sums
