"""A model for each segment. The regular ones are fitted as a stack, and the rest one by one."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from fastgof._batch.plan import Plan
from fastgof._batch.table import lines_of
from fastgof._data.columns import NO_FLOATS
from fastgof._engine.large import LargeStack
from fastgof._engine.shards import Shard, Shards, as_checked, select
from fastgof._engine.stack import SmallStack, Stack
from fastgof._errors import InputError, listed
from fastgof._kernels.jit import Ints, Matrix
from fastgof._kernels.newton import CONVERGED
from fastgof._kernels.scan import Totals
from fastgof._kernels.threads import run
from fastgof._measures.measure import Columns, Figures, Measure, finish_all, joined, sums_of
from fastgof._model.aliases import confounded
from fastgof._model.conditioning import independent
from fastgof._model.fits import Fits, WholeFit, fit_regular
from fastgof._model.maximum import check_both_outcomes, maximum
from fastgof._model.separation import SeparationError, separating_alone
from fastgof._model.shard_fits import Layout, fit_shards
from fastgof._model.solve import Solutions

_NAMED = 3  # terms, in a status


class _Fitted(NamedTuple):
    """Some segments that have a fit."""

    positions: Ints
    coef: Matrix
    se: Matrix
    totals: Totals
    sums: list[Any]


def lines_of_fits(plan: Plan, rows: Shard, runs: list[Ints], large_rows: int) -> Columns:
    """The lines of the segments that `runs` mark out. One of over `large_rows` is a run alone."""
    layout, measures = plan.layout, plan.chosen()
    starts = np.concatenate([bounds[:-1] for bounds in runs])
    weights = rows.get("weights")
    lines: Columns = {
        "n": np.diff(np.r_[starts, runs[-1][-1]])
        if weights is None
        else np.add.reduceat(weights, starts),
        "events": np.add.reduceat(rows["y"] * (1.0 if weights is None else weights), starts),
        "status": np.full(starts.size, "ok", object),
    }

    def measured(fits: Fits, positions: Ints) -> _Fitted:
        stack = _stack(fits, large_rows)
        sums = sums_of([*measures.values()], stack)
        return _Fitted(positions, *_estimates(fits), stack.totals(), sums)

    def fit_run(bounds: Ints) -> list[_Fitted]:
        first, found = int(starts.searchsorted(bounds[0])), []
        own, bounds = select(rows, slice(bounds[0], bounds[-1])), bounds - bounds[0]
        regular = np.zeros(bounds.size - 1, np.bool_)
        if bounds[1] <= large_rows:
            fits = fit_regular(layout.conditioned(layout.problem(own))[0], bounds, layout.intercept)
            if (regular := fits.solutions.status == CONVERGED).any():
                found.append(measured(fits.only(regular), first + np.flatnonzero(regular)))
        for s in np.flatnonzero(~regular).tolist():
            try:
                fit = _fit_alone(layout, select(own, slice(*bounds[s : s + 2])), plan.threads)
            except InputError as error:
                lines["status"][first + s] = _why_no_fit(error, lines["events"][first + s])
            else:
                found.append(measured(fit, np.array([first + s])))
        return found

    small = [bounds for bounds in runs if bounds[1] - bounds[0] <= large_rows]
    large = [fit_run(bounds) for bounds in runs if bounds[1] - bounds[0] > large_rows]
    if fitted := [item for found in run(fit_run, small, plan.threads) + large for item in found]:
        positions, coef, se, totals, sums = zip(*fitted, strict=True)
        figures = finish_all([*measures.values()], sums)
        own = lines_of(joined(totals), zip(measures, measures.values(), figures, strict=True))
        for heading, values in _with_estimates(own, plan, joined(coef), joined(se)).items():
            blank = np.full(starts.size, None if values.dtype == object else np.nan)
            lines.setdefault(heading, blank)[joined(positions)] = values
    return lines


def lines_of_sharded_fit(plan: Plan, shards: Shards, size: int, within_memory: Any) -> Columns:
    """The line of one segment that is larger than a part."""
    try:
        fit = fit_shards(shards, plan.layout, size, plan.part_rows, plan.threads)
    except InputError as error:
        n, events = shards.total(functools.partial(_totals, plan.layout))[:, None]
        status = _why_no_fit(error, events[0]) if n[0] else "no subjects"
        return {"n": n, "events": events, "status": np.array([status], object)}
    with ExitStack() as cleanup:
        stack = fit.stack(size, cleanup)
        found: Iterator[tuple[str, Measure, Figures]] = (
            (name, measure, within_memory(measure, stack))
            for name, measure in plan.chosen().items()
        )
        return _with_estimates(lines_of(stack.totals(), found), plan, *_estimates(fit))


def _totals(layout: Layout, rows: Shard) -> Any:
    return np.array(layout.problem(rows).totals)


def _fit_alone(layout: Layout, rows: Shard, threads: int | None) -> WholeFit:
    """As `fit` would, with its care over aliased columns and separation."""
    problem, covariates = layout.conditioned(layout.problem(rows, threads))
    check_both_outcomes(*problem.totals)
    if alone := separating_alone(problem, layout.intercept):
        raise SeparationError(tuple(layout.names[c] for c in alone))
    problem = independent(problem, covariates)
    return WholeFit(problem, Solutions.of(maximum(problem, layout.names)), layout.intercept)


def _why_no_fit(error: InputError, events: float) -> str:
    if isinstance(error, SeparationError):
        return f"no fit: separation by {listed(error.terms, _NAMED)}"
    if error.code == "one_outcome":
        return f"no fit: no {'non-events' if events else 'events'}"
    if error.code == "not_converged":
        return "no fit: it did not converge"
    raise error


def _stack(fits: Fits, large_rows: int) -> Stack:
    problem, p = fits.problem, fits.probabilities()
    weights = problem.trials if problem.counts.size else NO_FLOATS
    stack: Stack = SmallStack((problem.y, weights, p, fits.bounds))
    if fits.bounds[1] > large_rows:
        stack = LargeStack(
            as_checked({"y": problem.y, "weights": weights, "p": p}, problem.threads)
        )
    stack.fits = fits
    return stack


def _estimates(fits: Fits) -> tuple[Matrix, Matrix]:
    """Coefficients and standard errors; NaN for those that would not mean what others' do."""
    mapping = fits.outline.to_terms()
    mapping[:, confounded(fits)] = np.nan
    mapping = mapping[:, int(not fits.intercept) :]
    roots = fits.covariance_roots() @ mapping
    coef = fits.beta @ mapping if fits.rank else np.full((fits.count, mapping.shape[1]), np.nan)
    return coef, np.hypot.reduce(roots, axis=1, initial=0.0) + 0 * coef


def _with_estimates(lines: Columns, plan: Plan, coef: Matrix, se: Matrix) -> Columns:
    assert plan.model
    terms, status = np.array(plan.model.terms, object), lines["status"]
    for s in np.flatnonzero(np.isnan(coef).any(axis=1)).tolist():
        lacking = f"not estimable: {listed(terms[np.isnan(coef[s])], _NAMED)}"
        status[s] = lacking if status[s] == "ok" else f"{lacking}; {status[s]}"
    values = np.stack([coef.T, se.T], axis=1).reshape(-1, len(coef))
    return lines | dict(zip(plan.estimates, values, strict=True))
