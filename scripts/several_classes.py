"""Size and power of the tests of several classes, as summed up in docs/reliability.md.

python scripts/several_classes.py
"""

import numpy as np
from scipy.special import expit, softmax

import fastgof as fg

# Rows, classes, the last class's log-odds against the first, and the strength of the covariates.
CELLS = [
    (100, 3, 0, 0.7),
    (300, 4, -4, 0.7),
    (300, 3, -2, 2),
    (1000, 3, 0, 0.3),
    (1000, 4, -1, 1),
]
POWER_CELLS = [(500, 3, -2, 0.7), (500, 3, 0, 0.7)]  # with sparse cells, and without
BEND = 0.35  # times the square of a covariate, which the model lacks


class Nominal:
    test = staticmethod(fg.multinomial_hl_test)
    replications = 1000

    def __init__(self, classes, rarity, strength):
        slopes = np.linspace(0.5, 1, classes - 1), np.linspace(-0.5, 0.5, classes - 1)
        self.truth = np.r_[np.linspace(0, rarity, classes)[1:], strength * np.ravel(slopes)]

    def predict(self, beta, X, bend=0):
        eta = beta[: beta.size // 3] + X @ beta.reshape(3, -1)[1:] + bend
        return softmax(np.c_[np.zeros(len(X)), eta], axis=1)

    def slopes(self, beta, X, P):
        """Of each class's probability, by row, class and coefficient."""
        by_eta = P[:, :, None] * (np.eye(P.shape[1]) - P[:, None])[:, :, 1:]
        rows = np.c_[np.ones(len(X)), X]
        return (rows[:, None, :, None] * by_eta[:, :, None]).reshape(*P.shape, -1)


class Ordinal:
    test = staticmethod(fg.ordinal_hl_test)
    replications = 600

    def __init__(self, classes, rarity, strength):
        below = softmax(np.linspace(0, rarity, classes)).cumsum()[:-1]
        self.truth = np.r_[np.log(below / (1 - below)), strength, strength / 2]

    def predict(self, beta, X, bend=0):
        below = expit(beta[:-2] - (X @ beta[-2:])[:, None] - bend)
        return np.diff(below, prepend=0, append=1)

    def slopes(self, beta, X, P):
        below, cuts = P.cumsum(axis=1)[:, :-1, None], beta.size - 2
        by_eta = np.concatenate(
            [np.tile(np.eye(cuts), (len(X), 1, 1)), -X[:, None].repeat(cuts, 1)], 2
        )
        return np.diff(below * (1 - below) * by_eta, axis=1, prepend=0, append=0)


def fitted(model, X, hits):
    """By Fisher's scoring; None if there is no maximum."""
    beta = model.truth
    for _ in range(25):
        if not (P := model.predict(beta, X)).min() > 1e-14:
            return None
        slopes = model.slopes(beta, X, P).reshape(P.size, -1)
        scaled = slopes.T / P.ravel()
        step = np.linalg.solve(scaled @ slopes, scaled @ hits.ravel())
        if np.abs(step).max() < 1e-5:
            return P
        beta = beta + step
    return None


def rates(kind, cell, bend, replications):
    """Rejections at 5% on validation and on development data, then those of chi-square alone."""
    (n, *settings), rng, found = cell, np.random.default_rng(1), []
    model = kind(*settings)
    while len(found) < replications:
        X = rng.normal(size=(n, 2))
        hits = rng.multinomial(1, model.predict(model.truth, X, bend * (X[:, :1] ** 2 - 1)))
        if hits.any(axis=0).all() and (P := fitted(model, X, hits)) is not None:
            tests = [model.test(hits.argmax(axis=1), p) for p in (model.predict(model.truth, X), P)]
            found.append(
                [getattr(t, key) <= 0.05 for key in ("pvalue", "pvalue_chi2") for t in tests]
            )
    return np.mean(found, axis=0)


def main():
    print(
        "| Test | Cell | Bend | Validation | Development | The same by chi-square |\n"
        + "|---" * 6
        + "|"
    )
    cases = [(cell, 0) for cell in CELLS] + [(c, b) for c in POWER_CELLS for b in (BEND, -BEND)]
    for kind in (Nominal, Ordinal):
        for cell, bend in cases:
            a, b, c, d = rates(kind, cell, bend, 100 if bend else kind.replications)
            row = f"{kind.__name__} | {cell} | {bend} | {a:.1%} | {b:.1%} | {c:.1%}, {d:.1%}"
            print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
