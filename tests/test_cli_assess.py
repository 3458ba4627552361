"""`fastgof assess`, from a file to what it prints."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import fastgof as fg
from fastgof._cli import main
from tests import reference
from tests.batch_data import OPTIONS, cohort

SMALL = "ward,age,died,risk\nA,61,no,0.1\nB,72,YES,0.4\na ,55,yes,0.3\nB,80,No,0.5\nA,66,no,0.2\n"


@pytest.fixture
def assess(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def assess(content, *flags):
        (tmp_path / "a.csv").write_text(content)
        return main(["assess", "a.csv", *flags]), *capsys.readouterr()

    return assess


def test_glow_gives_the_textbook_figures(capsys):
    path = str(reference.path("data/glow500.csv"))
    assert main(["assess", path, "--formula", "fracture ~ priorfrac * age_c"]) == 0
    printed = capsys.readouterr().out
    for figure in ("6.778", "df = 8", "0.5608", "0.6819", "531.2716", "548.13"):
        assert figure in printed


@pytest.mark.parametrize("format", ["csv", "json"])
def test_segments_print_the_librarys_table(assess, format):
    frame = cohort(3000)
    flags = "--outcome died --score old new --by site --by month --missing drop --groups 5"
    status, out, err = assess(frame.to_csv(), *flags.split(), "--format", format)
    expected = fg.assess_batch(frame, **OPTIONS, groups=5)
    if format == "csv":
        found = pd.read_csv(io.StringIO(out))
    else:
        found = pd.DataFrame(json.loads(out, parse_constant=pytest.fail))
        found = found.where(found.notna(), np.nan)
        found["log_pvalue"] = found["log_pvalue"].astype(float)  # JSON has "-Infinity" as text
    assert status == 0
    assert f"missing values: {expected.attrs['dropped']}" in err
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_one_score_gets_the_full_assessment(assess):
    frame = cohort(3000).dropna()
    _, out, _ = assess(frame.to_csv(sep=";", decimal=","), "--outcome", "DIED", "--score", "old")
    assert out == f"{fg.assess(frame['died'], frame['old'])}\n"


@pytest.mark.parametrize("formula", ["died ~ old + site + C(month)", "died ~ ."])
def test_a_formula_gives_the_librarys_model(assess, formula):
    frame = cohort(3000)
    saved = frame.rename(columns={"died": "Died "}).replace({"Died ": {0: "alive", 1: "Dead"}})
    flags = "--formula", formula, "--event", "dead", "--missing", "drop", "--format", "json"
    _, out, _ = assess(saved.to_csv(index=False, na_rep="NA"), *flags)
    model = fg.fit(formula, frame, missing="drop")
    assert json.loads(out)["model"]["terms"] == list(model.terms)
    np.testing.assert_allclose(json.loads(out)["model"]["coef"], model.coef)


def test_counts_and_trials(assess):
    table = "parent,smokes,students\nno,188,1356\nyes,816,4019\n"
    for flags in (["smokes/students ~ parent"], ["smokes ~ .", "--trials", "Students"]):
        assert "5151.3" in assess(table, "--formula", *flags)[1]


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (SMALL, "", "--formula, or --outcome and --score"),
        (SMALL, "--formula died~age --by ward --firth", "--firth does not go with a table"),
        (SMALL, "--outcome died --score rsik", "no column 'rsik'; did you mean 'risk'"),
        (SMALL, "--formula died~agee", "did you mean 'age'"),
        (SMALL, "--outcome died --score risk", "with --event"),
        (SMALL, "--outcome died --score risk --by ward", "with --event"),
        (SMALL, "--outcome died --event yes --score age", "line 2 of a.csv is 61"),
        (SMALL.replace("0.3", "."), "--outcome died --event yes --score risk", "line 4 of a.csv"),
        (
            SMALL.replace("72", ""),
            "--formula died~age --event yes",
            "line 3 of a.csv; pass --missing",
        ),
        (SMALL.replace("72", "7z"), "--formula died~age --event yes", "line 3 of a.csv: '7z'"),
        (SMALL + "B,70\n", "--outcome died --event yes --score risk --by ward", "line 7"),
    ],
)
def test_bad_input_gets_one_line_with_its_cause(assess, content, flags, cause):
    status, out, err = assess(content, *flags.split())
    (line,) = (line for line in err.splitlines() if "compiling" not in line)
    assert (status, out) == (2, "")
    assert cause in line


def test_text_shows_keys_whole_and_inert(assess):
    flags = "--outcome y --score p --by k s --encoding utf-8"
    content = "k,s,y,p\n12345.5,\x1b[2Jx,0,0.1\n,b,1,0.2\n"
    out = assess(content, *flags.split())[1]
    assert [line.split()[:2] for line in out.split("\n\n")[0].splitlines()[1:]] == [
        ["12345.5", r"\x1b[2Jx"],
        ["(missing)", "b"],
    ]


def test_merged_spellings_are_reported(assess):
    flags = "--outcome died --event yes --score risk --by ward"
    assert "ward: 'a' was read as 'A'" in assess(SMALL, *flags.split())[2]
