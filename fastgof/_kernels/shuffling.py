"""Sending rows to parts."""

import numpy as np

from fastgof._kernels.instructions import LINE, prefetch
from fastgof._kernels.jit import Bytes, Floats, Ints, OutBytes, OutInts, kernel


@kernel
def next_places(codes: Ints, cursors: OutInts) -> Ints:
    """Where each row goes, in order of code. `cursors` says how far each code's run has got."""
    places = np.empty(codes.size, np.int64)
    for i in range(codes.size):
        code = np.uint64(codes[i])
        places[i] = cursors[code]
        cursors[code] += 1
    return places


@kernel
def put(values: Ints, places: Ints, out: OutInts) -> None:
    """`out[places] = values`, for places that advance in more runs than a processor follows."""
    for i in range(values.size):
        out[np.uint64(places[i])] = values[i]
        prefetch(out, places[i] + LINE)


@kernel
def put_bytes(values: Bytes, places: Ints, out: OutBytes) -> None:
    for i in range(values.size):
        out[np.uint64(places[i])] = values[i]


@kernel
def slots_among(edges: Floats, p: Floats) -> Ints:
    """Twice the number of ascending edges below each score, plus one if it is on an edge."""
    slots = np.zeros(p.size, np.int64)
    for start in range(0, p.size if edges.size else 0, 512):
        scores, at, span = p[start : start + 512], slots[start : start + 512], edges.size
        while span > 1:  # many bisections side by side, so that none waits on a branch
            half = span >> 1
            for i in range(scores.size):
                at[i] += half * (edges[np.uint64(at[i] + half)] <= scores[i])
            span -= half
        for i in range(scores.size):
            edge = edges[np.uint64(at[i])]
            at[i] = 2 * at[i] + (edge <= scores[i]) + (edge < scores[i])
    return slots
