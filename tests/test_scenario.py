"""Scenarios draw what they say, and refuse what they cannot read."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import fastgof as fg

X = {"x": "uniform(-3, 3)"}
MIXED = {
    "x": "normal(0, 1)",
    "z": "uniform(1, 2)",
    "d": "bernoulli(0.4)",
    "g": "categorical(a=0.3, b=0.3, c=0.4)",
    "h": "categorical(0.5, 0.5)",
}


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("uniform(-3, 5)", stats.uniform(-3, 8)),
        ("uniform()", stats.uniform()),
        ("normal(2, sd=1.5)", stats.norm(2, 1.5)),
        ("lognormal(1, 0.5)", stats.lognorm(0.5, scale=np.e)),
        ("chisquare(4)", stats.chi2(4)),
        ("chi2(1)", stats.chi2(1)),
        ("chisquare(25)", stats.chi2(25)),
        ("gamma(2.5, 3)", stats.gamma(2.5, scale=3)),
        ("exponential(2)", stats.expon(scale=2)),
        ("normal(0, 3) + normal(0, 4)", stats.norm(0, 5)),
        (stats.t(5), stats.t(5)),
        (lambda rng, n: rng.beta(2, 3, n), stats.beta(2, 3)),
    ],
)
def test_covariates_follow_their_distribution(text, law):
    x = fg.Scenario({"x": text}, "0").draw(100_000, rng=1).x
    assert stats.kstest(x, law.cdf).pvalue > 0.001
    assert abs(stats.spearmanr(x[1:], x[:-1]).statistic) < 0.015


def test_discrete_dependent_and_correlated_covariates():
    covariates = {
        "a, b": "correlated_normal(0.5)",
        "u, v, w": "correlated_normal([[1, .3, 0], [.3, 1, -.6], [0, -.6, 1]], [1, 2, 3], sd=2)",
        "s, t": stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]),
        "d": "bernoulli(0.2 + 0.6*(a > 0))",
        "g": "categorical(low=0.2, mid=0.3, high=0.5)",
    }
    data = fg.Scenario(covariates, "a").draw(200_000, rng=2)
    expected = np.eye(7)
    for (i, j), r in {(0, 1): 0.5, (2, 3): 0.3, (3, 4): -0.6, (5, 6): 0.8}.items():
        expected[i, j] = expected[j, i] = r
    np.testing.assert_allclose(data[list("abuvwst")].corr(), expected, atol=0.01)
    np.testing.assert_allclose(data[list("uvw")].mean(), [1, 2, 3], atol=0.02)
    np.testing.assert_allclose(data[list("uvw")].std(), 2, atol=0.02)
    np.testing.assert_allclose(data.d.groupby(data.a > 0).mean(), [0.2, 0.8], atol=0.01)
    shares = data.g.value_counts(normalize=True)[["low", "mid", "high"]]
    np.testing.assert_allclose(shares, [0.2, 0.3, 0.5], atol=0.005)


@pytest.mark.parametrize(
    ("truth", "oracle"),
    [
        ("-1 + 0.8*x - x**2/4 + x^3/9", lambda t: -1 + 0.8 * t.x - t.x**2 / 4 + t.x**3 / 9),
        ("-z**2 + z**-0.5 + 2**x/9", lambda t: -(t.z**2) + t.z**-0.5 + 2**t.x / 9),
        ("log(z) + sqrt(z) - exp(x/3)", lambda t: np.log(t.z) + np.sqrt(t.z) - np.exp(t.x / 3)),
        ("abs(x) + sin(pi*x) - np.cos(z)", lambda t: abs(t.x) + np.sin(np.pi * t.x) - np.cos(t.z)),
        ("tanh(x) + log10(z)", lambda t: np.tanh(t.x) + np.log10(t.z)),
        ("logit(normal_cdf(z))", lambda t: special.logit(special.ndtr(t.z))),
        ("min(x, 0.5) + max(x, z)", lambda t: np.minimum(t.x, 0.5) + np.maximum(t.x, t.z)),
        ("(x > 0) + 2*(d >= 1) - (d <= 0)", lambda t: (t.x > 0) + 3.0 * t.d - 1),
        ("(g == 'b') - 2*(g != 'c')\n + h", lambda t: (t.g == "b") - 2 * (t.g != "c") + (t.h == 1)),
    ],
)
def test_arithmetic_matches_numpy(truth, oracle):
    data = fg.Scenario(MIXED, truth, "x").draw(1001, rng=3)
    np.testing.assert_allclose(data.true_p, special.expit(oracle(data)), rtol=1e-12)


def stukel(eta):
    upper, lower = np.expm1(0.5 * abs(eta)) / 0.5, np.log1p(abs(eta))
    return special.expit(np.where(eta > 0, upper, -lower))


@pytest.mark.parametrize(
    ("link", "inverse"),
    [
        ("probit", special.ndtr),
        ("cloglog", lambda eta: -np.expm1(-np.exp(eta))),
        ("stukel(0, 0)", special.expit),
        ("stukel(0.5, -1)", stukel),
    ],
)
def test_links_and_the_solved_intercept(link, inverse):
    scenario = fg.Scenario(X, "x", link=link, event_rate=0.15)
    data = scenario.draw(50_000, rng=4)
    np.testing.assert_allclose(data.true_p, inverse(data.x + scenario.intercept_shift), atol=1e-14)
    exact = inverse(np.linspace(-3, 3, 100_001) + scenario.intercept_shift).mean()
    assert exact == pytest.approx(0.15, abs=0.001)
    assert fg.hosmer_lemeshow(data.y, data.true_p, sample="validation").pvalue > 0.001


@pytest.mark.parametrize(
    "model",
    [
        "x * d",
        "x*z*d - x:z:d",
        "(x + z + d)**2",
        "g + x:g",
        "g * h + x",
        "0 + g + h + x",
        "x + d - 1",
        "x + I(x**2) + np.log(z) + {x*z}",
        "x + C(h) + offset(z)",
        "x + (z + d):x",
        "1",
        "g:h",
        "g/x",
        "x + z %in% g",
        "0 + g:k + x",
        "g * k",
        "cos(x) + I(x^2) + abs(x) + log2(z) + expit(x) + pmin(x, 0.5) + max(x, z)",
        "I((x > 0) + (z > 1.5)) + I(g == 'b') + {x * pi}",
        "factor(h) + as.factor(g):x",
        ". - k",
    ],
)
def test_the_working_model_is_the_one_that_fit_builds(model):
    covariates = {**MIXED, "k": "categorical(0.3, 0.3, 0.4)"}
    scenario = fg.Scenario(covariates, "0.5*x + 0.5*d", model)
    replicate = fg.simulate(scenario, n=600, replications=1, rng=5).replicate(0)
    public = fg.fit(f"y ~ {model}", replicate.data.drop(columns="true_p"))
    np.testing.assert_allclose(replicate.p, public.fitted, rtol=1e-9)
    assert sorted(scenario.terms) == sorted(public.terms)
    # The columns of two crossed factors come in the scenario's own order, but in the same places.
    assert [re.sub(r"\[.*?\]", "", term) for term in scenario.terms] == [
        re.sub(r"\[.*?\]", "", term) for term in public.terms
    ]
    expected = public.table.loc[list(scenario.terms)]
    np.testing.assert_allclose(replicate.model.table, expected, rtol=1e-6, atol=1e-9)


def test_stored_coefficients_keep_their_order_however_their_terms_are_spelled():
    crossed = [f"g[T.{a}]:k[T.{b}]" for a in "bc" for b in "12"]
    names = ["Intercept", "I(x^2)", "{x*z}", "g[T.b]", "g[T.c]", "k[T.1]", "k[T.2]", *crossed]
    scenario = fg.Scenario(
        {**MIXED, "k": "categorical(0.3, 0.3, 0.4)"},
        "x",
        "I(x^2) + {x*z} + g*k",
        sample="validation",
        coefficients={name: at for at, name in reversed(list(enumerate(names)))},
    )
    assert scenario.to_dict()["coefficients"] == list(range(11))
    assert scenario.to_dict()["model"] == "I(x^2) + {x*z} + g*k"


@pytest.mark.processes
def test_a_plain_sum_of_terms_needs_neither_formulaic_nor_pandas():
    code = (
        f"import sys, fastgof; fastgof.Scenario({MIXED}, 'x', 'x + I(x^2) + g + offset(z)');"
        "sys.exit(bool({'formulaic', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_own_rows_fixed_or_resampled(frame):
    rows = {"body mass": [1.0, 2.0, 3.0, 4.0], "ward": list("abba"), "unused": [1.0, None, 3, 4]}
    settings = {"covariates": frame(rows), "truth": "0.1*`body mass` + (ward == 'b')"}
    fixed = fg.Scenario(**settings, resample=False)
    assert fixed.terms == ("Intercept", "body mass", "ward[T.b]")
    assert fixed.draw(1000, rng=1)["body mass"].tolist() == [1, 2, 3, 4] * 250
    with pytest.raises(ValueError, match=r"multiple of the 4 fixed rows.*resample=True"):
        fixed.draw(10)
    counts = fg.Scenario(**settings).draw(9999, rng=1).value_counts(["body mass", "ward"])
    assert sorted(counts[counts > 0].index) == [(1, "a"), (2, "b"), (3, "b"), (4, "a")]
    assert stats.chisquare(counts[counts > 0]).pvalue > 0.001


def test_names_with_dots_and_python_keywords():
    scenario = fg.Scenario({"age.c": [1.0, 2.0], "lambda": "normal()"}, "1.e-1*age.c + `lambda`")
    assert scenario.terms == ("Intercept", "age.c", "lambda")
    data = scenario.draw(9, rng=1)
    np.testing.assert_allclose(special.logit(data.true_p), data["age.c"] / 10 + data["lambda"])


def test_own_rows_are_copied_and_a_scenario_pickles():
    matrix = np.random.default_rng(1).normal(size=(50, 2))
    scenario = fg.Scenario(matrix, "x1 - x2")
    before = scenario.draw(80, rng=1)
    matrix[:] = 0
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(scenario)).draw(80, rng=1), before)


@pytest.mark.parametrize("key", ["truth", "model", "link", "covariates"])
@pytest.mark.parametrize(
    "code",
    [
        "open('ran', 'w')",
        "I(open('ran', 'w').write('x'))",
        "{__import__('pathlib').Path('ran').touch()}",
        "np.save('ran', x)",
        "offset([open('ran', 'w') for _ in 'a'])",
        "C(x, open('ran', 'w'))",
        "correlated_normal(open('ran', 'w'))",
        "x.__class__",
    ],
)
def test_text_is_never_run(key, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = {**X, "u, v": code} if key == "covariates" else code
    with pytest.raises(ValueError, match=f"^{key}"):
        fg.Scenario(**{"covariates": X, "truth": "x", key: value})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"covariates": {}}, "covariates: give a table"),
        ({"covariates": {"x": 3}}, r"covariates\['x'\]: give text"),
        ({"covariates": {"x": "unifrom(0, 1)"}}, r"covariates\['x'\].*did you mean 'uniform'"),
        ({"covariates": {"x": "uniform(3, -3)"}}, "high - low must be positive"),
        ({"covariates": {"x": "normal(0, -1)"}}, "sd must be positive"),
        ({"covariates": {"x": "normal(0, var=1)"}}, r"write normal\(mean, sd\)"),
        ({"covariates": {"x": "bernoulli(30)"}}, "between 0 and 1"),
        ({"covariates": {"x": "categorical(0.5, 0.6)"}}, "sum to 1"),
        ({"covariates": {"x, z": "correlated_normal(1.5)"}}, "positive definite"),
        ({"covariates": {"x": "normal()", "x, z": "normal()"}}, "a name of its own"),
        ({"covariates": {"x": [1.0, np.nan]}}, "row 1 is missing"),
        ({"covariates": {"x": lambda rng, n: np.zeros(3)}}, r"must give \(64,\)"),
        (
            {"covariates": {"x": lambda _, n: np.random.default_rng().random(n)}},
            "only from the rng",
        ),
        ({"covariates": {"x": "categorical(a=0.5, b=0.5)"}}, r"truth.*write \(x == 'a'\)"),
        ({"truth": "0.8x"}, "truth: cannot read"),
        ({"truth": "xx"}, "truth: 'xx' is not a covariate; did you mean 'x'"),
        ({"truth": "log(x)"}, "truth: it is undefined"),
        ({"truth": "9**9**9**9"}, "truth: it is undefined"),
        ({"truth": "+".join("x" * 300)}, "truth: it chains or nests"),
        ({"truth": "-" * 9000 + "x"}, "truth: it chains or nests"),
        ({"truth": 0.8}, "truth must be text"),
        ({"model": "x +"}, "model: it lacks a term"),
        ({"model": "x + x**2"}, r"model: .*I\(x\*\*2\)"),
        ({"model": "2*x"}, "model: 2 is not a term"),
        ({"model": "sqrt(x)"}, r"model: sqrt\(x\) is undefined"),
        ({"model": "x | x"}, "model: it has an unexpected"),
        ({"model": f"({'+'.join(f'I(x+{i})' for i in range(40))})**9"}, "model: it has over 2,000"),
        ({"model": "*".join(f"I(x+{i})" for i in range(40))}, "model: it has over 2,000 columns"),
        ({"covariates": {"Intercept": "normal()"}, "truth": "Intercept"}, "model: .*rename"),
        ({"link": "cauchit"}, "link: choose from logit"),
        ({"event_rate": 15}, "event_rate must be"),
        ({"sample": "test"}, "sample must be"),
        ({"coefficients": [0, 1]}, "coefficients goes with"),
        ({"sample": "validation", "coefficients": {"x": 1}}, "coefficients: .* Intercept, x"),
    ],
)
def test_mistakes_name_their_setting(changes, message):
    with pytest.raises(ValueError, match=message):
        fg.Scenario(**{"covariates": X, "truth": "x", **changes})
