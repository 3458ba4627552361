import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

import fastgof as fg
from fastgof._batch.plan import Plan
from fastgof._cli import main
from fastgof._engine.large import LargeStack
from fastgof._measures.misfit import Spread, misfit_columns, sum_spreads
from tests.batch_data import verdict_of
from tests.samples import any_counts

NORMAL = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)


def counted(n, rate, ratio, seed=0):
    """Events, risks and trials of n subjects, whose true risks are `ratio` times those."""
    p = expit(brentq(lambda a: expit(a + NORMAL).mean() - rate, -20, 5) + NORMAL)
    trials = np.r_[1, np.full(p.size - 1, n // p.size)]  # one sparse pattern rules Pearson out
    return np.random.default_rng(seed).binomial(trials, p * ratio), p, trials


def page_and_row(y, p, trials, **options):
    data = {"y": y, "p": p, "m": trials}
    table = fg.assess_batch(
        data, outcome="y", scores="p", trials="m", measures="verdict", **options
    )
    return fg.assess(y, p, trials=trials, **options), table.iloc[0]


@pytest.mark.parametrize(
    ("n", "rate", "ratio", "verdict", "words"),
    [
        (20_000, 0.15, 1 / 1.18, "poor", "too high overall"),
        (10_000_000, 0.00003, 452 / 300, "poor", "too low overall"),
        (10_000_000, 0.3, 1.011, "slight", "within the tolerance of 5%"),
        (10_000_000, 0.3, 1, "no evidence", "allow a typical error in the odds of up to 0."),
    ],
)
def test_the_verdict_is_right_at_every_size_and_event_rate(n, rate, ratio, verdict, words):
    page, row = page_and_row(*counted(n, rate, ratio))
    assert (page.verdict, row["verdict"], page.lead) == (verdict, verdict, "hosmer_lemeshow")
    assert words in page.conclusion


def test_the_pvalue_is_simes_and_the_misfit_is_as_defined():
    for seed in range(8):
        y, p, trials = counted(4000, 0.3, 0.96, seed)
        page = fg.assess(y, p, trials=trials, sample="validation")
        plain, line = page.hosmer_lemeshow, page.unreliability
        assert page.pvalue == stats.false_discovery_control([plain.pvalue, line.pvalue]).min()
        variance = (plain.expected * (1 - plain.expected / plain.sizes)).sum()
        assert page.misfit.value**2 == pytest.approx(max(plain.statistic - 10, 0) / variance)


@pytest.mark.parametrize("df", [1, 2, 8, 10, 200])
@pytest.mark.parametrize("excess", [0, 1, 3, 30])
def test_the_limits_are_the_noncentral_chi_squares(df, excess):
    statistic = df + excess * np.sqrt(2 * df)
    found = misfit_columns(np.array([statistic]), np.array([df]), Spread(1.0, 0.0), 0.95)
    low, high = (
        stats.ncx2.sf(statistic, df, found[f"misfit_{end}"] ** 2) for end in ("low", "high")
    )
    assert high == pytest.approx(0.975, abs=0.012)
    assert low == pytest.approx(0.025, abs=0.006) if found["misfit_low"] else low > 0.019


def test_spreads_against_the_binomials_moments():
    sizes, observed, expected = np.array([[40.0, 9, 25], [3, 0, 21], [1.5, 0, 23]])
    tables = np.array([sizes, observed, expected, sizes]), np.array([[0, 3]])
    mean, variance, skew = stats.binom.stats(sizes[::2], (expected / sizes)[::2], moments="mvs")
    cubes = ((observed[::2] - mean) / np.sqrt(variance)) ** 3 @ skew
    assert sum_spreads(tables).ravel() == pytest.approx([variance.sum(), cubes])


@pytest.mark.parametrize(("expected", "ratio"), [(0.1, 1), (4, 5), (50, 3), (50, 0.3)])
def test_the_interval_covers_where_events_far_exceed_predictions(expected, ratio):
    events, rate = np.arange(400), expected / 1e6
    data = {"y": events, "p": np.full(400, rate), "m": np.full(400, 10**6), "s": events}
    table = fg.assess_batch(data, outcome="y", scores="p", trials="m", by="s", measures="verdict")
    covers = (table["misfit_low"] <= abs(ratio - 1)) & (abs(ratio - 1) <= table["misfit_high"])
    assert stats.binom.pmf(events, 10**6, rate * ratio) @ covers > 0.94


def test_rating_grades_get_the_exact_test_and_the_adjusted_pvalue_decides(tmp_path, capsys):
    grades = pd.DataFrame({"grade": [*"ABCD"], "pd": [0.001, 0.004, 0.02, 0.05], "firms": 2000})
    grades["defaults"] = [10, 40, 55, 100]
    options = {"outcome": "defaults", "scores": "pd", "trials": "firms", "by": "grade"}
    table = fg.assess_batch(grades, **options)
    above = stats.binom.sf(grades["defaults"] - 1, 2000, grades["pd"])
    assert table["pvalue"].tolist() == pytest.approx(np.minimum(2 * above, 1))
    assert table["pvalue"][2] < 0.05 < table["pvalue_adjusted"][2]
    assert table["verdict"].tolist() == ["poor", "poor", "no evidence", "no evidence"]
    assert fg.assess_batch(grades, **options, alpha=0.1)["verdict"][2] == "poor"
    assert fg.assess([10], [0.001], trials=[2000]).lead == "binomial"
    grades.to_csv(path := tmp_path / "grades.csv")
    flags = "--outcome defaults --score pd --trials firms --by grade"
    assert main(["assess", str(path), *flags.split()]) == 0
    assert "poor 2, slight 0, no evidence 2, untested 0" in capsys.readouterr().err


@pytest.mark.parametrize("table", ["", "--measures auc"])
@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--fail-on poor", 0),
        ("--fail-on slight", 1),
        ("--fail-on poor --tolerance 0.01", 1),
        ("--fail-on slight --alpha 1e-9", 0),
        ("--tolerance -1", 2),
    ],
)
def test_the_exit_status_follows_the_verdict(table, flags, status, tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("y,m,p\n101500,1000000,0.1\n")
    flags = f"--outcome y --trials m --score p {table} {flags}"
    assert main(["assess", str(path), *flags.split()]) == status
    assert bool(capsys.readouterr().out) == (status < 2)


def test_ties_that_fill_every_quantile_leave_fixed_steps():
    rng = np.random.default_rng(0)
    p = np.r_[np.full(850, 0.03), rng.uniform(0.1, 0.9, 50)]
    y = rng.random(900) < p
    page, row = page_and_row(y.astype(int), p, np.ones(900, int), sample="development")
    fixed = fg.hosmer_lemeshow(y, p, rule="fixed", sample="development")
    assert page.pvalue == row["pvalue"] == fixed.pvalue


def test_with_no_groups_at_all_the_line_measures_the_misfit():
    p, trials = np.r_[0.001, np.linspace(0.002, 0.02, 50)], np.r_[950_000, 1, [1000] * 49]
    truth = np.where(p > 0.001, p / 2, 0.0013)  # the errors cancel in the total
    page = fg.assess((trials * truth).round(), p, trials=trials)
    assert (page.lead, page.verdict) == ("unreliability", "poor")
    assert page.misfit.value == pytest.approx(0.38, abs=0.05)


def test_continuous_scores_are_not_sorted_for_a_verdict(monkeypatch):
    p = np.random.default_rng(0).random(200_000)
    data = {"y": np.random.default_rng(1).random(p.size) < p, "p": p}
    expected = fg.assess(data["y"], p).pvalue
    monkeypatch.setattr(LargeStack, "in_order", lambda *_: pytest.fail("a sort"))
    table = fg.assess_batch(data, outcome="y", scores="p", measures="verdict")
    assert table["pvalue"][0] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(60))
def test_page_and_table_agree_in_any_memory(seed, monkeypatch):
    y, p, trials = any_counts(np.random.default_rng(seed))
    for rows in (10**6, max(8, y.size // 3)):
        monkeypatch.setattr(Plan, "part_rows", rows)
        page, row = page_and_row(y, p, trials)
        figures = verdict_of(page)
        assert row["verdict"] == page.verdict
        assert row[[*figures]].to_dict() == pytest.approx(figures, 1e-5, 1e-9, nan_ok=True)


def test_pearson_leads_with_more_patterns_than_memory_and_ties_across_its_ranges():
    rng = np.random.default_rng(0)
    p = expit(np.linspace(-1, 1, 6000)).repeat(4) * (1 + 1e-14 * np.tile(np.arange(4), 6000))
    data = {"y": rng.binomial(20, expit(1.02 * logit(p))), "p": p, "m": np.full(p.size, 20)}
    page = fg.assess(data["y"], p, trials=data["m"])
    options = {"measures": ["verdict", "pearson_test"], "memory_limit": "1MB"}
    row = fg.assess_batch(data, outcome="y", scores="p", trials="m", **options).iloc[0]
    assert (page.lead, page.pearson.df, row["pearson_test_df"]) == ("pearson", 6000, 6000)
    assert row["pearson_test_statistic"] == pytest.approx(page.pearson.statistic)
    assert row[[*verdict_of(page)]].to_dict() == pytest.approx(verdict_of(page))
