"""The p-value of a Hosmer-Lemeshow table whose expected counts are too small for chi-square.

Each group's events are drawn from a binomial, so a draw costs the same whatever the sample size.
"""

import math

import numpy as np

from fastgof._kernels.elementary import logit
from fastgof._kernels.jit import Floats, Ints, OutInts, OutMatrix, inline, kernel
from fastgof._kernels.line import refitted_statistics
from fastgof._kernels.random import random_bits, uniform
from fastgof._kernels.rules import pearson_term
from fastgof._kernels.stacks import Tables, table_of
from fastgof._kernels.tail_bound import NEGLIGIBLE, tail_bound

MAX_DRAWS = 10_000
_GROUP_DRAWS_PER_CALL = 2_000_000  # so that Ctrl-C is prompt
_LEAST_TO_REFIT = 7.0  # groups' rarer outcomes, outside the group that expects most

# Group j's possible counts lie at starts[j] : starts[j + 1] in the counts, probabilities and terms.
Support = tuple[Ints, Floats, Floats, Floats]


@inline
def _stride_and_room(size: float, mean: float) -> tuple[float, int]:
    """A wide binomial is thinned to every so many counts, which keeps it to some hundreds."""
    sd = math.sqrt(mean * (size - mean) / size)
    stride = 1.0 + np.floor(sd / 20)
    room = 26 * sd / stride + 40
    return stride, int(room if room < size else size) + 1


@inline
def _ratio(size: float, odds: float, count: float, stride: float) -> float:
    """P(count + stride) / P(count): exact for a stride of 1, by the midpoint rule beyond."""
    middle = count + (stride - 1) / 2
    ratio = odds * (size - middle) / (middle + 1)
    return ratio if stride == 1 else math.exp(stride * math.log(ratio))


@kernel
def _support(sizes: Floats, expected: Floats) -> Support:
    room = 0
    for j in range(sizes.size):
        room += _stride_and_room(sizes[j], expected[j])[1]
    starts = np.empty(sizes.size + 1, np.int64)
    counts, chances, terms = np.empty(room), np.empty(room), np.empty(room)
    starts[0] = at = 0
    for j in range(sizes.size):
        size, mean = sizes[j], expected[j]
        stride, room = _stride_and_room(size, mean)
        odds, mode = mean / (size - mean), np.floor(mean + 0.5)
        count, chance, total = mode, 1.0, 0.0
        while count >= stride and chance > NEGLIGIBLE:
            count -= stride
            chance /= _ratio(size, odds, count, stride)
        while count <= size and at < starts[j] + room and (count <= mode or chance > NEGLIGIBLE):
            counts[at], chances[at], terms[at] = count, chance, pearson_term(size, count, mean)
            total += chance
            chance *= _ratio(size, odds, count, stride)
            count += stride
            at += 1
        starts[j + 1] = at
        for i in range(starts[j], at):
            chances[i] /= total
    return starts, counts, chances, terms


@inline
def _settled(draws: int, exceeded: int) -> bool:
    """400 exceedances hold the error to 5% of p; 100 do where p is plainly large."""
    return draws >= MAX_DRAWS or exceeded >= 400 or (exceeded >= 100 and 10 * exceeded > draws)


@kernel
def _draw_tables(
    support: Support,
    groups: tuple[Floats, Floats, int],
    statistic: float,
    seed: np.uint64,
    tally: OutInts,
    budget: int,
) -> None:
    """Add draws and exceedances to `tally`. `groups` ends with how many terms to refit."""
    starts, counts, chances, terms = support
    sizes, log_odds, refit = groups
    at_once = 32 if sizes.size < 4096 else 8
    cumulative, events, totals = (
        np.empty(chances.size),
        np.empty((sizes.size, at_once)),
        np.empty(at_once),
    )
    slices = 256 if sizes.size < 100 else 32
    guide = np.empty(sizes.size * slices, np.uint32)  # where to start searching for a uniform
    for j in range(sizes.size):
        total, filled = 0.0, 0
        for i in range(starts[j], starts[j + 1]):
            total += chances[i]
            cumulative[i] = total if i + 1 < starts[j + 1] else 1.0
            while filled < slices and filled < cumulative[i] * slices:
                guide[j * slices + filled] = i
                filled += 1
    draws, exceeded = tally[0], tally[1]
    while draws < tally[0] + budget and not _settled(draws, exceeded):
        for t in range(at_once):
            total = 0.0
            for j in range(sizes.size):
                u = uniform(seed, (draws + t) * sizes.size + j)
                at = np.uint64(guide[np.uint64(j * slices + int(u * slices))])
                while cumulative[at] < u:
                    at += np.uint64(1)
                events[j, t] = counts[at]
                total += terms[at]
            totals[t] = total
        if refit:
            refitted_statistics(log_odds, events, sizes, refit, totals)
        for t in range(at_once):
            if not _settled(draws, exceeded):
                draws += 1
                exceeded += totals[t] >= statistic * (1 - 1e-9) - 1e-12
    tally[0], tally[1] = draws, exceeded


@kernel
def sparse_pvalue(
    table: tuple[Floats, Floats, Floats],
    statistic: float,
    refit: int,
    seed: np.uint64,
    tally: OutInts,
    budget: int,
) -> tuple[float, float]:
    """The p-value of (sizes, observed, expected) and its Monte Carlo error, NaN for a bound.

    Each drawn table has `refit` terms fitted to it: none, the level, or that and the slope.
    `tally` starts as two zeros and counts draws and exceedances. A NaN p-value means that `budget`
    draws did not settle it: call again. `MAX_DRAWS` always do.
    """
    if statistic == np.inf:
        return 0.0, 0.0
    all_sizes, observed, all_expected = table
    sizes, expected, log_odds = (
        np.empty(observed.size),
        np.empty(observed.size),
        np.empty(observed.size),
    )
    live = 0  # a group with no variance always adds 0
    rare, most_rare = 0.0, 0.0
    for j in range(observed.size):
        rarer = min(all_expected[j], all_sizes[j] - all_expected[j])
        rare, most_rare = rare + rarer, max(most_rare, rarer)
        seed = random_bits(seed, int(observed[j]))  # so that tables do not share their errors
        sizes[live], expected[live] = all_sizes[j], all_expected[j]
        log_odds[live] = logit(all_expected[j] / all_sizes[j])
        live += 1e-300 < all_expected[j] < all_sizes[j]
    support = _support(sizes[:live], expected[:live])
    if tally[0] == 0 and statistic > live + 8 * math.sqrt(2 * live):
        bound = tail_bound(support[0], support[2], support[3], statistic)
        if bound < 1 / MAX_DRAWS:
            return bound, np.nan
    # When one group holds nearly all the events, a refit can match any table, which a fit to the
    # rows cannot. Leaving it out errs on the safe side.
    groups = sizes[:live], log_odds[:live], refit * (rare - most_rare >= _LEAST_TO_REFIT)
    _draw_tables(support, groups, statistic, seed, tally, budget)
    draws, exceeded = tally[0], tally[1]
    if not _settled(draws, exceeded):
        return np.nan, np.nan
    pvalue = (exceeded + 1) / (draws + 1)
    if exceeded == 0:
        bound = tail_bound(support[0], support[2], support[3], statistic)
        if bound < pvalue:
            return bound, np.nan
    return pvalue, math.sqrt(pvalue * (1 - pvalue) / draws)


@kernel
def simulate_tables(
    tables: Tables,
    statistics: Floats,
    refit: Ints,
    seed: np.uint64,
    waiting: Ints,
    tally: OutInts,
    out: OutMatrix,
) -> int:
    """Write the p-values and errors of the samples `waiting`, for a while; return how many."""
    work = 0
    for done, s in enumerate(waiting):
        if work > _GROUP_DRAWS_PER_CALL:
            return done
        table = table_of(tables, s)[:3]
        budget = _GROUP_DRAWS_PER_CALL // table[0].size + 1
        out[0, s], out[1, s] = sparse_pvalue(table, statistics[s], refit[s], seed, tally, budget)
        if math.isnan(out[0, s]):
            return done
        work += (tally[0] + 200) * table[0].size
        tally[0] = tally[1] = 0
    return waiting.size
