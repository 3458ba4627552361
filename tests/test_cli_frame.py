"""What every command shares: formats, errors, help."""

import csv
import json
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastgof import _cli
from fastgof._cli.output import render


class Result:
    def to_dict(self):
        return {"p": np.float64("nan"), "c": np.inf, "sizes": np.array([3, 4]), "n": np.int64(7)}


@pytest.fixture
def command(monkeypatch):
    module = types.ModuleType("fastgof._cli.trial", "Try the frame.")
    module.add_arguments = lambda parser: None
    module.run = lambda args: Result()
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(_cli, "COMMANDS", ["trial"])
    return module


def test_json_is_strict(command, capsys):
    assert _cli.main(["trial", "--format", "json"]) == 0
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert printed == {"p": None, "c": "Infinity", "sizes": [3, 4], "n": 7}


def test_csv_of_a_result_without_a_table_lists_its_values():
    lines = ["name,value", "p,", "c,Infinity", "sizes.0,3", "sizes.1,4", "n,7"]
    assert render(Result(), "csv").splitlines() == lines


def test_labels_do_not_become_spreadsheet_formulas():
    labels = ["=1+1", "+cmd", "-a", "@x", " =2", "-1", "007", None]
    table = pd.DataFrame({"=site": labels, "z": -1.5})
    header, *rows = csv.reader(render(table, "csv").splitlines())
    assert header == ["'=site", "z"]
    assert [row[0] for row in rows] == ["'=1+1", "'+cmd", "'-a", "'@x", "' =2", "-1", "007", ""]
    assert {row[1] for row in rows} == {"-1.5"}


def test_bad_input_is_one_line_and_status_2(command, capsys):
    def run(args):
        raise ValueError("no column 'x';\n  try 'y'")

    command.run = run
    assert _cli.main(["trial"]) == 2
    assert capsys.readouterr() == ("", "fastgof: error: no column 'x'; try 'y'\n")


def test_a_bad_flag_is_one_line_and_status_2(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        _cli.main(["trial", "--format", "xml"])
    assert capsys.readouterr().err.count("\n") == 1


def test_a_report_never_replaces_a_data_file(command, capsys, tmp_path):
    data = tmp_path / "scores.csv"
    data.write_text("y,p")
    assert _cli.main(["trial", "--report", str(data)]) == 2
    assert "must end in .html" in capsys.readouterr().err
    assert data.read_text() == "y,p"


def test_compilation_is_announced_once(command, capsys):
    import numba

    command.run = lambda args: numba.njit(lambda: 1)() + numba.njit(lambda: 2)()
    assert _cli.main(["trial"]) == 0
    out, err = capsys.readouterr()
    assert (out, err.count("compiling")) == ("3\n", 1)


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from fastgof._cli import main; main([]);"
        "assert not {'numba', 'numpy', 'pandas'} & set(sys.modules)"
    )
    root = Path(_cli.__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert done.returncode == 0, done.stderr
    assert "examples:" in done.stdout


@pytest.mark.parametrize("what", ["--outcome y --score p", "--formula y~p"])
def test_a_plain_assessment_loads_no_library_that_it_has_no_use_for(what, save):
    path = save("y,p\n" + "0,0.2\n1,0.2\n0,0.4\n1,0.7\n0,0.7\n1,0.7\n" * 300)
    script = (
        "import sys; from fastgof._cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'formulaic', 'narwhals', 'pyarrow.parquet'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "assess", path, *what.split()]
    done = subprocess.run(command, capture_output=True, cwd=Path(_cli.__file__).parents[2])
    assert done.returncode == 0, done.stderr
