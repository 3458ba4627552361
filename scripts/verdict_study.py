"""Measure the verdict: its size, its power, and the coverage of `misfit`'s interval.

    python scripts/verdict_study.py [--replications 2000] [--csv every_cell.csv]

Subjects lie at 50 quantiles of a normal covariate, so that a data set of any size is 50 counts.
One subject lies apart, which rules out Pearson's test as continuous scores would; "grades" has ten
levels and no such subject. Every data set reaches `assess_batch` as bare scores.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, ndtri

import fastgof as fg

RATES = (0.0001, 0.01, 0.1, 0.5)
FOLDS = 5
# The inverse of each link, its derivative, and a slope that is about 1 on the logit scale.
LINKS = {
    "logit": (expit, lambda eta: expit(eta) * expit(-eta), 1.0),
    "probit": (ndtr, lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi), 0.55),
    "cloglog": (lambda eta: -np.expm1(-np.exp(eta)), lambda eta: np.exp(eta - np.exp(eta)), 0.8),
}
SOURCES = (
    "outside",
    "grades",
    "one grade",
    "rescaled",
    "logit",
    "probit",
    "cloglog",
    "out of fold",
)


def population(n, rate, source):
    """The covariate, and the trials and true risk at each of its values."""
    levels = {"grades": 10, "one grade": 1}.get(source, 50)
    x, trials = ndtri((np.arange(levels) + 0.5) / levels), np.full(levels, n // levels)
    if levels == 50:
        x, trials = np.r_[x, 0.0], np.r_[trials, 1]
        trials[25] -= 1
    risk, _, slope = LINKS.get(source, LINKS["logit"])
    level = brentq(lambda a: trials @ risk(a + slope * x) / trials.sum() - rate, -15, 2)
    return x, trials, risk(level + slope * x), np.array([level, slope])


def fitted(link, x, events, trials, start):
    """Each data set's fitted risks, by Fisher scoring; NaN where that does not settle."""
    (risk, rise, _), design = LINKS[link], np.c_[np.ones(x.size), x]
    beta = np.tile(start, (len(events), 1))
    for _ in range(15):
        p, change = risk(beta @ design.T).clip(1e-300, 1 - 1e-16), rise(beta @ design.T)
        weight = change / (p * (1 - p))
        information = np.einsum("rk,ka,kb->rab", trials * change * weight, design, design)
        score = (events - trials * p) * weight @ design
        step = np.linalg.solve(information + 1e-9 * np.eye(2), score[..., None])[..., 0]
        beta += step.clip(-1, 1)
    is_settled = (np.abs(step) < 1e-3).all(axis=1) & (np.abs(beta[:, 1]) < 8)
    return np.where(is_settled[:, None], risk(beta @ design.T), np.nan)


def deal(counts, rng):
    """Each data set's subjects of one outcome, dealt evenly to folds: by fold, set and level."""
    hands, left = [], counts.copy()
    for waiting in range(FOLDS, 1, -1):
        draw = rng.multivariate_hypergeometric
        hands.append(np.array([draw(row, row.sum() // waiting) for row in left]))
        left -= hands[-1]
    return np.array([*hands, left])


def scored(source, x, events, trials, truth, start, rng):
    """The events, trials and scores that a user would hold, with a line for each data set."""
    if source in LINKS:
        return events, trials, fitted(source, x, events, trials, start)
    if source == "rescaled":
        p = truth * events.sum(axis=1, keepdims=True) / (trials @ truth)
        return events, trials, np.where((p > 0) & (p < 1), p, np.nan)
    if source == "out of fold":
        hits = deal(events, rng)
        sizes = hits + deal(trials - events, rng)
        folds = zip(hits, sizes, strict=True)
        p = [fitted("logit", x, events - own, trials - size, start) for own, size in folds]
        return np.hstack(hits), np.hstack(sizes), np.hstack(p)
    return events, trials, truth


def assessed(events, trials, p, measures):
    events, trials, p = np.broadcast_arrays(events, trials, p)
    kept = ~np.isnan(p).any(axis=1)
    data = {"events": events[kept].ravel(), "trials": trials[kept].ravel(), "p": p[kept].ravel()}
    data["set"] = np.arange(kept.sum()).repeat(p.shape[1])
    options = {"outcome": "events", "trials": "trials", "scores": "p", "by": "set"}
    return fg.assess_batch(data, **options, measures=measures, threads=1, progress=False)


def size_cell(source, n, rate, replications, rng):
    x, trials, truth, start = population(n, rate, source)
    events = rng.binomial(trials, truth, (replications, x.size))
    table = assessed(*scored(source, x, events, trials, truth, start, rng), ["verdict", "hl"])
    is_fitted = table["hl_sample"] == "development"
    rejected = (table["pvalue"].dropna() <= 0.05).mean()
    return {"rejected": rejected, "fitted": is_fitted.mean(), "sets": table["pvalue"].count()}


def true_misfit(trials, truth, p, by_pattern):
    groups = np.arange(p.size)
    if not by_pattern:
        cuts = fg.hosmer_lemeshow(0 * trials, p, trials=trials, method="chi2").cuts
        groups = np.searchsorted(cuts * (1 + 1e-12), p)
    n, mean, expected = (np.bincount(groups, trials * risk) for risk in (1, truth, p))
    variance = expected * (1 - expected / n)
    return np.sqrt(((mean - expected) ** 2 / variance).sum() / variance.sum())


def fault_cell(source, n, rate, fault, size, replications, rng):
    """Validation data whose log-odds are shifted, or stretched about the mean risk, by `size`."""
    _, trials, truth, _ = population(n, rate, source)
    eta = logit(truth)
    p = expit(eta + size * (1 if fault == "level" else eta - logit(rate)))
    events = rng.binomial(trials, truth, (replications, p.size))
    table = assessed(events, trials, p, ["verdict", "hl", "unreliability", "pearson_test"])
    by_pattern = source == "one grade" or table["pearson_test_pvalue"].count() > replications / 2
    misfit = true_misfit(trials, truth, p, by_pattern) * (size != 0)
    parts = ["unreliability_pvalue", "pearson_test_pvalue" if by_pattern else "hl_pvalue"]
    return {
        "rejected": (table["pvalue"] <= 0.05).mean(),
        "better part": (table[parts] <= 0.05).mean().max(),
        "missed": ((table["misfit_low"] > misfit) | (table["misfit_high"] < misfit)).mean(),
    }


def study_size(replications, rng):
    cells = [
        {"source": source, "n": n, "rate": rate} | size_cell(source, n, rate, replications, rng)
        for source, n, rate in itertools.product(SOURCES, 10 ** np.arange(2, 8), RATES)
        if n * rate >= (10 if source == "out of fold" else 1)  # or the folds' fits are no good
    ]
    cells = pd.DataFrame(cells)
    by_source = cells.groupby("source", sort=False)
    summary = by_source["rejected"].agg(["size", "mean", "max"])
    print(summary.assign(fitted=by_source["fitted"].mean()).round(3))
    return cells


def study_faults(replications, rng):
    faults = [("level", sign * size) for size in (0.02, 0.2, 1) for sign in (1, -1)]
    faults += [("slope", sign * size) for size in (0.02, 0.2, 0.6) for sign in (1, -1)]
    grid = itertools.product(SOURCES[:3], RATES, [("level", 0), *faults], 10 ** np.arange(2, 8))
    cells = [
        {"source": source, "rate": rate, "fault": fault, "size": size, "n": n}
        | fault_cell(source, n, rate, fault, size, replications, rng)
        for source, rate, (fault, size), n in grid
        if n * rate >= 1 and (source, fault) != ("one grade", "slope")
    ]
    cells = pd.DataFrame(cells)
    wrong = cells[cells["size"] != 0]
    strong = wrong[(wrong["better part"] > 0.5) & (wrong["source"] != "one grade")]
    share = strong["rejected"] / strong["better part"]
    falls = -wrong.groupby(["source", "rate", "fault", "size"])["rejected"].diff()
    print(f"Least share of the better part's power, in {len(strong)} cells: {share.min():.3f}")
    print(f"Greatest fall in power as n grows tenfold: {falls.max():.3f}")
    print("Misses of misfit's interval:")
    print(cells.groupby("source", sort=False)["missed"].agg(["size", "mean", "max"]).round(3))
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=2000)
    parser.add_argument("--csv")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    with np.errstate(all="ignore"):
        found = [study(args.replications, rng) for study in (study_size, study_faults)]
    if args.csv:
        pd.concat(found).to_csv(args.csv, index=False)
