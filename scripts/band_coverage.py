"""How often the smooth curve's 95% band misses the true rate, as given in docs/reliability.md.

python scripts/band_coverage.py [replications]
"""

import sys

import numpy as np
from scipy.special import expit

import fastgof as fg

# Rows, the mean of the predicted log-odds, and the true calibration slope.
CELLS = [(100, 0, 1), (300, -3, 1), (1000, -5, 1), (1000, -1, 1), (10_000, -3, 1)]
CELLS += [(1000, -1, 0.7), (10_000, -1, 0.7)]
QUANTILES = np.array([-2.054, -0.674, 0, 0.674, 2.054])  # 2, 25, 50, 75 and 98% of the risks


def misses(n, mean, slope, replications):
    rng, missed = np.random.default_rng(1), 0
    at, truth = expit(mean + QUANTILES), expit(mean + slope * QUANTILES)
    for _ in range(replications):
        z = rng.normal(size=n)
        band = fg.calibration(rng.random(n) < expit(mean + slope * z), expit(mean + z)).band
        low, high = (np.interp(at, band.predicted, limit) for limit in (band.low, band.high))
        inside = (band.predicted[0] <= at) & (at <= band.predicted[-1])
        missed += np.array([inside & ((truth < low) | (truth > high)), inside])
    return missed[0] / missed[1]


if __name__ == "__main__":
    for cell in CELLS:
        rates = misses(*cell, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(f"| {cell} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |", flush=True)
