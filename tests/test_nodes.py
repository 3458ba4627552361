"""A large sorted sample's calibration line comes from nodes, and must equal that of its rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import fastgof as fg
from fastgof._data.checked_rows import read_rows
from fastgof._engine.large import LargeStack
from fastgof._engine.nodes import condensed

N = 400_000
SCORES = {
    "ordinary": lambda rng: expit(rng.normal(-1, 1, N)),
    "rare": lambda rng: expit(rng.normal(-7, 1.5, N)),
    "nearly certain": lambda rng: expit(rng.normal(6, 2, N)),
    "narrow": lambda rng: 0.3 + 1e-4 * rng.random(N),
    "tied": lambda rng: expit(rng.normal(-1, 1, N)).round(4),
}


@pytest.mark.parametrize("kind", SCORES)
def test_condensed_blocks_have_the_sums_of_the_rows(kind):
    rng = np.random.default_rng(0)
    p, counts = SCORES[kind](rng), rng.integers(0, 4, N)
    y = rng.random(N) < p
    stack = LargeStack(*read_rows(y, {"p": p}, frequencies=counts))
    assert condensed(stack) is None
    stack.blocks()
    scores, events, trials = condensed(stack)
    for slope in (-8, 0.3, 8):
        curve, at_nodes = (expit(slope * (logit(x) - logit(np.median(p)))) for x in (p, scores))
        expected = curve @ (counts * y), curve @ counts
        assert_allclose((at_nodes @ events, at_nodes @ trials), expected, rtol=1e-11)


@pytest.mark.parametrize("slope", [1, 0.5, 7, 3000])
def test_the_line_is_that_of_a_fit_to_the_rows_however_steep(slope):
    rng = np.random.default_rng(1)
    x = rng.normal(size=N)
    y = rng.logistic(size=N) < slope * x
    found, model = fg.calibration(y, expit(x)), fg.fit(y, x)
    shown = [found.intercept, found.slope][: 1 + (slope < 100)]  # a vague slope is withheld
    for estimate, value, se in zip(shown, model.coef, model.se, strict=False):
        assert_allclose((estimate.value, estimate.se), (value, se), rtol=1e-6, atol=1e-9)
