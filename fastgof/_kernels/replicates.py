"""Drawing replicates and resamples, and fitting each while its rows are in cache."""

import math

import numpy as np

from fastgof._kernels.elementary import expit_in_place
from fastgof._kernels.interpreter import run_program
from fastgof._kernels.jit import (
    Bytes,
    Floats,
    IntMatrix,
    Matrix,
    OutBytes,
    OutFloats,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.links import OBSERVED
from fastgof._kernels.logistic import Design, Response, add_rows, combine_rows, new_scratch
from fastgof._kernels.newton import CONVERGED, MAX_STEPS, RUNNING, TRUST, Search, newton_step
from fastgof._kernels.random import random_bits, uniform

# How a fit ended. An UNDECIDED one is left to the slower, thorough `fit`.
FITTED, ONE_OUTCOME, SEPARATED, UNDECIDED = range(4)

# Code, registers and source rows. The program ends the frame with the model's columns, the offset
# if there is one, the true probability and the outcome.
Recipe = tuple[IntMatrix, OutMatrix, Matrix]
# What turns a sample's mean residuals into a step from the start, and a tolerance for the last.
Method = tuple[Matrix, float]
# A stack's outcomes and fitted probabilities, and how each sample's fit ended.
Drawn = tuple[OutBytes, OutFloats, OutBytes]


@kernel
def replicate_seed(seed: np.uint64, index: int, training: bool) -> np.uint64:
    """The seed of one replicate's data, or of the separate sample that its model is fitted to."""
    return random_bits(seed, 2 * index + training)


@kernel(reorder=True)
def _guess(
    design: Design, y: Bytes, chances: Floats, first: int, gain: Matrix, beta: OutFloats
) -> None:
    """Add a scoring step to `beta`. It needs no exponentials, as the true `chances` serve."""
    (columns, centre, _, _), n = design, y.size
    total = 0.0
    for i in range(n):
        total += y[i] - chances[i]
    for a in range(beta.size):
        beta[a] += gain[a, 0] * total / n
    for c in range(centre.size):
        total = 0.0
        for i in range(n):
            total += (y[i] - chances[i]) * (columns[c, np.uint64(first + i)] - centre[c])
        for a in range(beta.size):
            beta[a] += gain[a, c + 1] * total / n


@inline
def _splits(x: Floats, y: Bytes) -> bool:
    """Whether some threshold on `x` has no event on one side and nothing else on the other."""
    low0 = low1 = math.inf
    high0 = high1 = -math.inf
    for i in range(x.size):
        if y[i]:
            low1, high1 = min(low1, x[i]), max(high1, x[i])
        else:
            low0, high0 = min(low0, x[i]), max(high0, x[i])
    return (high0 <= low1 and low0 < high1) or (high1 <= low0 and low1 < high0)


@kernel
def refit_room(rank: int) -> tuple[OutMatrix, OutFloats]:
    """For `add_rows` and for Newton's step. Made once, it spares each fit any allocation."""
    return new_scratch(2 * rank + 3), np.empty(rank)


@kernel
def refit_sample(
    design: Design,
    response: Response,
    rows: tuple[int, int],
    chances: Floats,
    method: Method,
    search: Search,
    s: int,
    room: tuple[OutMatrix, OutFloats],
    p: OutFloats,
) -> int:
    """Fit sample s if it is RUNNING, write its probabilities at `rows`, and say how it ended."""
    (columns, centre, basis, link), (y, _, offset), (start, stop) = design, response, rows
    (gain, tolerance), (scratch, step), outcomes = method, room, y[start:stop]
    status, beta, best, sums = search[0][s] + 0, search[1][s], search[2][s], search[3][s]
    if status == RUNNING and outcomes.size:
        events = 0
        for i in range(outcomes.size):
            events += outcomes[i]
        if not 0 < events < outcomes.size:
            return ONE_OUTCOME
        _guess(design, outcomes, chances, start, gain, beta)
    searched = columns, centre, basis, link | OBSERVED
    for _step in range(MAX_STEPS):
        if status != RUNNING:
            break
        for a in range(len(sums)):
            for b in range(a + 1):
                sums[a, b] = 0.0
        add_rows(searched, response, beta, (start, stop, 1), scratch, sums)
        status, best = newton_step(sums, beta, step, best, tolerance, TRUST)
    search[0][s], search[2][s] = status, best
    if status == CONVERGED:
        combine_rows(design, offset, beta, start, scratch, p[start:stop])
        expit_in_place(p[start:stop])
        return FITTED
    # Failures with a plain cause are told apart here, as they can be common.
    if -0.4 < best <= 0 and not offset.size:  # so each row is on its own side of 0, under any link
        return SEPARATED
    for c in range(len(columns) if basis[0, 0] and outcomes.size else 0):
        if _splits(columns[c][start:stop], outcomes):
            return SEPARATED
    return UNDECIDED


@kernel
def run_replicates(
    recipe: Recipe,
    seeds: tuple[np.uint64, int, bool],
    frame: OutMatrix,
    model: tuple[Design, Floats],
    method: Method,
    search: Search,
    out: Drawn,
) -> None:
    """Draw and fit replicates. `seeds` are the arguments of the first one's `replicate_seed`.

    `model` is a design and offset that lie in `frame`. If that has room for only one replicate,
    each takes the place of the last.
    """
    (code, registers, source), (design, offset), (all_y, all_p, endings) = recipe, model, out
    n, last = all_y.size // endings.size, len(frame) - 1
    room = refit_room(len(design[2]))
    for r in range(endings.size):
        at = r * n % frame.shape[1]
        seed = replicate_seed(seeds[0], seeds[1] + r, seeds[2])
        run_program(code, registers, source, seed, frame, at, (0, n))
        y, drawn, wild = all_y[r * n :], frame[last][at:], 0
        for i in range(n):
            y[i] = drawn[i] > 0
            wild += drawn[i] != drawn[i]  # as it is if its probability is undefined
        for line in range(last - 1):
            values = frame[line][at:]
            for i in range(n):
                wild += not abs(values[i]) < math.inf
        endings[r], chances, shift = UNDECIDED, frame[last - 1][at:], r * n - at
        if not wild:
            response = all_y[shift:], design[0][:0], offset
            endings[r] = refit_sample(
                design, response, (at, at + n), chances, method, search, r, room, all_p[shift:]
            )


@kernel
def run_resamples(
    model: tuple[Design, Floats],
    chances: Floats,
    seed: np.uint64,
    first: int,
    method: Method,
    search: Search,
    out: Drawn,
) -> None:
    """Redraw 0/1 outcomes from a model's own probabilities, and refit it to each resample."""
    (design, offset), (all_y, all_p, endings), n = model, out, chances.size
    room = refit_room(len(design[2]))
    for r in range(endings.size):
        stream, y = replicate_seed(seed, first + r, False), all_y[r * n :]
        for i in range(n):
            y[i] = uniform(stream, i) < chances[i]
        response = y, design[0][:0], offset
        endings[r] = refit_sample(
            design, response, (0, n), chances, method, search, r, room, all_p[r * n :]
        )
