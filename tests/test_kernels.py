import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from fastgof._data.checked_rows import CheckedRows
from fastgof._engine.ordering import order, order_with_wins
from fastgof._engine.stack import SmallStack
from fastgof._kernels import sparse
from fastgof._kernels.concordance import area
from fastgof._kernels.elementary import expit_into, logit_into
from fastgof._kernels.line import fit_lines
from fastgof._kernels.logistic import accumulate, add_products
from fastgof._kernels.newton import CONVERGED, DIVERGING, SINGULAR
from fastgof._kernels.scan import transpose
from fastgof._kernels.sort import sort_keys
from fastgof._kernels.tail_bound import tail_bound
from fastgof._kernels.threads import chunks, run
from fastgof._measures.auc_interval import Auc
from fastgof._model.solve import maximise
from tests import oracles, samples
from tests.conftest import take_large_paths

NONE = np.empty(0)


def test_expit_and_logit_match_scipy():
    eta = np.r_[np.linspace(-700, 700, 2001), np.random.default_rng(0).normal(0, 3, 2000)]
    p = np.empty_like(eta)
    expit_into(eta, p)
    assert_allclose(p, special.expit(eta), rtol=1e-15)
    p = np.r_[p[p < 1], 5e-324, 1e-310]
    eta = np.empty_like(p)
    logit_into(p, eta)
    assert_allclose(eta, special.logit(p), rtol=1e-15, atol=5e-16)


def test_a_kernel_refuses_other_types_even_on_its_first_call():
    with pytest.raises(TypeError, match="No matching definition"):
        expit_into(np.zeros(8)[::2], np.empty(4))


@pytest.mark.parametrize("n", [0, 1, 32, 33, 3000, 300_000])
def test_sort_is_stable_at_every_scale_of_key(n):
    rng = np.random.default_rng(n)
    keys = rng.integers(-(2**63), 2**63, n) >> rng.integers(0, 64, n)
    ordered, loads = keys.copy(), np.arange(n, dtype=float)
    sort_keys(ordered, loads)
    assert_array_equal(loads, np.argsort(keys, kind="stable"))
    assert_array_equal(ordered, np.sort(keys))


@pytest.mark.parametrize("kind", samples.SCORES)
def test_auc_and_variance_of_blocks(kind):
    y, score = samples.scored(kind, 600)
    stack = SmallStack((y.view(np.uint8), NONE, score, np.array([0, 600])))
    found = Auc().on(stack).only().figures
    assert found["value"] == pytest.approx(oracles.auc(y, score), rel=1e-14)
    assert area(*stack.blocks()[1:3], 0.0) == pytest.approx(found["value"], rel=1e-14)
    assert found["se"] ** 2 == pytest.approx(oracles.delong_variance(y, score))


@pytest.mark.parametrize("k", range(1, 14))
def test_tiled_products(k):
    rng = np.random.default_rng(k)
    left, right, sums = rng.normal(size=(k + 1, 40)), rng.normal(size=(k, 40)), np.zeros((k + 1, k))
    add_products(left, right, 37, sums)
    assert_allclose(sums, np.tril(left[:, :37] @ right[:, :37].T), atol=1e-13)


def compiled_fit(y, x):
    design, bounds = (x[None].copy(), np.zeros(1), np.eye(2), 0), np.array([0, y.size])
    response = y.view(np.uint8), np.empty((2, 0)), NONE
    return maximise(
        lambda beta, done: accumulate(design, response, bounds, beta, done, 1),
        np.zeros((1, 2)),
        1e-9,
    ).at(0)


@pytest.mark.parametrize("stretch", [1, 0.1, 25, -8])
def test_compiled_fits(stretch):
    y, X = samples.cohort(700, 1)
    x = X[:, 0] * stretch + 2
    coef, _, loglik = oracles.logistic(y, np.c_[np.ones(700), x])
    lines = fit_lines(x, np.c_[y, ~y].astype(float), np.ones(700), 2, 1e-16)
    assert_allclose(lines, np.c_[coef, -coef], rtol=1e-7)
    status, beta, found, _ = compiled_fit(y, x)
    assert status == CONVERGED
    assert_allclose([*beta, found], [*coef, loglik], rtol=1e-10)


def test_compiled_fits_report_separation():
    x = np.linspace(-1, 1, 30)
    assert compiled_fit(x > 0.1, x).status in (DIVERGING, SINGULAR)


def table_pvalue(sizes, expected, statistic, refit=0, budget=sparse.MAX_DRAWS):
    tally, table = np.zeros(2, np.int64), (sizes, np.zeros(sizes.size), expected)
    while np.isnan((found := sparse.sparse_pvalue(table, statistic, refit, 1, tally, budget))[0]):
        pass
    return found


@pytest.mark.parametrize("statistic", [0.5, 3, 9, 20, 60, 200, 1000])
def test_sparse_pvalue_against_every_possible_table(statistic):
    sizes, expected = np.array([14.0, 12, 15, 13]), np.array([0.05, 0.4, 1.5, 12.2])
    tables = np.array(list(itertools.product(*(range(int(n) + 1) for n in sizes))))
    chances = stats.binom.pmf(tables, sizes, expected / sizes).prod(axis=1)
    statistics = ((tables - expected) ** 2 / (expected * (1 - expected / sizes))).sum(axis=1)
    exact = chances[statistics >= statistic].sum()
    pvalue, error = table_pvalue(sizes, expected, statistic)
    if np.isnan(error):
        assert exact <= pvalue < max(2 * exact, 1e-26)
    else:
        assert pvalue == pytest.approx(exact, abs=4 * error + 1e-4)


@pytest.mark.parametrize("groups", [20, 300])
@pytest.mark.parametrize("chance", [1e-5, 1e-12])
def test_tail_bounds_of_many_like_terms(groups, chance):
    count = stats.binom.isf(chance, groups, 0.05)
    starts, terms = np.arange(0, 2 * groups + 1, 2), np.tile([0.0, 19.0], groups)
    bound = tail_bound(starts, np.tile([0.95, 0.05], groups), terms, 19 * count)
    exact = stats.binom.sf(count - 1, groups, 0.05)
    assert exact * (1 - 1e-9) <= bound < 50 * exact


@pytest.mark.parametrize("refit", [0, 1, 2])
@pytest.mark.parametrize("size", [500.0, 1e6, 1e13])
def test_sparse_pvalue_is_chi_square_for_large_counts(size, refit):
    sizes = np.full(10, size)
    statistic = stats.chi2.isf(0.05, 10 - refit)
    pvalue, error = table_pvalue(sizes, sizes * np.linspace(0.1, 0.8, 10), statistic, refit)
    assert pvalue == pytest.approx(0.05, abs=4 * error)
    assert error < 0.055 * pvalue
    resumed = table_pvalue(sizes, sizes * np.linspace(0.1, 0.8, 10), statistic, refit, budget=999)
    assert resumed == (pvalue, error)


def test_threads_keep_order_nest_and_pass_on_errors():
    nested = run(lambda i: sum(run(lambda j: i * j, range(5), 3)), range(20), 3)
    assert nested == [10 * i for i in range(20)]
    with pytest.raises(ZeroDivisionError):
        run(lambda i: 1 / (i - 13), range(20), 3)
    assert chunks(10, 4) == [slice(0, 3), slice(3, 6), slice(6, 10)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", samples.SCORES)
def test_each_rows_wins_are_its_pairs_counted_one_by_one(kind, weighted, monkeypatch):
    take_large_paths(monkeypatch)
    y, score = samples.scored(kind, 700)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], y.size) if weighted else NONE
    rows = CheckedRows.of_rows(y.view(np.uint8), weights, score, 2)
    blocks, wins = order_with_wins(rows, beyond=(10.0, 200.0))
    counts = weights if weighted else np.ones(y.size)
    above = (score[:, None] > score) + 0.5 * (score[:, None] == score)
    expected = np.where(y, 10 + above @ (counts * ~y), 200 + above.T @ (counts * y))
    assert_array_equal(wins[counts > 0], expected[counts > 0])
    assert_array_equal(blocks, order(rows))


@pytest.mark.parametrize("width", [0, 1, 2, 3, 4, 5, 8, 11])
@pytest.mark.parametrize("rows", [0, 7, 8, 203])
def test_transpose_writes_its_part_of_the_lines_and_no_more(rows, width):
    table, columns = np.random.default_rng(0).random((rows, width)), np.zeros((width, rows + 5))
    transpose(table, 3, columns)
    assert_array_equal(columns, np.pad(table.T, [(0, 0), (3, 2)]))
