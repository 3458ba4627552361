from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastgof as fg
from fastgof._data.checked_rows import read_rows

Y, P = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.7, 0.9]
TEXT = ["no", "no", "yes", "no", "yes", "yes"]


def read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "read-only": read_only,
    "strided": lambda values: np.repeat(values, 2)[::2],
    "one column": lambda values: np.array(values)[:, None],
    "objects": lambda values: np.array(values, object),
    "pandas": pd.Series,
    "pandas nullable": lambda values: pd.Series(values).convert_dtypes(),
    "pandas on Arrow": lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categorical": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "Arrow": pa.array,
    "Arrow in chunks": lambda values: pa.chunked_array([values[:2], values[2:]]),
}
NULLABLE = {name: make for name, make in CONTAINERS.items() if name not in ("strided", "read-only")}


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(make):
    assert fg.auc(make(Y), make(P), frequencies=make([1, 1, 3, 1, 1, 1])) == pytest.approx(0.8)
    assert fg.auc(make([bool(y) for y in Y]), make(P)) == pytest.approx(8 / 9)
    assert fg.auc(make(TEXT), make(P), event="yes") == pytest.approx(8 / 9)
    assert fg.auc(make(Y), make(P), event=0) == pytest.approx(1 / 9)
    assert fg.fit(make(Y), [1, 2, 3, 4, 5, 6]).coef[1] == pytest.approx(1.21403, abs=1e-5)


@pytest.mark.parametrize("make", NULLABLE.values(), ids=NULLABLE)
def test_missing_values(make):
    def first_missing(values):
        return make([None, *values[1:]])

    for y, p, options in [
        (Y, first_missing(P), {}),
        (first_missing(Y), P, {}),
        (first_missing([bool(y) for y in Y]), P, {}),
        (first_missing(TEXT), P, {"event": "yes"}),
        (Y, P, {"frequencies": first_missing([1] * 6)}),
        (Y, P, {"trials": first_missing([1] * 6)}),
    ]:
        with pytest.raises(ValueError, match=r'first in row 0.*missing="drop"'):
            fg.auc(y, p, **options)
        curve = fg.roc_curve(y, p, missing="drop", **options)
        assert (curve.auc, curve.dropped) == (pytest.approx(5 / 6), 1)


@pytest.mark.parametrize("dtype", [*"bBhHiIlQefdg", ">i4", ">f8", ">f4"])
def test_dtypes(dtype):
    assert fg.auc(np.array(Y, dtype), np.array([1, 2, 3, 4, 7, 9], dtype)) == pytest.approx(8 / 9)


def test_masked_arrays_and_decimals():
    masked = np.ma.array(P, mask=[1, 0, 0, 0, 0, 0])
    assert fg.auc(Y, masked, missing="drop") == pytest.approx(5 / 6)
    assert fg.auc(Y, [Decimal(str(p)) for p in P]) == pytest.approx(8 / 9)


@pytest.mark.parametrize("make", [np.array, pd.Series, pl.Series, pa.array])
def test_float_scores_are_not_copied(make):
    p = make(P)
    assert np.shares_memory(read_rows(Y, {"p": p})[0].scores, np.asarray(p))


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (np.add(Y, 1), P, {}, "labels 1, 2; say which is the event"),
        (np.array([-1, 1] * 3, np.int8), P, {}, "labels -1, 1"),
        (TEXT, P, {}, "labels 'no', 'yes'"),
        (pd.Series(TEXT), P, {"event": "Yes"}, "'Yes' is not among the labels"),
        (pl.Series([*TEXT[:5], "maybe"]), P, {"event": "yes"}, "has 3"),
        ([0, 0, 1, 0, 1, 2], P, {}, "has 3: 0, 1, 2"),
        ([0, 0, 1, 0, 1, 2], P, {"event": 1}, "has 3"),
        (P, Y, {}, "swapped"),
        (Y, P[:5], {}, "y has 6 rows but score has 5"),
        (pd.Series(Y), pd.Series(P)[::-1], {}, "different pandas indexes"),
        ([], [], {}, "y is empty"),
        (Y, None, {}, "score is needed"),
        (Y, 0.5, {}, "must be a column"),
        (Y, np.c_[P, P], {}, r"take \[:, 1\]"),
        (Y, list(map(str, P)), {}, "text"),
        (Y, np.array(P) * 1j, {}, "real numbers"),
        (Y, 2**60 + np.arange(6), {}, r"beyond 2\*\*53"),
        (Y, P, {"frequencies": [1, 1, -3, 1, 1, 1]}, "row 2 is -3"),
        (Y, P, {"frequencies": [1, 1, np.inf, 1, 1, 1]}, "must be finite"),
        (Y, P, {"frequencies": [0] * 6}, "no subjects"),
        (Y, P, {"frequencies": [1e300] * 6}, "the limit is"),
        (Y, P, {"trials": [1, 1, 0, 1, 1, 1]}, "row 2 has 1 in 0"),
        (Y, P, {"trials": [1] * 6, "event": 1}, "does not go with trials"),
        (Y, P, {"missing": "ignore"}, "missing must be one of"),
        (Y, [np.nan] * 6, {"missing": "drop"}, "no rows are left"),
    ],
)
def test_bad_input_names_its_cause(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        fg.auc(y, p, **options)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize(
    "make",
    [
        *(lambda v, kind=kind: pd.Series(v, dtype=kind) for kind in (None, object, "category")),
        *(
            lambda v, kind=kind: pd.Series(v, dtype=f"string[{kind}]")
            for kind in ("python", "pyarrow")
        ),
        *(lambda v, kind=kind: pl.Series(v, dtype=kind) for kind in (pl.String, pl.Categorical)),
        lambda v: pa.chunked_array([v[:70], v[70:]]),
        lambda v: np.array(v, object if None in v else str),
    ],
)
def test_every_row_of_text_is_read(make):
    rng = np.random.default_rng(0)
    y, p = rng.random(400) < 0.4, rng.random(400)
    text = np.where(y, "yes", "no").tolist()
    assert fg.auc(make(text), p, event="yes") == fg.auc(y, p)
    assert fg.auc(make([None, *text[1:]]), p, event="yes", missing="drop") == fg.auc(y[1:], p[1:])
    with pytest.raises(ValueError, match="two labels but has 3"):
        fg.auc(make([*text[:-1], "yes?"]), p, event="yes")
    with pytest.raises(ValueError, match="not among the labels"):
        fg.auc(make(text), p, event="maybe")


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2024-01-01", periods=2, tz="Europe/Oslo"),
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.interval_range(0, 2),
    ],
    ids=["zoned", "periods", "intervals"],
)
def test_labels_of_pandas_own_types_raise_no_warning(labels):
    y = pd.Series(labels[[0, 1, 0, 1]])
    assert fg.auc(y, [0.1, 0.2, 0.3, 0.4], event=labels[1]) == 0.75
