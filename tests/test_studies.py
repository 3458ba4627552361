"""Factorial studies: their factors, their figures, and the tables and plots made of them."""

import functools
import operator
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import integrate, special, stats

import fastgof as fg
from fastgof._simulation.rates import adjusted_rate
from fastgof._simulation.tally import Layout, Sums, Tally

CURVED = fg.Scenario({"x": "normal()"}, "x + b*x**2", parameters={"b": 0}, name="curved")
SCORED = fg.Scenario(
    {"x": "normal()"},
    "a + b*x",
    parameters={"a": 0, "b": 1},
    sample="validation",
    coefficients=[0, 1],
)


@pytest.fixture(scope="module")
def study():
    return fg.simulate(
        CURVED,
        n=[70, 200],
        vary={"event_rate": [0.1, 0.4], "b": [0, 0.2, 0.4]},
        tests=["hosmer_lemeshow", "link_test", "calibration_belt"],
        groups=[6, 10],
        replications=1000,
        rng=1,
        keep=True,
    )


def test_a_cell_is_the_scenario_with_those_values(study):
    scenario = CURVED.replace(parameters={"b": 0.2}, event_rate=0.4)
    alone = fg.simulate(scenario, n=200, tests="link_test", replications=1000, rng=1, keep=True)
    cell = study.statistics.query("b == 0.2 and event_rate == 0.4 and n == 200")
    assert cell.query("test == 'link_test'").pvalue.tolist() == alone.statistics.pvalue.tolist()
    assert list(study.table)[:5] == ["scenario", "event_rate", "b", "n", "test"]


def test_a_parameter_gives_the_data_of_the_number_itself():
    def scenario(r, k, s, **settings):
        covariates = {
            "x, z": f"correlated_normal({r}, sd=[1, {k}])",
            "g": f"categorical({r}, 1 - {r})",
        }
        truth, model = f"{k}*x + z*g", f"I(x > {r}) + z"
        return fg.Scenario(
            covariates, truth, model, link=f"stukel({s}, 0)", event_rate=0.2, **settings
        )

    named = scenario("r", "k", "s", parameters={"r": 0.25, "k": 2, "s": 0.5})
    pd.testing.assert_frame_equal(named.draw(300, rng=1), scenario(0.25, 2, 0.5).draw(300, rng=1))


def test_cells_that_differ_in_a_parameter_share_their_random_numbers():
    covariates = {"w": "gamma(k)", "x": "normal()"}
    scenario = fg.Scenario(covariates, "x + k/10", parameters={"k": 1})
    study = fg.simulate(scenario, n=500, vary={"k": [2, 3.5]}, replications=2, rng=1)
    low, high = (study.replicate(1, k=k).data for k in (2, 3.5))
    assert low.x.equals(high.x)
    assert (low.y <= high.y).all()
    assert low.y.sum() < high.y.sum()


def test_scenarios_without_parameters_draw_what_the_first_release_drew():
    study = fg.simulate("null_skewed", n=50, vary={"event_rate": [0.3]}, replications=1, rng=1)
    assert study.replicate(0).data.x[:2].tolist() == pytest.approx([0.40195583, 4.43768754])


def test_levels_that_are_not_plain_values_take_labels():
    shapes = {"flat": {"x": "uniform(0, 1)"}, "skewed": {"x": "10 + exponential()"}}
    study = fg.simulate(
        CURVED.replace(event_rate=0.5), n=99, vary={"covariates": shapes}, replications=1
    )
    assert study.table.covariates.tolist() == ["flat", "skewed"]
    assert study.replicate(0, covariates="skewed").data.x.min() > 10


def test_no_rate_comes_from_a_remnant_and_the_textbook_form_never_declines():
    tests = ["pigeon_heyse_test", "pigeon_heyse_test_textbook"]
    study = fg.simulate("null", n=100, tests=tests, replications=200, rng=1, keep=True)
    careful, textbook = study.table.itertuples()
    assert 100 < careful.failed < 200
    assert np.isnan([careful.rejection_rate, careful.mc_se, careful.low, careful.high]).all()
    usable = 200 - careful.failed
    assert careful.note == f"only {usable} of 200 replicates gave a p-value: groups too thin"
    assert (textbook.failed, textbook.note) == (0, "")
    public = [fg.pigeon_heyse_test(study.replicate(i).model).pvalue_asymptotic for i in range(9)]
    np.testing.assert_allclose(study.statistics.pvalue[200:209], public, rtol=1e-5)
    assert np.isnan(study.difference(*tests).difference[0])
    assert "over half of the replicates failed" in str(study)


def test_options_are_set_in_a_name_and_rules_go_to_the_tests_that_know_them():
    tests = ["hosmer_lemeshow", "generalized_hl_test", "stukel_test(method='lr')"]
    rules = ["r", "variance"]
    study = fg.simulate("null", n=600, tests=tests, rule=rules, replications=1, rng=1, keep=True)
    model = study.replicate(0).model
    public = [fg.hosmer_lemeshow(model), *(fg.generalized_hl_test(model, rule=r) for r in rules)]
    expected = [test.statistic for test in [*public, fg.stukel_test(model, method="lr")]]
    np.testing.assert_allclose(study.statistics.statistic, expected, rtol=1e-5)


def test_a_test_of_models_leaves_a_gap_for_validation_data():
    vary = {"sample": ["development", "validation"]}
    table = fg.simulate("null", n=200, vary=vary, tests="link_test", replications=9).table
    assert table.note.tolist() == ["", "only 0 of 9 replicates gave a p-value: validation data"]


def test_size_adjusted_power_is_that_of_the_kept_pvalues(study):
    kept = dict(list(study.statistics.groupby(["test", "groups", "event_rate", "n", "b"]).pvalue))
    for row in study.size_adjusted(b=0).table.query("test == 'hosmer_lemeshow'").itertuples():
        null, own = (
            kept[row.test, row.groups, row.event_rate, row.n, b].dropna() for b in (0, row.b)
        )
        assert row.adjusted_rate == pytest.approx((own <= null.quantile(0.05)).mean(), abs=0.006)


def test_the_error_of_size_adjusted_power_is_its_spread_between_seeds():
    def liberal(seed):
        rng, layout = np.random.default_rng(seed), Layout(1, 0, (0.05,), False)
        pvalues = (stats.norm.sf(3 * rng.normal(shift, size=(2000, 1))) for shift in (0, 1.5))
        null, own = (Tally.of(np.tile(p, 3), [Counter()], layout) for p in pvalues)
        return adjusted_rate(own, null, 0, 0.05)

    found = pd.DataFrame(map(liberal, range(300)))
    assert found.adjusted_rate.mean() == pytest.approx(stats.norm.sf(1.645 - 1.5), abs=0.004)
    assert found.adjusted_se.mean() == pytest.approx(found.adjusted_rate.std(), rel=0.12)


def test_a_paired_difference_is_that_of_the_kept_pvalues(study):
    tests, alphas = ["link_test", "pigeon_heyse_test"], [0.05, 0.3]
    thin = fg.simulate("null", n=130, tests=tests, alpha=alphas, replications=500, rng=1, keep=True)
    pvalues = thin.statistics.pivot(index="replicate", columns="test", values="pvalue").dropna()
    for row in thin.difference(*tests).itertuples():
        gaps = (pvalues.link_test <= row.alpha) * 1 - (pvalues.pigeon_heyse_test <= row.alpha)
        assert (row.difference, row.mc_se) == pytest.approx((gaps.mean(), gaps.sem(ddof=0)))
        assert row.failed == 500 - len(gaps) > 0
    assert len(study.difference("hosmer_lemeshow", "link_test")) == 2 * 12
    assert set(study.difference({"groups": 6}, {"groups": 10}).versus) == {
        "hosmer_lemeshow, 10 groups"
    }


def test_sums_are_exact_however_they_are_split():
    rng = np.random.default_rng(1)
    values = rng.normal(size=999) * 10.0 ** rng.integers(-30, 30, 999)
    parts = np.split(rng.permutation(values), np.sort(rng.integers(0, 999, 20)))
    assert functools.reduce(Sums.plus, map(Sums.of, parts)) == Sums.of(values)
    assert Sums.of(values).total == functools.reduce(operator.add, map(Fraction, values))
    assert Sums.of(1e9 + np.array([0.125, 0.25, 0.375])).sd == pytest.approx(0.125, rel=1e-4)


def test_estimates_sum_up_the_public_figures_against_the_truth():
    measures = ["slope", "oe_ratio", "auc", "brier"]
    scenario = SCORED.replace(parameters={"a": -0.5, "b": 0.8})
    study = fg.simulate(
        scenario, n=400, tests=[], measures=measures, replications=2000, rng=1, keep=True
    )
    draw, table = study.replicate(3), study.estimates.set_index("measure")
    public = fg.calibration(draw.y, draw.p)
    expected = [public.slope.value, public.oe_ratio.value, fg.auc(draw.y, draw.p), public.brier]
    np.testing.assert_allclose(study.values.query("replicate == 3").value, expected, rtol=1e-6)
    rate = integrate.quad(lambda x: special.expit(0.8 * x - 0.5) * stats.norm.pdf(x), -9, 9)[0]
    assert table.true_value[:2].tolist() == pytest.approx([0.8, rate / 0.5], abs=5e-4)
    assert table.coverage[:3].between(0.935, 0.98).all()
    assert abs(table.bias["auc"]) < 3 * table.bias_se["auc"]
    assert np.isnan(table.coverage["brier"])
    slopes, row = study.values.query("measure == 'slope'"), table.loc["slope"]
    assert (row["mean"], row.sd) == pytest.approx((slopes.value.mean(), slopes.value.std()))
    assert row.rmse == pytest.approx(np.sqrt(((slopes.value - 0.8) ** 2).mean()))
    assert row.coverage == ((slopes.low <= 0.8) & (slopes.high >= 0.8)).mean()
    assert "Estimates" in study.to_html()


@pytest.mark.parametrize("x", ["normal()", "bernoulli(0.3) + bernoulli(0.5)"])
def test_the_misfit_covers_its_truth_in_groups_and_in_patterns(x):
    scenario = SCORED.replace(covariates={"x": x}, parameters={"a": 0.1, "b": 1})
    study = fg.simulate(scenario, n=20_000, tests=[], measures="misfit", replications=100, rng=1)
    row = study.estimates.iloc[0]
    assert row.true_value == pytest.approx(0.1, abs=0.003)
    assert abs(row.bias) < 0.007
    assert row.coverage > 0.88


def test_own_measures_may_bring_limits_and_a_truth():
    def coefficient(replicate):
        value, se = replicate.model.coef[1], replicate.model.se[1]
        return {
            "value": value,
            "low": value - se,
            "high": value + se,
            "true_value": replicate.parameters["b"],
        }

    measures = {"b": coefficient, "odd": lambda y, p: np.nan if y.sum() % 5 else 1.0}
    scenario = SCORED.replace(sample="development", coefficients=None)
    study = fg.simulate(
        scenario, n=300, vary={"b": [0.5, 1]}, measures=measures, replications=200, rng=1
    )
    assert study.wide("true_value")["b"].tolist() == [0.5, 1]
    assert study.wide("coverage")["b"].between(0.58, 0.78).all()
    assert study.wide("mean")["odd"].isna().all()
    assert study.estimates.note[1].endswith("gave a value: no number")


def test_a_model_that_is_trained_anew_has_no_one_truth():
    table = fg.simulate(
        SCORED.replace(coefficients=None), n=99, measures="auc", replications=9
    ).estimates
    assert table[["true_value", "bias", "coverage"]].isna().all(axis=None)


def test_the_wide_table_has_every_rate_once(study):
    wide = study.wide()
    names = [
        "hosmer_lemeshow, 6 groups",
        "hosmer_lemeshow, 10 groups",
        "link_test",
        "calibration_belt",
    ]
    assert (list(wide), wide.index.names) == (names, ["event_rate", "b", "n"])
    np.testing.assert_array_equal(wide.to_numpy().ravel(), study.table.rejection_rate)
    turned = study.wide(columns=["event_rate", "n"], groups=10, b=[0, 0.4])
    assert turned.shape == (6, 4)
    assert turned.loc[(0.4, "link_test"), (0.1, 200)] == wide.loc[(0.1, 0.4, 200), "link_test"]
    assert len(str(study).split("\n\n")[2].splitlines()) == 1 + len(wide)


def drawn(ax):
    lines = [line for panel in ax.figure.axes for line in panel.lines if line.get_label()[0] != "_"]
    return sorted(rate for line in lines for rate in line.get_ydata() if rate == rate)


@pytest.mark.parametrize(
    ("options", "panels"),
    [
        ({}, 4),
        ({"x": "n", "colour": "b", "panels": "event_rate"}, 2),
        ({"x": "test", "panels": []}, 1),
    ],
)
def test_a_plot_draws_every_rate_and_keeps_its_legend_off_them(study, options, panels):
    ax = fg.plot.power(study, **options, groups=10)
    assert drawn(ax) == sorted(study.table.query("groups != 6").rejection_rate.dropna())
    assert len(ax.figure.axes) == panels
    ax.figure.draw_without_rendering()
    (legend,) = ax.figure.legends
    assert not any(legend.get_window_extent().overlaps(panel.bbox) for panel in ax.figure.axes)
    assert legend.texts[-1].get_text() == "nominal level: 0.05"


def test_a_test_without_groups_is_level_across_them(study):
    ax = fg.plot.power(study, x="groups", test="link_test", n=200, b=0.4, event_rate=0.4)
    assert len(drawn(ax)) == 1
    ax = fg.plot.power(
        study.size_adjusted(b=0), x="groups", adjusted=True, n=200, b=0, event_rate=0.4
    )
    assert drawn(ax) == pytest.approx([0.05] * 6)
    with pytest.raises(ValueError, match="a figure of their own"):
        fg.plot.power(study, pyplot.subplots(1, 2)[1][0], panels="n")


def test_the_report_has_the_wide_tables_and_their_figures(study):
    html = study.size_adjusted(b=0).to_html()
    assert html.count("<img") == 2
    assert f"<td>{100 * study.wide().iloc[-1, 2]:.1f}<td>" in html


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"vary": {"c": [1]}},
            "'c' is neither a setting nor one of the parameters of scenario 'curved'",
        ),
        ({"vary": {"n": [1]}}, "outside vary"),
        ({"vary": {"b": []}}, "vary: b is empty"),
        ({"vary": ["b"]}, "vary must be a dict"),
        ({"vary": {"b": [0, "x"]}}, "b = x: parameters: b must be a finite number"),
        ({"vary": {"event_rate": [0.1, 2]}}, "event_rate = 2: event_rate must be"),
        ({"vary": {"b": range(999), "event_rate": range(999)}}, "the limit is 100,000"),
        ({"null": {"b": 0}}, "null: the study has no 'b'"),
        ({"vary": {"b": [1, 2]}, "null": {"b": 0}}, r"b is never 0; it is one of \[1, 2\]"),
        ({"rule": "variance"}, "hosmer_lemeshow: rule must be one of"),
        ({"rule": ["r", "variance"]}, "none of these tests takes 'variance'"),
        (
            {"tests": "link_test(methd='wald')"},
            "link_test: it has no option .*did you mean 'method'",
        ),
        ({"tests": "link_test('wald')"}, "give each option by name"),
        ({"tests": "large_sample_test(epsilon0='x')"}, "wrong kind of value"),
        ({"tests": "information_matrix_test(full=no)"}, "full must be true or false"),
        ({"tests": []}, "at least one test or measure"),
        ({"measures": "aux"}, "there is no measure 'aux'; did you mean 'auc'"),
    ],
)
def test_bad_settings_are_refused_before_any_work(changes, message):
    with pytest.raises(ValueError, match=message):
        fg.simulate(CURVED, n=100, replications=10**9, **changes)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"b": 0, "c": 1}, "no expression uses '?c"),
        ({"b": 0, "x": 1}, "a parameter has the same name"),
    ],
)
def test_a_parameter_that_could_mislead_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        CURVED.replace(parameters=parameters)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda s: s.estimates, "no measures"),
        (lambda s: s.wide("adjusted_rate"), "name the null cell first"),
        (lambda s: s.wide(columns="tset"), "did you mean 'test'"),
        (lambda s: s.wide(n=5), "no rows with n=5; it has"),
        (lambda s: s.difference("link_test", "stukel_test"), "no two tests match"),
        (lambda s: fg.plot.power(s, x="c"), "x: the study has no 'c'"),
    ],
)
def test_asking_for_what_a_study_lacks(study, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(study)
