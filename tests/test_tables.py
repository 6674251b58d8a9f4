"""One table written in many ways must read as the same numbers, or be refused with the cause."""

import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from askey.tables import ReadOptions, TableError, limits, read_training, source
from askey.tables.formats.splitting import split_blocks, split_lines
from askey.tables.grid import grids_of_rows, joined

HEADER = ["mass", "price", "site", "kind"]
MASS = [1.5, -2.25, 0.125, 4.0, 5.75, -0.5, 7.5, 3.25, 9.5, 2.5, 6.125, 8.0]
PRICE = [950, 1200, 13495, 870, 2100, 640, 15000, 990, 1200, 3050, 720, 4400]
SITE = ["north", "south", "hill"] * 4
KIND = ["yes", "no"] * 6
ROWS = [[str(cell) for cell in row] for row in zip(MASS, PRICE, SITE, KIND, strict=True)]


def text(rows=(HEADER, *ROWS), delimiter=",", quoting=csv.QUOTE_MINIMAL):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    return file.getvalue()


def respelled(mass=str, price=str):
    return [HEADER] + [
        [mass(m), price(p), *row[2:]] for m, p, row in zip(MASS, PRICE, ROWS, strict=True)
    ]


def with_comma(number):
    return str(number).replace(".", ",")


def workbook(**sheets):
    """The least that makes an xlsx file."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if value else "<c/>"
        return f"<c><v>{value}</v></c>"

    content, listed, linked = io.BytesIO(), "", ""
    with zipfile.ZipFile(content, "w") as archive:
        for n, (name, rows) in enumerate(sheets.items(), 1):
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            sheet = f"<worksheet {main}><sheetData>{body}</sheetData></worksheet>"
            archive.writestr(f"xl/worksheets/{n}.xml", sheet)
            listed += f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>'
            linked += (
                f'<Relationship Id="r{n}" Type="{office}/worksheet" Target="worksheets/{n}.xml"/>'
            )
        book = f'<workbook {main} xmlns:r="{office}"><sheets>{listed}</sheets></workbook>'
        archive.writestr("xl/workbook.xml", book)
        archive.writestr("xl/_rels/workbook.xml.rels", f"{links}{linked}</Relationships>")
        root = f'<Relationship Id="r" Type="{office}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"{links}{root}</Relationships>")
    return content.getvalue()


TYPED_ROWS = [HEADER, *zip(MASS, PRICE, SITE, KIND, strict=True)]
FRAME = pd.DataFrame(TYPED_ROWS[1:], columns=HEADER)
ARFF = """% a comment
@RELATION r
@attribute mass real
@attribute 'price' integer
@attribute site string
@attribute kind {yes, no}
@DATA
% another
"""

SAME_TABLE = {
    "clean.csv": text(),
    "packed.CSV.gz": gzip.compress(text().encode()),
    "packed.csv.bz2": bz2.compress(text().encode()),
    "packed.csv.xz": lzma.compress(text().encode()),
    "tabs.tsv": text(delimiter="\t"),
    "pipes": text(delimiter="|"),
    "aligned.txt": "".join("{:>8} {:>7}\t{:6} {}\n".format(*row) for row in [HEADER, *ROWS]),
    "quoted": text(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "line-ends": text(ROWS[:5]).replace("\n", "\r\n") + text(ROWS[5:]).replace("\n", "\r"),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "no-header": text(ROWS).strip(),
    "decimal-commas": text(respelled(with_comma), ";"),
    "decimal-commas-no-header": text(respelled(with_comma)[1:], ";"),
    "decimal-commas-quoted": text(respelled(with_comma)),
    "thousands-commas": text(respelled(price="{:,}".format)),
    "thousands-points": text(respelled(with_comma, lambda p: f"{p:,}".replace(",", ".")), ";"),
    "units": text(respelled("{} kg".format, "${:,}".format)),
    "brackets": text(respelled(lambda m: f"({-m})" if m < 0 else m)),
    "minus-sign": text().replace("-", "\N{MINUS SIGN}"),
    "title": "Trial 7, spring; final\n\n" + text(delimiter=";"),
    "title-as-wide-as-the-table": "Trial 7, spring, plot B, final\n\n" + text(),
    "padded-title": "Trial 7,,,\nSamples,12,,\n,,,\n" + text(),
    "title-no-header": "Trial seven\n" + text(ROWS),
    "long-preamble": "".join(f"setting {n}: on\n" for n in range(8)) + text(),
    "sep-line": "sep=;\n" + text(delimiter=";"),
    "comments": "# by hand\n" + text([HEADER, *ROWS[:3], ["# pause"], *ROWS[3:]]),
    "group-row": "Values,Values,Details,Details\n" + text(),
    "units-row": text([HEADER, ["kg", "EUR", "", ""], *ROWS]),
    "full-units-row": text([HEADER, ["kg", "EUR", "name", "label"], *ROWS]),
    "blank-rows": text([HEADER, *ROWS[:3], [], ["  "], [""] * 4, *ROWS[3:], [""] * 4]),
    "trailing-delimiter": text().replace("\n", ",\n"),
    "trailing-delimiter-in-rows": text([HEADER]) + text(ROWS).replace("\n", ",\n"),
    "footer": text() + "-----\nSource: field book, 2020\n",
    "totals": text() + "Total,45615,,\n",
    "joined-files": text([HEADER, *ROWS[:6], HEADER, *ROWS[6:]]),
    "pandas-index": FRAME.to_csv(),
    "pandas-numbered-columns": FRAME.set_axis([0, 1, 2, "kind"], axis=1).to_csv(index=False),
    "r-row-names": text([HEADER] + [[n, *row] for n, row in enumerate(ROWS, 1)], " "),
    "sheet.xlsx": workbook(Notes=[["Read me"]], Data=[["Trial 7"], [], *TYPED_ROWS], Empty=[]),
    "table.parquet": FRAME.set_axis(list("abcdefghijkl")).to_parquet(),
    "weka.arff": ARFF + "".join("{}, {},'{}',{} \n".format(*row) for row in ROWS),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", options=None, **arguments):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_training(path, ReadOptions(**(options or {})), **arguments)

    return read


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_spelling_gives_the_same_table(read, name):
    data = read(SAME_TABLE[name], name)
    assert [values.tolist() for _, values in data.features.items()] == [MASS, PRICE, SITE]
    assert data.y.tolist() == KIND


@pytest.mark.parametrize("delimiter", ",\t ")
def test_blocks_are_split_as_the_standard_library_splits_the_whole(monkeypatch, delimiter):
    monkeypatch.setattr(source, "_BLOCK_CHARACTERS", 30)
    random = np.random.default_rng(0)
    usual = ["1.5", "é", "a", '"b,\t c"', '"d""e"', '""']
    odd = ["", " ", ' "f,g"', '5"', '"h\ni"', '"j,k\nl,m\nn"', f"o{delimiter}p", "q\n", "r\t"]
    cells = np.where(random.random(900) < 0.06, *(random.choice(c, 900) for c in (odd, usual)))
    content = "\n".join(map(delimiter.join, cells.reshape(-1, 3)))
    parts = list(split_blocks(source.blocks_of(content.encode(), "utf-8", 0), delimiter))
    assert {part.steps[0] > 1 for part in parts} == {True, False}  # each way was taken

    whole = grids_of_rows(split_lines(enumerate(io.StringIO(content), 1), delimiter))
    found, expected = joined(parts), joined(whole)
    for name in "lines", "widths", "extents":
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    assert all(found.row(row) == expected.row(row) for row in range(len(expected.lines)))


@pytest.mark.parametrize(
    ("encoding", "word", "options"),
    [
        ("utf-8", "Zürich", {}),
        ("cp1252", "Zürich", {}),
        ("gbk", "北京市", {}),
        ("cp1251", "Москва", {"encoding": "cp1251"}),
    ],
)
def test_text_is_decoded(read, encoding, word, options):
    data = read(f"x,city\n1.5,Oslo\n2.5,{word}\n".encode(encoding), options=options)
    assert data.y.tolist() == ["Oslo", word]
    assert ("--encoding" in data.notes[0]) == (encoding in ("cp1252", "gbk"))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        *(("gbk", labels) for labels in ("是 否", "良性 恶性", "合格 不合格", "A类 B类")),
        *(("cp1252", labels) for labels in ("Größe Maß", "pää jää", "ação não", "20°C 5€")),
        ("utf-16", "groß 是"),
    ],
)
def test_labels_alone_show_the_encoding(read, encoding, labels):
    labels = labels.split() * 30
    content = "x,y\n" + "".join(f"{n / 7},{label}\n" for n, label in enumerate(labels))
    assert read(content.encode(encoding)).y.tolist() == labels


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_after_a_megabyte_of_ascii_is_decoded(read, encoding):
    content = "x,city\n" + "1.5,Oslo\n" * 120_000 + "2.5,Zürich\n"
    assert read(content.encode(encoding)).y[-1] == "Zürich"


def test_skipped_rows_are_reported_and_the_others_keep_their_lines(read):
    data = read("Trial 7\n\n" + text() + "Total,45615,,\n")
    assert data.lines.tolist() == list(range(4, 16))
    assert data.notes == ["Skipped as not data: line 1 'Trial 7', line 16 'Total 45615'."]


@pytest.mark.parametrize(
    "top",
    [
        "Trial 7, spring\nmass,price",
        "Trial 7, spring\nmass,price\nkg,EUR",
        "mass,price\nkg,EUR",
        "mass,price\n[stone],[guinea]",
        "mass,price\ng,$/kg",
    ],
)
def test_the_header_over_numbers_is_neither_a_title_nor_units(read, top):
    data = read(f"{top}\n" + text([row[:2] for row in ROWS]))
    assert data.schema.layout == ("mass", "price")
    assert data.y.tolist() == PRICE


@pytest.mark.parametrize("words", [("V", "A"), ("stone", "guinea")])
def test_other_words_under_a_header_may_be_units_or_names(read, words):
    content = text([["Left", "Right"], words, *(row[:2] for row in ROWS)])
    with pytest.raises(TableError, match=r"line 2, .* --header .* --skip-rows 1"):
        read(content)
    assert read(content, options={"header": True}).schema.layout == ("Left", "Right")
    assert read(content, options={"skip_rows": 1}).schema.layout == words


def test_a_title_as_wide_as_a_table_with_words_yields_to_the_header(read):
    assert list(read("Trial 7, spring, plot B, final\n" + text()).features) == HEADER[:3]


def test_wavelengths_are_a_header_and_words_alone_need_not_be(read):
    spectra = pd.DataFrame(np.random.default_rng(0).random((9, 12)), columns=range(400, 520, 10))
    assert read(spectra.assign(fat=np.arange(9) / 7).to_csv(index=False)).features.shape == (9, 12)
    words = [row[2:] for row in ROWS]
    assert read(text(words)).y.tolist() == KIND
    assert read(text([["site", "kind"], *words])).y.tolist() == KIND


@pytest.mark.parametrize(
    ("content", "message", "options", "first_value"),
    [
        ("2019,2020,2021\n5,3,1.5\n2,8,2.5\n4,1,3.5\n", "--header or", {"header": True}, 5),
        ("2019,2020,2021\n5,3,1.5\n2,8,2.5\n4,1,3.5\n", "--no-header", {"header": False}, 2019),
        ("x;y\n1,234;a\n950;b\n", "'1,234' on line 2.*--decimal", {"decimal": ","}, 1.234),
        ("x;y\n1.234;a\n950;b\n", "'1.234' on line 2.*--decimal", {"decimal": ","}, 1234),
        ("x,y\n01/02/1970,a\n03/04/1970,b\n", "--day-first", {"day_first": True}, 31),
        ("x,y\n01/02/1970,a\n03/04/1970,b\n", "--month-first", {"day_first": False}, 1),
        ("1,5 2,5 a\n3,5 4,5 b\n", "--delimiter space", {"delimiter": "space"}, 1.5),
        ("x:y\n7:a\n8:b\n", "--delimiter", {"delimiter": ":"}, 7),
        ('"Trial" 7\nx,y\n7,a\n8,b\n', "line 1.*--skip-rows", {"skip_rows": 1}, 7),
        (FRAME.to_parquet(), "--format", {"format": "parquet"}, 1.5),
    ],
    ids=range(10),
)
def test_a_doubt_names_the_option_that_settles_it(read, content, message, options, first_value):
    with pytest.raises(TableError, match=message):
        read(content)
    assert read(content, options=options).features.iloc[0, 0] == first_value


def test_repeated_names_are_told_apart(read):
    data = read("a,a,a (2),y\n1.5,2.5,3.5,u\n4.5,5.5,6.5,v\n")
    assert data.features.iloc[0].to_dict() == {"a": 1.5, "a (2)": 2.5, "a (2) (2)": 3.5}


def test_a_sheet_is_chosen_by_name_or_position(read):
    book = workbook(Small=[["x", "y"], [1.125, "a"], [2.375, "b"]], Data=TYPED_ROWS)
    assert "'Data'" in read(book, "book.xlsx").notes[0]
    for sheet in ("Small", "1"):
        assert read(book, "book.xlsx", {"sheet": sheet}).features["x"].tolist() == [1.125, 2.375]
    with pytest.raises(TableError, match="'Small', 'Data'"):
        read(book, "book.xlsx", {"sheet": "Other"})


def test_parquet_numbers_of_every_type_are_read_with_their_gaps(read):
    columns = {
        "single": np.array([0.5, np.nan, 2, 3], np.float32),
        "whole": pd.array([1, None, 3, 3], "Int8"),
        "huge": [2**60 + 1, 0, 1, 1],
        "wild": [0.5, np.inf, 2, 3],
        "picture": [b"\xff"] * 4,
        "list": [[1]] * 4,
    }
    data = read(pd.DataFrame(columns | {"y": [1.0, 2.0] * 2}).to_parquet(), "t.parquet")
    expected = [[0.5, 1, 2.0**60, 0.5], [np.nan, np.nan, 0, np.nan], [2, 3, 1, 2], [3, 3, 1, 3]]
    np.testing.assert_array_equal(data.features, expected)
    assert data.notes[0] == "Left out 'list', 'picture': lists, records or bytes."
    assert "'inf' on row 2" in data.notes[-1]
    assert data.y.tolist() == ["1", "2"] * 2


def test_arff_keeps_declared_categories_and_reads_quotes_and_dates(read):
    declarations = "@attribute n {1,2}\n@attribute d date 'yyyy-MM-dd'\n@attribute y {'é, b',c}\n"
    data = read(f"@relation r\n{declarations}@data\n1,1970-01-03,'é, b'\n2,?,c\n", "t.arff")
    assert data.features["n"].tolist() == ["1", "2"]
    np.testing.assert_array_equal(data.features["d"], [2, np.nan])
    assert data.y.tolist() == ["é, b", "c"]


def test_long_libsvm_files_match_scikit_learns_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_BLOCK_CHARACTERS", 20_000)
    X = sparse.random(4500, 30, density=0.1, format="csr", random_state=0)
    dump_svmlight_file(X, np.arange(4500) / 8, str(tmp_path / "rows"), zero_based=True)
    data = read_training(tmp_path / "rows")
    np.testing.assert_allclose(data.features.toarray(), X.toarray(), rtol=1e-14)
    np.testing.assert_array_equal(data.y, np.arange(4500) / 8)
    np.testing.assert_array_equal(data.lines, np.arange(1, 4501))


def test_page_breaks_in_a_libsvm_file_are_blanks(read):
    data = read("+1 1:2\f\n\f\n-1 2:3\n\v\n", "t.libsvm")
    assert data.features.toarray().tolist() == [[2, 0], [0, 3]]
    assert data.lines.tolist() == [1, 3]


def test_libsvm_is_known_without_an_extension_and_stays_sparse(read):
    data = read("# note\n+1 qid:7 1:0.5 3:2 # doc a\n\n-1 qid:8 900000:4 \n+1 qid:8\n", "scale")
    assert data.features.shape == (3, 900_000)
    assert dict(data.features.todok()) == {(0, 0): 0.5, (0, 2): 2, (1, 899_999): 4}
    assert data.y.tolist() == ["+1", "-1", "+1"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "\n \n", "no data rows"),
        ("t.csv", "a,b\n", "no data rows"),
        ("t.csv", "a\n1\n2\n", "1 column cannot give both"),
        ("t.csv", "a,b,c\n1,2,x\n3,4\n5,6,y\n", "line 3 has 2 cells"),
        ("t.csv", text() + "1.5,950\n", "line 14 has 2 cells"),
        ("t.csv", text([HEADER, ["1", "2", "3", "hill", "no"], *ROWS]), "line 2 has 5 cells"),
        ("t.csv", text([[*HEADER, "more"], *ROWS]), "line 1 has 5 cells"),
        ("t.csv", 'a,b\n1,x\n2,"y\n3,x\n', "line 3 has a misplaced quote"),
        ("t.csv", "a,b\n1,x\n2,x\n", "only one class"),
        ("t.csv.gz", gzip.compress(text().encode())[:-20], "cannot read"),
        ("t.xlsx", text(), "not a readable workbook"),
        ("t.parquet", text(), "not readable Parquet"),
        ("t.arff", text(), "no @data"),
        ("t.arff", ARFF + "1,2,a,yes\n1,2,no\n", "line 10 has 3 cells"),
        ("t.arff", ARFF + "{0 1, 3 yes}\n", "sparse ARFF"),
        ("t.txt", "1 1:2\n2 1:3\n1 2:1 1:x\n2 1:5\n", "line 3"),
        ("t.libsvm", "1 1:2\n2 1:nan\n", "line 2"),
        ("t.libsvm", "1 1:2\n\n2 1:1e999\n", "line 3"),
        ("t.libsvm", "1 5:2\n# note\n2\n2 3:1 3:2\n", "line 4"),
        ("t.txt", "1 1:2\n1,2 1:3\n", "line 2, .* not one label"),
        ("t.libsvm", "# note\n", "no data rows"),
        ("t.csv", text().encode("utf-16-le"), "--encoding"),
        ("t.libsvm", "1 1:2\n2 2000000000:1\n", "50,000,000 sparse features"),
    ],
    ids=range(24),
)
def test_bad_files_get_one_line_with_the_cause(read, name, content, message):
    with pytest.raises(TableError, match=message) as error:
        read(content, name)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("unit", "limit", "name"),
    [
        ("bytes", 100, "clean.csv"),
        ("bytes", len(text()) - 1, "packed.CSV.gz"),
        ("columns", 3, "clean.csv"),
        ("cells", 40, "table.parquet"),
    ],
)
def test_limits(read, monkeypatch, unit, limit, name):
    monkeypatch.setitem(limits.LIMITS, unit, limit)
    with pytest.raises(TableError, match=f"limit of {limit} {unit}"):
        read(SAME_TABLE[name], name)


def test_reading_text_imports_neither_scikit_learn_nor_numba(tmp_path):
    (tmp_path / "t.csv").write_text(text())
    script = (
        "import sys; from askey.tables import read_training; read_training('t.csv');"
        "print({'sklearn', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"
