"""The Hosmer-Lemeshow p-value by parametric bootstrap: redraw the outcomes, refit and regroup."""

import math
from typing import NamedTuple

import numpy as np

from fastgof._data.outcomes import NO_BYTES
from fastgof._engine.stack import EvenStack
from fastgof._kernels.jit import Floats, Ints, OutMatrix
from fastgof._kernels.replicates import FITTED, refit_room, refit_sample, run_resamples
from fastgof._kernels.rules import TableSums, sum_tables
from fastgof._kernels.stacks import Field, Rows
from fastgof._kernels.threads import chunks, run
from fastgof._model.fits import Fits, WholeFit, as_rows
from fastgof._model.refitting import Room, Start, fitted_rows, samples_per_stack


class Drawn(NamedTuple):
    pvalue: Field
    mc_se: Field
    is_drawn: Field
    usable: Field  # of a bootstrap's resamples
    exceeded: Field


def bootstrap_pvalues(
    fits: Fits,
    statistics: Floats,
    grouping: tuple[Ints, int],
    resamples: int,
    seeds: list[np.uint64],
    out: OutMatrix,
) -> None:
    """Write each sample's `Drawn`, for its number of groups and a rule.

    Resamples with no finite estimate are left out, as the data at hand did have one.
    """
    for s, seed in enumerate(seeds):
        drawn = _statistics(fits.at(s), int(grouping[0][s]), grouping[1], resamples, seed)
        # The margin counts a resample that repeats the observed table, whatever its rounding.
        exceeded = np.count_nonzero(drawn >= statistics[s] * (1 - 1e-6) - 1e-9)
        pvalue = (exceeded + 1) / (drawn.size + 1)
        error = math.sqrt(pvalue * (1 - pvalue) / max(drawn.size, 1))
        out[:, s] = Drawn(pvalue, error, True, drawn.size, exceeded)


def bootstrap_notes(drawn: Drawn, resamples: int) -> list[str]:
    notes, lost = [], resamples - int(drawn.usable[0])
    if lost:
        notes.append(f"{lost:,} of {resamples:,} resamples had no finite estimate.")
    if not drawn.exceeded[0]:
        notes.append("No resample reached C, so the p-value may be far smaller; raise n_resamples.")
    return notes


def _statistics(fit: WholeFit, groups: int, rule: int, resamples: int, seed: np.uint64) -> Floats:
    problem, chances, n = fit.problem, fit.probabilities(), fit.problem.rows
    start = Start.near(problem, fit.solutions.at(0))
    method = start.method(n, problem.offset.size > 0, groups)
    memory = Room()

    def of_rows(part: slice) -> Rows:
        drawn, search = (
            memory.stack(part.stop - part.start, n),
            start.search(part.stop - part.start),
        )
        run_resamples(
            (problem.design, problem.offset), chances, seed, part.start, method, search[:], drawn
        )
        return fitted_rows(drawn)

    def of_counts(part: slice) -> Rows:
        search, trials, found = start.search(part.stop - part.start), problem.trials, []
        room = refit_room(problem.rank)
        for s, index in enumerate(range(part.start, part.stop)):
            rng, p = np.random.default_rng([int(seed), index]), np.empty(n)
            counts = np.stack([rng.binomial(trials.astype(np.int64), chances), trials])
            response = NO_BYTES, counts, problem.offset
            if (
                refit_sample(
                    problem.design, response, (0, n), chances, method, search[:], s, room, p
                )
                == FITTED
            ):
                found.append([*counts, p])
        events, trials, p = np.concatenate([np.empty((3, 0)), *found], axis=1)
        return as_rows(events, trials, p, np.arange(0, p.size + 1, n))

    def statistics(part: slice) -> Floats:
        rows = (of_counts if problem.counts.size else of_rows)(part)
        if not rows[0].size:
            return np.empty(0)
        found: Floats = TableSums(
            *sum_tables(EvenStack(rows).groups(groups, rule).tables)
        ).statistic
        return found

    parts = chunks(
        resamples, min(samples_per_stack(n * (1 + problem.rank // 8)), 1 + resamples // 8)
    )
    return np.concatenate(run(statistics, parts, problem.threads))
