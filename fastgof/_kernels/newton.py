"""Safeguarded Newton steps on the sums that `accumulate` makes."""

import math

from fastgof._kernels.jit import Floats, OutBytes, OutCube, OutFloats, OutMatrix, kernel

RUNNING, CONVERGED, DIVERGING, SINGULAR = range(4)
MAX_STEPS = 100
TRUST = 4.0  # the usual limit on a coefficient's move, beyond its own size
# For each sample: its status, coefficients, best log-likelihood (at first -inf) and latest sums.
Search = tuple[OutBytes, OutMatrix, OutFloats, OutCube]


@kernel
def cholesky(matrix: OutMatrix, k: int, weakest: float) -> bool:
    """Factor the lower triangle of matrix[:k, :k] in place; lines below it get forward-solved.

    Fails where the earlier columns leave less than `weakest` of a diagonal entry.
    """
    for a in range(matrix.shape[0]):
        for b in range(min(a + 1, k)):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            if a != b:
                matrix[a, b] = rest / matrix[b, b]
            elif rest > weakest * matrix[a, a]:
                matrix[a, a] = math.sqrt(rest)
            else:
                return False
    return True


@kernel
def newton_step(
    sums: OutMatrix, beta: OutFloats, step: OutFloats, best: float, tolerance: float, trust: float
) -> tuple[int, float]:
    """Move `beta`, given the sums there and the `best` log-likelihood so far.

    Returns a status and the new best. `step` carries over between calls, and `sums` is left holding
    the information's Cholesky factor. DIVERGING means that the likelihood has stopped rising while
    coefficients have not stopped moving, which is how separation looks.
    """
    k = beta.size
    loglik = sums[k, k]
    if not loglik >= best - 1e-10 * (1 + abs(best)):
        for a in range(k):
            step[a] /= 2
            beta[a] -= step[a]
        return RUNNING, best
    if not cholesky(sums, k, 1e-13):
        return SINGULAR, loglik
    gain, movement, excess = 0.0, 0.0, 1.0
    for a in range(k - 1, -1, -1):
        rest = sums[k, a]
        gain += rest * rest
        for b in range(a + 1, k):
            rest -= sums[b, a] * step[b]
        step[a] = rest / sums[a, a]
        movement = max(movement, abs(step[a]) / (1 + abs(beta[a])))
        excess = max(excess, abs(step[a]) / (trust + abs(beta[a])))
    for a in range(k):
        step[a] /= excess
        beta[a] += step[a]
    if movement < tolerance or (gain < 1e-18 and movement < 1e-5):
        return CONVERGED, loglik + gain / 2
    return DIVERGING if gain < 1e-9 and movement > 1e-3 else RUNNING, loglik


@kernel
def newton_steps(
    sums: OutCube, search: Search, steps: OutMatrix, tolerances: Floats, trust: float, patient: bool
) -> int:
    """Step each running sample, and return how many still run. `patient` ignores DIVERGING."""
    status, beta, best, factors = search
    running = 0
    for s in range(status.size):
        if status[s] == RUNNING:
            ending, best[s] = newton_step(sums[s], beta[s], steps[s], best[s], tolerances[s], trust)
            status[s] = RUNNING if patient and ending == DIVERGING else ending
            running += status[s] == RUNNING
            for a in range(sums.shape[1]):
                for b in range(a + 1):
                    factors[s, a, b] = sums[s, a, b]
    return running
