"""Single passes that take data in: totalling, copying, and looking for bad values."""

from typing import NamedTuple

import numpy as np

from fastgof._kernels.instructions import LINE, prefetch, transpose_four
from fastgof._kernels.jit import Bytes, Floats, Ints, Matrix, OutBytes, OutMatrix, kernel
from fastgof._kernels.stacks import Field, Rows, sample_of, store


@kernel
def is_binary(y: Bytes) -> bool:
    seen = np.uint8(0)
    for i in range(y.size):
        seen = np.uint8(seen | y[i])
    return bool(seen <= 1)


@kernel
def has_missing(p: Floats) -> bool:
    missing = 0
    for i in range(p.size):
        missing += p[i] != p[i]
    return missing > 0


@kernel
def is_finite(values: Floats) -> bool:
    wild = 0
    for i in range(values.size):
        wild += not abs(values[i]) < np.inf
    return wild == 0


class Totals(NamedTuple):
    n: Field
    events: Field
    expected: Field  # the sum of p
    variance: Field  # of p(1 - p)
    squares: Field  # of (y - p)^2
    missing: Field  # rows whose score is NaN
    outside: Field  # rows whose score is beyond 0 to 1
    impossible: Field  # rows with an event at p = 0, or a non-event at p = 1


@kernel(reorder=True)
def total_rows(rows: Rows) -> OutMatrix:
    records = np.empty((8, rows[3].size - 1))
    for s in range(records.shape[1]):
        y, weights, p = sample_of(rows, s)
        n = events = expected = variance = squares = 0.0
        missing = outside = impossible = 0
        for i in range(p.size):
            weight, miss = weights[i] if weights.size else 1.0, y[i] - p[i]
            n += weight
            events += weight * y[i]
            expected += weight * p[i]
            variance += weight * p[i] * (1 - p[i])
            squares += weight * miss * miss
            missing += p[i] != p[i]
            outside += (p[i] < 0) | (p[i] > 1)
            impossible += (p[i] == 1.0 - y[i]) & (weight > 0)
        faults = float(missing), float(outside), float(impossible)
        store(records, s, Totals(n, events, expected, variance, squares, *faults))
    return records


@kernel(reorder=True)
def weighted_totals(y: Bytes, weights: Floats) -> tuple[float, float]:
    """The subjects, and the events among them."""
    others, events = 0.0, 0.0
    for i in range(y.size):
        others, events = others + weights[i] * (1 - y[i]), events + weights[i] * y[i]
    return others + events, events


@kernel(reorder=True)
def scan_counts(counts: Floats) -> tuple[float, float, float]:
    """The sum, how many are negative or not finite, and how many are fractional."""
    total, invalid, fractional = 0.0, 0, 0
    for i in range(counts.size):
        total += counts[i]
        invalid += not (counts[i] >= 0) & (counts[i] < np.inf)
        fractional += counts[i] != np.floor(counts[i])
    return total, float(invalid), float(fractional)


@kernel
def mark_codes(codes: Ints, wanted: Bytes, seen: OutBytes) -> None:
    """Mark the codes of the `wanted` rows, or of all. Threads may share `seen`."""
    for i in range(codes.size):
        if (wanted[i] if wanted.size else 1) and not seen[np.uint64(codes[i])]:
            seen[np.uint64(codes[i])] = 1


@kernel
def transpose(table: Matrix, start: int, columns: OutMatrix) -> None:
    """Copy a table's rows into lines of `columns`, from position `start` on."""
    (rows, width), length = table.shape, columns.shape[1]
    if width == 1:  # a plain copy vectorises
        line, out = table.reshape(rows), columns[0, start:]
        for i in range(rows):
            out[i] = line[i]
        return
    squared = rows // LINE * LINE if width >= 4 else 0
    for row in range(0, squared, LINE):
        for ahead in range(width):
            prefetch(table, (row + 8 * LINE) * width + LINE * ahead)
        for first in range(0, width, 4):
            c = min(first, width - 4)  # the last square overlaps its neighbour
            for i in range(row, row + LINE, 4):
                transpose_four(table, i * width + c, columns, c * length + start + i)
    for first in range(squared, rows, 64):
        for c in range(width):
            for i in range(first, min(first + 64, rows)):
                columns[c, np.uint64(start + i)] = table[np.uint64(i), c]
