import json
from pathlib import Path

import pytest

import fastgof as fg
from fastgof._cli import main
from fastgof._cli.output import render
from fastgof._simulation.study_file import read_study

EXAMPLE = Path(__file__).parents[1] / "examples" / "study.toml"
CURVED = '[[scenarios]]\nname = "curved"\ncovariates = { x = "normal()" }\ntruth = "x + x**2/4"\n'


def test_the_example_study_runs(capsys):
    assert main(["simulate", str(EXAMPLE), "--replications", "20", "--format", "csv"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("scenario,n,test,groups,rule,alpha,rejection_rate,mc_se")
    assert len(lines) == 1 + 3 * 3 * 2


@pytest.mark.parametrize("name", ["choosing-a-test", "factorial", "pauls-rule"])
def test_the_other_examples_are_sound(name):
    study = read_study(EXAMPLE.with_stem(name)) | {"n": 200, "replications": 4}
    assert fg.simulate(**study).wide().notna().any(axis=None)


def test_a_file_varies_factors_and_sets_options(tmp_path, capsys):
    path = tmp_path / "study.toml"
    tests = {"full": "information_matrix_test(full=true)", "GHL": "generalized_hl_test"}
    path.write_text(f"""
        n = 300
        vary.b = [0, 0.5]
        null.b = 0
        rule = "variance"
        tests = {{ full = "{tests["full"]}", GHL = "{tests["GHL"]}" }}
        measures = "auc"
        replications = 50
        rng = 1
        {CURVED.replace("x**2/4", "b*x**2")}parameters.b = 0
    """)
    assert main(["simulate", str(path), "--format", "json"]) == 0
    curved = fg.Scenario({"x": "normal()"}, "x + b*x**2", parameters={"b": 0}, name="curved")
    asked = {"vary": {"b": [0, 0.5]}, "rule": "variance", "tests": tests, "measures": "auc"}
    study = fg.simulate(curved, n=300, replications=50, rng=1, **asked).size_adjusted(b=0)
    assert json.loads(capsys.readouterr().out) == json.loads(render(study, "json"))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_file_gives_the_table_of_the_same_call(encoding, newline, tmp_path, capsys):
    path = tmp_path / "study.toml"
    text = f'n = 3e2\ngroups = [6, "paul"]\nreplications = 200\nrng = 3\n{CURVED}'
    path.write_text(text, encoding, newline=newline)
    assert main(["simulate", str(path), "--format", "json"]) == 0
    curved = fg.Scenario({"x": "normal()"}, "x + x**2/4", name="curved")
    study = fg.simulate(curved, n=300, groups=[6, "paul"], replications=200, rng=3)
    assert json.loads(capsys.readouterr().out) == study.to_dict()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n = [", "study.toml: "),
        ("n = 100", "'scenarios' is missing"),
        (CURVED, "'n' is missing"),
        (f"{CURVED}n = 100", "'n' sets the whole study; move it above"),
        (f"n = 100\nreplicatons = 5\n{CURVED}", "'replicatons'; did you mean 'replications'"),
        (f"n = 100\nexecutor = 'x'\n{CURVED}", "no setting 'executor'"),
        (f"n = 'many'\n{CURVED}", "n must be a whole number"),
        (f"n = 100\nrng = 1.5\n{CURVED}", "rng must be"),
        (f"n = 100\ntests = ['eval']\n{CURVED}", "tests: there is no test 'eval'"),
        (f"n = 100\n{CURVED}lnk = 'probit'", "scenarios['curved']: there is no setting 'lnk'"),
        (f"n = 100\n{CURVED}model = \"I(open('ran', 'w'))\"", "scenarios['curved']: model: "),
        (f"n = 100\ntests = [\"link_test(method=open('ran', 'w'))\"]\n{CURVED}", "is not a word"),
        (f"n = 100\nvary.link = [2027-01-01]\n{CURVED}", "vary: link needs a label"),
        ("n = 100\n[[scenarios]]\ntruth = 'x'", "scenarios[0]: 'covariates' is missing"),
        ("n = 100\nscenarios = ['nul']", "did you mean 'null'"),
        ("n = 100\n[[scenarios]]\nbase = 'null'\ncovariates = 3", "covariates: give a table"),
        ("n = 100\n[[scenarios]]\nbase = 'null'\ncovariates.x.mean = 1", "covariates['x']: give"),
    ],
)
def test_a_bad_file_gets_one_line_naming_the_key(text, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(text)
    assert main(["simulate", "study.toml"]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]
