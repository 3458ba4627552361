"""What is written, where, and what is never written over."""

import csv
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fastgof as fg
from fastgof._cli import main
from fastgof._cli.output import explain, render
from fastgof._errors import InputError, Option, Row

ROWS = "y,p,g\n0,0.1,a\n1,0.4,a\n0,0.5,b\n1,0.8,b\n,0.3,b\n"
FLAGS = ["--outcome", "y", "--score", "p", "--measures", "auc", "--missing", "drop"]
STUDY = 'n = 100\nreplications = 10\nscenarios = [{covariates = {x = "normal(0, 1)"}, truth = "x"}]'


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(fg.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(ROWS)


@pytest.mark.parametrize("make", [os.rename, os.symlink, os.link])
@pytest.mark.parametrize("source", ["a.html", "a.*"])
def test_a_report_never_replaces_an_input(make, source, capsys):
    make("a.csv", "a.html")
    assert main(["assess", source, *FLAGS, "--report", "a.html"]) == 2
    out, err = capsys.readouterr()
    assert (out, Path("a.html").read_text()) == ("", ROWS)
    assert "would replace a.html" in err


def test_to_html_replaces_only_a_page_or_an_empty_file():
    table = fg.assess_batch("a.csv", outcome="y", scores="p", measures="auc", missing="drop")
    with pytest.raises(ValueError, match="not a web page"):
        fg.to_html(table, "a.csv")
    assert Path("a.csv").read_text() == ROWS
    for old in ("", "<!DOCTYPE html>\nold"):
        Path("a.html").write_text(old)
        assert fg.to_html(table, "a.html") == Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "flags", ["--report s.html", "--checkpoint s.html", "--checkpoint c.html --report ./c.html"]
)
def test_a_study_and_its_checkpoint_are_not_written_over(flags, capsys):
    Path("s.html").write_text(STUDY)
    assert main(["simulate", "s.html", *flags.split()]) == 2
    assert re.search("another file|the same file", capsys.readouterr().err)
    assert (Path("s.html").read_text(), Path("c.html").exists()) == (STUDY, False)


def test_a_report_is_written_though_nobody_reads_the_output():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fastgof", "assess", "a.csv", *FLAGS, "--report", "a.html"]
    status = subprocess.run(command, stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert status == 141
    assert Path("a.html").read_text(encoding="utf-8").rstrip().endswith("</html>")


def test_a_report_is_written_with_no_output_streams_at_all(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    assert main(["assess", "a.csv", *FLAGS, "--report", "a.html"]) == 0
    assert Path("a.html").stat().st_size


def test_the_result_is_printed_though_the_report_fails(capsys):
    os.symlink("gone/a.html", "a.html")
    assert main(["assess", "a.csv", *FLAGS, "--report", "a.html"]) == 2
    assert "auc" in capsys.readouterr().out


def test_csv_keeps_line_breaks_inside_their_cells():
    labels = ["a\rb", "a\nb", "a\r\n", "a\r=1+1", 'a"b,']
    text = render(pd.DataFrame({"x\ry": labels}), "csv")
    assert list(csv.reader(io.StringIO(text, newline=""))) == [[x] for x in ["x\ry", *labels]]


@pytest.mark.parametrize(
    ("option", "spelt"),
    [
        (Option("missing", "drop"), "--missing drop"),
        (Option("memory_limit"), "--memory-limit"),
        (Option("firth", True), "--firth"),
        (Option("delimiter", ";"), "--delimiter ';'"),
        (Option("scores", ["a", "b"]), "--score a b"),
        (Option("rng", 0), "rng=0"),
    ],
)
def test_options_become_flags_and_the_users_text_does_not(option, spelt):
    error = InputError("'a missing=b' in ", Row(3), "; pass ", option)
    arguments = {"missing", "memory_limit", "firth", "delimiter", "score"}
    assert explain(error, arguments) == f"'a missing=b' in row 3; pass {spelt}"
