import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import fastgof as fg
from fastgof._cli import main
from fastgof._data import extras
from fastgof._report.assessment_page import assessment_page
from tests import samples

DATA = pd.DataFrame(samples.clinic("small"))
MARKUP = "<script>document.title = 'ran'</script>"


class Contents(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


def batch():
    wards = DATA["ward"].map({0: "<script>", 1: MARKUP, 2: "病棟 & $x$"})
    return fg.assess_batch(DATA.assign(ward=wards), outcome="y", scores="p", by="ward")


RESULTS = {
    "model": lambda: fg.assess(fg.fit(DATA["y"], {MARKUP: DATA["age"]})),
    "batch": batch,
    "study": lambda: fg.simulate(
        {MARKUP: fg.Scenario({"x": "normal(0, 1)"}, truth="4*x")},
        n=[12, 80],
        replications=50,
        rng=1,
    ),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_report_is_self_contained_and_keeps_user_text_as_text(kind):
    html = fg.to_html(RESULTS[kind]())
    page = Contents(html)
    assert "script" not in page.tags
    assert MARKUP in page.texts
    assert "img" in page.tags
    assert all(address.startswith("data:") for address in page.addresses)
    assert html.index('class="conclusion') < html.index("<table") < html.index(">Methods<")
    assert f"Made with fastgof {fg.__version__}." in page.texts


@pytest.mark.parametrize(
    "make",
    [
        lambda: fg.assess(np.zeros(50), np.linspace(0.01, 0.1, 50)),
        lambda: fg.assess(fg.fit([188, 816], [0, 1], trials=[1356, 4019])),
        lambda: fg.assess(fg.fit("y ~ 1", DATA)),
        lambda: fg.assess(fg.fit("y ~ age", DATA, firth=True)),
        lambda: fg.assess_batch(DATA, outcome="y", scores="p", measures=["auc"]),
        lambda: fg.assess_batch(
            DATA.assign(k=np.arange(300) // 2), outcome="y", scores="p", by="k"
        ),
    ],
)
def test_thin_results_still_make_a_report(make):
    assert not re.search(r"\b(nan|None)\b", " ".join(Contents(fg.to_html(make())).texts))


def test_a_report_names_its_columns_but_not_the_people_in_new_data():
    assert "Score p; outcome y." in assessment_page(fg.assess(DATA["y"], DATA["p"])).subtitle
    report = fg.assess(fg.fit("y ~ age", DATA[:150]), DATA[150:].assign(name="Ada"))
    assert "Ada" not in assessment_page(report).subtitle


def test_the_demo_and_its_report(tmp_path, capsys):
    assert main(["demo", "--rows", "30000", "--report", str(tmp_path / "demo.html")]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("29.1207", "27.6766", "30,000 subjects", " ms"))
    assert "30,000" in Contents((tmp_path / "demo.html").read_text("utf-8")).texts


def test_a_missing_extra_is_named_before_any_work(monkeypatch, capsys):
    monkeypatch.setattr(extras, "find_spec", lambda package: None)
    assert main(["demo", "--report", "demo.html"]) == 2
    printed = capsys.readouterr()
    assert "'plot' extra" in printed.err
    assert not printed.out


@pytest.mark.processes
def test_a_browser_shows_a_segment_named_script_as_text(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    fg.to_html(batch(), tmp_path / "report.html")
    quiet = "disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags = [f"--{flag}" for flag in [*quiet.split(), "disable-component-update", "headless"]]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium will not start as root without it
    address = (tmp_path / "report.html").as_uri()
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", address]
    page = Contents(
        subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    )
    assert "<script>" in page.texts
    assert "script" not in page.tags
    assert "ran" not in page.texts
