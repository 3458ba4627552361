"""The size of each test of a probit or cloglog model, and its power against the other links.

python scripts/size_with_links.py [REPLICATIONS]

Log-log is the mirror image of cloglog, so its rare events are cloglog's common ones.
"""

import sys

import pandas as pd

import fastgof as fg

TESTS = [
    "hosmer_lemeshow",
    "generalized_hl_test",
    "pigeon_heyse_test",
    "link_test",
    "stukel_test",
    "sum_of_squares_test",
    "osius_rojek_test",
]
NESTED = ["likelihood_ratio_test", "score_test", "wald_test"]
SMOOTH = {"x": "normal()", "z": "uniform(-1, 1)"}, "0.6*x + 0.4*z"
GROUPED = {"a": "categorical(0.3, 0.3, 0.4)", "b": "bernoulli(0.5)"}, "0.4*(a == 1) + 0.3*b"


def rates(design, tests, truth, link, n, event_rate, replications, **settings):
    scenario = fg.Scenario(*design, link=truth, model_link=link, event_rate=event_rate, **settings)
    table = fg.simulate(scenario, n=n, tests=tests, replications=replications, rng=1).table
    return dict(zip(tests, (100 * table["rejection_rate"]).round(1), strict=True))


def main(replications=5000):
    size, power = {}, {}
    for link in ("probit", "cloglog", "loglog"):
        for n, rate in ((200, 0.3), (1000, 0.3), (1000, 0.05)):
            setting = link, link, n, rate, replications
            size[link, n, rate] = (
                rates(SMOOTH, TESTS, *setting)
                | rates(GROUPED, ["pearson_test", "deviance_test"], *setting)
                | rates((SMOOTH[0], "0*x + 0*z"), NESTED, *setting)
            )
        for truth in sorted({"cloglog", "loglog"} - {link}):
            power[link, truth] = rates(SMOOTH, TESTS, truth, link, 2000, 0.4, replications // 10)
    for title, found in (("Size", size), ("Power: the model's link, then the true one", power)):
        table = pd.DataFrame(found).rename(index=lambda name: name.removesuffix("_test"))
        print(f"\n{title} (% rejected at 5%)\n{table.to_string()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
