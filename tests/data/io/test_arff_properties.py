import arff
import numpy as np
import pytest
from helpers import assert_same_table
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import clcentroid
from clcentroid import Attribute, Instances
from clcentroid.data.columns.sparse_columns import fits_matrix
from clcentroid.data.io.arff.parser import parse_lines
from clcentroid.data.io.arff.reader import parse_bulk
from clcentroid.data.table.sparse import is_sparse, sparse_matrix, sparse_table

TEXT = st.text(st.sampled_from("ab ,'\"\\%{}?@\n\r\t\0é猫\ufeff1"), max_size=4) | st.text(
    max_size=3
)


@st.composite
def tables(draw, depth=0):
    rows = draw(st.integers(depth, 4))
    attributes, columns = [], []
    for name in draw(st.lists(TEXT, min_size=1, max_size=4, unique=True)):
        kind = draw(
            st.sampled_from(["numeric", "nominal", "string", "date", "relational"][: 5 - depth])
        )
        attribute, values = Attribute(name, kind), st.floats()
        if kind == "nominal":
            attribute = Attribute(name, kind, draw(st.lists(TEXT, max_size=3, unique=True)))
            values = st.integers(-1, attribute.num_values - 1)
        elif kind == "string":
            values = st.none() | TEXT
        elif kind == "date":
            values = st.just(np.nan) | st.integers(-(10**9), 10**10).map(lambda s: s * 1000.0)
        elif kind == "relational":
            bag = draw(tables(depth=1))
            attribute = Attribute(name, kind, attributes=bag.attributes)
            values = st.sampled_from([None, bag])
        column = np.empty(rows, {"nominal": int, "numeric": float, "date": float}.get(kind, object))
        for row in range(rows):
            column[row] = draw(values)
        attributes.append(attribute)
        columns.append(column)
    weights = draw(st.lists(st.sampled_from([1, 1, 0, 2.5, 1e-9]), min_size=rows, max_size=rows))
    return Instances(attributes, columns, weights=weights, relationname=draw(TEXT))


@pytest.mark.slow
@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(tables())
def test_write_then_read_is_the_identity(table):
    clcentroid.save(table, "table.arff")
    again = clcentroid.load("table.arff")
    assert_same_table(again, table)
    assert again.relationname == table.relationname


@pytest.mark.slow
@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(tables())
def test_so_it_is_for_a_sparse_table(table):
    held = [index for index, attribute in enumerate(table.attributes) if fits_matrix(attribute)]
    dense = {index: column for index, column in enumerate(table.columns) if index not in held}
    matrix = sparse_matrix(table, held)
    sparse = sparse_table(table.attributes, dense, matrix, weights=table.weights)
    clcentroid.save(sparse, "table.arff")
    again = clcentroid.load("table.arff")
    assert_same_table(again, sparse)
    assert is_sparse(again) or not len(table)


FIELDS = st.sampled_from(
    [
        "1",
        " 2.5 ",
        "-1e3",
        "+4",
        "?",
        " ?",
        "? ",
        "",
        "nan",
        "nan(1)",
        "Inf",
        "1e999",
        "0x1",
        "1 2",
        "1 %",
        "\f1",
    ]
)
WORDS = st.sampled_from(
    [
        "a",
        "'a'",
        " b",
        "'b c'",
        "b c",
        "?",
        "'?'",
        "",
        "'a",
        "a%",
        "{1}",
        "a {2}",
        "'a,b'",
        "a,{2}",
        "a,{x}",
        "',',{3}",
        "'a,b,'",
        '"a,b"',
        "a'",
        "'\\',a'",
        "'{'",
    ]
)
MIXED = Instances(
    [
        Attribute("n"),
        Attribute("s", "string"),
        Attribute("c", "nominal", ("a", "b", "b c", "a,b", ",")),
    ]
)


@pytest.mark.slow
def test_the_bulk_path_agrees_with_the_general_parser():
    taken = []

    @settings(max_examples=1500)
    @given(
        st.lists(
            st.tuples(FIELDS, WORDS, WORDS).map(",".join) | st.sampled_from(["", "% x,y,z", " "]),
            min_size=1,
            max_size=2,
        )
    )
    def compare(lines):
        text = "\n".join(lines) + "\n"
        if (bulk := parse_bulk(text.encode(), MIXED.attributes)) is not None:
            taken.append(text)
            assert_same_table(bulk, parse_lines(text, MIXED.attributes))

    compare()
    assert len(taken) > 50


@pytest.mark.slow
def test_so_does_the_sparse_bulk_path():
    taken = []
    indices = st.sampled_from(["0", "1", "2", "3", "-1", "+1", "01", "0x1", "", "1.0"])
    cell = st.tuples(st.just("0"), FIELDS) | st.tuples(st.sampled_from("12") | indices, WORDS)
    ends = st.sampled_from(["}", " }", "},{2}", "} {0.5}", "},", "} % c", "},{x}", ",}", ""])
    row = st.builds("{{{}{}".format, st.lists(cell.map(" ".join), max_size=2).map(",".join), ends)

    @settings(max_examples=600)
    @given(st.lists(row | st.sampled_from(["", "% {0 1}", "1,a,a"]), min_size=1, max_size=2))
    def compare(lines):
        text = "\n".join(lines) + "\n"
        if (bulk := parse_bulk(text.encode(), MIXED.attributes)) is not None:
            taken.extend([text] * len(bulk))
            assert_same_table(bulk, parse_lines(text, MIXED.attributes))

    compare()
    assert len(taken) > 30


@pytest.mark.parametrize("text", ["1,'x,y,z','a,b'\n?,\"p,q\",a\n", "1,s,a,{2}\n2,t,b\n"])
def test_quoted_commas_and_weights_take_the_bulk_path(text):
    assert_same_table(
        parse_bulk(text.encode(), MIXED.attributes), parse_lines(text, MIXED.attributes)
    )


def test_liac_arff_reads_what_we_write(penguins):
    clcentroid.save(penguins, "penguins.arff")
    with open("penguins.arff") as file:  # noqa: PTH123
        theirs = arff.load(file, encode_nominal=True)
    np.testing.assert_array_equal(np.array(theirs["data"], float), penguins.to_numpy())
