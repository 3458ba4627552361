import pytest

import fastgof as fg
from fastgof._simulation.sample_size import _approximate_n


@pytest.mark.parametrize(
    ("changes", "power", "test"),
    [
        ({}, 0.8, "hosmer_lemeshow"),
        ({}, 0.3, "hosmer_lemeshow"),
        ({"sample": "validation", "coefficients": [-1.8, 0.4, 1.8]}, 0.95, "hosmer_lemeshow"),
        ({}, 0.8, lambda model: fg.hosmer_lemeshow(model, groups=4, method="chi2")),
    ],
)
def test_the_size_found_has_the_power(changes, power, test):
    scenario = fg.Scenario.named("strong_interaction", **changes)
    found = fg.sample_size(scenario, power=power, test=test, replications=500, rng=1)
    assert found.low < found.value < found.high < 1.5 * found.low
    sizes = [round(found.value - 4 * found.se), round(found.value + 4 * found.se)]
    below, above = fg.simulate(
        scenario, n=sizes, tests=test, replications=2000, rng=2
    ).table.rejection_rate
    assert below < power < above


def test_the_interval_covers():
    precise = fg.sample_size("strong_interaction", power=0.5, replications=20_000, rng=99).value
    scenario = fg.Scenario.named("strong_interaction")
    found = [fg.sample_size(scenario, power=0.5, replications=300, rng=i) for i in range(60)]
    assert sum(item.low <= precise <= item.high for item in found) >= 52


def test_the_start_is_the_noncentral_approximation():
    # 80% power on 8 df needs a noncentrality of 15.02, and each row brings about 0.0347.
    start = _approximate_n(fg.Scenario.named("strong_interaction"), 0.8, 0.05, 10, "r")
    assert start == pytest.approx(15.02 / 0.0347, rel=0.04)


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ("null", {"max_n": 20_000}, r"no n up to 20,000 reaches a power of 0.8: .* was 0.[01]"),
        ("strong_interaction", {"max_n": 430}, "no n up to 430 reaches"),
        ("null", {"power": 0.01}, "power must exceed alpha"),
        ("null", {"power": 80}, "power must be"),
        ("null", {"groups": [5, 10]}, "groups must be"),
        (fg.Scenario({"x": [1, 2, 3]}, "x", resample=False), {}, "resample=True"),
    ],
)
def test_it_says_why_there_is_no_answer(scenario, options, message):
    with pytest.raises(ValueError, match=message):
        fg.sample_size(scenario, rng=1, **options)


def test_a_table_for_several_tests_and_strengths():
    curved = fg.Scenario({"x": "normal()"}, "x + b*x**2", parameters={"b": 0})
    options = {"replications": 200, "max_n": 4000, "rng": 1}
    tests = ["link_test", "generalized_hl_test(rule='variance')"]
    table = fg.sample_size(curved, vary={"b": [0, 0.5]}, test=tests, **options)
    assert table[["b", "test"]].values.tolist() == [[b, test] for b in (0, 0.5) for test in tests]
    assert table.n[:2].isna().all()
    assert table.note[:2].str.startswith("no n up to 4,000").all()
    alone = fg.sample_size(curved.replace(parameters={"b": 0.5}), test="link_test", **options)
    assert table.n[2] == alone.value < table.n[3]
