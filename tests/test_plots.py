import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import fastgof as fg
from tests import samples

DATA = pd.DataFrame(samples.clinic("small"))


@pytest.fixture(scope="module")
def model():
    return fg.fit("y ~ age * smoker", DATA)


@pytest.fixture(scope="module")
def study():
    return fg.simulate(
        "strong_quadratic", n=[60, 200], groups=[6, 10], replications=200, rng=1, keep=True
    )


def segments():
    data = DATA.assign(
        ward=DATA["ward"].map({0: r"$\bad{$", 1: "_hidden", 2: None}), old=DATA["p"] / 9
    )
    return fg.assess_batch(data, outcome="y", scores=["p", "old"], by="ward")


DRAWINGS = {
    "calibration": lambda m, s, ax: fg.plot.calibration(
        fg.assess(m), ax, belt=fg.calibration_belt(m)
    ),
    "several": lambda m, s, ax: fg.plot.calibration(
        {r"$\bad{$": fg.assess(m), "_b": fg.calibration(DATA["y"], m.fitted / 2)}, ax
    ),
    "belt": lambda m, s, ax: fg.plot.calibration(fg.calibration_belt(m), ax),
    "groups": lambda m, s, ax: fg.plot.hosmer_lemeshow(fg.hosmer_lemeshow(m), ax),
    "many groups": lambda m, s, ax: fg.plot.hosmer_lemeshow(fg.hosmer_lemeshow(m, groups=40), ax),
    "roc": lambda m, s, ax: fg.plot.roc({r"$\bad{$": fg.roc_curve(m), "_b": fg.assess(m)}, ax),
    "decisions": lambda m, s, ax: fg.plot.decision_curve(fg.roc_curve(m), ax),
    "influence": lambda m, s, ax: fg.plot.influence(m, ax, measure="delta_beta"),
    "odds ratios": lambda m, s, ax: fg.plot.odds_ratios(m, ax),
    "predicted": lambda m, s, ax: fg.plot.predicted(m, ax, x="age", by="smoker"),
    "funnel": lambda m, s, ax: fg.plot.funnel(segments(), ax, score="old"),
    "forest": lambda m, s, ax: fg.plot.forest(segments(), ax, measure="auc"),
    "trend": lambda m, s, ax: fg.plot.trend(segments(), ax, measure="auc", x="ward"),
    "power": lambda m, s, ax: fg.plot.power(s, ax),
    "qq": lambda m, s, ax: fg.plot.qq(s, ax, groups=10),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_plot_draws_on_the_given_axes_and_changes_no_settings(name, model, study):
    figure, ax = pyplot.subplots()
    settings = dict(matplotlib.rcParams)
    assert DRAWINGS[name](model, study, ax) is ax
    figure.canvas.draw()
    assert ax.get_xlabel()
    assert ax.get_ylabel() or ax.get_yticklabels()
    assert dict(matplotlib.rcParams) == settings
    assert pyplot.get_fignums() == [figure.number]


def test_plots_show_the_results_own_numbers(model):
    test = fg.hosmer_lemeshow(model)
    heights = [bar.get_height() for bar in fg.plot.hosmer_lemeshow(test).patches]
    assert_allclose(heights, np.r_[test.observed, test.expected])
    x, y = fg.plot.predicted(model, x="age", at={"smoker": 1}).lines[0].get_data()
    assert_allclose(y, model.predict({"age": x, "smoker": 1}))
    table = segments().query("score == 'p'")
    points = np.concatenate([c.get_offsets() for c in fg.plot.funnel(table).collections])
    assert_allclose(np.sort(points[:, 0]), np.sort(DATA.groupby("ward")["p"].sum()))


def test_large_data_are_drawn_from_summaries():
    y, X = samples.cohort(100_000)
    model = fg.fit(y, X)
    fpr, tpr = fg.plot.roc(fg.roc_curve(model)).lines[0].get_data()
    assert fpr.size <= 2000
    assert np.trapezoid(tpr, fpr) == pytest.approx(fg.auc(model), abs=1e-4)
    table = fg.influence(model)
    points = fg.plot.influence(table).collections[0].get_offsets()
    assert len(points) < 2500
    assert points[:, 1].max() == table["delta_chisq"].max()


def test_risks_that_span_decades_get_log_axes(model):
    rng = np.random.default_rng(0)
    p = np.exp(rng.uniform(-12, -2, 5000))
    result = fg.calibration(rng.random(p.size) < p, p)
    ax = fg.plot.calibration(result)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    drawn = {line.get_label(): line.get_xydata() for line in ax.lines}
    rates = result.grouped.observed
    assert_allclose(drawn["Tenths of risk"][:, 1], rates[rates > 0])
    assert len(drawn["No events"]) == (rates == 0).sum() > 0
    assert ax.get_xlim()[0] < result.grouped.predicted[0]
    assert fg.plot.calibration(result, log=False).get_xscale() == "linear"
    assert fg.plot.calibration(fg.calibration(model)).get_xscale() == "linear"


def test_the_wrong_result_is_named(model):
    for draw, message in [
        (fg.plot.roc, "RocCurve"),
        (fg.plot.calibration, "Calibration"),
        (fg.plot.funnel, "assess_batch"),
        (fg.plot.power, "Study"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(model)
