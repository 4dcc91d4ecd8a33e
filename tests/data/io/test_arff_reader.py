import gzip

import numpy as np
import pytest
from helpers import IRIS, assert_same_table, cells, loaded

import clcentroid
from clcentroid import ClcentroidError

HEADER = "@relation r\n@attribute size numeric\n@attribute kind {low,high}\n@data\n"
PLAIN = [["1", "low"], ["2", "high"]]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "1,low\n2,high\n",
        HEADER + "1,low\n2,high",
        HEADER + "\n1,low,\n\n2,high,\n",
        HEADER + " 1 ,\tlow \n2, high\n",
        HEADER + "1 low\n2\thigh\n",
        HEADER + "% a, b\n1,low % first, really\n2,high%\n%\n",
        HEADER + "'1','low'\n\"2\",\"high\"\n",
        HEADER + "+1.0,low\n.2E1,high\n",
        HEADER + "1d,low\n2f,high\n",
        HEADER + "{0 1}\n{0 2, 1 high}\n",
        HEADER.replace("@data\n", "@DATA 1,low\n") + "2,high\n",
        HEADER.replace("numeric", "INTEGER [0,9] % cm") + "1,low\n2,high\n",
        HEADER.replace("numeric", "Continuous").replace(" {", "{") + "1,low\n2,high\n",
        (HEADER + "1,low\n2,high\n").replace("\n", "\r\n"),
        (HEADER + "1,low\n2,high\n").replace("\n", "\r"),
        (HEADER + "1,low\n2,high\n").encode("utf-8-sig"),
        (HEADER + "1,low\n2,high\n").encode("utf-16"),
        ("% “quoted”\n" + HEADER + "1,low\n2,high\n").encode("cp1252"),
        gzip.compress((HEADER + "1,low\n2,high\n").encode(), mtime=0),
    ],
    ids=range(19),
)
def test_spellings_of_one_table(text):
    data = loaded(text)
    assert data.attribute_names() == ["size", "kind"]
    assert cells(data) == PLAIN


def test_every_type():
    data = loaded(
        "@relation 'all types'\n@attribute n real\n@attribute s string\n"
        '@attribute d date "yyyy-MM-dd HH:mm"\n@attribute bag relational\n'
        "  @attribute v numeric\n  @attribute w {x,y}\n@end bag\n@attribute c {a,b}\n@data\n"
        "1.5,'one\\ntwo','1970-01-02 00:01',\"1,x\\n2,?\",b\n?,?,?,?,?\n"
    )
    assert data.relationname == "all types"
    assert [column[0] for column in data.columns[:3]] == [1.5, "one\ntwo", 86_460_000]
    assert cells(data.columns[3][0]) == [["1", "x"], ["2", "?"]]
    assert all(data[1].is_missing(index) for index in range(5))


def test_quotes_and_escapes():
    data = loaded(
        "@relation r\n@attribute 'a b' {'?',\"x,y\",'\\'q\\'','50\\%',O'Neil,né,猫,Né}\n@data\n"
        "'?'\n?\n'x,y'\n\"'q'\"\n'50%'\nO'Neil\n猫\nNé\n"
    )
    assert data.classes.tolist() == [0, -1, 1, 2, 3, 4, 6, 7]


def test_sparse_rows_omit_zero_and_the_first_label_and_carry_weights():
    data = loaded(HEADER + "{}\n{1 high},{2.5}\n{0 ?} {0}\n3,low,{0.5}\n")
    assert cells(data) == [["0", "low"], ["0", "high"], ["?", "low"], ["3", "low"]]
    assert data.weights.tolist() == [1, 2.5, 0, 0.5]


def test_empty_fields_and_nan_are_missing():
    data = loaded(HEADER + ",low\nNaN,high\n-Infinity,?\n")
    np.testing.assert_array_equal(data.columns[0], [np.nan, np.nan, -np.inf])


def test_keel_names_the_class():
    assert loaded(HEADER.replace("@data", "@inputs kind\n@outputs size\n@data")).class_index == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "data.arff is empty"),
        ("a,b\n1,2\n", "line 1: expected @relation"),
        ("@relation r\n@attribute x numeric\n", "line 2: the file ends before @data"),
        ("@relation r\n@data\n", "line 2: no @attribute"),
        ("@relation r\n@attribute x\n", "line 2: attribute 'x' has no type"),
        ("@relation r\n@attribute x blob\n", "line 2: .*unknown type 'blob'"),
        ("@relation r\n@attribute x {a,b,a}\n", "line 2: .*label 'a' twice"),
        ("@relation r\n@attribute x {a,b\n", "line 2: .*closing brace"),
        ("@relation r\n@attribute x real\n@attribute x real\n", "line 3: .*declared on line 2"),
        ("@relation r\n@attribute x relational\n@attribute y real\n@data\n", "line 4: .*no @end"),
        (HEADER + "1,low\n2,High\n", r"line 6: 'High' is not .* \(did you mean 'high'\?\)"),
        (HEADER + "1_0,low\n", "line 5: 'size' needs a number, not '1_0'"),
        (HEADER + "nan(1),low\n", "line 5: 'size' needs a number"),
        (HEADER + "1\n2,low\n", "line 5: the row has 1 of 2 values$"),
        (HEADER + "1,\nlow\n", "line 5: the row has 1 of 2 values"),
        (HEADER + "1,low\n2", "line 6: the row has 1 of 2 values; the file looks cut off"),
        (HEADER + "1,low,7\n", "line 5: the row has 3 values for 2 attributes"),
        (HEADER + "1,'low\n", "line 5: a quote is opened and never closed"),
        (HEADER + "1,low,{-1}\n", "line 5: a row's weight"),
        (HEADER + "{2 low}\n", "line 5: sparse indices run from 0 to 1"),
        (HEADER + "{0 1,0 2}\n", "line 5: the sparse index 0 appears twice"),
        (gzip.compress(IRIS.read_bytes(), mtime=0)[:-30], "damaged or cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals_name_file_line_and_cause(text, message):
    with pytest.raises(ClcentroidError, match=message) as error:
        loaded(text)
    assert "data.arff" in str(error.value)


def test_blocks_change_neither_rows_nor_line_numbers(monkeypatch, iris):
    monkeypatch.setattr("clcentroid.data.io.text.BLOCK_BYTES", 100)
    assert_same_table(clcentroid.load(IRIS), iris)
    with pytest.raises(ClcentroidError, match="line 205:"):
        loaded(HEADER + "1,low\n% note\n" * 100 + "1,wrong\n")
