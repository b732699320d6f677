"""Small invented files, each in the form of a real one, with what `read_table` should make of them."""

import json
from pathlib import Path

import pytest

import shoal

FOLDER = Path(__file__).parents[1] / "cases" / "reading"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore::shoal.ShoalWarning")
@pytest.mark.parametrize("name", EXPECTED)
def test_case(name):
    expected = EXPECTED[name]
    if "refuse" in expected:
        with pytest.raises(shoal.DataError, match=expected["refuse"]):
            shoal.read_table(FOLDER / name)
        return
    table, check = shoal.read_table(FOLDER / name), expected["check"]
    assert (len(table), list(table.columns)) == (expected["rows"], expected["columns"])
    assert [name for name in table if table[name].dtype.kind in "if"] == expected["numeric"]
    assert [name for name in table if table[name].dtype.kind == "M"] == expected["dates"]
    assert table[check["column"]].iloc[[0, -1]].tolist() == [check["first"], check["last"]]


def test_a_likely_code_for_gaps_is_pointed_out():
    with pytest.warns(shoal.ShoalWarning, match="-999 in column 'response', row 4 .*--missing=-999"):
        shoal.read_table(FOLDER / "gap_code.csv")
    notes = " ".join(shoal.fit(FOLDER / "gap_code.csv", "response", hidden=(), validate=False).notes)
    assert "-999 in 'response' (rows 4, 10, 16, 22)" in notes
    assert "--missing" in notes
