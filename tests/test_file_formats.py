"""Files that are not delimited text: columnar formats, workbooks and statistical packages."""

import gzip
import re
import zipfile
from contextlib import nullcontext

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from fastgof._batch.score_or_model import fit_formula, read_scored
from fastgof._data.files import FileSource
from fastgof._data.files.file import FileOptions
from tests.sheets import ods_cell, write_ods
from tests.test_files import CLEAN, ROWS, assess, read


def test_folders_of_a_parquet_dataset_are_columns(tmp_path):
    ROWS.to_parquet(tmp_path / "set", partition_cols=["site"])
    (tmp_path / "set" / "_SUCCESS").touch()
    found = read(tmp_path / "set").sort_values("score", ignore_index=True)
    pd.testing.assert_frame_equal(found, ROWS.sort_values("score", ignore_index=True))


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta", "xpt"])
def test_other_formats_give_the_same_rows(tmp_path, suffix):
    path, rows = tmp_path / f"scores.{suffix}", ROWS.replace("Zürich", "Basel")
    if suffix == "xpt":
        pyreadstat.write_xport(rows, path, file_format_version=5)
    elif suffix == "dta":
        rows.astype({"site": "category"}).to_stata(path, write_index=False)
    elif suffix == "xlsx":
        rows.to_excel(path, startrow=2, startcol=1, index=False)
    else:
        rows.to_parquet(path)
    pd.testing.assert_frame_equal(read(path).astype({"site": str}), rows, rtol=1e-14, atol=0)


def test_a_workbook_is_read_from_the_one_sheet_that_has_the_columns(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"died": ["1 if so"]}).to_excel(book, sheet_name="Notes")
        ROWS.to_excel(book, sheet_name="May")
    pd.testing.assert_frame_equal(read(path), ROWS)
    assert fit_formula(FileSource(path, FileOptions(), 1), "died ~ score", firth=True).n == 4
    with pd.ExcelWriter(path, mode="a") as book:
        ROWS[:2].to_excel(book, sheet_name="June")
    with pytest.raises(ValueError, match=r"'May', 'June' .* sheet="):
        read(path)
    assert len(read(path, sheet="june")) == 2


def test_a_merged_cell_labels_each_of_its_rows(tmp_path):
    ordered = ROWS.sort_values("site", ignore_index=True)
    ordered.set_index(["site", "died"]).to_excel(tmp_path / "merged.xlsx")
    pd.testing.assert_frame_equal(read(tmp_path / "merged.xlsx"), ordered)


@pytest.mark.parametrize("name", ["a.rds", "a.RData", "a.csv.xz", "a.json"])
def test_a_format_that_is_not_read_is_named(save, name):
    with pytest.raises(ValueError, match=r"is an? .*, which fastgof does not read"):
        read(save(gzip.compress(b"X\n\0\0\0\3"), name))


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_a_stored_column_is_not_mistaken_for_another(tmp_path, suffix):
    path = tmp_path / "Score=0.5" / "ward=a%2Fb" / f"a.{suffix}"
    path.parent.mkdir(parents=True)
    getattr(ROWS.assign(SCORE=0.9)[["SCORE", *ROWS]], f"to_{suffix}")(path)
    pd.testing.assert_frame_equal(read(path, labels=["site", "ward"]), ROWS.assign(ward="a/b"))
    assert read(path, [], ["ward"])["ward"].tolist() == ["a/b"] * 4


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(tmp_path, suffix):
    path, write = tmp_path / f"a.{suffix}", getattr(pyreadstat, f"write_{suffix}")
    rows = pd.DataFrame({"died": [1, 2] * 6, "score": [0.2, 0.6] * 6, "g": np.arange(12) // 2})
    words = {0: "North", 1: "North", 2: "NA", 4: "3", 5: "north"}
    write(rows, path, variable_value_labels={"g": words, "died": {1: "Alive", 2: "Dead"}})
    shown = ["North (0)", "North (1)", "NA", "3 (no label)", "3", "north"]
    for event in (2, "2", "Dead", "dead"):
        table = assess(path, by="g", event=event)
        assert (table["g"].tolist(), table["auc"].tolist()) == (shown, [1] * 6)
        source = FileSource(path, FileOptions(), 1)
        assert read_scored(source, "died", "score", event=event).rows.y.tolist() == [0, 1] * 6


@pytest.mark.parametrize(
    ("suffix", "word", "encoding", "named"),
    [
        ("xpt", "Zürich", "cp1252", None),
        ("xpt", "Zürich", "utf-8", None),
        *((suffix, "Омск", "cp1251", "windows-1251") for suffix in ("xpt", "dta", "sav")),
    ],
)
def test_encodings_of_statistical_files(tmp_path, suffix, word, encoding, named):
    path, stored = tmp_path / f"a.{suffix}", word.encode(encoding)
    write = getattr(pyreadstat, f"write_{suffix}".replace("xpt", "xport"))
    write(ROWS.assign(site="q" * len(stored)), path)
    path.write_bytes(path.read_bytes().replace(b"q" * len(stored), stored))
    assert read(path, encoding=named)["site"].tolist() == [word] * 4


@pytest.mark.parametrize("suffix", ["xpt", "dta", "sav", "sas7bdat"])
def test_a_damaged_statistical_file_is_refused(save, suffix):
    with pytest.raises(ValueError, match=r"cannot read .* as S"):
        read(save(CLEAN, f"a.{suffix}"))


def test_a_transport_file_that_is_cut_short_is_refused(tmp_path, save):
    pyreadstat.write_xport(ROWS, tmp_path / "a.xpt")
    with pytest.raises(ValueError, match="cut short"):
        read(save((tmp_path / "a.xpt").read_bytes()[:-90], "b.xpt"))


def write_sheet(path, rows, merges=()):
    """`merges` holds the first row and column of each, from 0, and its height and width."""
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for top, left, height, width in merges:
            book.active.merge_cells(None, top + 1, left + 1, top + height, left + width)
        return book.save(path)
    cells = [list(map(ods_cell, row)) for row in rows]
    for top, left, height, width in merges:
        spans = f'table:number-rows-spanned="{height}" table:number-columns-spanned="{width}"'
        for i, j in np.ndindex(height, width):
            cells[top + i][left + j] = "<table:covered-table-cell/>"
        cells[top][left] = ods_cell(rows[top][left], spans)
    formula = ods_cell(None, 'table:formula="of:=1+1"')
    return write_ods([[formula if "=1+1" in cell else cell for cell in row] for row in cells], path)


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_merged_headers_and_cells(tmp_path, suffix):
    rows = [
        ["site", "died", "score", None],
        [None, None, "old", "new"],
        ["A", 0, 0.1, 0.2],
        [None, 1, 0.5, None],
    ]
    merges = [(0, 0, 2, 1), (0, 1, 2, 1), (0, 2, 1, 2), (2, 0, 2, 1), (3, 2, 1, 2)]
    write_sheet(path := tmp_path / f"a.{suffix}", rows, merges)
    found = read(path, ["died", "new"]).to_dict("list")
    assert found == {"died": [0, 1], "new": [0.2, 0.5], "site": ["A", "A"]}
    write_sheet(path, [rows[0], *rows[2:]], [(0, 2, 1, 2)])
    with pytest.raises(ValueError, match=r"columns 3 and 4 .* named 'score'"):
        read(path)


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_formula_with_no_stored_value_is_refused_where_it_matters(tmp_path, suffix):
    rows = [["died", "score", "site"], [0, 0.1, "A"], [1, 0.2, "=1+1"]]
    write_sheet(path := tmp_path / f"a.{suffix}", rows)
    assert len(read(path, labels=[])) == 2
    with pytest.raises(ValueError, match=r"row 3 of .* no stored value in column 'site'"):
        read(path)


@pytest.mark.parametrize("stored", [0, 2])
def test_a_placeholder_is_no_stored_value(tmp_path, stored):
    write_sheet(tmp_path / "a.xlsx", [["died", "score"], [0, "=1+1"]])
    path, value = tmp_path / "b.xlsx", f"</f><v>{stored}</v>".encode()
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", value, old.read(name)))
    with nullcontext() if stored else pytest.raises(ValueError, match="no stored value"):
        assert read(path, labels=[])["score"].tolist() == [2]
