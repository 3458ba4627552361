"""The sums behind a design-based variance: totals of influence values, and their squares."""

import numpy as np

from fastgof._kernels.instructions import add_pair, prefetch
from fastgof._kernels.jit import (
    Floats,
    Ints,
    Matrix,
    OutCube,
    OutFloats,
    OutInts,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.logistic import add_products
from fastgof._kernels.scan import transpose
from fastgof._kernels.stacks import Rows, sample_of, store

# Slots or none, and a line of values for each row. A row's first value belongs to the estimate in
# its slot, which spares the zeros of all the other groups. The rest belong to the last estimates.
Influence = tuple[Ints, Matrix]
_Block = tuple[Matrix, Matrix, Floats]  # lines of scaled and plain values, and `_weigh`'s repeats
_BLOCK = 256
_COPIES = 4  # of each slot's sums, so that a row need not wait for the one before
_CACHED = 1 << 16  # totals; more have to be fetched ahead


@kernel(reorder=True)
def _product(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(left.size):
        total += left[i] * right[i]
    return total


@kernel
def add_totals(influence: Influence, weights: Floats, units: Ints, totals: OutMatrix) -> None:
    """Add each row's weighted values to the line of its unit."""
    slots, values = influence
    (count, width), stride, dense = values.shape, totals.shape[1], 1 * (slots.size > 0)
    cells, shift = totals.reshape(totals.size), stride - width
    z, scales, lines = np.empty((width, _BLOCK)), np.empty(_BLOCK), np.empty(_BLOCK, np.int64)
    for start in range(0, count, _BLOCK):
        own, first = values[start : start + _BLOCK], np.uint64(start)
        for i in range(len(own)):
            lines[i] = stride * units[first + np.uint64(i)] if units.size else 0
            scales[i] = weights[first + np.uint64(i)] if weights.size else 1.0
        for i in range(len(own) if totals.size > _CACHED else 0):
            prefetch(cells, lines[i] + (slots[start + i] if dense else 0))
            prefetch(cells, lines[i] + stride - 1)
        for i in range(len(own) * dense):
            cells[np.uint64(lines[i] + slots[first + np.uint64(i)])] += scales[i] * own[i, 0]
        if not units.size:
            transpose(own[: len(own) * (width > dense)], 0, z)
            for a in range(dense, width):
                cells[shift + a] += _product(z[a, : len(own)], scales)
            continue
        for a in range(dense, width - 1, 2):
            left, right = np.uint64(a), np.uint64(a + 1)
            for i in range(len(own)):
                pair = scales[i] * own[i, left], scales[i] * own[i, right]
                add_pair(cells, lines[i] + shift + a, pair[0], pair[1])
        for i in range(len(own) * ((width - dense) & 1)):
            cells[np.uint64(lines[i] + stride - 1)] += scales[i] * own[i, np.uint64(width - 1)]


@inline
def _weigh(
    weighing: tuple[Floats, Floats],
    scaling: tuple[Ints, Floats],
    start: int,
    scales: OutFloats,
    repeats: OutFloats,
) -> None:
    """What multiplies each row's square; and what multiplies that again in its fourth power."""
    (weights, each), (codes, factors), first = weighing, scaling, np.uint64(start)
    for i in range(scales.size):
        repeats[i] = factors[np.uint64(codes[first + np.uint64(i)] if codes.size else 0)]
    for i in range(scales.size):
        one = each[first + np.uint64(i)] if each.size else 1.0
        weight = weights[first + np.uint64(i)] if weights.size else 1.0
        scales[i], repeats[i] = repeats[i] * one * weight, repeats[i] * one * one


@inline
def _add_slotted(slots: Ints, block: _Block, by_slot: OutCube, squares: OutMatrix) -> None:
    """The products that involve a row's first value."""
    scaled, z, repeats = block
    for i in range(slots.size):
        square, cell = scaled[0, i] * z[0, i], _COPIES * slots[i] + (i & _COPIES - 1)
        add_pair(by_slot, 2 * cell, square, square * (repeats[i] * z[0, i] * z[0, i]))
    for a in range(1, len(z)):
        line = squares[squares.shape[1] - len(z) + a]
        for i in range(slots.size):
            line[np.uint64(slots[i])] += scaled[a, i] * z[0, i]


@kernel(reorder=True)
def _add_dense(size: int, block: _Block, corner: OutMatrix, squares: OutMatrix) -> None:
    """The products among the values that belong to the last estimates."""
    (scaled, z, repeats), last = block, squares.shape[1]
    shift = last - len(z)
    for a in range(len(z)):
        fourth = 0.0
        for i in range(size):
            fourth += scaled[a, i] * z[a, i] * (repeats[i] * z[a, i] * z[a, i])
        squares[last, shift + a] += fourth
        for b in range(a + 1):
            corner[a, b] = squares[shift + a, shift + b]
    add_products(scaled, z, size, corner)
    for a in range(len(z)):
        for b in range(a + 1):
            squares[shift + a, shift + b] = corner[a, b]


@kernel
def add_squares(
    influence: Influence,
    weighing: tuple[Floats, Floats],
    scaling: tuple[Ints, Floats],
    bounds: Ints,
    squares: OutCube,
) -> None:
    """Add the subjects' zz' to each sample's lower triangle, and z^4 to the line below it.

    `weighing` has each row's total weight and that of one of its subjects, whose z is that times
    the row's values. `scaling` has each row's code, and a factor for the squares of each code.
    """
    (slots, values), width = influence, influence[1].shape[1]
    dense, last = 1 * (slots.size > 0), squares.shape[2]  # dense: the first value with no slot
    z, scaled = np.empty((width, _BLOCK)), np.empty((width, _BLOCK))
    scales, repeats, corner = np.empty(_BLOCK), np.empty(_BLOCK), np.empty((width, width))
    for s in range(bounds.size - 1):
        own, by_slot = squares[s], np.zeros((last * dense, _COPIES, 2))
        for start in range(bounds[s], bounds[s + 1], _BLOCK):
            size = min(_BLOCK, bounds[s + 1] - start)
            _weigh(weighing, scaling, start, scales[:size], repeats)
            transpose(values[start : start + size], 0, z)
            for a in range(width):
                for i in range(size):
                    scaled[a, i] = scales[i] * z[a, i]
            if dense:
                _add_slotted(slots[start : start + size], (scaled, z, repeats), by_slot, own)
            _add_dense(size, (scaled[dense:], z[dense:], repeats), corner, own)
        for slot in range(len(by_slot)):
            for copy in range(_COPIES):
                own[slot, slot] += by_slot[slot, copy, 0]
                own[last, slot] += by_slot[slot, copy, 1]


@kernel
def number_within(codes: Ints, bounds: Ints, count: int) -> tuple[OutInts, OutInts, OutInts]:
    """Give each of `count` codes a new number in each sample that has it. No codes means all 0.

    Returns the rows' numbers, the code behind each number, and each sample's bounds among those.
    """
    numbers, behind = np.empty(bounds[-1], np.int64), np.empty(bounds[-1], np.int64)
    latest, ends = np.zeros(count, np.int64), np.zeros(bounds.size, np.int64)
    used = 0
    for s in range(bounds.size - 1):
        for i in range(bounds[s], bounds[s + 1]):
            code = codes[i] if codes.size else 0
            if latest[code] <= ends[s]:
                behind[used] = code
                used += 1
                latest[code] = used
            numbers[i] = latest[code] - 1
        ends[s + 1] = used
    return numbers, behind[:used], ends


@kernel(reorder=True)
def count_subjects(rows: Rows, each: Floats) -> OutMatrix:
    """The first six fields of `Drawn`."""
    records = np.empty((6, rows[3].size - 1))
    for s in range(records.shape[1]):
        (y, weights, _), own = sample_of(rows, s), each[rows[3][s] :]
        hits = others = hit_weight = other_weight = hit_squares = other_squares = 0.0
        for i in range(y.size):
            weight, one = weights[i] if weights.size else 1.0, own[i] if each.size else 1.0
            count = weight / one if one > 0 else 0.0
            hits, others = hits + count * y[i], others + count * (1 - y[i])
            hit_weight += weight * y[i]
            other_weight += weight * (1 - y[i])
            hit_squares += weight * one * y[i]
            other_squares += weight * one * (1 - y[i])
        store(records, s, (hits, others, hit_weight, other_weight, hit_squares, other_squares))
    return records
