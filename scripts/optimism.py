"""Measure how near a model's corrected AUC comes to its AUC in the population.

    python -m scripts.optimism [--replications 200]

One covariate of several has an effect. Prints the table in docs/reliability.md.
"""

import argparse

import numpy as np
from scipy.special import expit

import fastgof as fg
from fastgof._measures.optimism import corrected_auc
from fastgof._measures.scored import as_scored
from scripts.size_and_coverage import intercept_for, true_auc

# Subjects, event rate, covariates, and the slope of the first.
CELLS = [
    (300, 0.09, 25, 0),
    (300, 0.09, 25, 1.5),
    (100, 0.5, 5, 2.5),
    (500, 0.3, 10, 1),
    (20_000, 0.01, 10, 0.3),
]


def errors(rng, n, rate, columns, slope, runs):
    level, population = intercept_for(rate, slope), rng.normal(size=(50_000, columns))
    risks = expit(level + slope * population[:, 0])
    for _ in range(runs):
        X = rng.normal(size=(n, columns))
        try:
            model = fg.fit(rng.random(n) < expit(level + slope * X[:, 0]), X, threads=1)
        except fg.SeparationError:
            continue
        truth, apparent = (
            true_auc(risks[model.predict(population).argsort()]),
            fg.auc_interval(model),
        )
        found = corrected_auc(model, as_scored(model, None), apparent)
        crossed = fg.validate(model, method="cv", n_resamples=20).corrected["auc"]
        gaps = np.array([apparent.value, found.value, crossed]) - truth
        yield truth, *gaps, not found.low <= truth <= found.high


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=200)
    runs, rng = parser.parse_args().replications, np.random.default_rng(0)
    for n, rate, columns, slope in CELLS:
        truth, *biases, missed = np.mean(list(errors(rng, n, rate, columns, slope, runs)), axis=0)
        cells = [
            f"{n:,}",
            f"{n * rate:.0f}",
            columns,
            f"{truth:.2f}",
            *(f"{b:+.3f}" for b in biases),
        ]
        print("", *cells, f"{missed:.1%} |", sep=" | ")


if __name__ == "__main__":
    main()
