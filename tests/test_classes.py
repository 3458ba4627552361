"""Measures of several classes."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from statsmodels.miscmodels.ordinal_model import OrderedModel

import fastgof as fg
from fastgof._measures.class_tables import fitted_directions, refitted_shares
from tests import reference

RNG = np.random.default_rng(2)
X = RNG.normal(size=(900, 2))
P = softmax(X @ [[0, 0.5, 1.0], [0, -0.4, 0.3]], axis=1)
CODES = RNG.multinomial(1, P).argmax(axis=1)
GRADES = ["low", "mid", "high"]  # not in sorted order
Y = np.array(GRADES)[CODES]
CALLS = [fg.multinomial_hl_test, fg.ordinal_hl_test, fg.multiclass_auc]


def figure(result):
    return getattr(result, "statistic", result)


@pytest.mark.parametrize("sample", ["development", "validation"])
@pytest.mark.parametrize(
    "name", ["nominal_aps", "nominal_chile", "ordinal_lbw", "ordinal_retinopathy"]
)
def test_reference_cases(name, sample):
    case = json.loads(reference.path(f"../reference-2/cases/{name}.json").read_text())
    data = pd.read_csv(reference.path(f"../reference-2/{case['data']}")).assign(Intercept=1)
    fit, data = (case["fit"], data) if sample == "development" else (case[sample], data[1::2])
    y, columns = data[case["model"]["response"]], data[case["model"]["terms"]].to_numpy(float)
    eta, block = (columns[:, None] * np.atleast_2d(fit["coef"])).sum(axis=2), case[sample]
    if case["kind"] == "nominal":
        p, test = softmax(np.c_[np.zeros(len(y)), eta], axis=1), fg.multinomial_hl_test
        aucs = {
            "auc_hand_till": {},
            "auc_macro": {"method": "one_vs_rest"},
            "auc_prevalence_weighted": {"method": "one_vs_rest", "average": "weighted"},
        }
        by_class = fg.multiclass_auc(y, p, method="one_vs_rest", average=None)
        assert_allclose(list(by_class.values()), block["measures"]["auc_one_vs_rest"], rtol=1e-9)
    else:
        p, test = np.diff(expit(fit["thresholds"] - eta), prepend=0, append=1), fg.ordinal_hl_test
        aucs = {
            "c_mean_over_class_pairs": {"method": "ordinal"},
            "c_all_pairs": {"method": "ordinal", "average": "weighted"},
        }
    for key, options in aucs.items():
        assert_allclose(fg.multiclass_auc(y, p, **options), block["measures"][key], rtol=1e-9)
    variants = {"hl": {}, "hl_last_class_as_reference": {"reference": y.max()}}
    for key, rule in itertools.product(variants.keys() & block, ["r", "sas", "stata"]):
        found, expected = test(y, p, rule=rule, method="chi2", **variants[key]), block[key][rule]
        assert (found.sample, found.df) == (sample, expected["df"])
        assert_array_equal(found.observed, expected["observed"])
        assert_allclose(found.expected, expected["expected"], rtol=1e-9)
        assert_allclose([found.statistic, found.pvalue], [expected["statistic"], expected["p"]])


@pytest.mark.parametrize("sample", ["development", "validation"])
@pytest.mark.parametrize("rule", ["r", "sas", "stata", "fixed"])
@pytest.mark.parametrize("rows", [500, 20_000])
def test_two_classes_give_the_binary_test(rule, sample, rows):
    rng = np.random.default_rng(rows)
    p = rng.uniform(0.05, 0.95, rows).round(2)
    y, options = rng.random(rows) < p, {"rule": rule, "sample": sample, "method": "chi2"}
    binary = fg.hosmer_lemeshow(y, p, **options)
    for test in CALLS[:2]:
        found = test(y, np.c_[1 - p, p], **options)
        assert_allclose([found.statistic, found.pvalue], [binary.statistic, binary.pvalue])


@pytest.mark.parametrize("call", CALLS)
def test_columns_are_matched_by_name_in_any_container(call):
    expected = figure(call(CODES, P))
    named = {GRADES[k]: P[:, k] for k in (2, 0, 1)}
    ordered = pd.Series(pd.Categorical(Y, GRADES, ordered=True))
    first = {"reference": "low"} if call is fg.multinomial_hl_test else {}
    for found in [
        call(Y, P, classes=GRADES),
        call(Y.tolist(), pd.DataFrame(P), classes=GRADES),
        call(Y, pd.DataFrame(P).add_prefix("p"), classes=GRADES),
        call(pa.array(Y), pa.table(named), classes=GRADES),
        call(ordered, pd.DataFrame(named), **first),
        call(pl.Series(Y, dtype=pl.Enum(GRADES)), pl.DataFrame(named), **first),
        call(CODES + 9, {"9": P[:, 0], "11": P[:, 2], "10": P[:, 1]}),
        call(CODES + 1.0, pd.DataFrame(P)),
        call(CODES, np.asfortranarray(P)),
    ]:
        assert figure(found) == pytest.approx(expected)


@pytest.mark.parametrize("call", CALLS)
def test_row_order_frequencies_and_missing_rows_change_nothing(call):
    tied = softmax(X.round() @ [[0, 0.5, 1.0], [0, -0.4, 0.3]], axis=1)
    counts, order = np.arange(900) % 3, CODES.argsort()
    y, p = CODES.repeat(counts), tied.repeat(counts, axis=0)
    expected = figure(call(y, p))
    found = call(CODES[order], tied[order], frequencies=counts[order])
    assert figure(found) == pytest.approx(expected)
    y, p = np.r_[y, np.nan, 1], np.r_[p, [[0.2, 0.3, 0.5], [np.nan, 0.5, 0.5]]]
    assert figure(call(y, p, missing="drop")) == pytest.approx(expected)
    with pytest.raises(ValueError, match="y is missing in 1 of 902 rows"):
        call(y, p)


def test_aucs_match_scikit_learn_and_a_count_of_pairs():
    p = np.c_[P[:, :2].round(1) / 2, 1 - P[:, :2].round(1).sum(axis=1) / 2]
    methods = {"hand_till": "ovo", "one_vs_rest": "ovr"}
    for method, average in itertools.product(methods, ["macro", "weighted"]):
        expected = roc_auc_score(CODES, p, multi_class=methods[method], average=average)
        found = fg.multiclass_auc(CODES, 5 * p - 1, method=method, average=average)
        assert found == pytest.approx(expected)
    score = P @ [1, 2, 3]
    agree = (score[:, None] > score)[CODES[:, None] > CODES].mean()
    assert fg.multiclass_auc(CODES, P, method="ordinal", average="weighted") == pytest.approx(agree)
    two = CODES != 1
    pairs = fg.multiclass_auc(CODES, P, average=None)
    assert fg.multiclass_auc(CODES[two], P[two], classes=[0, 1, 2]) == pytest.approx(pairs[0, 2])


def test_models_of_other_libraries():
    data = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "code": CODES + 1})
    data["y"] = pd.Categorical(Y, GRADES, ordered=True)
    nominal = smf.mnlogit("code ~ a + b", data).fit(disp=0)
    found = fg.multinomial_hl_test(nominal)
    assert (found.df, found.classes) == (16, (1, 2, 3))
    nominal.summary()
    classifier = LogisticRegression(C=1e12, tol=1e-10).fit(X, Y)
    for other in [
        fg.multinomial_hl_test(data["code"], nominal, X=data),
        fg.multinomial_hl_test(Y, classifier, X=X, reference="low"),
        fg.multinomial_hl_test(sm.MNLogit(Y, sm.add_constant(X)).fit(disp=0), reference="low"),
    ]:
        assert (other.df, other.statistic) == (16, pytest.approx(found.statistic, rel=1e-5))
    for link in ("logit", "probit"):
        ordinal = OrderedModel.from_formula("y ~ a + b", data, distr=link).fit(
            method="bfgs", disp=0
        )
        found, again = fg.ordinal_hl_test(ordinal), fg.ordinal_hl_test(Y, ordinal, X=data)
        assert (found.df, found.classes) == (again.df, again.classes) == (17, tuple(GRADES))
        assert found.statistic == pytest.approx(again.statistic)
    with pytest.raises(ValueError, match="use ordinal_hl_test"):
        fg.multinomial_hl_test(ordinal)
    for arguments in [(nominal,), (ordinal,), (classifier,), (CODES, P), (CODES, P[:, 0])]:
        with pytest.raises(ValueError, match="multinomial_hl_test, ordinal_hl_test or multiclass"):
            fg.hosmer_lemeshow(*arguments)


def test_probabilities_scaled_to_the_totals_lose_only_their_levels():
    p = P**0.5
    for _ in range(30):
        p = p * np.bincount(CODES) / p.sum(axis=0)
        p /= p.sum(axis=1, keepdims=True)
    assert [fg.multinomial_hl_test(CODES, given).df for given in (P, p)] == [20, 18]


def test_a_simulated_pvalue_is_the_exact_one():
    shares, counts = np.array([[0.8, 0.15, 0.05], [0.5, 0.3, 0.2]]), [2, 1, 1, 1, 1, 2]
    options = {"frequencies": counts, "rule": "stata", "sample": "validation"}
    found = fg.multinomial_hl_test([0, 1, 2] * 2, shares.repeat(3, axis=0), **options)
    cells = np.array([c for c in itertools.product(range(5), repeat=3) if sum(c) == 4])
    terms = [((cells - 4 * p) ** 2 / (4 * p)).sum(axis=1) for p in shares]
    chances = np.outer(*(stats.multinomial.pmf(cells, 4, p) for p in shares))
    exact = chances[np.add.outer(*terms) >= found.statistic - 1e-9].sum()
    assert found.method == "simulate"
    assert found.pvalue == pytest.approx(exact, abs=3 * found.mc_se)


@pytest.mark.parametrize("ordinal", [False, True])
def test_a_drawn_table_is_refitted_to_its_maximum(ordinal):
    test = fg.multinomial_hl_test(CODES, P, groups=5)
    shares = test.expected / test.observed.sum(axis=1, keepdims=True)
    directions = fitted_directions(test.expected, ordinal, slopes=True)

    def moved(step):
        return softmax(np.log(shares) + directions @ step, axis=1)

    start = np.zeros(directions.shape[2])
    best = minimize(lambda step: -(test.observed * np.log(moved(step))).sum(), start)
    found = refitted_shares(test.observed[None], shares, directions)[0]
    assert_allclose(found, moved(best.x), atol=1e-4)


@pytest.mark.parametrize("call", CALLS[:2])
def test_a_class_that_is_never_predicted_or_seen_takes_no_part(call):
    padded = call(CODES, np.c_[np.zeros(900), P], classes=range(-1, 3))
    assert padded.to_dict() == call(CODES, P).to_dict()


def test_an_impossible_class_and_a_gross_misfit():
    p = np.r_[[[0.0, 0.5, 0.5]], P[1:]]
    found = fg.multinomial_hl_test(np.r_[0, CODES[1:]], p, rule="fixed", groups=100)
    assert (found.pvalue, "probability was 0" in found.note) == (0, True)
    found = fg.ordinal_hl_test(2 - CODES[:90], P[:90])
    assert "p <= 9.999e-05" in str(pickle.loads(pickle.dumps(found)))
    assert found.table["observed_2"].sum() == (CODES[:90] == 0).sum()


@pytest.mark.parametrize(
    ("call", "arguments", "options", "message"),
    [
        (0, (pd.Categorical(Y, GRADES), P), {}, "sorted order, or in that of y's categories"),
        (1, (Y, P), {}, "have no order"),
        (2, (CODES.clip(1), P), {}, "3 columns, but y has 2 labels"),
        (2, (Y, pd.DataFrame(P).add_prefix("p")), {}, "y holds 'high', but P has 'p0'"),
        (2, (Y, pd.DataFrame(P, columns=["mid", "low", "x"])), {"classes": GRADES}, "columns are"),
        (2, (Y, P), {"classes": ["low", "low", "high"]}, "a different label for each"),
        (0, (CODES, P * [1, 1, 0.5]), {}, "adding up to 1, but row 0"),
        (0, (CODES, np.eye(3)[CODES]), {}, "predicted classes"),
        (0, (CODES, P[:, 0]), {}, "use hosmer_lemeshow"),
        (0, (np.eye(3)[CODES], P), {}, "y must be one column"),
        (0, (CODES, P[1:]), {}, "900 rows but P has 899"),
        (0, (CODES, P), {"reference": 5}, "one of 0, 1, 2"),
        (0, (CODES, P), {"groups": 2, "sample": "development"}, "only 2 groups"),
        (0, (CODES, P), {"groups": 700}, "from 2 to 666"),
        (2, (0 * CODES, P), {"classes": [0, 1, 2]}, "only one class"),
        (2, (CODES, LogisticRegression()), {}, "with X="),
        (1, (CODES, P), {"weights": CODES}, "can mean two things"),
        *[
            (call, (CODES, P), {name: CODES}, f"{name}= describes a sampling design")
            for call, name in zip(
                [0, 1, 2, 0], ["sampling_weights", "cluster", "strata", "fpc"], strict=True
            )
        ],
    ],
)
def test_bad_input(call, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        CALLS[call](*arguments, **options)
