"""Profile-likelihood limits for a coefficient."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastgof._kernels.jit import Floats
from fastgof._model.firth import highest_along, penalised_loglik
from fastgof._model.problem import Problem
from fastgof._model.solve import Solution, solve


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

    def deviance(move: float) -> float:
        start = best.beta + move / se * ridge
        if firth:
            drop = penalised_loglik(best) - highest_along(problem, start, free)
        else:
            held = replace(problem, basis=basis, offset=problem.linear_predictor(start))
            drop = best.loglik - solve(held, np.zeros(len(free))).loglik
        return max(0.0, 2 * drop)

    return deviance
