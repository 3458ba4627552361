"""R's lowess of outcomes on probabilities (span 2/3, no robustness steps), from sorted blocks.

A line is fitted at each of some anchors, to the subjects within its reach. The tricube weight is a
polynomial, so a long run of blocks can be replaced by a dozen weighted nodes that give the same
sums. Only runs where the weight changes form are read block by block.
"""

import math

import numpy as np

from fastgof._kernels.jit import Floats, Matrix, OutFloats, OutMatrix, inline, kernel
from fastgof._kernels.ranks import running_totals, score_at
from fastgof._kernels.sort import count_below
from fastgof._kernels.stacks import SortedRows, sample_of

RUN = 1024
NODES = 12  # the weight has degree 9, and a fitted line needs two more
MAX_ANCHORS = 204

Lines = tuple[Floats, Floats, Floats]  # positions, events and trials

_ANGLES = np.pi * (np.arange(NODES) + 0.5) / NODES
_POSITIONS = (np.cos(_ANGLES) + 1) / 2
# Turns sums against Chebyshev polynomials into the weights of nodes that give the same sums.
_TO_NODES = np.linalg.inv(np.cos(np.outer(_ANGLES, np.arange(NODES))))


@kernel
def anchors_among(p: Floats, spread: float) -> Floats:
    """Each is the farthest score within a hundredth of the spread from the last, or the next."""
    anchors, count, at = np.empty(MAX_ANCHORS), 1, 0
    anchors[0] = p[0]
    while at < p.size - 1:
        bound = p[at] + 0.01 * spread
        beyond = count_below(p, at + 1, p.size, bound)
        beyond += beyond < p.size and p[beyond] == bound
        at = beyond - 1 if beyond - 1 > at else at + 1
        anchors[count] = p[at]
        count += 1
    return anchors[:count]


@kernel
def window_of(n: float) -> float:
    """How many of the nearest subjects an anchor reaches."""
    window = np.floor(2 / 3 * n + 1e-7)
    return float(window if window > 2 else 2.0 if n > 2 else n)


@kernel
def reaches_of(p: Floats, trials: Floats, anchors: Floats) -> tuple[Floats, Floats]:
    """How far each anchor reaches, and the rank of the first subject in its window."""
    ranked = p, trials, running_totals(trials)
    n, reaches, firsts = ranked[2][-1], np.empty(anchors.size), np.empty(anchors.size)
    window = window_of(n)
    for a in range(anchors.size):
        anchor, first, last = anchors[a], 1.0, n - window + 1
        while first < last:
            middle = np.floor((first + last) / 2)
            low, high = score_at(ranked, middle), score_at(ranked, middle + window)
            first, last = (middle + 1, last) if anchor - low > high - anchor else (first, middle)
        left = anchor - score_at(ranked, first)
        right = score_at(ranked, first + window - 1) - anchor
        reaches[a], firsts[a] = left if left > right else right, first
    return reaches, firsts


@kernel(reorder=True)
def _condense(run: Lines, scratch: OutMatrix, nodes: OutMatrix, first: int) -> None:
    """Write the positions, events and trials of the nodes that stand for a whole run."""
    p, events, trials = run
    t, older, newer, low, width = scratch[0], scratch[1], scratch[2], p[0], p[-1] - p[0]
    places, hits, sizes = nodes[0, first:], nodes[1, first:], nodes[2, first:]
    for i in range(RUN):
        t[i] = 2 * (p[i] - low) / width - 1
        older[i], newer[i] = t[i], 1.0
    for node in range(NODES):
        places[node], hits[node], sizes[node] = low + width * _POSITIONS[node], 0.0, 0.0
    for degree in range(0, NODES, 3):  # three at a time, to spare loads and stores
        h0 = h1 = h2 = m0 = m1 = m2 = 0.0
        for i in range(RUN):
            c0 = newer[i]
            c1 = 2 * t[i] * c0 - older[i]
            c2 = 2 * t[i] * c1 - c0
            h0, h1, h2 = h0 + events[i] * c0, h1 + events[i] * c1, h2 + events[i] * c2
            m0, m1, m2 = m0 + trials[i] * c0, m1 + trials[i] * c1, m2 + trials[i] * c2
            older[i], newer[i] = c2, 2 * t[i] * c2 - c1
        to = _TO_NODES[degree:]
        for node in range(NODES):
            hits[node] += h0 * to[0, node] + h1 * to[1, node] + h2 * to[2, node]
            sizes[node] += m0 * to[0, node] + m1 * to[1, node] + m2 * to[2, node]


@inline
def _over(width: float) -> float:
    """1 / width, kept finite for scores as close as floats can be."""
    return 1 / (width if width > 1e-300 else 1e-300)


@inline
def _tricube(distance: float, reach: float, scale: float) -> float:
    u = distance * scale
    base = 1 - u * u * u
    weight = base * base * base if distance <= 0.999 * reach else 0.0
    return 1.0 if distance <= 0.001 * reach else weight


@kernel
def nearness(offsets: Matrix, reaches: Floats) -> Matrix:
    """The weights of some scores, from a line of their offsets from each anchor."""
    weights = np.empty(offsets.shape)
    for a in range(reaches.size):
        for i in range(offsets.shape[1]):
            weights[a, i] = _tricube(abs(offsets[a, i]), reaches[a], _over(reaches[a]))
    return weights


@kernel(reorder=True)
def _add_weighted(points: Lines, anchor: float, reach: float, sums: OutFloats) -> None:
    p, events, trials = points
    w0, w1, w2, y0, y1 = 0.0, 0.0, 0.0, 0.0, 0.0
    scale = _over(reach)
    for i in range(p.size):
        x = p[i] - anchor
        weight = _tricube(abs(x), reach, scale)
        m, hits = weight * trials[i], weight * events[i]
        w0, w1, w2, y0, y1 = w0 + m, w1 + m * x, w2 + m * x * x, y0 + hits, y1 + hits * x
    sums[0] += w0
    sums[1] += w1
    sums[2] += w2
    sums[3] += y0
    sums[4] += y1


@inline
def _part(lines: Lines, start: int, stop: int) -> Lines:
    return lines[0][start:stop], lines[1][start:stop], lines[2][start:stop]


@kernel
def nodes_of(blocks: Lines) -> Matrix:
    """The positions, events and trials of the nodes that stand for each whole run."""
    runs = blocks[0].size // RUN
    nodes, scratch = np.empty((3, runs * NODES)), np.empty((3, RUN + 8))
    for r in range(runs):
        _condense(_part(blocks, r * RUN, (r + 1) * RUN), scratch, nodes, r * NODES)
    return nodes


@kernel
def local_sums(blocks: Lines, nodes: Matrix, anchors: Floats, reaches: Floats) -> Matrix:
    """The five sums for each anchor's line. Those of different blocks add up."""
    p, runs = blocks[0], blocks[0].size // RUN
    sums = np.zeros((anchors.size, 5))
    for a in range(anchors.size):
        anchor, reach, first = anchors[a], reaches[a], 0
        for r in range(runs + 1):
            if r < runs:
                low, high = p[r * RUN] - anchor, p[(r + 1) * RUN - 1] - anchor
                near, far = (low, high) if low > 0 else (-high, -low)
                if near > 0.001 * reach and far <= 0.999 * reach:
                    continue
            if first < r:  # the weight had one form all through these runs
                smooth = _part((nodes[0], nodes[1], nodes[2]), first * NODES, r * NODES)
                _add_weighted(smooth, anchor, reach, sums[a])
            if r == runs or near <= reach:
                _add_weighted(_part(blocks, r * RUN, (r + 1) * RUN), anchor, reach, sums[a])
            first = r + 1
    return sums


@kernel
def heights_of(sums: Matrix, spread: float) -> Floats:
    heights = np.empty(sums.shape[0])
    for a in range(heights.size):
        mean, height = sums[a, 1] / sums[a, 0], sums[a, 3] / sums[a, 0]
        variance = sums[a, 2] / sums[a, 0] - mean * mean
        if variance > 0 and math.sqrt(variance) > 0.001 * spread:
            height -= mean * (sums[a, 4] / sums[a, 0] - mean * height) / variance
        heights[a] = height
    return heights


@kernel
def layout(p: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """The anchors of a whole sample, and their reaches."""
    anchors = anchors_among(p, p[-1] - p[0])
    return anchors, reaches_of(p, trials, anchors)[0]


@inline
def _slope(anchors: Floats, heights: Floats, a: int) -> float:
    if a + 1 == anchors.size:
        return 0.0
    return float((heights[a + 1] - heights[a]) * _over(anchors[a + 1] - anchors[a]))


@kernel(reorder=True)
def distances(blocks: Lines, anchors: Floats, heights: Floats, out: OutFloats) -> float:
    """Write how far the curve is from each block's score. Returns the total over subjects."""
    total, stop = 0.0, blocks[0].size
    for a in range(anchors.size - 1, -1, -1):
        start = count_below(blocks[0], np.int64(0), stop, anchors[a])
        p, trials, own = blocks[0][start:stop], blocks[2][start:stop], out[start:stop]
        anchor, height, slope = anchors[a], heights[a], _slope(anchors, heights, a)
        for b in range(p.size):
            own[b] = abs(height + (slope * (p[b] - anchor) if p[b] > anchor else 0.0) - p[b])
            total += own[b] * trials[b]
        stop = start
    return total


@kernel
def total_distances(blocks: SortedRows) -> Floats:
    """The total distance of each sample from its own curve."""
    totals = np.empty(blocks[3].size - 1)
    for s in range(totals.size):
        own = sample_of(blocks, s)
        anchors, reaches = layout(own[0], own[2])
        sums = local_sums(own, nodes_of(own), anchors, reaches)
        heights = heights_of(sums, anchors[-1] - anchors[0])
        totals[s] = distances(own, anchors, heights, np.empty(own[0].size))
    return totals
