"""Each row of a batch is the single calls on that segment, whatever the source or the memory."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit

import fastgof as fg
from fastgof._batch import segments
from fastgof._batch.adjust import adjusted
from tests.batch_data import OPTIONS, assert_same_table, cohort, verdict_of

FIGURES = ("", "_low", "_high")


def single_calls(rows, score, first, hl_options, data):
    """What the public functions give for one segment. What they refuse is left out."""
    y, p, found = rows["died"], rows[score], {}
    data = {key: rows[column] for key, column in data.items()}

    def record(name, estimate):
        values = estimate.value, estimate.low, estimate.high
        found.update({name + end: value for end, value in zip(FIGURES, values, strict=True)})

    report = fg.assess(y, p, **hl_options, **data)
    calibration = report.calibration
    found.update(verdict_of(report))
    found.update(n=calibration.n, events=calibration.events, brier=calibration.brier)
    found["expected"] = (p * np.prod([*data.values(), np.ones(len(p))], axis=0)).sum()
    record("oe_ratio", calibration.oe_ratio)
    record("slope", calibration.slope)
    if 0 < calibration.events < calibration.n:
        record("auc", fg.auc_interval(y, p, **data))
        if score != first:
            test = fg.compare_auc(y, [p, rows[first]], **data)
            record("auc_diff", test.difference)
            found["auc_diff_pvalue"] = test.pvalue
    try:
        test = fg.hosmer_lemeshow(y, p, **hl_options, **data)
    except ValueError:
        return found
    names = "statistic", "df", "pvalue", "pvalue_chi2"
    return found | {f"hl_{name}": getattr(test, name) for name in names}


def assert_rows_equal_single_calls(frame, hl_options=None, data=None, **options):
    hl_options, data = hl_options or {}, data or {}
    table = fg.assess_batch(frame, **OPTIONS | {"by": "site"}, **hl_options, **data, **options)
    numeric = (
        table.drop(columns=["dropped", "oe_pvalue"])
        .select_dtypes("number")
        .filter(regex="(?<!adjusted)(?<!log_pvalue)$")
    )
    complete = frame.dropna(subset=["died", "old", "new"])
    expected = [
        single_calls(rows, score, "old", hl_options, data)
        for _, rows in complete.groupby("site", dropna=False)
        for score in ("old", "new")
    ]
    expected = pd.DataFrame(expected).reindex(columns=numeric.columns)
    pd.testing.assert_frame_equal(numeric, expected, check_dtype=False, rtol=1e-7, atol=1e-12)


@pytest.fixture(params=["compiled loop", "passes in memory"])
def either_path(request, monkeypatch):
    if request.param == "passes in memory":
        monkeypatch.setattr(segments, "SMALL_ROWS", 0)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize(
    "hl_options",
    [
        {},
        {"rule": "sas", "groups": 7, "sample": "development"},
        {"rule": "stata", "groups": "paul", "method": "chi2"},
        {"rule": "fixed", "sample": "validation", "method": "simulate"},
    ],
)
def test_each_row_equals_the_single_calls(hl_options):
    assert_rows_equal_single_calls(cohort(6000), hl_options)


@pytest.mark.usefixtures("either_path")
def test_thin_segments_equal_the_single_calls():
    frame = cohort(500)
    frame["site"] = np.random.default_rng(0).geometric(0.05, len(frame)).astype(str)
    assert_rows_equal_single_calls(frame.dropna())


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize(
    "data", [{"frequencies": "w"}, {"trials": "m"}, {"trials": "m", "frequencies": "w"}]
)
def test_weights_and_trials_equal_the_single_calls(data):
    rng, frame = np.random.default_rng(1), cohort(3000).dropna()
    frame["w"], frame["m"] = rng.integers(0, 4, (2, len(frame)))
    if "trials" in data:
        frame["died"] = rng.binomial(frame["m"], frame["old"])
    assert_rows_equal_single_calls(frame, data=data)


HARD_SCORES = {
    "smooth": lambda p, rng: p,
    "rounded": lambda p, rng: p.round(1),
    "mostly one value": lambda p, rng: np.where(rng.random(p.size) < 0.7, 0.2, p),
    "tight clusters": lambda p, rng: 0.05 + 0.8 * p.round(1) + 1e-7 * rng.random(p.size),
    "sorted": lambda p, rng: np.sort(p),
}


@pytest.mark.parametrize("kind", HARD_SCORES)
@pytest.mark.parametrize("rule", ["r", "sas"])
def test_segments_larger_than_memory_equal_the_single_calls(kind, rule):
    rng, frame = np.random.default_rng(2), cohort(40_000).dropna()
    frame["site"] = frame["site"].where(frame["site"] > "H5", "big")
    frame["old"] = HARD_SCORES[kind](frame["old"].to_numpy(), rng)
    frame["w"] = rng.integers(0, 3, len(frame))
    data = {"frequencies": "w"} if rule == "sas" else {}
    assert_rows_equal_single_calls(frame, {"rule": rule}, data, memory_limit="1MB")


@pytest.fixture(scope="module")
def reference():
    return fg.assess_batch(cohort(12_000), **OPTIONS)


SOURCES = {
    "polars": lambda frame, path: pl.from_pandas(frame),
    "lazy polars": lambda frame, path: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame, path: pa.Table.from_pandas(frame),
    "dict": lambda frame, path: dict(frame.items()),
    "nullable": lambda frame, path: frame.convert_dtypes(),
    "categories": lambda frame, path: frame.astype({"site": "category"}),
    "index": lambda frame, path: frame.set_index(["site", "month"]),
    "shuffled": lambda frame, path: frame.sample(frac=1, random_state=0),
    "csv": lambda frame, path: frame.to_csv(path / "a.csv.gz") or path / "a.csv.gz",
    "parquet": lambda frame, path: frame.to_parquet(path / "a.parquet") or path / "a.parquet",
    "stata": lambda frame, path: frame.to_stata(path / "a.dta") or path / "a.dta",
    "glob": lambda frame, path: (
        frame[:5000].to_csv(path / "a", sep=";", decimal=",", na_rep=".")
        or frame[5000:].to_parquet(path / "b")
        or str(path / "*")
    ),
}


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("memory_limit", [None, "1MB"])
def test_every_source_gives_the_same_table(kind, memory_limit, reference, tmp_path):
    source = SOURCES[kind](cohort(12_000), tmp_path)
    assert_same_table(fg.assess_batch(source, **OPTIONS, memory_limit=memory_limit), reference)


@pytest.mark.parametrize("options", [{}, {"by": None, "memory_limit": "1MB"}])
def test_threads_change_no_bit(options):
    one, three = (fg.assess_batch(cohort(12_000), **OPTIONS | options, threads=t) for t in (1, 3))
    pd.testing.assert_frame_equal(one, three, check_exact=True)


def test_every_row_is_accounted_for(reference):
    frame, first = cohort(12_000), reference[reference["score"] == "old"]
    sizes = frame.groupby(["site", "month"], dropna=False).size()
    assert (first["n"] + first["dropped"]).tolist() == sizes.tolist()
    assert first["site"].isna().sum() == 3
    assert reference.attrs["rows"] == len(frame)
    assert reference.attrs["dropped"] == frame[["died", "new"]].isna().any(axis=1).sum()


def test_thin_segments_say_why():
    thin = {
        "all dropped": ([0, 1], [np.nan, np.nan], "no subjects"),
        "no events": ([0, 0, 0], [0.1, 0.2, 0.3], "no events"),
        "separated": ([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4], "do not overlap"),
        "tied": ([0, 1, 0], [0.3, 0.3, 0.3], "no HL: too few groups"),
        "certain": ([0, 1], [0.0, 0.0], "no events are expected; .* all 0 or 1"),
        "wild": ([0, 1, 0, 1], [0.1, 0.3, 0.3001, 0.31], "no slope: too little data"),
    }
    frame = pd.concat(pd.DataFrame({"s": s, "y": y, "p": p}) for s, (y, p, _) in thin.items())
    table = fg.assess_batch(frame, outcome="y", scores="p", by="s", missing="drop").set_index("s")
    for name, (_, _, reason) in thin.items():
        assert table["status"].str.contains(reason)[name]
    assert table["slope"].isna().all()
    assert table["verdict"]["certain"] == "poor"  # and its misfit is infinite
    assert not np.isinf(table.drop("certain").select_dtypes("number")).any(axis=None)


def test_correct_probabilities_are_rejected_at_the_stated_rate():
    rng, size = np.random.default_rng(5), 2400 * 400
    p = expit(rng.normal(-4.35, 1, size))
    data = {"y": rng.random(size) < p, "p": p, "segment": np.arange(size) // 400}
    table = fg.assess_batch(data, outcome="y", scores="p", by="segment", measures="hl")
    assert 0.035 <= (table["hl_pvalue"] <= 0.05).mean() <= 0.065
    assert (table["hl_pvalue"] <= 0.001).mean() <= 0.003
    assert (table["hl_pvalue_chi2"] <= 0.05).mean() > 0.08

    data["y"][:400] = rng.random(400) < 8 * p[:400]
    table = fg.assess_batch(data, outcome="y", scores="p", by="segment", measures="hl")
    assert table["hl_pvalue_adjusted"][0] < 0.05


@pytest.mark.parametrize(
    ("method", "name"), [("holm", "holm"), ("bh", "fdr_bh"), ("bonferroni", "b")]
)
def test_adjustments_match_statsmodels(method, name):
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    pvalues = (np.random.default_rng(0).random(50) ** 4).round(3)
    found = adjusted(np.r_[np.nan, pvalues], method)
    np.testing.assert_allclose(found, [np.nan, *multitest.multipletests(pvalues, method=name)[1]])


def test_each_score_is_adjusted_on_its_own(reference):
    new = reference[reference["score"] == "new"]
    for name in ("hl_pvalue", "auc_diff_pvalue"):
        np.testing.assert_array_equal(
            new[f"{name}_adjusted"], adjusted(new[name].to_numpy(), "holm")
        )


def test_the_auc_alone_takes_scores_on_any_scale():
    data = {"y": [0, 0, 1, 0, 1, 1], "z": [-np.inf, -2, 0, 3, 70, np.inf], "status": 1}
    table = fg.assess_batch(data, outcome="y", scores="z", by="status", measures=["auc"])
    assert table["auc"][0] == pytest.approx(8 / 9)
    assert " ".join(table) == "by_status score n events dropped auc auc_low auc_high status"


@pytest.mark.parametrize(
    "keys", [(2**60 + 1, 2**60), (True, False), (2.5, 1.0), (date(2024, 2, 1), date(2023, 12, 1))]
)
def test_keys_of_any_type_agree_across_sources(keys, tmp_path):
    arrow = pa.table(
        {"k": [*keys, None, keys[0]], "y": [True, False] * 2, "p": [0.1, 0.2, 0.3, 0.4]}
    )
    pl.from_arrow(arrow).write_parquet(tmp_path / "a.parquet")
    sources = arrow, pl.from_arrow(arrow), tmp_path / "a.parquet"
    first, *others = (
        fg.assess_batch(source, outcome="y", scores="p", by="k") for source in sources
    )
    assert first["n"].tolist() == [1, 2, 1]
    for other in others:
        assert_same_table(other, first)


def test_an_event_label_may_be_absent_from_some_chunks(tmp_path):
    frame = cohort(12_000).dropna().sort_values("died")
    expected = fg.assess_batch(frame, **OPTIONS)
    frame["died"] = np.where(frame["died"], "Dead", "Alive")
    assert_same_table(fg.assess_batch(frame, **OPTIONS, event="Dead", memory_limit=1e6), expected)
    frame.iloc[::2, frame.columns.get_loc("died")] = frame["died"][::2].str.upper() + " "
    frame.to_csv(tmp_path / "a.csv")
    assert_same_table(fg.assess_batch(tmp_path / "a.csv", **OPTIONS, event="dead"), expected)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"p": [0.1, None, 0.3]}, {}, "p is missing at the row with index 1 .*drop"),
        (
            {"p": [None, 0.2, 3.0]},
            {"missing": "drop"},
            "probabilities .* index 2 of the frame is 3",
        ),
        ({"p": [0, 1, 1]}, {}, "predicted classes"),
        ({"p": ["a", "b", "c"]}, {}, "'p' .* not numbers"),
        ({"p": [None] * 3}, {"missing": "drop"}, "no rows are left"),
        ({"y": [1, 2, 2]}, {}, "index 1 .* event="),
        ({"y": ["no", "yes", "no"]}, {}, "labels 'no', 'yes'; .* event="),
        ({"y": ["a", "b", "c"]}, {"event": "a"}, "two labels"),
        ({"y": ["a", "b", "a"]}, {"event": "c"}, "not among the labels"),
        ({"w": [1, -1, 1]}, {"frequencies": "w"}, "not negative, but the row with index 1"),
        ({"w": [1, 0.5, 1]}, {"frequencies": "w"}, "whole numbers"),
        ({"w": [0, 0, 0]}, {"frequencies": "w"}, "no subjects"),
        ({"y": [], "p": []}, {}, "no rows"),
        ({"ward": 1}, {"by": "wrd"}, "did you mean 'ward'"),
        ({}, {"measures": ["roc"]}, "measures must be one of"),
        ({}, {"measures": "auc_diff"}, "at least two"),
        ({}, {"memory_limit": "lots"}, "memory_limit"),
        ({}, {"groups": 1}, "groups"),
        ({}, {"sheet": "May"}, "for files"),
    ],
)
def test_bad_input_names_its_cause(columns, options, cause):
    data = {"y": [0, 1, 0], "p": [0.1, 0.2, 0.3]} | columns
    with pytest.raises(ValueError, match=cause):
        fg.assess_batch(data, outcome="y", scores="p", **options)
