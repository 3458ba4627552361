"""The tests and measures beyond the core, against R's packages on real data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastgof as fg
from tests import reference


@pytest.fixture(params=reference.CASES)
def name(request):
    return request.param


def block(name, key):
    return reference.case(name)[key] or pytest.skip(f"R has no {key} for {name}")


def close(found, expected, rel=1e-7):
    assert found == pytest.approx(expected, rel=rel, abs=1e-9)


def same_test(test, expected, rel=1e-7):
    close(test.statistic, expected.get("statistic", expected.get("z")), rel)
    assert test.df == expected.get("df")
    if test.df != 0:
        close(test.pvalue_asymptotic, expected["p"], 100 * rel)


def test_global_and_nested_tests(name):
    model, reduced = reference.model(name), reference.model(name, "formula_reduced")
    tests = {"lr": fg.likelihood_ratio_test, "score": fg.score_test, "wald": fg.wald_test}
    for key, test in tests.items():
        same_test(test(model), block(name, "global_tests")[key])
        same_test(test(model, reduced), block(name, "nested_tests")[key])


def test_profile_limits_and_firth(name):
    limits = reference.model(name).confidence_intervals(method="profile")
    expected = block(name, "profile_ci95")["exact"]
    assert_allclose(limits[["low", "high"]].T, [expected["lower"], expected["upper"]], 1e-6, 1e-8)
    firth, expected = reference.model(name, firth=True), block(name, "firth")
    assert_allclose([firth.coef, firth.se], [expected["coef"], expected["se"]], rtol=1e-8)


def test_firth_under_separation():
    firth = reference.model("endometrial_separated", firth=True)
    expected = block("endometrial_separated", "firth")
    assert_allclose([firth.coef, firth.se], [expected["coef"], expected["se"]], rtol=1e-8)


def test_patterns_and_full_likelihood(name):
    model, expected = reference.model(name), block(name, "patterns")
    patterns = fg.covariate_patterns(model)
    assert len(patterns) == expected["J"]
    close(patterns.attrs["loglik_binomial"], expected["loglik_binomial"])
    close(model.loglik_binomial, block(name, "likelihood")["rows"]["loglik"])
    same_test(fg.pearson_test(model), expected["pearson"])
    same_test(fg.deviance_test(model), expected["deviance"])


def test_added_column_tests(name):
    model, stukel = reference.model(name), block(name, "stukel")["joint"]
    same_test(fg.stukel_test(model), stukel["score"])
    same_test(fg.stukel_test(model, method="lr"), stukel["lr"])
    same_test(fg.sum_of_squares_test(model), block(name, "le_cessie")["desctools"])
    same_test(fg.osius_rojek_test(model), block(name, "osius_rojek")["by_pattern_own"])
    same_test(fg.osius_rojek_test(model, by="subject"), block(name, "osius_rojek")["by_trial"])


def same_scored_measures(expected, *arguments, **options):
    belt, giviti = fg.calibration_belt(*arguments, **options), expected["giviti"]
    assert belt.degree == giviti["degree"]
    close(belt.statistic, giviti["statistic"], 1e-6)
    assert_allclose(belt.coef, giviti["coef"], rtol=1e-5, atol=1e-7)
    assert belt.pvalue_asymptotic == pytest.approx(
        giviti["p"], abs=1e-4 if belt.degree > 2 else 1e-6
    )
    measures, corp = fg.calibration(*arguments, **options), expected["corp"]
    close(
        [measures.brier, *measures.brier_parts.values()],
        [corp[k] for k in ("brier", "mcb", "dsc", "unc")],
    )
    large = expected.get("large_sample") or expected["hosmer_lemeshow"]["large_sample"]
    if "error" not in large and large["statistic"] is not None:
        test = fg.large_sample_test(*arguments, **options)
        same_test(test, large)
        close((test.epsilon0, test.epsilon.value), (large["epsilon0"], large["epsilon_hat"]))
        assert test.epsilon.low == pytest.approx(large["epsilon_lower95"], rel=1e-3, abs=1e-4)
    return measures


def test_in_sample_calibration(name):
    block(name, "giviti")
    same_scored_measures(reference.case(name), reference.model(name))


def test_validation(name):
    expected, spec = block(name, "validation"), reference.case(name)["model"]
    data = pd.read_csv(reference.path(reference.case(name)["data"]))
    columns = {"trials": spec["trials"], "frequencies": spec["weights"], "offset": spec["offset"]}
    held_out = data.iloc[1::2]
    p = fg.fit(spec["formula"], data.iloc[::2], **columns).predict(held_out)
    assert_allclose(p, expected["train"]["predicted"], rtol=1e-8)
    y = held_out[spec["response"]]
    layout = {key: held_out[name] for key, name in columns.items() if name and key != "offset"}
    measures = same_scored_measures(expected, y, p, sample="validation", **layout)
    line, rms = expected["recalibration"], expected["val_prob"]
    for key in ("intercept", "slope", "in_the_large"):
        estimate = getattr(measures, key)
        close((estimate.value, estimate.se), (line[key], line[f"{key}_se"]))
    same_test(measures.unreliability, line["lr"])
    close(measures.log_loss, line["log_loss"])
    close((measures.ici, measures.e90, measures.emax), (rms["eavg"], rms["e90"], rms["emax"]))
    close(fg.spiegelhalter_test(y, p, **layout).statistic, rms["spiegelhalter_z"])
    close(fg.auc(y, p, **layout), expected["auc"]["auc"])


def test_pseudo_r2(name):
    expected = dict(block(name, "pseudo_r2"))
    expected["mcfadden_adjusted"] = expected["mcfadden_adj"]
    found = fg.pseudo_r2(reference.model(name)).to_dict()
    close(found, {key: expected[key] for key in found})


def same_roc(expected, *arguments):
    estimate, curve = fg.auc_interval(*arguments, method="delong"), fg.roc_curve(*arguments)
    close((estimate.value, estimate.se**2), (expected["auc"], expected["delong_var"]))
    close([estimate.low, estimate.high], expected["delong_ci95"])
    for side, span in {"spec": {"fpr": (0, 0.2)}, "sens": {"tpr": (0.8, 1)}}.items():
        close(curve.partial_auc(**span), expected[f"pauc_{side}_80_100"])
        close(curve.partial_auc(**span, standardize=True), expected[f"pauc_{side}_80_100_mcclish"])
    for key in ("sensitivity", "specificity"):
        close(curve.youden[key], expected["youden"][key][-1])
    return curve


def same_comparison(test, expected):
    close((test.statistic, test.pvalue_asymptotic), (expected["z"], expected["p"]))
    close(
        [test.difference.low, test.difference.high, test.cov[0, 1]],
        [*expected["diff_ci95"], expected["cov"]],
    )


def test_roc(name):
    model, expected = reference.model(name), block(name, "roc")
    same_roc(expected, model)
    if paired := expected.get("versus_reduced"):
        test = fg.compare_auc([model, reference.model(name, "formula_reduced")])
        same_comparison(test, paired)
        assert np.isnan(test.pvalue)


def test_markers():
    data, expected = reference.data("asah"), block("asah", "markers")
    for marker in ("s100b", "ndka", "wfns"):
        curve = same_roc(expected[marker], data["poor"], data[marker])
        close(curve.tpr[::-1].tolist(), expected[marker]["sensitivities"])
        close((1 - curve.fpr[::-1]).tolist(), expected[marker]["specificities"])
    for other in ("ndka", "wfns"):
        same_comparison(
            fg.compare_auc(data["poor"], data[["s100b", other]]), expected[f"s100b_vs_{other}"]
        )


@pytest.mark.parametrize("by", ["row", "pattern"])
def test_influence(name, by):
    expected = block(name, "diagnostics")[f"{by}s"]
    table = fg.influence(reference.model(name), by=by).reset_index()
    for key in expected.keys() - {"source", "summary"}:
        assert_allclose(table[key], expected[key], rtol=1e-7, atol=1e-9, err_msg=key)


def test_glow_with_eight_terms():
    model, smaller = reference.model("glow_full"), reference.model("glow_interaction")
    measures = fg.calibration(model)
    generalised, information = fg.generalized_hl_test(model), fg.information_matrix_test(model)
    assert (generalised.df, information.df) == (9, 9)
    pairs = [
        (fg.spiegelhalter_test(model).statistic, 0.0196045),
        (fg.link_test(model).statistic, 0.572841),
        (fg.link_test(model, method="wald").statistic, -0.722532),
        (information.statistic, 5.326433),
        (generalised.statistic, 7.158149),
        (fg.pigeon_heyse_test(model).statistic, 6.403867),
        (measures.ici, 0.0126589),
        (measures.e90, 0.0281397),
        (measures.emax, 0.0994946),
        (fg.auc(model, max_fpr=0.2), 0.618281),
        (fg.compare_auc([model, smaller]).statistic, 2.638385),
    ]
    assert_allclose(*zip(*pairs, strict=True), atol=6e-7)


def test_patterns_of_published_examples():
    lbw = fg.pearson_test(reference.lbw())
    assert (round(lbw.statistic, 4), lbw.df, lbw.patterns) == (179.2407, 173, 182)
    uis = reference.uis()
    found = [
        test(uis).statistic for test in (fg.pearson_test, fg.deviance_test, fg.osius_rojek_test)
    ]
    assert found == pytest.approx([511.7807, 530.7412, 0.115106], rel=5e-6)


def test_glow_odds_ratio_and_assessment_as_in_the_lesson():
    model = reference.model("glow_interaction")
    ratio = model.contrast({"priorfrac": 1}, {"priorfrac": 0}, at={"age_c": 0}, method="profile")
    assert np.round([ratio.value, ratio.low, ratio.high], 2).tolist() == [2.72, 1.70, 4.35]
    page = str(fg.assess(model))
    for figure in (
        "C = 6.778, df = 8, p = 0.5608",
        "0.6819",
        "AIC 531.2716",
        "BIC 548.13",
        "too sparse",
    ):
        assert figure in page
