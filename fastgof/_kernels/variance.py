"""The sums behind a design-based variance: totals of influence values, and their squares."""

import numpy as np

from fastgof._kernels.instructions import prefetch
from fastgof._kernels.jit import Floats, Ints, Matrix, OutCube, OutInts, OutMatrix, kernel
from fastgof._kernels.stacks import Rows, sample_of, store

# Slots or none, and a line of values for each row. A row's first value belongs to the estimate in
# its slot, which spares the zeros of all the other groups. The rest belong to the last estimates.
Influence = tuple[Ints, Matrix]
_BLOCK = 256


@kernel
def add_totals(influence: Influence, weights: Floats, units: Ints, totals: OutMatrix) -> None:
    """Add each row's weighted values to the line of its unit."""
    slots, values = influence
    count, width = values.shape
    shift = totals.shape[1] - width
    for start in range(0, count, _BLOCK):
        for row in range(start, min(start + _BLOCK, units.size)):  # clusters' lines lie far apart
            first = slots[row] if slots.size else 0
            prefetch(totals, units[row] * totals.shape[1] + first)
            prefetch(totals, (units[row] + 1) * totals.shape[1] - 1)
        for a in range(width):
            column, has_slots = shift + a if a else 0, a == 0 and slots.size > 0
            for row in range(start, min(start + _BLOCK, count)):
                i = np.uint64(row)
                unit = np.uint64(units[i] if units.size else 0)
                value = values[i, np.uint64(a)] * (weights[i] if weights.size else 1.0)
                totals[unit, np.uint64(slots[i] if has_slots else column)] += value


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
    last, width = np.uint64(squares.shape[2]), values.shape[1]
    shift = squares.shape[2] - width
    for s in range(bounds.size - 1):
        for row in range(bounds[s], bounds[s + 1]):
            i = np.uint64(row)
            own = each[i] if each.size else 1.0
            factor = own * factors[np.uint64(codes[i] if codes.size else 0)]
            scale = factor * (weights[i] if weights.size else 1.0)
            slot = np.uint64(slots[i] if slots.size else 0)
            for a in range(width):
                line, value = np.uint64(shift + a) if a else slot, values[i, np.uint64(a)]
                scaled = scale * value
                squares[s, line, slot] += scaled * values[i, 0]
                for b in range(1, a + 1):
                    squares[s, line, np.uint64(shift + b)] += scaled * values[i, np.uint64(b)]
                squares[s, last, line] += scaled * value * (factor * own * value * value)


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
