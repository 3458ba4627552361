import contextlib
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import fastgof as fg
from fastgof._measures.tails import chi2_tail
from tests import oracles, samples

pytestmark = pytest.mark.usefixtures("either_path")
RULES = list(oracles.LABELS)


def table_of(y, p, **options):
    test = fg.hosmer_lemeshow(y, p, sample="validation", method="chi2", **options)
    return np.array([test.sizes, test.observed, test.expected]), test.statistic


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", samples.PROBABILITIES)
def test_groups_match_the_oracle(kind, rule):
    for seed, (n, groups) in enumerate([(61, 10), (421, 7), (601, 12), (1000, 49), (1500, 10)]):
        y, p = samples.scored(kind, n, seed)
        expected = oracles.hl_table(y, p, groups, rule)
        if expected.shape[1] < 2:
            with pytest.raises(ValueError, match="only 1 group"):
                table_of(y, p, groups=groups, rule=rule)
            continue
        table, statistic = table_of(y, p, groups=groups, rule=rule)
        assert_allclose(table, expected, rtol=1e-12)
        assert statistic == pytest.approx(oracles.hl_statistic(*expected), rel=1e-7)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", ["ordinary", "rounded", "few values", "mostly the lowest"])
def test_layout_order_and_rounding_noise_change_nothing(kind, rule):
    rng = np.random.default_rng(1)
    _, p = samples.scored(kind, 400)
    trials = rng.integers(0, 5, 400)
    events = rng.binomial(trials, p)
    y, weights, twice = np.repeat([1, 0], 400), np.r_[events, trials - events], np.r_[p, p]
    rows = rng.permutation(np.repeat(np.arange(800), weights))
    expected = oracles.hl_table(y[rows], twice[rows], 10, rule)
    noisy = (twice[rows] * (1 + rng.integers(-2, 3, rows.size) * 2.0**-52)).clip(0, 1)
    for table, _ in [
        table_of(events, p, trials=trials, rule=rule),
        table_of(y, twice, frequencies=weights, rule=rule),
        table_of(y[rows], noisy, rule=rule),
    ]:
        assert_allclose(table, expected, rtol=1e-12)


def test_scores_packed_closer_than_rounding_noise_do_not_chain_into_one_group():
    y, p = samples.scored("ordinary", 5000)
    table, _ = table_of(y, 0.3 + 1e-10 * stats.rankdata(p) / 5000)
    assert_allclose(table[0], 500, atol=16)


def test_thread_count_changes_no_bit():
    y, p = samples.scored("ordinary", 3000)
    results = [fg.hosmer_lemeshow(y, p, threads=threads).to_dict() for threads in (1, 2, 5)]
    assert results[0] == results[1] == results[2]


def test_sample_is_inferred_from_the_likelihood_equation():
    y, X = samples.cohort(1000)
    model = fg.fit(y[:500], X[:500])
    assert fg.hosmer_lemeshow(model).df == fg.hosmer_lemeshow(y[:500], model.fitted).df == 8
    fresh = fg.hosmer_lemeshow(y[500:], special.expit(model.coef[0] + X[500:] @ model.coef[1:]))
    assert (fresh.df, fresh.sample) == (10, "validation")
    assert fg.hosmer_lemeshow(model, sample="validation").df == 10


def test_sparse_tables_keep_their_size():
    pvalues = []
    for seed in range(600):
        rng = np.random.default_rng(seed)
        p = special.expit(rng.normal(-4.5, 1.2, 400))
        test = fg.hosmer_lemeshow(rng.random(400) < p, p, sample="validation")
        pvalues.append((test.pvalue, test.pvalue_chi2))
    simulated, textbook = np.transpose(pvalues)
    assert 0.025 < np.mean(simulated <= 0.05) < 0.075
    assert np.mean(simulated <= 0.001) < 0.006 < np.mean(textbook <= 0.001)


def test_a_fit_to_a_handful_of_events_keeps_its_size():
    rng, pvalues = np.random.default_rng(0), []
    while len(pvalues) < 300:
        x = rng.normal(size=(300, 2))
        with contextlib.suppress(ValueError):  # no events, or separation
            model = fg.fit(rng.logistic(size=300) < 2.5 * x[:, 0] - 7, x)
            pvalues.append(fg.hosmer_lemeshow(model).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) < 0.075


def test_gross_miscalibration_stands_out_below_the_simulation_floor():
    rng = np.random.default_rng(0)
    p = special.expit(rng.normal(-4, 0.5, 400))
    test = fg.hosmer_lemeshow(rng.random(400) < 12 * p, p)
    assert test.method == "simulate"
    assert 0 < test.pvalue < 1e-8
    assert "p <=" in str(test)


def test_known_values():
    y, p = samples.golden()
    test = fg.hosmer_lemeshow(y, p, sample="development", method="chi2")
    assert (test.statistic, test.pvalue) == pytest.approx((3.25515, 0.91734), abs=1e-5)
    assert fg.hosmer_lemeshow(y, p, groups=49).sizes.sum() == 100
    flipped = fg.hosmer_lemeshow(1 - y, p, sample="development", method="chi2")
    assert flipped.pvalue == pytest.approx(8.98865e-93, rel=1e-5, abs=0)


def test_probabilities_of_zero():
    y, p = samples.golden()
    y[:10] = p[:10] = 0
    assert fg.hosmer_lemeshow(y, p).statistic == pytest.approx(2.67923, abs=1e-5)
    y[0] = 1
    test = fg.hosmer_lemeshow(y, p)
    assert (test.statistic, test.pvalue) == (math.inf, 0)
    assert "Row 0 has an event at probability 0" in test.note


def test_perfect_ties_in_any_order():
    p = np.repeat([0.2, 0.4, 0.6, 0.8], 25)
    y = np.arange(100) % 25 < np.repeat([5, 10, 15, 20], 25)
    for rows in (np.arange(100), np.random.default_rng(0).permutation(100)):
        test = fg.hosmer_lemeshow(y[rows], p[rows])
        assert (test.statistic, test.pvalue) == pytest.approx((0, 1), abs=1e-12)


def test_two_groups_leave_no_test():
    with pytest.raises(ValueError, match=r"only 2 groups.*pearson_test"):
        fg.hosmer_lemeshow([10, 30], [0.2, 0.6], trials=[50, 50])


def test_counts_beyond_32_bits():
    p = np.linspace(0.05, 0.95, 10)
    test = fg.hosmer_lemeshow(np.round(p * 2e12), p, trials=np.full(10, 2 * 10**12), rule="stata")
    assert_array_equal(test.sizes, 2 * 10**12)
    assert test.statistic < 1e-9


def test_tails_far_below_the_smallest_float():
    for statistic in (1400.0, 5000.0, 1e7):
        half = statistic / 2
        exact = -half + math.log(1 + half + half**2 / 2 + half**3 / 6)
        assert chi2_tail(np.array([statistic]), 8)[1][0] == pytest.approx(exact, rel=1e-13)
    y, p = samples.golden()
    test = fg.hosmer_lemeshow(1 - y, p, frequencies=np.full(100, 100))
    assert test.pvalue == 0
    assert -1e5 < test.log_pvalue < -710
    assert "e-" in test.summary()


def test_pauls_groups():
    assert [fg.paul_groups(*a) for a in [(10_000, 1000), (500, 200), (25_000, 12_000)]] == [
        500,
        10,
        5002,
    ]
    assert fg.hosmer_lemeshow(*samples.scored("ordinary", 2000), groups="paul").groups == 34
    assert "meant for n from" in fg.hosmer_lemeshow(*samples.golden(), groups="paul").note


def test_result_prints_pickles_and_tabulates():
    test = fg.hosmer_lemeshow(*samples.golden())
    assert pickle.loads(pickle.dumps(test)).to_dict() == test.to_dict()
    assert "no evidence of poor fit" in repr(test)
    assert "chi-square gives" in test._repr_html_()
    assert test.table["n"].sum() == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 1}, "groups must be a whole number from 2"),
        ({"groups": 10**9}, "100,000"),
        ({"groups": "ten"}, '"paul"'),
        ({"rule": "spss"}, "rule must be one of"),
        ({"sample": "test"}, "sample must be one of"),
        ({"method": "exact"}, "method must be one of"),
        ({"threads": 0}, "threads must be"),
        ({"frequencies": np.full(100, 0.5)}, "whole numbers"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fg.hosmer_lemeshow(*samples.golden(), **options)


def test_scores_that_are_not_probabilities():
    y, p = samples.golden()
    with pytest.raises(ValueError, match=r"row 0.*expit"):
        fg.hosmer_lemeshow(y, special.logit(p))
    with pytest.raises(ValueError, match="predicted classes"):
        fg.hosmer_lemeshow(y, p.round())
    for bad, message in [(np.nan, "missing in 1 of 100 rows, first in row 7"), (np.inf, "row 7")]:
        with pytest.raises(ValueError, match=message):
            fg.hosmer_lemeshow(y, np.where(np.arange(100) == 7, bad, p))


@pytest.mark.usefixtures("either_path")
def test_float32_scores_on_fixed_steps_keep_their_groups():
    y, p = samples.scored("few values", 900)
    wide, narrow = (fg.hosmer_lemeshow(y, s, rule="fixed") for s in (p, p.astype(np.float32)))
    assert narrow.sizes.tolist() == wide.sizes.tolist()


def test_the_large_sample_test_prints_a_borrowed_bound_as_a_bound():
    y, p = np.arange(400) % 8 == 0, np.linspace(0.002, 0.02, 400)
    plain, large = fg.hosmer_lemeshow(y, p), fg.large_sample_test(y, p)
    assert large.pvalue == plain.pvalue
    assert "p <= " in str(plain)
    assert "p <= " in str(large)
