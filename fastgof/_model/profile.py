"""Profile-likelihood limits for a coefficient."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastgof._kernels.jit import Floats
from fastgof._model.firth import converged, highest_along, penalised_loglik
from fastgof._model.problem import Problem
from fastgof._model.solve import Solution, solve

_SLIGHT_BEND, _FAR = 0.5, 3  # in standard errors
_FEW_PER_TERM, _FEW_CELLS = 3, 400


def profile_reach(problem: Problem, best: Solution, term: Floats, firth: bool, z: float) -> float:
    """How far `beta @ term` moves before the signed root of the profile deviance is `z`."""
    from scipy.optimize import brentq

    deviance = profile_deviance(problem, best, term, firth)
    step = math.copysign(np.linalg.norm(best.covariance_root() @ term), z)  # a standard error

    @functools.cache
    def shortfall(steps: float) -> float:
        return math.sqrt(deviance(steps * step)) - abs(z)

    inner, outer = 0.0, abs(z)
    while (gap := shortfall(outer)) < 0:
        inner, outer = outer, outer - 2 * gap * outer / abs(z) + 1e-3
        if outer > 1e6:
            return math.copysign(math.inf, z)
    steps: float = brentq(lambda at: shortfall(at) if at else -abs(z), inner, outer, xtol=1e-9)
    return steps * step


def profile_deviance(
    problem: Problem, best: Solution, term: Floats, firth: bool
) -> Callable[[float], float]:
    """The least rise in deviance, as a function of how far `beta @ term` is moved."""
    root = best.covariance_root()
    se = float(np.linalg.norm(root @ term))
    ridge = root.T @ (root @ term / se)  # one standard error along the ridge
    free = np.linalg.svd(term[None])[2][1:]  # the directions that leave the term alone
    basis = np.ascontiguousarray(free @ problem.basis)

    top = penalised_loglik(best) if firth else best.loglik
    n, events = problem.totals
    is_sparse = min(events, n - events) < _FEW_PER_TERM * problem.rank
    # Firth's penalty can then make several peaks, and a small sample can afford to look for them.
    looks_around = firth and is_sparse and problem.rows * problem.rank <= _FEW_CELLS
    bend = np.zeros(len(ridge))  # of the ridge, for a squared standard error, as last seen

    def peak_near(start: Floats) -> Solution:
        if firth:
            found = highest_along(problem, start, free)
        else:
            held = replace(problem, basis=basis, offset=problem.linear_predictor(start))
            found = solve(held, np.zeros(len(free)))
        return found._replace(beta=start + found.beta @ free)

    def deviance(move: float) -> float:
        steps = move / se
        straight, curve = best.beta + steps * ridge, steps**2 * bend
        starts = [straight + curve]
        if np.linalg.norm(curve @ best.information_root()) > _SLIGHT_BEND:
            starts.append(straight)
        if looks_around:
            across = np.linalg.qr(best.information_root().T @ free.T).R
            sides = _FAR * np.linalg.solve(across.T, free)
            starts += [*(starts[0] + sides), *(starts[0] - sides)]
        peak = max(map(peak_near, starts), key=lambda found: found.loglik)
        bend[:] = (peak.beta - straight) / (steps**2 or 1)
        return max(0.0, 2 * (top - (converged(peak) if firth else peak).loglik))

    return deviance
