"""One fit to rows in shards: each Newton step, and each test of the model, is a pass over them."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._data.covariates import Covariates
from fastgof._data.outcomes import NO_BYTES
from fastgof._engine.large import ShardedStack
from fastgof._engine.shards import Shard, Shards, join, select, size_of
from fastgof._engine.stack import once
from fastgof._errors import InputError, Option
from fastgof._kernels.jit import Cube, Floats, Ints, Matrix
from fastgof._kernels.newton import CONVERGED
from fastgof._model.conditioning import independent, mean_products, standard_basis
from fastgof._model.estimates import probabilities
from fastgof._model.fits import Fits, WholeFit
from fastgof._model.maximum import NOT_CONVERGED, check_both_outcomes
from fastgof._model.patterns import Patterns, pool_patterns
from fastgof._model.problem import NO_COUNTS, Problem
from fastgof._model.separation import (
    SeparationError,
    involved,
    objectors,
    pull_of,
    separating_among,
)
from fastgof._model.solve import (
    Solutions,
    evaluate_sums,
    maximise,
    null_start,
    solve,
    tolerance_for,
)

_SAMPLE_ROWS = 1 << 18


class Layout(NamedTuple):
    """A model whose columns a shard holds as "p0", "p1" and so on, and then any offset."""

    names: tuple[str, ...]
    has_offset: bool
    intercept: bool
    link: int

    def problem(self, rows: Shard, threads: int | None = 1) -> Problem:
        """With the columns as they are; `conditioned` centres and scales them."""
        k, y, weights = len(self.names), rows["y"], rows.get("weights")
        columns = np.array([rows[f"p{j}"] for j in range(k)]).reshape(k, y.size)
        counts = NO_COUNTS if weights is None else np.stack([weights * y, weights])
        offset = rows[f"p{k}"] if self.has_offset else NO_FLOATS
        return Problem(columns, NO_FLOATS, NO_COUNTS, y, counts, offset, threads, self.link)

    def conditioned(self, problem: Problem, ranges: Any = None) -> tuple[Problem, Covariates]:
        low, high = ranges or (problem.columns.min(axis=1), problem.columns.max(axis=1))
        covariates = Covariates(self.names, problem.columns, low, high)
        centre, basis = standard_basis(covariates, self.intercept)
        return replace(problem, centre=centre, basis=basis), covariates


def needs_rows(what: str = "this") -> InputError:
    return InputError(
        f"{what} needs all the rows in memory, and the model was fitted to more than its limit; "
        "fit it to fewer rows, or with a higher ",
        Option("memory_limit"),
        code="memory",
    )


class ShardFit(Fits):
    """`sample` is the model on a few of the rows, and `room` how many may be in memory at once."""

    def __init__(
        self,
        shards: Shards,
        layout: Layout,
        sample: Problem,
        counts: tuple[float, float],
        room: int,
        solutions: Solutions,
    ) -> None:
        self.shards, self.layout, self.sample = shards, layout, sample
        self.counts, self.room, self.intercept = counts, room, layout.intercept
        self.solutions, self.beta = solutions, solutions.beta
        self.count, self.rank = self.beta.shape
        self.made = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "shards"}

    def __getattr__(self, name: str) -> Any:
        if name != "shards":
            raise AttributeError(name)
        raise InputError(
            "this model's rows were too many to be pickled with it; it can predict, but must be "
            "fitted again to be assessed",
            code="memory",
        )

    @property
    def problem(self) -> Problem:  # type: ignore[override]
        raise needs_rows()

    @property
    def outline(self) -> Problem:
        return self.sample

    def each(self, task: Callable[[Problem], Any]) -> Callable[[Shard], Any]:
        """A function of one shard, which can travel to a worker."""
        model = self.sample.part(slice(0))
        return partial(_on_shard, task, self.layout, model, self.sample.offset.size > 0)

    def add_up(self, kernel: Callable[..., Any], *arguments: Any, width: int = 0) -> Any:
        return self.shards.total(self.each(partial(_sums, kernel, arguments)))

    def totals(self) -> tuple[Floats, Floats]:
        return np.array(self.counts[:1]), np.array(self.counts[1:])

    def covariance_roots(self) -> Cube:
        return self.solutions.at(0).covariance_root()[None]

    def varied(self, outline: Problem) -> "ShardFit":
        return ShardFit(self.shards, self.layout, outline, self.counts, self.room, self.solutions)

    def with_threads(self, threads: int | None) -> "ShardFit":
        return self

    @once
    def pooled(self) -> Patterns:
        found = self.shards.reduce(self.each(_pooled), partial(_pooled_together, self.room // 4))
        if found is None:
            raise needs_rows("a test of so many covariate patterns")
        return Patterns(np.arange(found.rows), replace(found, threads=self.sample.threads))

    @once
    def patterns(self) -> Fits:
        return WholeFit(self.pooled().problem, self.solutions, self.intercept)

    def stack(self, size: int, cleanup: ExitStack) -> ShardedStack:
        """The outcomes with their probabilities, which are worked out once."""
        scored = self.shards.transform(self.each(partial(_scored, self.beta[0])))
        kept = cleanup.enter_context(scored.keep())
        stack = ShardedStack(kept, size, self.room, self.sample.threads, cleanup)
        stack.fits = self
        return stack

    def _refit(self, start: Matrix, *, patient: bool = False) -> Solutions:
        sums_at = self.varied(self.sample.searched).sums_at
        return maximise(sums_at, start, tolerance_for(self.counts[0]), patient=patient)


def fit_shards(
    shards: Shards, layout: Layout, size: int, room: int, threads: int | None
) -> ShardFit:
    """Maximise the likelihood of `size` rows, starting from a fit to a thin slice of them."""
    share = min(_SAMPLE_ROWS, room // 4) / size
    found = [item for item in shards.map(partial(_survey, layout, share)) if item]
    few, lows, highs, totals = zip(*found, strict=True)
    n, events = np.sum(totals, axis=0).tolist()
    check_both_outcomes(n, events)
    ranges = np.min(lows, axis=0), np.max(highs, axis=0)
    sample, covariates = layout.conditioned(layout.problem(join(few), threads), ranges)
    fit = ShardFit(shards, layout, sample, (n, events), room, Solutions.of_nothing(1))

    def moments(model: Problem) -> Matrix:
        unweighted = fit.varied(model.unweighted)
        return mean_products(unweighted.sums_at(np.zeros((1, model.rank)))[0], n)

    fit = fit.varied(sample := independent(sample, covariates, moments))
    rough = solve(sample)
    best = fit._refit((rough.beta if rough.status == CONVERGED else null_start(sample))[None])
    if best.status[0] != CONVERGED:
        _check_separation(fit, covariates)
        if (best := fit._refit(best.beta, patient=True)).status[0] != CONVERGED:
            raise InputError(NOT_CONVERGED, code="not_converged")
    if layout.link:  # standard errors use the expected information
        best = Solutions.of(evaluate_sums(fit.sums_at(best.beta)[0], best.beta[0]))
    return ShardFit(shards, layout, sample, (n, events), room, best)


def _check_separation(fit: ShardFit, covariates: Covariates) -> None:
    def objecting(direction: Floats) -> list[Problem]:
        return fit.shards.map(fit.each(partial(objectors, direction)))

    pull, sample = fit.shards.total(fit.each(pull_of)), fit.sample
    if (direction := separating_among(sample, pull, objecting)) is not None:
        reach = np.maximum(covariates.high - sample.centre, sample.centre - covariates.low)
        columns = involved(sample, direction, reach)
        raise SeparationError(tuple(covariates.names[c] for c in columns))


def _survey(layout: Layout, share: float, rows: Shard) -> tuple[Shard, Any, Any, Any] | None:
    """A share of the rows, each column's range, and the numbers of subjects and of events."""
    if not (size := size_of(rows)):
        return None
    problem = layout.problem(rows)
    picks = np.unique(
        (np.arange(math.ceil(share * size)) * 0.6180339887498949 % 1 * size).astype(int)
    )
    ranges = problem.columns.min(axis=1), problem.columns.max(axis=1)
    return select(rows, picks), *ranges, problem.totals


def _on_shard(
    task: Callable[[Problem], Any], layout: Layout, model: Problem, has_offset: bool, rows: Shard
) -> Any:
    own = layout.problem(rows)
    offset = own.offset if has_offset else NO_FLOATS
    return task(
        replace(own, centre=model.centre, basis=model.basis, link=model.link, offset=offset)
    )


def _sums(kernel: Callable[..., Any], arguments: Any, problem: Problem) -> Any:
    bounds: Ints = np.array((0, problem.rows))
    return kernel(problem.design, problem.response, bounds, *arguments)


def _scored(beta: Floats, problem: Problem) -> Shard:
    rows: Shard = {"y": problem.y, "p": probabilities(problem.log_odds(beta), 1)}
    return rows | {"weights": problem.trials.copy()} if problem.counts.size else rows


def _pooled(problem: Problem) -> Problem:
    return pool_patterns(problem, np.array((0, problem.rows))).problem


def _pooled_together(most: int, first: Problem | None, second: Problem | None) -> Problem | None:
    if first is None or second is None:
        return None
    lines = {
        name: np.concatenate([getattr(first, name), getattr(second, name)], axis=-1)
        for name in ("columns", "counts", "offset")
    }
    both = _pooled(replace(first, y=NO_BYTES, **lines))  # type: ignore[arg-type]
    return both if both.rows <= most else None
