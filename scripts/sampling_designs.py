"""How often design-based tests and intervals err when the model is right.

    python scripts/sampling_designs.py [replications] [part of a design's name]

Each figure is the percentage rejected at 5%, or missed by a 95% interval, among the samples that
were not declined; those marked .001 are at 0.1%. Power is against odds that are 1.4 times too high
or low, and on development data against an omitted square.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri, stdtr

from fastgof._data.columns import NO_FLOATS
from fastgof._data.sampling import Sampling
from fastgof._engine.stack import SmallStack
from fastgof._engine.variance import drawn_in
from fastgof._kernels.newton import CONVERGED
from fastgof._measures.nested_tests import LikelihoodRatio, Wald, _Reduced
from fastgof._measures.registry import MEASURES
from fastgof._model.fits import fit_regular
from fastgof._model.problem import Problem
from fastgof._model.sandwich import sandwich_roots

STACK_ROWS, MOST_ROWS = 1 << 16, 3000  # the second is for each replication, on average
GRID = ndtri((np.arange(20_000) + 0.5) / 20_000)


class Design(NamedTuple):
    rows: int
    level: float = -1.0  # the log-odds are this plus a standard normal x
    one_in: int = 1  # non-events kept
    spread: float = 0.0  # of the log of the weights
    clusters: int = 0
    correlation: float = 0.0  # of latent outcomes within a cluster
    shared: float = 0.2  # of each covariate's variance, within a cluster


def downsampled(events, one_in):
    return Design(round(events * (1 + 99 / one_in)), -5.08, one_in)  # from 1% events


DESIGNS = {
    **{f"1:{k}, {m} events": downsampled(m, k) for k in (20, 100) for m in (20, 200, 2000)},
    "1:20, 8 events": downsampled(8, 20),
    **{f"lognormal {s}": Design(500, spread=s) for s in (0.5, 1, 1.5)},
    "200 x 12 snapshots": Design(2400, -2.0, clusters=200, correlation=0.9, shared=0.95),
    "1000 clusters of 4": Design(4000, clusters=1000, correlation=0.4),
    "100 clusters of 20": Design(2000, clusters=100, correlation=0.15),
    "30 clusters of 40": Design(1200, clusters=30, correlation=0.15),
    "15 clusters of 40": Design(600, clusters=15, correlation=0.15),
}


def draw(design, count, rng, fault=lambda x: 0):
    """Outcomes, weights, clusters, and lines of x and of three covariates that do not matter."""
    shape, clusters = (count, design.rows), None
    if design.clusters:  # of uneven size
        shares = np.linspace(0.5, 1.5, design.clusters).cumsum() / design.clusters
        clusters = shares.searchsorted((np.arange(design.rows) + 0.5) / design.rows)

    def normal(share):
        own = rng.standard_normal(shape)
        if clusters is None:
            return own.ravel()
        common = rng.standard_normal((count, design.clusters))[:, clusters]
        return (share**0.5 * common + (1 - share) ** 0.5 * own).ravel()

    X = np.array([normal(design.shared) for _ in range(4)])
    if design.one_in > 1:
        p = expit(design.level + GRID + fault(GRID))
        chances = np.r_[(1 - p) / design.one_in, p]
        y, at = np.divmod(rng.choice(chances.size, X.shape[1], p=chances / chances.sum()), p.size)
        X[0], weights = GRID[at], np.where(y, 1.0, design.one_in)
    else:
        y = ndtr(normal(design.correlation)) < expit(design.level + X[0] + fault(X[0]))
        weights = rng.lognormal(0, design.spread, y.size) if design.spread else NO_FLOATS
    return y.astype(np.uint8), weights, None if clusters is None else np.tile(clusters, count), X


def stack_of(design, y, weights, clusters, p):
    bounds = np.arange(0, y.size + 1, design.rows)
    stack = SmallStack((y, weights, p, bounds))
    stack.sampling = Sampling.of_replicates(bounds, weights=weights, clusters=clusters)
    return stack


def fitted_stack(design, y, weights, clusters, X):
    """With the model of x and two idle covariates, in the samples where it has a fit."""
    counts = np.array([weights * y, weights]) if weights.size else np.empty((2, 0))
    problem = Problem(X[:3].copy(), np.zeros(3), np.eye(4), y, counts, NO_FLOATS, 1)
    fits = fit_regular(problem, np.arange(0, y.size + 1, design.rows), True)
    kept = fits.solutions.status == CONVERGED
    fits, rows = fits.only(kept), kept.repeat(design.rows)
    columns = (c[rows] if c is not None and c.size else c for c in (y, weights, clusters))
    stack = stack_of(design, *columns, fits.probabilities())
    stack.fits = fits
    return stack


def run(name, stack, **options):
    return MEASURES[name](**options).on(stack).columns


def missed(columns, truth):
    """As a p-value: 0 if the interval misses, and NaN if there is none."""
    return (columns["low"] <= truth) * (truth <= columns["high"]) + 0 * columns["low"]


def validation(design, count, rng):
    y, weights, clusters, X = draw(design, count, rng)
    stack = stack_of(design, y, weights, clusters, expit(design.level + X[0]))
    p = expit(design.level + GRID)
    auc = p @ ((1 - p).cumsum() - (1 - p) / 2) / p.sum() / (1 - p).sum()
    tests = {
        "HL": "hosmer_lemeshow",
        "verdict": "verdict",
        "line": "unreliability",
        "O/E test": "oe",
    }
    found = {label: run(name, stack)["pvalue"] for label, name in tests.items()}
    found["line, Wald"] = run("unreliability", stack)["pvalue_asymptotic"]
    truths = {"oe_ratio": 1, "in_the_large": 0, "intercept": 0, "slope": 1, "auc": auc}
    found |= {name: missed(run(name, stack), truth) for name, truth in truths.items()}
    first, second = (stack_of(design, y, weights, clusters, X[0] + X[j]) for j in (1, 2))
    first.rival = second
    return found | {"auc_diff": run("auc_diff", first)["pvalue"]}


def development(design, count, rng):
    stack = fitted_stack(design, *draw(design, count, rng))
    fits, found = stack.fits, {"HL": run("hosmer_lemeshow", stack)["pvalue"]}
    se = np.linalg.norm(sandwich_roots(fits, stack.sampling), axis=1)
    t = np.abs(fits.beta - [design.level, 1, 0, 0]) / se
    found |= {"t, x": 2 * stdtr(drawn_in(stack).df, -t[:, 1])}
    found |= {"t, idle": 2 * stdtr(drawn_in(stack).df, -t[:, 2])}
    smaller = replace(fits.problem, basis=np.eye(2, 4))
    inside = _Reduced(
        fit_regular(smaller, fits.bounds, True).solutions, np.r_[np.eye(2, 4), [[0] * 4]]
    )
    found["Wald"] = Wald(inside=inside).on(stack).columns["pvalue"]
    return found | {"Rao-Scott": LikelihoodRatio(inside=inside).on(stack).columns["pvalue"]}


def power(design, count, rng):
    found = {}
    for label, shift in (("too high", -np.log(1.4)), ("too low", np.log(1.4))):
        y, weights, clusters, X = draw(design, count, rng, lambda x, shift=shift: shift)
        stack = stack_of(design, y, weights, clusters, expit(design.level + X[0]))
        found[label] = run("verdict", stack)["pvalue"]
    stack = fitted_stack(design, *draw(design, count, rng, lambda x: 0.25 * x * x))
    return found | {"square": run("hosmer_lemeshow", stack)["pvalue"]}


def study(part, design, replications):
    replications = min(replications, replications * MOST_ROWS // design.rows)
    count, rng, found = (
        max(2, STACK_ROWS // design.rows),
        np.random.default_rng(1),
        defaultdict(list),
    )
    for _ in range(-(-replications // count)):
        for label, pvalues in part(design, count, rng).items():
            found[label].append(pvalues)
    line = {}
    for label, parts in found.items():
        pvalues = (every := np.concatenate(parts))[~np.isnan(every)]
        line[label] = 100 * np.mean(pvalues <= 0.05) if pvalues.size else np.nan
        if label in ("HL", "verdict"):
            line[f"{label} .001"] = 100 * np.mean(pvalues <= 0.001)
            line[f"{label} declined"] = 100 * np.isnan(every).mean()
    return line


def main(replications="3000", named=""):
    for part, share in ((validation, 1), (development, 1), (power, 10)):
        chosen = {name: design for name, design in DESIGNS.items() if named in name}
        lines = {name: study(part, d, int(replications) // share) for name, d in chosen.items()}
        print(f"\n{part.__name__}\n{pd.DataFrame(lines).T.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
