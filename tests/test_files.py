"""Files as people save them give the clean file's rows, or a message that names the cause."""

import csv
import gzip
import io
import pickle
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import fastgof as fg
from fastgof._data.collect import collect_frame
from fastgof._data.files import FileSource
from fastgof._data.files.file import FileOptions
from fastgof._data.keys import as_array, combine
from fastgof._data.numbering import Numbering
from fastgof._data.source import Columns, Labels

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


def test_another_encoding_can_be_named(save):
    path = save(CLEAN.replace("Zürich", "Омск").encode("cp1251"))
    assert read(path, encoding="cp1251")["site"][1] == "Омск"


def test_a_column_of_words_becomes_labels(save):
    assert read(save(CLEAN.replace("007", "Chur")), ["site", "died"], [])["site"][0] == "Chur"


@pytest.mark.parametrize(("blanks", "readings"), [(0, 1), (20, 2)])
def test_columns_of_words_cost_at_most_one_more_reading(blanks, readings, save, monkeypatch):
    source = FileSource(
        save("a,b,x,c\n" + ",,1,\n" * blanks + "u,v,1,w\n" * 5000), FileOptions(), 1
    )
    monkeypatch.setattr(source, "read", reading := Mock(wraps=source.read))
    last = collect_frame(source, [*"abxc"], []).frame.iloc[-1]
    assert last.to_dict() == {"a": "u", "b": "v", "x": 1, "c": "w"}
    assert reading.call_count == readings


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


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_word_at_the_top_of_numbers_is_placed_and_a_column_of_words_is_a_factor(suffix, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / f"a.{suffix}"
    data = pd.DataFrame({"y": rng.integers(2, size=90), "g": ["a", "b", "7"] * 30})
    data["x"], data["z"] = ["one", *map(str, range(89))], ["NA", "true", *map(str, range(88))]
    getattr(data, f"to_{suffix}")(path, index=False)
    model = fg.fit("y ~ g + z", path, missing="drop")
    assert model.terms == ("Intercept", "g[T.a]", "g[T.b]", "z")
    for formula, options in [("y ~ g + x", {}), ("y ~ g", {"offset": "x"})]:
        with pytest.raises(ValueError, match=r"(line 2|row 1) of .*'one' in column 'x' is not a"):
            fg.fit(formula, path, **options)
