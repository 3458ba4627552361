"""Design-based results against R's survey package, on real data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastgof as fg
from tests import reference

CASES = ["api_clus1", "api_strat", "nhanes", "nwtco_casecohort", "respiratory"]


def close(found, expected):
    assert_allclose(found, expected, rtol=1e-6, atol=1e-300)


class Case:
    def __init__(self, name):
        folder = reference.FOLDER.with_name("reference-2")
        if not folder.is_dir():
            pytest.skip("the reference data (../shared/reference-2) is not beside this checkout")
        self.known = json.loads((folder / f"cases/design_{name}.json").read_text())
        self.data, design = pd.read_csv(folder / self.known["data"]), self.known["design"]
        self.names = {key: design[key] for key in ("cluster", "strata", "fpc")}
        self.names["sampling_weights"] = design["weights"]
        self.design = {key: self.data[name] for key, name in self.names.items() if name}
        self.model = fg.fit(self.known["model"]["formula"], self.data, **self.names)
        self.y = self.data[self.known["model"]["response"]]


@pytest.fixture(params=CASES, scope="module")
def case(request):
    return Case(request.param)


def check_f(test, known, pvalue="pvalue"):
    found = test.statistic, test.df, test.df_denominator, getattr(test, pvalue)
    close(found, [known[key] for key in ("F", "df1", "df2", "p")])


def test_the_fit(case):
    model, known = case.model, case.known["fit"]
    close(model.coef, known["coef"])
    close(model.cov, known["cov"])
    close(model.table["pvalue_asymptotic"], known["p_design_df"])
    close(model.deviance, known["deviance_mean_weight_1"])
    close(model.n, case.known["design"]["sum_weights"])
    assert (model.design.rows, model.design.df) == (len(case.data), case.known["design"]["df"])


@pytest.mark.parametrize("which", ["subset", "all"])
def test_terms(case, which):
    known, spec = case.known["term_tests"][which], case.known["model"]
    kept = ["1", *(term for term in spec["terms"][1:] if term not in known["terms"])]
    reduced = fg.fit(f"{spec['response']} ~ {' + '.join(kept)}", case.data, **case.names)
    check_f(fg.wald_test(case.model, reduced), known["wald_adjusted"], "pvalue_asymptotic")
    test, known = fg.likelihood_ratio_test(case.model, reduced), known["rao_scott"]
    close(test.statistic, known["deviance_change"] / sum(known["eigenvalues"]))
    close([test.df_denominator, test.pvalue_asymptotic], [known["ddf"], known["p_satterthwaite"]])


@pytest.mark.parametrize("sample", ["development", "validation"])
@pytest.mark.usefixtures("either_path")
def test_measures(case, sample):
    known = case.known[sample]
    p = case.data[known["score_column"]] if sample == "validation" else case.model.fitted

    def call(function, scores=p, **options):
        return function(case.y, scores, **case.design, **options)

    test = call(fg.hosmer_lemeshow, sample=sample)
    check_f(test, known["design_hl"])
    for line, key in [("sizes", "weight"), ("observed", "observed"), ("expected", "expected")]:
        close(getattr(test, line), known["design_hl"][key])
    if sample == "development":
        check_f(fg.hosmer_lemeshow(case.model), known["design_hl"])
        check_f(call(fg.hosmer_lemeshow), known["design_hl"])
    stata, theirs = call(fg.archer_lemeshow_test), known["archer_lemeshow"]
    close([stata.statistic, stata.pvalue_asymptotic], [theirs["F"], theirs["p"]])
    assert np.isnan(stata.pvalue)
    auc, versus = call(fg.auc_interval), known["auc"]["versus"]
    close([auc.value, auc.se], [known["auc"]["estimate"], known["auc"]["se"]])
    gap = call(fg.compare_auc, [p, case.data[versus["column"]]]).difference
    close([gap.value, gap.se], [versus["difference"], versus["se"]])
    found = call(fg.calibration, sample=sample)
    for name in ("brier", "log_loss"):
        figures = getattr(found, name), getattr(found, f"{name}_se")
        close(figures, [known[name]["estimate"], known[name]["se"]])
    if sample == "validation":
        for own, key in [
            (found.oe_ratio, "observed_over_expected"),
            (found.in_the_large, "in_the_large"),
        ]:
            close([own.value, own.se], [known[key]["estimate"], known[key]["se"]])
        line = known["intercept_and_slope"]
        close([found.intercept.value, found.slope.value], line["estimate"])
        close([found.intercept.se, found.slope.se], line["se"])
        close(found.unreliability.pvalue_asymptotic, line["test_0_1"]["p"])
