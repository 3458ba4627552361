"""Probit, cloglog and log-log models, against R, statsmodels and plain formulas."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import fastgof as fg
from fastgof._errors import InputError
from fastgof._kernels.links import link_terms
from fastgof._model.links import LINK_NAMES
from tests import reference

LATENT = {"probit": stats.norm, "cloglog": stats.gumbel_l, "loglog": stats.gumbel_r}
THEIRS = {"probit": "Probit", "cloglog": "CLogLog", "loglog": "LogLog"}
each_link = pytest.mark.parametrize("link", LATENT)


def sample(link, n=600, trials=1):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.random(n), "o": rng.random(n) / 2})
    p = LATENT[link].cdf(0.5 * data.x - data.z + data.o)
    return data.assign(y=rng.binomial(trials, p), m=trials)


def glm(link, data, **options):
    family = sm.families.Binomial(getattr(sm.families.links, THEIRS[link])())
    outcome = data.y if data.m[0] == 1 else np.c_[data.y, data.m - data.y]
    model = sm.GLM(outcome, sm.add_constant(data[["x", "z"]]), family, offset=data.o)
    return model.fit(tol=1e-13, **options)


@each_link
def test_a_links_terms_hold_far_into_the_tails(link):
    eta = np.r_[np.linspace(-6, 6, 25), (-60, -36, 36, 60) if link == "probit" else ()]
    found, latent = np.array([link_terms(LINK_NAMES.index(link), e) for e in eta]).T, LATENT[link]
    logs = np.array([latent.logcdf(eta), latent.logsf(eta)])
    assert_allclose(found[:2], logs, rtol=1e-10, atol=1e-280)
    assert_allclose(found[2:4], np.exp(latent.logpdf(eta) - logs), rtol=1e-10, atol=1e-280)
    bend = (latent.logpdf(eta + 1e-5) - latent.logpdf(eta - 1e-5)) / 2e-5
    assert_allclose(found[4], bend, rtol=1e-6, atol=1e-8)
    assert np.isfinite([link_terms(LINK_NAMES.index(link), e) for e in (-1e6, 1e6)]).all()


@each_link
@pytest.mark.parametrize("name", ["links_glow", "links_mroz"])
def test_reference_cases(name, link):
    folder = reference.FOLDER.with_name("reference-2")
    if not folder.is_dir():
        pytest.skip("the reference data (../shared/reference-2) is not beside this checkout")
    case = json.loads((folder / "cases" / f"{name}.json").read_text())
    model = fg.fit(case["model"]["formula"], pd.read_csv(folder / case["data"]), link=link)
    known = case["links"][link]
    fit, scores = known["fit"], known["score_tests"]
    pairs = [
        (model.coef, fit["coef"]),
        (model.se, fit["se_expected"]),
        ((model.loglik, model.aic), (fit["loglik"], fit["aic"])),
        (model.fitted[:5], fit["fitted_first_5"]),
        ((fg.auc(model), fg.calibration(model).brier), (known["auc"], known["brier"])),
        (fg.sum_of_squares_test(model).statistic, scores["sum_of_squares_z"]),
    ]
    for test, block in [
        (fg.likelihood_ratio_test(model), fit["lr"]),
        (fg.link_test(model), scores["link"]),
        (fg.stukel_test(model), scores["stukel"]),
        (fg.generalized_hl_test(model), scores["generalised_hl_r_rule"]),
        *((fg.hosmer_lemeshow(model, rule=r), known["hl"][r]) for r in ("r", "stata", "sas")),
    ]:
        ours = test.statistic, test.df, getattr(test, "pvalue_chi2", test.pvalue)
        pairs.append((ours, (block["statistic"], block["df"], block["p"])))
    for ours, theirs in pairs:
        assert_allclose(ours, theirs, rtol=1e-6)


@each_link
@pytest.mark.parametrize("trials", [1, 7])
def test_a_fit_equals_statsmodels(link, trials):
    data = sample(link, trials=trials)
    ours = fg.fit(f"y{'/m' * (trials > 1)} ~ x + z + offset(o)", data, link=link)
    theirs = glm(link, data)
    for model in (ours, fg.as_model(theirs)):
        assert (model.link, model.penalty, model.covariance) == (link, None, None)
        assert_allclose([model.coef, model.se], [theirs.params, theirs.bse], rtol=1e-6)
        assert_allclose(model.fitted, theirs.fittedvalues, rtol=1e-6)
        assert_allclose(model.null_deviance, theirs.null_deviance, rtol=1e-6)
    hat = theirs.get_hat_matrix_diag(observed=False)
    assert_allclose(fg.influence(ours, by="row")["hat"], hat, rtol=1e-5)
    assert_allclose(fg.pearson_test(ours).statistic, theirs.pearson_chi2, rtol=1e-6)
    band = ours.predict(data, interval=True)[["low", "high"]]
    assert_allclose(
        band, theirs.get_prediction(theirs.model.exog, offset=data.o).conf_int(), rtol=1e-5
    )
    spread = ours.linear_predictor.var()
    assert_allclose(fg.pseudo_r2(ours).mckelvey_zavoina, spread / (spread + LATENT[link].var()))


def test_an_adopted_probit_keeps_its_observed_information():
    data = sample("probit")
    theirs = sm.Probit(data.y, sm.add_constant(data[["x", "z"]])).fit(disp=0)
    model, ours = fg.as_model(theirs), fg.fit("y ~ x + z", data, link="probit")
    assert model.covariance == "observed information"
    assert_allclose(model.se, theirs.bse)
    assert_allclose(fg.link_test(theirs).statistic, fg.link_test(ours).statistic)


@each_link
def test_profile_limits_and_osius_rojek_follow_their_definitions(link):
    data = sample(link)
    model = fg.fit("y ~ x + z", data, link=link)
    high = model.confidence_intervals(method="profile").loc["x", "high"]
    held = fg.fit("y ~ z", data, offset=high * data.x, link=link)
    assert_allclose(2 * (model.loglik - held.loglik), stats.chi2.ppf(0.95, 1), rtol=1e-6)
    p, s = model.fitted, LATENT[link].pdf(model.linear_predictor)
    v, X = p * (1 - p), np.c_[np.ones(len(p)), data.x, data.z]
    c = (1 - 2 * p) / v
    B = X.T @ (s * c)
    variance = v @ c**2 - B @ np.linalg.solve(X.T * (s * s / v) @ X, B)
    z = (c @ (data.y - p) + 3) / np.sqrt(variance)
    assert_allclose(fg.osius_rojek_test(model, by="subject").statistic, z, rtol=1e-6)


@each_link
def test_separation_and_wide_offsets(link):
    data = sample(link)
    with pytest.raises(fg.SeparationError, match="rare"):
        fg.fit("y ~ x + rare", data.assign(rare=data.y * (data.z > 0.9)), link=link)
    plain = fg.fit("y ~ x + z", data, link=link)
    shifted = fg.fit("y ~ x + z + offset(30 * x)", data, link=link)
    assert_allclose(shifted.coef, plain.coef - [0, 30, 0], rtol=1e-7)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.odds_ratios(),
        lambda model: model.contrast({"x": 1}, {"x": 0}),
        lambda model: fg.link_test(model, method="wald"),
        lambda model: fg.fit("y ~ x", sample("probit"), link="probit", firth=True),
        fg.information_matrix_test,
        fg.calibration_belt,
    ],
)
def test_what_holds_only_under_the_logit_declines(call):
    with pytest.raises(InputError, match="needs the logit link, not probit") as raised:
        call(fg.fit("y ~ x", sample("probit"), link="probit"))
    assert raised.value.code == "not_logit"


def test_models_with_different_links_are_not_nested():
    data = sample("probit")
    full, reduced = fg.fit("y ~ x + z", data, link="probit"), fg.fit("y ~ x", data)
    with pytest.raises(ValueError, match="not nested: one has the probit link"):
        fg.likelihood_ratio_test(full, reduced)
    assert "The link is probit" in fg.assess(full).to_html()


@each_link
def test_replicates_are_fitted_with_the_working_link(link):
    scenario = fg.Scenario({"x": "normal()", "z": "normal()"}, "0.5*x - 0.3*z", model_link=link)
    assert scenario.to_dict()["model_link"] == link
    assert "model_link" not in scenario.replace(model_link="logit").to_dict()
    study = fg.simulate(scenario, n=300, replications=4, rng=1, keep=True)
    models = [fg.fit("y ~ x + z", study.replicate(i).data, link=link) for i in range(4)]
    expected = [fg.hosmer_lemeshow(model).statistic for model in models]
    assert_allclose(study.statistics.statistic, expected, rtol=1e-5)
    assert fg.Scenario.from_model(models[0]).model_link == link
