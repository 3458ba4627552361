"""How often design-based tests and intervals err when the model is right.

    python scripts/sampling_designs.py [replications] [part of a design's name] [part of the study]

Each figure is the percentage rejected at 5%, or missed by a 95% interval, among the samples that
were not declined, if there are 100 of them. Those marked .001 are at 0.1%.

The verdict's power is against odds that are 1.4 times too high or low, and Hosmer-Lemeshow's on
development data against an omitted square. That of a term's tests is against 2.5 standard errors
either way, beside the power that the textbook's test would have if its level were set by
simulation.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri, stdtr

from fastgof._data.columns import NO_FLOATS
from fastgof._data.sampling import Sampling, Strata
from fastgof._engine.stack import SmallStack
from fastgof._kernels.links import LOGIT, PROBIT
from fastgof._kernels.newton import CONVERGED
from fastgof._kernels.rules import WEIGHTED
from fastgof._measures.calibration import _design_tenths
from fastgof._measures.nested_tests import LikelihoodRatio, Wald, _Reduced
from fastgof._measures.registry import MEASURES
from fastgof._measures.scored import as_scored
from fastgof._model.fits import fit_regular
from fastgof._model.jackknife import jackknife
from fastgof._model.problem import Problem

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
    is_paired: bool = False  # in strata of two clusters
    idle: int = 2  # covariates that do not matter
    one_of: int = 0  # if set, those are dummies, each for one in so many clusters or rows
    link: int = LOGIT


def downsampled(events, one_in):
    return Design(round(events * (1 + 99 / one_in)), -5.08, one_in)  # from 1% events


THIRTY = Design(1200, clusters=30, correlation=0.15)
DESIGNS = {
    **{f"1:{k}, {m} events": downsampled(m, k) for k in (20, 100) for m in (20, 200, 2000)},
    "1:20, 8 events": downsampled(8, 20),
    **{f"lognormal {s}": Design(500, spread=s) for s in (0.5, 1, 1.5)},
    "200 x 12 snapshots": Design(2400, -2.0, clusters=200, correlation=0.9, shared=0.95),
    "1000 clusters of 4": Design(4000, clusters=1000, correlation=0.4),
    "100 clusters of 20": Design(2000, clusters=100, correlation=0.15),
    "30 clusters of 40": THIRTY,
    "15 clusters of 40": Design(600, clusters=15, correlation=0.15),
    "15 strata of 2": THIRTY._replace(rows=600, spread=0.5, is_paired=True),
}
MODELS = {  # of which only the fit is studied
    "probit, 15 clusters": Design(600, spread=0.5, clusters=15, correlation=0.15, link=PROBIT),
    "10 covariates, lognormal 1": Design(400, spread=1, idle=9),
    "20 exposed, lognormal 1": Design(500, spread=1, one_of=25),
    "3 of 30 clusters exposed": THIRTY._replace(rows=600, one_of=10),
    "25 clusters, 22 events": Design(400, -3.3, clusters=25, correlation=0.3),
    "5 levels of 6 clusters": THIRTY._replace(rows=600, idle=4, one_of=5),
}


def draw(design, count, rng, fault=lambda x: 0, effect=0.0):
    """Outcomes, weights, clusters, and lines of x, a covariate with `effect`, and idle ones."""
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

    X = np.array([normal(design.shared) for _ in range(1 + design.idle)])
    if design.one_of:
        units = np.tile(np.arange(design.rows) if clusters is None else clusters, count)
        X[1:] = units % design.one_of == np.arange(design.idle)[:, None]
    if design.one_in > 1:
        p = expit(design.level + GRID + fault(GRID))
        chances = np.r_[(1 - p) / design.one_in, p]
        y, at = np.divmod(rng.choice(chances.size, X.shape[1], p=chances / chances.sum()), p.size)
        X[0], X[1], weights = GRID[at], X[1] + effect * y, np.where(y, 1.0, design.one_in)
    else:
        eta = design.level + X[0] + fault(X[0]) + effect * X[1]
        y = ndtr(normal(design.correlation)) < (ndtr if design.link else expit)(eta)
        weights = rng.lognormal(0, design.spread, y.size) if design.spread else NO_FLOATS
    return y.astype(np.uint8), weights, None if clusters is None else np.tile(clusters, count), X


def stack_of(design, y, weights, clusters, p):
    bounds = np.arange(0, y.size + 1, design.rows)
    stack = SmallStack((y, weights, p, bounds))
    stack.sampling = Sampling.of_replicates(bounds, weights=weights, clusters=clusters)
    if design.is_paired:
        pairs = np.arange(stack.count * design.clusters) // 2
        sizes = np.bincount(pairs) * 1.0
        stack.sampling = stack.sampling._replace(strata=Strata(pairs, sizes, 0 * sizes, True))
    return stack


def fitted_stack(design, y, weights, clusters, X):
    """With the model of every covariate, in the samples where it has a fit."""
    counts, k = np.array([weights * y, weights]) if weights.size else np.empty((2, 0)), len(X)
    problem = Problem(X, np.zeros(k), np.eye(k + 1), y, counts, NO_FLOATS, 1, design.link)
    fits = fit_regular(problem, np.arange(0, y.size + 1, design.rows), True)
    kept = fits.solutions.status == CONVERGED
    fits, rows = fits.only(kept), kept.repeat(design.rows)
    columns = (c[rows] if c is not None and c.size else c for c in (y, weights, clusters))
    stack = stack_of(design, *columns, fits.probabilities())
    stack.fits = fits
    return stack


def run(name, stack, **options):
    return MEASURES[name](**options).on(stack).columns


def missed(columns, truth, prefix=""):
    """As a p-value: 0 if the interval misses, and NaN if there is none."""
    low, high = columns[f"{prefix}low"], columns[f"{prefix}high"]
    return (low <= truth) * (truth <= high) + 0 * low


def validation(design, count, rng):
    y, weights, clusters, X = draw(design, count, rng)
    stack = stack_of(design, y, weights, clusters, expit(design.level + X[0]))
    p, verdict = expit(design.level + GRID), run("verdict", stack)
    auc = p @ ((1 - p).cumsum() - (1 - p) / 2) / p.sum() / (1 - p).sum()
    tests = {"HL": "hosmer_lemeshow", "line": "unreliability", "O/E test": "oe"}
    found = {label: run(name, stack)["pvalue"] for label, name in tests.items()}
    found |= {"verdict": verdict["pvalue"], "misfit": missed(verdict, 0, "misfit_")}
    truths = {"oe_ratio": 1, "in_the_large": 0, "intercept": 0, "slope": 1, "auc": auc}
    found |= {name: missed(run(name, stack), truth) for name, truth in truths.items()}
    first, second = (stack_of(design, y, weights, clusters, X[0] + X[j]) for j in (1, 2))
    first.rival = second
    return found | {"auc_diff": run("auc_diff", first)["pvalue"]}


def tenths(design, count, rng):
    """Whether the limits of each group of `calibration` hold the population's rate in its range."""
    found, p = [], expit(design.level + GRID)
    for _ in range(count):
        y, weights, clusters, X = draw(design, 1, rng)
        given = {"sampling_weights": weights if weights.size else None, "cluster": clusters}
        given["strata"] = clusters // 2 if design.is_paired else None
        scored = as_scored(y, expit(design.level + X[0]), designs=True, **given)
        curve, cuts = _design_tenths(scored, 0.95), scored.stack.groups(10, WEIGHTED).only()[3]
        rates = [part.mean() for part in np.split(p, p.searchsorted(cuts[:-1], "right"))]
        found.append(missed({"low": curve.low, "high": curve.high}, np.array(rates)))
    ends = {"lowest": [line[0] for line in found], "highest": [line[-1] for line in found]}
    return {"all": np.concatenate(found), **ends}


def of_terms(stack, tested):
    """Both tests of some columns. Those of one column are what `term_tests` gives."""
    fits = stack.fits
    basis = np.delete(np.eye(fits.rank), tested, axis=0)
    smaller = fit_regular(replace(fits.problem, basis=basis), fits.bounds, True)
    inside = _Reduced(smaller.solutions, np.r_[basis, [[0] * fits.rank]])
    return [kind(inside=inside).on(stack).columns for kind in (Wald, LikelihoodRatio)]


def development(design, count, rng):
    stack = fitted_stack(design, *draw(design, count, rng))
    fits, found = stack.fits, {"HL": run("hosmer_lemeshow", stack)["pvalue"]}
    errors, own = (
        fits.beta - np.r_[design.level, 1, [0] * design.idle],
        jackknife(fits, stack.sampling),
    )
    row = np.r_[1, 1.5, 1, np.zeros(design.idle - 1)]
    se, df = own.errors(np.eye(3, fits.rank))
    found |= zip(("intercept", "x", "idle"), 2 * stdtr(df, -abs(errors[:, :3]) / se).T, strict=True)
    se, df = own.of_predictions(lambda roots: np.square(roots @ row).sum(axis=1))
    found["prediction"] = 2 * stdtr(df, -abs(errors @ row) / se)
    wald, ratio = of_terms(stack, slice(2, None))
    found |= {"Wald": wald["pvalue"], "Rao-Scott": ratio["pvalue"]}
    found["term"] = of_terms(stack, 2)[1]["pvalue"]
    t = errors[:, 1] / np.linalg.norm(own.textbook[..., 1], axis=1)
    found["textbook x"] = 2 * stdtr(own.design_df, -abs(t))
    tests = {"textbook Wald": wald, "textbook Rao-Scott": ratio}
    return found | {label: test["pvalue_asymptotic"] for label, test in tests.items()}


def power(design, count, rng):
    found, p = {}, expit(design.level + GRID)
    for label, shift in (("too high", -np.log(1.4)), ("too low", np.log(1.4))):
        y, weights, clusters, X = draw(design, count, rng, lambda x, shift=shift: shift)
        verdict = run("verdict", stack_of(design, y, weights, clusters, expit(design.level + X[0])))
        true, given = (
            q.reshape(10, -1).mean(axis=1) for q in (expit(design.level + GRID + shift), p)
        )
        spreads = given * (1 - given)
        misfit = np.sqrt(((true - given) ** 2 / spreads).sum() / spreads.sum())
        found |= {label: verdict["pvalue"], f"misfit, {label}": missed(verdict, misfit, "misfit_")}
    stack = fitted_stack(design, *draw(design, count, rng, lambda x: 0.25 * x * x))
    return found | {"square": run("hosmer_lemeshow", stack)["pvalue"]}


def one_term(design, count, rng, effect=0.0):
    stack = fitted_stack(design, *draw(design, count, rng, effect=effect))
    found = {"estimate": stack.fits.beta[:, 2]}
    for name, test in zip(("t", "term"), of_terms(stack, 2), strict=True):
        found |= {name: test["pvalue"], f"textbook {name}": test["pvalue_asymptotic"]}
    return found


def gather(part, design, replications):
    replications = min(replications, replications * MOST_ROWS // design.rows)
    stacks = -(-replications * design.rows // STACK_ROWS)
    rng, found = np.random.default_rng(1), defaultdict(list)
    for _ in range(stacks):
        for label, values in part(design, max(2, -(-replications // stacks)), rng).items():
            found[label].append(values)
    return {label: np.concatenate(parts) for label, parts in found.items()}


def errors(part, design, replications):
    line = {}
    for label, every in gather(part, design, replications).items():
        pvalues = every[~np.isnan(every)]
        line[label] = 100 * np.mean(pvalues <= 0.05) if pvalues.size >= 100 else np.nan
        if label in ("HL", "verdict"):
            line[f"{label} .001"] = 100 * np.mean(pvalues <= 0.001)
        if label in ("HL", "verdict", "Wald"):
            line[f"{label} declined"] = 100 * np.isnan(every).mean()
    return line


def term_power(design, replications):
    null, line = gather(one_term, design, 2 * replications), {}
    effect = 2.5 * np.subtract(*np.quantile(null["estimate"], ndtr([0.5, -0.5])))
    for side, sign in (("down", -1), ("up", 1)):
        found = gather(partial(one_term, effect=sign * effect), design, replications)
        for name in ("t", "term"):
            level = np.nanquantile(null[f"textbook {name}"], 0.05)
            line[f"{name} {side}"] = 100 * np.mean(found[name] <= 0.05)
            line[f"textbook {name} {side}"] = 100 * np.mean(found[f"textbook {name}"] <= level)
    return line


PARTS = {  # each with its designs, and the share of the replications that it gets
    "validation": (partial(errors, validation), DESIGNS, 1),
    "development": (partial(errors, development), DESIGNS | MODELS, 1),
    "tenths": (partial(errors, tenths), DESIGNS, 1 / 6),
    "verdict's power": (partial(errors, power), DESIGNS, 1 / 3),
    "term's power": (term_power, DESIGNS | MODELS, 1 / 6),
}


def main(replications="3000", named="", only=""):
    for title, (study, designs, share) in PARTS.items():
        if only in title:
            count = round(int(replications) * share)
            lines = {name: study(d, count) for name, d in designs.items() if named in name}
            print(f"\n{title}\n{pd.DataFrame(lines).T.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
