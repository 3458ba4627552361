"""The small-sample correction of a fit's tests and intervals under a sampling design.

An influential cluster pulls the fit towards itself and so hides its own residuals, which makes the
sandwich too small. Here each cluster counts by the Newton step that leaving it out would cause. The
degrees of freedom are Satterthwaite's, from the clusters' shares of the information, and not from
their residuals, which say least when the variance is most too small.

A cluster is a subject if there are no others. In a stack, each sample must have as many units, and
as many strata, as the next: `Sampling.of_replicates` sees to that.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from fastgof._data.columns import NO_FLOATS
from fastgof._data.sampling import NO_UNITS, Sampling
from fastgof._engine.stack import SmallStack
from fastgof._engine.variance import variance
from fastgof._kernels.jackknife import add_rows_by_unit, add_shares, row_lengths, row_terms
from fastgof._kernels.jit import Cube, Floats, Ints, Matrix, OutMatrix
from fastgof._kernels.threads import add_up, chunks_of, run, span
from fastgof._model.fits import Fits
from fastgof._model.sandwich import lower_root, roots_of, sandwich_roots, score_variance

_MOST_LEVERAGE = 0.999
_NO_SCORE = 1e-9  # its square, where the information is 1
_MOST_LOST = 0.01  # of a value's variance
_NO_STEPS: Matrix = np.empty((0, 0))


class Errors(NamedTuple):
    """Standard errors with their df. Both are NaN for a value that rests on one cluster."""

    se: Floats
    df: Floats

    def reach(self, z: float) -> Floats:
        """How far an interval reaches, at the level whose normal quantile is z."""
        return np.asarray(-stdtrit(self.df, ndtr(-z)) * self.se)


def jackknife(fits: Fits, sampling: Sampling) -> "Jackknife":
    """It is kept with the fits, for their other tests."""
    if (found := fits.made.get(Jackknife)) is None or found.sampling is not sampling:
        found = fits.made[Jackknife] = Jackknife(fits, sampling)
    return found


class Jackknife:
    """Covariances are held as roots R, with R'R the covariance, and have a line for each sample."""

    roots: Cube  # the corrected covariance
    textbook: Cube  # the sandwich, or the covariance that another library chose
    usual: Cube  # the inverse of the information
    lost: Cube  # the axes, as `_df` takes them, along which one cluster decides the estimate
    leverage: Floats  # of each cluster, or of a subject in each row

    def __init__(self, fits: Fits, sampling: Sampling) -> None:
        self.fits, self.sampling = fits, sampling
        self.usual = fits.on(fits.problem).covariance_roots()
        problem, sizes, given = fits.problem, sampling.strata.sizes, fits.given_root
        self.textbook = sandwich_roots(fits, sampling) if given is None else given[None]
        self.clusters = sizes.reshape(fits.count, -1).sum(axis=1)
        self.design_df = (sizes - 1).clip(0).reshape(fits.count, -1).sum(axis=1)
        # Centring on a stratum's mean costs it one of its clusters.
        self.unit_costs = (sizes / np.maximum(sizes - 1, 1))[sampling.strata.of_unit]
        scores, self.information, bends = lines = np.empty((3, problem.rows))
        self._fill(partial(row_terms, problem.design, problem.response, fits.beta), lines)
        self.lost = np.zeros((fits.count, 0, fits.rank))
        spread = self._of_clusters(scores) if sampling.strata.is_clustered else self._of_subjects()
        # The jackknife's own factor, which leaves the variance of a balanced mean as it was.
        spread *= ((1 - 1 / self.clusters) ** 2)[:, None, None]
        # The link's curvature biases estimates away from 0, so that is counted as error too.
        pull = self._totals(bends * self._lengths(self.textbook) / 2, NO_UNITS)
        self.roots = roots_of(spread + pull[:, None] * pull[..., None], self._inverse)

    def errors(self, directions: Matrix) -> Errors:
        """Of each sample's `beta @ directions.T`."""
        scale = np.abs(directions).max(axis=1, initial=0.0).clip(1e-300)
        lines = (directions / scale[:, None]).T
        usual = self.usual @ lines
        lengths = np.linalg.norm(usual, axis=1)
        axes = (usual / lengths[:, None].clip(1e-300)).swapaxes(1, 2)
        df = self._df(axes, len(directions)) + 0 * scale  # NaN for an aliased term
        return Errors(scale * np.linalg.norm(self.roots @ lines, axis=1) + 0 * df, df)

    def joint_df(self, directions: Matrix) -> Floats:
        """For a test of all these directions at once."""
        return self._df(np.linalg.qr(self.usual @ directions.T).Q.swapaxes(1, 2), 1)[:, 0]

    def of_predictions(self, variances: Callable[[Cube], Floats]) -> Errors:
        """From a function that gives the predictions' variances under any covariance.

        Exact df would take a pass for each prediction. In their place, a cluster's share of a
        prediction's information is taken to be its leverage, which is about the most it can be.
        """
        usual = variances(self.usual)
        with np.errstate(all="ignore"):
            df = np.fmin(usual / variances(self._crowding), self._most_df).clip(1)
        if self.lost.size:
            df[variances(lower_root(self.lost @ self.usual)) > _MOST_LOST * usual] = np.nan
        return Errors(np.sqrt(variances(self.roots)) + 0 * df, df)

    @cached_property
    def _most_df(self) -> Floats:
        """The design's; or 2m, as a count of m has, if an outcome fills only m clusters."""
        (strata, units, *_), problem = self.sampling, self.fits.problem
        if not strata.is_clustered:
            return np.asarray(self.design_df)
        outcomes = problem.events, problem.trials - problem.events
        held = np.array([np.bincount(units, own, strata.of_unit.size) for own in outcomes])
        held = held.reshape(2, self.fits.count, -1)
        effective = held.sum(axis=2) ** 2 / np.square(held).sum(axis=2).clip(1e-300)
        return np.asarray(np.minimum(self.design_df, 2 * effective.min(axis=0)))

    @cached_property
    def _inverse(self) -> Cube:
        return np.asarray(self.usual.swapaxes(1, 2) @ self.usual)

    @cached_property
    def _subject_shares(self) -> Floats:
        """The share of its row that one subject is."""
        trials, each = self.fits.problem.trials, self.sampling.each
        return np.divide(each if each.size else 1, trials, np.zeros(trials.size), where=trials > 0)

    def _of_subjects(self) -> Cube:
        leverage = self._lengths(self.usual) * self.information * self._subject_shares
        self.leverage = leverage.clip(0, _MOST_LEVERAGE)
        return score_variance(self.fits, self.sampling, 1 / (1 - self.leverage))

    def _of_clusters(self, scores: Floats) -> Cube:
        """A cluster with score z and matrix of leverage H counts as z + Hz + HHz + ...

        That series is summed as a geometric one, which needs no matrix for each cluster, and is
        exact where a cluster's rows are alike.
        """
        shape, units = (self.fits.count, -1, self.fits.rank), self.sampling.units
        own = self._totals(scores, units).reshape(shape)
        steps = own @ self._inverse
        hidden = self._totals(self.information, units, steps.reshape(-1, shape[2])).reshape(shape)
        first = np.einsum("sck,sck->sc", hidden, steps)
        second = np.einsum("sck,sck->sc", hidden, hidden @ self._inverse)
        self.leverage = (second / first.clip(1e-300)).clip(0, _MOST_LEVERAGE).ravel()
        self._find_lost(own)
        totals = (own + hidden / (1 - self.leverage.reshape(len(own), -1, 1))).reshape(-1, shape[2])
        size = len(totals)
        bounds = np.arange(0, size + 1, own.shape[1])
        stack = SmallStack((np.zeros(size, np.uint8), NO_FLOATS, np.zeros(size), bounds))
        stack.sampling = Sampling(self.sampling.strata, np.arange(size))
        spread = variance(stack, lambda piece: (NO_UNITS, totals[piece.at]), shape[2]).cov
        return spread + self._between_strata(totals)

    def _between_strata(self, totals: Matrix) -> Cube:
        """A term for each stratum of two gives its clusters a leverage of a half, and equal scores.

        Centring then removes all of their variance, so a share of it is put back.
        """
        of_unit, sizes, fractions, _ = self.sampling.strata
        sums = np.array([np.bincount(of_unit, line, sizes.size) for line in totals.T]).T
        shares = 2 * (np.bincount(of_unit, self.leverage, sizes.size) / sizes.clip(1)) ** 2
        lines = sums * np.sqrt(shares * (1 - fractions) / sizes.clip(1))[:, None]
        lines = lines.reshape(self.fits.count, -1, self.fits.rank)
        return np.asarray(lines.swapaxes(1, 2) @ lines)

    def _find_lost(self, scores: Cube) -> None:
        """The directions in which no cluster has a score, as where a level lies in one cluster.

        With more terms than clusters there must be some, and those tell nothing.
        """
        squares = self.usual @ (scores.swapaxes(1, 2) @ scores) @ self.usual.swapaxes(1, 2)
        values, vectors = np.linalg.eigh(squares)
        unsolved = np.square(self.usual @ scores.sum(axis=1)[..., None]).sum(axis=1)
        is_lost = values < _NO_SCORE + unsolved  # another library may have stopped early
        is_lost &= ((~is_lost).sum(axis=1) < self.clusters - 1)[:, None]
        if is_lost.any():
            self.lost = is_lost[..., None] * vectors.swapaxes(1, 2)

    def _df(self, axes: Cube, width: int) -> Matrix:
        """For each axis, or for all at once. They have length 1 where the information is 1."""
        design, (strata, units, *_) = self.fits.problem.design, self.sampling
        factors = self.information
        if not strata.is_clustered:  # each subject's share is squared as it is added to its stratum
            factors = factors * factors * self._subject_shares
        directions, is_squared = np.ascontiguousarray(axes @ self.usual), not strata.is_clustered
        add = partial(add_shares, design, directions, factors, units, is_squared)
        shares = self._tally(add, (strata.of_unit.size, width))
        squares = (shares if is_squared else shares**2) * self.unit_costs[:, None]

        def by_column(lines: Cube) -> Matrix:
            lengths = np.square(lines).sum(axis=2)
            return np.asarray(lengths.reshape(len(axes), width, -1).sum(axis=2))

        with np.errstate(all="ignore"):
            df = by_column(axes) ** 2 / squares.reshape(len(axes), -1, width).sum(axis=1)
        df = np.fmin(df, self._most_df[:, None]).clip(1)
        return np.where(by_column(axes @ self.lost.swapaxes(1, 2)) <= _MOST_LOST, df, np.nan)

    @cached_property
    def _crowding(self) -> Cube:
        """Like `usual`, with each row's information counted by its cluster's leverage."""
        problem, units = self.fits.problem, self.sampling.units
        leverage = self.leverage[units] if self.sampling.strata.is_clustered else self.leverage
        trials = problem.trials * leverage * self.unit_costs[units if units.size else 0]
        sums = self.fits.on(replace(problem, counts=np.stack([0 * trials, trials]))).sums()
        return roots_of(sums[:, :-1, :-1], self._inverse)

    def _lengths(self, roots: Cube) -> Floats:
        """The variance of each row's linear predictor."""
        design, lengths = self.fits.problem.design, np.empty(self.fits.problem.rows)
        self._fill(partial(row_lengths, design, np.ascontiguousarray(roots)), lengths)
        return lengths

    def _totals(self, factors: Floats, units: Ints, steps: Matrix = _NO_STEPS) -> Matrix:
        count = self.sampling.strata.of_unit.size if units.size else self.fits.count
        add = partial(add_rows_by_unit, self.fits.problem.design, factors, units, steps)
        return self._tally(add, (count, self.fits.rank))

    def _fill(self, fill: Callable[[Ints, Any], None], out: Any) -> None:
        problem = self.fits.problem
        run(lambda bounds: fill(bounds, out), self._parts(slice(0, problem.rows)), problem.threads)

    def _tally(self, add: Callable[[Ints, OutMatrix], None], shape: tuple[int, int]) -> Matrix:
        def of_run(rows: slice) -> OutMatrix:
            table = np.zeros(shape)
            for bounds in self._parts(rows):
                add(bounds, table)
            return table

        # Each run of rows fills a table of its own, so a large table allows only two.
        rows, threads = self.fits.problem.rows, self.fits.problem.threads
        size = max(self.fits.problem.chunk_rows(self.fits.rank), min(16 * shape[0], rows // 2 + 1))
        return np.asarray(add_up(of_run, rows, threads, size if self.fits.count == 1 else rows))

    def _parts(self, rows: slice) -> list[Ints]:
        """The bounds for each call of a kernel."""
        if self.fits.count > 1:
            return [self.fits.bounds]
        size = self.fits.problem.chunk_rows(self.fits.rank)
        return [span(part) for part in chunks_of(rows, size)]
