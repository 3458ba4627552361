"""Seeded inputs, from ordinary to awkward."""

from contextlib import suppress

import numpy as np
from scipy.special import expit

import fastgof as fg

PROBABILITIES = {
    "ordinary": lambda rng, n: expit(rng.normal(-1, 1, n)),
    "rare": lambda rng, n: expit(rng.normal(-5, 2, n)),
    "rounded": lambda rng, n: rng.beta(2, 5, n).round(2),
    "few values": lambda rng, n: rng.choice([0.1, 0.25, 0.3, 0.5, 0.55, 0.7, 0.9], n),
    "mostly one value": lambda rng, n: np.where(rng.random(n) < 0.6, 0.3, rng.random(n)),
    "mostly the lowest": lambda rng, n: np.where(rng.random(n) < 0.4, 0.1, rng.uniform(0.1, 1, n)),
    "narrow": lambda rng, n: 0.4 + 1e-4 * rng.random(n),
    "piled near the ends": lambda rng, n: expit(rng.normal(0, 5, n)),
    "clipped": lambda rng, n: rng.uniform(-0.3, 1.3, n).clip(0, 1),
    "clustered": lambda rng, n: rng.choice([0.2, 0.6], n) + 1e-4 * rng.random(n),
    "sorted": lambda rng, n: np.sort(rng.random(n)),
    "periodic": lambda rng, n: (np.arange(n) % 16 + rng.random(n)) / 16,
}
SCORES = PROBABILITIES | {
    "signed": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "extreme": lambda rng, n: rng.choice([-np.inf, -1e308, -0.0, 0.0, 5e-324, 1e308, np.inf], n),
    "all magnitudes": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-300, 300, n),
    "neighbouring floats": lambda rng, n: 0.5 + rng.integers(0, 40, n) * 2.0**-53,
    "nearly constant": lambda rng, n: np.where(rng.random(n) < 0.9, 0.0, rng.normal(size=n)),
    "constant": lambda rng, n: np.full(n, 7.0),
}


def scored(kind, n, seed=0):
    """Outcomes of both classes, and scores that are their true probabilities where they can be."""
    rng = np.random.default_rng(seed)
    score = SCORES[kind](rng, n)
    y = rng.random(n) < (score if kind in PROBABILITIES else 0.3)
    y[score.argmax()], y[score.argmin() if score.argmin() != score.argmax() else -1] = True, False
    return y, score


def cohort(n, columns=3, seed=0):
    """Outcomes and covariates from a logistic model."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, columns))
    return rng.random(n) < expit(-0.7 + X @ np.linspace(1, -0.5, columns) / columns**0.25), X


def golden():
    """100 evenly spaced probabilities, with outcomes from a low-discrepancy sequence."""
    i = np.arange(1, 101)
    return (0.6180339887 * i % 1 < i / 101).astype(int), i / 101


CLINICS = {"small": (300, -0.5, 8), "rare": (40_000, -4.5, 12), "tied": (6000, -1.0, 2)}


def clinic(name):
    """A cohort with a miscalibrated score. The legacy generator's stream is frozen for good."""
    n, level, digits = CLINICS[name]
    rng = np.random.RandomState(n)
    age, smoker, ward = (
        rng.normal(60, 10, n).round(digits),
        rng.randint(0, 2, n),
        rng.randint(0, 3, n),
    )
    eta = level + (age - 60) * (0.06 + 0.03 * smoker) + 0.5 * smoker + 0.3 * ward
    y = (rng.uniform(size=n) < expit(eta)).astype(int)
    p = expit(1.2 * eta + rng.normal(0, 0.5, n)).clip(10.0**-digits, 1 - 10.0**-digits)
    return {"y": y, "age": age, "smoker": smoker, "ward": ward, "p": p.round(digits)}


def any_counts(rng):
    """Events, scores and trials of any size, rate, strength, fault, origin and kind of tie."""
    rows = int(rng.choice([1, 2, 3, 6, 12, 40, 150, 600]))
    trials = rng.integers(1, 1 + rng.choice([1, 1, 5, 100, 10**5]), rows)
    eta = rng.choice([-8, -4, -2, 0, 2]) + rng.choice([0.1, 0.7, 1, 2.5]) * rng.normal(size=rows)
    if (ties := rng.integers(6)) == 0:
        eta = eta.round()
    elif ties == 1:
        eta[: rows - rows // 15] = eta.min()
    shift, slope = rng.choice([0, 0, 0.02, -0.3, 1.5]), rng.choice([1, 1, 1, 1.02, 0.6, 1.5, -1])
    wave = rng.choice([0, 0, 0.4]) * np.sin(3 * eta)
    y = rng.binomial(trials, expit(eta.mean() + shift + slope * (eta - eta.mean()) + wave))
    p = expit(eta)
    if (origin := rng.integers(8)) == 0:
        p = np.minimum(p * y.sum() / (trials @ p), 1)
    elif origin == 1:
        p = p.round(2)
    elif origin == 2:
        with suppress(ValueError):
            p = fg.fit(y, eta, trials=trials).fitted
    return y, p if (p % 1).any() else expit(eta), trials
