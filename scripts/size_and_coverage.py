"""Measure the size of every default p-value, and the coverage of every interval.

    python scripts/size_and_coverage.py [--replications 2000] [--csv every_cell.csv]

Data come from a right model: logit P = a + slope * x, with x standard normal, `a` set by the event
rate, and a second, useless covariate. Each cell of n, event rate and slope is assessed as
development data (fitted) and as validation data (true probabilities). Prints the table behind
docs/reliability.md, and fails if any default errs too often, beyond Monte Carlo error.
"""

import argparse
import itertools
import math
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import binom, norm

import fastgof as fg

SIZES = (100, 300, 1000, 10_000, 100_000)
RATES = (0.01, 0.1, 0.5)
SLOPES = (0.3, 1.0, 2.5)
LIMITS = {0.05: 0.065, 0.001: 0.003}
GRID = norm.ppf((np.arange(20_000) + 0.5) / 20_000)


def intercept_for(rate, slope, x=GRID):
    return brentq(lambda a: expit(a + slope * x).mean() - rate, -30, 30)


def true_auc(p):
    """Of ascending probabilities that stand for the population."""
    return float(p @ (np.cumsum(1 - p) - (1 - p) / 2) / p.sum() / (1 - p).sum())


def missed(low, high, truth):
    """An interval as a p-value of the truth: 0.05 where it misses, 1 where it covers."""
    return math.nan if math.isnan(low) else 1.0 if low <= truth <= high else 0.05


def covers(estimate, truth):
    return missed(estimate.low, estimate.high, truth)


def development_checks(y, x, noise, a, slope):
    model = fg.fit(y, {"x": x, "noise": noise}, threads=1)
    reduced = fg.fit(y, x, threads=1)
    for test in (
        fg.hosmer_lemeshow,
        fg.large_sample_test,
        fg.generalized_hl_test,
        fg.pigeon_heyse_test,
        fg.osius_rojek_test,
        fg.sum_of_squares_test,
        fg.stukel_test,
        fg.link_test,
        fg.information_matrix_test,
        fg.calibration_belt,
    ):
        yield test.__name__, lambda test=test: test(model).pvalue
    if 1000 <= y.size <= 10_000:
        yield (
            "hosmer_lemeshow, Paul's groups",
            lambda: fg.hosmer_lemeshow(model, groups="paul").pvalue,
        )
    for test in (fg.likelihood_ratio_test, fg.score_test, fg.wald_test):
        yield test.__name__, lambda test=test: test(model, reduced).pvalue
    yield "contrast", lambda: covers(model.contrast({"x": 1}, {"x": 0}), math.exp(slope))
    band = model.predict({"x": 1, "noise": 0}, interval=True)
    yield "predict", lambda: missed(band["low"][0], band["high"][0], expit(a + slope))


def pattern_checks(rng, n, rate, slope):
    x = norm.ppf((np.arange(6) + 0.5) / 6)
    trials = np.full(6, n // 6)
    events = rng.binomial(trials, expit(intercept_for(rate, slope, x) + slope * x))
    model = fg.fit(events, x, trials=trials)
    for test in (fg.pearson_test, fg.deviance_test):
        yield test.__name__, lambda test=test: test(model).pvalue


def validation_checks(y, x, rng, p, auc):
    options = {"sample": "validation", "threads": 1}
    yield "hosmer_lemeshow", lambda: fg.hosmer_lemeshow(y, p, threads=1).pvalue
    for test in (
        fg.large_sample_test,
        fg.pigeon_heyse_test,
        fg.spiegelhalter_test,
        fg.kuiper_test,
        fg.calibration_belt,
    ):
        yield test.__name__, lambda test=test: test(y, p, **options).pvalue
    measures = fg.calibration(y, p, **options)
    yield "calibration: unreliability", lambda: measures.unreliability.pvalue
    for name, truth in {"oe_ratio": 1, "in_the_large": 0, "intercept": 0, "slope": 1}.items():
        yield f"calibration: {name}", lambda n=name, t=truth: covers(getattr(measures, n), t)
    yield "auc_interval", lambda: covers(fg.auc_interval(y, p, threads=1), auc)
    if y.size <= 1000:
        bootstrap = {"method": "bootstrap", "n_resamples": 999, "rng": rng, "threads": 1}
        yield "auc_interval, bootstrap", lambda: covers(fg.auc_interval(y, p, **bootstrap), auc)
    rivals = list(x + rng.normal(size=(2, y.size)))
    yield "compare_auc", lambda: fg.compare_auc(y, rivals, threads=1).pvalue


def run_cell(cell):
    n, rate, slope, replications = cell
    a, pvalues = intercept_for(rate, slope), {}
    auc = true_auc(expit(a + slope * GRID))
    for replicate in range(replications):
        rng = np.random.default_rng([n, int(100 * rate), int(10 * slope), replicate])
        x, noise = rng.normal(size=(2, n))
        p = expit(a + slope * x)
        y = rng.random(n) < p
        for sample, checks in [
            ("development", development_checks(y, x, noise, a, slope)),
            ("development", pattern_checks(rng, n, rate, slope)),
            ("validation", validation_checks(y, x, rng, p, auc)),
        ]:
            try:
                for name, check in checks:
                    pvalues.setdefault((name, sample), []).append(attempt(check))
            except ValueError:  # no fit: no events, or separation
                continue
    return [
        {
            "check": name,
            "sample": sample,
            "n": n,
            "rate": rate,
            "slope": slope,
            "alpha": alpha,
            "runs": replications,
            "answers": int(np.isfinite(values).sum()),
            "errors": int((np.array(values) <= alpha).sum()),
        }
        for (name, sample), values in pvalues.items()
        for alpha in (LIMITS if name.startswith("hosmer") else [0.05])
    ]


def attempt(check):
    try:
        return check()
    except ValueError:
        return math.nan


def summarise(cells):
    """A row per check. Cells that mostly decline are judged, but left out of the ranges."""
    cells = cells.assign(
        share=cells["errors"] / cells["answers"],
        over=binom.sf(cells["errors"] - 1, cells["answers"], cells["alpha"].map(LIMITS)) < 0.001,
    )
    rows = []
    for (check, sample, alpha), group in cells.groupby(["check", "sample", "alpha"], sort=False):
        answered = group[2 * group["answers"] >= group["runs"]]
        rows.append(
            f"| `{check}` | {sample} | {alpha:.1%} | {len(answered)} of {len(group)} "
            f"| {answered['errors'].sum() / answered['answers'].sum():.2%} "
            f"| {answered['share'].max():.2%} | {group['over'].sum()} |"
        )
    return sorted(rows), cells[cells["over"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=2000, help="fewer are run at large n")
    parser.add_argument("--csv", help="also write every cell's counts here")
    args = parser.parse_args()
    plan = [
        (n, rate, slope, args.replications // {10_000: 2, 100_000: 8}.get(n, 1))
        for n, rate, slope in itertools.product(SIZES[::-1], RATES, SLOPES)
    ]
    with ProcessPoolExecutor() as pool:
        cells = pd.DataFrame(itertools.chain.from_iterable(pool.map(run_cell, plan)))
    if args.csv:
        cells.to_csv(args.csv, index=False)
    rows, over = summarise(cells)
    print(
        "| Check | Data | Level | Cells answered | Errs overall | Worst cell | Cells over limit |"
    )
    print("|---|---|--:|--:|--:|--:|--:|", *rows, sep="\n")
    if len(over):
        sys.exit(f"\nOver the limit:\n{over.to_string(index=False)}")


if __name__ == "__main__":
    main()
