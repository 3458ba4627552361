"""Files as people save them give the clean file's rows, or a message that names the cause."""

import csv
import gzip
import io
import pickle
import re
import zipfile
from contextlib import nullcontext

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import fastgof as fg
from fastgof._batch.score_or_model import fit_formula, read_scored
from fastgof._data.collect import collect_frame
from fastgof._data.files import FileSource
from fastgof._data.files.file import FileOptions
from fastgof._data.keys import as_array, combine
from fastgof._data.numbering import Numbering
from fastgof._data.source import Columns, Labels
from tests.sheets import ods_cell, write_ods

CLEAN = "site,died,score\n007,0,0.125\nZürich,1,0.507\n007,1,0.75\nBern,0,0.25\n"
ROWS = pd.DataFrame(
    {
        "died": [0.0, 1, 1, 0],
        "score": [0.125, 0.507, 0.75, 0.25],
        "site": ["007", "Zürich", "007", "Bern"],
    }
)


def read(source, numbers=("died", "score"), labels=("site",), **options):
    return collect_frame(FileSource(source, FileOptions(**options), 2), numbers, labels)[0]


@pytest.fixture
def save(tmp_path):
    def save(content, name="scores.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'site,died,score\n007,0,"0,125"\nZürich,1,"0,507"\n007,1,"0,75"\nBern,0,"0,25"',  # noqa: E501
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "title": 'Who died, by score\n\n"Exported" today;,,\n' + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("Bern", "\n   \nBern") + "\n\n",
    "bare delimiters": CLEAN + ",,\n , ,\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "header case and spaces": CLEAN.replace("site,died,score", " Site , DIED,Score\u00a0"),
    "spaces around values": CLEAN.replace(",", " , "),
    "padded quotes": "".join(f'  "{line}'.replace(",", '",', 1) for line in CLEAN.splitlines(True)),
    "booleans": CLEAN.replace(",0,", ",FALSE,").replace(",1,", ",True,"),
    "percentages": "site,died,score\n007,0,12.5%\nZürich,1,50.7 %\n007,1,75%\nBern,0,25%\n",
}


@pytest.mark.parametrize("kind", SAME)
def test_a_saved_file_gives_the_clean_rows(save, kind):
    pd.testing.assert_frame_equal(read(save(SAME[kind])), ROWS, check_exact=True)


REFUSED = {
    CLEAN + "Bern,0,0.5,9\n": "line 6 .* has 4 fields, but the header has 3",
    'site,died,score\n"1","Bern",0,NA\n': "line 2 .* row names",
    CLEAN + "Bern,0": "line 6 .* has 2 fields",
    "Title\n\n" + CLEAN.replace("Bern", '"Be\nrn"') + "x\n": "line 9 .* has 1 field,",
    CLEAN.replace("Zürich", '"Zürich'): "line 3 .* quotation mark",
    CLEAN.replace("\n", ",x\n").replace("x", '"note', 1): "line 1 .* quotation mark",
    CLEAN.replace("0.75", "about 0.75"): "line 4 .* 'about 0.75' in column 'score' is not a number",
    CLEAN.replace("0.75", "#DIV/0!"): "line 4 .* is not a number",
    CLEAN + "Total,2,1.632\n": "line 6 .* row of totals",
    "Bern,0,0.5\n" + CLEAN: "line 1 .* above the header",
    "site;died;score\na;0;1,234\n": "line 2 .* decimal mark or a thousands mark",
    "site;died;score\na;0;1.234\n": "line 2 .* decimal mark or a thousands mark",
    CLEAN.replace("score", "scores"): "no column 'score'; did you mean 'scores'",
    "site,died,Score,SCORE\na,0,1,2\n": "columns 3 and 4 .* named 'score'",
    "site,died,score\n": "no rows",
    "\n": "is empty",
    gzip.compress(CLEAN.encode(), mtime=0)[:-9]: "cut short",
    b"PAR1 and no more": "cannot read .* as Parquet",
    b"PK\x03\x04 and no more": "cannot read .* as a workbook",
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.items(), ids=list(REFUSED.values()))
def test_a_faulty_file_is_refused_with_its_cause(save, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(save(content))


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1.234", "0,5", "1.234.567,5", "1 250"], {}, [1234, 0.5, 1234567.5, 1250]),
        (["1,234", "0.5", "1.234", "\u22121e3"], {}, [1234, 0.5, 1.234, -1000]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["NA", ".", "", " n/a", "NaN", "#N/A", "1"], {}, [np.nan] * 6 + [1]),
    ],
)
def test_numbers_as_typed(save, cells, options, values):
    path = save("id;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    np.testing.assert_array_equal(read(path, ["x"], ["id"], **options)["x"], values)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["007", "7", "NA"], ["007", "7", None]),
        (["10", "2", ".", "NA", ""], [10, 2, None, None, None]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1.5", "2"], [1.5, 2.0]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["North", " north", "North ", "NORTH"], ["North"] * 4),
        (["EU", "NA", ""], ["EU", "NA", None]),
    ],
)
def test_labels_as_typed(save, cells, labels):
    column = read(save("id,x\n" + "".join(f"{cell},1\n" for cell in cells)), ["x"], ["id"])["id"]
    assert column.astype(object).where(column.notna(), None).tolist() == labels


def test_a_late_fraction_is_not_rounded(save):
    path = save("died,score\n" + "0,1\n" * 50_000 + "1,0.6\n")
    assert read(path, labels=[])["score"].iloc[-1] == 0.6


def test_no_row_is_lost_or_repeated_when_a_late_line_needs_tidying(save):
    lines = [f"{i},{i}\n" for i in range(300_000)]
    lines.insert(290_000, "  \n")
    table = FileSource(save("a,b\n" + "".join(lines)), FileOptions(), 1)
    table_rows = list(table.read(Columns(("a",)), 4096))
    joined = np.concatenate([chunk.numbers["a"] for chunk in table_rows])
    np.testing.assert_array_equal(joined, np.arange(300_000))
    assert table_rows[-1].row(table_rows[-1].size - 1).place.startswith("line 300002 ")


def test_a_row_is_kept_when_only_the_columns_read_are_empty(save):
    assert len(read(save("died,score,note\n,,seen\n1,0.5,\n"), labels=[])) == 2


def test_names_and_paths_are_only_text(save):
    save(CLEAN.replace("0.125", "0.9"), "it's 1.csv")
    name = 'x\'); DROP TABLE "t" --?'
    path = save(CLEAN.replace("score", name), "it's [1].csv")
    assert read(path, [name], [])[name].tolist() == ROWS["score"].tolist()
    ROWS.rename(columns={"score": name}).to_parquet(path)
    assert read(path, [name], [])[name].tolist() == ROWS["score"].tolist()


def test_each_file_of_a_glob_has_its_own_dialect(save, tmp_path):
    save("site,died,score\n007,0,0.125\nZürich,1,0.507\n", "a.csv")
    save("SCORE;site;died\n0,75;007;1\n0,25;Bern;0\n", "b.csv")
    pd.testing.assert_frame_equal(read(tmp_path / "*.csv"), ROWS)
    save("site,died\nBern,0\n", "c.csv")
    with pytest.raises(ValueError, match=r"c\.csv has no column 'score'"):
        read(tmp_path / "*.csv")


def test_folders_of_a_parquet_dataset_are_columns(tmp_path):
    ROWS.to_parquet(tmp_path / "set", partition_cols=["site"])
    (tmp_path / "set" / "_SUCCESS").touch()
    found = read(tmp_path / "set").sort_values("score", ignore_index=True)
    pd.testing.assert_frame_equal(found, ROWS.sort_values("score", ignore_index=True))


def test_another_encoding_can_be_named(save):
    path = save(CLEAN.replace("Zürich", "Омск").encode("cp1251"))
    assert read(path, encoding="cp1251")["site"][1] == "Омск"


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


def test_a_column_of_words_becomes_labels(save):
    assert read(save(CLEAN.replace("007", "Chur")), ["site", "died"], [])["site"][0] == "Chur"


def test_an_address_is_not_fetched():
    with pytest.raises(ValueError, match="only local files"):
        read("file:///scores.csv")


def assess(source, **options):
    return fg.assess_batch(source, outcome="died", scores="score", measures="auc", **options)


def test_blocks_mean_what_the_csv_module_says(save):
    """Regular and irregular blocks of a few lines each, some cut inside a quoted field."""
    rng = np.random.default_rng(0)
    notes = ["", "plain", '"a, b"', '"two\nlines"', '"say ""hi"""', '5" pipe', '  "padded, too"']
    for share in (0.02, 0.5):
        chosen = np.where(rng.random(600) < share, rng.choice(notes, 600), "plain")
        extras = np.where(rng.random(600) < share, rng.choice(["\n", ",,\n", " \n"], 600), "")
        text = "".join(f"{i},{i / 8},{chosen[i]}\n{extras[i]}" for i in range(600))
        source = FileSource(save("a,b,note\n" + text), FileOptions(), 2)
        chunks = list(source.read(Columns(("a",), ("note",)), 9))
        assert np.concatenate([chunk.numbers["a"] for chunk in chunks]).tolist() == list(range(600))
        found = [text for chunk in chunks for text in as_array(chunk.labels["note"])]
        assert found == [
            next(csv.reader([f"{note},"], skipinitialspace=True))[0] for note in chosen
        ]
        for chunk in chunks[::7]:
            line = ("\n" + text).partition(f"\n{chunk.start},")[0].count("\n") + 2
            assert chunk.row(0).place.startswith(f"line {line} ")


def test_a_stray_quotation_mark_in_an_unused_column_swallows_no_rows(save):
    with pytest.raises(ValueError, match=r"line 2 .* quotation mark"):
        read(save('died,score,note\n0,0.1,"a\n1,0.2,b\n1,0.3,"c"\n'), labels=[])


def test_total_can_be_a_label(save):
    assert len(read(save(CLEAN.replace("Zürich", "Total").replace("Bern", "total")))) == 4


def test_a_late_row_of_totals_is_named(save):
    path = save("died,score,site\n" + "0,0.1,a\n1,0.7,b\n" * 3000 + "3000,0.4,TOTAL:\n\n")
    with pytest.raises(ValueError, match=r"line 6002 .* row of totals"):
        assess(path, memory_limit="1MB")


def test_errors_carry_the_row_and_the_option(save):
    lines = "died,score\n\n" + "0,0.1\n,0.7\n" * 3000
    with pytest.raises(ValueError, match="line 4 ") as caught:
        assess(save(lines))
    assert (caught.value.code, caught.value.row, caught.value.option) == ("missing", 1, "missing")
    for cell, code in ("1,x", "not_a_number"), ("2,0.5", "labels"), ("1", "ragged"):
        with pytest.raises(ValueError, match="line 6003 ") as caught:
            assess(save(lines + cell), missing="drop", memory_limit="1MB")
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.code, error.row, str(error)) == (code, 6000, str(caught.value))


def test_a_very_long_field(save):
    assert len(read(save(CLEAN.replace("Bern", "x" * 300_000) + " \n"))) == 4


def test_a_tilde_need_not_be_a_home_folder(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(read(save(CLEAN, "~lock.csv").name)) == 4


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


def test_no_copy_of_the_rows_has_a_name(save, tmp_path, monkeypatch):
    """So that none outlives the process, whatever signal ends it."""
    ROWS.to_excel(tmp_path / "a.xlsx")
    paths = ["-", save(("Title\n" + CLEAN).encode("utf-16")), tmp_path / "a.xlsx"]
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    chunks = FileSource(paths, FileOptions(), 1).read(Columns(("score",)), 10)
    assert [list(scratch.iterdir()) for _ in chunks] == [[]] * 3


def test_numbering_agrees_with_a_dict():
    rng, numbering, known = np.random.default_rng(0), Numbering(), {}
    pools = [np.arange(40), np.array([*"abc", "1", 1], object), np.arange(3).astype("M8[s]")]
    for size in rng.integers(1, 200, 40):
        columns = [Labels(rng.integers(-1, len(p), size), pd.Index(p)) for p in pools]
        _, keys = combine(columns)
        rows = zip(*(key.codes for key in keys), strict=True)
        assert numbering.number(keys).tolist() == [known.setdefault(r, len(known)) for r in rows]
    milliseconds = keys[2]._replace(values=pd.Index(np.arange(3).astype("M8[ms]")))
    assert numbering.number([*keys[:2], milliseconds])[keys[2].codes > 0].min() >= len(known)
