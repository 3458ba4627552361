"""Files as people save them give the clean file's rows, or a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from fastgof._data.collect import collect_frame
from fastgof._data.files import FileSource
from fastgof._data.files.options import FileOptions
from fastgof._data.files.query import Session
from fastgof._data.source import Columns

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
    assert table_rows[-1].locate(table_rows[-1].size - 1).startswith("line 300002 ")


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
        pytest.importorskip("pyreadstat").write_xport(rows, path, file_format_version=5)
    elif suffix == "dta":
        rows.astype({"site": "category"}).to_stata(path, write_index=False)
    elif suffix == "xlsx":
        rows.to_excel(path, startrow=2, startcol=1, index=False)
    else:
        rows.to_parquet(path)
    pd.testing.assert_frame_equal(read(path), rows, rtol=1e-14, atol=0)


def test_a_workbook_is_read_from_the_one_sheet_that_has_the_columns(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"died": ["1 if so"]}).to_excel(book, sheet_name="Notes")
        ROWS.to_excel(book, sheet_name="May")
    pd.testing.assert_frame_equal(read(path), ROWS)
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


def test_ctrl_c_inside_duckdb_is_a_keyboard_interrupt():
    session = Session(FileOptions(), 1, [])
    session.connection.execute("SELECT 1")
    with pytest.raises(KeyboardInterrupt), session:
        raise RuntimeError("Query interrupted")


def test_an_address_is_not_fetched():
    with pytest.raises(ValueError, match="only local files"):
        read("file:///scores.csv")
