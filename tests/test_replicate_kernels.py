import numpy as np
import pytest

import fastgof as fg
from fastgof._engine.stack import EvenStack, SmallStack
from fastgof._kernels.rules import RULES
from tests import oracles

SCORES = {
    "even": lambda rng, n: rng.uniform(0.01, 0.99, n),
    "piled at both ends": lambda rng, n: 1 / (1 + np.exp(rng.normal(0, 9, n))),
    "narrow": lambda rng, n: 0.3 + 1e-9 * rng.random(n),
    "some ties": lambda rng, n: rng.integers(1, 3 * n, n) / (3 * n),
    "noisy ties": lambda rng, n: rng.integers(1, n, n) / n * (1 + 2e-16 * rng.integers(0, 3, n)),
    "few values": lambda rng, n: rng.integers(1, 9, n) / 10,
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("layout", [EvenStack, SmallStack])
def test_each_sample_of_a_stack_gets_the_oracles_groups(kind, rule, layout):
    rng = np.random.default_rng(1)
    for _ in range(25):
        n, wanted = int(rng.integers(30, 400)), int(rng.integers(4, 50))
        p = np.array([SCORES[kind](rng, n) for _ in range(3)])
        y = (rng.random(p.shape) < p).astype(np.uint8)
        stack = layout((y.ravel(), np.empty(0), p.ravel(), np.arange(4) * n))
        groups = stack.groups(wanted, RULES.index(rule))
        for s, span in enumerate(groups.spans):
            if kind not in ("narrow", "noisy ties"):  # the oracle has no tolerance for ties
                expected = oracles.hl_table(y[s], p[s], wanted, rule)
                np.testing.assert_allclose(groups.lines[:3, slice(*span)], expected, rtol=1e-9)
        sorted_groups = SmallStack(stack.rows).groups(wanted, RULES.index(rule))
        np.testing.assert_array_equal(groups.spans, sorted_groups.spans)
        for span in map(slice, *groups.spans.T):
            np.testing.assert_allclose(
                groups.lines[:3, span], sorted_groups.lines[:3, span], rtol=1e-9
            )


def test_a_loose_fit_moves_no_row_across_a_cut():
    study = fg.simulate("null_three", n=12_000, groups="paul", replications=60, rng=1, keep=True)
    for index, statistic in enumerate(study.statistics.statistic):
        draw = study.replicate(index)
        public = fg.hosmer_lemeshow(fg.fit(draw.y, draw.X), groups="paul", method="chi2")
        assert statistic == pytest.approx(public.statistic, rel=1e-8)
