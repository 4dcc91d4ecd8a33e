from pathlib import Path

import numpy as np
import pytest
from helpers import cells, loaded
from hypothesis import given, settings
from hypothesis import strategies as st

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.data.columns.values import to_number
from clcentroid.data.io.csv.layout import Layout
from clcentroid.data.io.text import Block

LAYOUT = Layout("data", ",", ["p", "q"], 1)


@pytest.mark.parametrize("separator", ",;\t|")
def test_types_are_inferred_and_whole_numbers_can_be_classes(separator):
    data = loaded('x,k,c\n1.5,"a b",2\nNA, b ,1\n'.replace(",", separator), "data.csv")
    assert [a.type for a in data.attributes] == ["numeric", "nominal", "nominal"]
    assert cells(data) == [["1.5", "a b", "2"], ["?", "b", "1"]]


@pytest.mark.parametrize(
    "text",
    [
        "x,c\n1.5E+00,a\n2e0,b\n",
        "Survey of May\n\nx,c\n1.5,a\n2,b\n",
        "Survey,\n,\nx,c\n1.5,a\n,\n  \n2,b\n",
        "# From: Ann, Bo, Cy\nx,c\n1.5,a\n2,b\n",
        "sep=;\nx;c\n1,5;a\n2;b\n",
        "x,c,\n1.5,a,\n2,b,\n",
        'x , c\r\n"1,5",a\r\n2,b',
        "x,c\r1.5,a\r2,b\r",
        'x, c\n1.5, "a"\n2,  "b" \n',
        "x   c\n1.5 a\n2   b\n",
        "x,c\n1.5,a\nx,c\n2,b\n",
        "x,c\n1.5,a,\n2,b,\n",
        "\ufeffx\tc\n1,5\ta\n2\tb\n",
        "\ufeffx,c\r\n1.5,a\r\n\ufeffx,c\r\n2,b\r\n\x1a",
        '"x",c\n1.5,a\n\ufeff"x",c\n2,b\x1a',
        "```csv\nx,c\n1.5,a\n2,b\n```\n",
    ],
)
def test_as_people_and_spreadsheets_save_it(text):
    data = loaded(text, "data.csv")
    assert (data.attribute_names(), data.attribute(0).type) == (["x", "c"], "numeric")
    assert cells(data) == [["1.5", "a"], ["2", "b"]]


def test_a_model_s_header_gives_the_types():
    header = Instances([Attribute("k", "nominal", ("01", "NA")), Attribute("x")])
    assert cells(loaded("k,x\n01,1\nNA,2\n", "data.csv", like=header)) == [["01", "1"], ["NA", "2"]]


def test_written_csv_reads_back(penguins):
    clcentroid.save(penguins, "out.tsv")
    assert Path("out.tsv").read_text().startswith("island\tbill")
    clcentroid.save(penguins, "out.csv.gz")
    assert cells(clcentroid.load("out.csv.gz")) == cells(penguins)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,c\n1,a\n\n2\n", "line 4: the row has 1 values for 2 columns"),
        ("x,c\n1,a\n2,b\n3o,a\n", "line 4: 'x' needs a number, not '3o'.*--nominal"),
        ("1.5,a\n2.5,b\n", "line 1: the first row must name the columns.*--header-line"),
        ("39,gov,u,v,w,no\n50,own,x,y,z,yes\n", "line 1: the first row must name the columns"),
        ("1,2,a\n5,5,a\n", "line 1: the first row must name the columns"),
        ("u,a\nv,a\nu,b\n", "line 1: the first row must name the columns"),
        ("3,7,5,a\n2,2,1,b\n", "line 1: the first row must name the columns"),
        ("x;c\n1,250;a\n", "line 2: 'x' needs a number, not '1,250'.*--decimal"),
        ("x;c\n7;a\n1.250;a\n", "line 3: 'x' needs a number, not '1.250'.*--decimal"),
        ("x;c\n1,5;a\n1.5;a\n", "line 2: 'x' needs a number, not '1,5'.*--decimal"),
        ("x,c\n3.5k,a\n", "line 2: 'x' needs a number"),
        ("x,c\n1.5,a\n$4,a\n", "line 3: 'x' needs a number.*a unit must be the same"),
        ("x,x\n1,2\n", "line 1: column 2 needs a name of its own"),
        ("x,,c\n1,2,a\n", "line 2: column 2 needs a name of its own"),
        ('x,c\n1,a\n2,"b\n3,a\n', "line 3: a quote is opened and never closed"),
        ('x,c\n1,"a\n2,"b\n3,a\n', "line 2: a quote is opened and not closed in its cell"),
        ("x,c\n1,a\n1,a\n2,b,c\n", "line 4: the row has 3 values.*double quotes"),
        ("t,c\n2024-02-30,a\n", "line 2: 't': '2024-02-30' is not a date"),
        ("\n \n", "is empty"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ClcentroidError, match=message):
        loaded(text, "data.csv")


@pytest.mark.parametrize(
    ("text", "options", "numbers"),
    [
        ("x;c\n1,250;a\n", {"decimal": ","}, [1.25]),
        ("x;c\n1,250;a\n", {"decimal": "."}, [1250]),
        ("x;c\n1.250;a\n", {"decimal": ","}, [1250]),
        ("x;y;c\n1.250;0,5;a\n", {}, [1250]),
        ('x,y,c\n"1,250",0.5,a\n', {}, [1250]),
        ("x,c\n1.250,a\n", {}, [1.25]),
        ("x;c\n1.234.567,5;a\n−2;b\n", {}, [1234567.5, -2]),
        ("x;c\n1\xa0234,5;a\n1'000;b\n", {}, [1234.5, 1000]),
        ("x,c\n1,a\n-,a\nNone,a\n#DIV/0!,a\n", {}, [1, np.nan, np.nan, np.nan]),
        ("7,a\n8,b\n", {"header_line": 0}, [7, 8]),
        ("Made by,Ann\nx,c\n7,a\n", {"header_line": 2}, [7]),
        ("x:c\n7:a,b\n", {"separator": ":"}, [7]),
        ("2023,2024,c\n7,1,a\n", {}, [7]),
    ],
)
def test_numbers(text, options, numbers):
    np.testing.assert_array_equal(loaded(text, "data.csv", **options).columns[0], numbers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header_line": "2"}, "the header's line must be 0 or more, not '2'"),
        ({"separator": 5}, "the separator must be one character"),
        ({"like": "m.model"}, "such as a model's header, must be Instances"),
    ],
)
def test_options_of_a_wrong_type(options, message):
    with pytest.raises(ClcentroidError, match=message):
        loaded("x,c\n1,a\n", "data.csv", **options)


def test_one_position_needs_no_list():
    assert cells(loaded("id,x,c\n7,1,a\n", "data.csv", ignore=0)) == [["1", "a"]]


def test_types_can_be_given():
    text = "id,zip,land,c\n1,01,NA,1\n2,2,DE,2\n"
    data = loaded(text, "data.csv", ignore=["id"], nominal="2-3", numeric=[-1])
    assert [a.type for a in data.attributes] == ["nominal", "nominal", "numeric"]
    assert cells(data) == [["01", "NA", "1"], ["2", "DE", "2"]]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ("10 9 9", ("9", "10")),
        ("1.0 1 0.0", ("0", "1")),
        ("3.5 4 4", ("3.5", "4")),
        ("1 01 x", ("01", "1", "x")),
    ],
)
def test_classes_that_are_numbers(values, labels):
    text = "x,c\n" + "".join(f"0,{value}\n" for value in values.split())
    assert loaded(text, "data.csv").class_attribute.values == labels


def test_a_class_of_many_fractions_is_numeric():
    text = "x,price\n" + "".join(f"0,{row}.5\n" for row in range(30))
    assert loaded(text, "data.csv").class_attribute.type == "numeric"


def test_iso_dates_are_numbers():
    data = loaded("t,c\n1970-01-02,a\n1970-01-01 00:00:01.5,b\n,a\n", "data.csv")
    np.testing.assert_array_equal(data.columns[0], [86_400_000, 1500, np.nan])


@pytest.mark.parametrize("header", [",x,c", '"x","c"'])
def test_row_names_are_carried_but_not_trained_on(header):
    data = loaded(f"{header}\n1,5,a\n2,6,b\n", "data.csv")
    assert [a.type for a in data.attributes] == ["string", "numeric", "nominal"]
    assert cells(data) == [["1", "5", "a"], ["2", "6", "b"]]


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("k,c\nYes,a\nyes,b\n", "differ only in spelling, and count as different: 'Yes', 'yes'"),
        ("k,c\nyes,a\nyes.,b\n", "differ only in spelling"),
        ("x,land\n1,NA\n2,DE\n", "NA counts as missing in 'land'"),
        ("k,c\nNA,a\nDE,b\n", "NA counts as missing in 'k'; --nominal"),
        ("k,c\n" + "".join(f"id{n},a\n" for n in range(60)), "give --ignore"),
        ("k,x,c\nu,1,a\nTotal,1,\n", "line 3: this row of totals is left out"),
    ],
)
def test_notices(text, notice, caplog):
    loaded(text, "data.csv")
    assert len(caplog.messages) == 1
    assert notice in caplog.text


def test_the_two_forms_of_an_accent_are_one_label():
    assert loaded("x,c\n1,\xe9\n2,e\u0301\n", "data.csv").class_attribute.values == ("\xe9",)


@pytest.mark.parametrize("size", [24, 31, 50, 1000])
def test_blocks_change_neither_rows_nor_line_numbers(monkeypatch, size):
    monkeypatch.setattr("clcentroid.data.io.text.BLOCK_BYTES", size)
    rows = [["?", "?", "z"]] * 9 + [["2.5", 'two\nlines, "q"', "b"], ["3", "k", "a"]] * 5
    text = "x,late,c\r\n" + ",,z\r\n" * 9 + '2.5,"two\r\nlines, ""q""",b\r\n3,k,a\r\n' * 5
    data = loaded(text, "data.csv")
    assert (cells(data), data.class_attribute.values) == (rows, ("a", "b", "z"))
    with pytest.raises(ClcentroidError, match="line 26: 'x' needs a number"):
        loaded(text + "x,k,a\r\n", "data.csv")


@pytest.mark.parametrize(
    ("label", "field"),
    [
        *((label, label) for label in ("-1", "+", "-", "+2.5e3", "a=b", "it's")),
        ("=1+1", '"\'=1+1"'),
        ("-2+3", '"\'-2+3"'),
        ("@SUM(A1)", '"\'@SUM(A1)"'),
        ("'=x", "\"''=x\""),
        ("a;=1", '"a;=1"'),
        ('say "hi", then', '"say ""hi"", then"'),
    ],
)
def test_labels_stay_text_and_read_back(label, field):
    name = label if to_number(label) is None else "c"
    table = Instances([Attribute("x"), Attribute(name, "nominal", (label,))], [[1], [0]])
    clcentroid.save(table, "out.csv")
    assert Path("out.csv").read_text() == f"x,{field if name == label else name}\n1,{field}\n"
    assert clcentroid.load("out.csv").attributes == table.attributes


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(["a", " ", ",", ",", '"', '""', "\n", "1"]), max_size=9).map("".join)
)
def test_both_ways_of_cutting_agree(text):
    block = Block(f"{text}\n".encode(), 2, text.count("\n") + 1)
    if regular := LAYOUT.cut_regular(block):
        rows = [
            [
                row
                for row in zip(*(c.to_pylist() for c in way.columns), way.lines, strict=True)
                if any(row[:2])
            ]
            for way in (regular, LAYOUT.cut_any(block))
        ]
        assert rows[0] == rows[1]


@pytest.mark.parametrize("end", ["", "\n"])
def test_pyarrow_cuts_cells_of_several_lines(end):
    text = f'1,"a\n\nb"\n\n"c\n",d\n3,e{end}'
    cells = LAYOUT.cut_regular(Block(text.encode(), 2, text.count("\n")))
    assert cells.lines.tolist() == [2, 5, 6, 8]
    assert cells.columns[1].to_pylist() == ["a\n\nb", "", "d", "e"]


@pytest.mark.parametrize("last", ["2,5\t3", "2\t3,5"])
def test_a_late_decimal_comma_puts_earlier_points_in_doubt(last):
    text = "x\ty\tc\n7\t1\ta\n1.250\t1\ta\n" + f"7\t1\t{'a' * 100}\n" * 12_000
    with pytest.raises(ClcentroidError, match=r"line 3: 'x' has '1.250'.*comma.*--decimal"):
        loaded(f"{text}{last}\tb\n", "data.csv")
    assert loaded(f"{text}{last}\tb\n", "data.csv", decimal=",").values("x")[1] == 1250
    assert loaded(f"{text}{last.replace(',', '.')}\tb\n", "data.csv").values("x")[1] == 1.25
