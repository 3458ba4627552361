"""Covariate patterns: the sets of rows that a model cannot tell apart."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastgof._data.outcomes import NO_BYTES
from fastgof._kernels.diagnostics import hash_rows, link_rows, pool_counts
from fastgof._kernels.jit import Ints
from fastgof._kernels.threads import chunks, run
from fastgof._model.problem import Problem


class Patterns(NamedTuple):
    first_rows: Ints  # ascending
    problem: Problem  # a row for each pattern that has any subjects


def pool_patterns(problem: Problem, bounds: Ints) -> Patterns:
    """Pool the rows of each of the samples that `bounds` marks out."""
    columns, offset, rows = problem.columns, problem.offset, problem.rows
    longest = int(np.diff(bounds).max())
    links, seen = np.empty(rows, np.int64), np.zeros(2 << longest.bit_length(), np.uint32)

    def digest(part: slice) -> None:
        hash_rows(columns, offset, part.start, links[part])

    run(digest, chunks(rows, 1 << 14), problem.threads)
    for part in chunks(rows):
        link_rows((columns, offset), bounds, (part.start, part.stop), links, seen)
    counts = np.zeros((2, rows))
    pool_counts(problem.response, links, counts)
    first = np.flatnonzero(counts[1] > 0)
    if first.size < rows:
        columns, counts = columns.take(first, axis=1), counts.take(first, axis=1)
        offset = offset[first] if offset.size else offset
    return Patterns(
        first, replace(problem, columns=columns, y=NO_BYTES, counts=counts, offset=offset)
    )
