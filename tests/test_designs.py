"""Sampling designs: the one variance against its formula, and the same answer on every path."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import fastgof as fg
from fastgof._batch import segments
from fastgof._cli import main
from fastgof._data.sampling import Sampling
from fastgof._engine import neighbours
from fastgof._engine.stack import SmallStack
from fastgof._engine.variance import variance
from fastgof._measures.design import rao_scott_columns
from fastgof._measures.measure import Need
from fastgof._measures.registry import MEASURES
from fastgof._measures.scored import as_scored
from fastgof._measures.tails import f_tail
from tests.batch_data import assert_same_table, survey, verdict_of
from tests.conftest import take_large_paths
from tests.test_invariance import ON_MODELS, ON_SCORES, numbers

FRAME = survey(1500)
DESIGNS = {
    "weights": {"sampling_weights": "w"},
    "clusters": {"cluster": "psu"},
    "strata": {"sampling_weights": "w", "strata": "region", "fpc": "people"},
    "all": {"sampling_weights": "w", "cluster": "psu", "strata": "region", "fpc": "psus"},
}
SCORED = {"outcome": "y", "scores": ["old", "p"]}
ALLOWED = {
    *("archer_lemeshow_test", "assess", "auc_interval", "calibration", "compare_auc"),
    *("hosmer_lemeshow", "likelihood_ratio_test", "term_tests", "validate", "wald_test"),
    *("auc", "average_precision", "ks", "partial auc", "pseudo_r2", "roc_curve"),
}


@pytest.fixture(params=DESIGNS)
def names(request):
    return DESIGNS[request.param]


def columns(frame, names):
    return {option: frame[name] for option, name in names.items()}


def textbook_variance(z, frame, names):
    """Of the total of z, which has a line for each row."""
    total, frame = 0, frame.reset_index(drop=True)
    for _, own in frame.groupby(frame[names["strata"]] if "strata" in names else 0 * frame.index):
        labels = own[names["cluster"]] if "cluster" in names else own.index
        totals = pd.DataFrame(z[own.index]).groupby(np.array(labels)).sum().to_numpy()
        fraction = len(totals) / own[names["fpc"]].iloc[0] if "fpc" in names else 0
        total += (1 - fraction) * len(totals) * np.cov(totals.T)
    return total


def weights_of(frame, names):
    return frame["w"].to_numpy() if "sampling_weights" in names else np.ones(len(frame))


@pytest.mark.usefixtures("either_path")
def test_the_variance_is_the_textbooks(names):
    rng = np.random.default_rng(0)
    slots, values = rng.integers(0, 3, len(FRAME)), rng.normal(1, size=(len(FRAME), 3))
    stack = as_scored(FRAME.y, FRAME.p, designs=True, **columns(FRAME, names)).stack
    found = variance(stack, lambda piece: (slots[piece.at], values[piece.at]), 5)
    z = np.c_[np.eye(3)[slots] * values[:, :1], values[:, 1:]] * weights_of(FRAME, names)[:, None]
    assert_allclose(found.cov[0], textbook_variance(z, FRAME, names), rtol=1e-9)
    assert_allclose(found.totals[0], z.sum(axis=0))


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_the_fit_has_the_sandwich(names, link):
    model = fg.fit("y ~ x + old", FRAME, link=link, **names)
    X, p = np.c_[np.ones(len(FRAME)), FRAME.x, FRAME.old], model.fitted
    slope = stats.norm.pdf(model.linear_predictor) if link == "probit" else p * (1 - p)
    lever = weights_of(FRAME, names) * slope / (p * (1 - p))
    z = (lever * (FRAME.y.to_numpy() - p))[:, None] * X @ np.linalg.inv(X.T * lever * slope @ X)
    assert_allclose(z.sum(axis=0), 0, atol=1e-8)
    assert_allclose(model.cov, textbook_variance(z, FRAME, names), rtol=1e-7)
    assert np.isnan([model.aic, model.bic]).all()
    assert "AIC" not in str(model)
    assert str(model.design) in str(pickle.loads(pickle.dumps(model)))


def inferences(frame, names, **options):
    """Every figure that must not depend on the weights' scale, or on how the rows are laid out."""
    y, p, design = frame.y, frame.p, columns(frame, names) | options
    model = fg.fit(y, frame[["x", "old"]], **design)
    reports = [fg.assess(model), fg.assess(y, p, **design), fg.assess(y, model.fitted, **design)]
    tables = [report.table.drop(["n", "events"]) for report in reports]
    others = [fg.compare_auc(y, [p, frame.old, frame.x**2], **design), fg.wald_test(model)]
    others += [fg.archer_lemeshow_test(y, p, **design), fg.term_tests(model).drop(columns="note")]
    others += [reports[1].calibration.grouped, model.table]
    others += [model.predict({"x": [0, 2], "old": 0.3}, interval=True)]
    return np.concatenate([numbers(result) for result in tables + others])


def test_scale_order_and_threads_change_nothing(names, monkeypatch):
    expected = inferences(FRAME, names)
    variants = [FRAME.assign(w=FRAME.w * scale) for scale in (1e-9, 1e6)]
    variants.append(FRAME.sample(frac=1, random_state=0).assign(psu=lambda f: "c" + f.psu.map(str)))
    for _path in ("small", "large"):
        for frame in variants:
            assert_allclose(inferences(frame, names), expected, rtol=1e-6, atol=1e-8)
        take_large_paths(monkeypatch)
    assert_array_equal(*(inferences(FRAME, names, threads=threads) for threads in (1, 3)))


def test_counts_are_subjects_and_a_weight_of_zero_is_none(names):
    frame = FRAME.assign(m=np.arange(len(FRAME)) % 3)
    expected = inferences(frame.loc[frame.index.repeat(frame.m)].reset_index(), names)
    by_trials = inferences(frame.assign(y=frame.y * frame.m), names, trials=frame.m)
    for found in (inferences(frame, names, frequencies=frame.m), by_trials):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-8)
    if "sampling_weights" in names:
        found = inferences(frame.assign(w=frame.w * (frame.m > 0)), names)
        assert_allclose(found, inferences(frame[frame.m > 0], names), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", sorted({*ON_SCORES, *ON_MODELS}))
def test_a_function_is_design_based_or_names_one_that_is(name):
    model = fg.fit("y ~ x", FRAME, **DESIGNS["all"])
    calls = [lambda: ON_MODELS[name](model)] * (name in ON_MODELS)
    design = columns(FRAME, DESIGNS["all"])
    calls += [lambda: ON_SCORES[name](FRAME.y, FRAME.p, **design)] * (name in ON_SCORES)
    for call in calls:
        if name in ALLOWED:
            assert getattr(call(), "design", True)
            continue
        with pytest.raises(ValueError, match=r"use hosmer_lemeshow|the default allows") as error:
            call()
        assert error.value.code == "not_design_based"


def test_a_table_of_the_whole_sample_is_the_single_calls(names):
    design, row = columns(FRAME, names), fg.assess_batch(FRAME, **SCORED, **names).iloc[1]
    report = fg.assess(FRAME.y, FRAME.p, **design)
    expected = verdict_of(report) | {"n": report.n, "design_df": report.design.df}
    expected |= {key: getattr(report.design, key) for key in ("rows", "clusters", "effective_size")}
    expected |= {"hl_pvalue": report.hosmer_lemeshow.pvalue, "auc_low": report.auc.low}
    expected |= {f"{k}_high": getattr(report.calibration, k).high for k in ("oe_ratio", "slope")}
    expected["auc_diff_pvalue"] = fg.compare_auc(FRAME.y, [FRAME.p, FRAME.old], **design).pvalue
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_segments_are_subpopulations(names):
    table = fg.assess_batch(FRAME, outcome="y", scores="p", by="band", **names)
    whole = fg.auc_interval(FRAME.y, FRAME.p, **columns(FRAME, names)).design
    for row in table.itertuples():
        w, y, p = weights_of(FRAME, names) * (FRAME.band == row.band), FRAME.y, FRAME.p
        ratio = w @ y / (w @ p)
        se = textbook_variance((w * (y - ratio * p) / (w @ p)).to_numpy(), FRAME, names) ** 0.5
        assert (row.oe_ratio, row.design_df) == (pytest.approx(ratio), whole.df)
        reach = np.log(row.oe_ratio_high / ratio) * ratio / se  # a t quantile
        assert stats.t.ppf(0.975, whole.df) - 1e-9 < reach < stats.t.ppf(0.975, 8)


def test_a_segment_in_few_clusters_has_their_df_or_no_interval():
    frame = FRAME.assign(site=np.minimum(FRAME.psu, 12) // 3 * (FRAME.psu > 8))
    table = fg.assess_batch(frame, outcome="y", scores="p", by="site", cluster="psu")
    assert table[["clusters", "design_df"]].to_numpy()[:2].tolist() == [[9, 8], [3, 2]]
    assert table.loc[1, ["oe_ratio_low", "auc_low", "hl_pvalue", "pvalue"]].isna().all()
    assert table.loc[1, ["oe_ratio", "auc"]].notna().all()
    assert "under 5 clusters" in table.loc[1, "status"]


@pytest.mark.parametrize("by", [None, "band"])
def test_every_measure_is_the_same_in_any_memory_and_at_any_scale(names, by, monkeypatch):
    frame = survey(9000).assign(m=lambda f: f.index % 3, psu=lambda f: f.psu.mask(f.index < 9))
    measures = [name for name, kind in MEASURES.items() if Need.FIT not in kind.needs]
    options = SCORED | names | {"by": by, "measures": measures, "missing": "drop"}
    options |= {"frequencies": "m"} if by else {}
    expected = fg.assess_batch(frame, **options)
    assert "no Kuiper test: not design-based" in expected.status[0]
    assert expected[["kuiper_test_pvalue", "jeffreys_pvalue"]].isna().all(axis=None)
    assert_same_table(fg.assess_batch(frame, **options, memory_limit="1MB"), expected)
    monkeypatch.setattr(segments, "SMALL_ROWS", 100)
    scaled = fg.assess_batch(frame.assign(w=frame.w * 1e-7)[::-1], **options)
    assert_same_table(*(t.drop(columns=["n", "events", "expected"]) for t in (scaled, expected)))


@pytest.mark.parametrize("name", ["verdict", "hosmer_lemeshow", "auc", "slope", "oe"])
def test_replicates_have_designs_of_their_own(name):
    parts = [FRAME[:700], FRAME[700:]]
    y, w, p = FRAME.y.to_numpy(np.uint8), FRAME.w.to_numpy(), FRAME.p.to_numpy()
    stack = SmallStack((y, w, p, bounds := np.array([0, 700, 1500])))
    stack.sampling = Sampling.of_replicates(bounds, weights=w, clusters=FRAME.psu.to_numpy())
    found = MEASURES[name]().on(stack).columns
    for s, part in enumerate(parts):
        alone = as_scored(part.y, part.p, designs=True, sampling_weights=part.w, cluster=part.psu)
        for key, value in alone.find(MEASURES[name]()).figures.items():
            assert found[key][s] == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": lambda f: f.w.where(f.index != 3, -1)}, "not negative"),
        ({"w": 0.0}, "no subjects"),
        ({"w": lambda f: f.w.mask(f.index == 3)}, "missing"),
        ({"psu": lambda f: f.psu.mask(f.index == 3)}, "missing"),
        ({"psu": lambda f: f.psu * (f.region != "b")}, "stratum b has only one cluster"),
        ({"psu": lambda f: f.psu % 2, "region": "a", "psus": 9}, "at least 5 labels"),
        ({"psus": lambda f: f.psus + f.index % 2}, "varies within stratum"),
        ({"psus": 0.1}, "it is 0.1 in stratum"),
    ],
)
def test_a_bad_design_is_refused(change, message):
    frame, names = FRAME.assign(**change), DESIGNS["all"]
    for call in (
        lambda: fg.hosmer_lemeshow(frame.y, frame.p, **columns(frame, names)),
        lambda: fg.fit("y ~ x", frame, **names),
        lambda: fg.assess_batch(frame, **SCORED, **names),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_options_that_have_no_design_based_form_are_refused():
    model, plain = fg.fit("y ~ x", FRAME, cluster="psu"), fg.fit("y ~ x", FRAME)
    for call, message in [
        (lambda: fg.hosmer_lemeshow(model, method="simulate"), "independent subjects"),
        (lambda: fg.hosmer_lemeshow(model, by=FRAME.band), "independent subjects"),
        (lambda: fg.hosmer_lemeshow(model, groups="paul"), "up to 100"),
        (lambda: fg.calibration(model, cluster=FRAME.psu), "its own design"),
        (lambda: fg.calibration(plain, sampling_weights=FRAME.w), "its own data"),
        (lambda: fg.wald_test(model, fg.fit("y ~ 1", FRAME)), "same sampling design"),
        (lambda: fg.fit("y ~ x", FRAME, cluster="psu", firth=True), "firth"),
        (lambda: fg.fit("y ~ x", FRAME, weights="w"), "frequencies=.*\n.*sampling_weights="),
        (lambda: fg.assess_batch(FRAME, **SCORED, weights="w"), "sampling_weights="),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    later = fg.hosmer_lemeshow(plain, cluster=FRAME.psu)
    assert later.pvalue == pytest.approx(fg.hosmer_lemeshow(model).pvalue)


def test_repeated_rows_in_their_clusters_add_no_evidence():
    once = fg.calibration(FRAME.y, FRAME.p, cluster=FRAME.index)
    frame = FRAME.loc[FRAME.index.repeat(12)]
    again = fg.calibration(frame.y, frame.p, cluster=frame.index)
    for name in ("oe_ratio", "slope"):
        assert getattr(again, name).high == pytest.approx(getattr(once, name).high)
    assert again.unreliability.pvalue == pytest.approx(once.unreliability.pvalue)
    assert (again.design.rows, round(again.design.effective_size)) == (18_000, 1499)


def test_validation_keeps_the_design(names):
    frame = FRAME[:400].assign(**{f"n{j}": np.cos(np.arange(400) ** 2 * (j + 1)) for j in range(9)})
    formula = "y ~ x + " + " + ".join(f"n{j}" for j in range(9))
    model = fg.fit(formula, frame, **names)
    found, plain = fg.validate(model), fg.validate(fg.fit(formula, frame))
    assert found.apparent["auc"] == pytest.approx(fg.auc(model))
    assert 0.7 < found.optimism["auc"] / plain.optimism["auc"] < 2
    other = fg.validate(fg.fit(formula, frame.assign(w=frame.w * 1e-5)[::-1], **names))
    assert other.corrected == pytest.approx(found.corrected, rel=1e-5)
    assert fg.validate(model, method="cv").corrected["auc"] < found.apparent["auc"]
    assert fg.assess(model).auc_corrected.value == pytest.approx(found.corrected["auc"])
    new = FRAME[400:].assign(**{f"n{j}": 0.0 for j in range(9)})
    expected = fg.assess(new.y, model.predict(new), sample="validation", **columns(new, names))
    assert fg.assess(model, new).pvalue == pytest.approx(expected.pvalue)


def test_downsampling_keeps_the_size_and_some_power():
    rng = np.random.default_rng(1)
    p = expit(rng.normal(-5, 1, 2_000_000))
    for truth, (least, most) in [(p, (0, 0.15)), (1.6 * p, (0.8, 1))]:
        y = rng.random(p.size) < truth
        frame = pd.DataFrame(
            {"y": y, "p": p, "w": np.where(y, 1, 20), "s": np.arange(p.size) % 200}
        )
        frame = frame[y | (rng.random(p.size) < 0.05)]
        table = fg.assess_batch(frame, outcome="y", scores="p", by="s", sampling_weights="w")
        assert least <= (table.pvalue < 0.05).mean() <= most


def test_the_size_holds_where_the_heavy_rows_are_few():
    """Twenty events and twenty non-events, which are one in a hundred, in each of 1,000 samples."""
    rng, risks = np.random.default_rng(2), expit(stats.norm.ppf(np.arange(1, 5000) / 5000) - 5)
    chances = np.r_[(1 - risks) / 100, risks]
    y, at = np.divmod(rng.choice(chances.size, 40_000, p=chances / chances.sum()), risks.size)
    frame = {"y": y, "p": risks[at], "w": 100 - 99 * y, "s": np.arange(y.size) % 1000}
    table = fg.assess_batch(frame, outcome="y", scores="p", by="s", sampling_weights="w")
    assert table.pvalue.count() > 990
    assert (table[["pvalue", "hl_pvalue"]] < 0.05).mean().max() < 0.065


def test_the_far_tail_allows_for_one_direction_that_varies_most():
    spreads, squares = np.r_[6, np.ones(9)], np.array([20.0, 80.0])
    draws = np.random.default_rng(3).chisquare(1, (400_000, 10)) @ spreads
    cov, df = np.array([np.diag(spreads)] * 2), np.full(2, 1e6)
    found = rao_scott_columns(squares, cov, 10, df, 0 * df)
    assert found["pvalue"][0] == found["pvalue_asymptotic"][0]
    assert found["pvalue"][1] == pytest.approx((draws > 80).mean(), rel=0.2)
    assert found["pvalue_asymptotic"][1] < found["pvalue"][1] / 2
    assert_allclose(np.exp(found["log_pvalue"]), found["pvalue"])


def test_a_tenth_with_no_events_has_the_design_effect_of_the_rest():
    frame = FRAME.assign(y=FRAME.y * (FRAME.p > FRAME.p.quantile(0.11)))
    once = fg.calibration(frame.y, frame.p, cluster=frame.index).grouped
    frame = frame.loc[frame.index.repeat(12)]
    again = fg.calibration(frame.y, frame.p, cluster=frame.index).grouped
    assert once.observed[0] == 0
    assert_allclose(again.high, once.high, rtol=0.15)


@pytest.mark.parametrize("one_in", [1, 100])
def test_the_misfit_is_as_uncertain_as_the_level_that_makes_it(one_in):
    """Risks are half what they should be. Clusters share a level, or non-events are few."""
    rng, cluster = np.random.default_rng(4), np.arange(400_000) // 1000
    p = expit(rng.normal(-5, 0.5, cluster.size))
    y = rng.random(p.size) < 2 * p * (rng.gamma(2, 0.5, 400)[cluster] if one_in == 1 else 1)
    kept = y | (rng.random(p.size) < 1 / one_in)
    design = {"sampling_weights": np.where(y, 1, one_in)[kept], "cluster": cluster[kept]}
    report = fg.assess(y[kept], p[kept], **design)
    misfit, ratio = report.misfit, report.calibration.oe_ratio
    assert misfit.high - misfit.low == pytest.approx(ratio.high - ratio.low, rel=0.15)


def test_the_logarithm_of_a_tiny_f_tail():
    with np.errstate(all="ignore"):
        _, logs = f_tail(np.array([1e4, 3e3]), 2.0, np.array([2000.0, 1e7]))
    assert_allclose(logs, [-1000 * np.log1p(10), -5e6 * np.log1p(6e-4)])


@pytest.mark.parametrize(
    "what", ["--formula y~x", "--outcome y --score p", "--outcome y --score p --by band"]
)
def test_the_command_line(what, tmp_path, capsys):
    FRAME.to_csv(path := tmp_path / "a.csv", index=False)
    flags = "--sampling-weights w --cluster psu --strata region --fpc psus"
    page = tmp_path / "a.html"
    assert (
        main(["assess", str(path), *f"{what} {flags} --format json --report {page}".split()]) == 0
    )
    printed, design = capsys.readouterr().out, columns(FRAME, DESIGNS["all"])
    if "--by" in what:
        pvalue = fg.assess_batch(
            FRAME, outcome="y", scores="p", by="band", **DESIGNS["all"]
        ).pvalue[0]
    else:
        given = [FRAME.y, FRAME.p] if "--score" in what else [fg.fit(FRAME.y, FRAME.x, **design)]
        pvalue = fg.assess(*given, **design if "--score" in what else {}).pvalue
    assert str(pvalue)[:8] in printed
    assert "design-based" in page.read_text()
    assert "taken as independent" not in page.read_text()


def test_without_a_design_the_report_says_what_was_assumed():
    assert "taken as independent" in fg.assess(FRAME.y, FRAME.p).to_html()


@pytest.mark.parametrize("design", ["clusters", "all"])
def test_bringing_clusters_together_changes_nothing(design, monkeypatch):
    given = columns(FRAME, DESIGNS[design])
    expected = fg.assess(FRAME.y, FRAME.p, **given)
    take_large_paths(monkeypatch)
    monkeypatch.setattr(neighbours, "BITS", 3)
    monkeypatch.setattr(neighbours, "LEAST_NEIGHBOURHOODS", 2)
    scored = as_scored(FRAME.y, FRAME.p, designs=True, **given)
    scored.sort()
    assert len(neighbours.neighbourhoods(scored.stack)) > 2
    found = fg.assess(FRAME.y, FRAME.p, **given)
    assert_allclose(numbers(found), numbers(expected), rtol=1e-8, atol=1e-12)
