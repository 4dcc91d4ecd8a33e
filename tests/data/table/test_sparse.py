"""A table that is held sparse offers what its dense twin does."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

from clcentroid import Attribute, Instances
from clcentroid.data.table.sparse import nonzero_counts, sparse_matrix, sparse_table

ATTRIBUTES = [
    Attribute("a"),
    Attribute("b", "nominal", ("no", "yes", "maybe")),
    Attribute("c"),
    Attribute("d"),
    Attribute("class", "nominal", ("x", "y")),
]
VALUES = np.array([[0, 2, 1.5, 0, 0], [np.nan, 0, 0, 0, 1], [-3, np.nan, 7, 0, np.nan]])
CODES = np.nan_to_num(VALUES, nan=-1).astype(np.int32)
DENSE = Instances(ATTRIBUTES, [VALUES[:, 0], CODES[:, 1], *VALUES.T[2:4], CODES[:, 4]])
SPARSE = sparse_table(
    ATTRIBUTES, {2: VALUES[:, 2], 4: CODES[:, 4]}, csr_array(VALUES[:, [0, 1, 3]])
)


def assert_same(ours, theirs):
    assert (ours.attributes, ours.class_index) == (theirs.attributes, theirs.class_index)
    np.testing.assert_array_equal(ours.weights, theirs.weights)
    for column, expected in zip(ours.columns, theirs.columns, strict=True):
        np.testing.assert_array_equal(column, expected, strict=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda data: data,
        lambda data: data[::-1],
        lambda data: data[[2, 2, -3]],
        lambda data: data[np.array([True, False, True])],
        lambda data: data[[]],
        lambda data: data[1].table,
        lambda data: data.header(),
        lambda data: data.select([4, 1, 0]),
        lambda data: data.with_class("b"),
        lambda data: pickle.loads(pickle.dumps(data)),
    ],
)
def test_a_view_is_that_of_the_dense_table(view):
    assert_same(view(SPARSE), view(DENSE))
    assert not isinstance(view(SPARSE).columns, tuple)


@pytest.mark.parametrize("data", [DENSE, SPARSE])
def test_values_that_are_not_zero(data):
    assert nonzero_counts(data).tolist() == [2, 2, 2, 0, 2]
    for wanted in [4, 0, 2, 1], [1, 0], []:
        matrix = sparse_matrix(data, wanted)
        np.testing.assert_array_equal(matrix.toarray(), VALUES[:, wanted], strict=True)
        assert matrix.has_canonical_format
        assert matrix.nnz == np.count_nonzero(VALUES[:, wanted])
