"""One table, in every container and format, gives one result."""

import datetime
import io
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import fastgof as fg
from fastgof._data.collect import collect_frame
from fastgof._data.files import FileSource
from fastgof._data.files.file import FileOptions
from fastgof._data.frames import frame_source
from fastgof._data.source import Columns
from tests.batch_data import assert_same_table
from tests.sheets import ods_cell, write_ods

WORDS = ["007", "7", "Zürich", "Омск", 'a "b", c', "x;y|z", "=1+1", "O'Neil", "long " * 30 + "end"]
Y, P = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.7, 0.9]


def random_table(seed, size):
    rng = np.random.default_rng(seed)
    p = rng.integers(1, 1024, size) / 1024  # exact in SAS's floats too
    table = pd.DataFrame(
        {
            "word": rng.choice(WORDS, size),
            "code": pd.array(rng.choice([-3, 0, 2, 10], size), "Int64"),
            "day": pd.to_datetime(rng.choice(["2023-12-31", "2024-02-29"], size)).as_unit("us"),
            "y": pd.array((rng.random(size) < p).astype(int), "Int64"),
            "p": p,
        }
    )
    return table.mask(rng.random(table.shape) < 0.06).assign(id=np.arange(size))


def to_ods(table, path):
    rows = [table.columns, *table.itertuples(index=False)]
    write_ods([list(map(ods_cell, row)) for row in rows], path)


def with_readstat(write, **options):
    def save(table, path):
        plain = table.astype(dict.fromkeys(table.select_dtypes("Int64"), float))
        write(
            plain.fillna(dict.fromkeys(table.select_dtypes(["object", "string"]), "")),
            path,
            **options,
        )

    return save


def to_stream(table, path):
    table = pa.table(table)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, max_chunksize=700)


def to_titled_csv(table, path):
    text = table.to_csv(index=False, sep=";", decimal=",", na_rep="#N/A", lineterminator="\r\n")
    path.write_text("Scores, by site\n\n" + text + ";;;\n", encoding="utf-16", newline="")


def one_shot(table):
    table = pa.table(table)
    return pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(7)))


def as_dictionaries(table):
    table = pa.table(table).replace_schema_metadata()
    encoded = {name: table[name].dictionary_encode("encode") for name in table.column_names}
    return pa.table(encoded)


FRAMES = {
    "pandas on Arrow": lambda t: pa.table(t).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas objects": lambda t: t.astype(object),
    "pandas categoricals": lambda t: t.astype("category"),
    "dict of Arrow": lambda t: dict(zip(t.columns, pa.table(t).columns, strict=True)),
    "dict of polars": lambda t: pl.from_pandas(t).to_dict(),
    "dict of lists": lambda t: pa.table(t).to_pydict(),
    "Arrow": pa.table,
    "Arrow reader": one_shot,
    "polars": pl.from_pandas,
    "lazy polars": lambda t: pl.from_pandas(t).lazy(),
    "Dask": lambda t: dd.from_pandas(t, npartitions=3),
}
TYPED_FILES = {
    "a.parquet": lambda t, path: t.to_parquet(path, row_group_size=900),
    "polars.parquet": lambda t, path: pl.from_pandas(t).write_parquet(path),
    "a.feather": pd.DataFrame.to_feather,
    "polars.arrow": lambda t, path: pl.from_pandas(t).write_ipc(path),
    "a.arrows": to_stream,
}
FILES = TYPED_FILES | {
    "a.csv": lambda t, path: t.to_csv(path, index=False),
    "quoted.csv.gz": lambda t, path: t.to_csv(path, index=False, quoting=1),
    "a.tsv": lambda t, path: t.to_csv(path, index=False, sep="\t", na_rep="NULL"),
    "titled.csv": to_titled_csv,
    "a.xlsx": lambda t, path: t.replace("=1+1", " =1+1").to_excel(path, index=False),
    "a.ods": to_ods,
    "a.dta": with_readstat(pyreadstat.write_dta),
    "a.sav": with_readstat(pyreadstat.write_sav, row_compress=True),
    "a.zsav": with_readstat(pyreadstat.write_sav, compress=True),
    "v5.xpt": with_readstat(pyreadstat.write_xport, file_format_version=5),
    "v8.xpt": with_readstat(pyreadstat.write_xport, file_format_version=8),
}
OTHERS = {
    "Arrow dictionaries": as_dictionaries,
    "DuckDB": lambda t: pytest.importorskip("duckdb").connect().from_arrow(pa.table(t)),
}


def put(table, kind, folder):
    if kind in FILES:
        FILES[kind](table, folder / kind)
        return folder / kind
    return (FRAMES | OTHERS)[kind](table)


def batch(source, **options):
    return fg.assess_batch(source, **{"outcome": "y", "scores": "p", "measures": "auc"} | options)


@pytest.mark.parametrize(("seed", "size"), [(1, 12), (2, 2600)])
@pytest.mark.parametrize("kind", [*FRAMES, *OTHERS, *FILES])
def test_one_table_gives_one_result(kind, seed, size, tmp_path, monkeypatch):
    monkeypatch.setattr("fastgof._data.files.statistical._LEAST_WINDOW", 1)
    table, by = random_table(seed, size), ["word", "code", "day"]
    options = {"by": by, "missing": "drop", "measures": ["auc", "brier"]}
    expected = batch(table, **options)
    groups = table.assign(kept=table["y"].notna() & table["p"].notna()).groupby(by, dropna=False)
    assert expected["n"].tolist() == groups["kept"].sum().tolist()
    assert_same_table(batch(put(table, kind, tmp_path), memory_limit="1MB", **options), expected)


TOKYO = pd.Timestamp("2024-01-01", tz="Asia/Tokyo")
KEYS = {
    "long integers": pd.array([2**60, 2**60 + 1, None], "Int64"),
    "unsigned": pd.array([2**63, 2**63 + 1, None], "UInt64"),
    "long decimals": [Decimal(10**25), Decimal(10**25 + 1), None],
    "fine decimals": [Decimal("0.10000000000000000001"), Decimal("0.10000000000000000002"), None],
    "time zone": [TOKYO, TOKYO + pd.Timedelta(hours=1), None],
    "nanoseconds": pd.to_datetime([1, 2, None]),
    "booleans": pd.array([False, True, None], "boolean"),
    "durations": pd.to_timedelta([1, 2, None], "D"),
    "times of day": [datetime.time(9), datetime.time(17, 30), None],
    "intervals": pd.arrays.IntervalArray.from_tuples([(0.5, 1), (1, 2.5), None]),
    "periods": pd.PeriodIndex(["2023-12", "2024-01", None], freq="M"),
    "ordered": pd.Categorical(["low", "high", None], ["unused", "low", "high"], ordered=True),
}
LOSSLESS = ["pandas", "pandas on Arrow", "Arrow", "Arrow reader", "a.parquet", "a.feather"]


@pytest.mark.parametrize("kind", LOSSLESS)
@pytest.mark.parametrize("key", KEYS)
def test_keys_arrive_as_given_and_in_their_order(key, kind, tmp_path):
    keys = pd.Series(KEYS[key])
    table = pd.DataFrame({"y": Y, "p": P, "g": keys.array.take([1, 1, 2, 0, 1, 0])})
    found = batch(table if kind == "pandas" else put(table, kind, tmp_path), by="g")
    assert list(map(str, found["g"][:2])) == list(map(str, keys[:2]))
    assert found["n"].tolist() == [2, 3, 1]
    assert pd.isna(found["g"][2])


@pytest.mark.parametrize("kind", ["polars", "lazy polars", "polars.parquet", "polars.arrow"])
def test_a_polars_enum_keeps_its_order(kind, tmp_path):
    grades = pl.Series(["high", "low"] * 3, dtype=pl.Enum(["low", "high"]))
    frame = pl.DataFrame({"y": Y, "p": P, "g": grades})
    source = frame.lazy() if kind == "lazy polars" else frame
    if "." in kind:
        (frame.write_parquet if "parquet" in kind else frame.write_ipc)(source := tmp_path / kind)
    assert batch(source, by="g")["g"].tolist() == ["low", "high"]


def test_keys_of_mixed_types_stay_apart():
    keys = [0.5, 2**60 + 1, 2**60 + 2]
    assert batch({"y": Y, "p": P, "g": keys * 2}, by="g")["g"].tolist() == keys


def test_a_formula_sees_the_order_of_categories_in_a_file(tmp_path):
    pd.DataFrame({"g": pd.Categorical(["b", "a"], ["b", "a"])}).to_parquet(tmp_path / "a.parquet")
    source = FileSource(tmp_path / "a.parquet", FileOptions(), 1)
    assert collect_frame(source, ["g"], []).frame["g"].cat.categories.tolist() == ["b", "a"]


def test_times_in_text_keep_their_offsets(tmp_path):
    times = ["2024-03-31 00:30:00+01:00", "2024-04-01 00:30:00+02:00"]
    pd.DataFrame({"y": Y, "p": P, "g": times * 3}).to_csv(tmp_path / "a.csv")
    assert [(time.day, time.hour) for time in batch(tmp_path / "a.csv", by="g")["g"]] == [
        (31, 0),
        (1, 0),
    ]


WIDE = [None, *(2**60 + i for i in range(5))]
FINE = [None, *(Decimal("0.5") + Decimal(i) / 10**20 for i in range(5))]
TOO_PRECISE = {
    "list": WIDE,
    "list with floats": [0.5, *WIDE[1:]],
    "masked": np.ma.array([0, *WIDE[1:]], mask=[1, 0, 0, 0, 0, 0]),
    "objects": pd.Series(WIDE, dtype=object),
    "nullable": pd.Series(WIDE, dtype="Int64"),
    "categorical": pd.Series(WIDE, dtype="Int64").astype("category"),
    "polars": pl.Series(WIDE),
    "Arrow": pa.array(WIDE),
    "decimals": FINE,
    "Arrow decimals": pa.array(FINE),
    "polars decimals": pl.Series(FINE),
}
if np.finfo(np.longdouble).eps < 1e-18:
    TOO_PRECISE["long doubles"] = 1 + np.arange(6, dtype=np.longdouble) * 1e-18


@pytest.mark.parametrize("kind", TOO_PRECISE)
def test_scores_that_floats_would_tie_are_refused(kind):
    with pytest.raises(ValueError, match=r"beyond (2\*\*53|the 16 digits)"):
        fg.auc(Y, TOO_PRECISE[kind], missing="drop")
    with pytest.raises(ValueError, match=r"beyond (2\*\*53|the 16 digits)"):
        batch({"y": Y, "p": TOO_PRECISE[kind]}, missing="drop")


@pytest.mark.parametrize("kind", ["a.csv", "quoted.csv.gz", "a.parquet", "a.feather"])
@pytest.mark.parametrize("scale", [1, 10**6])
def test_long_integer_scores_in_a_file_are_refused(kind, scale, tmp_path):
    scores = [None, *(Decimal(scale * 2**60 + i) for i in range(5))]
    with pytest.raises(ValueError, match=r"beyond 2\*\*53"):
        batch(put(pd.DataFrame({"y": Y, "p": scores}), kind, tmp_path), missing="drop")


def test_decimal_scores_are_the_nearest_floats(tmp_path):
    decimals = [Decimal(i) / 10**4 for i in range(10**4)]
    pq.write_table(pa.table({"p": decimals}), tmp_path / "a.parquet")
    found = collect_frame(FileSource(tmp_path / "a.parquet", FileOptions(), 1), ["p"], []).frame
    assert found["p"].tolist() == list(map(float, decimals))


@pytest.mark.parametrize(
    "wrap", [lambda a: a, lambda a: pa.chunked_array([a]), pl.Series, pd.arrays.ArrowExtensionArray]
)
def test_a_null_in_a_dictionary_is_missing(wrap):
    y = wrap(pa.array([None, "no", "yes", "no", "yes", "yes"]).dictionary_encode())
    y = pd.Series(y) if isinstance(y, pd.arrays.ArrowExtensionArray) else y
    assert fg.roc_curve(y, P, event="yes", missing="drop").dropped == 1


@pytest.mark.parametrize(
    ("y", "event", "outcome"),
    [
        (Y, "1", 8 / 9),
        (Y, "0", 1 / 9),
        (np.add(Y, 1.5), "2.5", 8 / 9),
        (np.array(Y, bool), "TRUE", 8 / 9),
        (list(map(str, Y)), "1", 8 / 9),
        (list(map(str, Y)), 1, "1 is not among the labels of y: '0', '1'"),
        (Y, 2, "2 is not among the labels of y: 0, 1"),
        (np.add(Y, 1), None, "y has the labels 1, 2; say which is the event"),
        (list("aababb"), None, "y has the labels 'a', 'b'; say which is the event"),
        (list("aababc"), "b", "y must have two labels but has 3"),
        (Y, [1], "must be one label"),
    ],
)
def test_a_call_and_a_batch_read_an_outcome_alike(y, event, outcome):
    calls = (
        lambda: fg.auc(y, P, event=event),
        lambda: batch({"y": y, "p": P}, event=event)["auc"][0],
    )
    for call in calls:
        if isinstance(outcome, str):
            with pytest.raises(ValueError, match=outcome) as caught:
                call()
            assert caught.value.option in ("event", "trials")
        else:
            assert call() == pytest.approx(outcome)


def counts(size):
    sites = [f"s{i}" for i in range(size)]
    return pd.DataFrame({"y": 10, "t": 50, "p": np.linspace(0.1, 0.3, size), "site": sites})


@pytest.mark.parametrize("kind", ["Arrow", "polars", "pandas objects", *FILES])
@pytest.mark.parametrize("position", [0, 1300])
def test_a_row_of_totals_is_refused(kind, position, tmp_path):
    table = counts(1300)
    total = pd.DataFrame({"y": [13_000], "t": 65_000, "p": 0.2, "site": "Total"})
    table = pd.concat([table[:position], total, table[position:]], ignore_index=True)
    with pytest.raises(ValueError, match="is a row of totals") as caught:
        batch(put(table, kind, tmp_path), trials="t", memory_limit="1MB")
    assert caught.value.row == position


def test_a_stream_is_read_once_and_its_totals_are_seen_in_its_keys():
    table = counts(4)
    table.loc[4] = [40, 200, 0.2, "Total"]
    with pytest.raises(ValueError, match="row 4 of the frame is a row of totals"):
        batch(one_shot(table), trials="t", by="site")
    with pytest.raises(ValueError, match="reads its source twice"):
        collect_frame(frame_source(one_shot(table)), ["site"], [])


@pytest.mark.parametrize("kind", ["a.parquet", "a.feather", "a.arrows", "a.csv"])
def test_numbers_that_are_kept_do_not_hold_on_to_long_keys(kind, tmp_path):
    path = put(counts(2000).assign(site="x" * 5000), kind, tmp_path)
    chunks = FileSource(path, FileOptions(), 1).read(Columns(("p",), ("site",)), 500)
    kept = [chunk.numbers["p"] for chunk in chunks]
    before, size = pa.total_allocated_bytes(), sum(map(len, kept))
    del kept
    assert size == 2000
    assert before - pa.total_allocated_bytes() < 10**6  # the keys take ten times that


def test_margins_in_an_index_are_totals_but_a_large_control_group_is_not():
    table = counts(4).set_index("site")
    table.loc["control"] = [40, 200, 0.2]
    assert batch(table, trials="t")["n"][0] == 400
    with pytest.raises(ValueError, match="index 'All' of the frame is a row of totals"):
        batch(table.rename({"control": "All"}), trials="t")


@pytest.mark.parametrize("kind", ["a.csv", "quoted.csv.gz", "a.parquet", "a.xlsx"])
def test_standard_input(kind, tmp_path, monkeypatch):
    table = random_table(3, 40)
    piped = io.BytesIO(put(table, kind, tmp_path).read_bytes())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))
    assert_same_table(
        batch("-", by="word", missing="drop"), batch(table, by="word", missing="drop")
    )
    piped.seek(0)
    with pytest.raises(ValueError, match=r"missing at (line|row) \d+ of .*standard input"):
        batch("-")
