import csv
import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import plants

import shoal
from shoal.tables.reading import sources

CLEAN = plants(40)


def text(frame=CLEAN, **settings):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | settings)


def restyled(column, style, **settings):
    return text(CLEAN.assign(**{column: CLEAN[column].map(style, na_action="ignore")}), **settings)


def under_header(line):
    return text().replace("\n", f"\n{line}\n", 1)


GERMAN = str.maketrans(",.", ".,")
FORMS = {
    "clean": text(),
    "tabs": text(sep="\t"),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "thousands": restyled("dose", "{:,.2f}".format),
    "German thousands": restyled("dose", lambda v: f"{v:,.2f} €".translate(GERMAN), sep=";", decimal=","),
    "thin spaces": restyled("dose", lambda v: f"{v:,.2f}".replace(",", "\u202f")),
    "dollars": restyled("dose", "${:,.2f}".format),
    "units in cells": restyled("dose", "{} mg".format),
    "percent": restyled("share", "{:.1%}".format),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text(sep="\t").encode("utf-16"),
    "Windows": text(lineterminator="\r\n").encode("cp1252"),
    "old Mac": text(lineterminator="\r"),
    "no last line end": text().rstrip(),
    "title": "Trial 7, spring\nExported 2024-05-01\n\n" + text(),
    "padded title": "Trial 7,,,,,\n,,,,,\n" + text(),
    "sep line": "sep=;\n" + text(sep=";"),
    "units row": under_header("mg,%,,,,cm"),
    "no units": under_header("-,-,,,,-"),
    "stray signs in levels": text().replace("clay", "clay.", 1).replace(",clay,", ",\u200bｃｌａｙ,", 1),
    "empty rows": under_header("\n,,,,,\n ") + "\n\n,,,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in text().splitlines()),
    "row names": text(index=True),
    "write.table": text(index=True).removeprefix(","),
    "spaces": text().replace(",", " , "),
    "case in levels": text().replace("clay", "Clay ", 2),
    "day first": restyled("sown", lambda day: day.strftime("%d/%m/%Y")),
    "month first": restyled("sown", lambda day: f"{day.month}/{day.day}/{day:%y}"),
    "month names": restyled("sown", lambda day: day.strftime("%d-%b-%Y")),
    "long dates": restyled("sown", lambda day: day.strftime("%B %d, %Y")),
    "aligned": CLEAN.assign(soil=CLEAN.soil.map('"{}"'.format)).to_string(index=False),
    "aligned, with spaces in cells": "".join(
        "".join(f"{cell or 'NA':>16}" for cell in line.split(",")) + "\n" for line in text().splitlines()
    ),
    "write.table with spaces": text(index=True, sep=" ", na_rep="NA", quoting=csv.QUOTE_NONNUMERIC).removeprefix('"" '),
    "comments": '# Trial 7, "spring\n% by hand\n' + under_header("# the first tray") + "# the end\n",
    "names in a comment": "# Trial 7\n# " + text(),
    "a long preamble": "# a, b\n" * 300 + text(),
    "footnotes": text() + "\nSource: the greenhouse, 2024\n1) estimated\n",
    "padded footnotes": text() + ",,,,,\nHeights are those at harvest,,,,,\n",
    "a delimiter ends some rows": text().replace("\n", ",\n", 9).replace(",\n", "\n", 1),
    "single quotes": text(quoting=csv.QUOTE_ALL, quotechar="'"),
    "two-digit years": restyled("sown", lambda day: day.strftime("%d-%b-%y")),
    "yes and no": restyled("covered", {True: "Yes", False: "no"}.get),
    "T and F": restyled("covered", {True: "T", False: "F"}.get),
    **{f"gap as {word}": text(na_rep=word) for word in ("NA", "#N/A", "?", "-", "None", "null")},
}


def read(content, tmp_path, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return shoal.read_table(tmp_path / name, **options)


def assert_same_as_clean(table):
    assert list(table.columns) == list(CLEAN.columns)
    np.testing.assert_array_equal(shoal.TableEncoder().fit_transform(table), shoal.TableEncoder().fit_transform(CLEAN))
    assert table.soil.tolist() == CLEAN.soil.tolist()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_the_same(form, tmp_path):
    assert_same_as_clean(read(FORMS[form], tmp_path))


def test_other_containers(tmp_path, monkeypatch):
    assert_same_as_clean(read(gzip.compress(text().encode()), tmp_path, "table.csv.gz"))
    assert_same_as_clean(read(CLEAN.to_parquet(), tmp_path, "table.parquet"))
    assert_same_as_clean(shoal.read_table(pl.from_pandas(CLEAN.astype({"sown": "datetime64[us]"}))))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text().encode())))
    assert_same_as_clean(shoal.read_table("-"))


def test_workbooks(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        CLEAN.head(3).to_excel(book, sheet_name="Pilot")
        CLEAN.to_excel(book, sheet_name="Main trial", startrow=3, startcol=1, index=False)
    assert_same_as_clean(shoal.read_table(tmp_path / "book.xlsx", sheet="main trial"))
    assert len(shoal.read_table(tmp_path / "book.xlsx", sheet=1)) == 3
    with pytest.raises(shoal.DataError, match=r"--sheet.*Main trial"):
        shoal.read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n2,abc\n3,4\n4,5\n", "'abc' in column 'y', row 4 is not a number"),
        ("x,y\n1,oops\n2,3\n3,4\n4,5\n", "'oops' in column 'y', row 2 is not a number"),
        ('x,y\n"1,234",2\n"5,678",3\n', r"'1,234' in column 'x', row 2 could be 1234 or 1\.234.*--decimal"),
        ("x;y\n1.234;2\n5.678;3\n", "could be"),
        ("x,y\n01/02/2024,2\n03/04/2024,3\n", "'01/02/2024' in column 'x', row 2 could be day-first"),
        ("x,y\n13/02/2024,2\n02/13/2024,3\n", "row 3 is not a date"),
        ("x,y\n12%,2\n15,3\n", "no percent sign"),
        ('x,y\n1.5,1\n2.5,2\n"3,5",3\n', "row 4 is not a number"),
        ("x,y,x \n1,2,3\n", "Columns 1 and 3 are both named 'x'"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Row 3 has 3 fields where the header has 2"),
        ('x,y\n1,a\n2,"b\n3,c\n4,d\n', "Row 3 opens a quote"),
        ("1,2\n3,4\n5,6\n", "Row 1 holds data"),
        ("", "empty"),
        ("\n\n", "empty"),
    ],
)
def test_a_doubtful_file_names_the_place(content, message, tmp_path):
    with pytest.raises(shoal.DataError, match=message):
        read(content, tmp_path)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('x,y\n"1,234",2\n', {"decimal": ","}, [1.234]),
        ('x,y\n"1,234",2.5\n', {}, [1234]),
        ("x;y\n1.234;2,5\n", {}, [1234]),
        ("x\n1,5\n2,25\n", {}, [1.5, 2.25]),
        ("x,y\n(12.5),1\n−3,2\n", {}, [-12.5, -3]),
        ("x,y\n01/02/2024,2\n", {"dayfirst": True}, [pd.Timestamp("2024-02-01")]),
        ("x,y\n007,1\n12,2\n", {"types": {"X": "text"}}, ["007", "12"]),
        ("x,y\nNA,1\nEU,2\n", {"missing": ["-99"]}, ["NA", "EU"]),
        ("5 6\n7 8\n", {"delimiter": " ", "header_row": 0}, [5, 7]),
        ("x,y\n" + "0,1\n1,1\n2,1\n3+,1\n" * 3, {}, ["0", "1", "2", "3+"] * 3),
        ("x,y\n" + "AA,1\nAa,2\naa,3\n" * 6, {}, ["AA", "Aa", "aa"] * 6),
    ],
)
def test_evidence_or_an_option_settles_it(content, options, expected, tmp_path):
    assert read(content, tmp_path, **options).iloc[:, 0].tolist() == expected


def test_a_total_row_is_no_data(tmp_path):
    with pytest.warns(shoal.ShoalWarning, match="Row 5"):
        assert read("shop,sales\na,1\nb,2\nc,4\nTotal,7\n", tmp_path).sales.tolist() == [1, 2, 4]


def test_blocks_are_cut_between_rows_and_keep_their_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_BLOCK", 200)
    frame = pd.DataFrame({"n": range(300), "note": ['two\nlines, "quoted"', "plain", "x"] * 100})
    assert read(text(frame), tmp_path).n.tolist() == list(range(300))
    with pytest.raises(shoal.DataError, match="column 'n', row 252 "):
        read(text(frame).replace("250,", "oops,"), tmp_path)


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=20),
    st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    st.sampled_from(["{}", "£{}", "{} €", " {} "]),
)
def test_any_dressed_number_reads_back(values, marks, dress):
    cells = [dress.format(f"{value:,.2f}".translate(str.maketrans(",.", marks))) for value in values]
    assert shoal.read_table(pd.DataFrame({"x": cells})).x.tolist() == [round(value, 2) for value in values]


@given(st.lists(st.text('ab1 ,;."\n\t/-%', max_size=12), max_size=8).map("\n".join))
def test_any_text_gives_a_table_or_a_data_error(tmp_path_factory, content):
    try:
        assert len(read(content, tmp_path_factory.mktemp("any")).columns)
    except shoal.DataError as error:
        assert str(error).endswith((".", "?"))
