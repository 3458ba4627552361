import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

import fastgof as fg
from tests import oracles, samples


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("kind", samples.SCORES)
def test_delong_covariance_matches_the_oracle(kind):
    y, first = samples.scored(kind, 900)
    scores = [first, samples.scored("rounded", 900, 5)[1], y + samples.scored("signed", 900, 6)[1]]
    pairs = np.array([oracles.pair_scores(y, score) for score in scores])
    cov = np.cov(pairs.mean(2)) / y.sum() + np.cov(pairs.mean(1)) / (~y).sum()
    test = fg.compare_auc(y, scores)
    assert_allclose(test.cov, cov, atol=1e-15)
    steps = np.array([[1, -1, 0], [1, 0, -1]])
    gaps = steps @ pairs.mean((1, 2))
    assert test.statistic == pytest.approx(gaps @ np.linalg.solve(steps @ cov @ steps.T, gaps))
    alone = fg.auc_interval(y, first)
    assert (alone.se, alone.low) == pytest.approx((test.aucs[0].se, test.aucs[0].low))
    assert len(test.table) == 3


def test_small_and_degenerate_samples():
    y, p = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.7, 0.9]
    small = fg.auc_interval(y, p)
    assert (small.value, small.se**2) == pytest.approx((8 / 9, 2 / 81))
    assert small.low < 8 / 9 - 1.96 * small.se
    perfect = fg.auc_interval(np.arange(100) >= 50, np.arange(100))
    assert 0.9 < perfect.low < perfect.high == 1
    lone = fg.auc_interval([0, 0, 0, 1], [1, 2, 4, 3])
    assert np.isnan(lone.se)
    assert lone.low < 0.3 < 0.9 < lone.high
    assert np.isnan(fg.compare_auc([0, 0, 0, 1], [[1, 2, 4, 3], [1, 2, 3, 4], [4, 3, 2, 1]]).pvalue)
    y, p = samples.scored("ordinary", 300)
    for same in ([p, 2 * p], [p, p, p**2]):
        assert fg.compare_auc(y, same).pvalue == 1


def test_several_scores_keep_their_common_rows():
    y, p = samples.scored("ordinary", 300)
    holes = np.where(np.arange(300) < 20, np.nan, -p)
    assert fg.compare_auc(y, [p, holes], missing="drop").aucs[0].value == fg.auc(y[20:], p[20:])


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(("kind", "n"), [("ordinary", 601), ("rounded", 600), ("few values", 601)])
def test_bootstrap_agrees_with_delong(kind, n, flip):
    y, p = samples.scored(kind, n)
    delong = fg.auc_interval(y ^ flip, p)
    resampled = fg.auc_interval(y ^ flip, p, method="bootstrap", n_resamples=4000, threads=1)
    assert resampled.se == pytest.approx(delong.se, rel=0.05)
    assert (resampled.low, resampled.high) == pytest.approx((delong.low, delong.high), abs=0.006)
    again = fg.auc_interval(y ^ flip, p, method="bootstrap", n_resamples=4000, threads=3)
    assert again.to_dict() == resampled.to_dict()


def test_cluster_bootstrap_is_not_fooled_by_repeated_rows():
    y, p = samples.scored("ordinary", 300)
    cluster = [f"patient {i}" for i in range(300) for _ in range(4)]
    repeated = fg.auc_interval(y.repeat(4), p.repeat(4), method="bootstrap", cluster=cluster)
    assert repeated.se == pytest.approx(fg.auc_interval(y, p).se, rel=0.07)
    by_design = fg.auc_interval(y.repeat(4), p.repeat(4), cluster=cluster)
    assert by_design.se == pytest.approx(repeated.se, rel=0.1)


@pytest.mark.parametrize("kind", ["ordinary", "few values"])
def test_partial_auc_and_thresholds(kind):
    y, p = samples.scored(kind, 500)
    for limit in (0.05, 0.3, 1):
        assert fg.auc(y, p, max_fpr=limit) == pytest.approx(roc_auc_score(y, p, max_fpr=limit))
    curve = fg.roc_curve(y, p)
    for cut, row in curve.at([0.25, 0.5]).set_index("threshold").iterrows():
        called = p >= cut
        benefit = np.mean(called & y) - np.mean(called & ~y) * cut / (1 - cut)
        expected = [
            called[y].mean(),
            1 - called[~y].mean(),
            y[called].mean(),
            1 - y[~called].mean(),
        ]
        assert_allclose(row[:5], [*expected, benefit])
    gap = stats.ks_2samp(p[~y], p[y], alternative="greater", method="asymp").statistic
    assert curve.youden["sensitivity"] + curve.youden["specificity"] - 1 == pytest.approx(gap)
    with pytest.raises(ValueError, match="within 0 to 1"):
        fg.auc(y, p, max_fpr=0)


def test_too_few_clusters_are_refused():
    y, p = samples.golden()
    with pytest.raises(ValueError, match="at least 5 labels"):
        fg.auc_interval(y, p, method="bootstrap", cluster=np.arange(100) % 2)
    with pytest.raises(ValueError, match="but has 3"):
        fg.calibration(y, p, cluster=np.arange(100) // 17, frequencies=np.arange(100) < 51)


CONTAINERS = {
    "numpy": lambda p: p,
    "list": list,
    "list with None": lambda p: [*p[:-1], None],
    "masked": lambda p: np.ma.masked_invalid(p),
    "pandas": pd.Series,
    "frame": pd.DataFrame,
    "objects": lambda p: pd.Series(list(p), dtype=object),
    "pandas on Arrow": lambda p: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(p, from_pandas=True))
    ),
    "Arrow": lambda p: pa.chunked_array([pa.array(p, from_pandas=True)]),
    "polars": lambda p: pl.Series(p, nan_to_null=True),
}


@pytest.mark.parametrize("precision", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_threshold_equals_the_score_that_was_written_like_it(container, precision):
    steps = np.arange(-20, 100)
    y, scores = np.r_[steps % 2, 0], np.r_[steps / 100, np.nan].astype(precision)
    curve = fg.roc_curve(y, CONTAINERS[container](scores), missing="drop")
    expected = [(steps[steps % 2 == 1] >= step).mean() for step in steps]
    for cuts in (steps / 100, steps * 0.01):  # the second has noise in its last bit
        table = curve.at(cuts)
        assert table["sensitivity"].tolist() == pytest.approx(expected)
        assert table["threshold"].tolist() == cuts.tolist()


@pytest.mark.parametrize(
    ("scores", "cuts", "sensitivity"),
    [
        (pd.array([0.1, 0.7], "Float32"), [0.7, 0.7000001], [1, 0]),
        ([0.25, 0.5], [0.5, 0.5 + 1e-9, np.inf, -np.inf], [1, 0, 0, 1]),
        ([1, 10**15], [10**15, 10**15 + 1, np.inf], [1, 0, 0]),
        ([1, 3], [(0.1 + 0.2) * 10, 3.001], [1, 0]),
        (np.float16([-1, 0]), [0, 1e-30, 1e30, -1e30], [1, 0, 0, 1]),
    ],
)
def test_thresholds_that_differ_from_a_score_stay_apart(scores, cuts, sensitivity):
    assert fg.roc_curve([0, 1], scores).at(cuts)["sensitivity"].tolist() == sensitivity
