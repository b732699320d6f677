"""Files that have types: workbooks, Parquet, and those of statistics packages."""

import datetime
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata
import scipy.io

import shoal
from shoal.tables.reading import workbooks


def workbook(path, columns, **far_cells):
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    for place, value in far_cells.items():
        book.active[place] = value
    book.save(path)
    return path


TYPED = {
    "mixed": [2.125, "1,5", 3],
    "lasted": [datetime.timedelta(hours=hours) for hours in (2, 30, 0.5)],
    "label": ["01", "02", "10"],
    "section": ["1.2", "1.20", "3"],
    "stored as text": ["1.5", "2", "3"],
}
READ = TYPED | {"mixed": [2.125, 1.5, 3], "lasted": [7200, 108000, 1800], "stored as text": [1.5, 2, 3]}


def test_typed_cells_are_not_parsed_again(tmp_path):
    assert shoal.read_table(workbook(tmp_path / "b.xlsx", TYPED)).to_dict("list") == READ
    assert shoal.read_table(pd.DataFrame(TYPED)).to_dict("list") == READ


def test_parquet_decimals_and_long_integers(tmp_path):
    codes = [2**62 + 1, 2**62 + 2, None]
    pq.write_table(pa.table({"d": [Decimal("2.125")] * 3, "t": ["1,5"] * 3, "code": codes}), tmp_path / "t.parquet")
    table = shoal.read_table(tmp_path / "t.parquet")
    assert (table.d[0], table.t[0], table.code[:2].tolist()) == (2.125, 1.5, codes[:2])


def test_a_far_cell_does_not_make_room_for_all_before_it(tmp_path):
    path = workbook(tmp_path / "b.xlsx", TYPED, Z1048576=" ")
    with path.open("rb") as file:
        assert workbooks._has_sparse_sheet(file)
    assert shoal.read_table(path).to_dict("list") == READ
    with pytest.warns(shoal.ShoalWarning, match="lone cell in row 1048576"):
        assert shoal.read_table(workbook(path, TYPED, XFD1048576="x")).to_dict("list") == READ


def test_a_parquet_folder_is_read_in_the_order_of_its_parts(tmp_path):
    for part in range(12):
        (folder := tmp_path / f"site={'ab'[part // 6]}").mkdir(exist_ok=True)
        pq.write_table(
            pa.table({"n": [part + 0.5 * (part == 11) if part == 11 else part]}), folder / f"p.{part}.parquet"
        )
    (tmp_path / "_SUCCESS").touch()
    assert shoal.read_table(tmp_path).to_dict("list") == {"n": [*range(11), 11.5], "site": list("aaaaaabbbbbb")}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_labels_and_missing_codes(tmp_path, suffix):
    gap = 9 if suffix == "sav" else "a"
    frame = pd.DataFrame({"region": [2, 1, gap], "age": [30, 99, 41], "mood": [1, 4, 7]})
    labels = {"region": {1: "west", 2: "east"}, "age": {99: "Refused"}, "mood": {1: "low", 7: "high"}}
    missing = {"missing_ranges" if suffix == "sav" else "missing_user_values": {"region": [gap]}}
    getattr(pyreadstat, f"write_{suffix}")(
        frame, path := tmp_path / f"t.{suffix}", variable_value_labels=labels, **missing
    )
    table = shoal.read_table(path)
    assert (table.region.cat.categories.tolist(), table.region.cat.codes.tolist()) == (["west", "east"], [1, 0, -1])
    np.testing.assert_array_equal(table[["age", "mood"]].T, [[30, np.nan, 41], [1, 4, 7]])


def test_r(tmp_path, monkeypatch):
    frame = pd.DataFrame({"x": [1.5, np.nan], "f": pd.Categorical(["b", "a"], ["b", "a"])})
    rdata.write_rds(tmp_path / "t.rds", frame)
    rdata.write_rda(tmp_path / "t.RData", {"one": frame, "two": frame[["x"]]})
    for table in shoal.read_table(tmp_path / "t.rds"), shoal.read_table(tmp_path / "t.RData", sheet="one"):
        np.testing.assert_array_equal(table.x, frame.x)
        assert (table.f.tolist(), table.f.cat.categories.tolist()) == (["b", "a"], ["b", "a"])
    with pytest.raises(shoal.DataError, match=r"2 data frames.*--sheet.*'one', 'two'"):
        shoal.read_table(tmp_path / "t.RData")
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(shoal.DataError, match="pip install rdata"):
        shoal.read_table(tmp_path / "t.rds")


def test_matlab(tmp_path):
    def read(variables, **options):
        scipy.io.savemat(tmp_path / "t.mat", variables)
        return shoal.read_table(tmp_path / "t.mat", **options).to_dict("list")

    inputs, targets = np.array([[1, 2, 3], [4, 5, 6]]), np.array([7, 8, 9])
    expected = {"x1": [1, 2, 3], "x2": [4, 5, 6], "t": [7, 8, 9]}
    assert read({"x": inputs, "t": targets, "rate": 100}) == expected
    assert read({"s": {"x": inputs.T, "t": targets[:, None]}}) == expected
    assert read({"t": targets, "kind": np.array(["a", "bb", "a"], object)})["kind"] == ["a", "bb", "a"]
    assert read({"x": inputs, "t": targets, "other": np.ones(5)}, sheet="x,t") == expected
    with pytest.raises(shoal.DataError, match=r"differ in length.*--sheet"):
        read({"t": targets, "other": np.ones(5)})


def test_arff_keeps_declared_levels_and_quoted_text(tmp_path):
    head = "@RELATION r\n@ATTRIBUTE 'the grade' {3, 1}\n@attribute note string\n@DATA\n"
    (tmp_path / "t.arff").write_text(head + "1, 'a, b'\n% none\n3, 'it\\'s'\n")
    assert shoal.read_table(tmp_path / "t.arff").to_dict("list") == {"the grade": ["1", "3"], "note": ["a, b", "it's"]}


@pytest.mark.parametrize("suffix", ["sav", "dta", "mat", "rds", "RData", "xlsx", "parquet"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (tmp_path / f"t.{suffix}").write_text("x,y\n1,2\n" * 40)
    with pytest.raises(shoal.DataError, match="cannot be read"):
        shoal.read_table(tmp_path / f"t.{suffix}")
