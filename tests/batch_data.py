"""A cohort with the usual blemishes, for the tests of batches."""

import numpy as np
import pandas as pd
from scipy.special import expit

OPTIONS = {"outcome": "died", "scores": ["old", "new"], "by": ["site", "month"], "missing": "drop"}


def cohort(size):
    """Sites of uneven size, tied scores, and missing keys, scores and outcomes."""
    rng = np.random.default_rng(size)
    log_odds = rng.normal(-1.5, 1.2, size)
    frame = pd.DataFrame(
        {
            "site": [f"H{i}" for i in np.minimum(rng.geometric(0.4, size), 8)],
            "month": rng.choice([2, 10, 11], size),
            "died": (rng.random(size) < expit(log_odds)).astype(float),
            "old": expit(log_odds),
            "new": expit(log_odds + rng.normal(0, 0.7, size)).round(2),
        }
    )
    for name in ("site", "died", "new"):
        frame.loc[rng.random(size) < 0.02, name] = None
    return frame


def survey(size):
    """Uneven weights, and clusters with an effect of their own, numbered afresh in each stratum."""
    rng = np.random.default_rng(size)
    region, psu, x = rng.integers(0, 3, size), rng.integers(0, 70, size), rng.normal(size=size)
    return pd.DataFrame(
        {
            "y": 1 * (rng.random(size) < expit(x - 1 + 0.5 * np.sin(psu))),
            "x": x,
            "p": expit(x - 1),
            "old": expit(x + rng.normal(-1, 0.7, size)).round(2),
            "w": rng.lognormal(2, 0.5, size),
            "region": np.array(list("abc"))[region],
            "psu": psu,
            "psus": 100 + 50 * region,
            "people": (2 + region) * size,
            "band": rng.choice(3, size, p=[0.6, 0.25, 0.15]),
        }
    )


def assert_same_table(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-8, atol=1e-13)


def verdict_of(report):
    """An assessment's figures under the names of the table's columns."""
    size = report.misfit.to_dict() if report.misfit else {}
    found = {f"misfit_{key}": size.get(key, np.nan) for key in ("low", "high")}
    return found | {"pvalue": report.pvalue, "misfit": size.get("value", np.nan)}
