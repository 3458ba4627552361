"""Scenarios that are downsampled or clustered, and the design-based tests in their studies."""

import numpy as np
import pytest
from scipy import stats

import fastgof as fg

CLUSTERED = fg.Scenario(
    {"x": "0.8*cluster_normal() + normal(0, 0.6)"}, "x - 1", cluster_size=12, icc=0.5
)
DOWNSAMPLED = fg.Scenario({"x": "normal()"}, "x - 4", downsample=20)
DESIGNS = {
    "clusters": (CLUSTERED, 600),
    "downsampled": (DOWNSAMPLED, 5000),
    "both": (CLUSTERED.replace(downsample=2), 900),
}


def test_clusters_keep_the_marginal_probabilities_and_have_the_latent_correlation():
    data = CLUSTERED.replace(truth="0*x - 1", cluster_size=3).draw(300_001, rng=1)[:-1]
    y, x = (data[key].to_numpy().reshape(-1, 3) for key in ("y", "x"))
    cut = stats.norm.ppf(data.true_p[0])
    both = stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]).cdf([cut, cut])
    assert y.mean() == pytest.approx(data.true_p[0], abs=0.004)
    assert (y[:, 0] * y[:, 2]).mean() == pytest.approx(both, abs=0.004)
    assert np.corrcoef(x[:, 0], x[:, 2])[0, 1] == pytest.approx(0.64, abs=0.01)
    assert np.corrcoef(x[:-1, 2], x[1:, 0])[0, 1] == pytest.approx(0, abs=0.015)
    assert data.cluster[:5].tolist() == [0, 0, 0, 1, 1]


def test_downsampling_keeps_every_event_of_the_same_data():
    whole, kept = (s.draw(100_000, rng=1) for s in (DOWNSAMPLED.replace(downsample=1), DOWNSAMPLED))
    assert kept.x[kept.y == 1].tolist() == whole.x[whole.y == 1].tolist()
    assert kept.groupby("y").sampling_weights.unique().tolist() == [20, 1]
    assert kept.sampling_weights.sum() == pytest.approx(100_000, rel=0.05)


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize("sample", ["development", "validation"])
@pytest.mark.parametrize("name", DESIGNS)
def test_a_replicate_gets_the_public_functions_answer(name, sample, ignored):
    def own(y, p, *, sample, sampling_weights=None, cluster=None, frequencies=None):
        design = {"sampling_weights": sampling_weights, "cluster": cluster}
        return fg.hosmer_lemeshow(
            y, p, sample=sample, method="chi2", frequencies=frequencies, **design
        )

    scenario, n = DESIGNS[name]
    scenario = scenario.replace(sample=sample, ignore_design=ignored)
    asked = {"tests": ["hosmer_lemeshow", own], "measures": "auc"}
    study = fg.simulate(scenario, n=n, replications=3, rng=1, keep=True, **asked)
    data = study.replicate(2).data
    design = {key: data[key] for key in ("sampling_weights", "cluster") if key in data}
    design = {"frequencies": data.get("sampling_weights")} if ignored else design
    p = study.replicate(2).p if sample == "validation" else fg.fit("y ~ x", data, **design).fitted
    test = fg.hosmer_lemeshow(data.y, p, sample=sample, method="chi2", **design)
    assert study.statistics.pvalue[[2, 5]].tolist() == pytest.approx([test.pvalue] * 2, rel=1e-4)
    assert study.values.se[2] == pytest.approx(fg.auc_interval(data.y, p, **design).se, rel=1e-4)


@pytest.mark.parametrize(("name", "intercept"), [("clusters", -1), ("downsampled", -4)])
def test_the_size_holds_only_if_the_design_is_allowed_for(name, intercept):
    scenario, n = DESIGNS[name]
    scenario = scenario.replace(sample="validation", coefficients=[intercept, 1])
    vary = {"ignore_design": [False, True]}
    heeded, ignored = fg.simulate(
        scenario, n=n, vary=vary, replications=400, rng=1
    ).table.itertuples()
    assert 0.01 < heeded.rejection_rate < 0.09
    assert ignored.rejection_rate > 0.12


def test_a_model_s_terms_get_the_design_s_variance_and_other_tests_decline():
    tests = ["wald_test", "link_test"]
    study = fg.simulate(CLUSTERED, n=600, tests=tests, replications=3, rng=1, keep=True)
    model = fg.fit("y ~ x", study.replicate(2).data, cluster="cluster")
    assert study.statistics.statistic[2] == pytest.approx(fg.wald_test(model).statistic, rel=1e-4)
    assert study.table.note[1].endswith("not design-based")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"icc": 0.3}, "icc goes with cluster_size"),
        ({"cluster_size": 5, "icc": 30}, "icc must be"),
        ({"cluster_size": 0}, "cluster_size must be"),
        ({"downsample": 0.05}, "downsample must be a whole number"),
        ({"ignore_design": "yes"}, "ignore_design must be"),
        ({"truth": "x + cluster_normal()"}, r"truth: cluster_normal\(\) goes with cluster_size"),
    ],
)
def test_a_bad_design_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        DOWNSAMPLED.replace(**changes)


def test_a_test_that_no_design_allows_is_refused_before_any_work():
    with pytest.raises(ValueError, match="for a sampling design"):
        fg.simulate(["null", CLUSTERED], n=600, groups="paul", replications=10**9)
