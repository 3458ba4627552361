"""Measure what the small-sample corrections of the AUC interval and the belt gain, and cost.

    python -m scripts.small_samples [--replications 4000]

Prints the two tables behind docs/reliability.md. Each default stands beside its textbook form.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from fastgof._engine.stack import SmallStack
from fastgof._measures.auc_interval import Auc
from fastgof._measures.belt import Belt
from fastgof._model.polynomials import log_odds, polynomial_fits
from scripts.size_and_coverage import intercept_for

CLASSES = [(10, 90), (20, 200), (30, 30), (30, 270), (50, 50), (100, 100), (100, 900)]
COHORTS = [(40, 0.5), (100, 0.2), (100, 0.5), (160, 0.1), (1000, 0.02)]
FAULTS = {
    "None": lambda eta, centre: eta,
    "0.5 too low": lambda eta, centre: eta + 0.5,
    "0.5 too high": lambda eta, centre: eta - 0.5,
    "Bent up": lambda eta, centre: eta + 0.3 * (eta - centre) ** 2,
    "Bent down": lambda eta, centre: eta - 0.3 * (eta - centre) ** 2,
}


def stack_of(y, scores):
    bounds = np.arange(0, scores.size + 1, scores.shape[1])
    return SmallStack((y.astype(np.uint8).ravel(), np.empty(0), scores.ravel(), bounds))


def auc_cells(rng, runs):
    """Events' scores are normal, with 0.5, 1 or 2 times the spread; or all are exponential."""
    for auc, (hits, others), spread in itertools.product(
        (0.6, 0.8, 0.9, 0.96, 0.99), CLASSES, (0.5, 1, 2, None)
    ):
        y = np.tile(np.arange(hits + others) < hits, (runs, 1))
        if spread:
            scores = rng.normal(y * ndtri(auc) * np.hypot(1, spread), np.where(y, spread, 1))
        else:
            scores = rng.exponential(np.where(y, auc / (1 - auc), 1))
        found = Auc().on(stack_of(y, scores)).columns
        symmetric = np.clip(found["value"] + [[-1.96], [1.96]] * found["se"], 0, 1)
        for name, (low, high) in {
            "default": (found["low"], found["high"]),
            "delong": symmetric,
        }.items():
            missed = 100 * np.mean((auc < low) | (high < auc))
            yield {"auc": auc, "method": name, "missed": missed, "width": np.mean(high - low)}


def belt_cells(rng, runs):
    for sample, fault, (n, rate), slope in itertools.product(
        ("validation", "development"), FAULTS, COHORTS, (0.3, 1, 2.5)
    ):
        if fault != "None" and (slope != 1 or (sample == "development" and "too" in fault)):
            continue
        eta = (centre := intercept_for(rate, slope)) + slope * rng.normal(size=(runs, n))
        y = rng.random(eta.shape) < expit(FAULTS[fault](eta, centre))
        if sample == "development":
            stack = stack_of(y, expit(eta))
            given, (level, turn) = log_odds(stack), polynomial_fits(stack, 1).beta.T
            eta += (level + turn * (eta.T - given.centre) / given.scale).T
        found = Belt(sample=sample).on(stack_of(y, expit(eta))).columns
        if (answered := np.isfinite(found["pvalue"])).mean() >= 0.4:
            for name in ("pvalue", "pvalue_asymptotic"):
                rejected = 100 * np.mean(found[name][answered] <= 0.05)
                yield {"sample": sample, "fault": fault, "figure": name, "rejected": rejected}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=4000)
    runs, rng = parser.parse_args().replications, np.random.default_rng(0)
    cells = pd.DataFrame(auc_cells(rng, runs)).groupby(["auc", "method"])
    print(cells.agg({"missed": ["mean", "max"], "width": "mean"}).unstack().round(3).to_string())
    cells = pd.DataFrame(belt_cells(rng, runs)).groupby(["sample", "fault", "figure"], sort=False)
    print(cells["rejected"].agg(["mean", "max", "size"]).unstack().round(1).to_string())


if __name__ == "__main__":
    main()
