"""Copies of a row are told from rows that are equal by chance."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from clcentroid import Instances
from clcentroid.data.table.duplicates import originals, without_copies
from clcentroid.data.table.splits import RowKeys


def table(x, y):
    return Instances.from_arrays(x, y, numeric_class=y.dtype.kind == "f")


@pytest.mark.parametrize("kind", ["dense", "gaps", "sparse", "identifier", "one column", "binary"])
@pytest.mark.parametrize("is_numeric", [False, True])
def test_copies_are_found(kind, is_numeric):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(200, 40)), random.normal(size=200)
    rows = np.append(np.arange(200), random.integers(40, size=100))
    x = {
        "gaps": np.where(x > 1, np.nan, x),
        "sparse": csr_array(np.where(x > 0.5, x, 0)),
        "one column": x[:, :1],
        "binary": (x > 0) * 1.0,
    }.get(kind, x)[rows]
    if kind == "identifier":
        x = np.column_stack([np.arange(300), x])
    assert originals(table(x, (y if is_numeric else y > 0)[rows])).tolist() == rows.tolist()


@pytest.mark.parametrize("levels", [(2, 2), (200,), (4, 4, 4), (3,) * 6])
@pytest.mark.parametrize("coding", ["labels", "one-hot", "redundant"])
@pytest.mark.parametrize("target", ["exact", "noisy", "rare", "count"])
def test_rows_that_are_equal_by_chance_are_no_copies(levels, coding, target):
    random = np.random.default_rng(0)
    x = random.integers(levels, size=(4000, len(levels)))
    odd, chance = x.sum(axis=1) % 2, random.random(4000)
    y = {
        "exact": odd,
        "noisy": odd ^ (chance < 0.1),
        "rare": (chance < 0.2) & (x[:, 0] == 0),
        "count": random.poisson(1 + 3 * odd) * 1.0,
    }[target]
    if coding == "one-hot":
        x = np.hstack([np.eye(count)[own] for count, own in zip(levels, x.T, strict=True)])
    else:
        x = x.repeat(1 + (coding == "redundant"), axis=1).astype(str).astype(object) + "a"
    assert len(without_copies(table(x, y))) > 3800


def test_a_coarse_table_that_is_repeated_as_a_whole_is_halved():
    random = np.random.default_rng(0)
    x, y = random.integers(3, size=(300, 6)), random.integers(2, size=300)
    assert 280 < len(without_copies(table(np.tile(x, (2, 1)), np.tile(y, 2)))) <= 300


def test_a_row_of_default_values_is_a_common_case():
    x = np.random.default_rng(0).normal(size=(1000, 4))
    x[:300] = 0
    assert len(without_copies(table(x, x[:, 0] > 0))) == 1000


def test_an_original_gets_the_weight_and_the_earliest_time_of_its_copies():
    x = np.random.default_rng(0).normal(size=(50, 3))[[*range(50), 0, 0, 1]]
    data = Instances.from_arrays(x, x[:, 0] > 0, weights=[1] * 50 + [2, 3, 4])
    data.row_keys = RowKeys("time", "day", np.array([9, -1, -1, *range(47), -1, 4, 7]))
    merged = without_copies(data)
    assert merged.weights.tolist() == [6, 5] + [1] * 48
    assert merged.row_keys.values.tolist() == [4, 7, -1, *range(47)]
