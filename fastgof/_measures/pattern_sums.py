"""Sums over covariate patterns or, with no model, over distinct scores, in any amount of memory."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from fastgof._data.outcomes import NO_BYTES
from fastgof._engine.ordering import Blocks
from fastgof._engine.stack import Stack, once
from fastgof._kernels.diagnostics import PatternSums, sum_patterns
from fastgof._kernels.jit import Matrix, kernel
from fastgof._kernels.rules import TIE
from fastgof._kernels.stacks import Field, SortedRows, sample_of
from fastgof._model.fits import Fits
from fastgof._model.problem import Problem
from fastgof._model.solve import Solutions

_SUBJECTS_PER_PATTERN = 4  # with fewer, Cochran's rule cannot hold
_FEW_PATTERNS = 100  # are always counted, in case the model is saturated


class _Gaps(NamedTuple):
    gaps: Field  # between neighbouring scores that are not tied


@once
def surely_sparse(stack: Stack) -> np.ndarray:
    """Where the scores alone show that the patterns are too sparse for chi-square."""
    if stack.outline is not None:  # which spares a sort, if it shows subjects that stand alone
        scores, _, trials = stack.outline
        is_gap = (scores[1:] > scores[:-1] * (1 + TIE)) & (trials[1:] == 1) & (trials[:-1] == 1)
        if np.count_nonzero(is_gap[1:] & is_gap[:-1]) > _FEW_PATTERNS:
            return np.ones(1, bool)
    gaps = stack.in_order(_count_gaps, _Gaps, lambda a, b: _Gaps(a.gaps + b.gaps)).gaps
    return np.asarray(gaps >= np.maximum(stack.totals().n / _SUBJECTS_PER_PATTERN, _FEW_PATTERNS))


@kernel
def _count_gaps(blocks: SortedRows) -> Matrix:
    records = np.empty((1, blocks[3].size - 1))
    for s in range(records.shape[1]):
        scores, gaps = sample_of(blocks, s)[0], 0
        for b in range(scores.size - 1):
            gaps += scores[b + 1] > scores[b] * (1 + TIE)
        records[0, s] = gaps
    return records


@once
def pattern_sums(stack: Stack) -> PatternSums:
    if stack.fits:
        return sums_over_rows(stack.fits.cells())
    return PatternSums(*stack.in_order(_of_run, _Run, _Run.then)[_ENDS:])


@once
def sums_over_rows(patterns: Fits) -> PatternSums:
    """Of fits whose rows are counts, none of them empty."""
    return PatternSums(*patterns.add_up(sum_patterns, patterns.beta))


def patterns_of(stack: Stack) -> Fits:
    """A row for each covariate pattern or, with no model, for each distinct score."""
    patterns: Fits = stack.fits.cells() if stack.fits else patterns_of_scores(stack)
    return patterns


@once
def patterns_of_scores(stack: Stack) -> Fits:
    return _as_fits(_pool_ties(stack.blocks()))


def _pool_ties(blocks: SortedRows) -> SortedRows:
    """So that rounding noise is no gap. The bounds must not be empty."""
    scores, events, trials, bounds = blocks
    scores, events, trials = (line[bounds[0] : bounds[-1]] for line in (scores, events, trials))
    is_new, bounds = np.r_[True, scores[1:] > scores[:-1] * (1 + TIE)], bounds - bounds[0]
    is_new[bounds[:-1]] = True
    starts = np.flatnonzero(is_new)
    events, trials = (np.add.reduceat(line, starts) for line in (events, trials))
    return scores[starts], events, trials, starts.searchsorted(bounds)


def _as_fits(patterns: SortedRows) -> Fits:
    scores, events, trials, bounds = patterns
    no_columns = np.empty((0, scores.size)), np.empty(0), np.empty((0, 1))
    problem = Problem(*no_columns, NO_BYTES, np.array([events, trials]), logit(scores))
    return Fits(problem, bounds, Solutions.of_nothing(bounds.size - 1), False)


_ENDS = 7


class _Run(tuple[Field, ...]):
    """A run of scores: its first pattern, its last, its highest score, and its `PatternSums`."""

    def __new__(cls, *fields: Field) -> "_Run":
        return super().__new__(cls, fields)

    def then(self, above: "_Run") -> "_Run":
        """A pattern that the runs share is taken out of the sums of each, and put back whole."""
        own, other = np.array(self), np.array(above)
        if not (own[_ENDS] and other[_ENDS]):
            return self if own[_ENDS] else above
        first, last, sums = own[:3], other[3:6], own[_ENDS:] + other[_ENDS:]
        if other[0] <= own[6] * (1 + TIE):
            whole = own[3:6] + other[:3] * (0, 1, 1)
            three = Blocks(*np.array([whole, own[3:6], other[:3]]).T)
            sums += np.array(sums_over_rows(_as_fits((*three, np.arange(4))))) @ (1, -1, -1)
            first, last = whole if own[_ENDS] == 1 else first, whole if other[_ENDS] == 1 else last
        return _Run(*first, *last, other[6], *sums)


def _of_run(blocks: SortedRows) -> Matrix:
    if blocks[3][0] == blocks[3][-1]:
        return np.zeros((_ENDS + len(PatternSums._fields), 1))
    *lines, bounds = patterns = _pool_ties(blocks)
    ends = [line[at] for at in (bounds[:-1], bounds[1:] - 1) for line in lines]
    return np.vstack([*ends, blocks[0][blocks[3][1:] - 1], *sums_over_rows(_as_fits(patterns))])
