"""What a cell means: labels or amounts, limits, dates, gaps and orders."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import shoal

DAY = pd.Timestamp


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return shoal.read_table(tmp_path / name, **options)

    return read


def column(cells, name="x"):
    return f"{name},y\n" + "".join(f'"{cell}",{k}\n' for k, cell in enumerate(cells))


def values(series):
    return [None if pd.isna(value) else value for value in series.tolist()]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["00501", "90210"], {}, ["00501", "90210"]),
        (["1234567890123456789", "1234567890123456788"], {}, ["1234567890123456789", "1234567890123456788"]),
        (["1.1", "1.2", "1.10"], {}, ["1.1", "1.2", "1.10"]),
        (["2.5", "2.50", "3"], {}, [2.5, 2.5, 3]),
        ([f"{k:03}" for k in range(0, 360, 10)], {}, list(range(0, 360, 10))),
        (["1,3", "2", "1,2,4"], {}, ["1,3", "2", "1,2,4"]),
        (["1,3", "2", "1,2", "2,4"], {"decimal": ","}, [1.3, 2, 1.2, 2.4]),
        (["50kg", "61.5 kg", "70"], {}, [50, 61.5, 70]),
        (["€5", "6 EUR"], {}, [5, 6]),
        (["２．５", "３"], {}, [2.5, 3]),
        (["6 months", "1 year", "2 years"], {}, ["6 months", "1 year", "2 years"]),
        (["1.5D+02", "2.5D-01"], {}, [150, 0.25]),
        (["<0.5", "0.7", ">200"], {"below_limit": "half"}, [0.25, 0.7, 200]),
        (["< 0,5", "0,7"], {"below_limit": "zero"}, [0, 0.7]),
        (["0", "1", ">1"] * 3, {}, ["0", "1", ">1"] * 3),
        (["1:30:00", "30:00:00.5"], {}, [5400, 108000.5]),
        (["15-Mar-70", "15/03/70", "Mar 15, 24"], {}, [DAY("1970-03-15")] * 2 + [DAY("2024-03-15")]),
        (["1-Jan-38", "1-Jan-47", "1-Jan-55", "1-Jan-70"], {}, [DAY(f"19{year}") for year in (38, 47, 55, 70)]),
        (["13/03/2004 18.00.00", "13/03/2004 24:00"], {}, [DAY("2004-03-13 18:00"), DAY("2004-03-14")]),
        (["3/13/2004 1:05 PM", "3/4/2004 12:00 AM"], {}, [DAY("2004-03-13 13:05"), DAY("2004-03-04")]),
        (["20160101:0010", "20160101T235900Z"], {}, [DAY("2016-01-01 00:10"), DAY("2016-01-01 23:59")]),
        (["18.00.00", "10.05.12"], {}, [DAY("1970-01-01 18:00"), DAY("1970-01-01 10:05:12")]),
        (["18.01.00", "10.05.12"], {}, [DAY("2000-01-18"), DAY("2012-05-10")]),
        (["NA", "ZA", "US"], {}, ["NA", "ZA", "US"]),
        (["NA", "NY", "CA"], {}, [None, "NY", "CA"]),
        (["NA", "B"], {"usual_missing": False}, ["NA", "B"]),
        (["99", "NA", "3"], {"missing": ["99"]}, [None, None, 3]),
        (["99", "1", "3"], {"missing": {"X": 99}}, [None, 1, 3]),
        (["99", "1", "3"], {"missing": {"y": [99]}}, [99, 1, 3]),
        (["AA"] * 81 + ["Aa"] * 18 + ["aa"], {}, ["AA"] * 81 + ["Aa"] * 18 + ["aa"]),
        (["M"] * 20 + ["F"] * 20 + ["m"], {}, ["M"] * 20 + ["F"] * 20 + ["M"]),
    ],
)
def test_a_column_reads_as_it_was_meant(read, cells, options, expected):
    assert values(read(column(cells), **options).x) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$5", "$6", "¥700"], r"'¥700' in column 'x', row 4 is in ¥, but other cells are in \$"),
        (["50.5 kg", "61 kg", "110 lb"], "row 4 is in lb"),
        (["59:10", "30:02:03", "31:00:00"], "row 2 is in h:mm, but"),
        (["<0.05"] * 300 + [f"{k / 7:.3f}" for k in range(1, 209)], "'<0.05' in .* is a limit.*--below-limit"),
        (["ND"] * 300 + [f"{k / 7:.3f}" for k in range(1, 209)], "'ND' in .* is not a number.*--missing"),
        (["2024-01-02", "16:00", "2024-01-03"], "'16:00' in column 'x', row 3 is not a date"),
        (["1,3", "2", "1,2", "2,4"], "decimal number or a list of ticked boxes"),
    ],
)
def test_a_doubtful_cell_is_refused(read, cells, message):
    with pytest.raises(shoal.DataError, match=message):
        read(column(cells))


def test_padded_hours_are_numbers(read):
    assert read(column(["00", "01", "23"], "hour")).hour.tolist() == [0, 1, 23]


def test_markers_for_a_column_that_is_not_there_are_refused(read):
    with pytest.raises(shoal.DataError, match="no column 'z'"):
        read(column([1, 2]), missing={"z": [99]})


def test_a_first_row_without_results_is_no_row_of_units(read):
    content = "who,a,b\nbob,ND,ND\nann,1.5,2\ncy,2.5,3\ndi,3.5,4\n"
    with pytest.raises(shoal.DataError, match="'ND' in column 'a', row 2"):
        read(content)
    assert values(read(content, missing="ND").a) == [None, 1.5, 2.5, 3.5]
    assert read(content, data_row=3).who.tolist() == ["ann", "cy", "di"]


def test_rows_that_describe_the_columns_are_left_out_aloud(read):
    with pytest.warns(shoal.ShoalWarning, match="Row 2 .* describes the columns"):
        assert read("a,b\nHow old are you?,How tall?\n30,1.8\n40,1.7\n").a.tolist() == [30, 40]


def test_the_names_of_a_stations_facts_are_not_the_tables(read):
    facts = "Source,City,Latitude,Longitude,Zone\nNSRDB,Craig,40.5,-108.5,west\n"
    table = read(facts + "Year,Day,Hour,Sun,\n" + "2017,1,1,0.5,\n" * 6)
    assert (list(table.columns), len(table)) == (["Year", "Day", "Hour", "Sun"], 6)


def test_years_and_wavelengths_can_be_names_but_readings_cannot(read):
    body = "a,0.3,0.1,0.2\nb,0.5,0.2,0.1\nc,0.4,0.6,0.3\n"
    assert list(read("sample,400.5,401,401.5\n" + body).columns) == ["sample", "400.5", "401", "401.5"]
    with pytest.raises(shoal.DataError, match="Row 1 holds data"):
        read("z,0.2,0.7,0.1\n" + body)


def test_matlabs_ascii_needs_only_to_be_told_that_it_has_no_names(read):
    content = "   1.0000000e+00  -2.5000000e+00\n   3.0000000e+00   4.0000000e+00\n"
    with pytest.raises(shoal.DataError, match="header_row"):
        read(content)
    assert read(content, header_row=0).to_dict("list") == {"V1": [1, 3], "V2": [-2.5, 4]}


def test_quoted_words_between_spaces_are_columns(read):
    assert read('"g" "h"\n"a" "b c"\n"d" "e"\n').to_dict("list") == {"g": ["a", "d"], "h": ["b c", "e"]}


def test_a_unit_in_brackets_belongs_to_the_name_before_it(read):
    assert list(read("Time (s) Load [kN]\n1 2.5\n2 3.5\n").columns) == ["Time (s)", "Load [kN]"]


@pytest.mark.parametrize("cells", [["50 kg", "60 kg"], ["1 234,5", "2 345,5"], ["New York", "Los Angeles"]])
def test_one_column_is_not_split_at_its_spaces(read, cells):
    assert read("\n".join(["size", *cells])).shape == (2, 1)


def test_several_summary_rows_are_left_out(read):
    with pytest.warns(shoal.ShoalWarning, match="is a summary"):
        assert read("pot,g\na,1\nb,2\nc,3\nMean,2\nSD,1\n").g.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *(
            (name, "cp1252")
            for name in ("Größe", "price £", "µg/m³", "tamaño", "Länge", "Preço", "°C", "Størrelse", "età")
        ),
        *[("Wysokość", "cp1250"), ("Температура", "cp1251"), ("身長と体重", "cp932"), ("£", "utf-8")],
        ("Größe", "utf-16-le"),
    ],
)
def test_one_accented_name_among_many_numbers(read, name, encoding):
    assert read((f"{name};n\n" + "1,5;2\n" * 200).encode(encoding)).columns[0] == name


def test_a_very_long_cell_is_read(read):
    assert len(read(column(["a" * 200_000, "b"])).x[0]) == 200_000


def test_an_endless_line_is_refused_in_little_memory(read):
    packed = gzip.compress(b"1," * 5_000_000) * 100
    tracemalloc.start()
    try:
        with pytest.raises(shoal.DataError, match="over 16,000,000 characters"):
            read(packed, "table.csv.gz")
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


@pytest.mark.parametrize("scale", [AGREEMENT, ["Never", "Rarely", "Sometimes", "Often", "Always"], AGREEMENT[1:4]])
def test_the_usual_scales_are_in_order(read, scale):
    levels = read(column(sorted(scale))).x.cat
    assert (levels.ordered, levels.categories.tolist()) == (True, scale)


def test_ordered_never_means_the_alphabet():
    def inputs(levels):
        return shoal.TableEncoder("ordered(x)").fit(pd.DataFrame({"x": levels * 3})).get_feature_names_out().tolist()

    assert inputs(["high", "low", "medium"]) == ["ordered(x)>=medium", "ordered(x)>=high"]
    assert inputs(["10-19", "5-9", "<5"]) == ["ordered(x)>=5-9", "ordered(x)>=10-19"]
    with pytest.raises(shoal.ParameterError, match=r"order of .* 'x' is not known.*--order"):
        inputs(["bud", "fruit", "flower"])


@pytest.mark.parametrize("key", ["q1,q2", ("q1", "q2"), "Q*", None])
def test_one_order_serves_many_columns(read, key):
    order = ["bud", "flower", "fruit", "seed"]
    table = read("q1,q2,quay\nseed,bud,north\nbud,fruit,south\n", order={key: order} if key else order)
    assert [table[name].cat.categories.tolist() for name in table] == [order, order, ["north", "south"]]


def test_a_series_of_weights_goes_by_its_index():
    frame = pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20.0) + 50 * (np.arange(20) >= 10)})
    weights = pd.Series(1.0 * (frame.x < 10))
    model = shoal.fit(frame, "y", hidden=(), sample_weight=weights[::-1], validate=False)
    assert model.predict(frame[:10]) == pytest.approx(frame.y[:10], abs=0.1)
    with pytest.raises(shoal.DataError, match="index is not the table's"):
        shoal.fit(frame, "y", sample_weight=weights.set_axis(range(5, 25)))
