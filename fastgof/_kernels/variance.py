"""The sums behind a design-based variance: totals of influence values, and their squares."""

import numpy as np

from fastgof._kernels.instructions import add_pair, prefetch
from fastgof._kernels.jit import Floats, Ints, Matrix, OutCube, OutInts, OutMatrix, kernel
from fastgof._kernels.logistic import add_products
from fastgof._kernels.scan import transpose
from fastgof._kernels.stacks import Rows, sample_of, store

# Slots or none, and a line of values for each row. A row's first value belongs to the estimate in
# its slot, which spares the zeros of all the other groups. The rest belong to the last estimates.
Influence = tuple[Ints, Matrix]
_BLOCK = 256
_COPIES = 4  # of each slot's sums, so that a row need not wait for the one before
_CACHED = 1 << 16  # totals; more have to be fetched ahead


@kernel(reorder=True)
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@kernel
def add_totals(influence: Influence, weights: Floats, units: Ints, totals: OutMatrix) -> None:
    """Add each row's weighted values to the line of its unit."""
    slots, values = influence
    (count, width), stride, dense = values.shape, totals.shape[1], 1 * (slots.size > 0)
    cells, shift = totals.reshape(totals.size), stride - width
    z, lines = np.empty((width, _BLOCK)), np.empty(_BLOCK, np.int64)
    for start in range(0, count, _BLOCK):
        size, first = min(_BLOCK, count - start), np.uint64(start)
        for i in range(size):
            lines[i] = stride * units[first + np.uint64(i)] if units.size else 0
        for i in range(size if totals.size > _CACHED else 0):
            prefetch(cells, lines[i] + (slots[start + i] if dense else 0))
            prefetch(cells, lines[i] + stride - 1)
        transpose(values[start : start + size], 0, z)
        for a in range(width if weights.size else 0):
            for i in range(size):
                z[a, i] *= weights[first + np.uint64(i)]
        for i in range(size * dense):
            cells[np.uint64(lines[i] + slots[first + np.uint64(i)])] += z[0, i]
        if not units.size:
            for a in range(dense, width):
                cells[shift + a] += _total(z[a, :size])
            continue
        for a in range(dense, width - 1, 2):
            for i in range(size):
                add_pair(cells, lines[i] + shift + a, z[a, i], z[a + 1, i])
        for i in range(size * ((width - dense) & 1)):
            cells[np.uint64(lines[i] + stride - 1)] += z[width - 1, i]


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
    (slots, values), (weights, each), (codes, factors) = influence, weighing, scaling
    width, dense = values.shape[1], 1 * (slots.size > 0)  # the first value that has no slot
    shift, last = squares.shape[2] - width, squares.shape[2]
    z, scaled = np.empty((width, _BLOCK)), np.empty((width, _BLOCK))
    scales, repeats, corner = np.empty(_BLOCK), np.empty(_BLOCK), np.empty((width, width))
    seconds, fourths = np.empty(_BLOCK), np.empty(_BLOCK)
    for s in range(bounds.size - 1):
        own, by_slot = squares[s], np.zeros((last * dense, _COPIES, 2))
        for start in range(bounds[s], bounds[s + 1], _BLOCK):
            size, first = min(_BLOCK, bounds[s + 1] - start), np.uint64(start)
            for i in range(size):
                repeats[i] = factors[np.uint64(codes[first + np.uint64(i)] if codes.size else 0)]
            for i in range(size):
                one = each[first + np.uint64(i)] if each.size else 1.0
                weight = weights[first + np.uint64(i)] if weights.size else 1.0
                scales[i], repeats[i] = repeats[i] * one * weight, repeats[i] * one * one
            transpose(values[start : start + size], 0, z)
            for a in range(width):
                for i in range(size):
                    scaled[a, i] = scales[i] * z[a, i]
                    seconds[i] = scaled[a, i] * z[a, i]
                    fourths[i] = seconds[i] * (repeats[i] * z[a, i] * z[a, i])
                if a < dense:
                    for i in range(size):
                        cell = _COPIES * slots[first + np.uint64(i)] + (i & _COPIES - 1)
                        add_pair(by_slot, 2 * cell, seconds[i], fourths[i])
                    continue
                own[last, shift + a] += _total(fourths[:size])
                for i in range(size * dense):
                    own[shift + a, np.uint64(slots[first + np.uint64(i)])] += scaled[a, i] * z[0, i]
                for b in range(width):
                    corner[a - dense, b] = 0.0
            add_products(scaled[dense:], z[dense:], size, corner)
            for a in range(dense, width):
                for b in range(dense, a + 1):
                    own[shift + a, shift + b] += corner[a - dense, b - dense]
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
