"""What must change nothing, for every measure: order, layout, dtype, container, chunks, threads."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastgof as fg
from fastgof._results import plain
from tests.conftest import take_large_paths

PUBLIC = {name: getattr(fg, name) for name in fg.__all__ if inspect.isfunction(getattr(fg, name))}
FIRST_TWO = {name: list(inspect.signature(f).parameters)[:2] for name, f in PUBLIC.items()}
ON_SCORES = {
    **{
        name: PUBLIC[name]
        for name, first in FIRST_TWO.items()
        if first in (["y", "p"], ["y", "score"])
    },
    "compare_auc": lambda y, p, **data: fg.compare_auc(y, [p, folded(p)], **data),
    "partial auc": lambda y, p, **data: fg.auc(y, p, max_fpr=0.3, **data),
    "bootstrap": lambda y, p, **data: fg.auc_interval(
        y, p, method="bootstrap", n_resamples=50, **data
    ),
}
ON_MODELS = {
    **{name: PUBLIC[name] for name, first in FIRST_TWO.items() if first[0] == "model"},
    "assess": lambda model: fg.assess(model).table,
    "term_tests": lambda model: fg.term_tests(model).select_dtypes("number"),
    "profile": lambda model: model.odds_ratios(method="profile"),
    "influence": lambda model: fg.influence(model).sort_values("fitted"),
    "covariate_patterns": lambda model: fg.covariate_patterns(model).sort_values("fitted"),
    "fit_statistics": lambda model: fg.fit_statistics(model).iloc[:, :2],  # the third is by layout
    "split_sample": lambda model: fg.split_sample(model, development=600).validation.sizes.sum(),
}


def folded(p):
    """A second score that ranks the rows otherwise, with the same gaps, index and length."""
    if isinstance(p, pd.Series | np.ma.MaskedArray):
        return abs(p - 0.25)
    return np.abs(np.asarray(p, float) - 0.25)


def numbers(result):
    """Every number in a result, in order."""
    if isinstance(result, pd.DataFrame):
        return result.astype(float).to_numpy().ravel()
    value = plain(result)
    if isinstance(value, dict | list):
        return np.concatenate(
            [[], *map(numbers, value.values() if isinstance(value, dict) else value)]
        )
    return [value] if isinstance(value, int | float) else []


@pytest.fixture(params=[0, 1], scope="module")
def table(request):
    """Sixty covariate patterns with probabilities that float32 holds exactly, in three layouts."""
    rng = np.random.default_rng(request.param)
    X = rng.integers(-40, 40, (60, 2)) / 16
    p = (expit(X @ [0.7, -0.4] - request.param) * 1024).round() / 1024
    trials = rng.integers(0, 60, 60)
    events = rng.binomial(trials, p)
    weights, pattern = np.r_[events, trials - events], np.tile(np.arange(60), 2)
    rows = rng.permutation(np.repeat(np.arange(120), weights))
    y = np.repeat([1, 0], 60)
    return {
        "rows": (y[rows], p[pattern[rows]], X[pattern[rows]], {}),
        "counts": (events, p, X, {"trials": trials}),
        "weights": (y, p[pattern], X[pattern], {"frequencies": weights}),
    }


def variants(table):
    """The same subjects as (y, p, X, options), given in other ways."""
    y, p, X, _ = table["rows"]
    labels = np.where(y, "ill", "well")
    yield from (table["counts"], table["weights"])
    yield y[::-1], p[::-1], X[::-1], {}
    yield y.astype(">f4"), p.astype(np.float32), np.asfortranarray(X, np.float32), {"threads": 1}
    yield y.astype(bool).tolist(), p.tolist(), X.tolist(), {"threads": 3}
    yield pd.Series(labels), pd.Series(p, dtype="Float64"), pd.DataFrame(X), {"event": "ill"}
    yield pl.Series(labels), pl.Series(p), pl.DataFrame(X), {"event": "ill"}
    yield pa.array(y), pa.array(p), pa.table({"a": X[:, 0], "b": X[:, 1]}), {}


def check(run, table, monkeypatch):
    expected = numbers(run(*table["rows"]))
    assert np.isfinite(expected).any()
    for _path in ("small", "large"):
        for variant in variants(table):
            assert_allclose(numbers(run(*variant)), expected, rtol=1e-6, atol=1e-9)
        take_large_paths(monkeypatch)
    y, p, X, _ = table["rows"]
    assert_array_equal(*(numbers(run(y, p, X, {"threads": threads})) for threads in (1, 4)))


@pytest.mark.parametrize("name", ON_SCORES)
def test_measures_of_scores(name, table, monkeypatch):
    check(lambda y, p, X, options: ON_SCORES[name](y, p, **options), table, monkeypatch)


@pytest.mark.parametrize("name", ON_MODELS)
def test_measures_of_models(name, table, monkeypatch):
    check(lambda y, p, X, options: ON_MODELS[name](fg.fit(y, X, **options)), table, monkeypatch)


@pytest.mark.parametrize("name", ON_SCORES)
@pytest.mark.usefixtures("either_path")
def test_bad_input_is_refused_everywhere(name, table):
    y, p, _, _ = table["rows"]
    first = np.arange(y.size) == 0
    cases = [
        (y + 1, p, {}, "labels 1, 2"),
        (np.where(first, 2, y), p, {}, "two labels"),
        (p, y, {}, "swapped"),
        (y, np.where(first, np.nan, p), {}, "missing"),
        (y, np.ma.array(p, mask=first), {}, "missing"),
        (y, p[1:], {}, "rows but"),
        (pd.Series(y), pd.Series(p)[::-1], {}, "indexes"),
        (y, p, {"frequencies": np.where(first, -1, 1)}, "negative"),
        (y[:0], p[:0], {}, "empty"),
    ]
    if name not in ("auc", "partial auc", "roc_curve", "pseudo_r2", "ks", "average_precision"):
        cases += [(y, p, {"weights": np.ones(y.size)}, "frequencies=.*\n.*sampling_weights=")]
    if FIRST_TWO.get(name) == ["y", "p"]:
        cases += [
            (y, p - 0.5, {}, "expit"),
            (y, p * np.inf, {}, "from 0 to 1"),
            (y, p.round(), {}, "classes"),
        ]
    for outcome, score, options, message in cases:
        with pytest.raises(ValueError, match=message):
            ON_SCORES[name](outcome, score, **options)
    dropping = ON_SCORES[name](y, np.where(first, np.nan, p), missing="drop")
    differing = ~np.isclose(
        numbers(dropping), numbers(ON_SCORES[name](y[1:], p[1:])), equal_nan=True
    )
    assert set(np.array(numbers(dropping))[differing]) <= {1}  # only the count of dropped rows


@pytest.mark.usefixtures("either_path")
def test_eight_threads_at_once_agree_and_leave_the_inputs_alone(table):
    y, p, X, options = table["weights"]
    inputs = y.astype(np.uint8), p, X, options["frequencies"].astype(float)
    before, (y, p, X, weights) = pickle.dumps(inputs), inputs
    shared = fg.fit(y, X, frequencies=weights)

    def everything(_):
        results = [measure(y, p, frequencies=weights) for measure in ON_SCORES.values()]
        results += [measure(shared) for measure in ON_MODELS.values()]
        return np.concatenate([numbers(pickle.loads(pickle.dumps(result))) for result in results])

    with ThreadPoolExecutor(8) as pool:
        for found in list(pool.map(everything, range(8))):
            assert_array_equal(found, everything(0))
    assert pickle.dumps(inputs) == before


def test_every_public_name_has_an_example_and_is_in_the_reference(pytestconfig):
    reference = (pytestconfig.rootpath / "docs" / "reference.md").read_text("utf-8")
    for module in (fg, fg.plot):
        for name in module.__all__:
            assert ">>>" in getattr(module, name).__doc__, name
            assert name in reference, name
