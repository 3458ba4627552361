"""Tables of groups by classes: Pearson's statistic, and its p-value where cells are sparse."""

import math
from typing import Any

import numpy as np
from scipy.special import softmax

from fastgof._kernels.jit import Matrix
from fastgof._kernels.sparse import MAX_DRAWS

_ENOUGH = 100  # exceedances, which hold the error to a tenth of p
_CELLS_AT_ONCE = 1 << 21
_LEAST_SHARE = 1e-12
_MOST_STEPS = 12


def pearson(observed: Any, expected: Any) -> Any:
    """Of each table. A cell that expects nothing adds 0 if it is empty, and is infinite if not."""
    with np.errstate(all="ignore"):
        terms = np.where(observed == expected, 0.0, np.square(observed - expected) / expected)
    return terms.sum(axis=(-2, -1))


def fitted_directions(expected: Matrix, ordinal: bool, *, slopes: bool) -> Any:
    """What a fit is free to add to each cell's log probability, by group, class and parameter.

    Each class but the first has a level and a slope on the groups' scores. Ordered classes share
    one slope. So a refit costs a table the degrees of freedom that the model cost the test.
    """
    shares = np.maximum(expected / expected.sum(axis=1, keepdims=True), _LEAST_SHARE)
    (groups, count), ranks = shares.shape, np.arange(shares.shape[1])
    if ordinal:
        trend = np.log(shares @ ranks / (shares @ ranks[::-1]))
    else:
        trend = np.log(shares[:, 1:].sum(axis=1) / shares[:, 0])
    trend = (trend - trend.mean()) / (np.ptp(trend) or 1)
    levels = np.broadcast_to(np.eye(count)[:, 1:], (groups, count, count - 1))
    tilts = trend[:, None, None] * ((ranks / ranks[-1])[:, None] if ordinal else levels)
    return np.concatenate([levels, tilts], axis=2) if slopes else levels


def simulated_pvalue(
    observed: Matrix, expected: Matrix, directions: Any, seed: np.uint64
) -> tuple[float, float]:
    """From multinomial tables, refitted along any `directions`. Its error is NaN for a bound."""
    statistic, sizes = pearson(observed, expected), observed.sum(axis=1).astype(np.int64)
    if statistic == math.inf:
        return 0.0, 0.0
    shares = expected / expected.sum(axis=1, keepdims=True)
    # Seeded by the table too, so that tables do not share their errors.
    rng = np.random.default_rng([int(seed), *map(int, observed.ravel())])
    most = max(1, _CELLS_AT_ONCE // (expected if directions is None else directions).size)
    draws = exceeded = 0
    while draws < MAX_DRAWS and exceeded < _ENOUGH:
        count = min(max(draws, 250), most, MAX_DRAWS - draws)
        tables = rng.multinomial(sizes, shares, (count, sizes.size))
        fitted = shares if directions is None else refitted_shares(tables, shares, directions)
        drawn = pearson(tables, sizes[:, None] * fitted)
        draws, exceeded = draws + count, exceeded + int((drawn >= statistic * (1 - 1e-9)).sum())
    pvalue = (exceeded + 1) / (draws + 1)
    return pvalue, math.sqrt(pvalue * (1 - pvalue) / draws) if exceeded else math.nan


def refitted_shares(tables: Any, shares: Matrix, directions: Any) -> Any:
    """Newton's method on all the tables at once. Steps are bounded, as some are separated."""
    sizes, flat = tables[0].sum(axis=1)[:, None], directions.reshape(shares.size, -1)
    with np.errstate(divide="ignore"):
        logs = np.tile(np.log(shares), (len(tables), 1, 1))
    waiting, ridge = np.arange(len(tables)), 1e-10 * sizes.sum() * np.eye(flat.shape[1])
    for _ in range(_MOST_STEPS):
        fitted = softmax(logs[waiting], axis=2)
        means = (fitted.swapaxes(0, 1) @ directions).swapaxes(0, 1)
        counts = (sizes * fitted).reshape(len(waiting), -1)
        information = (flat.T * counts[:, None]) @ flat - (sizes * means).swapaxes(1, 2) @ means
        score = (tables[waiting].reshape(counts.shape) - counts) @ flat
        step = np.linalg.solve(information + ridge, score[..., None])[..., 0]
        moves = step @ flat.T
        moves /= np.maximum(1, np.abs(moves).max(axis=1, keepdims=True) / 2)
        logs[waiting] += moves.reshape(fitted.shape)
        if not (waiting := waiting[(step * score).sum(axis=1) > 1e-2]).size:
            break
    return softmax(logs, axis=2)
