"""Hosmer-Lemeshow's grouping rules and statistic, on blocks of ascending probabilities.

A cut closes a group: the group takes every score up to the cut, and those tied with it. Scores
within `TIE` of each other, relatively, count as tied, so rounding noise cannot split a block.
"""

from typing import NamedTuple

import numpy as np

from fastgof._kernels.jit import (
    Floats,
    Ints,
    OutFloats,
    OutIntMatrix,
    OutInts,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.ranks import Ranked, rows_below, running_totals, score_at
from fastgof._kernels.sort import count_below, key_of, score_of
from fastgof._kernels.stacks import Field, SortedRows, Tables, sample_of, store, table_of

RULES = ("r", "sas", "stata", "fixed")
# VARIANCE needs exact blocks, so few tests offer it. WEIGHTED is Stata's rule on any scale.
R, SAS, STATA, FIXED, VARIANCE, WEIGHTED = range(6)
TIE = 1e-12
_CACHED = 1024  # rows
ADEQUATE_COUNT = 5.0 - 1e-9  # of expected events or non-events, for chi-square

# `Tables` to write, whose spans start as each sample's room, and each sample's sum of p(1 - p).
OutTables = tuple[OutMatrix, OutIntMatrix, OutFloats]


@inline
def _just_below(score: float) -> float:
    return score * (1 - 2 * TIE)


@inline
def sas_target(n: float, groups: int) -> float:
    target = np.floor(n / groups + 0.5)
    return float(target) if target > 1 else 1.0


@inline
def _r_cuts(ranked: Ranked, cuts: OutFloats) -> tuple[int, int]:
    """R's type 7 quantiles, in R's own order of operations: its rounding can move a row."""
    first, lowest, n = 0, ranked[0][0], ranked[2][-1]
    for j in range(cuts.size):
        rank = 1 + (n - 1) * ((j + 1) * (1 / (cuts.size + 1)))
        share = rank - np.floor(rank)
        below = score_at(ranked, np.floor(rank))
        above = score_at(ranked, np.ceil(rank))
        cut = below if above <= below * (1 + TIE) else (1 - share) * below + share * above
        if cut <= below <= lowest * (1 + TIE):
            first = j + 1  # R drops a cut that equals the lowest score
        if cut < below:
            cut = _just_below(below)
        elif _just_below(above) < cut < above:
            cut = below
        cuts[j] = cut
    return first, cuts.size


@inline
def _sas_cuts(ranked: Ranked, cuts: OutFloats) -> tuple[int, int]:
    """Fill each group to a target size; the block that crosses it goes where most of it lies."""
    n, groups = ranked[2][-1], cuts.size + 1
    target = sas_target(n, groups)
    closed, count = 0.0, 0
    while count < cuts.size and closed + target <= n:
        score = score_at(ranked, closed + target)
        before = rows_below(ranked, score * (1 - TIE))
        after = rows_below(ranked, score * (1 + TIE) + 5e-324)
        joins = before <= closed or before - closed + np.floor((after - before) / 2) <= target
        cuts[count], closed = (score, after) if joins else (_just_below(score), before)
        count += 1
    for j in range(count, cuts.size):
        cuts[j] = cuts[count - 1]
    return 0, count - 1 if 0 < n - closed < n / (2 * groups) else count


@inline
def _fixed_cut(scores: Floats, step: float) -> float:
    """A score that is this step as a float32 holds it counts as the step, though it is above."""
    narrow = float(np.float64(np.float32(step)))
    at = count_below(scores, np.int64(0), scores.size - 1, narrow)
    return narrow if narrow > step and scores[at] == narrow else step


@inline
def _variance_cuts(scores: Floats, trials: Floats, cuts: OutFloats) -> None:
    """From the top down, each group takes an even share of the variance that remains."""
    through, total, end = np.empty(scores.size), 0.0, scores.size - 1
    for b in range(scores.size):
        through[b] = total = total + trials[b] * scores[b] * (1 - scores[b])
    for left in range(cuts.size, 0, -1):
        share = through[end] * left / (left + 1)
        end = count_below(through, np.int64(0), end - 1 if end else 0, share)
        cuts[left - 1] = scores[end]


@kernel
def find_cuts(scores: Floats, trials: Floats, groups: int, rule: int) -> tuple[Floats, Floats]:
    """The cuts that a rule keeps, and all those that it considered."""
    ranked, cuts = (scores, trials, running_totals(trials)), np.empty(groups - 1)
    first, stop = 0, cuts.size
    if rule == R:
        first, stop = _r_cuts(ranked, cuts)
    elif rule == SAS:
        first, stop = _sas_cuts(ranked, cuts)
    elif rule == VARIANCE:
        _variance_cuts(scores, trials, cuts)
    elif rule == WEIGHTED:
        for j in range(1, groups):
            cuts[j - 1] = score_at(ranked, ranked[2][-1] * (j - 1e-9) / groups)
    else:
        whole, rest = int(ranked[2][-1]) // groups, int(ranked[2][-1]) % groups
        for j in range(1, groups):
            rank = j * whole + (j * rest + groups - 1) // groups  # ceil(j n / g) with no overflow
            if rule == FIXED:
                cuts[j - 1] = _fixed_cut(scores, j / groups)
            else:
                cuts[j - 1] = score_at(ranked, float(rank))
    return cuts[first:stop], cuts


@kernel(reorder=True)
def tabulate(blocks: tuple[Floats, Floats, Floats], cuts: Floats, out: OutTables, s: int) -> None:
    """Write sample s's groups, leaving out the empty ones."""
    (scores, events, trials), (lines, spans, variances) = blocks, out
    at, start, variance = spans[s, 0], 0, 0.0
    for j in range(cuts.size + 1):
        cut = cuts[j] if j < cuts.size else 1.0
        size, hits, mass = 0.0, 0.0, 0.0
        stop = count_below(scores, start, scores.size, score_of(key_of(cut * (1 + TIE)) + 1))
        for b in range(np.uint64(start), np.uint64(stop)):
            size += trials[b]
            hits += events[b]
            mass += trials[b] * scores[b]
            variance += trials[b] * scores[b] * (1 - scores[b])
        start = stop
        if size:
            lines[0, at], lines[1, at], lines[2, at], lines[3, at] = size, hits, mass, cut
            at += 1
    spans[s, 1], variances[s] = at, variance


@kernel
def group_blocks(blocks: SortedRows, wanted: Ints, rule: int, out: OutTables) -> None:
    for s in range(wanted.size):
        scores, events, trials = sample_of(blocks, s)
        tabulate((scores, events, trials), find_cuts(scores, trials, wanted[s], rule)[0], out, s)


@kernel
def groups_of(p: Floats, cuts: Floats) -> OutInts:
    """Each score's group, counting from 0."""
    groups, bounds = np.empty(p.size, np.int64), np.full(cuts.size + 2, np.inf)
    for j in range(cuts.size):
        bounds[j] = cuts[j] * (1 + TIE)
    if cuts.size > 32:
        for i in range(p.size):
            groups[i] = count_below(bounds, np.int64(0), cuts.size, p[i])
        return groups
    for start in range(0, p.size, _CACHED):
        scores, own = p[start : start + _CACHED], groups[start:]
        for i in range(scores.size):
            own[i] = 0
        for j in range(0, cuts.size, 3):  # passes that vectorise beat an unpredictable search
            low, middle, high = bounds[j], bounds[j + 1], bounds[j + 2]
            for i in range(scores.size):
                own[i] += np.int64(scores[i] > low) + (scores[i] > middle) + (scores[i] > high)
    return groups


@inline
def pearson_term(size: float, observed: float, expected: float) -> float:
    """One group's part of the statistic. With no variance, it is 0 if right and infinite if not."""
    miss = observed - expected
    return miss * miss / (expected * ((size - expected) / size)) if miss else 0.0


class TableSums(NamedTuple):
    statistic: Field
    formed: Field  # the number of groups
    thin: Field  # how many of them expect too few events, or non-events, for chi-square
    n: Field
    residual: Field  # events less expected events


@kernel
def sum_tables(tables: Tables) -> OutMatrix:
    records = np.empty((5, len(tables[1])))
    for s in range(records.shape[1]):
        sizes, observed, expected, _ = table_of(tables, s)
        statistic = thin = n = residual = 0.0
        for j in range(sizes.size):
            statistic += pearson_term(sizes[j], observed[j], expected[j])
            thin += (expected[j] < ADEQUATE_COUNT) | (sizes[j] - expected[j] < ADEQUATE_COUNT)
            n += sizes[j]
            residual += observed[j] - expected[j]
        store(records, s, TableSums(statistic, float(sizes.size), thin, n, residual))
    return records
