"""The sums behind a design-based variance: totals of influence values, and their squares."""

import numpy as np

from fastgof._kernels.instructions import prefetch
from fastgof._kernels.jit import Floats, Ints, Matrix, OutCube, OutInts, OutMatrix, kernel
from fastgof._kernels.logistic import add_products
from fastgof._kernels.scan import transpose
from fastgof._kernels.stacks import Rows, sample_of, store

# Slots or none, and a line of values for each row. A row's first value belongs to the estimate in
# its slot, which spares the zeros of all the other groups. The rest belong to the last estimates.
Influence = tuple[Ints, Matrix]
_BLOCK = 256
_CACHED = 1 << 16  # totals; more have to be fetched ahead


@kernel(reorder=True)
def _column_total(values: Matrix, column: int, weights: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i, np.uint64(column)] * (weights[i] if weights.size else 1.0)
    return total


@kernel
def add_totals(influence: Influence, weights: Floats, units: Ints, totals: OutMatrix) -> None:
    """Add each row's weighted values to the line of its unit."""
    slots, values = influence
    count, width = values.shape
    shift, is_far = totals.shape[1] - width, totals.size > _CACHED
    for start in range(0, count, _BLOCK):
        stop = min(start + _BLOCK, count)
        for row in range(start, stop if is_far and units.size else 0):
            first = slots[row] if slots.size else 0
            prefetch(totals, units[row] * totals.shape[1] + first)
            prefetch(totals, (units[row] + 1) * totals.shape[1] - 1)
        for a in range(width):
            column, has_slots = shift + a if a else 0, a == 0 and slots.size > 0
            if not (units.size or has_slots):
                totals[0, column] += _column_total(values[start:stop], a, weights[start:])
                continue
            for i in range(np.uint64(start), np.uint64(stop)):
                unit = np.uint64(units[i] if units.size else 0)
                value = values[i, np.uint64(a)] * (weights[i] if weights.size else 1.0)
                totals[unit, np.uint64(slots[i] if has_slots else column)] += value


@kernel(reorder=True)
def _fourth_powers(scaled: Floats, z: Floats, repeats: Floats) -> float:
    total = 0.0
    for i in range(scaled.size):
        total += scaled[i] * z[i] * (repeats[i] * z[i] * z[i])
    return total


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
    for s in range(bounds.size - 1):
        own = squares[s]
        for start in range(bounds[s], bounds[s + 1], _BLOCK):
            size, first = min(_BLOCK, bounds[s + 1] - start), np.uint64(start)
            for i in range(size):
                row = first + np.uint64(i)
                one = each[row] if each.size else 1.0
                factor = one * (factors[np.uint64(codes[row])] if codes.size else factors[0])
                scales[i] = factor * (weights[row] if weights.size else 1.0)
                repeats[i] = factor * one
            transpose(values[start : start + size], 0, z)
            for a in range(width):
                for i in range(size):
                    scaled[a, i] = scales[i] * z[a, i]
            for i in range(size * dense):
                slot, square = np.uint64(slots[first + np.uint64(i)]), scaled[0, i] * z[0, i]
                own[slot, slot] += square
                own[last, slot] += square * (repeats[i] * z[0, i] * z[0, i])
            if width == dense:
                continue
            for a in range(dense, width):
                for i in range(size * dense):
                    own[shift + a, np.uint64(slots[first + np.uint64(i)])] += scaled[a, i] * z[0, i]
                own[last, shift + a] += _fourth_powers(scaled[a, :size], z[a], repeats)
                for b in range(width):
                    corner[a - dense, b] = 0.0
            add_products(scaled[dense:], z[dense:], size, corner)
            for a in range(dense, width):
                for b in range(dense, a + 1):
                    own[shift + a, shift + b] += corner[a - dense, b - dense]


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
