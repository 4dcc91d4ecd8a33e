"""Parquet, dictionaries and sparse matrices; what a file is; and the limits."""

import gzip
from pathlib import Path

import arff
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import PENGUINS, assert_same_table, cells, loaded

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.data import limits
from clcentroid.data.table.sparse import is_sparse, stored_values

SPARSE = "@relation r\n@attribute x numeric\n@attribute c {a,b}\n@data\n{0 2}\n{0 ?,1 b}\n{1 b}\n"


@pytest.mark.parametrize("batch", [1, 1 << 20])
def test_parquet(monkeypatch, batch):
    monkeypatch.setattr("clcentroid.data.io.parquet._CELLS_AT_ONCE", batch)
    frame = pd.DataFrame({"x": np.arange(200) / 2, "k": ["z"] * 150 + [None, "a"] * 25})
    frame = frame.assign(when=pd.Timestamp("2020-01-01"), c=np.arange(200) // 70)
    frame.set_index(np.arange(200)[::-1] ** 2).to_parquet("data.bin")
    assert_same_table(clcentroid.load("data.bin"), Instances.from_frame(frame))


def test_parquet_keeps_an_identifier_whole_and_passes_over_lists():
    frame = pd.DataFrame({"id": [2**62 + 1], "tags": [[1, 2]], "x": [1.5], "c": ["a"]})
    frame.to_parquet("data.parquet")
    with pytest.raises(ClcentroidError, match="'tags' must hold only numbers"):
        clcentroid.load("data.parquet")
    header = clcentroid.load("data.parquet", ignore="1-2")
    assert cells(clcentroid.load("data.parquet", like=header)) == [
        [str(2**62 + 1), "?", "1.5", "a"]
    ]


@pytest.mark.parametrize("encoded", [False, True])
def test_liac_arff_s_dictionaries(penguins, encoded):
    theirs = arff.loads(PENGUINS.read_text(), encode_nominal=encoded)
    assert_same_table(Instances.from_arff_dict(theirs), penguins)
    assert_same_table(loaded(arff.dumps(penguins.to_arff_dict())), penguins)


@pytest.mark.parametrize("form", [arff.LOD, arff.COO, arff.DENSE_GEN])
def test_its_sparse_forms(form):
    data = Instances.from_arff_dict(arff.loads(SPARSE, return_type=form))
    assert cells(data) == [["2", "a"], ["?", "b"], ["0", "b"]]
    assert is_sparse(data) == (form != arff.DENSE_GEN)


@pytest.mark.parametrize(
    ("rows", "message"), [([[1, "z"]], "'z' is not a declared label"), ([[1]], "needs 2 values")]
)
def test_a_wrong_dictionary(rows, message):
    with pytest.raises(ClcentroidError, match=message):
        Instances.from_arff_dict(arff.loads(SPARSE) | {"data": rows})


def test_sparse_matrices():
    matrix = scipy.sparse.csr_array([[0, 2.0], [3, 0]])
    assert cells(Instances.from_arrays(matrix, ["a", "b"])) == [["0", "2", "a"], ["3", "0", "b"]]
    with pytest.raises(ClcentroidError, match=r"naming [\d,]+ attributes would take about"):
        Instances.from_arrays(scipy.sparse.csr_array((1, 10**12)))
    with pytest.raises(ClcentroidError, match="must hold real numbers"):
        Instances.from_arrays(matrix * 1j)


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "lil", "dok"])
def test_a_sparse_matrix_stays_sparse_and_unchanged(form):
    matrix = scipy.sparse.coo_matrix(([1, 2, 0, 5], ([0, 0, 1, 1], [1, 1, 0, 2]))).asformat(form)
    before = matrix.copy()
    data = Instances.from_arrays(matrix, ["a", "b"])
    assert_same_table(data, Instances.from_arrays(before.toarray(), ["a", "b"]))
    assert stored_values(data) == 2 + len(data)
    assert (matrix.shape, matrix.nnz) == (before.shape, before.nnz)


def test_types_can_be_given_for_arff_too():
    data = loaded(
        SPARSE.replace("b", "7").replace("{a,", "{5,").replace("attri7", "attrib"),
        nominal="x",
        numeric="c",
    )
    assert [a.type for a in data.attributes] == ["nominal", "numeric"]
    assert cells(data) == [["2", "5"], ["?", "7"], ["0", "7"]]
    with pytest.raises(ClcentroidError, match="'c' cannot be numeric"):
        loaded(SPARSE, numeric="c")


@pytest.mark.parametrize("name", ["data", "data.txt", "data.csv"])
def test_the_content_tells_the_format(name):
    assert loaded(f"% note\n\n{SPARSE}", name).relationname == "r"
    assert cells(loaded(gzip.compress("x,c\n1,é\n".encode("utf-16")), name)) == [["1", "é"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04rest", "a spreadsheet"),
        ("x,c\n1,a\n".encode("utf-16-le"), "UTF-16 without"),
        (b"PAR1 and no more", "as Parquet"),
        (gzip.compress(b"x,c\n1,a\n", mtime=0)[:-6], "cut off"),
    ],
)
def test_other_files_are_named_for_what_they_are(content, message):
    with pytest.raises(ClcentroidError, match=message):
        loaded(content, "data.csv")


@pytest.mark.parametrize(
    ("limit", "value", "content", "message"),
    [
        ("LINE_BYTES", 999, SPARSE + "1" * 2000, "line 8: the line is longer than the limit"),
        ("ATTRIBUTES", 1, SPARSE, "line 3: there are more than 1 attributes"),
        ("ATTRIBUTES", 1, "x,c\n1,a\n", "line 1: there are more than 1 attributes"),
        ("CELLS", 3, "x,c\n1,a\n2,b\n", "2 rows of 2 attributes are over the limit"),
        (
            "FREE_EXPANSION_BYTES",
            1,
            gzip.compress(b"%\n" * 10**7, mtime=0),
            "expands over 500 times",
        ),
    ],
    ids=lambda value: str(value)[:12],
)
def test_limits(monkeypatch, limit, value, content, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ClcentroidError, match=message):
        loaded(content, "data")


def test_sparse_rows_cost_only_what_they_hold(monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 10**6)
    header = "".join(f"@attribute a{number} numeric\n" for number in range(3000))
    data = loaded(f"@relation wide\n{header}@data\n" + "{1 1}\n" * 10**5)
    assert (stored_values(data), data.values("a1").sum()) == (2 * 10**5, 10**5)  # with the class
    clcentroid.save(data, "again.arff")
    assert Path("again.arff").read_text().endswith("{1 1,2999 0}\n" * 10**5)
    with pytest.raises(ClcentroidError, match=r"rows of [\d,]+ attributes are over the limit"):
        loaded(f"@relation wide\n{header.replace('numeric', 'string')}@data\n" + "{1 1}\n" * 10**4)


def test_a_name_that_promises_another_format_is_refused(iris):
    with pytest.raises(ClcentroidError, match=r"name it \.csv"):
        clcentroid.save(iris, "out.xlsx")
    assert not list(Path().iterdir())
