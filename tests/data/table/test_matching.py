import pytest
from helpers import cells, loaded

from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.data.table.matching import match

HEADER = Instances(
    [Attribute("x"), Attribute("k", "nominal", ("01", "b")), Attribute("c", "nominal", ("y",))]
)


def matched(declarations, rows):
    lines = "".join(f"@attribute {line}\n" for line in declarations)
    return cells(match(loaded(f"@relation r\n{lines}@data\n{rows}"), HEADER, [0, 1]))


def test_names_decide_not_positions():
    assert matched(["k {b,01}", "extra string", "x real"], "b,z,2\n") == [["2", "b", "?"]]


def test_an_unseen_label_is_missing_with_one_notice(caplog):
    assert matched(["x real", "k {b,new,unused}"], "1,new\n2,new\n3,b\n")[1] == ["2", "?", "?"]
    assert [message.split(": ")[-1] for message in caplog.messages] == ["'new' of 'k'"]


def test_types_convert_where_the_values_allow():
    assert matched(["x {1.5}", "k real"], "1.5,1\n") == [["1.5", "01", "?"]]
    assert matched(["x string", "k date"], "?,?\n") == [["?", "?", "?"]]
    with pytest.raises(ClcentroidError, match="'x' is numeric in the model and nominal here"):
        matched(["x {tall}", "k {b}"], "tall,b\n")


def test_an_absent_attribute_is_refused_by_name():
    with pytest.raises(ClcentroidError, match=r"lacks the attribute 'x'.*did you mean 'x2'"):
        matched(["x2 real", "k {b}"], "1,b\n")


@pytest.mark.parametrize(
    ("known", "given", "code"),
    [(("0", "1"), "1.0", 1), (("1", "2"), "01", -1), (("False", "True"), "TRUE", 1),
     (("a", "e\u0301"), "\xe9", 1), (("a", "b"), "B", 1), (("1", "1.0"), "1.00", -1)],
)  # fmt: skip
def test_a_label_finds_its_only_other_spelling(known, given, code):
    header, data = (
        Instances([Attribute("k", "nominal", labels)], [[0]]) for labels in (known, (given,))
    )
    assert match(data, header, [0]).columns[0].tolist() == [code]


def test_an_attribute_finds_its_only_other_spelling():
    header = Instances([Attribute("bill_length"), Attribute("x"), Attribute("X")])
    data = loaded("x,Bill Length\n1,2\n", "data.csv", like=header)
    assert cells(match(data, header, [0, 1])) == [["2", "1", "?"]]
    with pytest.raises(ClcentroidError, match="lacks the attribute 'X'"):
        match(data, header, [2])
