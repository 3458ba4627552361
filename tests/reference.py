"""Real data sets with R's results on them, from a folder beside the checkout, if any."""

import functools
import json
from pathlib import Path

import pandas as pd
import pytest

import fastgof as fg

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "reference"
CASES = [
    "asah",
    "burn1000",
    "glow_categorical",
    "glow_full",
    "glow_interaction",
    "glow_offset_weights",
    "icu",
    "lowbwt",
    "menarche",
    "smoking",
]


def path(relative):
    if not FOLDER.is_dir():
        pytest.skip("the reference data (../shared/reference) is not beside this checkout")
    return FOLDER / relative


def data(name):
    return pd.read_csv(path(f"data/{name}.csv"))


@functools.cache
def case(name):
    return json.loads(path(f"cases/{name}.json").read_text())


def model(name, formula="formula", **options):
    spec = case(name)["model"]
    columns = {"trials": spec["trials"], "frequencies": spec["weights"], "offset": spec["offset"]}
    return fg.fit(spec[formula], pd.read_csv(path(case(name)["data"])), **columns, **options)


def lbw():
    return fg.fit("low ~ age + lwt + C(race) + smoke + ptl + ht + ui", data("lbw_stata"))


def uis():
    table = data("uis").eval("F1 = 10 / (NDRGTX + 1)").eval("F2 = -F1 * log(F1)")
    # The file's labels are reversed: the book's 147 drug-free subjects are the "no" rows.
    return fg.fit("DFREE ~ AGE * F1 + F2 + IVHX + TREAT + RACE * SITE", table, event="no")
