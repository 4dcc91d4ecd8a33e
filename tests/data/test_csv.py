from pathlib import Path

import pytest
from helpers import cells, loaded

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances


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
        ("x,c\n1,a\n2,b\n3o,a\n", "line 4: 'x' needs a number, not '3o'"),
        ("1.5,a\n2.5,b\n", "line 1: the first row must name the columns"),
        ("x;c\n1,250;a\n", "line 2: 'x' needs a number, not '1,250'"),
        ("x,c\n3.5 mm,a\n", "line 2: 'x' needs a number"),
        ("x,x\n1,2\n", "line 1: column 2 needs a name of its own"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ClcentroidError, match=message):
        loaded(text, "data.csv")
