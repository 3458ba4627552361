"""The engine agrees with the public functions, with published rates, and with itself."""

import functools
import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastgof as fg
from fastgof._kernels.interpreter import run_program
from fastgof._kernels.replicates import run_replicates
from fastgof._simulation import experiment
from fastgof._simulation.procedures import LIBRARY_TESTS

MIXED = fg.Scenario(
    {
        "age": "normal(6000, 10)",
        "dose": "lognormal()",
        "d": "bernoulli(0.3)",
        "g": "categorical(0.5, 0.3, 0.2)",
    },
    "0.05*(age - 6000) + 0.2*dose + d + 0.4*d*(g == 2) - 1",
)
TIED = fg.Scenario({"g": "categorical(0.2, 0.3, 0.5)", "d": "bernoulli(0.5)"}, "0.5*g*d - 0.5")
GRID = {"n": [40, 300], "groups": [10, "paul"], "alpha": [0.01, 0.05], "rng": 7, "keep": True}


def mean_residual_test(y, p):
    return stats.norm.sf(abs((y - p).sum()) / np.sqrt((p * (1 - p)).sum())) * 2


@pytest.mark.parametrize(
    ("name", "n", "published"),
    [
        ("null", 500, 0.0484),
        ("null_three", 200, 0.0479),
        ("slight_quadratic", 2000, 0.1085),
        ("strong_interaction", 200, 0.4204),
        ("strong_interaction", 500, 0.8393),
    ],
)
def test_published_rates(name, n, published):
    """Ebrahim and El-Kotory (2026), doi 10.5281/zenodo.21286172, from 10,000 replications."""
    row = fg.simulate(name, n=n, replications=10_000, rng=1).table.iloc[0]
    assert abs(row.rejection_rate - published) < 4 * np.sqrt(2 * published * (1 - published) / 1e4)


@pytest.mark.parametrize("engine", ["stacked", "large"])
@pytest.mark.parametrize("scenario", [MIXED, TIED, fg.Scenario.named("null")])
def test_a_replicate_equals_the_public_functions_on_its_data(scenario, engine, monkeypatch):
    if engine == "large":
        monkeypatch.setattr(experiment, "MAX_CELLS", 100)
    tests = ["hosmer_lemeshow", "hosmer_lemeshow_auto"]
    grouping = {"groups": [10, "paul"], "rule": ["r", "sas", "stata", "fixed"]}
    study = fg.simulate(scenario, n=2500, tests=tests, replications=3, rng=1, keep=True, **grouping)
    formula = "y ~ " + scenario.to_dict()["model"]
    models = [fg.fit(formula, study.replicate(index).data) for index in range(3)]
    for row in study.statistics.itertuples():
        method = "chi2" if row.test == "hosmer_lemeshow" else "auto"
        options = {"groups": row.groups, "rule": row.rule, "method": method}
        public = fg.hosmer_lemeshow(models[row.replicate], **options)
        assert (row.statistic, row.df) == (pytest.approx(public.statistic, rel=1e-6), public.df)
        assert row.pvalue == pytest.approx(public.pvalue, rel=1e-5)


@pytest.mark.parametrize("tests", [["hosmer_lemeshow"], ["hosmer_lemeshow", mean_residual_test]])
def test_every_failure_is_counted_under_the_cause_that_fit_gives(tests):
    scenario = fg.Scenario({"x": "normal()", "g": "categorical(0.1, 0.5, 0.4)"}, "x - 2 + g/9")
    study = fg.simulate(scenario, n=22, tests=tests, replications=150, rng=1, keep=True)
    outcomes = []
    for draw in map(study.replicate, range(150)):
        try:
            outcomes.append(fg.hosmer_lemeshow(fg.fit(draw.y, draw.X), method="chi2").statistic)
        except ValueError as error:
            outcomes.append("separation" if "separation" in str(error) else "only one outcome")
    causes = pd.Series([item for item in outcomes if isinstance(item, str)]).value_counts()
    failures = study.failures.query("test == 'hosmer_lemeshow'")
    assert dict(zip(failures.cause, failures["count"], strict=True)) == causes.to_dict()
    assert len(causes) == 2
    assert study.table.failed[0] == causes.sum()
    expected = [np.nan if isinstance(item, str) else item for item in outcomes]
    np.testing.assert_allclose(study.statistics.statistic[:150], expected, rtol=1e-6)
    assert "separation" in str(study)


def test_the_table_summarises_the_kept_pvalues():
    study = fg.simulate("strong_interaction", n=30, alpha=[0.05, 0.2], rng=1, keep=True)
    pvalues = study.statistics.pvalue.dropna()
    for row in study.table.itertuples():
        exact = stats.binomtest(int((pvalues <= row.alpha).sum()), len(pvalues))
        assert (row.replications, row.failed) == (10_000, 10_000 - len(pvalues))
        assert row.rejection_rate == exact.statistic
        assert row.mc_se == pytest.approx((pvalues <= row.alpha).sem(ddof=0))
        assert (row.low, row.high) == pytest.approx(exact.proportion_ci(method="wilson"))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(study)).table, study.table)
    assert study.to_dict()["table"] == study.table.to_dict("records")


def test_too_few_groups_and_undefined_arithmetic_are_failures():
    study = fg.simulate(fg.Scenario({"d": "bernoulli(0.5)"}, "d"), n=200, replications=20, rng=1)
    assert study.failures[["cause", "count"]].values.tolist() == [["too few groups", 20]]
    assert np.isnan(study.table.rejection_rate[0])
    seldom = fg.Scenario({"x": "normal()"}, "log(x + 4.6)")
    study = fg.simulate(seldom, n=20_000, replications=150, rng=1)
    assert study.failures.cause.tolist() == ["undefined arithmetic in the scenario"]


def test_validation_with_fixed_and_estimated_coefficients():
    validation = functools.partial(fg.Scenario.named, "null", sample="validation")
    scenarios = {
        "fixed": validation(coefficients={"x": 0.8, "Intercept": 0}),
        "same size": validation(),
        "large": validation(development_n=5000),
    }
    study = fg.simulate(scenarios, n=400, replications=3000, rng=1, keep=True)
    fixed, same_size, large = study.table.rejection_rate
    assert fixed == pytest.approx(0.05, abs=0.015)
    assert same_size > large + 0.04  # the estimates' own error is miscalibration
    for row in study.statistics.query("replicate == 5").itertuples():
        draw = study.replicate(5, scenario=row.scenario)
        a, b = (0, 0.8) if row.scenario == "fixed" else draw.model.coef
        p = 1 / (1 + np.exp(-a - b * draw.data.x))
        public = fg.hosmer_lemeshow(draw.data.y, p, sample="validation")
        assert (row.statistic, row.df) == (pytest.approx(public.statistic, rel=1e-6), 10)
        np.testing.assert_allclose(draw.p, p)


@pytest.mark.parametrize("name", LIBRARY_TESTS)
def test_every_test_of_the_library_can_be_studied(name):
    covariates = {"a": "categorical(0.3, 0.3, 0.4)", "b": "categorical(0.2, 0.3, 0.2, 0.3)"}
    scenario = fg.Scenario(covariates, "0.5*a + 0.3*b - 1")
    if name in ("spiegelhalter_test", "kuiper_test", "unreliability"):
        scenario = scenario.replace(sample="validation")
    study = fg.simulate(scenario, n=800, tests=name, replications=2, rng=1, keep=True)
    assert study.table.failed.tolist() == [0]


def test_a_model_through_zero_has_the_public_degrees_of_freedom():
    scenario = fg.Scenario.named("null", model="0 + x")
    study = fg.simulate(scenario, n=500, replications=4000, rng=1, keep=True)
    assert set(study.statistics.df) == {9}
    assert study.table.rejection_rate[0] == pytest.approx(0.05, abs=0.014)


def test_an_own_function_leaves_the_other_tests_on_their_stacks():
    alone, beside = (
        fg.simulate(MIXED, n=300, tests=tests, replications=20, rng=1, keep=True).statistics
        for tests in (["stukel_test"], ["stukel_test", mean_residual_test])
    )
    pd.testing.assert_frame_equal(alone, beside[:20], check_exact=True)


def test_own_functions_get_a_model_or_scores_and_share_the_data():
    def picky(model, *, groups, rng):
        if model.events % 2:
            raise ValueError(f"{model.events} events is odd; try again")
        assert isinstance(rng, int)
        return fg.hosmer_lemeshow(model, groups=groups, method="chi2")

    tests = {"built in": "hosmer_lemeshow", "picky": picky, "scores": mean_residual_test}
    study = fg.simulate("null", n=99, groups=[5, 8], tests=tests, replications=40, rng=1, keep=True)
    assert study.table.groups.tolist() == [5, 8, 5, 8, None]
    assert str(pickle.loads(pickle.dumps(study))) == str(study)
    assert set(study.failures.cause) == {"# events is odd"}
    wide = study.statistics.pivot_table("pvalue", ["replicate", "groups"], "test").dropna()
    assert 10 < len(wide) < 70
    np.testing.assert_allclose(wide["picky"], wide["built in"])


@pytest.mark.parametrize("sample", ["development", "validation"])
def test_an_own_function_can_take_the_whole_replicate(sample):
    scenario = fg.Scenario.named("strong_interaction", sample=sample)

    def interaction(replicate):
        return fg.fit(replicate.y, replicate.X.eval("xd = x * d")).table.pvalue["xd"]

    study = fg.simulate(scenario, n=300, tests=interaction, replications=3, rng=1, keep=True)
    public = fg.fit("y ~ x * d", study.replicate(2).data)
    assert study.statistics.pvalue[2] == pytest.approx(public.table.pvalue["x:d"])


@pytest.mark.parametrize("function", [lambda model: model.nothing, lambda model: 7.3])
def test_a_bug_in_an_own_function_is_raised_not_counted(function):
    with pytest.raises((AttributeError, TypeError)):
        fg.simulate("null", n=100, tests=function, replications=5)


def run_grid(**options):
    sampled = fg.Scenario({"x": stats.t(5)}, "x", name="sampled")
    compiled = fg.simulate(["null", MIXED], replications=120, **GRID, **options)
    tests = ["hosmer_lemeshow", "hosmer_lemeshow_auto"]
    stepwise = fg.simulate(sampled, tests=tests, replications=15, **GRID, **options)
    curved = fg.Scenario({"x": "normal()"}, "x + b*x*x", parameters={"b": 0}, sample="validation")
    asked = {"vary": {"b": [0, 0.3]}, "null": {"b": 0}, "measures": ["auc", "slope"]}
    varied = fg.simulate(curved, replications=120, **asked, **GRID, **options)
    return [
        getattr(s, k)
        for s in (compiled, stepwise, varied)
        for k in ("table", "failures", "statistics")
    ] + [varied.estimates, varied.difference({"groups": 10}, {"groups": "paul"})]


@pytest.mark.parametrize("where", ["threads", "thread pool", "process pool", "dask"])
def test_one_seed_gives_one_table_anywhere(where):
    expected = run_grid(threads=1)
    if where == "threads":
        found = run_grid(threads=2)
    elif where == "dask":
        distributed = pytest.importorskip("distributed")
        options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
        cluster = distributed.LocalCluster(host="127.0.0.1", **options)
        with cluster, distributed.Client(cluster) as client:
            found = run_grid(executor=client)
    else:
        spawn = multiprocessing.get_context("spawn")
        pool = ThreadPoolExecutor(3) if where == "thread pool" else ProcessPoolExecutor(2, spawn)
        with pool:
            found = run_grid(executor=pool)
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_cell_ignores_the_rest_of_the_grid_and_the_seed_is_reported():
    whole = fg.simulate(["null", "null_wide"], n=[100, 200], replications=50, keep=True)
    part = fg.simulate("null_wide", n=200, replications=30, rng=whole.seed, keep=True)
    assert whole.statistics.statistic[150:180].tolist() == part.statistics.statistic.tolist()
    assert whole.statistics.statistic.nunique() == 200


def test_a_new_scenario_compiles_nothing():
    for scenario in ("null", MIXED, TIED.replace(link="probit")):
        fg.simulate(scenario, n=100, replications=2)
    assert len(run_replicates.signatures) == len(run_program.signatures) == 1


def test_memory_does_not_grow_with_the_replications(monkeypatch):
    monkeypatch.setattr(experiment, "_FINISHED_AT_ONCE", 100)
    scenario, peaks = fg.Scenario.named("null"), []
    for replications in (1, 5000, 50_000):
        tracemalloc.start()
        fg.simulate(scenario, n=100, replications=replications, rng=1, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 45_000  # under a byte for each further replicate


def test_progress_goes_to_stderr_only_when_wanted(capsys):
    fg.simulate("null", n=100, replications=100)
    assert capsys.readouterr() == ("", "")
    fg.simulate("null", n=100, replications=100, progress=True)
    assert "simulating" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["rows", "counts"])
def test_from_model_keeps_the_design_the_offset_and_the_fitted_truth(layout):
    rng = np.random.default_rng(1)
    x, offset, trials = rng.normal(size=80), rng.normal(size=80), 3 if layout == "counts" else 1
    options = {"trials": np.full(80, trials)} if trials > 1 else {}
    columns = {"log_odds": x, "twice it": 2 * x, "x:x": x * x}
    model = fg.fit(rng.binomial(trials, 0.4, 80), columns, offset=offset, **options)
    draw = fg.simulate(fg.Scenario.from_model(model), replications=1, rng=1).replicate(0)
    np.testing.assert_allclose(draw.data.true_p, np.repeat(model.fitted, trials))
    X = np.repeat(np.c_[x, x * x], trials, axis=0)
    np.testing.assert_allclose(draw.p, fg.fit(draw.y, X, offset=np.repeat(offset, trials)).fitted)
    bent = fg.Scenario.from_model(model, departure="sin(3*`x:x`)", resample=True)
    assert fg.simulate(bent, n=3000, replications=50, rng=1).table.rejection_rate[0] > 0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scenarios": "nul"}, "did you mean 'null'"),
        ({"scenarios": ["null", "null"]}, "two are called 'null'"),
        ({"scenarios": 3}, "scenarios must be"),
        ({"scenarios": fg.Scenario({"x": "normal()"}, "x", "x + I(2*x)")}, r"model: I\(2 \* x\)"),
        ({"n": None}, "n is needed"),
        ({"n": []}, "n is empty"),
        ({"n": [100, 2.5]}, "n must be a whole number"),
        ({"n": 10**12}, "n must be a whole number"),
        ({"n": range(10, 1000), "groups": range(3, 200)}, "the limit is 100,000"),
        ({"groups": "pual"}, "groups must be"),
        ({"rule": "spss"}, "rule must be"),
        ({"tests": "hosmer"}, "tests: there is no test 'hosmer'"),
        ({"tests": "os.system"}, "tests: there is no test"),
        ({"tests": lambda: 1}, "must take a model, "),
        ({"alpha": 5}, "alpha must be"),
        ({"replications": 0}, "replications must be"),
        ({"rng": -1}, "rng must be"),
        ({"executor": 4}, "executor must be"),
        (
            {"scenarios": TIED.replace(sample="validation"), "tests": "hosmer_lemeshow_bootstrap"},
            "does not apply to a validation sample",
        ),
    ],
)
def test_bad_settings_are_refused_before_any_work(changes, message):
    with pytest.raises(ValueError, match=message):
        fg.simulate(**{"scenarios": "null", "n": 100, "replications": 10**9, **changes})


def test_asking_a_study_for_what_it_lacks():
    study = fg.simulate("null", n=[100, 200], replications=5)
    with pytest.raises(ValueError, match="keep=True"):
        _ = study.statistics
    with pytest.raises(ValueError, match=r"one n= from \[100, 200\]"):
        study.replicate(0)
    with pytest.raises(ValueError, match="index must be"):
        study.replicate(5, n=100)
